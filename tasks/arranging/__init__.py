"""Arrange a plan by rule, and write it as MIDI or stereo audio."""

"""The stages of the MIDI system."""

"""The two views that make music, one for audio and one for MIDI, and the library that they share."""

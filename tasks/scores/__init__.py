"""Reading and editing MIDI files."""

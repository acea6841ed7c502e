"""Know a recording or a MIDI piece again, whatever its file is called."""

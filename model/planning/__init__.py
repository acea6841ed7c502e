"""Turn a prompt, options and any reference into timed beats and chords. Needs no PyTorch."""

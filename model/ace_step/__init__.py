"""ACE-Step 1.5, from stock diffusers classes, and the adapter that teaches it beats and chords."""

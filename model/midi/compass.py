"""Keep strings and winds to the notes that they can play. A model learns others from MIDI files and transposition."""

import numpy as np

from intempo.data_contracts.midi.score import Notes

# The lowest and highest sounding pitch, by program.
_STRINGS = {40: (55, 103), 41: (48, 91), 42: (36, 84), 43: (24, 67)}
_BRASS = {56: (52, 86), 57: (34, 77), 58: (26, 67), 59: (52, 86), 60: (34, 77)}
_SAXOPHONES = {64: (56, 88), 65: (49, 81), 66: (44, 76), 67: (36, 69)}
_WOODWIND = {68: (58, 93), 69: (52, 84), 70: (34, 76), 71: (50, 94), 72: (74, 108), 73: (59, 98)}
_COMPASSES = _STRINGS | _BRASS | _SAXOPHONES | _WOODWIND


def within_compass(notes: Notes, given: Notes) -> Notes:
    """Move each note by octaves until its instrument can play it. A part in `given` may go as far as it does there."""
    notes = notes.copy()
    for program, compass in _COMPASSES.items():
        reached = np.r_[compass, given["pitch"][given["instrument"] == program]]
        pitches = notes["pitch"][is_its := notes["instrument"] == program].astype(int)
        under, over = np.maximum(reached.min() - pitches, 0), np.maximum(pitches - reached.max(), 0)
        notes["pitch"][is_its] = pitches + 12 * ((under + 11) // 12 - (over + 11) // 12)
    return notes

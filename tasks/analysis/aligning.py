"""Give times to chords that came without them."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.features import Beat, ChordSpan

_STEP_SECONDS = 0.5  # where there are no beats
_CHANGE_COST, _LATE_START_COST = 0.1, 0.3


def aligned(
    progression: Sequence[Chord], heard: Sequence[ChordSpan], beats: Sequence[Beat], seconds: float
) -> tuple[ChordSpan, ...]:
    """Lay a progression, in order and repeating, over the chords that were heard. Changes fall on beats."""
    chords = [chord for chord, _ in groupby(progression)]
    if not heard:
        edges = np.linspace(0, seconds, len(chords) + 1).tolist()
        return tuple(map(ChordSpan, edges, edges[1:], chords))
    times = [beat.time for beat in beats] if len(beats) > len(chords) else np.arange(0, seconds, _STEP_SECONDS).tolist()
    edges = [0.0, *(time for time in times if 0 < time < seconds), seconds]
    middles = np.convolve(edges, [0.5, 0.5], "valid")
    likeness = np.array([[_likeness(span.chord, chord) for chord in chords] for span in heard])
    fits = likeness[np.searchsorted([span.end for span in heard], middles).clip(max=len(heard) - 1)]

    totals, has_changed = fits[0] - _LATE_START_COST * (np.arange(len(chords)) > 0), []
    for fit in fits[1:]:
        changed = np.roll(totals, 1) - _CHANGE_COST
        has_changed.append(changed > totals)
        totals = np.maximum(changed, totals) + fit
    path = [int(totals.argmax())]
    for changes in reversed(has_changed):
        path.append((path[-1] - int(changes[path[-1]])) % len(chords))
    runs = [(chord, list(run)) for chord, run in groupby(range(len(path)), lambda step: chords[path[-1 - step]])]
    return tuple(ChordSpan(edges[run[0]], edges[run[-1] + 1], chord) for chord, run in runs)


def _likeness(one: Chord, other: Chord) -> float:
    notes, other_notes = set(one.pitch_classes), set(other.pitch_classes)
    return len(notes & other_notes) / len(notes | other_notes) + 0.5 * (one.root == other.root)

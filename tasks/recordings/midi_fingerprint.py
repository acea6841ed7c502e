"""Know a MIDI piece again after it is transposed, retimed, given other instruments or lightly edited.

A fingerprint is the pitch and onset of the piece's first notes. Instruments are left out, as they may be changed.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from intempo.data_contracts.midi import tokens
from intempo.data_contracts.midi.instruments import DRUMS
from intempo.data_contracts.midi.score import Floats, Score
from intempo.tasks.recordings.index import Keys, places_sharing_a_key

Integers = NDArray[np.int64]

_MOST_NOTES = 1_024
_STEPS_IN_QUARTER = 96
_PITCH = 1 << 24  # a note is its pitch times this, plus its onset in steps
_NOTES_IN_KEY = 7
_LEAST_KEYS = 3
_TOLERANCE = 8  # steps
_LEAST_FOUND = 0.88


def fingerprint(score: Score) -> bytes:
    return _packed(score.notes["start"] / score.ticks_per_quarter, score.notes["pitch"], score.notes["instrument"])


def fingerprint_of_window(window: ArrayLike) -> bytes:
    """Return a piece's fingerprint from the stored tokens, flag first, of its first window without anticipation."""
    times, _, notes, _ = tokens.from_tokens(np.asarray(window)[1:]).T
    played = notes != tokens.REST
    return _packed(times[played] / tokens.STEADY_QUARTER, notes[played] % 128, notes[played] // 128)


def _packed(quarters: Floats, pitches: Integers, instruments: Integers) -> bytes:
    kept = (instruments != DRUMS) | (instruments == DRUMS).all()
    steps = np.minimum(np.round(quarters * _STEPS_IN_QUARTER), _PITCH - 1).astype(np.int64)
    notes = np.unique((pitches * _PITCH + steps)[kept])
    return np.sort(notes[np.argsort(notes % _PITCH, kind="stable")[:_MOST_NOTES]]).astype("<u4").tobytes()


def matching_pairs(fingerprints: Sequence[bytes], first_new: int = 0) -> Iterator[tuple[int, int]]:
    """Yield the indices of fingerprints of one piece, the earlier first. The later is `first_new` or above."""
    if not any(fingerprints[first_new:]):
        return
    keys = [np.unique(_keys(_notes(each))[0]) for each in fingerprints]
    starts = np.cumsum([0, *map(len, keys)])
    votes: Counter[tuple[int, int]] = Counter()
    for places in places_sharing_a_key(np.concatenate(keys), starts[first_new]):
        votes.update(zip(*(np.searchsorted(starts, places, side="right") - 1).tolist(), strict=True))
    for (first, second), count in votes.items():
        if count >= _LEAST_KEYS and _agree(_notes(fingerprints[first]), _notes(fingerprints[second])):
            yield first, second


def _notes(packed: bytes) -> Integers:
    return np.frombuffer(packed, "<u4").astype(np.int64)


def _keys(notes: Integers) -> tuple[Keys, Floats]:
    """Return a hash of each run of notes, which no key or tempo changes, and the time that the run covers.

    Notes are in order of pitch, so a run is mostly the rhythm in which one pitch returns. Other parts seldom touch it.
    """
    if len(notes) < _NOTES_IN_KEY:
        return np.zeros(0, np.uint32), np.zeros(0)
    gaps = np.maximum(np.abs(np.diff(notes % _PITCH)), _TOLERANCE)
    symbols = np.round(4 * np.diff(np.log2(gaps))).astype(np.int64) + 128 * np.diff(notes // _PITCH)[1:]
    hashes = np.convolve(symbols, 1_000_003 ** np.arange(1, _NOTES_IN_KEY - 1), "valid")
    return hashes.astype(np.uint32), np.convolve(gaps, np.ones(_NOTES_IN_KEY - 1), "valid")


def _agree(first: Integers, second: Integers) -> bool:
    """Say whether, once they are laid over each other, nearly all the notes of one are in the other."""
    (keys, spans), (other_keys, other_spans) = _keys(first), _keys(second)
    _, here, there = np.intersect1d(keys, other_keys, return_indices=True)
    shifts = second[there] // _PITCH - first[here] // _PITCH
    shift = Counter(shifts.tolist()).most_common(1)[0][0]
    here, there = here[shifts == shift], there[shifts == shift]
    for scale in {1.0, np.median(other_spans[there] / spans[here])}:
        times, other_times = first % _PITCH * scale, second % _PITCH
        offsets = other_times[there] - times[here]
        near = np.abs(offsets[:, None] - offsets) <= _TOLERANCE
        times += np.median(offsets[near[near.sum(axis=1).argmax()]])
        moved = (first // _PITCH + shift) * _PITCH + times
        found = np.searchsorted(second, moved + _TOLERANCE) > np.searchsorted(second, moved - _TOLERANCE)
        # A full fingerprint stops early, so it can't hold the other's later notes.
        counts = [
            np.count_nonzero(own <= other.max()) if len(other) == _MOST_NOTES else len(own)
            for own, other in ((times, other_times), (other_times, times))
        ]
        if found.sum() >= max(_LEAST_FOUND * min(counts), min(len(first), len(second)) / 8):
            return True
    return False

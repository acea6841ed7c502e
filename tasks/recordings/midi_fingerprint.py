"""Know a MIDI piece again after it is transposed, retimed, given other instruments or lightly edited.

A fingerprint is the piece's first notes, without drums. Runs of notes find candidates, which are then laid over each
other: counting shared runs alone would merge pieces that have only an accompaniment in common.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from intempo.data_contracts.midi import tokens
from intempo.data_contracts.midi.instruments import DRUMS
from intempo.data_contracts.midi.score import Floats, Notes, Score
from intempo.tasks.recordings.index import Keys, places_sharing_a_key

_NOTE = np.dtype([("pitch", "<i2"), ("onset", "<f4"), ("instrument", "u1")])  # onsets are in quarter notes
_MOST_NOTES = 1_024
_NOTES_IN_KEY = 7
_LEAST_KEYS = 3
_CANDIDATES = 8  # for each piece, among the earlier pieces and again among the new ones
_TOLERANCE = 0.07  # of a quarter note: above the rounding of tokens
_LEAST_SHARE = 0.1  # of the larger piece's notes
_MOST_MISSING = 0.1  # of each instrument's notes


def fingerprint(score: Score) -> bytes:
    return _packed(score.notes["pitch"], score.notes["start"] / score.ticks_per_quarter, score.notes["instrument"])


def fingerprint_of_window(window: ArrayLike) -> bytes:
    """Return a piece's fingerprint from the stored tokens, flag first, of its first window without anticipation."""
    events = tokens.from_tokens(np.asarray(window)[1:])
    times, _, notes, _ = events[events[:, 2] != tokens.REST].T
    return _packed(notes % 128, times / tokens.STEADY_QUARTER, notes // 128)


def _packed(pitches: NDArray, onsets: Floats, instruments: NDArray) -> bytes:
    notes = np.rec.fromarrays([pitches, onsets, instruments], _NOTE)
    notes = notes[(instruments != DRUMS) | (instruments == DRUMS).all()]
    notes = notes[np.unique(_positions(notes), return_index=True)[1]]  # a doubled note counts once
    return notes[np.sort(np.argsort(notes["onset"], kind="stable")[:_MOST_NOTES])].tobytes()


def _positions(notes: Notes) -> Floats:
    """Return one number for each note, which orders them by pitch and then by onset."""
    return notes["pitch"].astype(float) * 2**24 + notes["onset"]


def matching_pairs(fingerprints: Sequence[bytes], first_new: int = 0) -> Iterator[tuple[int, int]]:
    """Yield the indices of fingerprints of one piece, the earlier first. The later is `first_new` or above."""
    if not any(fingerprints[first_new:]):
        return
    pieces = [np.frombuffer(each, _NOTE) for each in fingerprints]
    keys = [np.unique(_runs(piece)[0]) for piece in pieces]
    starts = np.cumsum([0, *map(len, keys)])
    votes = []
    for places in places_sharing_a_key(np.concatenate(keys), starts[first_new]):
        earlier, later = np.searchsorted(starts, places, side="right") - 1
        votes.append(earlier * len(pieces) + later)
    pairs, counts = np.unique(np.concatenate(votes), return_counts=True)
    tries: Counter[tuple[int, bool]] = Counter()
    for pair in pairs[np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= _LEAST_KEYS)]].tolist():
        first, second = divmod(pair, len(pieces))
        tries[second, first < first_new] += 1
        if tries[second, first < first_new] <= _CANDIDATES and _agree(pieces[first], pieces[second]):
            yield first, second


def _runs(notes: Notes) -> tuple[Keys, Floats]:
    """Return a hash of each run of notes, which no transposing or tempo changes, and the time that the run covers.

    Notes are in order of pitch, so a run is mostly the rhythm in which one pitch returns. Other parts seldom touch it.
    """
    if len(notes) < _NOTES_IN_KEY:
        return np.zeros(0, np.uint32), np.zeros(0)
    gaps = np.maximum(np.abs(np.diff(notes["onset"])), _TOLERANCE)
    symbols = np.round(4 * np.diff(np.log2(gaps))).astype(np.int64) + 128 * np.diff(notes["pitch"])[1:]
    hashes = np.convolve(symbols + 1, 1_009 ** np.arange(_NOTES_IN_KEY - 2), "valid")
    return hashes.astype(np.uint32), np.convolve(gaps, np.ones(_NOTES_IN_KEY - 1), "valid")


def _agree(first: Notes, second: Notes) -> bool:
    """Say whether one piece is within the other, at the pitch, pace and start that their shared runs suggest."""
    (keys, spans), (other_keys, other_spans) = _runs(first), _runs(second)
    _, here, there = np.intersect1d(keys, other_keys, return_indices=True)
    shifts = second["pitch"][there] - first["pitch"][here]
    shift = Counter(shifts.tolist()).most_common(1)[0][0]
    here, there = here[shifts == shift], there[shifts == shift]
    for scale in {1.0, np.median(other_spans[there] / spans[here])}:
        offsets = second["onset"][there] - scale * first["onset"][here]
        near = np.abs(offsets[:, None] - offsets) <= _TOLERANCE
        laid = first.copy()
        laid["pitch"] += shift
        laid["onset"] = scale * first["onset"] + np.median(offsets[near[near.sum(axis=1).argmax()]])
        if _is_within(laid, second) or _is_within(second, laid):
            return True
    return False


def _is_within(notes: Notes, others: Notes) -> bool:
    """Say whether nearly all of each instrument's notes are among the others, whichever instrument has them there."""
    if len(others) == _MOST_NOTES:  # it stops early, so it can't hold the later notes
        notes = notes[notes["onset"] <= others["onset"].max()]
    # By instrument, as a tune may be a tenth of the notes and still all that tells two pieces apart.
    before, after = np.searchsorted(_positions(others), _positions(notes) + np.c_[[-_TOLERANCE, _TOLERANCE]])
    missing, parts = before == after, notes["instrument"]
    allowed = 1 + _MOST_MISSING * np.bincount(parts)
    return len(notes) >= _LEAST_SHARE * len(others) and bool((np.bincount(parts, missing) <= allowed).all())

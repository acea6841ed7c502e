"""Where in each beat new notes may fall: as the signature divides it, and as the file's own notes do."""

import re

import numpy as np

from intempo.data_contracts.midi.instruments import BASSES, DRUMS
from intempo.data_contracts.midi.score import Floats, Score
from intempo.data_contracts.prompts.negation import affirmed
from intempo.data_contracts.signatures import Signature

_TWELFTHS = np.array([0, 2, 3, 4, 6, 8, 9, 10])  # of a beat
# How welcome a note is at each of those, before anything is known of the piece.
_STRAIGHT = np.array([1, 0, 0.3, 0, 1, 0, 0.3, 0])
_SWUNG = np.array([1, 0, 0, 0.2, 0, 1, 0, 0])
_COMPOUND = np.array([1, 0.02, 0, 0.6, 0.02, 1, 0, 0.05])
_SWINGING = r"\b(?:swing|swung|shuffle|triplet|jazz|bebop|boogie)"
_LEAST_WELCOME = 0.015
_SECONDS_HEARD = 30
_UNPLAYED_SHARE = 0.08  # of its usual welcome, for a place where the file has no note


def groove(score: Score, first: float, last: float, wanted: tuple[int, ...], text: str) -> tuple[Floats, Floats]:
    """Return the ticks from `first` to beyond `last` at which notes may start, and the log of each one's welcome."""
    beats = score.pulse(last + 16 * score.ticks_per_quarter)[0]
    played = _played(score, beats, first, last, wanted)
    swings = re.search(_SWINGING, affirmed(text), re.IGNORECASE) is not None
    if played is not None:
        swings = played[_TWELFTHS == 8].sum() > played[_TWELFTHS == 6].sum()
    beats = beats[max(0, np.searchsorted(beats, first) - 1) :]
    is_compound = np.array([Signature(*each).is_compound for each in score.signatures.values()])
    in_force = np.searchsorted([*score.signatures], beats[:-1], side="right") - 1
    welcome = np.where(is_compound[in_force, None], _COMPOUND, _SWUNG if swings else _STRAIGHT)
    if played is not None:
        welcome = np.minimum(played * (welcome > 0) + played * (played > 0.2) + _UNPLAYED_SHARE * welcome, 1)
        welcome[:, 0] = 1
    ticks, is_open = beats[:-1, None] + np.diff(beats)[:, None] * _TWELFTHS / 12, welcome >= _LEAST_WELCOME
    return ticks[is_open], np.log(welcome[is_open])


def _played(score: Score, beats: Floats, first: float, last: float, wanted: tuple[int, ...]) -> Floats | None:
    """Return how often nearby notes fall at each place against the commonest, taking the parts that are most alike."""
    start, end = score.ticks(score.seconds([first, last]) + np.array([-1, 1]) * _SECONDS_HEARD)
    notes = score.notes[(score.notes["start"] >= start) & (score.notes["start"] < min(end, beats[-1]))]
    if not len(notes):
        return None
    is_alike = np.isin(notes["instrument"], wanted)
    if not is_alike.any() and wanted and set(wanted) <= BASSES and (pitched := notes["instrument"] != DRUMS).any():
        is_alike = pitched & (notes["pitch"] <= np.quantile(notes["pitch"][pitched], 0.15))
    onsets = np.unique(notes["start"][is_alike] if is_alike.any() else notes["start"])
    twelfths = np.interp(onsets, beats, np.arange(len(beats))) % 1 * 12
    # A note a little early for a beat belongs to it, and not to the rare place before it.
    misses = np.abs((twelfths[:, None] - _TWELFTHS + 6) % 12 - 6) - 0.3 * np.isin(_TWELFTHS, (0, 6))
    counts = np.bincount(misses.argmin(axis=1), minlength=len(_TWELFTHS))
    return counts / counts.max()

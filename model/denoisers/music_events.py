"""MuNet's beat and chord encoders: events as tokens, embedded with FME (roots) and MPE (times)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from intempo.data_contracts.chords import INTERVALS, Chord
from intempo.data_contracts.features import Features
from intempo.model.denoisers.base import sinusoid

MOST_BEATS, MOST_CHORDS = 50, 20
_BEAT_IDS, _TYPE_IDS, _INVERSION_IDS = 7, 12, 4
_TIME_BASE = 10_001
_NO_CHORD = (1, 1, 1)
_TYPES = ("", "maj7", "m", "m6", "m7", "m7b5", "6", "7", "aug", "dim")  # from id 2
# MuNet knows only Chordino's ten types. Each of our others is heard as its nearest.
NEAREST_TYPE = {quality: quality for quality in _TYPES} | {
    **dict.fromkeys(("5", "sus2", "sus4", "add9"), ""),
    **dict.fromkeys(("7sus4", "9", "7b9", "7#9", "11", "13"), "7"),
    **{"mmaj7": "m", "madd9": "m", "m9": "m7", "m11": "m7", "maj9": "maj7", "dim7": "dim"},
}
assert NEAREST_TYPE.keys() == INTERVALS.keys()

Event = tuple[float, ...]  # ids, then the time


def beat_events(features: Features, start: float, end: float) -> list[Event]:
    return [(min(place + 1, _BEAT_IDS - 1), time - start) for time, place in features.beats if start <= time < end]


def chord_events(features: Features, start: float, end: float, earliest: float) -> list[Event]:
    events: list[Event] = []
    spans = [span for span in features.chords if span.end > start and span.start < end]
    for index, span in enumerate(spans):
        if index and span.start > spans[index - 1].end + 1e-3:
            events.append((*_NO_CHORD, spans[index - 1].end - start))
        if span.end - start > earliest:
            events.append((*_chord_ids(span.chord), max(span.start - start, earliest)))
    return events or [(*_NO_CHORD, 0.0)]


def _chord_ids(chord: Chord) -> tuple[int, int, int]:
    return (chord.root - 9) % 12 + 2, _TYPES.index(NEAREST_TYPE[chord.quality]) + 2, 3 if chord.bass is None else 2


def padded(batch: Sequence[list[Event]], length: int, ids: int) -> Tensor:
    """Stack events into (batch, length, ids + 1). Padding has id 0 and repeats the last time."""
    rows = []
    for events in batch:
        padding = (*[0] * ids, events[:length][-1][-1] if events else 0.0)
        rows.append([*events, *[padding] * length][:length])
    return torch.tensor(rows, dtype=torch.float32)


class MusicEncoder(nn.Module):
    def __init__(self, width: int, root_base: float) -> None:
        super().__init__()
        self.width, self.root_base = width, root_base
        self.root_bias = nn.Parameter(torch.rand(1, width))
        self.beats = nn.Linear(_BEAT_IDS + width, width)
        self.chords = nn.Linear(2 * width + _TYPE_IDS + _INVERSION_IDS, width)

    def embed_beats(self, events: Tensor) -> Tensor:
        ids, times = events.unbind(dim=2)
        parts = [functional.one_hot(ids.long(), _BEAT_IDS), sinusoid(times, self.width, _TIME_BASE)]
        return self.beats(torch.cat(parts, dim=2).to(self.root_bias))

    def embed_chords(self, events: Tensor) -> Tensor:
        roots, types, inversions, times = events.unbind(dim=2)
        parts = [
            sinusoid(roots, self.width, self.root_base) + self.root_bias,
            functional.one_hot(types.long(), _TYPE_IDS),
            functional.one_hot(inversions.long(), _INVERSION_IDS),
            sinusoid(times, self.width, _TIME_BASE),
        ]
        return self.chords(torch.cat(parts, dim=2).to(self.root_bias))

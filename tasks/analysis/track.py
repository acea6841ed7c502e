"""The labels of a whole recording, from which each clip takes its part."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.features import Analysis, Beat, ChordSpan, Features
from intempo.data_contracts.keys import KEYS
from intempo.tasks.analysis.confidence import THRESHOLDS, judged

CELL_SECONDS = 2.5
_TYPICAL_CLIP_SECONDS = 10
_ON_THE_CUT = 0.002  # a beat this near to a clip's start is its first, however the start was rounded
_SAME_TEMPO = 0.12
_MOST_CONFIDENCE = 0.999  # 1 is for what was given


class Cell(NamedTuple):
    """What holds for CELL_SECONDS of a track."""

    sounding: float  # the share that is not silence
    meter: int | None
    key: int | None  # its place in KEYS
    key_strength: float | None
    chances: list[float]  # of being right, in the order of THRESHOLDS


@dataclass(frozen=True)
class Track:
    duration: float
    origin: float  # of the cells
    cells: tuple[Cell, ...]
    beats: tuple[Beat, ...]
    chords: tuple[ChordSpan, ...]
    given_bpm: float | None
    given: tuple[str, ...]  # the names of the labels that the owner gave

    def clip(self, start: float, seconds: float) -> Analysis:
        """Return the labels of a part of the track, with times counted from that part's start."""
        cells, weights = self._cells_in(start, start + seconds)
        meter, has_meter = _commonest([cell.meter for cell in cells], weights)
        key, has_key = _commonest([cell.key for cell in cells], weights)
        first, last = (bisect_left(self.beats, (time - _ON_THE_CUT,)) for time in (start, start + seconds))
        beats = tuple(
            Beat(round(time - start, 4) if time - start > _ON_THE_CUT else 0.0, position)
            for time, position in self.beats[first:last]
        )
        # A clip too short for two beats takes its tempo from the beats beside it.
        bpm, steady_share = _steady_tempo(self.beats[max(first - 1, 0) : last + 1] if len(beats) == 1 else beats)
        estimates = Features(self.given_bpm or bpm, beats=beats, chords=self._chords_in(start, seconds))
        if (weights.any() and beats) or "meter" in self.given:
            estimates = replace(estimates, meter=meter)
        if key is not None and (weights.any() or "key" in self.given):
            estimates = replace(estimates, key=KEYS[key], key_strength=cells[has_key.argmax()].key_strength)
        agreement = {"bpm": steady_share, "meter": has_meter, "key": has_key}
        confidence = {}
        for name, chances in zip(THRESHOLDS, np.array([cell.chances for cell in cells]).T, strict=True):
            chance = min(float(weights @ (chances * agreement.get(name, 1))), _MOST_CONFIDENCE)
            confidence[name] = (1.0 if name in self.given else chance) if getattr(estimates, name) else 0.0
        return judged(estimates.transposed(0), confidence)

    @property
    def bar_lines(self) -> list[float]:
        """Return the times of the downbeats at which a clip of ten seconds would state a metre."""
        downbeats = (time for time, position in self.beats if position == 1)
        return [time for time in downbeats if self.clip(time, _TYPICAL_CLIP_SECONDS).stated.meter]

    def to_record(self) -> dict[str, Any]:
        return vars(self) | {
            "cells": [list(cell) for cell in self.cells],
            "beats": [list(beat) for beat in self.beats],
            "chords": [[start, end, str(chord)] for start, end, chord in self.chords],
            "given": list(self.given),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(
            record["duration"],
            record["origin"],
            tuple(Cell(*cell) for cell in record["cells"]),
            tuple(Beat(*beat) for beat in record["beats"]),
            tuple(ChordSpan(start, end, Chord.parse(label)) for start, end, label in record["chords"]),
            record["given_bpm"],
            tuple(record["given"]),
        )

    def _cells_in(self, start: float, end: float) -> tuple[tuple[Cell, ...], np.ndarray]:
        """Return at least one cell, and each one's share of the sound between two times."""
        first, last = (
            int(np.clip((time - self.origin) // CELL_SECONDS, 0, len(self.cells) - 1)) for time in (start, end)
        )
        cells = self.cells[first : last + 1]
        edges = np.minimum(self.origin + CELL_SECONDS * np.arange(first, last + 2), self.duration)
        weights = np.diff(edges.clip(start, end)) * [cell.sounding for cell in cells]
        return cells, weights / max(weights.sum(), 1e-9)

    def _chords_in(self, start: float, seconds: float) -> tuple[ChordSpan, ...]:
        first = bisect_left(self.chords, start, key=lambda span: span.end)
        last = bisect_left(self.chords, start + seconds, key=lambda span: span.start)
        spans = (
            ChordSpan(max(round(span.start - start, 3), 0.0), min(round(span.end - start, 3), seconds), span.chord)
            for span in self.chords[first:last]
        )
        return tuple(span for span in spans if span.start < span.end)


def _commonest(values: list[int | None], weights: np.ndarray) -> tuple[int | None, np.ndarray]:
    """Return the value with the most weight, and which of the values equal it."""
    matches = {value: np.array([each == value for each in values]) for value in values}
    return max(matches.items(), key=lambda item: (item[0] is not None, weights @ item[1]))


def _steady_tempo(beats: tuple[Beat, ...]) -> tuple[float | None, float]:
    """Return the tempo that most of the beats keep, and the share of them that keep it."""
    if len(beats) < 2:
        return None, 0.0
    intervals = np.diff([beat.time for beat in beats])
    is_steady = np.abs(intervals / np.sort(intervals)[len(intervals) // 2] - 1) < _SAME_TEMPO
    return round(float(60 / intervals[is_steady].mean()), 2), float(is_steady.mean())

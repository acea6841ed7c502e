"""The Anticipatory Music Transformer's tokens (Thickstun et al. 2023).

An event is a row of time, duration and note, the first two in steps. A fourth column is 1 for a control: an event
that the model is told of ahead of its time, and does not predict.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from intempo.data_contracts.keys import Key
from intempo.data_contracts.midi.instruments import DRUMS
from intempo.data_contracts.midi.score import NEVER, Floats, Notes, Score

Events = NDArray[np.int64]

STEPS_PER_SECOND = 100
TIMES, DURATIONS, REST = 10_000, 1_000, 129 * 128
SLOT_OFFSETS = np.array([0, TIMES, TIMES + DURATIONS])
CONTROL_OFFSET = TIMES + DURATIONS + REST + 1
SEPARATOR, AUTOREGRESS, ANTICIPATE = 55_025, 55_026, 55_027
VOCABULARY = ANTICIPATE + 1
WINDOW_EVENTS = 341
LONGEST_GAP = STEPS_PER_SECOND
LEAD = 5 * STEPS_PER_SECOND
_UNRELEASED_STEPS = 25

STEADY_QUARTER = 48  # steps: 125 BPM, at which sixteenths and triplets are whole steps
STEADY_GRAIN = 4


@dataclass(frozen=True)
class Frame:
    """Converts between a score and a model's events, which if `steady` are at one tempo with C as their tonic."""

    score: Score
    steady: bool
    key: Key | None = None

    @property
    def shift(self) -> int:
        return (6 - self.key.tonic) % 12 - 6 if self.steady and self.key else 0

    def steps(self, ticks: ArrayLike) -> Events:
        grain = STEADY_GRAIN if self.steady else 1
        return np.round(self._exact(ticks) / grain).astype(np.int64) * grain

    def ticks(self, steps: ArrayLike) -> Events:
        if self.steady:
            return np.round(np.asarray(steps) * self.score.ticks_per_quarter / STEADY_QUARTER).astype(np.int64)
        return np.round(self.score.ticks(np.asarray(steps) / STEPS_PER_SECOND)).astype(np.int64)

    def origins(self, until: int) -> Events | None:
        """Return the bar lines before step `until`, which windows count their times from, or None unless steady."""
        return self.steps(self.score.bar_lines(float(self.ticks(until)) + 1)) if self.steady else None

    def events(self, notes: Notes) -> Events:
        if self.steady:
            durations = np.clip(self.steps(notes["end"] - notes["start"]), STEADY_GRAIN, DURATIONS - STEADY_GRAIN)
        else:
            durations = np.minimum(np.round(self._exact(notes["end"]) - self._exact(notes["start"])), DURATIONS - 1)
            durations[notes["off"] == NEVER] = _UNRELEASED_STEPS
        pitches = moved(notes["pitch"], notes["instrument"], self.shift)
        columns = [self.steps(notes["start"]), durations, 128 * notes["instrument"] + pitches, np.zeros(len(notes))]
        return np.column_stack(columns).astype(np.int64)

    def _exact(self, ticks: ArrayLike) -> Floats:
        if self.steady:
            return np.asarray(ticks, float) * STEADY_QUARTER / self.score.ticks_per_quarter
        return self.score.seconds(ticks) * STEPS_PER_SECOND


def moved(pitches: Events, instruments: Events, semitones: int) -> Events:
    """Transpose all pitches but the drums'. One that would leave MIDI's range is moved back by an octave."""
    pitches = pitches + semitones * (instruments != DRUMS)
    return pitches + 12 * (pitches < 0) - 12 * (pitches > 127)


def with_rests(events: Events, end: int) -> Events:
    """Insert a rest wherever a second passes without an event, up to step `end`."""
    times = np.r_[0, events[:, 0], end]
    counts = np.maximum(np.diff(times) - 1, 0) // LONGEST_GAP
    gaps = np.repeat(np.arange(len(counts)), counts)
    rests = np.tile([0, 0, REST, 0], (len(gaps), 1))
    rests[:, 0] = times[gaps] + LONGEST_GAP * (np.arange(len(gaps)) - (counts.cumsum() - counts)[gaps] + 1)
    return np.insert(events, gaps, rests, axis=0)


def anticipate(events: Events, controls: Events) -> tuple[Events, Events]:
    """Insert each control after the first event within 5 s of it. Return the sequence and the controls left over."""
    controls = controls | [0, 0, 0, 1]
    places = np.searchsorted(np.r_[0, events[:, 0]], controls[:, 0] - LEAD)
    placed = places < len(events)
    return np.insert(events, places[placed], controls[placed], axis=0), controls[~placed]


def origin(events: Events, origins: Events | None) -> int:
    earliest = int(events[:, 0].min())
    return earliest if origins is None else int(origins[np.searchsorted(origins, earliest, side="right") - 1])


def to_tokens(events: Events, origin: int = 0) -> Events:
    return (events[:, :3] - [origin, 0, 0] + SLOT_OFFSETS + CONTROL_OFFSET * events[:, 3:]).ravel()


def from_tokens(tokens: ArrayLike) -> Events:
    triples = np.asarray(tokens, np.int64).reshape(-1, 3)
    return np.column_stack([triples % CONTROL_OFFSET - SLOT_OFFSETS, triples[:, 0] // CONTROL_OFFSET])


def windows(events: Events, origins: Events | None) -> Iterator[tuple[Events, int]]:
    """Yield windows of up to 341 events, with their origins. One ends early if its times would exceed the tokens'."""
    while len(events):
        start = origin(events[:WINDOW_EVENTS], origins)
        count = max(1, int((np.maximum.accumulate(events[:WINDOW_EVENTS, 0]) - start < TIMES).sum()))
        yield events[:count], start
        events = events[count:]

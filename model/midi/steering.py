"""Make the sampler obey: which instruments play, on which grid, and in which key and chords."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.keys import Key
from intempo.data_contracts.midi.instruments import DRUMS, instrument_name, most_notes_at_once, usual_pitch
from intempo.data_contracts.midi.score import KEY_PROFILES
from intempo.data_contracts.midi.tokens import REST, STEADY_QUARTER, Events

_MOST_CHOSEN_BY_THE_MODEL = 6
_MOST_NOTES_AT_ONCE = 20
_PATIENCE_STEPS = STEADY_QUARTER  # an instrument that was asked for comes in on the beat after such a silence
_FREE_PATIENCE_STEPS = 150  # for a model that knows no beats
_OUT_OF_KEY = -6.0
_PULL_TO_THE_KEY = 20.0
_CHORD_TONE = 2.0
_ROOT_IN_THE_BASS, _ROOT_AT_A_CHANGE = 2.5, 6.0
_BASS_BELOW = 52


def stand_ins(programs: Iterable[int], known: dict[int, float]) -> dict[int, int]:
    """Map each program to one of those `known` to the model: itself, a relative, or one of similar mean pitch."""
    programs = list(dict.fromkeys(programs))
    chosen = {program: program for program in programs if program in known or program == DRUMS}
    pitched = [each for each in known if each != DRUMS]
    for program in programs:
        if program not in chosen:
            free = [each for each in pitched if each not in chosen.values()] or pitched or [program]
            chosen[program] = min(
                free, key=lambda each: abs(known.get(each, 0) - usual_pitch(program)) - 8 * (each // 8 == program // 8)
            )
    return chosen


class Unsteered:
    """No constraints, but that time must move on after many notes at once."""

    def __init__(self) -> None:
        self._now, self._struck = -1, 0

    def latest(self) -> float:
        return np.inf

    def time_bias(self, times: Events) -> np.ndarray:
        return np.where((times == self._now) & (self._struck >= _MOST_NOTES_AT_ONCE), -np.inf, 0)

    def note_bias(self, time: int, notes: Events) -> np.ndarray:
        return np.where(notes == REST, -np.inf, 0)

    def played(self, time: int, duration: int, note: int) -> None:
        self._now, self._struck = time, self._struck * (time == self._now) + 1


@dataclass
class Steering:
    """Constraints for the sampler, given in the model's own time steps, key and known instruments."""

    notes: Events  # that the model can play
    instruments: Sequence[int]
    must_play: bool
    basses: Sequence[int]  # those of the instruments that play a bass line
    beats: Events | None  # for a steady model, which has only seen simultaneous notes in ascending order
    grid: dict[int, float]  # the times at which notes may start, each with its bias
    cues: Sequence[int]  # the times, in order, at which a note must be struck, by the bass if there is one
    key: Key | None
    scale: Sequence[int] | None  # of a mode, in place of the key's
    chords: Sequence[tuple[int, int, Chord]]
    _last_heard: dict[int, int] = field(default_factory=dict)
    _last_struck: dict[int, int] = field(default_factory=dict)
    _first: int = -1
    _now: int = -1
    _sounding: list[int] = field(default_factory=list)
    _pitch_classes: np.ndarray = field(default_factory=lambda: np.zeros(12))

    def __post_init__(self) -> None:
        self._programs, self.steady = self.notes // 128, self.beats is not None
        self._on_beat = set(() if self.beats is None else self.beats.tolist())
        self._is_cue, self._chord_starts = set(self.cues), [start for start, _, _ in self.chords]
        if unknown := [each for each in self.instruments if each not in self._programs]:
            raise InputError(f"this model has never heard anything like {instrument_name(unknown[0])}")
        if not self.instruments:
            raise InputError("this model knows no instrument that is left to play; name one")

    def latest(self) -> float:
        """Return the latest time for the next event, which is when some instrument is next due to play."""
        if self._now < 0:
            return np.inf
        if self._due(self._now):
            return self._now
        place = bisect_right(self.cues, self._now)
        cue = self.cues[place] if place < len(self.cues) else np.inf
        if not self.must_play or self.beats is None:
            return cue
        due = max(self._now + 1, min(self._last_heard[each] for each in self.instruments) + _PATIENCE_STEPS)
        return min(cue, int(self.beats[self.beats >= due].min(initial=np.iinfo(np.int64).max)))

    def time_bias(self, times: Events) -> np.ndarray:
        bias = np.array([self.grid.get(time, -np.inf) for time in times.tolist()])
        bias[times == self._now] = 0 if self._open(self._now).any() else -np.inf
        return bias

    def note_bias(self, time: int, notes: Events) -> np.ndarray:
        pitches = notes % 128
        is_bass = np.isin(self._programs, self.basses) if self.basses else pitches < _BASS_BELOW
        harmony = self._harmony(time)[is_bass.astype(int), pitches % 12] * (self._programs < DRUMS)
        return np.where(self._open(time), harmony, -np.inf)

    def _due(self, time: int) -> list[int]:
        cued = [each for each in self.basses if time in self._is_cue and self._last_struck.get(each) != time]
        if not self.must_play or (
            self.steady and self._last_heard and time not in self._on_beat and time != self._first
        ):
            return cued
        patience = _PATIENCE_STEPS if self.steady else _FREE_PATIENCE_STEPS
        return cued + [each for each in self.instruments if time - self._last_heard.get(each, -np.inf) >= patience]

    def played(self, time: int, duration: int, note: int) -> None:
        self._sounding = [*self._sounding, note] if time == self._now else [note]
        self._now, self._first = time, self._first if self._last_heard else time
        self._last_heard[note // 128] = max(time + duration, self._last_heard.get(note // 128, 0))
        self._last_struck[note // 128] = time
        self._pitch_classes[note % 128 % 12] += note // 128 != DRUMS

    def _open(self, time: int) -> np.ndarray:
        sounding = self._sounding if time == self._now else []
        is_full = not self.must_play and len(self._last_heard) >= _MOST_CHOSEN_BY_THE_MODEL
        counts, allowed = Counter(note // 128 for note in sounding), np.zeros(DRUMS + 2, bool)
        for program in self._last_heard if is_full else self.instruments:
            allowed[program] = counts[program] < most_notes_at_once(program) and len(sounding) < _MOST_NOTES_AT_ONCE
        is_open = allowed[self._programs]
        is_open[np.searchsorted(self.notes, sounding)] = False
        if self.steady and sounding:
            is_open &= self.notes > sounding[-1]
        if due := self._due(time):
            is_open &= self._programs <= min(due) if self.steady else np.isin(self._programs, due)
            is_open |= self._programs == min(due)
        return is_open

    def _harmony(self, time: int) -> np.ndarray:
        """Return each pitch class's bias at `time`, for the upper voices and for the bass."""
        bias = np.zeros((2, 12))
        place = bisect_right(self._chord_starts, time) - 1
        chord = self.chords[place][2] if place >= 0 and time < self.chords[place][1] else None
        if self.key:
            scale = self.scale or [*self.key.scale, *([] if chord else [(self.key.tonic + 11) % 12])]
            bias += np.where(np.isin(np.arange(12), [*scale, *(chord.pitch_classes if chord else ())]), 0, _OUT_OF_KEY)
        if chord:
            bias[:, chord.pitch_classes] += _CHORD_TONE
            is_change = self.basses and time == self._chord_starts[place]
            bias[1, chord.lowest] += _ROOT_AT_A_CHANGE if is_change else _ROOT_IN_THE_BASS
        if self.key and not self.scale:
            # A scale also fits its relative key, so notes are favoured as far as they are short of their usual share.
            usual = np.roll(KEY_PROFILES[self.key.mode] - 2, self.key.tonic)
            usual /= usual.sum()
            shortfall = usual - (self._pitch_classes + 30 * usual) / (self._pitch_classes.sum() + 30)
            bias[: 1 if chord else 2] += _PULL_TO_THE_KEY * shortfall
        return bias

"""The notes of a MIDI file, with its tempo map and bars."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from intempo.data_contracts.features import Beat
from intempo.data_contracts.keys import KEYS, Key, Mode
from intempo.data_contracts.midi.instruments import DRUMS

MIDI_SUFFIXES = (".mid", ".midi", ".kar")
NEVER = -1
GRID_TWELFTHS = np.array([0, 3, 4, 6, 8, 9])  # of a quarter note: sixteenths and triplets

# Times are ticks. `on` and `off` number the note's two messages in its file; `off` is NEVER if there is none.
NOTE = np.dtype([(name, np.int64) for name in ("start", "end", "pitch", "instrument", "velocity", "on", "off")])
Notes = NDArray[Any]
Floats = NDArray[np.float64]

# How well listeners find each pitch class to fit a key (Krumhansl and Kessler 1982).
KEY_PROFILES: dict[Mode, Floats] = {
    "major": np.array([6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88]),
    "minor": np.array([6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17]),
}
_PROFILES = np.array([np.roll(KEY_PROFILES[key.mode], key.tonic) for key in KEYS])


@dataclass(frozen=True)
class Score:
    notes: Notes  # in the order in which they are played
    ticks_per_quarter: int
    tempi: dict[int, float]  # seconds in a quarter note, from each tick on; 0 is always there
    signatures: dict[int, tuple[int, int]]  # the time signature from each tick on; 0 is always there
    channels: dict[int, set[int]]  # the instruments that each plays; 16 and up are on further ports

    @cached_property
    def _corners(self) -> tuple[Floats, Floats]:
        ticks = np.array([*self.tempi, max(self.tempi) + 2.0**32])
        seconds = np.diff(ticks) * [*self.tempi.values()] / self.ticks_per_quarter
        return ticks, np.concatenate([[0], seconds.cumsum()])

    def seconds(self, ticks: ArrayLike) -> Floats:
        return np.interp(np.asarray(ticks, float), *self._corners)

    def ticks(self, seconds: ArrayLike) -> Floats:
        return np.interp(np.asarray(seconds, float), *self._corners[::-1])

    @property
    def last_tick(self) -> int:
        return int(self.notes["end"].max(initial=0))

    @property
    def duration(self) -> float:
        return float(self.seconds(self.last_tick))

    @property
    def instruments(self) -> list[int]:
        """The programs that have notes, ordered from most notes to fewest."""
        programs, counts = np.unique(self.notes["instrument"], return_counts=True)
        return programs[np.argsort(-counts, kind="stable")].tolist()

    @cached_property
    def is_played_freely(self) -> bool:
        """Whether the notes miss the grid so often that the tempo map cannot give the beats."""
        twelfths = self.notes["start"] * 12 / self.ticks_per_quarter
        misses = np.abs((twelfths[:, None] - GRID_TWELFTHS + 6) % 12 - 6).min(axis=1)
        return bool(len(misses) and np.mean(misses < 0.25) < 0.6)

    def pulse(self, until: float) -> tuple[Floats, NDArray[np.int64]]:
        """Return the tick of each beat before tick `until`, and its position in the bar. 6/8 has two beats."""
        ticks, positions = [], []
        for (start, (count, unit)), end in zip(self.signatures.items(), [*self.signatures, until][1:], strict=True):
            grouped = 3 if unit >= 8 and count % 3 == 0 and count > 3 else 1
            ticks.append(np.arange(start, min(end, until), 4 * grouped * self.ticks_per_quarter / unit))
            positions.append(np.arange(len(ticks[-1])) % (count // grouped) + 1)
        return np.concatenate(ticks), np.concatenate(positions)

    def bar_lines(self, until: float) -> Floats:
        ticks, positions = self.pulse(until)
        return ticks[positions == 1]

    def beats(self, seconds: float) -> tuple[Beat, ...]:
        ticks, positions = self.pulse(float(self.ticks(seconds)))
        return tuple(map(Beat, self.seconds(ticks).round(4).tolist(), positions.tolist()))

    @cached_property
    def key(self) -> Key | None:
        """The key that the notes suggest. A file's key signature is mostly absent or left at C major, so is ignored."""
        pitched = self.notes[self.notes["instrument"] != DRUMS]
        weights = np.bincount(pitched["pitch"] % 12, np.sqrt(pitched["end"] - pitched["start"]), 12)
        return KEYS[int(np.corrcoef(weights, _PROFILES)[0, 1:].argmax())] if np.ptp(weights) else None

"""The notes of a MIDI file, with its tempo map and bars."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from intempo.data_contracts.features import Beat
from intempo.data_contracts.keys import KEYS, Key, Mode
from intempo.data_contracts.midi.instruments import DRUMS
from intempo.data_contracts.signatures import Signature

MIDI_SUFFIXES = (".mid", ".midi", ".kar")
NEVER = -1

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
    opening: float = 0.0  # the time of tick 0, which is negative if the music starts within its first bar
    is_recounted: bool = False  # whether the ticks follow a beat that was found in the notes, and not the file's own

    @cached_property
    def _corners(self) -> tuple[Floats, Floats]:
        ticks = np.array([*self.tempi, max(self.tempi) + 2.0**36])
        seconds = np.diff(ticks) * [*self.tempi.values()] / self.ticks_per_quarter
        return ticks, self.opening + np.concatenate([[0], seconds.cumsum()])

    def seconds(self, ticks: ArrayLike) -> Floats:
        return np.interp(np.asarray(ticks, float), *self._corners)

    def ticks(self, seconds: ArrayLike) -> Floats:
        return np.interp(np.asarray(seconds, float), *self._corners[::-1])

    def notes_from(self, other: "Score", notes: Notes) -> Notes:
        """Return notes that are timed in the ticks of `other` at the same times in this score's."""
        notes = notes.copy()
        for edge in ("start", "end"):
            notes[edge] = self.ticks(other.seconds(notes[edge])).round()
        return notes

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

    def signature_at(self, tick: float) -> tuple[int, int]:
        return self.signatures[max(start for start in self.signatures if start <= tick)]

    def pulse(self, until: float) -> tuple[Floats, NDArray[np.int64]]:
        """Return the tick of each beat before tick `until`, and its position in the bar. 6/8 has two beats."""
        ticks, positions = [], []
        for (start, (count, unit)), end in zip(self.signatures.items(), [*self.signatures, until][1:], strict=True):
            beats = Signature(count, unit).beats
            ticks.append(np.arange(start, min(end, until), 4 * self.ticks_per_quarter * count / unit / beats))
            positions.append(np.arange(len(ticks[-1])) % beats + 1)
        return np.concatenate(ticks), np.concatenate(positions)

    def bar_lines(self, until: float) -> Floats:
        ticks, positions = self.pulse(until)
        return ticks[positions == 1]

    def beats(self, seconds: float) -> tuple[Beat, ...]:
        ticks, positions = self.pulse(float(self.ticks(seconds)))
        beats = map(Beat, self.seconds(ticks).round(4).tolist(), positions.tolist())
        return tuple(beat for beat in beats if beat.time >= 0)

    def chroma(self, edges: Floats, weight_of_pitch: Floats) -> Floats:
        """Return how long each pitch class sounds between each two of the ticks `edges`, as (spans, 12)."""
        notes = self.notes[self.notes["instrument"] != DRUMS]
        weights, changes = weight_of_pitch[notes["pitch"]], np.zeros((len(edges) + 1, 12))
        for edge, sign in (("start", 1), ("end", -1)):
            spans, share = np.divmod(np.interp(notes[edge], edges, np.arange(len(edges))), 1)
            np.add.at(changes, (spans.astype(int), notes["pitch"] % 12), sign * weights * (1 - share))
            np.add.at(changes, (spans.astype(int) + 1, notes["pitch"] % 12), sign * weights * share)
        return changes.cumsum(axis=0)[:-2].round(9).clip(0)

    @cached_property
    def key(self) -> Key | None:
        """The key that the notes suggest. A file's key signature is mostly absent or left at C major, so is ignored."""
        pitched = self.notes[self.notes["instrument"] != DRUMS]
        weights = np.bincount(pitched["pitch"] % 12, np.sqrt(pitched["end"] - pitched["start"]), 12)
        return KEYS[int(np.corrcoef(weights, _PROFILES)[0, 1:].argmax())] if np.ptp(weights) else None

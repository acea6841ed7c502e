"""Controls given as options, and the limits of any control."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.keys import Key
from intempo.data_contracts.plan import MAX_SECONDS
from intempo.data_contracts.prompts.rhythm import find_meters

SLOWEST_BPM, FASTEST_BPM = 30, 290
MOST_BEATS_IN_A_BAR = 12
SHORTEST_SECONDS = 1.0

Bars = tuple[tuple[Chord, ...], ...]


@dataclass(frozen=True)
class Options:
    """Controls given as options, each of which overrides the prompt."""

    bpm: float | None = None
    key: Key | None = None
    meter: int | None = None
    chords: tuple[Chord, ...] = ()
    chords_by_bar: Bars = ()  # the same chords, where they were written with bar lines
    bar_count: int | None = None  # the length
    loop: bool = False

    @property
    def bars(self) -> Bars:
        """The old name of `chords_by_bar`, until MIDI planning uses the new one."""
        return self.chords_by_bar

    @classmethod
    def parse(
        cls,
        bpm: float | None = None,
        key: str | None = None,
        meter: int | str | None = None,
        chords: str | Sequence[str] | None = None,
        bars: int | None = None,
        loop: bool = False,
    ) -> "Options":
        written = chords if isinstance(chords, str) else " ".join(chords or ())
        by_bar = tuple(filter(None, map(_chords, written.split("|"))))
        return cls(
            bpm=bpm,
            key=Key.parse(key) if key else None,
            meter=None if meter is None else _meter(str(meter)),
            chords=tuple(chord for bar in by_bar for chord in bar),
            chords_by_bar=by_bar if "|" in written else (),
            bar_count=bars,
            loop=loop,
        )


def _chords(text: str) -> tuple[Chord, ...]:
    return tuple(Chord.parse(label) for label in re.findall(r"[^\s,;>–—→-]+(?: (?i:major|minor)\b)?", text))


def _meter(text: str) -> int:
    if text.isdecimal():
        return int(text)
    if not (found := find_meters(text)):
        raise InputError(f"{text!r} is not a metre; give the beats in a bar, such as 3, or a time signature")
    return found[0].value


def check_limits(bpm: float | None, meter: int | None, duration: float) -> None:
    if bpm is not None and not SLOWEST_BPM <= bpm <= FASTEST_BPM:
        raise InputError(f"a tempo of {bpm:g} BPM is out of range; it must be from {SLOWEST_BPM} to {FASTEST_BPM}")
    if meter is not None and not 2 <= meter <= MOST_BEATS_IN_A_BAR:
        raise InputError(f"a bar of {meter} beats is out of range; it must have from 2 to {MOST_BEATS_IN_A_BAR}")
    if not SHORTEST_SECONDS <= duration <= MAX_SECONDS:
        raise InputError(
            f"a duration of {duration:g} s is out of range; it must be from {SHORTEST_SECONDS:g} to {MAX_SECONDS:g}"
        )

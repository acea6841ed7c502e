"""What a recording's owner already knows about it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.keys import Key

SLOWEST_BPM, FASTEST_BPM = 20, 400
METERS = range(2, 13)


@dataclass(frozen=True)
class Known:
    """Labels that are taken as true, and a hint at the tempo. Times count from the start of the recording."""

    bpm: float | None = None
    meter: int | None = None
    key: Key | None = None
    beats: tuple[Beat, ...] = ()  # a position of 0 leaves the bars to be found
    chords: tuple[ChordSpan, ...] = ()
    pace: Literal["slow", "fast"] | None = None  # as the caption has it

    def __post_init__(self) -> None:
        if self.bpm is not None and not SLOWEST_BPM <= self.bpm <= FASTEST_BPM:
            raise InputError(f"a tempo must be from {SLOWEST_BPM} to {FASTEST_BPM} BPM, not {self.bpm:g}")
        if self.meter is not None and self.meter not in METERS:
            raise InputError(f"a metre must be from {METERS[0]} to {METERS[-1]} beats in a bar, not {self.meter}")
        for before, beat in pairwise(self.beats):
            if not before.time < beat.time:
                raise InputError(f"beats must be in order of time, but {beat.time:g} s follows {before.time:g} s")

    @classmethod
    def of(cls, features: Features) -> Self:
        """Take features as known. Their beats, if any, give the tempo and metre, which may then change."""
        if features.beats:
            distinct = tuple({beat.time: beat for beat in features.beats}.values())
            return cls(key=features.key, beats=distinct, chords=features.chords)
        return cls(features.bpm, features.meter, features.key, chords=features.chords)

"""What is known about the music of one clip."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple, Self

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.keys import Key


class Beat(NamedTuple):
    time: float
    position: int  # in the bar, from 1


class ChordSpan(NamedTuple):
    start: float
    end: float
    chord: Chord


@dataclass(frozen=True)
class Features:
    """A clip's labels. One that is unknown is None or empty, and no chord is a gap between spans."""

    bpm: float | None = None
    meter: int | None = None
    key: Key | None = None
    key_strength: float | None = None
    beats: tuple[Beat, ...] = ()
    chords: tuple[ChordSpan, ...] = ()

    @property
    def progression(self) -> tuple[Chord, ...]:
        return tuple(chord for chord, _ in groupby(span.chord for span in self.chords))

    @property
    def as_controls(self) -> "Features":
        """Return the features to train on, without the beats if the tempo is in doubt."""
        return self if self.bpm else replace(self, beats=())

    def transposed(self, semitones: int) -> "Features":
        """Return transposed features, with the chords spelled for the new key even at 0 semitones."""
        key = self.key.transposed(semitones) if self.key else None
        chords = tuple(span._replace(chord=span.chord.transposed(semitones, key)) for span in self.chords)
        return replace(self, key=key, chords=chords)

    def stretched(self, rate: float) -> "Features":
        """Return the features at `rate` times the speed."""
        return replace(
            self,
            bpm=None if self.bpm is None else self.bpm * rate,
            beats=tuple(Beat(time / rate, position) for time, position in self.beats),
            chords=tuple(ChordSpan(start / rate, end / rate, chord) for start, end, chord in self.chords),
        )

    def to_record(self) -> dict[str, Any]:
        """Return the features as JSON and Parquet store them."""
        return {
            "bpm": self.bpm,
            "meter": self.meter,
            "key": str(self.key) if self.key else None,
            "key_strength": self.key_strength,
            "beats": [beat._asdict() for beat in self.beats],
            "chords": [{"start": start, "end": end, "label": str(chord)} for start, end, chord in self.chords],
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(
            bpm=record["bpm"],
            meter=record["meter"],
            key=Key.parse(record["key"]) if record["key"] else None,
            key_strength=record.get("key_strength"),
            beats=tuple(Beat(beat["time"], beat["position"]) for beat in record["beats"]),
            chords=tuple(
                ChordSpan(span["start"], span["end"], Chord.parse(span["label"])) for span in record["chords"]
            ),
        )


class Analysis(NamedTuple):
    stated: Features  # the estimates that are sure enough
    estimates: Features
    confidence: dict[str, float] | None  # the paper's recipe has none, and states everything

    def changed(self, change: Callable[[Features], Features]) -> "Analysis":
        return Analysis(change(self.stated), change(self.estimates), self.confidence)

    def to_record(self) -> dict[str, Any]:
        return self.stated.to_record() | {"estimates": self.estimates.to_record(), "confidence": self.confidence}

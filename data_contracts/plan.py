"""A plan: the text, length and controls that a model generates from, or is trained on."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

from intempo.data_contracts.augmentation import Ramp
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.features import Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.prompts.stated import Stated
from intempo.data_contracts.signatures import Signature

DEFAULT_SECONDS = 10.0
MAX_SECONDS = 600.0
RAMP_FLOOR = 0.25
_STEP_SECONDS = 0.02  # in which the gain goes from one section's to the next one's


@dataclass(frozen=True)
class Section:
    name: str
    start: float  # in seconds
    end: float
    text: str  # what the text encoder reads for this section
    repeats: int | None = None  # the index of the earlier section that it should sound like
    description: str = ""  # the prompt's words about this section alone
    ramp: Ramp | None = None  # timed from the section's start, and heard only in it

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(**{**record, "ramp": record["ramp"] and Ramp(**record["ramp"])})


class Marking(NamedTuple):
    """The tempo, time signature and key from a bar line until the next marking."""

    time: float
    bpm: float
    signature: Signature
    key: Key
    mode: str | None = None
    glides_to: float | None = None  # the tempo that is reached gradually, by the next marking or the end

    def to_record(self) -> dict[str, Any]:
        return self._asdict() | {"signature": str(self.signature), "key": str(self.key)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(**{**record, "signature": Signature.parse(record["signature"]), "key": Key.parse(record["key"])})


@dataclass(frozen=True)
class Plan:
    text: str  # what the text encoder reads: the prompt, made to agree with the controls
    duration: float
    features: Features = field(default_factory=Features)  # its tempo, metre and key are those at the start
    ramp: Ramp | None = None
    ramp_floor: float = RAMP_FLOOR
    stated: Stated = field(default_factory=Stated)  # the controls that the prompt itself states
    signature: Signature | None = None
    mode: str | None = None  # such as dorian; None in a plain major or minor key
    is_loop: bool = False
    sections: tuple[Section, ...] = ()  # none, or from the start to the end with no gaps
    markings: tuple[Marking, ...] = ()  # none unless the tempo, signature or key changes; then the first is at 0
    description: str = ""  # the prompt's words about the whole piece, without its sections
    warnings: tuple[str, ...] = ()  # a sentence for each conflict, and for anything that was cut short

    def marking_at(self, time: float) -> Marking | None:
        return next((each for each in reversed(self.markings) if each.time <= time + 1e-3), None)

    def gain_curves(self) -> list[tuple[tuple[float, ...], tuple[float, ...]]]:
        """Return the times and gains of each ramp's corners. The music's gain is the product of these curves."""
        curves: list[tuple[tuple[float, ...], tuple[float, ...]]] = []
        if self.ramp:
            curves.append(self.ramp.corners(self.ramp_floor, self.duration))
        for section in self.sections:
            if section.ramp:
                times, (first, last) = section.ramp.corners(self.ramp_floor, section.end - section.start)
                before, after = section.start - _STEP_SECONDS, section.end + _STEP_SECONDS
                inside = (min(section.start + time, section.end) for time in times)
                curves.append(((before, section.start, *inside, section.end, after), (1, *[first] * 2, *[last] * 2, 1)))
        return curves

    def to_record(self) -> dict[str, Any]:
        stated = self.stated
        return {
            "text": self.text,
            "duration": self.duration,
            **self.features.to_record(),
            "volume_ramp": asdict(self.ramp) if self.ramp else None,
            "stated": {
                "bpm": stated.tempo,
                "tempo_term": stated.tempo_term,
                "meter": stated.meter,
                "key": str(stated.key) if stated.key else None,
                "chords": [str(chord) for chord in stated.chords] or None,
            },
            "signature": str(self.signature) if self.signature else None,
            "mode": self.mode,
            "loop": self.is_loop,
            "sections": [asdict(section) for section in self.sections],
            "markings": [marking.to_record() for marking in self.markings],
            "description": self.description,
            "warnings": list(self.warnings),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Return the plan that `to_record` gave, or that is saved beside a piece. The first release's have less."""
        stated, ramp = record["stated"], record["volume_ramp"]
        signature = record.get("signature") or record["meter"]
        return cls(
            record["text"],
            record["duration"],
            Features.from_record(record),
            Ramp(**ramp) if ramp else None,
            stated=Stated(
                bpm=stated["bpm"],
                tempo_term=stated["tempo_term"],
                meter=stated["meter"],
                key=Key.parse(stated["key"]) if stated["key"] else None,
                chords=tuple(map(Chord.parse, stated["chords"] or ())),
            ),
            signature=Signature.parse(str(signature)) if signature else None,
            mode=record.get("mode"),
            is_loop=record.get("loop", False),
            sections=tuple(map(Section.from_record, record.get("sections", ()))),
            markings=tuple(map(Marking.from_record, record.get("markings", ()))),
            description=record.get("description", ""),
            warnings=tuple(record.get("warnings", ())),
        )

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """Return the plan that describes a dataset row's audio."""
        ramp = Ramp(**row["volume_ramp"]) if row["volume_ramp"] else None
        floor = row["augmentation"]["amount"] if ramp else RAMP_FLOOR
        return cls(row["caption"], row["duration"], Features.from_record(row).as_controls, ramp, floor)

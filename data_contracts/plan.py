"""A plan: the text, length and controls that a model generates from, or is trained on."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from intempo.data_contracts.augmentation import Ramp
from intempo.data_contracts.features import Features
from intempo.data_contracts.prompts.stated import Stated

DEFAULT_SECONDS = 10.0
MAX_SECONDS = 180.0
RAMP_FLOOR = 0.25


@dataclass(frozen=True)
class Plan:
    text: str  # what the text encoder reads: the prompt, made to agree with the controls
    duration: float
    features: Features = field(default_factory=Features)
    ramp: Ramp | None = None
    ramp_floor: float = RAMP_FLOOR
    stated: Stated = field(default_factory=Stated)  # the controls that the prompt itself states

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
        }

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """Return the plan that describes a dataset row's audio."""
        ramp = Ramp(**row["volume_ramp"]) if row["volume_ramp"] else None
        floor = row["augmentation"]["amount"] if ramp else RAMP_FLOOR
        return cls(row["caption"], row["duration"], Features.from_record(row).as_controls, ramp, floor)

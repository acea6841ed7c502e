"""A variant of a clip, as data: enough to explain it and to make it again."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from random import Random
from typing import Any, Literal, Self

from intempo.data_contracts.features import Features

PITCH_SHIFTS = (-3, -2, -1, 1, 2, 3)
TEMPO_CHANGES = 4
PAPER_VARIANTS = len(PITCH_SHIFTS) + TEMPO_CHANGES + 1
MILD_VARIANTS = 3


@dataclass(frozen=True)
class Ramp:
    """A crescendo or decrescendo. The level is steady before `start` and after `end`."""

    rising: bool
    start: float = 0.0
    end: float | None = None  # None: until the clip ends

    def corners(self, floor: float, duration: float) -> tuple[tuple[float, float], tuple[float, float]]:
        """Return the two times between which the gain moves in a straight line, and the gain at each."""
        return (self.start, self.end or duration), (floor, 1.0) if self.rising else (1.0, floor)


@dataclass(frozen=True)
class Augmentation:
    kind: Literal["none", "pitch", "tempo", "volume"] = "none"
    amount: float = 0.0  # semitones, rate (above 1 is faster) or volume floor
    ramp: Ramp | None = None

    @property
    def semitones(self) -> int:
        return round(self.amount) if self.kind == "pitch" else 0

    @property
    def rate(self) -> float:
        return self.amount if self.kind == "tempo" else 1.0

    @property
    def pitch(self) -> float:
        """Return by what every frequency is multiplied."""
        return 2 ** (self.semitones / 12)

    @property
    def stretch(self) -> float:
        """Return by what the clip's length is multiplied, before any resampling moves its pitch."""
        return round(self.pitch / self.rate, 5)

    def relabel(self, features: Features) -> Features:
        return features.transposed(self.semitones) if self.semitones else features.stretched(self.rate)

    def to_record(self) -> dict[str, Any]:
        return {
            "augmentation": {"kind": self.kind, "amount": self.amount},
            "volume_ramp": asdict(self.ramp) if self.ramp else None,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        ramp = record["volume_ramp"]
        return cls(**record["augmentation"], ramp=Ramp(**ramp) if ramp else None)


def draw_variants(duration: float, rng: Random) -> list[Augmentation]:
    """Draw the paper's eleven variants: every shift within 3 semitones, four tempi 5 to 25% off, and one ramp."""
    rates = [round(1 + rng.choice((-1, 1)) * rng.uniform(0.05, 0.25), 4) for _ in range(TEMPO_CHANGES)]
    return _eleven(rates, duration, rng)


def draw_paired_variants(duration: float, rng: Random) -> list[Augmentation]:
    """Draw eleven variants that need only six stretches, as each tempo, 6 to 19% off, has a pitch shift's stretch."""
    return _eleven([*map(_rate_paired_with, rng.sample(PITCH_SHIFTS, TEMPO_CHANGES))], duration, rng)


def draw_mild_variants(rng: Random) -> list[Augmentation]:
    """Draw variants that stretching barely harms: a semitone down, a semitone up, and a tempo 6% off."""
    rate = _rate_paired_with(rng.choice((-1, 1)))
    return [Augmentation("pitch", -1), Augmentation("pitch", 1), Augmentation("tempo", rate)]


def _rate_paired_with(semitones: int) -> float:
    return round(1 / Augmentation("pitch", semitones).stretch, 6)


def _eleven(rates: list[float], duration: float, rng: Random) -> list[Augmentation]:
    turn = round(duration * rng.uniform(0.3, 0.7), 1)  # near enough to the middle to be called "midway"
    rising = rng.random() < 0.5
    ramp = rng.choice((Ramp(rising, end=turn), Ramp(rising, start=turn)))
    return [
        *(Augmentation("pitch", semitones) for semitones in PITCH_SHIFTS),
        *(Augmentation("tempo", rate) for rate in rates),
        Augmentation("volume", round(rng.uniform(0.1, 0.5), 3), ramp),
    ]

"""A row of the captions table, on its way to becoming clips or a rejection."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.features import Features

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")  # from the least held out to the most

CREDITS = ("artist", "title", "license", "lyrics")
LABELS = ("bpm", "beats", "meter", "key", "chords")
MAX_CAPTION_CHARACTERS = 10_000


class Span(NamedTuple):
    start: float
    end: float


class Sound(NamedTuple):
    """What decoding a source once has shown."""

    rate: int
    length: int  # in samples
    audible_seconds: float
    power: float  # the mean square of its audible part
    digests: tuple[str, ...]  # of each audible ten seconds of its mono mix
    stereo_digest: str
    tags: dict[str, str]
    damage: str | None  # what could not be decoded


@dataclass(frozen=True)
class OwnerLabels:
    """What a source's owner says of its music. Times count from the start of the source."""

    features: Features = field(default_factory=Features)
    progression: tuple[Chord, ...] = ()  # chords that came without times
    pace: Literal["slow", "fast"] | None = None
    origins: dict[str, str] = field(default_factory=dict)  # correction, table, file, score, caption or tags


NO_LABELS = OwnerLabels()


@dataclass(frozen=True)
class Rejection:
    source_id: str
    row: int
    reason: str
    detail: str


@dataclass(frozen=True, slots=True)
class Source:
    id: str
    row: int  # where the table has it
    file: str  # as the table names it
    caption: str  # empty if one is to be written
    span: Span | None = None
    is_audioset_eval: bool | None = None
    labels: OwnerLabels = NO_LABELS
    credits: Mapping[str, str] = field(default_factory=dict)  # any of CREDITS
    group: str = ""  # sources of one group share a split
    split: Split | None = None  # that the table asks for
    path: Path | None = None  # once found
    identity: str = ""  # changes with the file's content
    sound: Sound | None = None  # once decoded
    signature: str = ""  # a digest of its exact sound
    fingerprint: bytes = b""
    low_quality: bool = False  # once filtered
    replaced_caption: str | None = None  # the table's, if a correction gave another

    @property
    def table_caption(self) -> str:
        return self.caption if self.replaced_caption is None else self.replaced_caption

    def rejected(self, reason: str, detail: str) -> Rejection:
        return Rejection(self.id, self.row, reason, detail)

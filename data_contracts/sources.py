"""A row of the captions table, on its way to becoming clips or a rejection."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")  # from the least held out to the most

MAX_CAPTION_CHARACTERS = 10_000


class Span(NamedTuple):
    start: float
    end: float


class Clip(NamedTuple):
    """One audible window of a source."""

    number: int
    start: float
    duration: float
    samples_digest: str


@dataclass(frozen=True)
class Rejection:
    source_id: str
    row: int
    reason: str
    detail: str


@dataclass(frozen=True)
class Source:
    id: str
    row: int  # where the table has it
    file: str  # as the table names it
    caption: str
    span: Span | None = None
    is_audioset_eval: bool | None = None
    path: Path | None = None  # once found
    identity: str = ""  # changes with the file's content
    clips: tuple[Clip, ...] = ()  # once decoded
    signature: str = ""  # a digest of its exact sound
    fingerprint: bytes = b""
    damage: str | None = None  # what could not be decoded
    low_quality: bool = False  # once filtered

    def rejected(self, reason: str, detail: str) -> Rejection:
        return Rejection(self.id, self.row, reason, detail)

"""What a dataset says about itself."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from intempo.data_contracts.seeding import digest
from intempo.data_contracts.sources import Split

FORMAT = "intempo-dataset"
FORMAT_VERSION = 2
MANIFEST_NAME = "manifest.json"

# Each subset, and the prefix of the shards that hold it.
SUBSET_FILES = {
    "train_a": "train",
    "train_b": "train",
    "train_c": "train",
    "augmented": "train",
    "validation": "validation",
    "test_a": "test_a",
    "test_b": "test_b",
}


class ShardEntry(BaseModel):
    path: str
    rows: int
    bytes: int
    sha256: str


class ShardManifest(BaseModel):
    """What the manifests of audio and MIDI datasets have in common."""

    format: str
    format_version: int = FORMAT_VERSION
    dataset_version: str  # a digest of the shards' checksums
    settings: dict[str, Any]
    sources: int
    rejected: int
    rows: dict[str, int]
    shards: list[ShardEntry]
    membership: dict[Split, list[str]] = {}
    inputs: dict[str, str] | None = None  # where the table and the audio are; format 1 did not say
    notes: list[str] = []  # what the owner should know of the inputs

    def shard_paths(self, dataset: Path, prefix: str = "") -> list[Path]:
        return [dataset / shard.path for shard in self.shards if shard.path.startswith(f"data/{prefix}")]


class Manifest(ShardManifest):
    format: str = FORMAT
    origin: Literal["build", "import"]
    versions: dict[str, str]
    held_out_audio: dict[str, str] = Field({}, exclude=True)  # format 1's digest of each held-out source


class MidiManifest(ShardManifest):
    format: str = "intempo-midi-dataset"

    @property
    def steady(self) -> bool:
        return self.settings["recipe"] == "default"


class StoredDataset(NamedTuple):
    """A dataset as training reads it, wherever it is stored."""

    root: Path
    manifest: Any
    open_shard: Callable[[Path], Any]
    pieces: Sequence[dict[str, Any]] = ()  # of a MIDI dataset


def dataset_version(checksums: Iterable[str]) -> str:
    return digest(list(checksums))[:12]

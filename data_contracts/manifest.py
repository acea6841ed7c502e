"""What a dataset says about itself."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from intempo.data_contracts.sources import Split
from intempo.data_contracts.versioned import read_versioned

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


class Manifest(BaseModel):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    origin: Literal["build", "import"]
    dataset_version: str  # a digest of the shards' checksums
    settings: dict[str, Any]
    versions: dict[str, str]
    sources: int
    rejected: int
    rows: dict[str, int]
    shards: list[ShardEntry]
    membership: dict[Split, list[str]]
    inputs: dict[str, str] | None = None  # the table and the audio folder; format 1 did not name them
    notes: list[str] = []  # what the owner should know of the inputs
    held_out_audio: dict[str, str] = Field({}, exclude=True)  # format 1's digest of each held-out source

    @classmethod
    def load(cls, dataset: Path) -> Self:
        return read_versioned(cls, dataset, MANIFEST_NAME)

    def shard_paths(self, dataset: Path, prefix: str = "") -> list[Path]:
        return [dataset / shard.path for shard in self.shards if shard.path.startswith(f"data/{prefix}")]

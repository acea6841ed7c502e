"""A MIDI dataset's manifest and schema."""

import json
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from pydantic import BaseModel

from intempo.data_contracts.manifest import MANIFEST_NAME, ShardEntry
from intempo.data_contracts.versioned import read_versioned

PIECES_NAME = "pieces.jsonl"
MIDI_SPLITS = ("train", "validation", "test")

WINDOW_SCHEMA = pa.schema(
    [
        ("piece", pa.string()),
        ("subset", pa.string()),
        ("anticipation", pa.string()),
        ("bar", pa.int32()),  # in steps; 1 where times are counted from the window's earliest
        ("tokens", pa.list_(pa.int32())),
        ("text", pa.string()),
    ],
    metadata={"intempo.format_version": "1"},
)


class MidiManifest(BaseModel):
    format: str = "intempo-midi-dataset"
    format_version: int = 2
    dataset_version: str
    settings: dict[str, Any]
    sources: int
    rejected: int
    rows: dict[str, int]
    shards: list[ShardEntry]
    inputs: dict[str, str] | None = None  # the table of texts; format 1 did not name it

    @classmethod
    def load(cls, dataset: Path) -> Self:
        return read_versioned(cls, dataset, MANIFEST_NAME)

    @property
    def steady(self) -> bool:
        return self.settings["recipe"] == "default"


def read_pieces(dataset: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (dataset / PIECES_NAME).read_bytes().splitlines()]

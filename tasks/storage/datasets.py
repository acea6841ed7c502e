"""Open a stored dataset."""

import json
from pathlib import Path
from typing import Any

from intempo.data_contracts.manifest import MANIFEST_NAME, Manifest, MidiManifest, StoredDataset
from intempo.data_contracts.midi.dataset import PIECES_NAME
from intempo.data_contracts.versioned import parse_versioned
from intempo.tasks.storage.files import open_parquet


def load_manifest(dataset: Path) -> Manifest:
    return parse_versioned(Manifest, path := dataset / MANIFEST_NAME, path.read_bytes)


def load_midi_manifest(dataset: Path) -> MidiManifest:
    return parse_versioned(MidiManifest, path := dataset / MANIFEST_NAME, path.read_bytes)


def read_pieces(dataset: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (dataset / PIECES_NAME).read_bytes().splitlines()]


def open_dataset(dataset: Path) -> StoredDataset:
    return StoredDataset(dataset, load_manifest(dataset), open_parquet)


def open_midi_dataset(dataset: Path) -> StoredDataset:
    return StoredDataset(dataset, load_midi_manifest(dataset), open_parquet, read_pieces(dataset))

"""Write pieces' windows as a shard, and split pieces."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.midi.dataset import WINDOW_SCHEMA
from intempo.data_contracts.recordings import RECORDINGS_NAME, Edition
from intempo.data_contracts.seeding import digest, rng_for
from intempo.data_contracts.settings.midi import MidiBuildSettings
from intempo.data_contracts.sources import Source, Split
from intempo.tasks.midi.pieces import piece_windows
from intempo.tasks.recordings.ledger import read_editions
from intempo.tasks.recordings.midi_fingerprint import fingerprint_of_window, matching_pairs
from intempo.tasks.recordings.recognising import grouped
from intempo.tasks.recordings.splitter import Assignment, Quota, assign_splits
from intempo.tasks.scores.reading import read_midi
from intempo.tasks.storage.datasets import load_midi_manifest, read_pieces
from intempo.tasks.storage.files import open_parquet
from intempo.tasks.storage.shards import StoredFile, StoreWriter

Piece = dict[str, Any]  # a line of pieces.jsonl
_SHARES: dict[Split, float] = {"test": 0.1, "validation": 0.05}


def split_pieces(pieces: list[Source], earlier: list[Edition], seed: int) -> Assignment:
    """Hold out a tenth of the pieces for testing and a twentieth for validation. Both grow with the dataset."""
    quotas = {split: Quota(max(1, round(share * len(pieces))), grows=True) for split, share in _SHARES.items()}
    return assign_splits(pieces, earlier, matching_pairs, quotas, seed)


def midi_editions(dataset: Path, fingerprints: Mapping[str, bytes] = {}) -> list[Edition]:
    """Return the editions in a dataset's ledger. If it has no ledger, fingerprint its pieces from their tokens."""
    listed = read_editions(dataset / RECORDINGS_NAME)
    return window_editions(dataset, fingerprints) if listed is None else listed


def window_editions(dataset: Path, fingerprints: Mapping[str, bytes] = {}) -> list[Edition]:
    """Return an edition for each tune of each split. A tune not in `fingerprints` gets one from its tokens."""
    openings: dict[str, list[int]] = {}
    for shard in load_midi_manifest(dataset).shards:
        with suppress(InputError), open_parquet(dataset / shard.path) as file:  # a build mends a damaged shard
            for group in range(file.num_row_groups):
                for row in file.read_row_group(group, ["piece", "tokens"]).slice(0, 1).to_pylist():
                    openings[row["piece"]] = row["tokens"]
    editions: dict[tuple[str, str], Edition] = {}
    for piece in read_pieces(dataset):
        tune, split, opening = piece["tune"], piece["subset"], openings.get(piece["id"])
        fingerprint = fingerprints.get(tune) or (fingerprint_of_window(opening) if opening else b"")
        edition = editions.setdefault((tune, split), Edition(tune, fingerprint, tune, split, [], [], 0))
        edition.sources.append(piece["id"])
        edition.places += split != "train"
    return grouped(list(editions.values()), matching_pairs)


def tokenise(folder: Path, pieces: list[Piece], settings: MidiBuildSettings, store: Path, inputs: str) -> StoredFile:
    """Write a shard with the windows of these pieces, which are all in one split."""
    with StoreWriter(store, WINDOW_SCHEMA) as writer:
        for piece in pieces:
            score, rng = read_midi(folder / piece["id"]).score, rng_for(settings.seed, piece["id"], "anticipate")
            shared = {"piece": piece["id"], "subset": piece["subset"], "text": piece["text"]}
            rows = [shared | window for window in piece_windows(score, settings.recipe, rng)]
            writer.add(piece["id"], pa.Table.from_pylist(rows, WINDOW_SCHEMA))
        return writer.finish(f"{pieces[0]['subset']}-{digest(pieces[0]['id'])[:8]}", inputs)

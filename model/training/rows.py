"""Which rows of a dataset train and which validate."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.manifest import Manifest, StoredDataset

Rows = NDArray[np.int64]  # pairs of shard and row


def training_shards(dataset: StoredDataset) -> list[Path]:
    """Return the training and validation shards, and never those of the test set."""
    if not (shards := dataset.manifest.shard_paths(dataset.root, "train")):
        raise InputError(f"{dataset.root} has no training rows")
    return shards + dataset.manifest.shard_paths(dataset.root, "validation")


def split_rows(
    source_ids: Sequence[Sequence[str]], validating: Collection[str], manifest: Manifest
) -> tuple[Rows, Rows]:
    """Return the training rows and the validation rows, given each shard's column of source ids."""
    trained = set(manifest.membership["train"]) - set(validating)

    def rows_of(sources: Collection[str]) -> Rows:
        found = (np.flatnonzero([source in sources for source in column]) for column in source_ids)
        return np.concatenate([np.column_stack([np.full_like(rows, shard), rows]) for shard, rows in enumerate(found)])

    return rows_of(trained), rows_of(validating)

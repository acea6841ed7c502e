"""A dataset's rows without their audio, for the studio to filter and search."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from intempo.data_contracts.errors import InputError
from intempo.tasks.storage.datasets import load_manifest
from intempo.tasks.storage.files import open_parquet
from intempo.tasks.storage.shard_store import REJECTED_NAME

UNKNOWN = "unknown"
_COLUMNS = ["id", "source_id", "clip", "variant", "subset", "bpm", "meter", "key", "augmentation", "caption"]
_ORDER = ["source_id", "clip", "variant", "subset"]


@dataclass(frozen=True)
class RowQuery:
    subset: str = ""  # or `train`, for all four of its subsets
    key: str = ""
    meter: str = ""
    kind: str = ""
    text: str = ""
    slowest: float | None = None
    fastest: float | None = None


class RowIndex:
    def __init__(self, dataset: Path) -> None:
        self.dataset, self.manifest = dataset, load_manifest(dataset)
        self._shards = self.manifest.shard_paths(dataset)
        rows = pa.concat_tables(map(self._read_shard, range(len(self._shards)))).flatten()
        frame = rows.to_pandas(types_mapper=pd.ArrowDtype).sort_values(_ORDER)
        self.rows = frame.rename(columns=lambda name: name.removeprefix("augmentation."))

    def _read_shard(self, shard: int) -> pa.Table:
        with open_parquet(self._shards[shard]) as file:
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
            table = file.read(_COLUMNS)
        groups = np.repeat(np.arange(len(sizes)), sizes)
        return table.append_column("shard", [np.full(len(table), shard)]).append_column("group", [groups])

    def choices(self, column: str) -> list[str]:
        return _as_text(self.rows[column].drop_duplicates().sort_values()).tolist()

    def find(self, wanted: RowQuery) -> pd.DataFrame:
        subsets = ("train", "augmented") if wanted.subset == "train" else wanted.subset
        rows = self.rows[self.rows.subset.str.startswith(subsets)]
        for name in ("key", "meter", "kind"):
            if value := getattr(wanted, name):
                rows = rows[_as_text(rows[name]) == value]
        if wanted.slowest is not None:
            rows = rows[rows.bpm >= wanted.slowest]
        if wanted.fastest is not None:
            rows = rows[rows.bpm <= wanted.fastest]
        for word in wanted.text.split():
            caption, source = (rows[n].str.contains(word, case=False, regex=False) for n in ("caption", "source_id"))
            rows = rows[caption | source]
        return rows

    def row(self, row_id: str) -> dict[str, Any]:
        """Return a whole row from its shard, with its audio."""
        if not (found := self.rows[self.rows.id == row_id].to_dict("records")):
            raise InputError(f"the dataset has no row {row_id!r}")
        with open_parquet(self._shards[found[0]["shard"]]) as file:
            return file.read_row_group(found[0]["group"]).filter(pc.field("id") == row_id).to_pylist()[0]

    def siblings(self, row: dict[str, Any]) -> list[dict[str, Any]]:
        """Return every row of the same clip."""
        return self.rows[(self.rows.source_id == row["source_id"]) & (self.rows["clip"] == row["clip"])].to_dict(
            "records"
        )

    @cached_property
    def rejections(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.dataset / REJECTED_NAME).read_bytes().splitlines()]


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype(pd.ArrowDtype(pa.string())).fillna(UNKNOWN)

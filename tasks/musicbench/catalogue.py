"""A dataset's rows without their audio, to filter and to find a row by."""

import json
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import and_
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intempo.data_contracts.errors import InputError
from intempo.tasks.storage.datasets import load_manifest
from intempo.tasks.storage.files import open_parquet
from intempo.tasks.storage.shard_store import REJECTED_NAME

UNKNOWN = "unknown"
_COLUMNS = ["id", "source_id", "clip", "variant", "subset", "bpm", "meter", "key", "augmentation", "caption"]
_ORDER = [(name, "ascending") for name in ("source_id", "clip", "variant", "subset")]


@dataclass(frozen=True)
class Filter:
    subset: str = ""  # or `train`, for all four of its subsets
    key: str = ""
    meter: str = ""
    kind: str = ""
    text: str = ""
    slowest: float | None = None
    fastest: float | None = None


class Catalogue:
    def __init__(self, dataset: Path) -> None:
        self.dataset, self.manifest = dataset, load_manifest(dataset)
        self._shards = self.manifest.shard_paths(dataset)
        rows = pa.concat_tables(map(self._listing, range(len(self._shards)))).flatten()
        names = [name.removeprefix("augmentation.") for name in rows.column_names]
        self.rows = rows.rename_columns(names).sort_by(_ORDER).combine_chunks()

    def _listing(self, shard: int) -> pa.Table:
        with open_parquet(self._shards[shard]) as file:
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
            table = file.read(_COLUMNS)
        groups = np.repeat(np.arange(len(sizes)), sizes)
        return table.append_column("shard", [np.full(len(table), shard)]).append_column("group", [groups])

    def choices(self, column: str) -> list[str]:
        values = sorted(pc.unique(self.rows[column]).to_pylist(), key=lambda value: (value is None, str(value)))
        return [UNKNOWN if value is None else str(value) for value in values]

    def find(self, wanted: Filter) -> pa.Table:
        tests = [pc.starts_with(pc.field("subset"), wanted.subset)]
        if wanted.subset == "train":
            tests[0] |= pc.field("subset") == "augmented"
        for name in ("key", "meter", "kind"):
            if value := getattr(wanted, name):
                tests.append(pc.field(name).is_null() if value == UNKNOWN else pc.field(name).cast("string") == value)
        if wanted.slowest is not None:
            tests.append(pc.field("bpm") >= wanted.slowest)
        if wanted.fastest is not None:
            tests.append(pc.field("bpm") <= wanted.fastest)
        for word in wanted.text.split():
            caption, source = (
                pc.match_substring(pc.field(n), word, ignore_case=True) for n in ("caption", "source_id")
            )
            tests.append(caption | source)
        return self.rows.filter(reduce(and_, tests))

    def row(self, row_id: str) -> dict[str, Any]:
        found = self.rows.filter(pc.field("id") == row_id).to_pylist()
        if not found:
            raise InputError(f"the dataset has no row {row_id!r}")
        with open_parquet(self._shards[found[0]["shard"]]) as file:
            return file.read_row_group(found[0]["group"]).filter(pc.field("id") == row_id).to_pylist()[0]

    def siblings(self, row: dict[str, Any]) -> list[dict[str, Any]]:
        """Return every row of the same clip."""
        same = (pc.field("source_id") == row["source_id"]) & (pc.field("clip") == row["clip"])
        return self.rows.filter(same).to_pylist()

    @cached_property
    def rejections(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.dataset / REJECTED_NAME).read_bytes().splitlines()]

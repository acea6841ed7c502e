"""A dataset's rows without their audio, for the studio to filter and search."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.schema import ROW_SCHEMA
from intempo.tasks.inputs.corrections import CORRECTABLE
from intempo.tasks.storage.datasets import load_manifest
from intempo.tasks.storage.files import open_parquet
from intempo.tasks.storage.shard_store import REJECTED_NAME

UNKNOWN = "unknown"
_COLUMNS = [
    *("id", "source_id", "clip", "variant", "subset", "offset", "duration", "caption", "tags", "artist", "title"),
    *("original_caption", "augmentation.kind", "augmentation.amount"),
    *(group + label for group in ("", "estimates.", "confidence.", "label_sources.") for label in CORRECTABLE),
]
_SEARCHED = ("caption", "source_id", "artist", "title")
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
        every_column = ROW_SCHEMA.empty_table().flatten().select(_COLUMNS)  # format 1 lacks some
        tables = [every_column, *map(self._read_shard, range(len(self._shards)))]
        rows = pa.concat_tables(tables, promote_options="default")
        frame = rows.to_pandas(types_mapper=pd.ArrowDtype).sort_values(_ORDER)
        self.rows = frame.rename(columns=lambda name: name.removeprefix("augmentation."))

    def _read_shard(self, shard: int) -> pa.Table:
        with open_parquet(self._shards[shard]) as file:
            sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
            table = file.read([name for name in _COLUMNS if name.split(".")[0] in file.schema_arrow.names]).flatten()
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
        if wanted.slowest is not None or wanted.fastest is not None:
            bounds = wanted.slowest or 0, np.inf if wanted.fastest is None else wanted.fastest
            rows = rows[rows.bpm.between(*bounds) | rows.bpm.round().between(*bounds)]  # it is shown rounded
        for word in wanted.text.split():
            holds = [rows[name].str.contains(word, case=False, regex=False) for name in _SEARCHED]
            rows = rows[reduce(or_, holds)]
        return rows

    @cached_property
    def sureness(self) -> pd.DataFrame:
        """Return each source's confidence in each label, as the mean over its clips."""
        clips = self.rows.drop_duplicates(["source_id", "clip"]).set_index("source_id")
        return _confidences(clips).groupby("source_id").mean()

    def by_source(self, rows: pd.DataFrame, doubted: Sequence[str] = ()) -> pd.DataFrame:
        """Return one of each source's rows, with their `count`. The least sure of the `doubted` labels come first."""
        rows = rows.assign(count=rows.groupby("source_id").id.transform("size"))
        if not doubted:
            return rows.drop_duplicates("source_id")
        least = _confidences(rows)[[*doubted]].min(axis=1).sort_values(kind="stable")
        rows = rows.loc[least.index].drop_duplicates("source_id").set_index("source_id")
        sources = self.sureness.loc[rows.index, [*doubted]].min(axis=1).sort_values(kind="stable")
        return rows.loc[sources.index].reset_index()

    def row(self, row_id: str) -> dict[str, Any]:
        """Return a whole row from its shard, with its audio."""
        if not (found := self.rows[self.rows.id == row_id].to_dict("records")):
            raise InputError(f"the dataset has no row {row_id!r}")
        with open_parquet(self._shards[found[0]["shard"]]) as file:
            return file.read_row_group(found[0]["group"]).filter(pc.field("id") == row_id).to_pylist()[0]

    def rows_of(self, source_id: str) -> list[dict[str, Any]]:
        """Return a source's rows without their audio, clip by clip, with each clip's own rows before its variants."""
        return records(self.rows[self.rows.source_id == source_id])

    @cached_property
    def rejections(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.dataset / REJECTED_NAME).read_bytes().splitlines()]


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype(pd.ArrowDtype(pa.string())).fillna(UNKNOWN)


def _confidences(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({label: rows[f"confidence.{label}"].astype(float) for label in CORRECTABLE})


def records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Return rows as plain values, with None for what is unknown."""
    return pa.Table.from_pandas(rows, preserve_index=False).to_pylist()

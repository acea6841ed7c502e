"""Parquet files that describe themselves, so that no index can fall out of step with them.

A file's name ends in its checksum, each row group is one clip or piece, and the footer lists their keys.
Published shards and the audio stage's output are both such files, so audio is stored once.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from intempo.tasks.storage.files import open_parquet, partial_file, settle, sha256_of

Counts = dict[str, Counter[str]]  # by topic, for the card and the report
STORED_NAME = re.compile(r"[a-z_]+(?:-[0-9a-f]{8})?-([0-9a-f]{12,16})\.parquet")
_FOOTER_KEY = b"intempo.store"
_CAPTIONS = ("caption", "original_caption", "enriched_caption")


@dataclass(frozen=True)
class StoredFile:
    path: Path
    sha256: str
    bytes: int
    rows: int
    clips: list[str]  # one key for each row group
    inputs: str | None  # of a finished shard
    counts: Counts


class ClipLocation(NamedTuple):
    path: Path
    row_group: int


def summed(parts: Iterable[Mapping[str, Mapping[str, int]]]) -> Counts:
    total: Counts = defaultdict(Counter)
    for part in parts:
        for topic, counts in part.items():
            total[topic].update(counts)
    return total


class StoreWriter:
    def __init__(self, folder: Path, schema: pa.Schema) -> None:
        self._folder, self._schema = folder, schema
        self._clips: list[str] = []
        self._rows, self.counts = 0, summed([])

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._partial = stack.enter_context(partial_file(self._folder))
            writer = pq.ParquetWriter(
                self._partial,
                self._schema,
                compression=dict.fromkeys(_CAPTIONS, "zstd")
                if "audio" in self._schema.names
                else "zstd",  # not FLAC again
                write_page_checksum=True,
                write_statistics=["source_id", "subset"],
                # TrainA, B and C share their audio; a dictionary stores it once.
                use_dictionary=["audio.bytes"] if "subset" in self._schema.names else False,
                dictionary_pagesize_limit=1 << 30,
            )
            self._writer = stack.enter_context(writer)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    def add(self, key: str, rows: pa.Table) -> None:
        self._writer.write_table(rows)
        self._clips.append(key)
        self._rows += len(rows)
        if "subset" in rows.column_names:
            self.counts["subset"].update(rows["subset"].to_pylist())

    def finish(self, name: str, inputs: str | None = None) -> StoredFile:
        footer: dict[str, Any] = {"clips": self._clips, "inputs": inputs, "counts": self.counts}
        self._writer.add_key_value_metadata({_FOOTER_KEY: json.dumps(footer)})
        self._writer.close()
        sha256, size = sha256_of(self._partial), self._partial.stat().st_size
        path = self._folder / f"{name}-{sha256[:12]}.parquet"
        settle(self._partial, path)
        return StoredFile(path, sha256, size, self._rows, **footer)


def describe(path: Path) -> dict[str, Any]:
    """Return what `StoredFile` holds besides the path, or nothing if the file is damaged."""
    sha256, name = sha256_of(path), STORED_NAME.fullmatch(path.name)
    if not name or not sha256.startswith(name[1]):
        return {}
    with open_parquet(path) as file:
        footer = json.loads(file.metadata.metadata[_FOOTER_KEY])
        return {"sha256": sha256, "bytes": path.stat().st_size, "rows": file.metadata.num_rows, **footer}


def read_clips(locations: list[ClipLocation], columns: list[str]) -> Iterator[pa.Table]:
    """Yield a table for each clip, with one row for each of its variants, in order."""
    with ExitStack() as stack:
        files = {path: stack.enter_context(open_parquet(path)) for path in {each.path for each in locations}}
        for path, row_group in locations:
            table = files[path].read_row_group(row_group, columns=columns, use_threads=False)
            rows = {variant: row for row, variant in enumerate(table["variant"].to_pylist())}
            yield table.take([rows[variant] for variant in sorted(rows)])

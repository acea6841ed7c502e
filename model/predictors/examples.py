"""Captions and labels from a dataset's shards, without their audio."""

from collections.abc import Iterable
from typing import Any

from intempo.data_contracts.features import Features

HORIZON_SECONDS = 10.0
MAX_TOKENS = 512
_COLUMNS = ["source_id", "caption", "bpm", "meter", "key", "beats", "chords"]


class CaptionedLabels:
    def __init__(self, shards: Iterable[Any]) -> None:
        self._tables = [shard.read(_COLUMNS).combine_chunks() for shard in shards]

    def source_ids(self) -> list[list[str]]:
        return [table["source_id"].to_pylist() for table in self._tables]

    def get(self, shard: int, row: int) -> tuple[str, Features]:
        record = self._tables[shard].slice(row, 1).to_pylist()[0]
        return record["caption"], Features.from_record(record).as_controls

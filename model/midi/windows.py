"""A dataset's windows, unpacked once and then read from disk a row at a time."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from intempo.data_contracts.manifest import StoredDataset
from intempo.data_contracts.midi.tokens import SEPARATOR, WINDOW_EVENTS
from intempo.model.saving import partial_file, settle
from intempo.model.training.rows import Rows

_RECORD = np.dtype([("piece", "u4"), ("bar", "u4"), ("whole", "?"), ("tokens", "u2", 1 + 3 * WINDOW_EVENTS)])


class Windows:
    """A record has its piece's number, its bar, its padded tokens, and whether it is the piece as it stands."""

    def __init__(self, dataset: StoredDataset, cache: Path, splits: tuple[str, ...]) -> None:
        self.manifest, self.pieces = dataset.manifest, dataset.pieces
        numbers = {piece["id"]: number for number, piece in enumerate(self.pieces)}
        self.files: list[Path] = []
        for shard in self.manifest.shards:
            if Path(shard.path).name.startswith(splits):
                self.files.append(cache / self.manifest.dataset_version / f"{Path(shard.path).stem}.npy")
                if not self.files[-1].exists():
                    _unpack(dataset.open_shard(dataset.root / shard.path), numbers, self.files[-1])

    def records(self, shard: int) -> np.ndarray:
        return _opened(self.files[shard])

    def rows(self, split: str, only_whole: bool = False) -> Rows:
        pairs = [np.empty((0, 2), np.int64)]
        for shard, file in enumerate(self.files):
            if file.name.startswith(split):
                rows = np.flatnonzero(self.records(shard)["whole"] | (not only_whole))
                pairs.append(np.column_stack([np.full(len(rows), shard), rows]))
        return np.concatenate(pairs)


@lru_cache(maxsize=256)
def _opened(path: Path) -> np.ndarray:
    return np.load(path, mmap_mode="r")


def _unpack(shard: Any, numbers: dict[str, int], target: Path) -> None:
    table = shard.read(["piece", "bar", "anticipation", "tokens"])
    records = np.zeros(len(table), _RECORD)
    records["piece"] = [numbers[piece] for piece in table["piece"].to_pylist()]
    records["bar"], records["tokens"] = table["bar"].to_numpy(), SEPARATOR
    records["whole"] = [kind == "none" for kind in table["anticipation"].to_pylist()]
    for padded, window in zip(records["tokens"], table["tokens"].to_numpy(), strict=True):
        padded[: len(window)] = window
    with partial_file(target.parent) as partial:
        with partial.open("wb") as file:
            np.save(file, records)
        settle(partial, target)

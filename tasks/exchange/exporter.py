"""What every export format has in common: it chooses rows, names their audio files, and writes text about them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from intempo.data_contracts.manifest import SUBSET_FILES, Manifest
from intempo.data_contracts.prompts.sentences import FEATURE_TOPICS
from intempo.data_contracts.sources import Split
from intempo.tasks.musicbench.clips import FILE_PREFIXES, audio_name
from intempo.tasks.storage.files import open_parquet

Row = dict[str, Any]
TextFiles = Iterator[tuple[str, str | bytes]]  # each file's name and content

_SPLIT_OF_PREFIX = {prefix: split for split, prefixes in FILE_PREFIXES.items() for prefix in prefixes}


class Exporter(ABC):
    """A dataset as another project lays it out."""

    def __init__(self, dataset: Path, manifest: Manifest, out: Path) -> None:
        self.dataset, self.manifest, self.out = dataset, manifest, out
        self.entries = 0  # how many rows the text files have described
        self.notes: list[str] = []  # for the user, once the text files are written

    def audio_file(self, row: Row) -> str | None:
        """Return the name of a row's audio file, or None if the format leaves the row out."""
        return f"{_SPLIT_OF_PREFIX[SUBSET_FILES[row['subset']]]}/{stem(row)}.flac"

    @abstractmethod
    def text_files(self) -> TextFiles:
        """Yield every file that is not audio."""

    def audio_files(self) -> Iterator[tuple[Path, dict[str, str]]]:
        """Yield each shard with the audio files to take from it, by row id. No file is named twice."""
        named = set()
        for shard in self.manifest.shard_paths(self.dataset):
            files = {}
            for row in _read_rows(shard):
                if (name := self.audio_file(row)) and name not in named:
                    named.add(name)
                    files[row["id"]] = name
            yield shard, files

    def shards(self, split: Split) -> list[Path]:
        return [shard for prefix in FILE_PREFIXES[split] for shard in self.manifest.shard_paths(self.dataset, prefix)]

    def rows(self, shards: Iterable[Path]) -> Iterator[Row]:
        """Yield the rows of these shards, without their audio."""
        for shard in shards:
            yield from _read_rows(shard)

    def one_row_per_audio(self, split: Split) -> Iterator[Row]:
        """Yield the first row of each clip and variant. Its other rows only word the caption differently."""
        seen = set()
        for row in self.rows(self.shards(split)):
            if (name := stem(row)) not in seen:
                seen.add(name)
                yield row


def stem(row: Row) -> str:
    return audio_name(row["source_id"], row["clip"], row["variant"])


def description(row: Row) -> str:
    """Return a row's caption without the sentences that intempo added on tempo, metre, key and chords."""
    is_built = row["original_caption"] is not None
    text: str = row["enriched_caption"] if is_built else row["caption"]
    for topic in FEATURE_TOPICS:
        if sentence := row["control_sentences"][topic]:
            text = text.replace(f" {sentence}", "")
    return text


def tags(row: Row, kind: str) -> list[str]:
    """Return a row's tags of one kind, such as genre. Format 1 has none."""
    return [tag.removeprefix(f"{kind}: ") for tag in row.get("tags") or () if tag.startswith(f"{kind}: ")]


def _read_rows(shard: Path) -> list[Row]:
    with open_parquet(shard) as file:
        return list(file.read([name for name in file.schema_arrow.names if name != "audio"]).to_pylist())

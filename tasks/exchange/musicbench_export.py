"""MusicBench's own layout: JSON lines for each split, beside WAV files."""

from collections.abc import Iterable, Iterator
from typing import Any

from intempo.data_contracts.features import Features
from intempo.tasks.exchange.exporter import Exporter, Row, TextFiles, stem
from intempo.tasks.exchange.musicbench_fields import FILE_NAMES, SENTENCE_FIELDS, to_fields
from intempo.tasks.storage.files import json_lines


class MusicBenchExporter(Exporter):
    def audio_file(self, row: Row) -> str:
        return f"{'data_aug2' if row['variant'] else 'data'}/{stem(row)}.wav"

    def text_files(self) -> TextFiles:
        for prefix, name in FILE_NAMES.items():
            if shards := self.manifest.shard_paths(self.dataset, prefix):
                yield name, json_lines(self._records(self.rows(shards)))

    def _records(self, rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
        for row in rows:
            self.entries += 1
            yield {
                "dataset": row["subset"],
                "location": self.audio_file(row),
                "main_caption": row["caption"],
                "alt_caption": row["enriched_caption"],
                **{field: row["control_sentences"][topic] or "" for topic, field in SENTENCE_FIELDS.items()},
                **to_fields(Features.from_record(row), row["duration"]),
                "is_audioset_eval_mcaps": bool(row["is_audioset_eval"]),
            }

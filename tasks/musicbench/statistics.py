"""Counts and examples for the card and the report."""

import io
from pathlib import Path
from typing import Any

import pyarrow as pa
import soundfile

from intempo.data_contracts.tempo import tempo_term
from intempo.tasks.audio.encoding import encode
from intempo.tasks.storage.files import open_parquet
from intempo.tasks.storage.shards import Counts

_EXAMPLE_SECONDS = 15
UNKNOWN = "unknown"
_COLUMNS = ["subset", "duration", "bpm", "meter", "key", "chords", "rephraser", "augmentation", "low_quality"]
_COLUMNS += ["artist", "license", "label_sources"]
ORIGINALS = ("train_a", "validation", "test_a")  # each source clip is in exactly one of these


def count_rows(rows: pa.Table, counts: Counts) -> None:
    for row in rows.select(_COLUMNS).to_pylist():
        counts["length"]["milliseconds"] += round(1000 * row["duration"])
        counts["rephraser"][row["rephraser"] or UNKNOWN] += 1
        counts["augmentation"][row["augmentation"]["kind"] or UNKNOWN] += 1
        if row["subset"] == "test_a":
            counts["test_quality"]["low" if row["low_quality"] else "other"] += 1
        if row["subset"] in ORIGINALS:
            for name in ("artist", "license"):
                counts[name].update(filter(None, [row[name]]))
            for name, origin in (row["label_sources"] or {}).items():
                counts[f"{name} from"][origin or UNKNOWN] += 1
            counts["tempo"][tempo_term(row["bpm"]) if row["bpm"] else UNKNOWN] += 1
            counts["meter"][str(row["meter"] or UNKNOWN)] += 1
            counts["key"][row["key"] or UNKNOWN] += 1
            counts["chord"].update(span["label"] for span in row["chords"])


def example_rows(shards: list[Path], most: int = 9) -> list[dict[str, Any]]:
    """Return one clip's row in each subset and augmentation, then a row of a few other clips."""
    examples: dict[object, dict[str, Any]] = {}
    for shard in [path for path in shards if path.name.startswith("train")][:1] or shards[:1]:
        with open_parquet(shard) as file:
            groups = sorted(range(file.num_row_groups), key=lambda group: -file.metadata.row_group(group).num_rows)
            for group in groups[:most]:
                table = file.read_row_group(group)
                for number in range(len(table)) if group == groups[0] else [min(2, len(table) - 1)]:
                    (row,) = table.slice(number, 1).to_pylist()
                    examples.setdefault((group, row["subset"], row["augmentation"]["kind"]), _shortened(row))
                if len(examples) >= most:
                    break
    return list(examples.values())[:most]


def _shortened(row: dict[str, Any]) -> dict[str, Any]:
    """Return a row with only the opening of long audio, as the report holds it whole."""
    if row["duration"] <= _EXAMPLE_SECONDS:
        return row
    with soundfile.SoundFile(io.BytesIO(row["audio"]["bytes"])) as file:
        opening = file.read(_EXAMPLE_SECONDS * file.samplerate, dtype="float32")
    return row | {"audio": {"bytes": encode(opening.T, row["sample_rate"])}}

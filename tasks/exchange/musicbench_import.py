"""Read MusicBench rows into shards. Labels and captions are taken as they stand."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from intempo.data_contracts.errors import InputError, UnusableAudioError
from intempo.data_contracts.features import Features
from intempo.data_contracts.manifest import SUBSET_FILES
from intempo.data_contracts.schema import ROW_SCHEMA
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.sources import LABELS, Rejection
from intempo.tasks.audio.decoding import read_channels, to_stereo
from intempo.tasks.audio.encoding import encode
from intempo.tasks.exchange.musicbench_fields import FILE_NAMES, SENTENCE_FIELDS, from_fields
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.inputs.table import read_records
from intempo.tasks.musicbench.clips import audio_name
from intempo.tasks.musicbench.filter import is_low_quality
from intempo.tasks.musicbench.statistics import count_rows
from intempo.tasks.storage.shards import StoredFile, StoreWriter

_ORIGINAL = re.compile(r"(?P<source>.+?)(?:@(?P<clip>\d+))?")
_VARIANT = re.compile(_ORIGINAL.pattern + r"_(?P<variant>\d+)")
_ORIGINAL_SUBSETS = ("train_a", "train_b", "train_c")


@dataclass(frozen=True)
class ForeignRow:
    number: int
    record: dict[str, Any]
    path: Path
    source_id: str
    clip: int
    variant: int
    subset: str


ClipsByPrefix = dict[str, list[list[ForeignRow]]]  # for each shard prefix, the rows of each clip


def read_foreign_rows(folder: Path, audio: Path) -> tuple[ClipsByPrefix, list[Rejection]]:
    """Read the folder's JSON lines, and reject the rows whose audio is not found."""
    present = {prefix: folder / name for prefix, name in FILE_NAMES.items() if (folder / name).is_file()}
    if not present:
        raise InputError(f"{folder} holds none of {', '.join(FILE_NAMES.values())}")
    tables = {prefix: read_records(path) for prefix, path in present.items()}
    files = AudioFolder(audio, named=(str(record.get("location")) for rows in tables.values() for _, record in rows))
    by_prefix, rejections = {}, []
    for prefix, path in present.items():
        clips: dict[tuple[str, int], list[ForeignRow]] = defaultdict(list)
        for number, record in tables[prefix]:
            location = record.get("location")
            if not isinstance(location, str) or not isinstance(record.get("main_caption"), str):
                raise InputError(f"{path}, row {number}: a MusicBench row needs a location and a main_caption")
            try:
                row = _foreign_row(number, record, files.find(location), prefix)
                clips[row.source_id, row.clip].append(row)
            except UnusableAudioError as error:
                rejections.append(Rejection(location, number, error.reason, f"{path.name}: {error}"))
        by_prefix[prefix] = [_with_subsets(rows) for _, rows in sorted(clips.items(), key=lambda clip: digest(clip[0]))]
    return by_prefix, rejections


def _foreign_row(number: int, record: dict[str, Any], path: Path, prefix: str) -> ForeignRow:
    location = PurePosixPath(record["location"])
    is_variant = "aug" in location.parent.name and _VARIANT.fullmatch(location.stem)
    name = (_VARIANT if is_variant else _ORIGINAL).fullmatch(location.stem)
    assert name
    variant = name.groupdict().get("variant")
    subset = record.get("dataset")
    if not isinstance(subset, str) or SUBSET_FILES.get(subset) != prefix:
        subset = prefix if prefix != "train" else "augmented" if variant else ""
    return ForeignRow(number, record, path, unquote(name["source"]), int(name["clip"] or 0), int(variant or 0), subset)


def _with_subsets(rows: list[ForeignRow]) -> list[ForeignRow]:
    """Name a clip's rows TrainA, B and C in order, as MusicBench does not say which is which.

    Variant 0 is the original here, so where variants count from 0 they all move up.
    """
    shift = any(row.subset == "augmented" and not row.variant for row in rows)
    unnamed = iter(_ORIGINAL_SUBSETS)
    return [
        replace(
            row,
            subset=row.subset or next(unnamed, _ORIGINAL_SUBSETS[-1]),
            variant=row.variant + (shift and row.subset == "augmented"),
        )
        for row in rows
    ]


def import_shard(
    name: str, clips: list[list[ForeignRow]], sample_rate: int, store: Path
) -> tuple[StoredFile, set[str], list[Rejection]]:
    """Write one shard, and return it with the sources in it and the rows left out."""
    sources: set[str] = set()
    rejections: list[Rejection] = []
    with StoreWriter(store, ROW_SCHEMA) as writer:
        for rows in clips:
            records = _clip_records(rows, sample_rate, rejections)
            if records:
                writer.add(digest(name, records[0]["id"]), table := pa.Table.from_pylist(records, ROW_SCHEMA))
                count_rows(table, writer.counts)
                sources.add(rows[0].source_id)
        return writer.finish(name), sources, rejections


def _clip_records(rows: list[ForeignRow], sample_rate: int, rejections: list[Rejection]) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = []
    original: Features | None = None
    seen: Counter[str] = Counter()
    for row in sorted(rows, key=lambda row: (row.variant, row.subset)):
        try:
            channels = read_channels(row.path).at_rate(sample_rate)
            channels = to_stereo(channels) if len(channels) > 2 else channels
            features = from_fields(row.record, duration := channels.shape[1] / sample_rate)
        except (ValueError, TypeError) as error:
            reason = error.reason if isinstance(error, UnusableAudioError) else "bad_labels"
            rejections.append(Rejection(row.record["location"], row.number, reason, str(error)))
            continue
        original = original or (None if row.variant else features)
        row_id = f"{row.source_id}@{row.clip}/{row.subset}" + (f"_{row.variant}" if row.variant else "")
        seen[row_id] += 1
        caption = row.record["main_caption"]
        records.append(
            {
                "id": row_id if seen[row_id] == 1 else f"{row_id}~{seen[row_id]}",
                "subset": row.subset,
                "caption": caption,
                "enriched_caption": row.record.get("alt_caption"),
                "control_sentences": {topic: row.record.get(field) or None for topic, field in SENTENCE_FIELDS.items()},
                "low_quality": is_low_quality(records[0]["caption"] if records else caption, "paper"),
                "is_audioset_eval": row.record.get("is_audioset_eval_mcaps"),
                "source_id": row.source_id,
                "clip": row.clip,
                "variant": row.variant,
                "duration": duration,
                "channels": len(channels),
                "sample_rate": sample_rate,
                "audio": {
                    "bytes": encode(channels, sample_rate),
                    "path": f"{audio_name(row.source_id, row.clip, row.variant)}.flac",
                },
                "augmentation": _infer_augmentation(row, features, original),
                "label_sources": {name: "table" if getattr(features, name) else None for name in LABELS},
                **features.to_record(),
            }
        )
    return records


def _infer_augmentation(row: ForeignRow, features: Features, original: Features | None) -> dict[str, Any]:
    """Infer a variant's change from its labels, as MusicBench does not record it. What they do not show is null."""
    if not row.variant:
        return {"kind": "none", "amount": 0.0}
    if "volume" in (sentence := row.record.get("prompt_aug") or "") or "crescendo" in sentence:
        return {"kind": "volume", "amount": None}
    original = original or Features()
    if (tonic := _tonic(features)) is not None and (before := _tonic(original)) not in (None, tonic):
        return {"kind": "pitch", "amount": (tonic - (before or 0) + 6) % 12 - 6}
    if original.bpm and features.bpm and original.bpm != features.bpm:
        return {"kind": "tempo", "amount": round(features.bpm / original.bpm, 4)}
    if len(original.beats) == len(features.beats) > 1 and original.beats != features.beats:
        return {"kind": "tempo", "amount": round(original.beats[-1].time / features.beats[-1].time, 4)}
    return {"kind": None, "amount": None}


def _tonic(features: Features) -> int | None:
    """Return the key's tonic, or with no key the first chord's root, which a shift moves as well."""
    return features.key.tonic if features.key else next((span.chord.root for span in features.chords), None)

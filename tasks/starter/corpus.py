"""The starter corpus's files: audio/, midi/, captions.csv, and the true labels in labels.jsonl."""

import csv
import io
import json
from pathlib import Path
from typing import Any

from intempo.data_contracts.keys import Key
from intempo.data_contracts.seeding import rng_for
from intempo.tasks.arranging.styles import STYLES, Style
from intempo.tasks.audio.encoding import encode
from intempo.tasks.starter.compose import compose
from intempo.tasks.starter.describe import describe
from intempo.tasks.starter.record import FLAWS, record, to_midi, true_features
from intempo.tasks.storage.files import write_atomically
from intempo.tasks.storage.locks import check_claim
from intempo.tasks.storage.outputs import FolderOutputs, Written

Labels = dict[str, Any]

CAPTIONS_NAME = "captions.csv"
LABELS_NAME = "labels.jsonl"
TABLES = [CAPTIONS_NAME, LABELS_NAME]
CLIP_SECONDS = 10.0
_SCORE_SECONDS = 24.0

_REVISION = 1  # raise when a seed would give other music
_MARKER = ".intempo-starter"
_LATEST_START = 4.0
_FLAWED_SHARE = 0.2
_KEYS = [Key(tonic, mode) for tonic in range(12) for mode in ("major", "minor")]


def clip_files(number: int, kind: str) -> list[str]:
    """Return the names of a clip's files. The last is the one that the tables list."""
    return [f"midi/{_name(number)}.mid", *([f"audio/{_name(number)}.flac"] if kind == "audio" else [])]


def holds_corpus(outputs: FolderOutputs, seed: int, kind: str) -> bool:
    """Say whether the folder's clips are of this seed and kind. A folder of other files is refused."""
    check_claim(outputs.folder, _MARKER, "a starter corpus", outputs.overwrite)
    marker = outputs.folder / _MARKER
    return marker.exists() and marker.read_text() == _stamp(seed, kind)


def mark_corpus(folder: Path, seed: int, kind: str) -> None:
    write_atomically(folder / _MARKER, _stamp(seed, kind))


def _stamp(seed: int, kind: str) -> str:
    return f"revision {_REVISION}, seed {seed}, {kind}\n"


def _name(number: int) -> str:
    return f"starter-{number:05}"


def read_labels(folder: Path) -> list[Labels]:
    return [json.loads(line) for line in (folder / LABELS_NAME).read_text().splitlines()]


def write_clips(outputs: FolderOutputs, seed: int, kind: str, numbers: list[int]) -> tuple[list[Labels], Written]:
    """Compose and write these clips, and return their labels."""
    clips, written = [], Written()
    for number in numbers:
        labels, contents = (_recorded_clip if kind == "audio" else _score)(seed, number)
        written.add(outputs.write_in_worker(zip(clip_files(number, kind), contents, strict=True)))
        clips.append(labels)
    return clips, written


def _score(seed: int, number: int) -> tuple[Labels, list[bytes]]:
    """Compose a longer piece, as MIDI alone."""
    rng = rng_for(seed, name := _name(number), "compose")
    piece = compose(*_dealt(seed, number), _SCORE_SECONDS, rng)
    labels = {"style": piece.style.name, "bpm": piece.bpm, "meter": piece.style.meter, "key": str(piece.key)}
    return {"number": number, "file": f"{name}.mid", "caption": describe(piece, None, rng), **labels}, [to_midi(piece)]


def _dealt(seed: int, number: int) -> tuple[Style, Key]:
    """Deal styles and keys in rounds, so that even a small corpus has them all."""
    keys = rng_for(seed, str(number // len(_KEYS)), "keys").sample(_KEYS, len(_KEYS))
    return STYLES[number % len(STYLES)], keys[number % len(_KEYS)]


def _recorded_clip(seed: int, number: int) -> tuple[Labels, list[bytes]]:
    name = _name(number)
    rng = rng_for(seed, name, "compose")
    style, key = _dealt(seed, number)
    start = round(rng.uniform(0, _LATEST_START), 3)
    piece = compose(style, key, start + CLIP_SECONDS, rng)
    flaw = rng.choice(list(FLAWS)) if rng.random() < _FLAWED_SHARE else None
    midi = to_midi(piece)
    flac = encode(*record(midi, start, CLIP_SECONDS, flaw, rng))
    labels = {
        "number": number,
        "file": f"{name}.flac",
        "caption": describe(piece, flaw, rng),
        "style": style.name,
        "instruments": [piece.lead.name, piece.harmony.name, piece.bass.name],
        "flaw": flaw,
        "midi_start": start,
        **true_features(piece, start, CLIP_SECONDS).to_record(),
    }
    return labels, [midi, flac]


def tables(clips: list[Labels]) -> dict[str, str]:
    """Return the captions table and the labels file, by name."""
    clips = sorted(clips, key=lambda clip: clip["number"])
    table = io.StringIO()
    csv.writer(table).writerows([("file", "caption"), *((clip["file"], clip["caption"]) for clip in clips)])
    return {CAPTIONS_NAME: table.getvalue(), LABELS_NAME: "".join(json.dumps(clip) + "\n" for clip in clips)}

"""What an import learns from its audio before writing: the sample rate, and the rows that would leak a split."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.files import sha256_of
from intempo.data_contracts.sources import Rejection, Span
from intempo.tasks.audio_io import read_audio
from intempo.tasks.dataset.clips import FILE_PREFIXES
from intempo.tasks.musicbench_json.fields import FILE_NAMES
from intempo.tasks.musicbench_json.importer import ClipsByPrefix

_LOWEST_RATE, _HIGHEST_RATE = 8_000, 96_000  # a dataset's limits


class AudioFile(NamedTuple):
    rate: int
    sha256: str


def inspect_files(paths: list[Path]) -> dict[str, AudioFile]:
    """Return each readable file's rate and checksum, by path. The import itself rejects the others."""
    files = {}
    for path in paths:
        with suppress(UnusableAudioError):
            files[str(path)] = AudioFile(read_audio(path, Span(0, 0.1)).rate, sha256_of(path))
    return files


def highest_rate(rates: Iterable[int]) -> int:
    """Return the one rate at which no file loses any of its treble, as far as a dataset allows."""
    return min(max([_LOWEST_RATE, *rates]), _HIGHEST_RATE)


def without_leaks(by_prefix: ClipsByPrefix, files: dict[str, AudioFile]) -> tuple[ClipsByPrefix, list[Rejection]]:
    """Keep each source in one split, and reject its other rows. Test comes before validation, and that before training.

    A source is known by its name, and by the bytes of any of its files.
    """
    kept: ClipsByPrefix = {}
    rejections = []
    checksums = {path: file.sha256 for path, file in files.items()}
    taken: dict[str, str] = {}  # for a source's name or a file's checksum, where it is held out
    for split in ("test", "validation", "train"):
        clips = [(prefix, rows) for prefix in FILE_PREFIXES[split] for rows in by_prefix.get(prefix, [])]
        marks = [
            (mark, row, prefix)
            for prefix, rows in clips
            for row in rows
            for mark in (row.source_id, checksums.get(str(row.path), row.source_id))
        ]
        leaked = {row.source_id: taken[mark] for mark, row, _ in marks if mark in taken}
        for prefix, rows in clips:
            if twin := leaked.get(rows[0].source_id):
                detail = f"{FILE_NAMES[prefix]}: its source is held out as {twin}"
                rejections += [Rejection(row.record["location"], row.number, "held_out", detail) for row in rows]
            else:
                kept.setdefault(prefix, []).append(rows)
        taken = {mark: f"{row.record['location']} in {FILE_NAMES[prefix]}" for mark, row, prefix in marks} | taken
    return kept, rejections

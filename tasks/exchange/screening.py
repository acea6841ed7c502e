"""What an import learns from its audio before writing: the sample rate, and the rows that would leak a split."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import NamedTuple

from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.sources import Rejection, Span
from intempo.tasks.audio.decoding import read_windows
from intempo.tasks.exchange.musicbench_fields import FILE_NAMES
from intempo.tasks.exchange.musicbench_import import ClipsByPrefix, ForeignRow
from intempo.tasks.musicbench.clips import FILE_PREFIXES
from intempo.tasks.recordings.audio_fingerprint import Fingerprinter, matching_pairs
from intempo.tasks.storage.files import sha256_of

_LOWEST_RATE, _HIGHEST_RATE = 8_000, 96_000  # a dataset's limits


class AudioFile(NamedTuple):
    rate: int
    sha256: str
    fingerprint: bytes


def inspect_files(rows: list[ForeignRow]) -> dict[str, AudioFile]:
    """Describe the file of each row, by path. One that cannot be read is left for the import to reject."""
    files = {}
    for row in rows:
        with suppress(UnusableAudioError):
            fingerprinter, rate = Fingerprinter(), 0
            # A variant goes where its original does, so only its rate is needed.
            for window in read_windows(row.path, Span(0, 0.1) if row.variant else None):
                rate = window.rate
                if not row.variant:
                    fingerprinter.add(window)
            files[str(row.path)] = AudioFile(rate, sha256_of(row.path), fingerprinter.finish())
    return files


def highest_rate(rates: Iterable[int]) -> int:
    """Return the one rate at which no file loses any of its treble, as far as a dataset allows."""
    return min(max([_LOWEST_RATE, *rates]), _HIGHEST_RATE)


def without_leaks(by_prefix: ClipsByPrefix, files: dict[str, AudioFile]) -> tuple[ClipsByPrefix, list[Rejection]]:
    """Keep each source in one split, and reject its other rows. Test comes before validation, and that before training.

    A source is known by its name, and by the bytes or the sound of any of its files.
    """
    kept: ClipsByPrefix = {}
    rejections = []
    by_path = _marks_by_path(files)
    taken: dict[Hashable, str] = {}  # for a source's name or a file's mark, where it is held out
    for split in ("test", "validation", "train"):
        clips = [(prefix, rows) for prefix in FILE_PREFIXES[split] for rows in by_prefix.get(prefix, [])]
        marks = [
            (mark, row, prefix)
            for prefix, rows in clips
            for row in rows
            for mark in (row.source_id, *by_path.get(str(row.path), ()))
        ]
        leaked = {row.source_id: taken[mark] for mark, row, _ in marks if mark in taken}
        for prefix, rows in clips:
            if twin := leaked.get(rows[0].source_id):
                detail = f"{FILE_NAMES[prefix]}: its source is held out as {twin}"
                rejections += [
                    Rejection(row.record["location"], row.number, "held_out_duplicate", detail) for row in rows
                ]
            else:
                kept.setdefault(prefix, []).append(rows)
        taken = {mark: f"{row.record['location']} in {FILE_NAMES[prefix]}" for mark, row, prefix in marks} | taken
    return kept, rejections


def _marks_by_path(files: dict[str, AudioFile]) -> dict[str, list[Hashable]]:
    """Give each file its marks. Two files share a mark if they have the same bytes or are one recording."""
    marks: list[list[Hashable]] = [[file.sha256] for file in files.values()]
    for pair in matching_pairs([file.fingerprint for file in files.values()]):
        for index in pair:
            marks[index].append(pair)
    return dict(zip(files, marks, strict=True))

"""Hear each take with both recipes' extractors, whichever built the dataset."""

from pathlib import Path
from typing import Any

from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.build import Recipe
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.storage.files import file_identity

LISTENERS: tuple[Recipe, ...] = ("paper", "default")
_REVISION = 2  # raise when either listener would hear the same audio otherwise


def hearing_key(path: Path) -> str:
    return digest(_REVISION, file_identity(path))


def hear(paths: list[Path]) -> dict[str, dict[Recipe, dict[str, Any]]]:
    """Return each listener's record of each file's features, by the file's hearing key."""
    return {
        hearing_key(path): {listener: extract_features(audio, listener).to_record() for listener in LISTENERS}
        for path, audio in zip(paths, map(read_audio, paths), strict=True)
    }

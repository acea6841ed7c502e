"""Hear each take with the paper's extractors, whichever recipe built the dataset."""

from pathlib import Path
from typing import Any

from intempo.data_contracts.seeding import digest
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.storage.files import file_identity

_REVISION = 1  # raise when the paper recipe would hear the same audio otherwise


def hearing_key(path: Path) -> str:
    return digest(_REVISION, file_identity(path))


def hear(paths: list[Path]) -> dict[str, dict[str, Any]]:
    return {hearing_key(path): extract_features(read_audio(path), "paper").to_record() for path in paths}

"""The folders that the studio was given, and what it keeps loaded from them."""

import re
import secrets
import threading
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from fastapi import UploadFile

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.manifest import MANIFEST_NAME
from intempo.data_contracts.model_configs import MODEL_CONFIG_NAME
from intempo.data_contracts.settings.midi import MIDI_MODEL_NAME
from intempo.data_contracts.settings.parameters import StudioParameters
from intempo.tasks.evaluation.report import CLIPS_NAME
from intempo.tasks.inputs.audio_folder import AUDIO_SUFFIXES
from intempo.tasks.storage.files import file_identity, write_atomically

Kept = TypeVar("Kept")
# Where the demos and the deployments leave each thing, and the file that shows it is finished.
_USUAL = {
    "dataset": (MANIFEST_NAME, "demo/dataset", "dataset"),
    "model": (MODEL_CONFIG_NAME, "demo/model", "model", "retraining/current"),
    "midi_model": (MIDI_MODEL_NAME, "midi-demo/model", "midi/model"),
    "evaluation": (CLIPS_NAME, "demo/report", "evaluation"),
}
_PIECE = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}(?:\.\w+)+")


def usual_place(kind: str) -> Path | None:
    marker, *places = _USUAL[kind]
    return next((path for place in places if ((path := Path("intempo-out", place)) / marker).is_file()), None)


class Workspace:
    def __init__(self, given: StudioParameters) -> None:
        self.given = given
        self.out = Path(given.out).expanduser().absolute()
        self.generating = threading.Lock()
        self._kept: dict[str, tuple[object, Any]] = {}
        self._loading: dict[str, threading.RLock] = {}

    def cached(self, name: str, version: object, load: Callable[[], Kept]) -> Kept:
        """Return what is kept under `name`, loading it first if it is new or its `version` has changed."""
        with self._loading.setdefault(name, threading.RLock()):
            if name not in self._kept or self._kept[name][0] != version:
                self._kept.pop(name, None)  # so that two models are never in memory at once
                self._kept[name] = version, load()
            return self._kept[name][1]

    def loaded(self, load: Callable[[Any, str], Any], model: str | Path, device: str) -> Any:
        """Return a loaded model, which is loaded again after it has been trained further."""
        version = [file_identity(path) for path in sorted(Path(model).glob("*.safetensors"))]
        return self.cached(load.__name__, (model, version), lambda: load(model, device))

    def new_piece(self, suffix: str) -> Path:
        return self.out / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}{suffix}"

    def piece(self, name: str) -> Path:
        """Return the path of a file that the studio wrote, and refuse any other name."""
        if not _PIECE.fullmatch(name) or not (self.out / name).is_file():
            raise InputError(f"there is no piece {name!r}")
        return self.out / name

    def chosen_file(self, upload: UploadFile | None, name: str, kind: str, fits: Callable[[str], bool]) -> Path | None:
        """Return the uploaded file, kept under a name of ours, or else the piece called `name`."""
        if not upload or not upload.filename:
            return self.piece(name) if name else None
        if not fits(upload.filename):
            raise InputError(f"{upload.filename} is not {kind}")
        suffix = Path(upload.filename).suffix.lower()
        suffix = suffix if suffix in AUDIO_SUFFIXES else ".audio"  # FFmpeg goes by the content
        write_atomically(path := self.new_piece(suffix), upload.file.read())
        return path

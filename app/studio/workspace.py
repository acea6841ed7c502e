"""The folders that the studio was given, and what it keeps loaded from them."""

import re
import secrets
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from fastapi import UploadFile

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.manifest import MANIFEST_NAME
from intempo.data_contracts.model_configs import MODEL_CONFIG_NAME
from intempo.data_contracts.settings.evaluation import EvaluationSettings
from intempo.data_contracts.settings.midi import MIDI_MODEL_NAME
from intempo.tasks.evaluation.cases import listed_takes
from intempo.tasks.evaluation.listening import ListeningTest
from intempo.tasks.evaluation.report import CLIPS_NAME, saved_takes
from intempo.tasks.inputs.audio_folder import AUDIO_SUFFIXES
from intempo.tasks.musicbench.row_index import RowIndex
from intempo.tasks.storage.files import file_identity, write_atomically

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


@dataclass
class Workspace:
    out: Path
    dataset: Path | None
    model: str | None
    midi_model: str | None
    evaluation: Path | None
    compare: Sequence[Path]
    prompts: Path | None
    listen_to: int
    generating: threading.Lock = field(default_factory=threading.Lock)
    _loaded: dict[str, tuple[object, Any]] = field(default_factory=dict)

    def _cached(self, name: str, version: object, load: Callable[[], Any]) -> Any:
        if name not in self._loaded or self._loaded[name][0] != version:
            self._loaded[name] = version, load()
        return self._loaded[name][1]

    @property
    def row_index(self) -> RowIndex:
        """Return an index of the dataset's rows, which is read again after a rebuild."""
        if not (dataset := self.dataset):
            raise InputError("the studio has no dataset")
        version = (dataset / MANIFEST_NAME).is_file() and file_identity(dataset / MANIFEST_NAME)
        return self._cached("row_index", version, lambda: RowIndex(dataset))

    @property
    def listening_test(self) -> ListeningTest | None:
        if self.compare and self.prompts:
            systems = {str(each): listed_takes(self.prompts, each, EvaluationSettings()) for each in self.compare}
        elif self.evaluation:
            systems = saved_takes(self.evaluation)
        else:
            return None
        version = systems, [file_identity(take.path) for takes in systems.values() for take in takes if take.path]
        return self._cached("test", version, lambda: ListeningTest(systems, self.listen_to, self.out / "ratings.jsonl"))

    def loaded(self, load: Callable[[Any, str], Any], model: str | Path, device: str) -> Any:
        """Return a loaded model, which is loaded again after it has been trained further."""
        version = [file_identity(path) for path in sorted(Path(model).glob("*.safetensors"))]
        return self._cached(load.__name__, (model, version), lambda: load(model, device))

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

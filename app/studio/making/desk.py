"""What a view that makes music works with: the library, the queue of work, and its models."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from intempo.app.studio.making.library import Library, Medium, Piece, read_record, record_path
from intempo.app.studio.making.work import WatchedRunner, Work, WorkQueue
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.errors import InputError, IntempoError
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.files import file_identity

ADDRESSES: dict[Medium, str] = {"audio": "/make", "midi": "/midi"}

# Writes a piece to a path with no suffix, given a copy of any parent. Returns the file that it wrote.
Writer = Callable[[Runner, Path, Path | None], Path]


def work_queue(workspace: Workspace) -> WorkQueue:
    return workspace.cached("work", None, WorkQueue)


def model_label(model: str) -> str:
    """Return the last two parts of a model's path, which are the whole of a hub id."""
    return "/".join(Path(model).parts[-2:]).lstrip("/")


@dataclass(frozen=True)
class Desk:
    workspace: Workspace
    medium: Medium

    @property
    def library(self) -> Library:
        return self.workspace.cached("library", None, lambda: Library(self.workspace.out))

    @property
    def models(self) -> dict[str, str]:
        """Return each model that the studio was given, with a label that tells it from the others."""
        given = self.workspace.given
        labels = {model: model_label(model) for model in (given.model if self.medium == "audio" else given.midi_model)}
        return {model: label if [*labels.values()].count(label) == 1 else model for model, label in labels.items()}

    def chosen_model(self, model: str) -> str:
        if not self.models:
            raise InputError("the studio has no model, so it can only sketch")
        if model and model not in self.models:
            raise InputError(f"the studio was not given the model {model}; reload the page, and choose another")
        return model or next(iter(self.models))

    def loaded(self, load: Callable[[Any, str], Any], model: str | Path, device: str) -> Any:
        """Return what `load` gives for a model. Only the last is kept, and only until the model is trained further."""
        version = [
            file_identity(path)
            for path in sorted(Path(model).rglob("*.safetensors"))
            if "training" not in path.parts[-3:]
        ]
        return self.workspace.cached(load.__name__, (model, version), lambda: load(model, device))

    def make(self, piece: Piece, write: Writer, work: Work) -> str:
        """Write a piece in a scratch folder, so that only a finished one reaches the library. Return its id."""
        with TemporaryDirectory(prefix="intempo-studio-") as scratch:
            parent = self.library.lend(piece.parent, Path(scratch, "parent")) if piece.parent else None
            try:
                with WatchedRunner(work) as runner:
                    written = write(runner, Path(scratch, "piece"), parent)
            except IntempoError as error:
                if parent and piece.parent and (known := self.library.find(piece.parent)):
                    raise named(error, parent, known.name) from None
                raise
            work.reach(work.stage, 1)
            if parent and piece.parent:
                known = self.library.find(piece.parent)
                _name_source(written, str(self.library.path(known)) if known else parent.name)
            return self.library.add(written, piece.model_copy(update={"notes": work.notes})).id


def _name_source(written: Path, source: str) -> None:
    """Put the library's file in a changed piece's record, in place of the scratch copy that the flow was given."""
    record = read_record(written)
    if record.get("midi"):
        record["midi"] = source
    if record.get("edit"):
        record["edit"]["of"] = source
    record_path(written).write_text(json.dumps(record))


def named(error: IntempoError, path: Path, name: str) -> InputError:
    """Return an error that calls a file by the name that the user knows it by."""
    return InputError(str(error).replace(str(path), path.name).replace(path.name, name))

"""Retraining's models: every one is kept with its record, and `current` is a link to the one in use."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError
from intempo.tasks.storage.files import write_atomically
from intempo.tasks.storage.locations import is_remote
from intempo.tasks.storage.locks import claimed

RECORD_NAME = "record.json"
_MARKER = ".intempo-retraining"

Record = dict[str, Any]


class Registry:
    def __init__(self, root: Path) -> None:
        if is_remote(root):
            raise InputError("retraining switches models with a link, so its folder must be on a file system")
        self.root = root.absolute()
        self.dataset, self.models, self.link = self.root / "dataset", self.root / "models", self.root / "current"
        self.evaluation = self.root / "evaluation"

    @contextmanager
    def locked(self) -> Iterator[None]:
        with claimed(self.root, _MARKER, "retraining"):
            for record in self.records():
                if record.get("switching"):  # a run was cut off as it promoted this one
                    self.decide(record)
            yield

    @property
    def current(self) -> str | None:
        return self.link.readlink().name if self.link.is_symlink() else None

    def records(self) -> list[Record]:
        return [json.loads(path.read_bytes()) for path in sorted(self.models.glob(f"*/{RECORD_NAME}"))]

    def candidate_folder(self, attempt: str) -> Path:
        """Return a new folder for a candidate, or that of an unfinished try at the same attempt."""
        existing = sorted(self.models.glob("[0-9]*-*"))
        unfinished = [path for path in existing if path.name.endswith(attempt) and not (path / RECORD_NAME).exists()]
        number = max((int(path.name.partition("-")[0]) for path in existing), default=0) + 1
        return unfinished[0] if unfinished else self.models / f"{number:04}-{attempt}"

    def decide(self, record: Record) -> None:
        path = self.models / record["name"] / RECORD_NAME
        record = {name: value for name, value in record.items() if name != "switching"}
        if record["promoted"]:
            write_atomically(path, json.dumps(record | {"switching": True}))
            self._switch_to(record["name"])
        write_atomically(path, json.dumps(record, indent=1) + "\n")

    def roll_back(self, to: str | None) -> str:
        """Make the previous model, or a named one that was trained to the end, current again."""
        if not (self.root / _MARKER).exists():
            raise InputError(f"{self.root} is not a retraining folder")
        with self.locked():
            records = {record["name"]: record for record in self.records() if record["scores"]}
            if to is None:
                to = records[self.current]["parent"] if self.current in records else None
                if to is None:
                    raise InputError("there is no earlier model to go back to")
            name = next((name for name in records if to == name or to.zfill(4) == name.partition("-")[0]), None)
            if name is None:
                raise InputError(f"there is no model {to!r}; there are {', '.join(records)}")
            self._switch_to(name)
            return name

    def _switch_to(self, name: str) -> None:
        staged = self.root / f".current-{os.getpid()}"
        staged.unlink(missing_ok=True)
        staged.symlink_to(Path(self.models.name, name))
        staged.replace(self.link)

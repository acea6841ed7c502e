"""The rule for replacing files: only what intempo wrote, and nobody has edited, unless `overwrite` is set.

A file is known by its checksum, which is kept near it so that the two travel together. A file of ours that has
no checksum, after an interrupted run or an earlier release, is backed up before it is replaced.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.seeding import digest
from intempo.tasks.storage.files import move, remove, sha256_of, write_atomically

Content = str | bytes | Path  # a path stands for that file's bytes

CHECKSUMS_NAME = ".intempo-checksums.json"
_EDITED = "has been edited since intempo wrote it"
_FOREIGN = "exists, and intempo has no record of writing it"
_SIDECAR_FIELDS = {"path", "prompt", "model", "seed"}


@dataclass
class Written:
    """The checksums of the files that were written, by name, and the backups made of those they replaced."""

    checksums: dict[str, str] = field(default_factory=dict)
    backups: list[str] = field(default_factory=list)

    def add(self, other: "Written") -> None:
        self.checksums |= other.checksums
        self.backups += other.backups

    def report(self, note: Callable[[str], object]) -> None:
        """Tell the user of any backups, in one line."""
        if self.backups:
            more = f", and {len(self.backups) - 1} more likewise" if len(self.backups) > 1 else ""
            note(f"Kept an earlier file as {self.backups[0]}{more}: intempo could not tell whether it was edited.")


@dataclass(frozen=True)
class FolderOutputs:
    """The files that a command writes into a folder of intempo's own. Names are relative to the folder."""

    folder: Path
    overwrite: bool = False

    def checksums(self) -> dict[str, str]:
        saved = _read_object(self.folder / CHECKSUMS_NAME)
        # A folder may come from anyone, so no name in it may lead outside.
        return {name: saved[name] for name in saved if not name.startswith("/") and ".." not in name.split("/")}

    def edited(self, names: Iterable[str]) -> list[str]:
        checksums = self.checksums()
        paths = {name: self.folder / name for name in names if name in checksums}
        return [name for name, path in paths.items() if path.exists() and sha256_of(path) != checksums[name]]

    def check(self, names: Iterable[str]) -> None:
        """Raise if writing these files would lose an edit. Call it before long work."""
        if not self.overwrite and (edited := self.edited(names)):
            raise _refusal(self.folder / edited[0], _EDITED)

    def write(self, files: Mapping[str, Content]) -> Written:
        self.check(files)
        known = self._forget(files)  # or else a file that an interrupted run wrote would look edited
        return self.remember(self._put(files.items(), known))

    def write_in_worker(self, files: Iterable[tuple[str, Content]]) -> Written:
        """Write files that have been checked. Only the main process saves checksums, so give it the result."""
        return self._put(files, self.checksums())

    def remember(self, written: Written) -> Written:
        self._save(self.checksums() | written.checksums)
        return written

    def discard(self, names: list[str]) -> Written:
        """Remove files under the same rule as replacing them."""
        self.check(names)
        known, written = self._forget(names), Written()
        for name in names:
            if (path := self.folder / name).exists():
                if self.overwrite or name in known:
                    remove(path)
                else:
                    written.backups.append(_back_up(path))
        return written

    def _put(self, files: Iterable[tuple[str, Content]], known: Mapping[str, str]) -> Written:
        written = Written()
        for name, given in files:
            content = (
                given.read_bytes() if isinstance(given, Path) else given.encode() if isinstance(given, str) else given
            )
            written.backups += _replace(self.folder / name, content, self.overwrite or name in known)
            written.checksums[name] = _checksum(content)
        return written

    def _forget(self, names: Iterable[str]) -> dict[str, str]:
        checksums = self.checksums()
        if forgotten := {name: checksums.pop(name) for name in names if name in checksums}:
            self._save(checksums)
        return forgotten

    def _save(self, checksums: dict[str, str]) -> None:
        write_atomically(self.folder / CHECKSUMS_NAME, json.dumps(checksums, indent=1, sort_keys=True) + "\n")


@dataclass(frozen=True)
class PieceOutputs:
    """A generated file and any rendering of it, in a folder of the user's. The JSON beside it has the checksums."""

    path: Path
    render: Path | None = None
    overwrite: bool = False

    @property
    def sidecar(self) -> Path:
        return self.path.with_name(f"{self.path.name}.json")

    def check(self) -> None:
        """Raise if writing the piece would lose a file. Call it before long work."""
        if self.overwrite:
            return
        saved = _read_object(self.sidecar)
        for path in filter(None, (self.path, self.render, self.sidecar)):
            if path.exists() and not self._is_unedited(path, saved) and not self._predates_checksums(path, saved):
                is_listed = "checksums" in saved if path == self.sidecar else path.name in saved.get("checksums", ())
                raise _refusal(path, _EDITED if is_listed else _FOREIGN)

    def write(self, record: dict[str, Any], content: bytes, rendered: bytes = b"") -> tuple[dict[str, Any], Written]:
        """Write the piece, and return the record as it was saved beside it."""
        self.check()
        saved = _read_object(self.sidecar)
        files = {self.path: content} | ({self.render: rendered} if self.render else {})
        written = Written({path.name: _checksum(each) for path, each in files.items()})
        text = _sealed(record | {"checksums": written.checksums})
        for path, each in (files | {self.sidecar: text.encode()}).items():
            written.backups += _replace(path, each, self.overwrite or not self._predates_checksums(path, saved))
        return json.loads(text), written

    def _is_unedited(self, path: Path, saved: dict[str, Any]) -> bool:
        if path == self.sidecar:
            return path.read_bytes() == _sealed(saved).encode()
        # Several pieces may be rendered to one file in turn.
        others = self.path.parent.glob(f"*{self.path.suffix}.json") if path == self.render else ()
        entry = (path.name, sha256_of(path))
        return any(entry in record.get("checksums", {}).items() for record in chain([saved], map(_read_object, others)))

    def _predates_checksums(self, path: Path, saved: dict[str, Any]) -> bool:
        is_named = path != self.render or path.name == Path(saved.get("audio") or "").name
        return "checksums" not in saved and saved.keys() >= _SIDECAR_FIELDS and is_named


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(f"{path} {reason}; move it, choose another output, or replace it with --overwrite")


def _replace(path: Path, content: bytes, is_expendable: bool) -> list[str]:
    """Write a file, and return the backup of the one that was there, if it needed one."""
    is_safe = is_expendable or not path.exists() or sha256_of(path) == _checksum(content)
    backups = [] if is_safe else [_back_up(path)]
    write_atomically(path, content)
    return backups


def _back_up(path: Path) -> str:
    move(path, backup := path.with_name(f"{path.name}.{sha256_of(path)[:8]}.bak"))
    return backup.name


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _sealed(record: dict[str, Any]) -> str:
    """Return the record as JSON with a digest of itself, which any edit breaks."""
    fields = {name: value for name, value in record.items() if name != "digest"}
    return json.dumps(fields | {"digest": digest(fields)}, indent=1) + "\n"


def _read_object(path: Path) -> dict[str, Any]:
    """Return a file's JSON object. A missing or damaged file vouches for nothing, so it gives an empty one."""
    try:
        value = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}

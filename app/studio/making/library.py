"""Every piece and upload in the studio's folder.

A piece is an ordinary file, with its flow's record beside it. What only the studio knows, such as its mark and its
parent, is in an entry under `.library/`. A file that has no entry gets one when the library is next listed.
"""

import json
import os
import re
import secrets
import shutil
import threading
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from intempo.app.studio.making.naming import LONGEST_NAME, file_stem, title_of, unused
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.seeding import digest
from intempo.tasks.inputs.audio_folder import AUDIO_SUFFIXES
from intempo.tasks.storage.files import partial_file, settle, write_atomically
from intempo.tasks.storage.outputs import PieceOutputs

Medium = Literal["audio", "midi"]

UNKNOWN_SUFFIX = ".audio"  # FFmpeg goes by the content
_DELETED = "deleted"
_NOT_UNICODE = re.compile("[\ud800-\udfff]")  # such a name cannot be put in JSON
_TIMED_NAME = re.compile(r"(\d{8}-\d{6})-[0-9a-f]{6}")  # as the first release named its files


class Piece(BaseModel):
    id: str = Field(default_factory=lambda: secrets.token_hex(6))
    name: str
    file: str = ""  # relative to the library's folder
    made: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    action: str  # upload, sketch, new, or the edit that made it from its parent
    prompt: str = ""
    model: str | None = None
    seed: int | None = None
    parent: str | None = None
    span: tuple[float, float] | None = None  # the part that is new, in seconds
    sections: list[tuple[float, float, str]] = []  # with their names, for MIDI, whose record has none
    form: dict[str, str] = {}  # as it was typed
    notes: list[str] = []  # what its flow had to say
    marked: bool = False

    @property
    def medium(self) -> Medium:
        return "midi" if self.file.lower().endswith(MIDI_SUFFIXES) else "audio"

    @property
    def is_sketch(self) -> bool:
        return self.action in ("sketch", "resketch")

    @property
    def is_deleted(self) -> bool:
        return self.file.startswith(f"{_DELETED}/")


class _Record(BaseModel, strict=True):
    """What the library reads of a flow's record."""

    prompt: str
    seed: int
    model: str | None = None
    midi: str | None = None  # the file that a MIDI piece was made from
    range: list[float] | None = Field(None, min_length=2, max_length=2)


def record_path(path: Path) -> Path:
    return PieceOutputs(path).sidecar


def read_record(path: Path) -> dict[str, Any]:
    """Return the record beside a file. It is empty for an upload, and if it is damaged or not a flow's."""
    with suppress(FileNotFoundError, ValueError):
        _Record.model_validate(record := json.loads(record_path(path).read_bytes()))
        return record
    return {}


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._entries = folder / ".library"
        self._lock = threading.RLock()

    def pieces(self) -> list[Piece]:
        """Return every piece whose file is there, newest first."""
        with self._lock:
            entries = filter(None, map(self._read_entry, self._entries.glob("*.json")))
            by_file = {piece.file: piece for piece in sorted(entries, key=lambda piece: piece.made)}
            for path in sorted(self.folder.glob("[!.]*")):
                if path.name not in by_file and _is_piece(path):
                    by_file[path.name] = self._save(_found(path, by_file))
            present = (piece for piece in by_file.values() if self.path(piece).is_file())
            return sorted(present, key=lambda piece: piece.made, reverse=True)

    def find(self, piece_id: str) -> Piece | None:
        piece = self._read_entry(self._entries / f"{piece_id}.json") if re.fullmatch("[0-9a-f]{12}", piece_id) else None
        return piece if piece and self.path(piece).is_file() else None

    def __getitem__(self, piece_id: str) -> Piece:
        if not (piece := self.find(piece_id)):
            raise InputError("that piece is no longer in the library")
        return piece

    def path(self, piece: Piece) -> Path:
        return self.folder / piece.file

    def derived(self, piece: Piece, suffix: str) -> Path:
        """Return the place for something worked out from a piece. It moves if the piece's file is edited."""
        status = self.path(piece).stat()
        return self._entries / "derived" / f"{piece.id}-{digest([status.st_size, status.st_mtime_ns])[:8]}{suffix}"

    def add(self, source: Path, piece: Piece) -> Piece:
        """Copy a file and any record of it into the library, under a name that no other piece has."""
        with self._lock:
            name = unused(piece.name[:LONGEST_NAME], (each.name for each in self.pieces() if not each.is_deleted))
            return self._place(source, piece.model_copy(update={"name": name}), self.folder)

    def lend(self, piece_id: str, folder: Path) -> Path:
        """Copy a piece and its record for work that may outlast a renaming or a deletion."""
        with self._lock:
            path = self.path(self[piece_id])
            folder.mkdir(exist_ok=True)
            for each in filter(Path.exists, (path, record_path(path))):
                shutil.copyfile(each, folder / each.name)
            return folder / path.name

    def mark(self, piece_id: str, marked: bool) -> None:
        with self._lock:
            self._save(self[piece_id].model_copy(update={"marked": marked}))

    def rename(self, piece_id: str, name: str) -> None:
        if not 0 < len(name := " ".join(name.split())) <= LONGEST_NAME:
            raise InputError(f"a name must have from 1 to {LONGEST_NAME} characters")
        with self._lock:
            piece = self[piece_id]
            self._move(piece.model_copy(update={"name": name}), self.path(piece).parent)

    def delete(self, piece_id: str) -> None:
        with self._lock:
            self._move(self[piece_id], self.folder / _DELETED)

    def restore(self, piece_id: str) -> None:
        with self._lock:
            self._move(self[piece_id], self.folder)

    def erase(self, piece_id: str) -> None:
        with self._lock:
            if not (piece := self[piece_id]).is_deleted:
                raise InputError(f"delete {piece.name} before erasing it")
            _remove(self.path(piece))
            for path in (self._entries / f"{piece.id}.json", *self._entries.glob(f"derived/{piece.id}-*")):
                path.unlink()

    def _move(self, piece: Piece, folder: Path) -> None:
        source = self.path(piece)
        if self.path(self._place(source, piece, folder)) != source:
            _remove(source)

    def _place(self, source: Path, piece: Piece, folder: Path) -> Piece:
        """Copy a file into `folder`, named after its piece. Its record names the file, so that is written anew."""
        suffix, stem = source.suffix.lower(), file_stem(piece.name)
        names = (path.name.removesuffix(".json") for path in folder.glob("*"))
        target = folder / (
            unused(stem, (name[: -len(suffix)] for name in names if name.lower().endswith(suffix))) + suffix
        )
        if source.parent == folder and source.stem.casefold() == stem.casefold():
            target = source
        elif record := read_record(source):
            PieceOutputs(target).write(record | {"path": str(target)}, source.read_bytes())
        else:
            with partial_file(folder) as partial:
                shutil.copyfile(source, partial)
                settle(partial, target)
        os.utime(target, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))
        return self._save(piece.model_copy(update={"file": target.relative_to(self.folder).as_posix()}))

    def _save(self, piece: Piece) -> Piece:
        write_atomically(self._entries / f"{piece.id}.json", piece.model_dump_json(indent=1))
        return piece

    def _read_entry(self, path: Path) -> Piece | None:
        with suppress(FileNotFoundError, ValidationError):
            piece = Piece.model_validate_json(path.read_bytes())
            # A folder may come from anyone, so no entry may lead outside it.
            if piece.id == path.stem and Path(piece.file).parent in (Path(), Path(_DELETED)):
                return piece
        return None


def _is_piece(path: Path) -> bool:
    is_rendering = _TIMED_NAME.match(path.name) and path.stem.endswith(MIDI_SUFFIXES)
    is_music = path.suffix.lower() in (*AUDIO_SUFFIXES, UNKNOWN_SUFFIX)
    return is_music and not is_rendering and not _NOT_UNICODE.search(path.name) and path.is_file()


def _found(path: Path, known: dict[str, Piece]) -> Piece:
    """Describe a file that a command, the user or the first release put in the folder."""
    record, name, made = read_record(path), path.stem, datetime.fromtimestamp(path.stat().st_mtime)
    if timed := _TIMED_NAME.fullmatch(name):
        with suppress(ValueError):
            made = datetime.strptime(timed[1], "%Y%m%d-%H%M%S")
        name = title_of(record["prompt"]) if record else f"Upload of {made.day} {made:%b %Y at %H.%M}"
    parent = known.get(Path(record.get("midi") or "").name)
    return Piece(
        name=unused(name, (piece.name for piece in known.values())),
        file=path.name,
        made=made.astimezone(),
        action="upload" if not record else "edit" if parent else "new" if record.get("model") else "sketch",
        **{name: record[name] for name in ("prompt", "model", "seed") if name in record},
        parent=parent and parent.id,
        span=record.get("range") if parent else None,
        form={"prompt": record["prompt"]} if record and not parent else {},
    )


def _remove(path: Path) -> None:
    if read_record(path):
        record_path(path).unlink()
    path.unlink()

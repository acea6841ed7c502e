"""Files that appear whole or not at all, on this machine or in an object store."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from intempo.data_contracts.errors import DamagedParquetError
from intempo.model import saving
from intempo.tasks.storage.locations import is_remote


def partial_file(folder: Path) -> AbstractContextManager[Path]:
    """Yield a hidden local path from which `settle` can move a file into `folder`. It is removed on exit."""
    return saving.partial_file(Path(tempfile.gettempdir()) if is_remote(folder) else folder)


def settle(partial: Path, final: Path) -> None:
    if is_remote(final):
        _store(final).put_file(str(partial), str(final))
    else:
        saving.settle(partial, final)


def write_atomically(path: Path, content: str | bytes) -> None:
    with partial_file(path.parent) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        settle(partial, path)


def json_lines(records: Iterable[Any]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def move(path: Path, target: Path) -> None:
    if is_remote(path):
        _store(path).cp_file(str(path), str(target))
        remove(path)
    else:
        target.parent.mkdir(exist_ok=True)
        path.replace(target)


def remove(path: Path) -> None:
    if is_remote(path):
        _store(path).rm_file(str(path))  # its `unlink` would take brackets in the name for a pattern
    else:
        path.unlink()


def sha256_of(path: Path) -> str:
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 23):
            hashed.update(block)
    return hashed.hexdigest()


def file_identity(path: Path) -> list[Any]:
    """Return a value that changes whenever the file's content does, without reading the file."""
    if is_remote(path):
        return _remote_identity(_store(path).info(str(path)))
    status = path.stat()
    return [os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def remote_files(folder: Path) -> dict[str, list[Any]]:
    """Return the identity of every file under a remote folder, by its name there, from one listing."""
    prefix = folder.path.rstrip("/") + "/"  # type: ignore[attr-defined]
    listing = _store(folder).find(prefix, detail=True)
    return {name.removeprefix(prefix): _remote_identity(info) for name, info in listing.items() if name[-1] != "/"}


class ParquetReader:
    """A Parquet file whose faults are raised as `DamagedParquetError`, whenever they come to light."""

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq

        self._path = path
        with self._naming_damage():
            # Arrow asks for just the ranges that it needs, so nothing is read ahead.
            source = _store(path).open(str(path), cache_type="none") if is_remote(path) else path
            self._file = pq.ParquetFile(source, pre_buffer=True, page_checksum_verification=True)
            self.metadata, self.schema_arrow = self._file.metadata, self._file.schema_arrow
            self.num_row_groups: int = self._file.num_row_groups

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def read(self, columns: list[str] | None = None) -> Any:
        with self._naming_damage():
            return self._file.read(columns)

    def read_row_group(self, group: int, columns: list[str] | None = None, use_threads: bool = True) -> Any:
        with self._naming_damage():
            return self._file.read_row_group(group, columns, use_threads)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        import pyarrow as pa

        try:
            yield
        except MemoryError:  # Arrow's is an ArrowException too
            raise
        except (OSError, UnicodeDecodeError, pa.ArrowException) as error:
            code = getattr(error, "errno", None)
            fault = f"cannot be read ({os.strerror(code)})" if code else "is damaged"
            fault = "is missing" if isinstance(error, FileNotFoundError) else fault
            is_shard = self._path.parent.name == "data"
            advice = f"; 'intempo verify {self._path.parent.parent}' checks every shard" if is_shard else ""
            raise DamagedParquetError(f"{self._path} {fault}{advice}") from error


open_parquet = ParquetReader


def _remote_identity(info: dict[str, Any]) -> list[Any]:
    return [info["name"], info["size"], str(info.get("ETag") or info.get("etag") or info.get("mtime"))]


def _store(path: Path) -> Any:
    return path.fs  # type: ignore[attr-defined]

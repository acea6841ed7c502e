"""Small results that are kept between runs."""

import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from platformdirs import user_cache_path

from intempo.data_contracts.errors import PASSING_REASONS, IntempoError
from intempo.data_contracts.seeding import digest
from intempo.tasks.storage.locations import is_remote

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def cache_folder() -> Path:
    return Path(os.environ.get("INTEMPO_CACHE") or user_cache_path("intempo"))


def local_side(folder: Path) -> Path:
    """Return where to keep a folder's locks and databases: in the folder, or in the cache if it is remote."""
    if not is_remote(folder):
        return folder
    return cache_folder() / "remote" / digest(str(folder), os.environ.get("AWS_ENDPOINT_URL"))


class Memo:
    """A SQLite cache of JSON values by key, which forgets damaged ones. With no path, it is kept in memory."""

    def __init__(self, path: Path | None) -> None:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._lock = path, threading.Lock()
        self._database: sqlite3.Connection | None = None

    def get(self, key: str) -> Any:
        row = None
        with self._connected() as database:
            row = database.execute("SELECT value, crc FROM memo WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row and isinstance(row[0], bytes) and zlib.crc32(row[0]) == row[1] else None

    def put(self, key: str, value: Any) -> None:
        content = json.dumps(value).encode()
        with self._connected() as database:
            database.execute("INSERT OR REPLACE INTO memo VALUES (?, ?, ?)", (key, content, zlib.crc32(content)))

    def put_unless_passing(self, key: str, outcome: dict[str, Any]) -> None:
        """Store an outcome, unless it is a rejection for a temporary reason, which the next run should try again."""
        if outcome.get("reason") not in PASSING_REASONS:
            self.put(key, outcome)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                try:
                    self._database = self._database or self._open()
                except sqlite3.DatabaseError as error:
                    self._start_again(error)
                assert self._database
                try:
                    yield self._database
                except sqlite3.DatabaseError as error:
                    self._start_again(error)
            except sqlite3.DatabaseError as error:
                raise IntempoError(f"cannot write to {self._path}: {error}; is the disk full?") from None

    def _open(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._path or ":memory:", isolation_level=None, check_same_thread=False, timeout=60)
        database.execute("PRAGMA journal_mode=WAL")
        database.execute("PRAGMA synchronous=NORMAL")
        database.execute("CREATE TABLE IF NOT EXISTS memo (key TEXT PRIMARY KEY, value BLOB, crc INTEGER)")
        return database

    def _start_again(self, error: sqlite3.DatabaseError) -> None:
        if not self._path or getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE:
            raise error
        self.__exit__()
        for ending in ("", "-wal", "-shm"):
            Path(f"{self._path}{ending}").unlink(missing_ok=True)
        self._database = self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._database:
            self._database.close()

"""Lock output folders, and refuse those that intempo did not make."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from intempo.data_contracts.errors import InputError
from intempo.tasks.storage.cache import local_side
from intempo.tasks.storage.files import remove, write_atomically
from intempo.tasks.storage.locations import is_remote
from intempo.tasks.storage.mirrors import Mirror

_LITTER = {".DS_Store", "Thumbs.db", "lost+found"}
_LEASE_SECONDS = 120


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and all(path.name in _LITTER for path in folder.iterdir()))


@contextmanager
def exclusive(folder: Path, busy: str) -> Iterator[None]:
    """Lock a folder while this process lives. A remote folder also gets a two-minute lease, kept renewed."""
    local_side(folder).mkdir(parents=True, exist_ok=True)
    lock = FileLock(local_side(folder) / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(busy) from None
    try:
        with _leased(folder, busy) if is_remote(folder) else nullcontext():
            yield
    finally:
        lock.release()


@contextmanager
def _leased(folder: Path, busy: str) -> Iterator[None]:
    lease, name_file, released = folder / "lease", local_side(folder) / "holder", threading.Event()
    if not name_file.exists():
        write_atomically(name_file, uuid4().hex)
    holder = name_file.read_text()

    def renew(mode: str = "wb") -> None:
        with lease.open(mode) as file:
            file.write(json.dumps({"holder": holder, "until": time.time() + _LEASE_SECONDS}).encode())

    def keep_renewing() -> None:
        while not released.wait(_LEASE_SECONDS / 4):
            with suppress(Exception):  # each store has errors of its own, and the next try may work
                renew()

    with suppress(FileNotFoundError):
        held = json.loads(lease.read_bytes())
        if held["holder"] != holder and held["until"] > time.time():
            raise InputError(f"{busy}, from another machine")
        remove(lease)
    try:
        renew("xb")
    except FileExistsError:
        raise InputError(f"{busy}, from another machine") from None
    (renewer := threading.Thread(target=keep_renewing, daemon=True)).start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        with suppress(Exception):  # an empty lease stays, as it also marks the folder as ours
            write_atomically(lease, json.dumps({"holder": holder, "until": 0}))


def check_claim(folder: Path, marker: str, description: str, overwrite: bool | None = None) -> None:
    """Raise unless the folder is empty or has the `marker`. `overwrite` is None for a command with no such option."""
    if folder.is_file():
        raise InputError(f"{folder} is a file; the output must be a folder")
    if not overwrite and not (folder / marker).exists() and not is_vacant(folder):
        option = "" if overwrite is None else ", or write into it with --overwrite"
        raise InputError(f"{folder} is not empty and is not {description}; choose another folder{option}")


@contextmanager
def claimed(folder: Path, marker: str, purpose: str, overwrite: bool | None = None) -> Iterator[tuple[Path, Path]]:
    """Lock a folder, and yield it (or a remote one's local copy) with its subfolder `marker`.

    The subfolder holds working files, and shows a later run that the folder is its own.
    """
    check_claim(folder, marker, f"an intempo {purpose} folder", overwrite)
    with exclusive(folder / marker, f"another {purpose} run is writing to {folder}"):
        mirror = Mirror(folder)
        mirror.pull()
        (mirror.local / marker).mkdir(parents=True, exist_ok=True)
        yield mirror.local, mirror.local / marker
        mirror.push()

"""Local copies of remote folders, for work that needs a real file system: models, checkpoints and reports."""

from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.seeding import digest
from intempo.model.saving import PARTIAL_SUFFIX
from intempo.tasks.storage.cache import Memo, local_side
from intempo.tasks.storage.files import file_identity, partial_file, remote_files, remove
from intempo.tasks.storage.locations import is_remote, location

_LOCAL_ONLY = (PARTIAL_SUFFIX, "lock", "lease", ".sqlite", ".sqlite-wal", ".sqlite-shm")


class Mirror:
    """Keeps `local` in step with a remote folder by copying changed files. A local folder is its own mirror."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.local = local_side(folder) / "mirror" if is_remote(folder) else folder.absolute()

    def pull(self, skip: str | None = None) -> None:
        if not is_remote(self.folder):
            return
        remote = {
            name: version for name, version in remote_files(self.folder).items() if not name.endswith(_LOCAL_ONLY)
        }
        with Memo(self.local.with_suffix(".sqlite")) as memo:
            for name in self._local_names() - remote.keys():
                if memo.get(self._key(name)):  # it was there once; anything else is work not yet sent
                    (self.local / name).unlink()
            for name, version in remote.items():
                path = self.local / name
                if ".." in Path(name).parts or (skip and name.startswith(skip)):
                    continue
                if not path.exists() or memo.get(self._key(name)) != version:
                    with partial_file(path.parent) as partial:
                        self._store.get_file(str(self.folder / name), str(partial))
                        partial.replace(path)
                    memo.put(self._key(name), version)

    def push(self) -> None:
        if not is_remote(self.folder):
            return
        with Memo(self.local.with_suffix(".sqlite")) as memo:
            remote, names = remote_files(self.folder), self._local_names()
            # Oldest first, so that a manifest or a config arrives after what it describes.
            for name in sorted(names, key=lambda name: (self.local / name).stat().st_mtime_ns):
                if name not in remote or memo.get(self._key(name)) is None:  # else it is unchanged here
                    self._store.put_file(str(self.local / name), str(self.folder / name))
                    memo.put(self._key(name), file_identity(self.folder / name))
            for name in remote.keys() - names:
                if name.startswith("data/") and name.endswith(".parquet"):  # shards that were replaced
                    remove(self.folder / name)

    @property
    def _store(self) -> Any:
        return self.folder.fs  # type: ignore[attr-defined]

    def _key(self, name: str) -> str:
        return digest(file_identity(self.local / name))

    def _local_names(self) -> set[str]:
        files = (path for path in self.local.rglob("*") if path.is_file() and not path.name.endswith(_LOCAL_ONLY))
        return {path.relative_to(self.local).as_posix() for path in files}


def local_model(name: str) -> str:
    """Copy a remote model to the cache and return that folder. A local folder or hub id is returned as it is."""
    if not is_remote(folder := location(name)):
        return name
    if not folder.exists():
        raise InputError(f"there is no model folder {folder}")
    mirror = Mirror(folder)
    mirror.pull(skip="training/")
    return str(mirror.local)

"""A dataset's folder while it is being written: who may write there, what it holds, and the final swap."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from intempo.data_contracts.errors import InputError
from intempo.tasks.storage.files import PARTIAL_SUFFIX, file_identity, move, remote_files, remove
from intempo.tasks.storage.locations import is_remote
from intempo.data_contracts.manifest import MANIFEST_NAME, Manifest
from intempo.data_contracts.seeding import digest
from intempo.tasks.storage.cache import Memo, local_side
from intempo.tasks.storage.shards import STORED_NAME, ClipLocation, StoredFile, describe
from intempo.tasks.storage.locks import exclusive, is_vacant

WORK_FOLDER = ".intempo"
_RETIRED = "retired"


def previous_manifest(root: Path, origin: Literal["build", "import"]) -> Manifest | None:
    """Refuses any folder but an empty one or our own."""
    if not root.exists():
        return None
    if not root.is_dir():
        raise InputError(f"{root} is a file; the output must be a folder")
    if (root / MANIFEST_NAME).exists():
        manifest = Manifest.load(root)
        if manifest.origin != origin:
            raise InputError(f"{root} holds a dataset made by 'intempo {manifest.origin}'; choose another folder")
        return manifest
    if not (root / WORK_FOLDER).is_dir() and not is_vacant(root):
        raise InputError(f"{root} is not empty and is not an intempo dataset; choose another folder")
    return None


class DatasetFolder:
    def __init__(self, root: Path, origin: Literal["build", "import"]) -> None:
        self.root, self.origin = root.absolute(), origin
        self.data = self.root / "data"
        self.store = self.root / WORK_FOLDER / "store"
        self.published: list[list[str]] = []  # the clips of each shard that the manifest lists
        self._clips: dict[str, ClipLocation] = {}
        self._shards: dict[str, StoredFile] = {}

    def __enter__(self) -> Self:
        previous_manifest(self.root, self.origin)
        with ExitStack() as held:
            held.enter_context(exclusive(self.root / WORK_FOLDER, f"another build is writing to {self.root}"))
            self.previous = previous_manifest(self.root, self.origin)  # again, now that it cannot change
            self.memo = held.enter_context(Memo(local_side(self.root) / WORK_FOLDER / "memo.sqlite"))
            self._take_stock()
            self._held = held.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._held.close()

    def _take_stock(self) -> None:
        for folder in () if is_remote(self.root) else (self.root, self.store):
            for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
                path.unlink()
        published = {shard.sha256 for shard in self.previous.shards} if self.previous else set()
        for path, identity in (self._stored_in(self.store) | self._stored_in(self.data)).items():
            if (content := self.memo.get(digest(identity))) is None:
                self.memo.put(digest(identity), content := describe(path))
            if content and path.name.startswith(_RETIRED):
                content["inputs"] = None  # its audio still serves, but it has lost its name
            if content:
                self._index(StoredFile(path, **content))
                self.published += [content["clips"]] if content["sha256"] in published else []

    def add(self, file: StoredFile) -> None:
        self._remember(file)
        self._index(file)

    def _remember(self, file: StoredFile) -> None:
        content = {name: value for name, value in vars(file).items() if name != "path"}
        self.memo.put(digest(file_identity(file.path)), content)

    def _index(self, file: StoredFile) -> None:
        self._clips.update((key, ClipLocation(file.path, group)) for group, key in enumerate(file.clips))
        if file.inputs:
            self._shards[file.inputs] = file

    def has_clip(self, key: str) -> bool:
        return key in self._clips

    def locations(self, keys: Iterable[str]) -> list[ClipLocation]:
        return [self._clips[key] for key in keys]

    def shard(self, inputs: str) -> StoredFile | None:
        return self._shards.get(inputs)

    def swap_in(self, shards: list[StoredFile]) -> None:
        """Make `data/` hold these shards. Old ones leave first, so no row is ever there twice."""
        staying = {shard.path for shard in shards}
        for path in self._stored_in(self.data).keys() - staying:
            # Under another name: a damaged shard has the same one as its replacement.
            move(path, self.store / f"{_RETIRED}-{path.name.rpartition('-')[2]}")
        for shard in shards:
            if shard.path != (path := self.data / shard.path.name):
                move(shard.path, path)
                self._remember(replace(shard, path=path))

    def empty_store(self) -> None:
        for path in self._stored_in(self.store):
            remove(path)

    @staticmethod
    def _stored_in(folder: Path) -> dict[Path, list[Any]]:
        """With the identity of each."""
        if is_remote(folder):
            return {
                folder / name: identity
                for name, identity in remote_files(folder).items()
                if STORED_NAME.fullmatch(name)
            }
        return {
            path: file_identity(path) for path in sorted(folder.glob("*.parquet")) if STORED_NAME.fullmatch(path.name)
        }

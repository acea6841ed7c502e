"""A dataset's folder while it is being written: what it already holds, and the final swap."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, Self

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.manifest import MANIFEST_NAME, ShardEntry, ShardManifest, dataset_version
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.sources import Rejection, Split
from intempo.model.saving import PARTIAL_SUFFIX
from intempo.tasks.storage.cache import Memo, local_side
from intempo.tasks.storage.datasets import load_manifest, load_midi_manifest
from intempo.tasks.storage.files import file_identity, json_lines, move, remote_files, remove, write_atomically
from intempo.tasks.storage.locations import is_remote
from intempo.tasks.storage.locks import exclusive, is_vacant
from intempo.tasks.storage.outputs import FolderOutputs
from intempo.tasks.storage.shards import STORED_NAME, ClipLocation, StoredFile, describe, summed

WORK_FOLDER = ".intempo"
CARD_NAME, REPORT_NAME, REJECTED_NAME = "README.md", "report.html", "rejected.jsonl"
Origin = Literal["build", "import", "midi build"]
_RETIRED = "retired"


def previous_manifest(root: Path, origin: Origin) -> Any:
    """Return the manifest of the dataset in `root`, or None if there is none. Any other content is refused."""
    if not root.exists():
        return None
    if not root.is_dir():
        raise InputError(f"{root} is a file; the output must be a folder")
    if not (root / MANIFEST_NAME).exists():
        if not (root / WORK_FOLDER).is_dir() and not is_vacant(root):
            raise InputError(f"{root} is not empty and is not an intempo dataset; choose another folder")
        return None
    if origin == "midi build":
        return load_midi_manifest(root)
    if (manifest := load_manifest(root)).origin != origin:
        raise InputError(f"{root} holds a dataset made by 'intempo {manifest.origin}'; choose another folder")
    return manifest


def check_publishable(root: Path, origin: Origin, overwrite: bool) -> Any:
    """Raise if publishing would lose a file or an edit, and return any earlier manifest. An edited card is kept."""
    FolderOutputs(root, overwrite).check([REJECTED_NAME, REPORT_NAME])
    return previous_manifest(root, origin)


class ShardStore:
    """An audio or MIDI dataset's folder, locked while a build adds shards to it and then publishes them."""

    def __init__(self, root: Path, origin: Origin, overwrite: bool) -> None:
        self.root, self.origin, self._overwrite = root.absolute(), origin, overwrite
        self.data = self.root / "data"
        self.store = self.root / WORK_FOLDER / "store"
        self.published: list[list[str]] = []  # the clips of each shard that the manifest lists
        self._clips: dict[str, ClipLocation] = {}
        self._shards: dict[str, StoredFile] = {}

    def __enter__(self) -> Self:
        check_publishable(self.root, self.origin, self._overwrite)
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

    @staticmethod
    def manifest_fields(
        shards: list[StoredFile], subsets: Iterable[str], membership: dict[Split, list[str]], rejected: int
    ) -> dict[str, Any]:
        """Return what every manifest says of its shards and sources."""
        shards = sorted(shards, key=lambda shard: shard.path.name)
        rows = summed(shard.counts for shard in shards)["subset"]
        return {
            "dataset_version": dataset_version(shard.sha256 for shard in shards),
            "sources": len(set().union(*membership.values())),
            "rejected": rejected,
            "rows": {subset: rows[subset] for subset in subsets},
            "shards": [
                ShardEntry(path=f"data/{s.path.name}", rows=s.rows, bytes=s.bytes, sha256=s.sha256) for s in shards
            ],
            "membership": membership,
        }

    def publish(
        self, manifest: ShardManifest, shards: list[StoredFile], rejections: list[Rejection], pages: dict[str, str]
    ) -> list[str]:
        """Put the shards and pages in place, and the manifest last. Return notes for the user."""
        outputs, notes = FolderOutputs(self.root, self._overwrite), []
        pages = pages | {REJECTED_NAME: json_lines(map(asdict, sorted(rejections, key=lambda each: each.row)))}
        if not self._overwrite and outputs.edited([CARD_NAME]) and CARD_NAME in pages:
            del pages[CARD_NAME]
            notes.append(
                f"Kept your edited {self.root / CARD_NAME}, whose counts and splits may be out of date; "
                "--overwrite writes a new one."
            )
        outputs.check(pages)
        self._swap_in(shards)
        outputs.write(pages).report(notes.append)
        write_atomically(self.root / MANIFEST_NAME, manifest.model_dump_json(indent=1) + "\n")
        for path in self._stored_in(self.store):
            remove(path)
        return notes

    def _swap_in(self, shards: list[StoredFile]) -> None:
        """Make `data/` hold these shards. Old ones leave first, so no row is ever there twice."""
        staying = {shard.path for shard in shards}
        for path in self._stored_in(self.data).keys() - staying:
            # Under another name: a damaged shard has the same one as its replacement.
            move(path, self.store / f"{_RETIRED}-{path.name.rpartition('-')[2]}")
        for shard in shards:
            if shard.path != (path := self.data / shard.path.name):
                move(shard.path, path)
                self._remember(replace(shard, path=path))

    @staticmethod
    def _stored_in(folder: Path) -> dict[Path, list[Any]]:
        """Return the identity of each stored file in a folder."""
        if is_remote(folder):
            return {
                folder / name: identity
                for name, identity in remote_files(folder).items()
                if STORED_NAME.fullmatch(name)
            }
        return {
            path: file_identity(path) for path in sorted(folder.glob("*.parquet")) if STORED_NAME.fullmatch(path.name)
        }

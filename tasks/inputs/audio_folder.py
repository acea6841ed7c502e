"""List a folder's tracks, and find the file that a row names without ever leaving the folder."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from intempo.data_contracts.errors import InputError, UnusableAudioError
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.model_configs import MODEL_CONFIG_NAME
from intempo.data_contracts.settings.midi import MIDI_MODEL_NAME
from intempo.data_contracts.sources import Span
from intempo.tasks.storage.files import file_identity, remote_files
from intempo.tasks.storage.locations import is_remote

AUDIO_SUFFIXES = {
    *(".wav", ".wave", ".w64", ".rf64", ".aif", ".aiff", ".aifc", ".au", ".caf", ".flac", ".wv", ".ape"),
    *(".mp3", ".mp2", ".m4a", ".m4b", ".mp4", ".aac", ".ogg", ".oga", ".opus", ".webm", ".mka", ".mkv", ".mov", ".wma"),
    *MIDI_SUFFIXES,
}
_COMPANION_SUFFIXES = {
    f".{suffix}"
    for kind in (
        "jpg jpeg png gif bmp tif tiff webp heic svg ico psd",
        "txt md rst rtf pdf doc docx odt htm html nfo log url ini cfg toml yaml yml xml py ipynb sh",
        "csv tsv json jsonl ndjson parquet pq xls xlsx xlsm xlsb ods numbers db sqlite npy npz pkl pt h5 safetensors",
        "m3u m3u8 pls xspf wpl cue md5 sha256 sfv ffp accurip",
        "beats chords key bpm lab jams lrc srt vtt mscz mxl musicxml",
        "als asd alp flp rpp rpp-bak reapeaks aup aup3 cpr ptx sesx pkf sfk sf2 sfz",
        "part ytdl",  # downloads that have not finished
    )
    for suffix in kind.split()
}
_COMPANION_NAMES = {"readme", "license", "licence", "copying"}
_OUR_MARKS = (".intempo", MODEL_CONFIG_NAME, MIDI_MODEL_NAME)
_HIDDEN = re.compile(r"\.(?!\.|\d+ )")  # but not "...And Justice for All" or ".38 Special"
_ESCAPED_BYTE = re.compile(r"\\udc[89a-f][0-9a-f]")


def may_hold_audio(name: str) -> bool:
    """Return whether a file is anything but a picture, a text, a table or another known companion of audio."""
    path = PurePosixPath(name.lower())
    return path.suffix not in _COMPANION_SUFFIXES and path.name not in _COMPANION_NAMES


def check_track(path: Path) -> None:
    """Refuse a track that `AudioFolder` lists but that nothing can open."""
    if is_remote(path):
        if "::" in path.path:  # type: ignore[attr-defined]
            raise UnusableAudioError("unreadable", f"fsspec cannot open a name with '::'; rename {path.name}")
    elif not os.path.lexists(path):
        if _ESCAPED_BYTE.search(str(path)):  # it is listed in a form that can be printed and saved
            raise UnusableAudioError("unreadable", f"the name {path} is not UTF-8; rename it")
    elif not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises where access is denied)
        raise UnusableAudioError("missing", f"{path.name} is a broken link, a closed folder or not a file")


class AudioFolder:
    """A name may lack its extension or its subfolder, or differ in letter case, while only one file fits.

    `suffixes` limits the tracks to one kind of file. `named` holds the names in a table's rows, so that a row
    whose file is absent is not given another row's.
    """

    def __init__(self, root: Path, suffixes: Collection[str] | None = None, named: Iterable[str] = ()) -> None:
        if not root.is_dir():
            raise InputError(f"the folder {root} does not exist")
        self.root = root if is_remote(root) else Path(os.path.abspath(root))  # noqa: PTH100 (links inside stay inside)
        self._listed = remote_files(root) if is_remote(root) else {}
        self._files: set[str] = set()
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        self._aliases: tuple[str, ...] = ()  # links to folders that are in this one anyway
        tracks, others, our_folders = [], [], set()
        for name in map(_printable, sorted(self._listed) or self._walk()):
            parts, suffix = name.split("/"), PurePosixPath(name).suffix
            if marked := next((depth for depth, part in enumerate(parts) if part.startswith(_OUR_MARKS)), 0):
                our_folders.add("/".join(parts[:marked]) + "/")
            if not any(map(_HIDDEN.match, parts[:-1])):
                self._files.add(name)
            if name.startswith(self._aliases):
                continue
            is_wanted = may_hold_audio(name) if suffixes is None else suffix.lower() in suffixes
            if not is_wanted or any(map(_HIDDEN.match, parts)):
                others.append(name)
                continue
            tracks.append(name)
            for depth in range(len(parts)):
                ending = "/".join(parts[depth:])
                for spelling in {ending, ending.removesuffix(suffix)}:
                    self._by_ending[_folded(spelling)].append(name)
        ours = tuple(our_folders)  # such as a model's, with its samples
        self.audio_files = [name for name in tracks if PurePosixPath(name).suffix.lower() in AUDIO_SUFFIXES]
        self.tracks = [name for name in tracks if not name.startswith(ours)]  # each is to be decoded or rejected
        self.passed_over = [name for name in others if not name.startswith(ours + _OUR_MARKS)]
        self._claims: dict[str, tuple[int, str]] = {}  # by file, the name that fits it best
        for name in named:
            with suppress(UnusableAudioError):
                file, looseness = self._match(name, None)
                self._claims[file] = min(self._claims.get(file, (looseness, name)), (looseness, name))

    def _walk(self) -> Iterator[str]:
        """Yield the name of each file, and of each folder that is hidden or cannot be entered."""
        visited = set()
        failures: list[OSError] = []
        walk = () if is_remote(self.root) else os.walk(self.root, onerror=failures.append, followlinks=True)
        for folder, subfolders, names in walk:
            real, prefix = (
                Path(folder).resolve(),
                f"{Path(folder).relative_to(self.root).as_posix()}/".removeprefix("./"),
            )
            if Path(folder).is_symlink() and prefix:
                if any(real == above.resolve() for above in Path(folder).parents):  # it loops
                    subfolders.clear()
                    continue
                if real in visited or real.is_relative_to(self.root.resolve()):
                    self._aliases += (prefix,)
            visited.add(real)
            hidden = [f"{name}/" for name in subfolders if _HIDDEN.match(name)]
            subfolders[:] = sorted(name for name in subfolders if not _HIDDEN.match(name))
            yield from (prefix + name for name in (*sorted(names), *hidden))
        yield from (self.name_of(Path(failure.filename)) for failure in failures)

    def name_of(self, path: Path) -> str:
        return str(path).removeprefix(str(self.root)).lstrip("/")

    def companion(self, track: Path, suffixes: Iterable[str]) -> Path | None:
        """Return the file beside a track that has its name, with or without its extension, and one of the suffixes."""
        name = self.name_of(track)
        stems = (name, name.removesuffix(track.suffix))
        names = (stem + spelling for stem in stems for suffix in suffixes for spelling in (suffix, suffix.upper()))
        return next((self.root / each for each in names if each in self._files), None)

    def holds(self, path: Path) -> bool:
        return is_remote(path) or os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises where access is denied)

    def identity(self, path: Path) -> list[Any]:
        return self._listed.get(self.name_of(path)) or (file_identity(path) if self.holds(path) else [str(path)])

    def find(self, name: str, span: Span | None = None) -> Path:
        file, looseness = self._match(name, span)
        closest, owner = self._claims.get(file, (looseness, name))
        if closest < looseness:
            raise UnusableAudioError("missing", f"no file for {name} but {file}, which the row for {owner} has")
        check_track(self.root / file)
        return self.root / file

    def _match(self, name: str, span: Span | None) -> tuple[str, int]:
        """Return the file that a name means, and how loosely the name fits it: 0 if it spells the file's path."""
        if ".." in PurePosixPath(name).parts:
            raise UnusableAudioError("outside_folder", f"{name} leaves the audio folder")
        if name in self._files:
            return name, 0
        for candidate in self._candidates(name, span):
            matches = self._by_ending.get(_folded(candidate), [])
            first_rank = min(map(_rank, matches), default=0)
            matches = [match for match in matches if _rank(match) == first_rank]
            exact = [match for match in matches if candidate in (match, match.rpartition(".")[0])]
            if len(exact or matches) == 1:
                (file,) = exact or matches
                is_altered = candidate != name and not PureWindowsPath(name).root
                return file, file.count("/") - candidate.count("/") + is_altered + (not exact)
            if matches:
                raise UnusableAudioError("ambiguous", f"{name} could be {' or '.join(matches[:3])}")
        raise UnusableAudioError("missing", f"no file for {name} in the folder")

    def _candidates(self, name: str, span: Span | None) -> list[str]:
        parts = PurePosixPath(name).parts
        candidates = [name]
        if span:  # how the usual MusicCaps downloaders name clips
            start, end = f"{span.start:g}", f"{span.end:g}"
            candidates = [f"{name}_{start}_{end}", f"[{name}]-[{start}-{end}]", f"{name}_{start}", name, f"Y{name}"]
        # A path from another machine or folder counts from where it passes through a folder of the same name.
        own = _folded(self.root.name)
        candidates += ["/".join(parts[i + 1 :]) for i, part in enumerate(parts[:-1]) if _folded(part) == own]
        return candidates


def _rank(name: str) -> int:
    """Order files of one name: a recording, then a score, then a file of any other kind."""
    suffix = PurePosixPath(name).suffix.lower()
    return 1 if suffix in MIDI_SUFFIXES else 0 if suffix in AUDIO_SUFFIXES else 2


def _printable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

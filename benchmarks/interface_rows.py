"""The rows of benchmarks/interfaces.py: each feature, and what it is given."""

import csv
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

PROMPT = "A brisk tango for accordion and violin, in G minor at 132 BPM."
SECTIONS = "Intro: | Gm | D7 |\nVerse: | Gm | Cm | D7 | Gm |\nChorus: | Cm | Gm | D7 | Gm |\n"
FEW_STEPS = {"steps": 5}


class Inputs(NamedTuple):
    """The inputs of one size. Each is made when a row first asks for it, outside its time."""

    data: Path
    model: Path
    midi_model: Path
    work: Path
    is_large: bool
    address: str  # of a local server of `work`
    made_by: Callable[[str], Path]  # gives what another row's command wrote

    def sized(self, small: Any, large: Any) -> Any:
        return large if self.is_large else small

    def some(self, folder: str, pattern: str, few: int, many: int | None = None) -> Path:
        if not (chosen := self.work / f"{Path(folder).name}-{few}").exists():
            chosen.mkdir()
            for path in sorted((self.data / folder).glob(pattern))[: self.sized(few, many)]:
                shutil.copy(path, chosen / f"{path.stem.replace('.', '-')}{path.suffix}")
        return chosen

    @property
    def tracks(self) -> Path:
        return self.some("gtzan", "*.flac", 1)

    def catalogue(self, few: int = 10) -> dict[str, Any]:
        audio = self.some("musiccaps/audio", "*.wav", few)
        return {"captions": self.data / "musiccaps/musiccaps-public.csv", "audio": audio}

    @property
    def downloads(self) -> dict[str, Any]:
        with (table := self.work / "wanted.csv").open("w", newline="") as file:
            rows = [(path.stem, 10, 20, "Music") for path in self.tracks.iterdir()]
            csv.writer(file).writerows([("ytid", "start_s", "end_s", "caption"), *rows])
        return {"captions": table, "url": f"{self.address}/{self.work.name}/{self.tracks.name}/{{id}}.flac"}

    @property
    def piece(self) -> dict[str, Any]:
        return {"prompt": PROMPT, "duration": self.sized(10, 180)}

    @property
    def song(self) -> dict[str, Any]:
        (chart := self.work / "chart.txt").write_text(SECTIONS + "Verse\nChorus\n" * self.sized(0, 11))
        return {"prompt": PROMPT, "chart": chart}

    @property
    def midi_file(self) -> Path:
        files = sorted((self.data / "midi/freedoom").glob("*.mid"), key=lambda path: path.stat().st_size)
        return files[self.sized(len(files) // 4, -1)]


class Row(NamedTuple):
    name: str  # the command, then after a comma any variant of it
    sizes: str  # of the small input, and of the large one if there is any
    arguments: Callable[[Inputs], dict[str, Any]]  # those in `config` have no option, and go in a file
    out: str | None = ""  # the suffix of what it writes, or None
    deployment: str | None = None
    has_large: bool = True

    @property
    def command(self) -> str:
        return self.name.partition(",")[0]


def _dataset(given: Inputs) -> dict[str, Any]:
    return {"dataset": given.made_by("build")}


def _midi_dataset(given: Inputs) -> dict[str, Any]:
    return {"dataset": given.made_by("midi build")}


def _editing_midi(given: Inputs) -> dict[str, Any]:
    return {"prompt": "Add a flute.", "model": given.midi_model, "midi": given.midi_file, "infill": [4, 12]}


_DATASETS, _LENGTHS = "those two datasets", "10, 180 s"
ROWS = [
    Row("plan", _LENGTHS, lambda given: given.piece, None),
    Row("plan, a song", "10, 98 bars", lambda given: given.song, None),
    Row("sketch", _LENGTHS, lambda given: given.piece, ".flac"),
    Row("sketch, a song as MIDI", "10, 98 bars", lambda given: given.song, ".mid"),
    Row("generate", _LENGTHS, lambda given: given.piece | {"model": given.model}, ".wav", "generate-music"),
    Row("generate, a song", "10, 98 bars", lambda given: given.song | {"model": given.model}, ".wav"),
    Row(
        "generate, a loop",
        "4, 32 bars",
        lambda given: {"prompt": PROMPT, "model": given.model, "bars": given.sized(4, 32), "loop": True},
        ".wav",
    ),
    Row(
        "generate, repainting 4 s",
        _LENGTHS,
        lambda given: {"prompt": PROMPT, "model": given.model, "audio": given.made_by("generate"), "repaint": [4, 8]},
        ".wav",
    ),
    Row(
        "generate, best of 4",
        "10 s",
        lambda given: given.piece | {"model": given.model, "best_of": 4},
        ".wav",
        has_large=False,
    ),
    Row("analyze", "1, 40 files of 30 s", lambda given: {"files": sorted(given.tracks.iterdir())}, None),
    Row("fetch", "1, 40 clips, from loopback", lambda given: given.downloads, "", "fetch-audio"),
    Row("starter", "8, 48 clips", lambda given: {"size": given.sized(8, 48)}),
    Row("caption", "1, 40 tracks", lambda given: {"audio": given.tracks}, "", "caption-music"),
    Row("build", "10, 48 clips", Inputs.catalogue, "", "build-musicbench"),
    Row("verify", _DATASETS, _dataset, None, "verify-dataset"),
    Row("export", _DATASETS, _dataset, "", "export-dataset"),
    Row("import", _DATASETS, lambda given: {"folder": given.made_by("export")}, "", "import-dataset"),
    Row("push", f"{_DATASETS}, to a mock hub", lambda given: {"folder": given.made_by("build")}, None),
    Row("train", "5, 60 steps", lambda given: _dataset(given) | {"steps": given.sized(5, 60)}, "", "train-model"),
    Row(
        "train-predictors",
        "1, 6 steps",
        lambda given: _dataset(given) | {"steps": given.sized(1, 6)},
        "",
        "train-predictors",
    ),
    Row(
        "evaluate",
        _DATASETS,
        lambda given: _dataset(given) | {"model": given.model, "control_only": True},
        "",
        "evaluate-model",
    ),
    Row(
        "build-and-train",
        "10 clips, 5 steps",
        lambda given: given.catalogue() | {"config": {"train": FEW_STEPS, "evaluate": {"control_only": True}}},
        "",
        "build-and-train",
        has_large=False,
    ),
    Row(
        "retrain",
        "14 clips, 5 steps",
        lambda given: given.catalogue(14) | {"config": {"train": FEW_STEPS}},
        "",
        "retrain-model",
        has_large=False,
    ),
    Row(
        "rollback", "that folder", lambda given: {"folder": given.made_by("retrain"), "to": "1"}, None, has_large=False
    ),
    Row("demo", "12 clips, 5 steps", lambda _: {"clips": 12} | FEW_STEPS, has_large=False),
    Row(
        "midi build",
        "10, 112 files",
        lambda given: {"midi": given.some("midi/freedoom", "*.mid", 10)},
        "",
        "build-midi",
    ),
    Row("midi cluster", _DATASETS, _midi_dataset, None),
    Row(
        "midi train",
        "5, 60 steps",
        lambda given: _midi_dataset(given) | {"steps": given.sized(5, 60)},
        "",
        "train-midi",
    ),
    Row("midi generate", _LENGTHS, lambda given: given.piece | {"model": given.midi_model}, ".mid", "generate-midi"),
    Row("midi generate, infilling 8 s", "a short, a long file", _editing_midi, ".mid"),
    Row(
        "midi generate, accompanying 8 s",
        "a short, a long file",
        lambda given: _editing_midi(given) | {"accompany": True},
        ".mid",
    ),
    Row(
        "midi evaluate",
        "1, 8 prompts",
        lambda given: {
            "model": given.midi_model,
            "dataset": given.midi_model.parent / "dataset",
            "prompts": given.sized(1, 8),
        },
        "",
        "evaluate-midi",
    ),
    Row("midi demo", "12 pieces, 5 steps", lambda _: {"pieces": 12} | FEW_STEPS, has_large=False),
    Row("studio", "until it listens", lambda given: _dataset(given) | {"model": given.model}, has_large=False),
    Row("serve", "until it listens", lambda _: {}, None, has_large=False),
]

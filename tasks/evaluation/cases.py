"""What is evaluated: prompts, with the real or generated audio that goes with them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError, UnusableAudioError
from intempo.data_contracts.features import Features
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.evaluation import EvaluationSettings
from intempo.tasks.audio.decoding import decode
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.inputs.captions_table import FILE_COLUMN, plain_text, relative_name
from intempo.tasks.inputs.table import read_table
from intempo.tasks.storage.datasets import load_manifest
from intempo.tasks.storage.files import open_parquet, write_atomically

REAL = "real audio"
_REFERENCE_CLIPS = 150
_PROMPT_COLUMNS = {"file": FILE_COLUMN, "prompt": ("prompt", "caption", "text", "description")}


@dataclass(frozen=True)
class Take:
    """One system's answer to one prompt. Systems are joined on `id`, never by position."""

    id: str
    prompt: str
    path: Path | None  # None where the system refused the prompt
    timing: Features | None = None  # the beats and chords that it was to follow, where known
    duration: float = 0.0
    error: str | None = None


Systems = dict[str, list[Take]]


def real_takes(dataset: Path, settings: EvaluationSettings, folder: Path, left_out: Collection[str] = ()) -> list[Take]:
    """Write a split's clips into `folder`, and return them as takes."""
    shards = load_manifest(dataset).shard_paths(dataset, settings.split)
    if not shards:
        raise InputError(f"{dataset} has no {settings.split} rows")
    takes = []
    for shard, row in _drawn_rows(shards, settings.split, settings.max_clips, left_out):
        path = folder / f"{digest(shard.name, row['id'])}.flac"
        if not path.exists():
            write_atomically(path, row["audio"]["bytes"])
        takes.append(Take(row["id"], row["caption"], path, Features.from_record(row), row["duration"]))
    return sorted(takes, key=lambda take: digest(take.id))


def reference_clips(dataset: Path) -> Iterator[Audio]:
    """Yield the training clips that sound is compared with. They are always the same, and none is a variant."""
    for _, row in _drawn_rows(load_manifest(dataset).shard_paths(dataset, "train"), "train_a", _REFERENCE_CLIPS):
        yield decode(row["audio"]["bytes"])


def _drawn_rows(
    shards: list[Path], subset: str, count: int | None, left_out: Collection[str] = ()
) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield a subset's rows whose ids hash lowest, each with its shard. Only their row groups are read whole."""
    rows = (row for shard in shards for row in open_parquet(shard).read(["id", "source_id", "subset"]).to_pylist())
    ids = (row["id"] for row in rows if row["subset"] == subset and row["source_id"] not in left_out)
    chosen = set(sorted(ids, key=digest)[:count])
    for shard in shards:
        with open_parquet(shard) as file:
            for group in range(file.num_row_groups):
                if not chosen.isdisjoint(file.read_row_group(group, ["id"])["id"].to_pylist()):
                    yield from ((shard, row) for row in file.read_row_group(group).to_pylist() if row["id"] in chosen)


def listed_takes(prompts: Path, audio: Path, settings: EvaluationSettings) -> list[Take]:
    """Return the takes that a table lists. A missing file stops the run, as leaving it out would flatter the system."""
    rows = read_table(prompts, _PROMPT_COLUMNS, required=[("file",), ("prompt",)])
    folder = AudioFolder(audio, named=[relative_name(cells["file"]) for _, cells in rows])
    takes: dict[str, Take] = {}
    for number, cells in rows:
        name = relative_name(cells["file"])
        try:
            path = folder.find(name)
        except UnusableAudioError as error:
            raise InputError(f"{prompts}, row {number}: {error} {audio}") from None
        if name in takes or not cells["prompt"]:
            raise InputError(
                f"{prompts}, row {number}: {name} " + ("is listed twice" if name in takes else "has no prompt")
            )
        takes[name] = Take(name, plain_text(cells["prompt"]), path)
    return list(takes.values())[: settings.max_clips]

"""What is evaluated: prompts, with the real or generated audio that goes with them."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from intempo.data_contracts.errors import InputError, UnusableAudioError
from intempo.data_contracts.features import Features
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.evaluation import EvaluationSettings
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.inputs.captions_table import FILE_COLUMN, plain_text, relative_name
from intempo.tasks.inputs.table import read_table
from intempo.tasks.storage.datasets import load_manifest
from intempo.tasks.storage.files import open_parquet, write_atomically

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


def real_takes(dataset: Path, settings: EvaluationSettings, folder: Path, left_out: Collection[str] = ()) -> list[Take]:
    """Write a split's clips into `folder`, and return them as takes."""
    manifest = load_manifest(dataset)
    shards = manifest.shard_paths(dataset, settings.split)
    if not shards:
        raise InputError(f"{dataset} has no {settings.split} rows")
    rows = (row for shard in shards for row in open_parquet(shard).read(["id", "source_id"]).to_pylist())
    ids = sorted((row["id"] for row in rows if row["source_id"] not in left_out), key=digest)
    chosen = set(ids[: settings.max_clips])
    takes = []
    for shard in shards:
        for row in open_parquet(shard).read().to_pylist():
            if row["id"] in chosen:
                path = folder / f"{digest(shard.name, row['id'])}.flac"
                if not path.exists():
                    write_atomically(path, row["audio"]["bytes"])
                takes.append(Take(row["id"], row["caption"], path, Features.from_record(row), row["duration"]))
    return sorted(takes, key=lambda take: digest(take.id))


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

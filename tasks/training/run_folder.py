"""The folder that a run trains into."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.model_configs import MODEL_CONFIG_NAME
from intempo.data_contracts.settings.midi import MIDI_MODEL_NAME
from intempo.data_contracts.settings.training import LoopSettings
from intempo.model.saving import PARTIAL_SUFFIX
from intempo.tasks.storage.files import write_atomically
from intempo.tasks.storage.locations import is_remote, location
from intempo.tasks.storage.locks import exclusive, is_vacant
from intempo.tasks.storage.mirrors import Mirror

WORK_FOLDER = "training"
LOG_NAME = "log.jsonl"
CHECKPOINT_PATTERN = "**/checkpoint.safetensors"
# A run may go on with these changed.
_ADJUSTABLE = {"steps", "checkpoint_every", "device", "precision", "processes", "loader_workers"}
_ADJUSTABLE |= {"batch_size", "accumulation", "crop_frames"}
# What each part leaves when it is finished, and which other part may share its folder.
_RESULTS = {"denoiser": MODEL_CONFIG_NAME, "predictors": "predictors/*/*.safetensors", "midi": MIDI_MODEL_NAME}
_COMPANIONS = {"denoiser": "predictors", "predictors": "denoiser", "midi": "midi"}


class TrainingFolder(NamedTuple):
    mirror: Mirror
    part: str

    @property
    def model(self) -> Path:
        return self.mirror.local

    @property
    def work(self) -> Path:
        return self.model / WORK_FOLDER / self.part


def is_follower() -> bool:
    """Return whether a launcher started this process as any rank but the first. Such a rank saves no model."""
    return os.environ.get("RANK", "0") != "0"


@contextmanager
def training_folder(out: Path, part: str, dataset_version: str, settings: LoopSettings) -> Iterator[TrainingFolder]:
    """Lock and yield the folder for training `part`, refusing one that holds another run's work."""
    if "RANK" in os.environ and is_remote(out):
        raise InputError("processes from a launcher resume from one checkpoint, so they need a shared file system")
    if is_follower():
        yield TrainingFolder(Mirror(out), part)
        return
    if (start := getattr(settings, "init_from", None)) and location(start).resolve() == out.resolve():
        raise InputError("a model cannot be fine-tuned into its own folder")
    kin = (part, _COMPANIONS[part])
    if not is_vacant(out) and not any(
        any(out.glob(_RESULTS[each])) or (out / WORK_FOLDER / each).is_dir() for each in kin
    ):
        raise InputError(f"{out} is not empty and is not an intempo model of this kind; choose another folder")
    is_taken = any(out.glob(_RESULTS[part]))
    if is_taken and not (out / WORK_FOLDER / part / "run.json").is_file():
        raise InputError(f"{out} already holds a finished {part} model; choose another folder")

    with exclusive(out / WORK_FOLDER / part, f"another run is training into {out}"):
        folder = TrainingFolder(Mirror(out), part)
        folder.mirror.pull()
        work, record = folder.work, folder.work / "run.json"
        run = {"dataset": dataset_version, **settings.model_dump(mode="json", exclude=_ADJUSTABLE)}
        reached = 0
        if record.is_file() and (is_taken or any(work.glob(CHECKPOINT_PATTERN))):
            earlier = json.loads(record.read_bytes())
            if changed := [name for name in run if name in earlier and earlier[name] != run[name]]:
                raise InputError(
                    f"{out} holds a run with another {changed[0]}; choose another folder, "
                    f"with --init-from {out} to start from that model"
                )
            if is_taken:  # without its checkpoint the run starts again, and a shorter one must not replace the model
                logged = (json.loads(log.read_bytes().splitlines()[-1])["step"] for log in work.rglob(LOG_NAME))
                reached = max([earlier.get("reached", 0), *logged])
        if settings.steps < reached:
            raise InputError(f"{out} is already at step {reached:,}; ask for more steps, or use another folder")
        write_atomically(record, json.dumps(run | {"reached": reached}, indent=1))
        for path in work.glob(f"**/.*{PARTIAL_SUFFIX}"):
            path.unlink()
        yield folder
        folder.mirror.push()

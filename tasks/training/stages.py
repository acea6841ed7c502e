"""The training stages, with their progress, curves and samples."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.manifest import StoredDataset
from intempo.data_contracts.settings.training import PredictorSettings, TrainSettings
from intempo.model.devices import briefly_on, pick_device
from intempo.model.pipeline import MusicPipeline
from intempo.model.saving import saving
from intempo.model.training.loop import Callbacks, Log
from intempo.model.training.run import DiffusionRun
from intempo.tasks.audio.encoding import encode
from intempo.tasks.reports.pictures import loss_curves
from intempo.tasks.reports.rendering import render
from intempo.tasks.runtime.progress import Progress, counting_to
from intempo.tasks.storage.cache import cache_folder
from intempo.tasks.storage.files import write_atomically
from intempo.tasks.training.run_folder import LOG_NAME, TrainingFolder

REPORT_NAME = "report.html"


def train_denoiser(
    dataset: StoredDataset,
    validating: Collection[str],
    sung: Mapping[str, str],
    settings: TrainSettings,
    folder: TrainingFolder,
    progress: Progress,
) -> Log | None:
    run = DiffusionRun(dataset, settings, cache_folder() / "encoded", sung)
    if shards := run.unencoded():
        with progress("encode", len(shards), "shard") as advance:
            run.encode(shards, lambda: advance(1))

    def write_samples(step: int) -> list[str]:
        with briefly_on(pick_device(settings.device), run.model.text_encoder, run.model.codec):
            for number, plan in enumerate(run.sample_plans, 1):
                with suppress(InputError):  # more chords than MuNet takes
                    music = MusicPipeline(run.model)(plan, seed=number, sketch=0)  # the network alone
                    write_atomically(
                        _sample_path(folder.work, step, number), encode(music.audios[0], music.sample_rate)
                    )
        return [plan.text for plan in run.sample_plans]

    with reporting(progress, "train", settings.steps, folder, write_samples) as callbacks:
        return run.train(validating, folder.model, folder.work, callbacks)


def train_predictor(
    name: Literal["beats", "chords"],
    dataset: StoredDataset,
    validating: Collection[str],
    settings: PredictorSettings,
    folder: TrainingFolder,
    progress: Progress,
) -> Log | None:
    from intempo.model.training import predictors

    with reporting(progress, f"train {name}", settings.steps, folder) as callbacks:
        return predictors.train_predictor(name, dataset, validating, settings, folder.model, folder.work, callbacks)


@contextmanager
def reporting(
    progress: Progress,
    stage: str,
    steps: int,
    folder: TrainingFolder,
    write_samples: Callable[[int], list[str]] = lambda step: [],
) -> Iterator[Callbacks]:
    """Yield callbacks that show progress and write the report. `write_samples` returns its samples' captions."""

    def on_checkpoint(log: Log) -> None:
        with saving(folder.work):
            write_report(folder.work, log, write_samples(int(log[-1]["step"])))
        folder.mirror.push()

    with progress(stage, steps, "step") as advance:
        yield Callbacks(counting_to(advance), on_checkpoint)


def write_report(work: Path, log: Log, captions: list[str]) -> None:
    """Write the log, and a report that holds its plot and the latest samples, so that it can be copied alone."""
    step = int(log[-1]["step"])
    paths = (_sample_path(work, step, number) for number in range(1, len(captions) + 1))
    samples = [(caption, path.read_bytes()) for caption, path in zip(captions, paths, strict=True) if path.exists()]
    write_atomically(work / LOG_NAME, "".join(json.dumps(entry) + "\n" for entry in log))
    write_atomically(work / REPORT_NAME, render("training.html", log=log, plot=loss_curves(log), samples=samples))


def _sample_path(work: Path, step: int, number: int) -> Path:
    return work / "samples" / f"step-{step:06}-{number}.flac"

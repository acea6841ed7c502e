"""Train a model, or its predictors, on a dataset. A rerun goes on from the last checkpoint."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from intempo.data_contracts.augmentation import Augmentation
from intempo.data_contracts.manifest import StoredDataset
from intempo.data_contracts.model_configs import MODEL_CONFIG_NAME
from intempo.data_contracts.recordings import Edition
from intempo.data_contracts.settings.parameters import PredictorParameters, TrainParameters
from intempo.data_contracts.settings.training import LoopSettings, PredictorSettings, TrainSettings
from intempo.model.layout import check_training_rate, takes_lyrics
from intempo.model.training.loop import Log, kept_loss
from intempo.model.training.rows import training_shards
from intempo.tasks.exchange.lyrics import lyrics_of_clip
from intempo.tasks.recordings.audio_fingerprint import matching_pairs
from intempo.tasks.recordings.lineage import inherited_editions, record_training, trained_on, validating_sources
from intempo.tasks.recordings.stored import dataset_editions
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.datasets import open_dataset
from intempo.tasks.storage.locations import location
from intempo.tasks.storage.mirrors import local_model
from intempo.tasks.training.processes import in_processes
from intempo.tasks.training.run_folder import WORK_FOLDER, TrainingFolder, is_follower, training_folder
from intempo.tasks.training.stages import REPORT_NAME, train_denoiser, train_predictor


@dataclass(frozen=True)
class TrainSummary:
    out: str
    report: str
    steps: int
    first_validation_loss: float
    validation_loss: float

    def __str__(self) -> str:
        losses = f"{self.first_validation_loss:.4f} to {self.validation_loss:.4f}"
        return (
            f"{self.steps:,} steps took the validation loss from {losses}.\nModel:   {self.out}\nReport:  {self.report}"
        )


def train_model(runner: Runner, parameters: TrainParameters) -> TrainSummary:
    settings, out = parameters.settings_of(TrainSettings), location(parameters.out)
    dataset = open_dataset(location(parameters.dataset))
    if start := settings.init_from and local_model(settings.init_from):
        check_training_rate(start, dataset.manifest.settings["sample_rate"])
    with training_folder(out, "denoiser", dataset.manifest.dataset_version, settings) as folder:
        settings = settings.model_copy(update={"init_from": start, "codec": local_model(settings.codec)})
        validating = _note_lineage(runner, dataset, folder, inherited_editions(start))
        sung = _sung_rows(runner, dataset) if start and takes_lyrics(start) else {}
        train = partial(train_denoiser, dataset, validating, sung, settings, folder)
        log = runner.run("train", out, in_processes, train, settings, runner)
    return summarise_training(runner, "denoiser", out, log, settings)


def train_predictors(runner: Runner, parameters: PredictorParameters) -> dict[str, TrainSummary]:
    settings, out = parameters.settings_of(PredictorSettings), location(parameters.out)
    dataset, summaries = open_dataset(location(parameters.dataset)), {}
    with training_folder(out, "predictors", dataset.manifest.dataset_version, settings) as folder:
        beside = trained_on(folder.model) if (folder.model / MODEL_CONFIG_NAME).exists() else []
        validating = _note_lineage(runner, dataset, folder, [], beside)
        for name in ("beats", "chords"):
            part = folder._replace(part=f"predictors/{name}")
            train = partial(train_predictor, name, dataset, validating, settings, part)
            log = runner.run("train", f"the predictor of {name}", in_processes, train, settings, runner)
            summaries[name] = summarise_training(runner, part.part, out, log, settings)
    return summaries


def _sung_rows(runner: Runner, dataset: StoredDataset) -> dict[str, str]:
    """Return the words in each row that has singing, by id. They are empty where they cannot be told."""
    rows = []
    for shard in training_shards(dataset):
        with dataset.open_shard(shard) as file:
            if "lyrics" in file.schema_arrow.names:
                columns = ["id", "source_id", "clip", "offset", "duration", "augmentation", "volume_ramp", "lyrics"]
                rows += [row for row in file.read(columns).to_pylist() if row["lyrics"]]
    clips = Counter(source for source, _ in {(row["source_id"], row["clip"]) for row in rows})
    sung, untimed = {}, set()
    for row in rows:
        end = row["offset"] + row["duration"] * Augmentation.from_record(row).rate
        words = lyrics_of_clip(row["lyrics"], row["offset"], end, clips[row["source_id"]] == 1)
        if words is None:
            untimed.add(row["source_id"])
        if words != "":
            sung[row["id"]] = words or ""
    if untimed:
        runner.note(
            f"{len(untimed):,} sources, such as {min(untimed)}, are trained on without their lyrics, which span "
            "several clips. Give their lines times, as in [01:23.45], or build with --clip-seconds whole."
        )
    return sung


def _note_lineage(
    runner: Runner,
    dataset: StoredDataset,
    folder: TrainingFolder,
    inherited: list[Edition],
    beside: Sequence[Edition] = (),
) -> Collection[str]:
    """Record what the model is about to be trained on, and return the sources to validate on."""
    editions = dataset_editions(runner, dataset.root, dataset.manifest)
    validating = runner.run("hold out", dataset.root, validating_sources, editions, inherited, matching_pairs)
    if not is_follower():
        record_training(folder.model, [*inherited, *beside], editions)
    return validating


def summarise_training(runner: Runner, part: str, out: Path, log: Log, settings: LoopSettings) -> TrainSummary:
    rows = [f"| {entry['step']:,} | {entry['validation_loss']:.4f} |" for entry in log if "validation_loss" in entry]
    runner.artifact(f"{Path(part).name}-training", "\n".join(["| step | validation loss |", "| ---: | ---: |", *rows]))
    report = out.absolute() / WORK_FOLDER / part / REPORT_NAME
    return TrainSummary(
        str(out.absolute()), str(report), int(log[-1]["step"]), log[0]["validation_loss"], kept_loss(log, settings)
    )

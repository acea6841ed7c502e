"""Cluster a dataset's texts, and train the transformer on its windows."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from intempo.data_contracts.settings.base import load_settings
from intempo.data_contracts.midi.dataset import MidiManifest, read_pieces
from intempo.data_contracts.settings.midi import ClusterSettings, MidiTrainSettings
from intempo.flows.training import TrainSummary, summarise_training
from intempo.model.midi.clusters import find_clusters
from intempo.model.midi.texts import make_embedder
from intempo.model.midi.training import train_midi
from intempo.model.midi.windows import Windows
from intempo.model.training.loop import Log
from intempo.tasks.storage.cache import cache_folder
from intempo.tasks.midi.shards import midi_editions
from intempo.tasks.storage.mirrors import local_model
from intempo.tasks.recordings.lineage import inherited_editions, record_training
from intempo.tasks.runtime.runner import Progress, Runner
from intempo.tasks.training.run_folder import TrainingFolder, is_follower, training_folder
from intempo.tasks.training.processes import in_processes
from intempo.tasks.training.stages import reporting

_SPLITS = ("train", "validation")


def cluster_texts(runner: Runner, dataset: Path, overrides: dict[str, Any]) -> dict[str, Any]:
    """Search for the number of clusters among the training pieces' texts, as training does."""
    settings = load_settings(ClusterSettings, None, overrides)
    MidiManifest.load(dataset)
    texts = [piece["text"] for piece in read_pieces(dataset) if piece["subset"] == "train"]
    vectors = runner.run("embed texts", lambda: make_embedder(settings.embedding, texts, settings.seed)(texts))
    centres, trials = runner.run("search for k", partial(find_clusters, vectors, settings))
    return {"embedding": settings.embedding, "texts": len(texts), "k": len(centres), "trials": [*map(asdict, trials)]}


def train_midi_model(
    runner: Runner, dataset: Path, out: Path, config: Path | None, overrides: dict[str, Any]
) -> TrainSummary:
    settings = load_settings(MidiTrainSettings, config, overrides)
    with training_folder(out, "midi", MidiManifest.load(dataset).dataset_version, settings) as folder:
        settings = settings.model_copy(update={"init_from": settings.init_from and local_model(settings.init_from)})
        if not is_follower():
            record_training(folder.model, inherited_editions(settings.init_from), midi_editions(dataset))
        runner.run("unpack", partial(Windows, dataset, cache_folder() / "encoded", _SPLITS))
        train = partial(_train, dataset, settings, folder)
        log = runner.run("train", partial(in_processes, train, settings, runner))
    return summarise_training(runner, "midi", out, log, settings)


def _train(dataset: Path, settings: MidiTrainSettings, folder: TrainingFolder, progress: Progress) -> Log | None:
    with reporting(progress, "train", settings.steps, folder) as callbacks:
        windows = Windows(dataset, cache_folder() / "encoded", _SPLITS)
        return train_midi(windows, settings, folder.model, folder.work, callbacks)

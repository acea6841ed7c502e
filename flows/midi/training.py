"""Cluster a dataset's texts, and train the transformer on its windows."""

from dataclasses import asdict
from functools import partial
from typing import Any

from intempo.data_contracts.manifest import StoredDataset
from intempo.data_contracts.settings.midi import ClusterSettings, MidiTrainSettings
from intempo.data_contracts.settings.midi_parameters import ClusterParameters, MidiTrainParameters
from intempo.flows.training import TrainSummary, summarise_training
from intempo.model.midi.clusters import find_clusters
from intempo.model.midi.texts import make_embedder
from intempo.model.midi.training import train_midi
from intempo.model.midi.windows import Windows
from intempo.model.training.loop import Log
from intempo.tasks.midi.shards import midi_editions
from intempo.tasks.recordings.lineage import inherited_editions, record_training
from intempo.tasks.runtime.progress import Progress
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.cache import cache_folder
from intempo.tasks.storage.datasets import open_midi_dataset
from intempo.tasks.storage.locations import location
from intempo.tasks.storage.mirrors import local_model
from intempo.tasks.training.processes import in_processes
from intempo.tasks.training.run_folder import TrainingFolder, is_follower, training_folder
from intempo.tasks.training.stages import reporting

_SPLITS = ("train", "validation")


def cluster_texts(runner: Runner, parameters: ClusterParameters) -> dict[str, Any]:
    """Search for the number of clusters among the training pieces' texts, as training does."""
    settings = parameters.settings_of(ClusterSettings)
    dataset = open_midi_dataset(location(parameters.dataset))
    texts = [piece["text"] for piece in dataset.pieces if piece["subset"] == "train"]
    vectors = runner.run(
        "embed texts", dataset.root, lambda: make_embedder(settings.embedding, texts, settings.seed)(texts)
    )
    centres, trials = runner.run("cluster", f"{len(texts):,} texts", find_clusters, vectors, settings)
    return {"embedding": settings.embedding, "texts": len(texts), "k": len(centres), "trials": [*map(asdict, trials)]}


def train_midi_model(runner: Runner, parameters: MidiTrainParameters) -> TrainSummary:
    settings, out = parameters.settings_of(MidiTrainSettings), location(parameters.out)
    dataset = open_midi_dataset(location(parameters.dataset))
    with training_folder(out, "midi", dataset.manifest.dataset_version, settings) as folder:
        settings = settings.model_copy(update={"init_from": settings.init_from and local_model(settings.init_from)})
        if not is_follower():
            record_training(folder.model, inherited_editions(settings.init_from), midi_editions(dataset.root))
        runner.run("unpack", dataset.root, Windows, dataset, cache_folder() / "encoded", _SPLITS)
        train = partial(_train, dataset, settings, folder)
        log = runner.run("train", out, in_processes, train, settings, runner)
    return summarise_training(runner, "midi", out, log, settings)


def _train(
    dataset: StoredDataset, settings: MidiTrainSettings, folder: TrainingFolder, progress: Progress
) -> Log | None:
    with reporting(progress, "train", settings.steps, folder) as callbacks:
        windows = Windows(dataset, cache_folder() / "encoded", _SPLITS)
        return train_midi(windows, settings, folder.model, folder.work, callbacks)

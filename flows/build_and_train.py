"""Build a dataset, then hand its shards over to training and evaluation."""

from typing import Any

from intempo.data_contracts.settings.parameters import (
    BuildAndTrainParameters,
    BuildParameters,
    CatalogueParameters,
    EvaluateParameters,
    TrainParameters,
)
from intempo.flows.evaluation import evaluate_model
from intempo.flows.musicbench import build_musicbench
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.config_files import load_settings
from intempo.tasks.storage.locations import location


def build_and_train(runner: Runner, parameters: BuildAndTrainParameters) -> dict[str, str]:
    """Check all settings, then build, train and evaluate. Return the folder that each step wrote."""
    paths = {name: str(location(parameters.out).absolute() / name) for name in ("dataset", "model", "evaluation")}
    building = build_parameters(parameters, parameters.build, paths["dataset"])
    training = load_settings(TrainParameters, parameters.train | {"dataset": paths["dataset"], "out": paths["model"]})
    scoring = {"model": paths["model"], "dataset": paths["dataset"], "out": paths["evaluation"]}
    evaluating = load_settings(EvaluateParameters, parameters.evaluate | scoring | {"overwrite": parameters.overwrite})
    runner.subflow("build-musicbench", build_musicbench, building)
    runner.hand_over("train-model", train_model, training)
    runner.hand_over("evaluate-model", evaluate_model, evaluating)
    return paths


def build_parameters(catalogue: CatalogueParameters, settings: dict[str, Any], out: object) -> BuildParameters:
    shared = catalogue.model_dump(include=set(CatalogueParameters.model_fields))
    return load_settings(BuildParameters, settings | shared | {"out": out})


def train_model(runner: Runner, parameters: TrainParameters) -> object:
    from intempo.flows import training  # PyTorch, which a worker that only hands over never loads

    return training.train_model(runner, parameters)

"""Extend the dataset, fine-tune, evaluate, and promote the result only if it is no worse."""

from dataclasses import dataclass

from intempo.data_contracts.errors import DivergedError, InputError
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.base import validated
from intempo.data_contracts.settings.parameters import EvaluateParameters, RetrainParameters, TrainParameters
from intempo.data_contracts.settings.training import TrainSettings
from intempo.flows.build_and_train import build_parameters, train_model
from intempo.flows.evaluation import check_evaluation_folder, evaluate_model
from intempo.flows.musicbench import build_musicbench
from intempo.model.layout import tango_weights
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.config_files import load_settings
from intempo.tasks.storage.datasets import load_manifest
from intempo.tasks.storage.locations import location
from intempo.tasks.storage.mirrors import local_model
from intempo.tasks.training.gate import judge
from intempo.tasks.training.registry import Record, Registry


@dataclass(frozen=True)
class RetrainSummary:
    outcome: str  # unchanged, promoted or refused
    detail: str
    current: str | None

    def __str__(self) -> str:
        return f"{self.detail} The current model is {self.current}." if self.current else self.detail


def retrain_model(runner: Runner, parameters: RetrainParameters) -> RetrainSummary:
    registry = Registry(location(parameters.out))
    # All are checked now, so that a mistake does not wait for the night that first needs it.
    building = build_parameters(parameters, parameters.build, registry.dataset)
    if building.validation_size == 0 or (building.recipe == "paper" and not building.validation_size):
        raise InputError("retraining compares models on a validation split: set build.validation_size above 0")
    validated(TrainSettings, parameters.train)
    validated(TrainSettings, parameters.fine_tune | {"init_from": "current"})
    with registry.locked():
        check_evaluation_folder(registry.evaluation, parameters.overwrite)
        runner.subflow("build-musicbench", build_musicbench, building)
        manifest = load_manifest(registry.dataset)
        if not manifest.rows["validation"]:
            raise InputError("retraining compares models on a validation split, which needs 10 sources: add more")
        inputs = digest(manifest.dataset_version, parameters.train, parameters.fine_tune)
        if any(record["inputs"] == inputs for record in registry.records()):
            outcome, detail = "unchanged", "Nothing is new, so nothing was trained."
        else:
            record = _try_candidate(runner, registry, parameters, manifest.dataset_version, inputs)
            outcome = "promoted" if record["promoted"] else "refused"
            runner.run("promote" if record["promoted"] else "refuse", record["name"], registry.decide, record)
            detail = f"Model {record['name']} was {outcome}: {record['reason']}."
        summary = RetrainSummary(outcome, detail, registry.current and str(registry.models / registry.current))
    runner.artifact("retraining", str(summary))
    return summary


def _try_candidate(
    runner: Runner, registry: Registry, parameters: RetrainParameters, dataset_version: str, inputs: str
) -> Record:
    """Train a candidate, and judge it against the model that it started from."""
    parent = registry.current
    folder = registry.candidate_folder(digest(inputs, parent)[:8])
    asked = parameters.fine_tune | {"init_from": registry.models / parent} if parent else parameters.train
    # The last checkpoint is kept, so that the rows which the gate compares on pick nothing.
    training = load_settings(TrainParameters, asked | {"keep": "last", "dataset": registry.dataset, "out": folder})
    record: Record = {"name": folder.name, "parent": parent, "inputs": inputs, "dataset_version": dataset_version}
    record["settings"] = training.settings_of(TrainSettings).model_dump(mode="json", exclude={"denoiser"})
    try:
        runner.hand_over("train-model", train_model, training)
    except DivergedError as error:
        return record | {"promoted": False, "reason": str(error), "scores": None}

    start = training.init_from
    rival = start if start and not tango_weights(local_model(start)) else None  # those are not a whole model
    scoring = EvaluateParameters(
        model=[str(folder), *filter(None, [rival])],
        dataset=str(registry.dataset),
        out=str(registry.evaluation),
        split="validation",
        max_clips=parameters.evaluation_clips,
        control_only=True,
        overwrite=parameters.overwrite,
    )
    runner.hand_over("evaluate-model", evaluate_model, scoring)
    decision = runner.run("gate", folder.name, judge, folder, rival, registry.evaluation)
    runner.artifact("retraining-gate", decision.summary)
    return record | {"promoted": decision.promoted, "reason": decision.reason, "scores": decision.scores}

"""Extend the dataset, fine-tune, evaluate, and promote the result only if it is no worse."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.settings.base import load_settings
from intempo.data_contracts.errors import DivergedError, InputError
from intempo.data_contracts.settings.evaluation import CONTROL_ONLY, EvaluationSettings, RetrainSettings
from intempo.tasks.storage.locations import location, optional_location
from intempo.data_contracts.manifest import Manifest
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.training import TrainSettings
from intempo.flows.evaluation import check_evaluation_folder, evaluate_models
from intempo.flows.musicbench import build_musicbench
from intempo.tasks.storage.mirrors import local_model
from intempo.tasks.training.registry import Record, Registry, why_worse
from intempo.tasks.runtime.runner import Runner


@dataclass(frozen=True)
class RetrainSummary:
    outcome: str  # unchanged, promoted or refused
    detail: str
    current: str | None

    def __str__(self) -> str:
        return f"{self.detail} The current model is {self.current}." if self.current else self.detail


def retrain(runner: Runner, config: Path | None, overrides: dict[str, Any]) -> RetrainSummary:
    settings = load_settings(RetrainSettings, config, overrides)
    # All are checked now, so that a mistake does not wait for the night that first needs it.
    building = load_settings(BuildSettings, None, settings.build)
    if building.validation_size == 0 or (building.recipe == "paper" and not building.validation_size):
        raise InputError("retraining compares models on a validation split: set build.validation_size above 0")
    load_settings(TrainSettings, None, settings.train)
    load_settings(TrainSettings, None, settings.fine_tune | {"init_from": "current"})
    registry = Registry(location(settings.out))
    captions = optional_location(settings.captions)
    with registry.locked():
        check_evaluation_folder(registry.root / "evaluation", settings.overwrite)
        build = partial(
            build_musicbench,
            runner,
            captions,
            location(settings.audio),
            registry.dataset,
            None,
            settings.build,
            prune=settings.prune,
            overwrite=settings.overwrite,
        )
        runner.subflow("build-musicbench", build)
        manifest = Manifest.load(registry.dataset)
        if not manifest.rows["validation"]:
            raise InputError("retraining compares models on a validation split, which needs 10 sources: add more")
        inputs = digest(manifest.dataset_version, settings.train, settings.fine_tune)
        if any(record["inputs"] == inputs for record in registry.records()):
            outcome, detail = "unchanged", "Nothing is new, so nothing was trained."
        else:
            record = _try_candidate(runner, registry, settings, manifest.dataset_version, inputs)
            outcome = "promoted" if record["promoted"] else "refused"
            runner.run("promote" if record["promoted"] else "refuse", partial(registry.decide, record))
            detail = f"Model {record['name']} was {outcome}: {record['reason']}."
        summary = RetrainSummary(outcome, detail, registry.current and str(registry.models / registry.current))
    runner.artifact("retraining", str(summary))
    return summary


def _try_candidate(
    runner: Runner, registry: Registry, settings: RetrainSettings, dataset_version: str, inputs: str
) -> Record:
    from intempo.flows.training import train_model  # PyTorch, which a run with nothing new never loads

    parent = registry.current
    folder = registry.candidate_folder(digest(inputs, parent)[:8])
    training = settings.fine_tune | {"init_from": str(registry.models / parent)} if parent else settings.train
    training = training | {"keep": "last"}  # so that the rows which the gate compares on pick nothing
    rival = _rival(load_settings(TrainSettings, None, training).init_from)
    record: Record = {"name": folder.name, "parent": parent, "inputs": inputs, "dataset_version": dataset_version}
    record["settings"] = load_settings(TrainSettings, None, training).model_dump(mode="json", exclude={"denoiser"})
    try:
        trained = runner.subflow("train-model", partial(train_model, runner, registry.dataset, folder, None, training))
    except DivergedError as error:
        return record | {"promoted": False, "reason": str(error), "scores": None}

    models = [str(folder), *filter(None, [rival])]
    on_validation = EvaluationSettings.model_validate(
        {"split": "validation", "max_clips": settings.evaluation_clips, **CONTROL_ONLY}
    )
    evaluation = runner.subflow(
        "evaluate-model",
        partial(
            evaluate_models,
            runner,
            models,
            registry.dataset,
            registry.root / "evaluation",
            on_validation,
            settings.overwrite,
        ),
    )
    fault = None
    if rival:
        candidate, current = (
            {each.take.id: each.overall for each in system.takes} for system in evaluation.systems[:2]
        )
        pairs = [
            (before, after)
            for id_, before in current.items()
            if before is not None and (after := candidate[id_]) is not None
        ]
        # Fine-tuning starts as its rival, so its first loss is that model's.
        fault = why_worse((trained.first_validation_loss, trained.validation_loss), pairs)
    reason = fault or ("it is no worse on the validation data" if rival else "it is the first")
    scores = {
        "validation_loss": trained.validation_loss,
        "control": evaluation.results["systems"][str(folder)]["control"],
    }
    return record | {"promoted": not fault, "reason": reason, "scores": scores}


def _rival(start: str | None) -> str | None:
    """Return the model that a candidate must beat: the one it starts from, unless that is only Tango's weights."""
    from intempo.model.training.start import tango_weights

    return start if start and not tango_weights(local_model(start)) else None

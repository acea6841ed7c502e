"""Evaluate models on a dataset, or any system's audio against its prompts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.settings.evaluation import CONTROL_ONLY, EvaluationSettings
from intempo.data_contracts.settings.parameters import EvaluateParameters
from intempo.data_contracts.sources import Split
from intempo.model.layout import find_model
from intempo.tasks.analysis.extract import fetch_extractors
from intempo.tasks.evaluation.cases import REAL, Systems, Take, listed_takes, real_takes, reference_clips
from intempo.tasks.evaluation.copies import copied_takes
from intempo.tasks.evaluation.listen import LISTENERS, hear, hearing_key
from intempo.tasks.evaluation.quality import quality_scores
from intempo.tasks.evaluation.report import RESULT_NAMES, write_results
from intempo.tasks.evaluation.results import Estimate, ScoredTake, SystemResult, score_take, summarise
from intempo.tasks.evaluation.sound import sound_scores
from intempo.tasks.recordings.audio_fingerprint import matching_pairs
from intempo.tasks.recordings.lineage import leave_out_trained_on
from intempo.tasks.recordings.stored import dataset_editions
from intempo.tasks.runtime.runner import Job, Runner, batches
from intempo.tasks.storage.cache import Memo
from intempo.tasks.storage.datasets import load_manifest
from intempo.tasks.storage.locations import location, optional_location
from intempo.tasks.storage.locks import check_claim, claimed
from intempo.tasks.storage.mirrors import local_model
from intempo.tasks.storage.outputs import FolderOutputs

_CLIPS_IN_A_BATCH = 32
_MARKER = ".intempo-evaluation"


@dataclass(frozen=True)
class Evaluation:
    systems: list[SystemResult]
    results: dict[str, Any]  # as in results.json
    markdown: str


@dataclass(frozen=True)
class _Answers:
    """Every system's takes, and what only models and a dataset can tell."""

    takes: Systems
    reference: Iterable[Audio] = ()
    predictors: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    copies: dict[str, list[str] | None] = field(default_factory=dict)
    left_out: Sequence[str] = ()
    notes: Sequence[str] = ()


def check_evaluation_folder(out: Path, overwrite: bool) -> None:
    """Raise if an evaluation into `out` would replace anything of the user's."""
    check_claim(out, _MARKER, "an intempo evaluation folder", overwrite)
    FolderOutputs(out, overwrite).check(RESULT_NAMES)


def evaluate_model(runner: Runner, parameters: EvaluateParameters) -> Evaluation:
    given = parameters.settings_of(EvaluationSettings, parameters.settings).model_dump()
    settings = EvaluationSettings.model_validate(given | (CONTROL_ONLY if parameters.control_only else {}))
    models = [parameters.model] if isinstance(parameters.model, str) else parameters.model
    dataset, generated, prompts, reference = (
        optional_location(getattr(parameters, name)) for name in ("dataset", "generated", "prompts", "reference")
    )
    out, overwrite = location(parameters.out), parameters.overwrite
    check_evaluation_folder(out, overwrite)
    if models and dataset and not (generated or prompts or reference):
        return _evaluate_models(runner, models, dataset, out, settings, overwrite)
    if not (generated and prompts) or models or dataset:
        raise InputError("give either --model and --dataset, or --generated and --prompts")
    if settings.sketch is not None:
        raise InputError("--sketch is for a model to start from, and --generated audio is already made")
    takes = {str(generated): runner.run("read prompts", prompts, listed_takes, prompts, generated, settings)}
    if reference:
        takes[REAL] = listed_takes(prompts, reference, settings)
    with claimed(out, _MARKER, "evaluation", overwrite) as (_, work):
        return _score(runner, _Answers(takes), out, work, settings, overwrite)


def _evaluate_models(
    runner: Runner, models: Sequence[str], dataset: Path, out: Path, settings: EvaluationSettings, overwrite: bool
) -> Evaluation:
    from intempo.tasks.evaluation.generate import ModelUnderTest  # PyTorch

    folders = {name: find_model(local_model(name)) for name in models}
    editions = dataset_editions(runner, dataset, load_manifest(dataset))
    split: Split = "validation" if settings.split == "validation" else "test"
    left_out, notes = runner.run(
        "leave out", "what was trained on", leave_out_trained_on, editions, split, folders, matching_pairs
    )
    with claimed(out, _MARKER, "evaluation", overwrite) as (local, work):
        real = runner.run("read prompts", dataset, real_takes, dataset, settings, local / "audio" / "real", left_out)
        takes, predictors, copies = {}, {}, {}
        for name, folder in folders.items():
            model = ModelUnderTest(folder, settings, local / "audio")
            takes[name] = runner.run("generate", Path(name).name, model.answer, real, runner.progress)
            predictors[name] = summarise(runner.run("score predictors", Path(name).name, model.predictor_scores, real))
            copies[name] = runner.run("look for copies", Path(name).name, copied_takes, folder, takes[name])
        notes += [
            f"{name} copies its training audio in {len(ids):,} of {len(real):,} clips: see is_copy in clips.parquet."
            for name, ids in copies.items()
            if ids
        ]
        answers = _Answers(takes | {REAL: real}, reference_clips(dataset), predictors, copies, sorted(left_out), notes)
        return _score(runner, answers, out, work, settings, overwrite)


def _score(
    runner: Runner, answers: _Answers, out: Path, work: Path, settings: EvaluationSettings, overwrite: bool
) -> Evaluation:
    takes, subject = answers.takes, f"of {len(answers.takes)} systems"
    scored = _listen(runner, takes, work)
    sound = runner.run("score sound", subject, partial(sound_scores, takes, answers.reference, runner.progress))
    quality = runner.run("score FD, FAD, KL and CLAP", subject, quality_scores, takes, settings, runner.progress)
    systems = [
        SystemResult(
            name,
            scored[name, "paper"],
            scored[name, "default"],
            sound[name] | quality[name],
            answers.predictors.get(name, {}),
            answers.copies.get(name),
        )
        for name in takes
    ]
    outputs = FolderOutputs(work.parent, overwrite)
    facts = {"settings": settings.model_dump(mode="json"), "left_out": [*answers.left_out], "notes": [*answers.notes]}
    results, markdown = runner.run("report", out, write_results, outputs, out.absolute(), systems, facts, runner.note)
    runner.artifact("evaluation-report", markdown)
    return Evaluation(systems, results, markdown)


def _listen(runner: Runner, takes: Systems, work: Path) -> dict[tuple[str, str], list[ScoredTake]]:
    """Return the scored takes, by system and listener. Only files that no earlier run heard are listened to."""
    fetch_extractors()
    with Memo(work / "memo.sqlite") as memo:
        paths = dict.fromkeys(take.path for each in takes.values() for take in each if take.path)
        unheard = [path for path in paths if memo.get(hearing_key(path)) is None]
        jobs = (
            Job("listen", f"to {len(batch)} clips", partial(hear, batch), len(batch))
            for batch in batches(unheard, lambda _: 1, runner.workers, _CLIPS_IN_A_BATCH, least=4)
        )
        for heard in runner.map("listen", jobs, len(unheard), "clip"):
            for key, features in heard.items():
                memo.put(key, features)

        def heard_in(take: Take, listener: str) -> Features:
            return Features.from_record(memo.get(hearing_key(take.path))[listener]) if take.path else Features()

        return {
            (name, listener): [score_take(take, heard_in(take, listener)) for take in each]
            for name, each in takes.items()
            for listener in LISTENERS
        }

"""Evaluate models on a dataset, or any system's audio against its prompts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from intempo.data_contracts.settings.base import load_settings
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.evaluation import CONTROL_ONLY, EvaluationSettings
from intempo.data_contracts.features import Features
from intempo.data_contracts.manifest import Manifest
from intempo.data_contracts.sources import Split
from intempo.model.layout import find_model
from intempo.tasks.analysis.extract import fetch_extractors
from intempo.tasks.storage.cache import Memo
from intempo.tasks.evaluation.cases import Take, listed_takes, real_takes
from intempo.tasks.evaluation.listen import hear, hearing_key
from intempo.tasks.evaluation.quality import quality_scores
from intempo.tasks.evaluation.report import REAL, RESULT_NAMES, write_results
from intempo.tasks.evaluation.results import Estimate, SystemResult, score_take, summarise
from intempo.tasks.storage.locks import check_claim, claimed
from intempo.tasks.storage.mirrors import local_model
from intempo.tasks.recordings.audio_fingerprint import matching_pairs
from intempo.tasks.recordings.lineage import leave_out_heard
from intempo.tasks.recordings.stored import dataset_editions
from intempo.tasks.runtime.runner import Job, Runner, batches
from intempo.tasks.storage.outputs import FolderOutputs

_CLIPS_IN_A_BATCH = 32
_MARKER = ".intempo-evaluation"


@dataclass(frozen=True)
class Evaluation:
    systems: list[SystemResult]
    results: dict[str, Any]  # as in results.json
    markdown: str


def check_evaluation_folder(out: Path, overwrite: bool) -> None:
    """Raise if an evaluation into `out` would replace anything of the user's."""
    check_claim(out, _MARKER, "an intempo evaluation folder", overwrite)
    FolderOutputs(out, overwrite).check(RESULT_NAMES)


def evaluate_models(
    runner: Runner,
    models: Sequence[str],
    dataset: Path,
    out: Path,
    settings: EvaluationSettings,
    overwrite: bool = False,
) -> Evaluation:
    check_evaluation_folder(out, overwrite)
    from intempo.tasks.evaluation.generate import ModelUnderTest  # PyTorch

    folders = {name: find_model(local_model(name)) for name in models}
    editions = dataset_editions(runner, dataset, Manifest.load(dataset))
    split: Split = "validation" if settings.split == "validation" else "test"
    heard, notes = leave_out_heard(editions, split, folders, matching_pairs)
    with claimed(out, _MARKER, "evaluation", overwrite) as (local, work):
        real = runner.run("read prompts", partial(real_takes, dataset, settings, local / "audio" / "real", heard))
        takes, predictors = {}, {}
        for name, folder in folders.items():
            model = ModelUnderTest(folder, settings, local / "audio")
            takes[name] = runner.run(
                "generate", partial(model.answer, real, runner.progress), f"generate {Path(name).name}"
            )
            predictors[name] = summarise(runner.run("score predictors", partial(model.predictor_scores, real)))
        return _score(runner, takes | {REAL: real}, predictors, out, work, settings, overwrite, sorted(heard), notes)


def evaluate_audio(
    runner: Runner,
    generated: Path,
    prompts: Path,
    reference: Path | None,
    out: Path,
    settings: EvaluationSettings,
    overwrite: bool = False,
) -> Evaluation:
    """Evaluate a folder of audio. `reference` holds the real clips, under the same names."""
    check_evaluation_folder(out, overwrite)
    takes = {str(generated): runner.run("read prompts", partial(listed_takes, prompts, generated, settings))}
    if reference:
        takes[REAL] = listed_takes(prompts, reference, settings)
    with claimed(out, _MARKER, "evaluation", overwrite) as (_, work):
        return _score(runner, takes, {}, out, work, settings, overwrite)


def evaluate(
    runner: Runner,
    models: Sequence[str],
    dataset: Path | None,
    generated: Path | None,
    prompts: Path | None,
    reference: Path | None,
    out: Path,
    overrides: dict[str, Any],
    control_only: bool,
    overwrite: bool = False,
) -> Evaluation:
    settings = load_settings(EvaluationSettings, None, overrides | (CONTROL_ONLY if control_only else {}))
    if models and dataset and not (generated or prompts or reference):
        return evaluate_models(runner, models, dataset, out, settings, overwrite)
    if generated and prompts and not (models or dataset):
        return evaluate_audio(runner, generated, prompts, reference, out, settings, overwrite)
    raise InputError("give either --model and --dataset, or --generated and --prompts")


def _score(
    runner: Runner,
    takes: dict[str, list[Take]],
    predictors: dict[str, dict[str, Estimate]],
    out: Path,
    work: Path,
    settings: EvaluationSettings,
    overwrite: bool,
    left_out: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Evaluation:
    fetch_extractors()
    with Memo(work / "memo.sqlite") as memo:
        paths = dict.fromkeys(take.path for each in takes.values() for take in each if take.path)
        unheard = [path for path in paths if memo.get(hearing_key(path)) is None]
        jobs = (
            Job(f"listen to {len(batch)} clips", partial(hear, batch), len(batch))
            for batch in batches(unheard, lambda _: 1, runner.workers, _CLIPS_IN_A_BATCH, least=4)
        )
        for heard in runner.map("listen", jobs, len(unheard), "clip"):
            for key, features in heard.items():
                memo.put(key, features)

        def heard_in(take: Take) -> Features:
            return Features.from_record(memo.get(hearing_key(take.path))) if take.path else Features()

        scored = {name: [score_take(take, heard_in(take)) for take in each] for name, each in takes.items()}
    quality = runner.run("score sound", partial(quality_scores, takes, REAL, settings, runner.progress))
    systems = [SystemResult(name, scored[name], quality[name], predictors.get(name, {})) for name in takes]
    outputs = FolderOutputs(work.parent, overwrite)
    facts = {"settings": settings.model_dump(mode="json"), "left_out": [*left_out], "notes": [*notes]}
    results, markdown = runner.run(
        "report",
        partial(write_results, outputs, out.absolute(), systems, facts, runner.note),
    )
    runner.artifact("evaluation-report", markdown)
    return Evaluation(systems, results, markdown)

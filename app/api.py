"""intempo from Python: one function for each command. docs/python.md has examples.

Flows are imported where they are used, so that each command loads only what it needs.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from intempo.app.running import runner_for
from intempo.data_contracts.errors import InputError
from intempo.tasks.storage.locations import Location, location, optional_location

if TYPE_CHECKING:
    from intempo.data_contracts.settings.build import Recipe
    from intempo.data_contracts.manifest import Manifest
    from intempo.data_contracts.plan import Plan
    from intempo.flows.demo import DemoSummary
    from intempo.flows.evaluation import Evaluation
    from intempo.flows.fetch import FetchSummary
    from intempo.flows.musicbench import BuildSummary
    from intempo.flows.retraining import RetrainSummary
    from intempo.flows.training import TrainSummary
    from intempo.flows.verify import Verdict


EVALUATION_OUT = "intempo-out/evaluation"
STUDIO_OUT = "intempo-out/studio"


def build(
    captions: Location | None = None,
    audio: Location | None = None,
    out: Location | None = None,
    *,
    config: Location | None = None,
    workers: int | None = None,
    dry_run: bool = False,
    prune: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> BuildSummary:
    """Build a dataset, or bring one up to date. `settings` are those of a config file, and override it."""
    from intempo.flows.musicbench import build_musicbench

    with runner_for(workers) as runner:
        return build_musicbench(
            runner,
            optional_location(captions),
            optional_location(audio),
            optional_location(out),
            optional_location(config),
            settings,
            dry_run,
            prune=prune,
            overwrite=overwrite,
        )


def analyze(
    files: Location | Iterable[Location], recipe: Recipe = "default", *, workers: int | None = None
) -> list[dict[str, Any]]:
    """Return each file's `path` with its features, or with an `error`."""
    from intempo.data_contracts.settings.build import BuildSettings
    from intempo.data_contracts.settings.base import load_settings
    from intempo.flows.analyze import analyze_files

    recipe = load_settings(BuildSettings, None, {"recipe": recipe}).recipe
    paths = [location(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    with runner_for(workers) as runner:
        return list(analyze_files(runner, paths, recipe))


def fetch(
    captions: Location,
    out: Location,
    *,
    url: str | None = None,
    workers: int = 4,
    timeout: float = 30,
    retry_gone: bool = False,
    cookies: Location | None = None,
) -> FetchSummary:
    """Download the clips of a MusicCaps table from YouTube, or from `url`, which holds `{id}`."""
    from intempo.flows.fetch import fetch_audio
    from intempo.tasks.inputs.fetch import YOUTUBE

    with runner_for(workers) as runner:
        return fetch_audio(
            runner, location(captions), location(out), url or YOUTUBE, timeout, retry_gone, optional_location(cookies)
        )


def starter(
    out: Location, size: int = 96, *, seed: int = 0, workers: int | None = None, overwrite: bool = False
) -> tuple[Path, Path]:
    """Compose and render the synthetic starter corpus. Returns its captions table and audio folder."""
    from intempo.flows.starter import make_starter

    with runner_for(workers) as runner:
        return make_starter(runner, location(out), size, seed, overwrite=overwrite)


def export_musicbench(dataset: Location, out: Location, *, workers: int | None = None, overwrite: bool = False) -> int:
    """Write a dataset as MusicBench's JSON lines and WAV files. Returns the number of rows."""
    from intempo.flows.exchange import export_dataset

    with runner_for(workers) as runner:
        return export_dataset(runner, location(dataset), location(out), overwrite)


def import_musicbench(
    folder: Location,
    out: Location,
    *,
    audio: Location | None = None,
    sample_rate: int | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Manifest:
    """Make a dataset of MusicBench's JSON lines. The audio is looked for in `audio`, or else in `folder`.

    By default a new dataset has the highest sample rate among its files, and an earlier one keeps its own.
    """
    from intempo.data_contracts.settings.build import BuildSettings
    from intempo.data_contracts.settings.base import load_settings
    from intempo.flows.exchange import import_dataset

    if sample_rate is not None:
        sample_rate = load_settings(BuildSettings, None, {"sample_rate": sample_rate}).sample_rate
    with runner_for(workers) as runner:
        return import_dataset(
            runner, location(folder), location(audio or folder), location(out), sample_rate, overwrite
        )


def verify(dataset: Location, *, variants: int | None = None, workers: int | None = None) -> Verdict:
    """Check an audio or MIDI dataset, and analyse a sample of its `variants` again (by default 100)."""
    from intempo.flows.verify import VARIANTS, verify_dataset

    with runner_for(workers) as runner:
        return verify_dataset(runner, location(dataset), VARIANTS if variants is None else variants)


def train(dataset: Location, out: Location, *, config: Location | None = None, **settings: Any) -> TrainSummary:
    """Train a model, or go on from its last checkpoint. `settings` are those of a config file, and override it."""
    from intempo.flows.training import train_model

    with runner_for() as runner:
        return train_model(runner, location(dataset), location(out), optional_location(config), settings)


def train_predictors(
    dataset: Location, out: Location, *, config: Location | None = None, **settings: Any
) -> dict[str, TrainSummary]:
    """Train the beat and chord predictors into the model folder `out`."""
    from intempo.flows import training

    with runner_for() as runner:
        return training.train_predictors(runner, location(dataset), location(out), optional_location(config), settings)


def plan(
    prompt: str,
    model: Location | None = None,
    *,
    duration: float | None = None,
    controls_from: Location | None = None,
    **controls: Any,
) -> Plan:
    """Return the controls that `generate` would follow. `controls` are `bpm`, `key`, `meter` and `chords`."""
    from intempo.flows.planning import plan_music
    from intempo.model.planning.options import Options

    name = str(model) if model else None
    return plan_music(prompt, name, duration, Options.parse(**controls), optional_location(controls_from))


def generate(
    prompt: str,
    model: Location,
    out: Location,
    *,
    bpm: float | None = None,
    key: str | None = None,
    meter: int | str | None = None,
    chords: str | Sequence[str] | None = None,
    controls_from: Location | None = None,
    audio: Location | None = None,
    device: str = "auto",
    overwrite: bool = False,
    **others: Any,
) -> list[dict[str, Any]]:
    """Write music to `out`, and return what is saved beside each file. `others` are the command's other options.

    To make many pieces from one loaded model, or to get arrays, use `intempo.model.pipeline.MusicPipeline`.
    """
    from intempo.flows.generation import Request, generate_files
    from intempo.model.planning.options import Options

    options = Options.parse(bpm, key, meter, chords)
    request = Request(
        prompt, options, controls_from=optional_location(controls_from), audio=optional_location(audio), **others
    )
    with runner_for() as runner:
        return generate_files(runner, request, str(model), location(out), device, overwrite=overwrite)


def evaluate(
    model: Location | Sequence[Location] = (),
    dataset: Location | None = None,
    *,
    generated: Location | None = None,
    prompts: Location | None = None,
    reference: Location | None = None,
    out: Location = EVALUATION_OUT,
    control_only: bool = False,
    workers: int | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Evaluation:
    """Evaluate one or more models on a dataset, or a folder of `generated` audio against its `prompts`."""
    from intempo.flows import evaluation

    models = [str(each) for each in ([model] if isinstance(model, str | os.PathLike) else model)]
    paths = (
        optional_location(dataset),
        optional_location(generated),
        optional_location(prompts),
        optional_location(reference),
        location(out),
    )
    with runner_for(workers) as runner:
        return evaluation.evaluate(runner, models, *paths, settings, control_only, overwrite)


def caption(
    audio: Location,
    out: Location,
    *,
    config: Location | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Make a captioned set from a folder of music. `settings` are `seed`, `tagger` and `llm`."""
    from intempo.flows.captioning import make_captioned_set

    with runner_for(workers) as runner:
        return make_captioned_set(
            runner, location(audio), location(out), optional_location(config), settings, overwrite
        )


def retrain(*, config: Location | None = None, workers: int | None = None, **settings: Any) -> RetrainSummary:
    """Run one round of retraining. `settings` are those of a config file, and override it."""
    from intempo.flows import retraining

    with runner_for(workers) as runner:
        return retraining.retrain(runner, optional_location(config), settings)


def rollback(folder: Location, to: str | None = None) -> str:
    """Make an earlier model of a retraining folder the current one, and return its name."""
    from intempo.tasks.training.registry import Registry

    return Registry(location(folder)).roll_back(to)


def demo(
    out: Location = "intempo-out/demo",
    *,
    clips: int | None = None,
    steps: int | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> DemoSummary:
    """Compose a starter corpus, build a dataset of it, train a small model, write samples, and evaluate it."""
    from intempo.flows.demo import run_demo

    with runner_for(workers) as runner:
        return run_demo(runner, location(out), clips, steps, overwrite)


def studio(
    dataset: Location | None = None,
    model: Location | None = None,
    *,
    midi_model: Location | None = None,
    evaluation: Location | None = None,
    compare: Sequence[Location] = (),
    prompts: Location | None = None,
    listen_to: int = 10,
    out: Location = STUDIO_OUT,
    port: int = 7860,
) -> None:
    """Serve the studio on loopback, until interrupted. What is not given is looked for under intempo-out/."""
    from intempo.app.studio.server import run_studio
    from intempo.app.studio.workspace import Workspace, usual_place

    if bool(compare) != bool(prompts):
        raise InputError("a listening test of your own folders needs both --compare and --prompts")
    model, midi_model = model or usual_place("model"), midi_model or usual_place("midi_model")
    workspace = Workspace(
        Path(out).expanduser().absolute(),
        optional_location(dataset or usual_place("dataset")),
        str(model) if model else None,
        str(midi_model) if midi_model else None,
        optional_location(evaluation or usual_place("evaluation")),
        [*map(location, compare)],
        optional_location(prompts),
        listen_to,
    )
    run_studio(workspace, port)


def serve(port: int = 4200) -> None:
    """Run a Prefect server on loopback, with a worker and every deployment, until interrupted."""
    from intempo.app.server import run_server

    run_server(port)

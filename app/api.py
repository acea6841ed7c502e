"""intempo from Python: one function for each command. docs/python.md has examples.

Keyword arguments are the command's options, and the settings of a config file.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from intempo.app.running import run_flow
from intempo.data_contracts.errors import InputError
from intempo.tasks.storage.locations import Location, location

if TYPE_CHECKING:
    from intempo.data_contracts.manifest import Manifest
    from intempo.data_contracts.plan import Plan
    from intempo.flows.demo import DemoSummary
    from intempo.flows.evaluation import Evaluation
    from intempo.flows.fetch import FetchSummary
    from intempo.flows.retraining import RetrainSummary
    from intempo.flows.training import TrainSummary
    from intempo.flows.verify import Verdict
    from intempo.tasks.exchange.hub import PushSummary
    from intempo.tasks.musicbench.summary import BuildSummary


def build(
    captions: Location | None = None, audio: Location | None = None, out: Location | None = None, **options: Any
) -> BuildSummary:
    """Build a MusicBench-style dataset from audio and captions, or bring one up to date."""
    return run_flow("musicbench:build_musicbench", captions=captions, audio=audio, out=out, **options)


def verify(dataset: Location, **options: Any) -> Verdict:
    """Check an audio or MIDI dataset against its manifest and the data contract."""
    return run_flow("verify:verify_dataset", dataset=dataset, **options)


def analyze(files: Location | Iterable[Location], recipe: str | None = None, **options: Any) -> list[dict[str, Any]]:
    """Find the tempo, metre, key, beats and chords of audio files.

    Each result has the file's `path`, with its features or with an `error`.
    """
    return run_flow("analyze:analyze_files", files=_names(files), recipe=recipe, **options)


def fetch(captions: Location, out: Location, **options: Any) -> FetchSummary:
    """Download MusicCaps' audio. Run it again to resume."""
    return run_flow("fetch:fetch_audio", captions=captions, out=out, **options)


def starter(out: Location, size: int | None = None, **options: Any) -> tuple[Path, Path]:
    """Compose and render the synthetic starter corpus: a captions table and a folder of audio."""
    return run_flow("starter:compose_starter", out=out, size=size, **options)


def export(dataset: Location, out: Location, format: str | None = None, **options: Any) -> int:
    """Write a dataset in the layout of MusicBench, an audio folder, ACE-Step or AudioCraft, and count its rows."""
    return run_flow("exchange:export_dataset", dataset=dataset, out=out, format=format, **options)


def export_musicbench(dataset: Location, out: Location, **options: Any) -> int:
    """Write a dataset in MusicBench's own layout, and count its rows."""
    return run_flow("exchange:export_dataset", dataset=dataset, out=out, **options)


def import_musicbench(folder: Location, out: Location, **options: Any) -> Manifest:
    """Make a dataset of MusicBench's own JSON lines and audio."""
    return run_flow("exchange:import_dataset", folder=folder, out=out, **options)


def push(folder: Location, repo_id: str, **options: Any) -> PushSummary:
    """Upload a dataset or a model to the Hugging Face Hub, privately unless told otherwise."""
    return run_flow("push:push_folder", folder=folder, repo_id=repo_id, **options)


def caption(audio: Location, out: Location, **options: Any) -> dict[str, Any]:
    """Make a captioned set, like the paper's FMACaps, from music that has no captions."""
    return run_flow("captioning:caption_music", audio=audio, out=out, **options)


def train(dataset: Location, out: Location, **options: Any) -> TrainSummary:
    """Train a text-to-music model on a dataset, or go on from its last checkpoint."""
    return run_flow("training:train_model", dataset=dataset, out=out, **options)


def train_predictors(dataset: Location, out: Location, **options: Any) -> dict[str, TrainSummary]:
    """Train the paper's beat and chord predictors, which fill in what a prompt leaves open."""
    return run_flow("training:train_predictors", dataset=dataset, out=out, **options)


def plan(prompt: str, model: Location | None = None, **options: Any) -> Plan:
    """Work out the tempo, metre, key and chords that a prompt leads to."""
    from intempo.data_contracts.settings.generation_parameters import PlanParameters
    from intempo.flows.planning import plan_music
    from intempo.tasks.storage.config_files import load_settings

    return plan_music(load_settings(PlanParameters, {"prompt": prompt, "model": model, **options}))


def sketch(prompt: str, out: Location, **options: Any) -> dict[str, Any]:
    """Arrange a prompt's beats and chords by rule, with no model, as stereo audio or MIDI."""
    return run_flow("sketching:sketch_music", prompt=prompt, out=out, **options)


def generate(prompt: str, model: Location, out: Location, **options: Any) -> list[dict[str, Any]]:
    """Make music from a prompt.

    The result is what is saved beside each file. To keep a model loaded, use `intempo.model.pipeline.MusicPipeline`.
    """
    return run_flow("generation:generate_music", prompt=prompt, model=model, out=out, **options)


def evaluate(model: Location | Sequence[Location] = (), dataset: Location | None = None, **options: Any) -> Evaluation:
    """Measure how well music follows its prompts, and how it sounds."""
    return run_flow("evaluation:evaluate_model", model=_names(model) or None, dataset=dataset, **options)


def retrain(**options: Any) -> RetrainSummary:
    """Take in new sources, fine-tune, and promote the result if it is no worse."""
    return run_flow("retraining:retrain_model", **options)


def rollback(folder: Location, to: str | None = None) -> str:
    """Make an earlier model of a retraining folder the current one."""
    from intempo.tasks.training.registry import Registry

    return Registry(location(folder)).roll_back(to)


def demo(out: Location | None = None, **options: Any) -> DemoSummary:
    """Compose a starter corpus, build a dataset of it, train a small model, write samples, and evaluate it."""
    return run_flow("demo:run_demo", out=out, **options)


def studio(dataset: Location | None = None, model: Location | Iterable[Location] | None = None, **options: Any) -> None:
    """Browse a dataset, make music and MIDI, and run listening tests, in the browser."""
    from intempo.app.studio.blind import blind_of
    from intempo.app.studio.listen import listening_test_of
    from intempo.app.studio.server import run_studio
    from intempo.app.studio.workspace import Workspace, with_usual_places
    from intempo.data_contracts.settings.parameters import StudioParameters
    from intempo.tasks.storage.config_files import load_settings

    values = options | {"dataset": dataset, "model": model}
    values |= {name: _names(values.get(name) or ()) or None for name in ("model", "midi_model", "compare")}
    given = with_usual_places(load_settings(StudioParameters, values))
    if bool(given.compare) != bool(given.prompts):
        raise InputError("a listening test of your own folders needs both --compare and --prompts")
    workspace = Workspace(given)
    if given.compare or values.get("evaluation"):
        listening_test_of(workspace)  # a bad clip is found now, and not by a listener
        if not any(values[name] for name in ("dataset", "model", "midi_model")):  # it was started for listeners
            blind_of(workspace).lower()
    run_studio(workspace, given.port)


def serve(port: int = 4200) -> None:
    """Run a Prefect server on loopback, with workers and every deployment."""
    from intempo.app.server import run_server

    run_server(port)


def _names(paths: Location | Iterable[Location]) -> list[str]:
    return [str(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]

"""The MIDI commands from Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from intempo.app.running import runner_for
from intempo.tasks.storage.locations import Location, location, optional_location

if TYPE_CHECKING:
    from intempo.flows.midi.dataset import MidiBuildSummary
    from intempo.flows.training import TrainSummary

DEMO_OUT = "intempo-out/midi-demo"
EVALUATION_OUT = "intempo-out/midi/evaluation"


def build(
    midi: Location,
    out: Location,
    *,
    texts: Location | None = None,
    config: Location | None = None,
    workers: int | None = None,
    prune: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> MidiBuildSummary:
    """Build a dataset of token windows from a folder of MIDI files, or bring one up to date."""
    from intempo.flows.midi.dataset import build_midi_dataset

    with runner_for(workers) as runner:
        table, config_file = optional_location(texts), optional_location(config)
        return build_midi_dataset(runner, location(midi), table, location(out), config_file, settings, prune, overwrite)


def cluster(dataset: Location, **settings: Any) -> dict[str, Any]:
    """Search for the number of text clusters. `settings` are `embedding`, `clusters` and `seed`."""
    from intempo.flows.midi.training import cluster_texts

    with runner_for() as runner:
        return cluster_texts(runner, location(dataset), settings)


def train(dataset: Location, out: Location, *, config: Location | None = None, **settings: Any) -> TrainSummary:
    """Train a model, or go on from its last checkpoint. `settings` are those of a config file, and override it."""
    from intempo.flows.midi.training import train_midi_model

    with runner_for() as runner:
        return train_midi_model(runner, location(dataset), location(out), optional_location(config), settings)


def generate(
    prompt: str,
    model: Location,
    out: Location,
    *,
    midi: Location | None = None,
    infill: tuple[float, float] | None = None,
    accompany: bool = False,
    instruments: str | None = None,
    bpm: float | None = None,
    key: str | None = None,
    meter: int | str | None = None,
    chords: str | Sequence[str] | None = None,
    duration: float | None = None,
    render: Location | None = None,
    seed: int | None = None,
    top_p: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a new piece to `out`, or `midi` continued, infilled or accompanied. Returns what is saved beside it."""
    from intempo.flows.midi.generation import generate_midi
    from intempo.model.midi.planning import MidiRequest
    from intempo.model.planning.options import Options

    request = MidiRequest(prompt, Options.parse(bpm, key, meter, chords), instruments, duration, infill, accompany)
    with runner_for() as runner:
        files = location(out), optional_location(midi), optional_location(render)
        return generate_midi(runner, request, str(model), *files, seed, top_p, device, overwrite=overwrite)


def evaluate(
    model: Location,
    dataset: Location,
    *,
    out: Location = EVALUATION_OUT,
    prompts: int | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    workers: int | None = None,
) -> dict[str, Any]:
    """Measure perplexity on the test pieces, and how well new pieces follow their texts. `summary` is Markdown."""
    from intempo.flows.midi.evaluation import evaluate_midi

    with runner_for(workers) as runner:
        results, summary = evaluate_midi(
            runner, str(model), location(dataset), location(out), prompts, seed, device, overwrite
        )
    return results | {"summary": summary}


def demo(
    out: Location = DEMO_OUT,
    *,
    pieces: int | None = None,
    steps: int | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Compose a starter corpus, build a dataset of it, train a small model, write samples, and evaluate it."""
    from intempo.flows.midi.demo import run_midi_demo

    with runner_for(workers) as runner:
        return run_midi_demo(runner, location(out), pieces, steps, overwrite)

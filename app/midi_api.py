"""The MIDI commands from Python. Keyword arguments are a command's options, and the settings of a config file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from intempo.app.running import run_flow
from intempo.tasks.storage.locations import Location

if TYPE_CHECKING:
    from intempo.flows.midi.dataset import MidiBuildSummary
    from intempo.flows.training import TrainSummary


def build(midi: Location | None, out: Location, **options: Any) -> MidiBuildSummary:
    """Build a dataset of anticipatory token windows, or bring one up to date."""
    return run_flow("midi.dataset:build_midi", midi=midi, out=out, **options)


def cluster(dataset: Location, **options: Any) -> dict[str, Any]:
    """Search for the number of text clusters, as training does."""
    return run_flow("midi.training:cluster_texts", dataset=dataset, **options)


def train(dataset: Location, out: Location, **options: Any) -> TrainSummary:
    """Train an anticipatory transformer on a dataset, or go on from its last checkpoint."""
    return run_flow("midi.training:train_midi_model", dataset=dataset, out=out, **options)


def generate(prompt: str, model: Location, out: Location, **options: Any) -> dict[str, Any]:
    """Write a piece, or continue, infill or accompany one."""
    return run_flow("midi.generation:generate_midi", prompt=prompt, model=model, out=out, **options)


def evaluate(model: Location, dataset: Location, **options: Any) -> dict[str, Any]:
    """Measure perplexity with and without text, and how well new pieces follow their prompts."""
    return run_flow("midi.evaluation:evaluate_midi", model=model, dataset=dataset, **options)


def demo(out: Location | None = None, **options: Any) -> dict[str, Any]:
    """Compose a starter corpus, build a dataset of it, train a small model, write samples, and evaluate it."""
    return run_flow("midi.demo:run_midi_demo", out=out, **options)

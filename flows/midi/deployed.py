"""The MIDI flows as Prefect flows."""

from dataclasses import asdict
from typing import Any

from prefect import flow

from intempo.data_contracts.settings.build import Recipe
from intempo.tasks.storage.locations import location, optional_location
from intempo.flows.midi.dataset import build_midi_dataset
from intempo.flows.midi.demo import DEMO_PIECES
from intempo.flows.starter import make_midi_starter
from intempo.model.midi.planning import MidiRequest
from intempo.model.planning.options import Options
from intempo.tasks.storage.cache import cache_folder
from intempo.tasks.runtime.prefect_runner import PrefectRunner


@flow(name="build-midi")
def build_midi(
    midi: str | None = None,
    texts: str | None = None,
    out: str = "intempo-out/midi/dataset",
    recipe: Recipe | None = None,
    config: str | None = None,
) -> dict[str, Any]:
    """Build a dataset of anticipatory token windows from MIDI files and their texts.

    Args:
        midi: The folder of MIDI files. With none, the starter corpus is built.
        texts: A table of files with their texts or MusicBrainz ids. Files with no text get a caption.
        out: The dataset's folder.
        recipe: `paper` keeps each piece's own tempo and key.
        config: A YAML or TOML file of further settings.
    """
    with PrefectRunner() as runner:
        table, folder = optional_location(texts), optional_location(midi)
        if not folder:
            table, folder = make_midi_starter(runner, cache_folder() / "midi-starter", DEMO_PIECES)
        overrides = {"recipe": recipe}
        return asdict(build_midi_dataset(runner, folder, table, location(out), optional_location(config), overrides))


@flow(name="train-midi")
def train_midi(
    dataset: str = "intempo-out/midi/dataset",
    out: str = "intempo-out/midi/model",
    preset: str | None = None,
    config: str | None = None,
    steps: int | None = None,
    init_from: str | None = None,
) -> dict[str, Any]:
    """Cluster the texts and train the anticipatory transformer, or go on from its last checkpoint.

    Args:
        dataset: A folder made by build-midi.
        out: The model's folder.
        preset: tiny or small.
        config: A YAML or TOML file of further settings.
        steps: By default, the preset's.
        init_from: A model to fine-tune, such as stanford-crfm/music-small-800k.
    """
    from intempo.flows.midi.training import train_midi_model  # PyTorch

    overrides = {"preset": preset, "steps": steps, "init_from": init_from}
    with PrefectRunner() as runner:
        return asdict(train_midi_model(runner, location(dataset), location(out), optional_location(config), overrides))


@flow(name="generate-midi")
def generate_midi(
    prompt: str,
    model: str = "intempo-out/midi/model",
    out: str = "intempo-out/midi/piece.mid",
    midi: str | None = None,
    infill: tuple[float, float] | None = None,
    accompany: bool = False,
    duration: float | None = None,
    seed: int | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a piece, or continue, infill or accompany one.

    Args:
        prompt: What to write. Its instruments, key and tempo are obeyed.
        model: A folder or a hub id.
        out: The new MIDI file.
        midi: A file to continue, infill or accompany.
        infill: The start and end, in seconds, of the range to write anew.
        accompany: Add instruments to the file.
        duration: The length of a new or continued piece, in seconds.
        seed: By default, a new one.
        overwrite: Also replace files that intempo did not write, or that were edited.
    """
    from intempo.flows.midi import generation

    request = MidiRequest(prompt, Options(), None, duration, infill, accompany)
    with PrefectRunner() as runner:
        return generation.generate_midi(
            runner, request, model, location(out), optional_location(midi), seed=seed, overwrite=overwrite
        )


@flow(name="evaluate-midi")
def evaluate_midi(
    model: str = "intempo-out/midi/model",
    dataset: str = "intempo-out/midi/dataset",
    out: str = "intempo-out/midi/evaluation",
    prompts: int | None = None,
) -> dict[str, Any]:
    """Measure perplexity on held-out pieces, and how well new pieces follow their prompts.

    Args:
        model: A folder or a hub id.
        dataset: A folder made by build-midi.
        out: For the results and the report.
        prompts: How many test pieces' texts to answer; by default 100.
    """
    from intempo.flows.midi import evaluation  # PyTorch

    with PrefectRunner() as runner:
        return evaluation.evaluate_midi(runner, model, location(dataset), location(out), prompts, 0, "auto")[0]

"""The studio's calls of the flows that the commands also run."""

from functools import partial
from pathlib import Path
from typing import Any

from intempo.app.studio.making.desk import Desk
from intempo.app.studio.making.library import Medium, read_record
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.settings.generation_parameters import GenerateParameters, SketchParameters
from intempo.data_contracts.settings.midi_parameters import MidiGenerateParameters
from intempo.data_contracts.sources import Span
from intempo.flows.generation import generate_music, load_pipeline
from intempo.flows.midi.generation import generate_midi, load_composer
from intempo.flows.sketching import sketch_music
from intempo.model.excerpts import excerpt
from intempo.tasks.arranging.sketch import sketch_audio, sketch_midi
from intempo.tasks.audio.encoding import encode
from intempo.tasks.audio.tags import Tags
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.config_files import load_settings
from intempo.tasks.storage.outputs import PieceOutputs

_RATE, PREVIEW_SECONDS = 44_100, 30


def run_model(desk: Desk, asked: dict[str, Any], runner: Runner, stem: Path, parent: Path | None) -> Path:
    if desk.medium == "midi":
        out = stem.with_suffix(".mid")
        midi = load_settings(MidiGenerateParameters, asked | {"out": out, "midi": parent})
        generate_midi(runner, midi, partial(desk.loaded, load_composer))
    else:
        out = stem.with_suffix(".flac" if parent and parent.suffix == ".flac" else ".wav")
        audio = load_settings(GenerateParameters, asked | {"out": out, "audio": parent})
        generate_music(runner, audio, partial(desk.loaded, load_pipeline))
    return out


def run_sketch(medium: Medium, asked: dict[str, Any], runner: Runner, stem: Path, parent: Path | None) -> Path:
    out = stem.with_suffix(".mid" if medium == "midi" else ".wav")
    sketch_music(runner, load_settings(SketchParameters, asked | {"out": out}))
    return out


def sketch_again(plan: Plan, runner: Runner, stem: Path, parent: Path | None) -> Path:
    """Sketch another plan with a sketch's own seed, so that only what was changed in the plan sounds different."""
    assert parent
    record, is_midi = read_record(parent), parent.suffix in MIDI_SUFFIXES
    out = stem.with_suffix(".mid" if is_midi else ".wav")
    content = runner.run("sketch", out, sketch_midi if is_midi else _played, plan, record["seed"])
    PieceOutputs(out).write(record | plan.to_record(), content)
    return out


def preview(plan: Plan, seed: int, span: Span | None = None) -> bytes:
    """Return a sketch of the start of a plan, or of a range of it. It is kept short so that it is ready at once."""
    start, end = span or (0.0, plan.duration)
    return _played(excerpt(plan, Span(start, min(end, start + PREVIEW_SECONDS))), seed)


def _played(plan: Plan, seed: int) -> bytes:
    return Tags.of_plan(plan).written_into(encode(sketch_audio(plan, seed, _RATE), _RATE, "WAV"), "WAV")

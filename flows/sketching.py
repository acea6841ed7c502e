"""From a prompt to a rule-based sketch, as audio or MIDI, with its controls and seed beside it."""

import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.settings.generation_parameters import SketchParameters
from intempo.flows.planning import plan_music
from intempo.tasks.arranging.sketch import sketch_audio, sketch_midi
from intempo.tasks.audio.encoding import CONTAINERS, encode
from intempo.tasks.audio.tags import Tags
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.locations import location, optional_location
from intempo.tasks.storage.outputs import PieceOutputs

_RATE = 44_100


def sketch_music(runner: Runner, parameters: SketchParameters) -> dict[str, Any]:
    out, soundfont = location(parameters.out), optional_location(parameters.soundfont)
    check_output(out, [*CONTAINERS, *MIDI_SUFFIXES], [parameters.controls_from])
    if soundfont and out.suffix.lower() in MIDI_SUFFIXES:
        raise InputError("a MIDI file holds no sound, so it takes no SoundFont")
    piece = PieceOutputs(out, overwrite=parameters.overwrite)
    piece.check()
    plan = runner.run("plan", parameters.prompt[:60], plan_music, parameters)
    note_limits(runner, plan, CONTAINERS.get(out.suffix.lower()))
    seed = secrets.randbelow(2**31) if parameters.seed is None else parameters.seed
    content = runner.run("sketch", out, _content, plan, seed, out.suffix.lower(), soundfont)
    record = {
        "path": str(out),
        "prompt": parameters.prompt,
        "chart": parameters.chart,
        "made_by": "rules",
        "seed": seed,
    }
    record, written = piece.write(record | {"soundfont": parameters.soundfont, **plan.to_record()}, content)
    written.report(runner.note)
    return record


def check_output(path: Path, suffixes: list[str], sources: Iterable[str | None]) -> None:
    """Refuse an output of the wrong kind, or one that would replace a file that the request reads."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"the output must be a file ending in {', '.join(suffixes)}, not {path}")
    for source in filter(None, sources):
        if path.resolve() == location(source).resolve():
            raise InputError(f"the output would overwrite {source}; choose another name")


def note_limits(runner: Runner, plan: Plan, container: str | None) -> None:
    """Tell the user where the file will fall short of what was asked."""
    for warning in plan.warnings:
        runner.note(warning)
    if plan.is_loop and container == "MP3":
        runner.note("MP3 pads both ends, which only some programs take off again; a .wav or .flac file loops in all.")


def _content(plan: Plan, seed: int, suffix: str, soundfont: Path | None) -> bytes:
    if suffix in MIDI_SUFFIXES:
        return sketch_midi(plan, seed)
    content = encode(sketch_audio(plan, seed, _RATE, soundfont), _RATE, CONTAINERS[suffix])
    return Tags.of_plan(plan).written_into(content, CONTAINERS[suffix])

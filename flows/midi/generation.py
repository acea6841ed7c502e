"""From a prompt, and perhaps a MIDI file, to a MIDI file."""

import secrets
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.midi.instruments import instrument_name
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.settings.midi_parameters import MidiGenerateParameters
from intempo.flows.prompting import whole_prompt
from intempo.model.midi.planning import TOP_P, MidiRequest
from intempo.model.planning.options import Options
from intempo.tasks.analysis.midi import written_rhythm
from intempo.tasks.audio.encoding import CONTAINERS, encode
from intempo.tasks.audio.synthesis import synthesize
from intempo.tasks.midi.drafts import Draft
from intempo.tasks.runtime.progress import counting_to
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.scores.reading import read_midi
from intempo.tasks.storage.locations import location, optional_location
from intempo.tasks.storage.mirrors import local_model
from intempo.tasks.storage.outputs import PieceOutputs

if TYPE_CHECKING:
    from intempo.model.midi.composer import Composer


def load_composer(model: str, device: str) -> "Composer":
    from intempo.model.midi.composer import Composer  # PyTorch

    return Composer.from_pretrained(local_model(model), device)


def generate_midi(
    runner: Runner, parameters: MidiGenerateParameters, load: Callable[[str, str], "Composer"] = load_composer
) -> dict[str, Any]:
    """Write a piece and return its record. The request is checked before the model is loaded."""
    out, midi, render = location(parameters.out), *map(optional_location, (parameters.midi, parameters.render))
    model, seed, top_p, overwrite = parameters.model, parameters.seed, parameters.top_p, parameters.overwrite
    extent = parameters.duration, parameters.infill, parameters.accompany
    options = Options.parse(**parameters.controls, bars=parameters.bars, loop=parameters.loop)
    request = MidiRequest(whole_prompt(parameters), options, parameters.instruments, *extent)
    for path, suffixes in ((out, MIDI_SUFFIXES[:2]), (render, tuple(CONTAINERS))):
        if path and (path.suffix.lower() not in suffixes or path.is_dir()):
            raise InputError(f"the output must be a file ending in {', '.join(suffixes)}, not {path}")
    if midi and midi.resolve() == out.resolve():
        raise InputError(f"the output would overwrite {midi}; choose another name")
    piece = PieceOutputs(out, render, overwrite)
    piece.check()
    draft = runner.run("plan", request.prompt[:60], Draft.of, request, read_midi(midi) if midi else None)
    for warning in draft.plan.warnings:
        runner.note(warning)
    seed = secrets.randbelow(2**31) if seed is None else seed

    composer, span = runner.run("load model", model, load, model, parameters.device), draft.plan.span
    top_p = TOP_P if top_p is None else top_p
    with runner.progress("generate", seconds := max(1, round(span.end - span.start)), "second") as advance:
        reach = counting_to(advance)
        compose = partial(composer, seed=seed, top_p=top_p, on_progress=lambda done: reach(done * seconds))
        content, added = runner.run("generate", out, draft.completed, compose)
        reach(seconds)
    record = {"path": str(out), "prompt": request.prompt, "model": model, "seed": seed, "top_p": top_p} | {
        "midi": midi and str(midi),
        "audio": render and str(render),
        "range": [round(time, 3) for time in span],
        "key": (key := draft.plan.passages[0].key) and str(key),
        "chords": Features(chords=draft.plan.chords).to_record()["chords"],
        "instruments": [instrument_name(program) for program in sorted(set(added["instrument"].tolist()))],
        "notes_added": len(added),
        "notes_removed": len(draft.plan.removed),
        "warnings": list(draft.plan.warnings),
    }
    if not midi:  # a file keeps its own
        rhythm = written_rhythm(draft.file.score, span.end)
        record |= {"bpm": rhythm.bpm, "meter": rhythm.meter}
    try:
        rendered = encode(*synthesize(content), CONTAINERS[render.suffix.lower()]) if render else b""
    except InputError:  # a piece that is too long to render is still worth having
        PieceOutputs(out, overwrite=overwrite).write(record | {"audio": None}, content)
        raise
    record, written = piece.write(record, content, rendered)
    written.report(runner.note)
    return record

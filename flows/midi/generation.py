"""From a prompt, and perhaps a MIDI file, to a MIDI file."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.midi.instruments import instrument_name
from intempo.data_contracts.midi.score import MIDI_SUFFIXES, Notes
from intempo.model.midi.planning import TOP_P, MidiPlan, MidiRequest, plan_midi
from intempo.tasks.analysis.midi import midi_features
from intempo.tasks.audio.decoding import CONTAINERS, encode
from intempo.tasks.scores.reading import MidiFile, read_midi
from intempo.tasks.scores.writing import blank_file, edited
from intempo.tasks.storage.mirrors import local_model
from intempo.tasks.runtime.runner import Runner, counting_to
from intempo.tasks.storage.outputs import PieceOutputs
from intempo.tasks.audio.synthesis import synthesize

if TYPE_CHECKING:
    from intempo.model.midi.composer import Composer


class Draft(NamedTuple):
    """A request that has been checked, and the file that it adds to."""

    file: MidiFile
    plan: MidiPlan

    @classmethod
    def of(cls, request: MidiRequest, file: MidiFile | None) -> "Draft":
        file = file or blank_file(request.controls().features)
        edited(file, file.score.notes[:0], file.score.notes[:0])
        return cls(file, plan_midi(request, file.score, midi_features(file.score, file.score.duration)))

    def completed(self, composer: "Composer", seed: int, **options: Any) -> tuple[bytes, Notes]:
        added = composer(self.plan, self.file.score, seed, **options)
        return edited(self.file, added, self.plan.removed), added


def load_composer(model: str, device: str) -> "Composer":
    from intempo.model.midi.composer import Composer  # PyTorch

    return Composer.from_pretrained(local_model(model), device)


def generate_midi(
    runner: Runner,
    request: MidiRequest,
    model: str,
    out: Path,
    midi: Path | None = None,
    render: Path | None = None,
    seed: int | None = None,
    top_p: float | None = None,
    device: str = "auto",
    load: Callable[[str, str], "Composer"] = load_composer,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a piece and return its record. The request is checked before the model is loaded."""
    for path, suffixes in ((out, MIDI_SUFFIXES[:2]), (render, tuple(CONTAINERS))):
        if path and (path.suffix.lower() not in suffixes or path.is_dir()):
            raise InputError(f"the output must be a file ending in {', '.join(suffixes)}, not {path}")
    if midi and midi.resolve() == out.resolve():
        raise InputError(f"the output would overwrite {midi}; choose another name")
    piece = PieceOutputs(out, render, overwrite)
    piece.check()
    draft = Draft.of(request, read_midi(midi) if midi else None)
    seed = secrets.randbelow(2**31) if seed is None else seed

    composer, span = load(model, device), draft.plan.span
    top_p = TOP_P if top_p is None else top_p
    with runner.progress("generate", seconds := max(1, round(span.end - span.start)), "second") as advance:
        reach = counting_to(advance)
        content, added = draft.completed(composer, seed, top_p=top_p, on_progress=lambda share: reach(share * seconds))
        reach(seconds)
    record = {"path": str(out), "prompt": request.prompt, "model": model, "seed": seed, "top_p": top_p} | {
        "midi": midi and str(midi),
        "audio": render and str(render),
        "range": [round(time, 3) for time in span],
        "key": draft.plan.features.key and str(draft.plan.features.key),
        "instruments": [instrument_name(program) for program in sorted(set(added["instrument"].tolist()))],
        "notes_added": len(added),
        "notes_removed": len(draft.plan.removed),
    }
    try:
        rendered = encode(*synthesize(content), CONTAINERS[render.suffix.lower()]) if render else b""
    except InputError:  # a piece that is too long to render is still worth having
        PieceOutputs(out, overwrite=overwrite).write(record | {"audio": None}, content)
        raise
    record, written = piece.write(record, content, rendered)
    written.report(runner.note)
    return record

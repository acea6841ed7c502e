"""Write, continue, infill or accompany a MIDI file."""

import json
from functools import partial
from pathlib import Path

from fastapi import APIRouter, Response, UploadFile
from fastapi.responses import RedirectResponse

from intempo.app.studio.pages import Fields, Page, Space, Typed, View
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.settings.midi_parameters import MidiGenerateParameters
from intempo.data_contracts.sources import Span
from intempo.flows.midi.generation import generate_midi, load_composer
from intempo.tasks.audio.encoding import encode
from intempo.tasks.audio.synthesis import synthesize
from intempo.tasks.runtime.progress import no_progress
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.scores.reading import parse_midi, read_midi
from intempo.tasks.storage.config_files import load_settings
from intempo.tasks.storage.files import write_atomically

routes = APIRouter(prefix="/midi")
VIEW = View("MIDI", "/midi", routes)


@routes.get("")
def show(workspace: Space, fields: Typed) -> Response:
    return _with_piece(Page("midi", workspace, fields), workspace, fields)


@routes.post("")
def change(workspace: Space, fields: Typed, upload: UploadFile | None = None) -> Response:
    page = Page("midi", workspace, fields)
    with page.attempt():
        if upload and upload.filename:
            parse_midi(upload.file.read(), upload.filename)  # so that a refusal has the user's name for it
            upload.file.seek(0)
        source = (
            None
            if fields["action"] == "new"
            else workspace.chosen_file(upload, fields["piece"], "a MIDI file", _is_midi)
        )
        if not source and fields["action"] != "new":
            raise InputError("choose a MIDI file first, or write a new piece")
        out = source if source and fields["action"] == "open" else _generate(workspace, fields, source)
        return RedirectResponse(fields.link(piece=out.name, action=""), 303)
    return _with_piece(page, workspace, fields)


def _generate(workspace: Workspace, fields: Fields, source: Path | None) -> Path:
    if not workspace.given.midi_model:
        raise InputError("the studio has no MIDI model")
    action, out = fields["action"], workspace.new_piece(".mid")
    duration = fields.number({"new": "duration", "continue": "until"}.get(action, ""))
    infill = fields.span() if action == "infill" else None
    request = {"prompt": fields["prompt"], "duration": duration, "infill": infill, "accompany": action == "accompany"}
    files = {"model": workspace.given.midi_model, "out": out, "midi": source, "seed": fields.whole("seed")}
    load = partial(workspace.loaded, load_composer)
    with workspace.generating, Runner(progress=no_progress) as runner:
        generate_midi(runner, load_settings(MidiGenerateParameters, request | files), load)
    return out


def _with_piece(page: Page, workspace: Workspace, fields: Fields) -> Response:
    if fields["piece"]:
        with page.attempt() as shown:
            path = workspace.piece(fields["piece"])
            beside = path.with_name(f"{path.name}.json")
            record = json.loads(beside.read_bytes()) if beside.exists() else None
            shown["piece"] = {
                "score": read_midi(path).score,
                "record": record,
                "span": record and Span(*record["range"]),
            }
            if not (sound := path.with_name(f"{path.name}.flac")).exists():
                write_atomically(sound, encode(*synthesize(path.read_bytes())))
            shown["sound"] = sound.name
    return page.response()


def _is_midi(name: str) -> bool:
    return name.lower().endswith(MIDI_SUFFIXES)

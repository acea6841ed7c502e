"""The page that generates music from a prompt, and compares the requested controls with those heard."""

import json
from functools import partial
from typing import Any

from fastapi import APIRouter, Response, UploadFile
from fastapi.responses import RedirectResponse

from intempo.app.studio.pages import Fields, Page, Space, Typed, View
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.settings.base import validated
from intempo.data_contracts.settings.generation_parameters import GenerateParameters, PlanParameters
from intempo.flows.generation import generate_music, load_pipeline
from intempo.flows.planning import plan_music
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.evaluation.control import control_scores
from intempo.tasks.inputs.audio_folder import may_hold_audio
from intempo.tasks.reports.pictures import spectrogram
from intempo.tasks.runtime.progress import no_progress
from intempo.tasks.runtime.runner import Runner

routes = APIRouter(prefix="/make")
VIEW = View("Make music", "/make", routes)


@routes.get("")
def show(workspace: Space, fields: Typed) -> Response:
    return _with_piece(Page("make", workspace, fields), workspace, fields)


@routes.get("/plan")
def plan(workspace: Space, fields: Typed) -> dict[str, Any]:
    asked = {"model": workspace.given.model, "duration": fields.number("duration")}
    features = plan_music(validated(PlanParameters, _controls(fields) | asked)).features
    chords = " ".join(map(str, features.progression))
    return {"bpm": f"{features.bpm:g}", "key": str(features.key), "meter": features.meter, "chords": chords}


@routes.post("")
def generate(workspace: Space, fields: Typed, upload: UploadFile | None = None) -> Response:
    page = Page("make", workspace, fields)
    with page.attempt():
        if not workspace.given.model:
            raise InputError("the studio has no model")
        request, out = _controls(fields) | _extent(workspace, fields, upload), workspace.new_piece(".wav")
        request |= {"model": workspace.given.model, "out": str(out), "seed": fields.whole("seed")}
        load = partial(workspace.loaded, load_pipeline)
        with workspace.generating, Runner(progress=no_progress) as runner:
            generate_music(runner, validated(GenerateParameters, request), load)
        return RedirectResponse(fields.link(piece=out.name, action=""), 303)
    return _with_piece(page, workspace, fields)


def _controls(fields: Fields) -> dict[str, Any]:
    named = {name: fields[name] or None for name in ("key", "meter", "chords")}
    return named | {"prompt": fields["prompt"], "bpm": fields.number("bpm")}


def _extent(workspace: Workspace, fields: Fields, upload: UploadFile | None) -> dict[str, Any]:
    if fields["action"] not in ("continue", "repaint"):
        return {"duration": fields.number("duration")}
    if not (audio := workspace.chosen_file(upload, fields["piece"], "a recording", _is_recording)):
        raise InputError(f"there is nothing to {fields['action']} yet: generate a piece, or choose a file")
    if fields["action"] == "repaint":
        return {"audio": str(audio), "repaint": fields.span()}
    return {"audio": str(audio), "duration": fields.number("until")}


def _is_recording(name: str) -> bool:
    return may_hold_audio(name) and not name.lower().endswith(MIDI_SUFFIXES)


def _with_piece(page: Page, workspace: Workspace, fields: Fields) -> Response:
    if fields["piece"]:
        with page.attempt() as shown:
            record = json.loads(workspace.piece(f"{fields['piece']}.json").read_bytes())
            audio, asked = read_audio(workspace.piece(fields["piece"])), Features.from_record(record)
            heard = extract_features(audio, "default")
            shown["piece"] = {"seconds": audio.duration, "seed": record["seed"], "jpeg": spectrogram(audio)}
            shown["piece"] |= {"asked": asked, "heard": heard, "scores": control_scores(asked, heard)}
    return page.response()

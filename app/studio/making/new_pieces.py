"""The form for a new piece: the plan that it implies, and the work that makes it."""

import secrets
from functools import partial
from pathlib import Path
from typing import Any

from intempo.app.studio.making.bars import bars_of
from intempo.app.studio.making.desk import Desk
from intempo.app.studio.making.library import Piece
from intempo.app.studio.making.makers import PREVIEW_SECONDS, preview, run_model, run_sketch
from intempo.app.studio.making.naming import title_of
from intempo.app.studio.making.times import clock, read_length
from intempo.app.studio.making.work import Work
from intempo.app.studio.pages import Fields
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.plan import Plan
from intempo.model.layout import find_model
from intempo.model.midi.planning import MIDI_SECONDS, MidiRequest
from intempo.model.planning.options import Options
from intempo.model.planning.planner import Predictors, make_plan
from intempo.model.predictors.stored import StoredPredictors
from intempo.tasks.storage.mirrors import local_model

_CONTROLS = ("bpm", "key", "meter", "chords")
_FORM = ("prompt", *_CONTROLS, "length", "seed", "loop", "model", "avoid", "lyrics", "quiet")
_MOST_SEED = 2**63 - 1


def read_seed(fields: Fields) -> int:
    if not (text := fields["seed"]):
        return secrets.randbelow(2**31)
    if not text.isdecimal() or len(text) > 19 or int(text) > _MOST_SEED:
        raise InputError(f"Seed must be a whole number from 0 up, of at most 18 digits, not {text!r}")
    return int(text)


def implied(desk: Desk, fields: Fields) -> dict[str, str]:
    """Return each control as the form leaves it, and a line about the whole plan."""
    if not fields["prompt"] and not any(fields[name] for name in _CONTROLS):
        return {"summary": "The shaded controls follow the prompt. Type in one to override it."}
    plan = _plan(_request(desk, fields), _predictors(desk, desk.chosen_model(fields["model"])) if desk.models else None)
    features, sections = plan.features, ", ".join(section.name for section in plan.sections)
    count = len(bars_of(features.beats, plan.duration))
    extent = f"{count} bar{'s' * (count != 1)}, {clock(plan.duration)}" + (f": {sections}" if sections else "")
    return {
        "bpm": f"{features.bpm:.4g}",
        "key": key_at(plan),
        "meter": meter_name(plan),
        "chords": "" if plan.sections else " ".join(map(str, _one_round(features.progression))),
        "summary": " ".join([f"{extent}.", *plan.warnings]),
    }


def key_at(plan: Plan, time: float = 0.0) -> str:
    marking = plan.marking_at(time)
    key, mode = (marking.key, marking.mode) if marking else (plan.features.key, plan.mode)
    return "" if not key else f"{key.tonic_name} {mode}" if mode else str(key)


def meter_name(plan: Plan) -> str:
    return str(plan.signature or f"{plan.features.meter}/4")


def order_new(desk: Desk, fields: Fields) -> Work:
    """Check the form, and return the work that sketches or generates its piece."""
    if not fields["prompt"] and not fields["chords"]:
        raise InputError("describe the music in Prompt first")
    request, seed, action = _request(desk, fields), read_seed(fields), fields["action"]
    plan, form = _plan(request), {name: fields[name] for name in _FORM if fields[name]}
    name = title_of(fields["prompt"] or fields["chords"]) + " (sketch)" * (action == "sketch")
    piece = Piece(name=name, action=action, prompt=fields["prompt"], seed=seed, form=form)
    same = desk.medium, action, form
    # A sketch plays the plan that the form shows, in which the chosen model's predictors have a say.
    model = desk.chosen_model(fields["model"]) if desk.models or action == "new" else None
    asked = request | {"seed": seed, "model": model}

    def sketch() -> bytes:
        return preview(_plan(request, _predictors(desk, model) if model else None), seed)

    if action == "sketch":
        is_audio = desk.medium == "audio"
        write = partial(run_sketch, desk.medium, asked | {"model": model if is_audio else None})
        is_slow = is_audio and plan.duration > PREVIEW_SECONDS
        return Work(name, "sketch", same, partial(desk.make, piece, write), sketch if is_slow else None)

    piece.model = model
    if desk.medium == "audio":
        asked |= further_words(form)
    else:
        piece.sections = [(section.start, section.end, section.name) for section in plan.sections]
    return Work(name, "model", same, partial(desk.make, piece, partial(run_model, desk, asked)), sketch)


def further_words(form: dict[str, str]) -> dict[str, str | None]:
    """Return a form's lyrics and what it avoids. With a line break, lyrics are never taken for a file's name."""
    return {"negative_prompt": form.get("avoid"), "lyrics": f"{form['lyrics']}\n" if "lyrics" in form else None}


def _request(desk: Desk, fields: Fields) -> dict[str, Any]:
    """Return the form as the flows' parameters."""
    duration, bars = read_length(fields["length"], "Length")
    request: dict[str, Any] = {name: fields[name] or None for name in _CONTROLS}
    request |= {
        "prompt": fields["prompt"],
        "bpm": fields.number("bpm", "BPM"),
        "bars": bars,
        "loop": bool(fields["loop"]),
    }
    if (
        desk.medium == "midi"
        and duration is None
        and not MidiRequest(fields["prompt"], _options(request)).states_a_length
    ):
        duration = MIDI_SECONDS  # for a sketch too
    return request | {"duration": duration}


def _options(request: dict[str, Any]) -> Options:
    return Options.parse(**{name: request[name] for name in (*_CONTROLS, "bars", "loop")})


def _plan(request: dict[str, Any], predictors: Predictors | None = None) -> Plan:
    return make_plan(request["prompt"], request["duration"], _options(request), predictors=predictors)


def _predictors(desk: Desk, model: str) -> Predictors | None:
    """Return a model's predictors, which stay loaded, as the plan is asked for at every pause in typing."""
    if desk.medium == "midi":
        return None
    folder = desk.workspace.cached("predictors' folder", model, lambda: find_model(local_model(model), True))
    return desk.loaded(_load_predictors, folder, "auto")


def _load_predictors(folder: Path, device: str) -> Predictors:
    return StoredPredictors(folder, device)


def _one_round(chords: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return the shortest run of chords that the progression goes round."""
    return next((chords[:size] for size in range(1, len(chords)) if chords[size:] == chords[:-size]), chords)

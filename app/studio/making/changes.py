"""The form that changes a piece: its range and edited chords, and the work that makes the new version."""

from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from intempo.app.studio.making.bars import bars_in, chart_of, with_edits
from intempo.app.studio.making.desk import Desk
from intempo.app.studio.making.library import Piece
from intempo.app.studio.making.makers import preview, run_model, sketch_again
from intempo.app.studio.making.music import Music, music_of
from intempo.app.studio.making.naming import edited_name
from intempo.app.studio.making.new_pieces import further_words, key_at, read_seed
from intempo.app.studio.making.style import style_of
from intempo.app.studio.making.times import read_length, read_range
from intempo.app.studio.making.work import Work
from intempo.app.studio.pages import Fields
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import ChordSpan
from intempo.data_contracts.sources import Span
from intempo.model.planning.options import Options
from intempo.model.planning.planner import make_plan

DONE = {
    "audio": {"repaint": "repainted", "continue": "continued", "resketch": "new chords"},
    "midi": {"infill": "infilled", "accompany": "accompanied", "continue": "continued", "resketch": "new chords"},
}
_USUAL_BARS, _USUAL_SECONDS = 4, 10.0


class _Edit(BaseModel):
    start: float = Field(ge=0)
    end: float = Field(ge=0)
    label: str


def order_change(desk: Desk, fields: Fields) -> Work:
    """Check the form, and return the work that makes a new piece from the one that it names."""
    parent, action = desk.library[fields["piece"]], fields["action"]
    if parent.medium != desk.medium or action not in DONE[desk.medium]:
        raise InputError(f"{parent.name} cannot be changed that way")
    music, edits = music_of(desk.library, parent), _read_edits(fields["edits"])
    name, same = edited_name(parent.name, DONE[desk.medium][action]), dict(fields)
    prompt = fields["prompt"] or parent.prompt
    piece = Piece(name=name, action=action, prompt=prompt, seed=parent.seed, parent=parent.id, form=parent.form)
    piece.sections = parent.sections
    if action == "resketch":
        if not parent.is_sketch or not music.plan or not edits:
            raise InputError("only a sketch whose chords have been edited can be sketched again")
        plan = replace(music.plan, features=replace(music.plan.features, chords=with_edits(music.chords, edits)))
        return Work(name, "sketch", same, partial(desk.make, piece, partial(sketch_again, plan)))

    piece.model, piece.seed = desk.chosen_model(fields["model"]), read_seed(fields)
    piece.span = span = _fresh_span(fields, music, edits)
    words = fields["prompt"] or (style_of(music.plan, parent.prompt) if desk.medium == "audio" else "")
    controls = _edited_controls(music, span, edits, keeps_key=not fields["prompt"]) if edits else {}
    asked: dict[str, Any] = {"prompt": words, "model": piece.model, "seed": piece.seed, **controls}
    if desk.medium == "audio" and piece.model == parent.model == parent.form.get("model"):  # another may not sing
        asked |= further_words(parent.form)
    if action == "continue":
        asked["duration"] = span.end
    else:
        asked["repaint" if desk.medium == "audio" else "infill"] = span
    if action == "accompany":
        asked["accompany"] = True

    def sketch() -> bytes:
        reference, seconds = music.plan or music.features, max(music.seconds, span.end)
        return preview(make_plan(words, seconds, Options.parse(**controls), reference, span), piece.seed or 0, span)

    do = partial(desk.make, piece, partial(run_model, desk, asked))
    return Work(name, "model", same, do, sketch if music.bars else None)


def _read_edits(text: str) -> list[ChordSpan]:
    try:
        edits = TypeAdapter(list[_Edit]).validate_json(text or "[]")
    except ValidationError:
        raise InputError("the edited chords cannot be read; press Undo edits") from None
    return [ChordSpan(edit.start, edit.end, Chord.parse(edit.label)) for edit in edits]


def _fresh_span(fields: Fields, music: Music, edits: list[ChordSpan]) -> Span:
    """Return the part to be made anew. With edited chords it is whole bars, and must hold them all."""
    if fields["action"] == "continue":
        if edits:
            raise InputError("continuing would leave the edited chords unplayed; apply them first, or press Undo edits")
        return Span(music.seconds, _continued_end(fields["more"], music))
    if fields["action"] == "accompany" and not fields["start"] and not fields["end"]:
        return Span(0.0, music.seconds)
    span = read_range(fields["start"], fields["end"], music.bars, music.seconds)
    if edits and (bars := bars_in(music.bars, span)):
        span = Span(bars[0].start, bars[-1].end)
    for edit in edits:
        if edit.start < span.start - 0.01 or edit.end > span.end + 0.01:
            raise InputError(f"the edited {edit.chord} is outside From and To; widen the range, or press Undo edits")
    return span


def _continued_end(text: str, music: Music) -> float:
    """Return where a continuation ends. A count of bars also completes a last bar that was cut short."""
    seconds, count = read_length(text, "Continue for")
    whole = [bar for bar in music.bars[:-1] if bar.number][-_USUAL_BARS:] or music.bars
    if seconds is not None or not whole:
        if count:
            raise InputError("no bars have been heard in this piece, so Continue for must be a time, such as 0:10")
        if seconds == 0:
            raise InputError("Continue for must be more than 0")
        return music.seconds + (seconds or _USUAL_SECONDS)
    bar_seconds = (whole[-1].end - whole[0].start) / len(whole)
    return max(music.bars[-1].start + bar_seconds, music.seconds) + (count or _USUAL_BARS) * bar_seconds


def _edited_controls(music: Music, span: Span, edits: list[ChordSpan], keeps_key: bool) -> dict[str, Any]:
    chords, features = with_edits(music.chords, edits), music.features
    if bars := bars_in(music.bars, span):
        written = chart_of(chords, bars, features.meter or 4)
    else:
        written = " ".join(str(each.chord) for each in chords if each.end > span.start and each.start < span.end)
    # Left alone, the planner would guess a key from these few chords.
    key = key_at(music.plan, span.start) if music.plan else str(features.key or "")
    return {"chords": written, "key": key if key and keeps_key else None}

"""Pieces as the page draws them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from intempo.app.studio.making.bars import bars_in, on_the_beat
from intempo.app.studio.making.desk import ADDRESSES, model_label
from intempo.app.studio.making.library import Library, Piece, read_record
from intempo.app.studio.making.music import Music, music_of
from intempo.app.studio.making.new_pieces import key_at, meter_name
from intempo.app.studio.making.sound import waveform
from intempo.app.studio.making.times import clock
from intempo.app.studio.making.verdicts import Grade, judge, judge_bar, narrowed
from intempo.data_contracts.features import ChordSpan, Features
from intempo.data_contracts.midi.instruments import instrument_name
from intempo.data_contracts.midi.score import Score
from intempo.data_contracts.sources import Span

_MOST_LISTED_CHORDS = 8


def listed(piece: Piece) -> dict[str, Any]:
    made = piece.made.astimezone()
    maker = "Upload" if piece.action == "upload" else model_label(piece.model) if piece.model else "Sketch, by rule"
    facts = [f"{made.day} {made:%b %H:%M}", maker, *([] if piece.seed is None else [f"seed {piece.seed}"])]
    shown = piece.model_dump(include={"id", "name", "prompt", "marked"})
    return shown | {"view": ADDRESSES[piece.medium], "deleted": piece.is_deleted, "facts": facts}


def opened(library: Library, piece: Piece) -> dict[str, Any]:
    music, record = music_of(library, piece), read_record(library.path(piece))
    parent, plan = library.find(piece.parent or ""), music.plan
    heard = on_the_beat(music.heard.chords, music.bars)
    asked = on_the_beat(music.asked.chords, music.bars, halves=True) if music.asked else ()
    # The rest of a changed piece is its parent's, and would match itself however the new part came out.
    fresh = Span(*piece.span) if piece.span else None
    judged = set(bars_in(music.bars, fresh) if fresh else music.bars)
    grades = [judge_bar(bar, asked, heard) if music.hearing and bar in judged else None for bar in music.bars]
    sections = [(each.start, each.end, each.name) for each in plan.sections] if plan else piece.sections
    picture = _piano_roll(music.score, record) if music.score else _waveform(waveform(library, piece))
    notes = [*piece.notes, *(plan.warnings if plan else ()), *picture.pop("damage", ())]
    timeline = picture | {
        "seconds": music.seconds,
        "has_request": bool(music.asked),
        "span": piece.span and {"start": piece.span[0], "end": piece.span[1]},
        "sections": [{"start": start, "end": end, "label": name} for start, end, name in sections],
        "bars": [
            {"number": bar.number, "start": bar.start, "end": bar.end, "grade": grade}
            for bar, grade in zip(music.bars, grades, strict=True)
        ],
        "chords": _editable(music),
        "heard": _labelled(heard) if music.asked else [],
    }
    shown = listed(piece)
    return shown | {
        "facts": [clock(music.seconds), picture["format"], *shown["facts"]],
        "model": piece.model,
        "form": piece.form,
        "form_seed": piece.form.get("seed", "") if piece.parent else str(piece.seed),
        "parent": parent and listed(parent),
        "notes": list(dict.fromkeys(notes)),
        "has_record": bool(record),
        "is_sketch": piece.is_sketch,
        "is_loop": bool(plan and plan.is_loop),
        "is_unheard": not music.hearing,
        "timeline": timeline,
        "comparison": _comparison(music, [grade for grade in grades if grade], fresh),
    }


def _waveform(measured: dict[str, Any]) -> dict[str, Any]:
    channels = {1: "mono", 2: "stereo"}.get(measured["channels"], f"{measured['channels']} channels")
    shape = f"{measured['rate'] / 1000:g} kHz {channels}"
    return {"peaks": measured["peaks"], "damage": measured["damage"], "format": shape}


def _piano_roll(score: Score, record: dict[str, Any]) -> dict[str, Any]:
    parts = []
    for program in sorted(score.instruments):
        notes = score.notes[score.notes["instrument"] == program]
        starts, ends = score.seconds(notes["start"]), score.seconds(notes["end"])
        rows = np.column_stack([starts, ends - starts, notes["pitch"]]).round(3)
        parts.append({"name": instrument_name(program), "notes": rows.tolist()})
    change = f" ({record['notes_added']:,} added, {record['notes_removed']:,} removed)" if record.get("midi") else ""
    return {"parts": parts, "format": f"{len(score.notes):,} notes{change}"}


def _labelled(chords: Iterable[ChordSpan]) -> list[dict[str, Any]]:
    return [{"start": start, "end": end, "label": str(chord)} for start, end, chord in chords]


def _editable(music: Music) -> list[dict[str, Any]]:
    """Return the chords, with an empty cell in each bar that has none."""
    starts = np.array([span.start for span in music.chords])
    empty = (bar for bar in music.bars if not ((starts >= bar.start) & (starts < bar.end)).any())
    cells = [*_labelled(music.chords), *({"start": bar.start, "end": bar.end, "label": ""} for bar in empty)]
    return sorted(cells, key=lambda cell: cell["start"])


def _comparison(music: Music, grades: Sequence[Grade], fresh: Span | None) -> list[dict[str, Any]]:
    wanted, got = music.asked, music.heard
    if wanted and fresh:
        wanted, got = narrowed(wanted, fresh), narrowed(replace(got, chords=on_the_beat(got.chords, music.bars)), fresh)
    heard: dict[str, str | None] = dict.fromkeys(_in_words(Features()), "…")
    asked, verdicts = {}, {}
    if music.hearing:
        sure = _in_words(music.hearing.stated)
        heard = {
            label: f"{words} (unsure)" if words and not sure[label] else words
            for label, words in _in_words(got).items()
        }
    if wanted:
        asked = _in_words(wanted)
        verdicts = judge(wanted, got, grades, "new bar" if fresh else "bar") if music.hearing else {}
    if plan := music.plan:
        asked |= {"Key": key_at(plan) or None, "Metre": meter_name(plan)}
    return [
        {"label": label, "asked": asked.get(label), "heard": heard[label]}
        | (verdicts[label]._asdict() if label in verdicts else {})
        for label in heard
        if music.plan or label != "Beats"
    ]


def _in_words(features: Features) -> dict[str, str | None]:
    chords = [str(chord) for chord in features.progression]
    return {
        "Tempo": f"{features.bpm:.0f} BPM" if features.bpm else None,
        "Beats": str(len(features.beats)) if features.beats else None,
        "Metre": f"{features.meter} to the bar" if features.meter else None,
        "Key": str(features.key) if features.key else None,
        "Chords": " ".join(chords[:_MOST_LISTED_CHORDS]) + " …" * (len(chords) > _MOST_LISTED_CHORDS) or None,
    }

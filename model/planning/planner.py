"""Decide every control. Options come first, then the prompt, a reference, the predictors, and defaults."""

import re
from contextlib import suppress
from dataclasses import replace

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, Features
from intempo.data_contracts.plan import Marking, Plan
from intempo.data_contracts.prompts.asked import Request
from intempo.data_contracts.prompts.request import read_request
from intempo.data_contracts.prompts.stated import Stated, read_controls
from intempo.data_contracts.prompts.strict.lengths import bars_in
from intempo.data_contracts.signatures import Signature
from intempo.data_contracts.sources import MAX_CAPTION_CHARACTERS, Span
from intempo.model.planning import defaults
from intempo.model.planning.carrying import carried_on, own_bars
from intempo.model.planning.composing import compose, timed_ramp, with_a_length
from intempo.model.planning.conflicts import key_conflict
from intempo.model.planning.edits import edit
from intempo.model.planning.harmony import Chooser, moved, semitones_between
from intempo.model.planning.layout import changes_pace
from intempo.model.planning.opening import Predictors, opening_of
from intempo.model.planning.options import Options, check_limits
from intempo.model.planning.timeline import extend_beats, shortest_cycle, within
from intempo.model.planning.wording import agreeing_text

__all__ = ["Predictors", "make_plan", "names_chords"]

_MOST_CHORDS_IN_A_SECTIONS_TEXT = 16
_SLACK_SECONDS = 0.05


def make_plan(
    prompt: str,
    duration: float | None,
    options: Options | None = None,
    reference: Features | Plan | None = None,
    fresh: Span | None = None,
    predictors: Predictors | None = None,
) -> Plan:
    """Plan a piece. With no `duration`, it is as long as the options or the prompt say.

    If the reference's audio is kept, `fresh` is the range of it to generate. Give the piece's saved plan, whole,
    where there is one: it also has the time signature, the mode and the sections.
    """
    if len(prompt) > MAX_CAPTION_CHARACTERS:
        raise InputError(f"the prompt is over {MAX_CAPTION_CHARACTERS:,} characters long")
    options, lent = options or Options(), _as_plan(reference, fresh, duration)
    read = read_request(prompt, options.key)
    if lent.features.key and not (options.key or read.stated.key):
        read = read_request(prompt, lent.features.key)
        read = replace(read, stated=replace(read.stated, key=None))
    triad = _repainted_triad(read, lent, fresh)
    if triad:
        read = replace(read, stated=replace(read.stated, key=None, chords=triad))
    request = options.over(read, duration)
    stated = request.stated
    check_limits(stated.tempo, request.signature.beats if request.signature else None, request.seconds)
    overrides = Stated(
        bpm=options.bpm or (None if stated.tempo or not lent.features.bpm else round(lent.features.bpm)),
        meter=options.meter or (None if request.signature else lent.features.meter),
        key=options.key or (None if stated.key or stated.chords or request.mode else lent.features.key),
        chords=stated.chords if (options.chords or triad) and not request.sections else (),
    )
    signature = options.signature or request.signature or lent.signature
    mode = defaults.own_mode(request.mode) if options.key else lent.mode
    text = _agreeing(prompt, overrides, signature, mode)
    description = _agreeing(read.description, overrides, signature, mode) if request.sections else text

    if fresh:
        duration = fresh.end if duration is None else duration
        has_pace = lent.features.bpm or lent.features.beats  # if not, there is none to keep until a bar line
        pace = Request() if has_pace else Request(Stated(bpm=stated.tempo), signature=request.signature)
        opening, _ = opening_of(pace, description, lent, predictors)
        # Open chords are chosen as for a new piece, so that the piece's own prompt gives its own chords.
        _, choose = opening_of(request, read.description if request.sections else prompt, Plan("", 0.0), predictors)
        kept = replace(lent, markings=lent.markings or (opening,))
        plan = edit(request, kept, fresh, duration, choose)
    else:
        plan = _new_piece(request, description, lent, predictors)
    check_limits(duration=plan.duration)
    warnings = (
        *request.notes,
        *plan.warnings,
        *_key_warnings(read, options, request, plan, fresh),
        *_grouping_warnings(plan),
    )
    ramp = timed_ramp(stated.ramp, plan.duration)
    if plan.is_loop and not fresh and (ramp or any(section.ramp for section in plan.sections)):
        raise InputError("a loop must end as loud as it starts, so it cannot fade or swell; leave out one or the other")
    sections = tuple(
        replace(each, text=_section_text(plan, index, description)) for index, each in enumerate(plan.sections)
    )
    is_unchanging = all(
        each[1:] == (plan.features.bpm, plan.signature, plan.features.key, plan.mode, None) for each in plan.markings
    )
    return replace(
        plan,
        text=text,
        ramp=ramp,
        stated=read.stated,
        sections=sections,
        markings=() if is_unchanging else plan.markings,
        description=read.description,
        warnings=warnings,
    )


def names_chords(text: str) -> bool:
    """Return whether a plan's text names chords, as it does when the prompt or the options ask for them."""
    with suppress(InputError):  # a plan may be made from any caption
        return bool(read_request(text).stated.chords)
    return bool(read_controls(text).chords)


def _as_plan(reference: Features | Plan | None, fresh: Span | None, duration: float | None) -> Plan:
    """Return a reference as a plan. Only a saved one has a signature."""
    if isinstance(reference, Plan):
        return reference
    features = reference or Features()
    if not fresh:
        return Plan("", 0.0, features)
    end = features.chords[-1].end if features.chords else features.beats[-1].time if features.beats else 0.0
    is_continued = end < fresh.start + _SLACK_SECONDS and fresh.end >= (duration or fresh.end)
    return Plan("", fresh.start if is_continued else duration or fresh.end, features)


def _repainted_triad(read: Request, lent: Plan, fresh: Span | None) -> tuple[Chord, ...]:
    """Return a lone "Gm" as the chord of a repainted part. In a prompt for the whole piece, it stays the key."""
    is_part = (
        fresh
        and fresh.start < lent.duration - _SLACK_SECONDS
        and fresh.end - fresh.start < lent.duration - _SLACK_SECONDS
    )
    is_of_the_piece = read.description == lent.description or read.stated.tempo or read.stated.chords or read.sections
    return (read.lone_triad,) if read.lone_triad and is_part and not (is_of_the_piece or read.mode) else ()


def _new_piece(request: Request, text: str, lent: Plan, predictors: Predictors | None) -> Plan:
    opening, choose = opening_of(request, text, lent, predictors)
    if request.beats:
        request = replace(request, bars=bars_in(request.beats, opening.signature))
    features = _adapted(lent.features, opening)
    is_borrowed = bool(features.chords) and not request.stated.chords and opening.mode == lent.mode
    if is_borrowed:
        choose = _borrowing(features, opening)
    is_own_clock = request.is_loop or changes_pace(request) or not features.beats
    given = () if is_own_clock else features.beats
    if given and opening.signature.beats != features.meter:
        given = tuple(Beat(beat.time, index % opening.signature.beats + 1) for index, beat in enumerate(given))
    plan = compose(with_a_length(request, opening), opening, choose, given)
    if is_borrowed and not (request.is_loop or changes_pace(request) or request.sections or request.key_changes):
        chords = carried_on(features.chords, plan.features.beats, plan.duration)  # with their own exact times
        plan = replace(plan, features=replace(plan.features, chords=chords or plan.features.chords))
    if request.seconds and abs(request.seconds - plan.duration) > 1e-3:
        bar_seconds = opening.signature.beats * 60 / opening.bpm
        if request.bars and abs(request.seconds - plan.duration) > bar_seconds / 2:
            raise InputError(
                f"{request.bars} bars last {plan.duration:.4g} s at this tempo, not {request.seconds:g} s; "
                "give one length"
            )
        warning = f"The piece is whole bars, so it lasts {plan.duration:.4g} s, not {request.seconds:g} s."
        plan = replace(plan, warnings=(*plan.warnings, warning))
    return plan


def _borrowing(reference: Features, opening: Marking) -> Chooser:
    beats = extend_beats(reference.beats, opening.bpm, opening.signature.beats, reference.chords[-1].end)
    bars = own_bars(reference.chords, beats)
    return lambda _, key, __: [moved(bar, opening.key, key) for bar in bars]


def _adapted(reference: Features, opening: Marking) -> Features:
    """Stretch and transpose a reference's controls to the tempo and key that are asked for."""
    if reference.bpm and opening.bpm != reference.bpm:
        reference = reference.stretched(opening.bpm / reference.bpm)
    if reference.key and opening.key != reference.key:
        reference = reference.transposed(semitones_between(reference.key, opening.key))
    return reference


def _key_warnings(read: Request, options: Options, request: Request, plan: Plan, fresh: Span | None) -> list[str]:
    """Name chords that are not in the stated key. An option cannot override the key of the prompt's own chords."""
    key = request.stated.key
    if not key or not request.stated.chords:
        return []
    start, end = fresh or (0.0, plan.duration)
    bounds = zip(plan.markings, [*(each.time for each in plan.markings[1:]), end], strict=True)
    spans = [
        span
        for each, stop in bounds
        if each.key == key
        for span in within(plan.features.chords, max(start, each.time), min(stop, end))
    ]
    if not (conflict := key_conflict([span.chord for span in spans], key, defaults.own_mode(request.mode))):
        return []
    if options.key and options.key != read.stated.key and not options.chords:
        raise InputError(f"the prompt's {conflict}; write those, or leave out the key")
    return [f"The {conflict}."]


def _grouping_warnings(plan: Plan) -> list[str]:
    return [
        f"Only the sketch plays the groups of {signature}; a model is given {signature.beats} even beats to the bar."
        for signature in dict.fromkeys([plan.signature, *(each.signature for each in plan.markings)])
        if signature and signature.grouping
    ]


def _section_text(plan: Plan, index: int, description: str) -> str:
    """Return a section's own words and the song's, made to state the section's controls."""
    section = plan.sections[index]
    marking = plan.marking_at(section.start) or plan.markings[0]
    chords = Features(chords=within(plan.features.chords, section.start, section.end)).progression
    words = ". ".join(filter(None, (section.description.rstrip(". "), description)))
    stated = Stated(
        bpm=round(marking.bpm),
        meter=marking.signature.beats,
        key=marking.key,
        chords=tuple(shortest_cycle(chords)[:_MOST_CHORDS_IN_A_SECTIONS_TEXT]),
    )
    return _agreeing(words, stated, marking.signature, marking.mode)


def _agreeing(text: str, wanted: Stated, signature: Signature | None, mode: str | None) -> str:
    """Return the text made to state the controls, with the signature itself where it would say 2/4 for 6/8."""
    text = agreeing_text(text, wanted, mode)
    return re.sub(rf"\b{wanted.meter}/4\b", str(signature), text) if wanted.meter and signature else text

"""Plan a range of a piece anew. It keeps the beat, metre, key and chords, unless the request asks for others."""

from dataclasses import replace
from math import inf

from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.plan import Marking, Plan, Section
from intempo.data_contracts.prompts.asked import Request
from intempo.data_contracts.sources import Span
from intempo.model.planning import defaults
from intempo.model.planning.carrying import carried_on
from intempo.model.planning.comparing import as_the_whole_piece, asked_marking, going_on, home_marking
from intempo.model.planning.composing import compose
from intempo.model.planning.harmony import Chooser, semitones_between
from intempo.model.planning.layout import changes_pace
from intempo.model.planning.timeline import chords_by_bar, extend_beats, joined, lay_bars, within

_SURE_FIT = 0.95  # of chords to a key that they are in
_INSTANT, _LENGTH_SLACK, _SHORTEST_BEAT_SECONDS = 1e-3, 0.05, 0.1  # seconds


def edit(request: Request, kept: Plan, fresh: Span, duration: float, choose: Chooser) -> Plan:
    """Return the whole piece's plan, with any tempo, metre or key that is new as its own. `kept` has markings."""
    here, asked = going_on(kept, fresh.start), asked_marking(request, kept, fresh.start)
    is_continued = fresh.start > kept.duration - _LENGTH_SLACK
    plan = _lengthened(kept, duration, is_continued)
    beats = plan.features.beats
    is_same_pace = (asked.bpm, asked.signature) == (here.bpm, here.signature)
    whole = as_the_whole_piece(request, kept, fresh, beats, duration, choose) if is_same_pace else None
    asked = here if whole and not (request.stated.key or request.mode) else asked
    keeps_pace = is_same_pace and (whole is not None or not changes_pace(request))
    span = Span(_next_bar_line(beats, fresh) if is_continued or not keeps_pace else fresh.start, fresh.end)
    chords_span = span if within(plan.features.chords, fresh.start, span.start) else fresh  # no chord to finish a bar

    own = home_marking(kept) if asked == here else asked
    plan = replace(
        plan,
        features=Features(own.bpm, own.signature.beats, own.key, beats=beats, chords=plan.features.chords),
        signature=own.signature,
        mode=own.mode,
        is_loop=kept.is_loop and not is_continued,
        sections=_reaching(kept.sections, duration),
        warnings=(),
    )
    if whole and asked == here:
        if whole is kept or whole.duration < fresh.end - _LENGTH_SLACK:
            return plan
        plan = replace(plan, sections=_reaching(whole.sections, duration) or plan.sections)
        plan = _with_chords(plan, whole.features.chords, chords_span)
        return _with_markings(_with_beats(plan, whole, span), whole, span)

    length = replace(request, seconds=span.end - span.start, bars=None, is_loop=False)
    part = compose(length, asked._replace(time=span.start), choose, beats if keeps_pace else ())
    chords, before = part.features.chords, within(plan.features.chords, *span)
    is_open = not (request.stated.chords or request.sections or request.key_changes)
    if is_open and before and (asked.mode == here.mode or not request.mode):
        chords = before if keeps_pace else _retimed(plan, part, span, is_continued)
        chords = _in_key(chords, kept, here, asked)
    if chords and chords[0].start < span.start + _INSTANT:
        chords = (chords[0]._replace(start=chords_span.start), *chords[1:])
    plan = _with_chords(replace(plan, warnings=part.warnings), chords, chords_span)
    if not keeps_pace:
        plan = _with_beats(plan, part, span)
    if not keeps_pace or asked != here or len(part.markings) > 1:
        plan = _with_markings(plan, part, span)
    if part.sections:
        sections = plan.sections or (Section("Kept", 0.0, duration, ""),)
        plan = replace(plan, sections=_with_sections(sections, part.sections))
    return plan


def _lengthened(kept: Plan, duration: float, is_continued: bool) -> Plan:
    """Return the piece as it would go on: at its last tempo, and if it is continued, with its chords coming round."""
    last, chords, markings = going_on(kept, kept.duration), kept.features.chords, kept.markings
    beats = extend_beats(kept.features.beats, last.bpm, last.signature.beats, duration - _INSTANT)
    if is_continued and chords:
        chords = carried_on(chords, beats, duration)
    if is_continued and markings[-1].glides_to:
        markings = (*markings, last._replace(time=_next_bar_line(beats, Span(kept.duration, duration))))
    features = replace(kept.features, beats=beats, chords=chords)
    return replace(kept, duration=duration, features=features, markings=markings)


def _retimed(plan: Plan, part: Plan, span: Span, is_continued: bool) -> tuple[ChordSpan, ...]:
    """Return the piece's own chords for `span`, bar for bar on the beats of the new `part`."""
    chords, beats = plan.features.chords, plan.features.beats
    if is_continued and (before := within(chords, 0, span.start)):
        return within(carried_on(before, _with_beats(plan, part, span).features.beats, span.end), *span)
    return lay_bars(chords_by_bar(chords, beats, span), part.features.beats, span)


def _with_chords(plan: Plan, chords: tuple[ChordSpan, ...], span: Span) -> Plan:
    old = plan.features.chords
    chords = joined([*within(old, 0, span.start), *within(chords, *span), *within(old, span.end, inf)])
    return replace(plan, features=replace(plan.features, chords=chords))


def _with_beats(plan: Plan, part: Plan, span: Span) -> Plan:
    after = [beat for beat in plan.features.beats if beat.time >= span.end]
    end = min(span.end, after[0].time - _SHORTEST_BEAT_SECONDS) if after else span.end
    new = [beat for beat in part.features.beats if span.start - _INSTANT <= beat.time < end]
    start = min(span.start - _INSTANT, new[0].time - _SHORTEST_BEAT_SECONDS) if new else span.start
    before = [beat for beat in plan.features.beats if beat.time < start]
    return replace(plan, features=replace(plan.features, beats=(*before, *new, *after)))


def _with_markings(plan: Plan, part: Plan, span: Span) -> Plan:
    """Return the plan with the part's markings in `span`, after which its own resume."""
    start = span.start - _INSTANT
    new = [each for each in part.markings if start <= each.time < span.end]
    markings = [*(each for each in plan.markings if each.time < start), *new]
    if span.end < plan.duration - _INSTANT:
        resumed = plan.marking_at(span.end) or plan.markings[0]
        if new and new[-1][1:] != resumed[1:]:
            markings.append(going_on(plan, span.end)._replace(glides_to=resumed.glides_to))
        markings += [each for each in plan.markings if each.time > span.end + _INSTANT]
    return replace(plan, markings=tuple(markings))


def _in_key(chords: tuple[ChordSpan, ...], kept: Plan, here: Marking, asked: Marking) -> tuple[ChordSpan, ...]:
    """Move the piece's chords to the key that is asked for, unless they are in it, and the key was misheard."""
    steps = semitones_between(here.key, asked.key)
    if (
        not chords
        or not steps
        or (not kept.signature and defaults.fit_to_key(kept.features.progression, asked.key) > _SURE_FIT)
    ):
        return chords
    return tuple(span._replace(chord=span.chord.transposed(steps, asked.key)) for span in chords)


def _next_bar_line(beats: tuple[Beat, ...], fresh: Span) -> float:
    """Return the first bar line in the first half of the range, or failing that the first beat."""
    early = [beat for beat in beats if fresh.start - _INSTANT <= beat.time <= (fresh.start + fresh.end) / 2]
    first = min(early, key=lambda beat: beat.position != 1, default=None)
    return first.time if first else fresh.start


def _reaching(sections: tuple[Section, ...], duration: float) -> tuple[Section, ...]:
    """Return the sections from 0 to `duration`, with one more for a continuation."""
    if not sections:
        return ()
    sections = (replace(sections[0], start=0.0), *sections[1:])
    if duration - sections[-1].end > _LENGTH_SLACK:
        return (*sections, Section("Continuation", sections[-1].end, duration, ""))
    return (*sections[:-1], replace(sections[-1], end=duration))


def _with_sections(old: tuple[Section, ...], new: tuple[Section, ...]) -> tuple[Section, ...]:
    start, end = new[0].start, new[-1].end
    before = [replace(each, end=min(each.end, start)) for each in old if each.start < start - _INSTANT]
    after = [replace(each, start=max(each.start, end), repeats=None) for each in old if each.end > end + _INSTANT]
    shifted = [replace(each, repeats=None if each.repeats is None else each.repeats + len(before)) for each in new]
    return (*before, *shifted, *after)

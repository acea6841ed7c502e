"""Parts of a plan, as plans: a range of it, one section, or a loop's repeats."""

from dataclasses import replace
from math import ceil, floor

from intempo.data_contracts.augmentation import Ramp
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.plan import Plan, Section
from intempo.data_contracts.sources import Span
from intempo.model.planning.timeline import within


def excerpt(plan: Plan, span: Span) -> Plan:
    """Return the plan of a range alone, with its times counted from the range's start."""
    start, end = span
    if start <= 0 and end >= plan.duration:
        return plan
    features = _at(plan, start).features
    beats = tuple(beat for beat in features.beats if start <= beat.time < end)
    features = _later(replace(features, beats=beats, chords=within(features.chords, start, end)), -start)
    sections = tuple(
        replace(
            each,
            start=max(0.0, each.start - start),
            end=min(each.end, end) - start,
            repeats=None,
            ramp=_cut(each.ramp, max(0.0, start - each.start), each.end - each.start),
        )
        for each in plan.sections
        if each.start < end and each.end > start
    )
    first = plan.marking_at(start)
    markings = tuple(
        each._replace(time=max(0.0, each.time - start))
        for each in plan.markings
        if first and first.time <= each.time < end
    )
    ramp = _cut(plan.ramp, start, plan.duration)
    timed = replace(_at(plan, start), features=features, sections=sections, markings=markings, ramp=ramp)
    return replace(timed, duration=end - start, is_loop=False)


def put_back(part: Plan, start: float, whole: Features, duration: float) -> Plan:
    """Return the plan of an excerpt that began at `start`, with the whole piece's beats and chords around it."""
    own, end = _later(part.features, start), start + part.duration
    before, after = (
        [beat for beat in whole.beats if low <= beat.time < high] for low, high in ((0, start), (end, duration))
    )
    chords = (*within(whole.chords, 0, start), *own.chords, *within(whole.chords, end, duration))
    edges = [0.0, *(section.start + start for section in part.sections[1:]), duration]
    return replace(
        part,
        duration=duration,
        features=replace(own, beats=(*before, *own.beats, *after), chords=chords),
        ramp=_cut(part.ramp, -start, part.duration),
        sections=tuple(replace(each, start=edges[n], end=edges[n + 1]) for n, each in enumerate(part.sections)),
        markings=tuple(each._replace(time=each.time and each.time + start) for each in part.markings),
    )


def section_plan(plan: Plan, section: Section) -> Plan:
    """Return the plan as a text encoder should read it for one section."""
    return replace(_at(plan, section.start), text=section.text)


def repeating(plan: Plan, period: float, span: Span) -> Plan:
    """Return a loop's plan with its beats and chords repeated every `period` seconds, all through `span`."""
    once = replace(plan.features, chords=within(plan.features.chords, 0, period))
    copies = [_later(once, n * period) for n in range(floor(span.start / period), ceil(span.end / period))]
    beats, chords = (sum((getattr(copy, name) for copy in copies), ()) for name in ("beats", "chords"))
    return replace(plan, features=replace(once, beats=beats, chords=chords))


def _at(plan: Plan, time: float) -> Plan:
    """Return the plan with the tempo, metre and key that it has at a time."""
    if not (marking := plan.marking_at(time)):
        return plan
    features = replace(plan.features, bpm=marking.bpm, meter=marking.signature.beats, key=marking.key)
    return replace(plan, features=features, signature=marking.signature, mode=marking.mode)


def _later(features: Features, seconds: float) -> Features:
    beats = tuple(Beat(time + seconds, position) for time, position in features.beats)
    chords = tuple(ChordSpan(start + seconds, end + seconds, chord) for start, end, chord in features.chords)
    return replace(features, beats=beats, chords=chords)


def _cut(ramp: Ramp | None, start: float, duration: float) -> Ramp | None:
    """Return a ramp timed from `start`, or None if it is over by then."""
    end = ramp and (ramp.end or duration)
    return Ramp(ramp.rising, ramp.start - start, end - start) if ramp and end and end > start else None

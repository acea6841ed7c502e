"""Decide what is to be added to a score. Nothing here needs a model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, pairwise
from math import ceil

import numpy as np

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import ChordSpan, Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.midi.instruments import DRUMS, Ensemble
from intempo.data_contracts.midi.score import Floats, Notes, Score
from intempo.data_contracts.plan import MAX_SECONDS, Plan
from intempo.data_contracts.prompts.asked import Request
from intempo.data_contracts.prompts.request import read_request
from intempo.data_contracts.sources import Span
from intempo.data_contracts.tempo import tempo_bin
from intempo.model.midi.casting import Action, cast_for, section_ensemble
from intempo.model.planning.defaults import fit_to_key
from intempo.model.planning.options import SHORTEST_SECONDS, Options
from intempo.model.planning.planner import make_plan
from intempo.model.planning.timeline import within

MIDI_SECONDS, MAX_MIDI_SECONDS = 30.0, 1200.0
TOP_P = 0.95
_RECENT_SECONDS = 15
_CONTEXT_SECONDS = 120  # of a file, on either side of the new notes
_SLACK_SECONDS = 1e-3
_LEAST_FIT_TO_A_KEY = 0.85

Listener = Callable[[Score, float, float], Features]  # gives a score's features up to a time, and from one


@dataclass(frozen=True)
class MidiRequest:
    prompt: str
    options: Options
    instruments: str | None = None
    duration: float | None = None
    infill: tuple[float, float] | None = None
    accompany: bool = False

    @cached_property
    def asked(self) -> Request:
        return read_request(self.prompt, self.options.key)

    @property
    def states_a_length(self) -> bool:
        asked = self.asked
        return bool(self.options.bar_count or asked.bars or asked.seconds or asked.sections or asked.form)

    @property
    def seconds(self) -> float | None:
        return self.asked.seconds if self.duration is None and not self.options.bar_count else self.duration

    @property
    def outlasts_a_plan(self) -> bool:
        return (self.seconds or 0) > MAX_SECONDS

    def new_piece(self) -> Plan:
        """Return the plan of a piece that starts from nothing. A longer piece than a plan can be goes round again."""
        if self.infill or self.accompany:
            raise InputError("infilling and accompanying need a MIDI file (--midi)")
        if self.seconds is not None and not SHORTEST_SECONDS <= self.seconds <= MAX_MIDI_SECONDS:
            raise InputError(
                f"a duration of {self.seconds:g} s is out of range; "
                f"it must be from {SHORTEST_SECONDS:g} to {MAX_MIDI_SECONDS:g}"
            )
        duration = MIDI_SECONDS if self.duration is None and not self.states_a_length else self.duration
        return make_plan(self.prompt, MAX_SECONDS if self.outlasts_a_plan else duration, self.options)


@dataclass(frozen=True)
class Passage:
    """A stretch of new notes with one text, ensemble and key."""

    span: Span
    text: str
    ensemble: Ensemble
    key: Key | None
    mode: str | None = None
    section: str = ""
    repeats: int | None = None  # the index of the earlier passage that it is to sound like


@dataclass(frozen=True)
class MidiPlan:
    span: Span  # where notes are added
    passages: tuple[Passage, ...]
    chords: tuple[ChordSpan, ...]
    gains: tuple[tuple[Floats, Floats], ...]  # curves of times and gains, whose product the loudness follows
    before: Notes  # that the new notes go on from
    around: Notes  # that they are to fit
    removed: Notes
    warnings: tuple[str, ...]


def plan_piece(request: MidiRequest, plan: Plan, score: Score) -> MidiPlan:
    """Plan the notes of a new piece, whose empty `score` has the plan's bars."""
    span = Span(0.0, (request.outlasts_a_plan and request.seconds) or plan.duration)
    words = plan.description if plan.sections else request.prompt
    ensemble = cast_for(words, request.instruments, "new", score, score.notes).ensemble
    passages = _passages(plan, span, ensemble, lambda time: time, by_section=not request.instruments)
    chords = _repeated(plan.features.chords, score, span)
    gains = tuple((np.array(times), np.array(gains)) for times, gains in plan.gain_curves())
    return MidiPlan(span, passages, chords, gains, score.notes, score.notes, score.notes, plan.warnings)


def plan_edit(request: MidiRequest, score: Score, listen: Listener) -> MidiPlan:
    """Plan what to add to a score that has notes."""
    action: Action = "accompany" if request.accompany else "infill" if request.infill else "continue"
    span, notes, asked, options = _span(request, score), score.notes, request.asked, request.options
    starts = score.seconds(notes["start"]) + 1e-6
    inside = (starts >= span.start) & (starts < span.end)
    nearby = next(each for each in (inside, np.abs(starts - span.start) < _RECENT_SECONDS, starts > -1) if each.any())
    words = asked.description if asked.sections else request.prompt
    cast = cast_for(words, request.instruments, action, score, notes[nearby])
    removed = inside & np.isin(notes["instrument"], cast.replaced)
    is_theirs = np.isin(notes["instrument"], cast.ensemble.wanted) & (action == "infill")
    goes_on = (starts < span.start) & (is_theirs | (action == "continue"))
    is_near = (starts > span.start - _CONTEXT_SECONDS) & (starts < span.end + _CONTEXT_SECONDS)

    bar_lines = score.seconds(score.bar_lines(float(score.ticks(span.start)) + 1))
    first = (
        0.0 if span.end <= MAX_SECONDS else float(bar_lines[bar_lines <= span.start - _CONTEXT_SECONDS].max(initial=0))
    )
    heard = replace(listen(score, span.end + _RECENT_SECONDS, first), key=score.key)
    warnings = _unheeded(request, score, heard, span)
    plan, in_file = _controls(request, score, heard, first, span)
    own_chords = [ChordSpan(start + first, end + first, chord) for start, end, chord in heard.chords]
    is_harmonised = (inside & ~removed & (notes["instrument"] != DRUMS)).any()
    asks_for_chords = options.chords or plan.stated.chords or asked.sections
    asks_for_a_key = options.key or asked.stated.key or asked.mode or asked.key_changes
    if action != "continue" and not asks_for_chords and (is_harmonised or not asks_for_a_key):
        chords, key = within(own_chords, *span), options.key or asked.stated.key
        if key and chords and fit_to_key([each.chord for each in chords], key) < _LEAST_FIT_TO_A_KEY:
            chords, warnings = (), [*warnings, f"The file's chords are not in {key}, so the new notes may clash."]
    else:
        planned = (ChordSpan(in_file(start), in_file(end), chord) for start, end, chord in plan.features.chords)
        chords = _repeated(within(planned, *span), score, span)
    if not asks_for_chords and not asks_for_a_key:
        plan = replace(plan, features=replace(plan.features, key=score.key), markings=())

    played = span
    if action == "accompany":  # no sooner than the beat on which the file starts
        opening = max((beat.time for beat in score.beats(starts[0] + 0.1)), default=0)
        played = Span(opening, span.end) if span.start < opening < span.end else span
    curves = [(np.array([*map(in_file, times)]), np.array(gains)) for times, gains in plan.gain_curves()]
    return MidiPlan(
        span,
        _passages(plan, played, cast.ensemble, in_file, by_section=action == "continue" and not request.instruments),
        chords,
        tuple((times, gains / np.interp(np.linspace(*span), times, gains).max()) for times, gains in curves),
        notes[goes_on & is_near],
        notes[~goes_on & ~removed & is_near],
        notes[removed],
        (*plan.warnings, *warnings),
    )


def _controls(
    request: MidiRequest, score: Score, heard: Features, first: float, span: Span
) -> tuple[Plan, Callable[[float], float]]:
    """Return the plan of the file from the time `first` on, and what turns the plan's times into the file's."""
    beats = tuple(beat._replace(time=beat.time - first) for beat in score.beats(span.end + 30) if beat.time >= first)
    duration = float(np.clip(max(span.end, score.duration) - first, SHORTEST_SECONDS, MAX_SECONDS))
    start = span.start if request.infill or request.accompany else score.duration
    fresh = Span(min(start - first, duration - 0.01), min(span.end - first, duration))
    meter = heard.meter if request.asked.signature else None
    options = replace(request.options, bpm=None, meter=meter, signature=None, bar_count=None, loop=False)
    plan = make_plan(request.prompt, duration, options, replace(heard, beats=beats), fresh)
    # The file keeps its own tempo, so the plan is followed beat for beat.
    pairs = [(0.0, 0.0), *((own.time, kept.time) for own, kept in zip(plan.features.beats, beats, strict=False))]
    pairs.append((pairs[-1][0] + MAX_MIDI_SECONDS, pairs[-1][1] + MAX_MIDI_SECONDS))
    planned, kept = np.array(pairs).T
    return plan, lambda time: first + float(np.interp(time, planned, kept))


def _passages(
    plan: Plan, span: Span, ensemble: Ensemble, in_file: Callable[[float], float], by_section: bool
) -> tuple[Passage, ...]:
    """Cut `span` where the plan starts a section or changes key."""
    key_changes = [new.time for old, new in pairwise(plan.markings) if (old.key, old.mode) != (new.key, new.mode)]
    changes = {in_file(time): time for time in sorted({0.0, *key_changes, *(each.start for each in plan.sections)})}
    inner = [time for time in changes if span.start + 0.1 < time < span.end - 0.1]
    passages: list[Passage] = []
    openings: dict[int, int] = {}  # the passage that each section starts with
    for start, end in pairwise([span.start, *inner, span.end]):
        time = max((planned for kept, planned in changes.items() if kept <= start + 0.1), default=0.0)
        marking = plan.marking_at(time)
        key, mode = (marking.key, marking.mode) if marking else (plan.features.key, plan.mode)
        passage = Passage(Span(start, end), plan.text, ensemble, key, mode)
        if begun := [each for each in plan.sections if each.start <= time + _SLACK_SECONDS]:
            section, is_opening = begun[-1], openings.setdefault(len(begun) - 1, len(passages)) == len(passages)
            before = passages[-1].ensemble if passages else ensemble
            passage = replace(
                passage,
                text=section.text,
                ensemble=section_ensemble(section.description, ensemble, before) if by_section else ensemble,
                section=section.name,
                repeats=openings.get(section.repeats) if is_opening and section.repeats is not None else None,
            )
            if passage.repeats is not None and plan.sections[section.repeats or 0].description == section.description:
                passage = replace(passage, ensemble=passages[passage.repeats].ensemble)
        passages.append(passage)
    return tuple(passages)


def _repeated(chords: tuple[ChordSpan, ...], score: Score, span: Span) -> tuple[ChordSpan, ...]:
    """Return the chords, with their whole bars repeated if they end before `span` does."""
    if not chords or chords[-1].end > span.end - 1:
        return chords
    lines = score.seconds(score.bar_lines(float(score.ticks(chords[-1].end))))
    lines = lines[lines >= chords[0].start - _SLACK_SECONDS]
    if len(lines) < 2:
        return chords
    start, end = float(lines[0]), float(lines[(len(lines) - 1) // 4 * 4 or -1])
    once, repeated = within(chords, start, end), list(within(chords, 0, end))
    for offset in count(end - start, end - start):
        if start + offset >= span.end:
            break
        repeated += [ChordSpan(begins + offset, ends + offset, chord) for begins, ends, chord in once]
    return within(repeated, *span)


def _unheeded(request: MidiRequest, score: Score, heard: Features, span: Span) -> list[str]:
    """Refuse a tempo that the file does not have, and return a sentence for whatever else cannot be done to it."""
    asked, options, warnings = request.asked, request.options, []
    number = options.bpm or asked.stated.bpm
    if heard.bpm and (bpm := number or asked.stated.tempo):
        slowest, fastest = (not options.bpm and asked.tempo_range) or (bpm / 1.04, bpm / 0.96)
        if not (slowest <= heard.bpm <= fastest if number else tempo_bin(bpm) == tempo_bin(heard.bpm)):
            if not score.is_recounted:
                raise InputError(f"the file keeps its own tempo, {heard.bpm:g} BPM, so it cannot go at {bpm:g}")
            warnings.append(f"The file keeps the tempo that is heard in it, about {heard.bpm:.0f} BPM, not {bpm:g}.")
    if asked.tempo_changes or any(each.bpm or each.tempo_changes or each.signature for each in asked.sections):
        warnings.append("The file keeps its own tempo and bars, so the prompt's changes of them are not made.")
    if (meter := options.meter or asked.stated.meter) and heard.meter and meter != heard.meter:
        warnings.append(f"The file keeps its own bars, of {heard.meter} beats, not {meter}.")
    if request.infill and request.infill[1] > span.end + _SLACK_SECONDS:
        warnings.append(f"The file ends at {span.end:.2f} s, so the infill does too. Use --duration to continue it.")
    if (request.infill or request.accompany) and (asked.bars or asked.seconds):
        warnings.append("The file keeps its own length, not the prompt's.")
    if options.loop or asked.is_loop:
        warnings.append("Only a new piece can be made a loop.")
    return warnings


def _span(request: MidiRequest, score: Score) -> Span:
    length = score.duration
    if request.infill or request.accompany:
        if request.duration is not None or request.options.bar_count:
            raise InputError("infilling and accompanying keep the file's length, so they take no duration or bars")
        start, end = request.infill or (0.0, length)
        if not 0 <= start < end or start >= length:
            raise InputError(f"cannot fill {start:g} to {end:g} s of a piece that lasts {length:.2f} s")
        return _checked(Span(start, min(end, length)))
    end = _continued_until(request, score)
    if not end >= length + 1:
        raise InputError(f"a duration of {end:g} s is too short; it must be at least {ceil(length + 1)} s")
    return _checked(Span(float(score.seconds(score.notes["start"].max() + score.ticks_per_quarter / 8)), end))


def _continued_until(request: MidiRequest, score: Score) -> float:
    """Return where a continuation ends. A length in bars, or in the prompt, is what is added."""
    if request.duration is not None:
        return request.duration
    if request.seconds or not request.states_a_length:
        return score.duration + (request.seconds or MIDI_SECONDS)
    plan = make_plan(request.prompt, None, request.options)
    bars = sum(beat.position == 1 for beat in plan.features.beats)
    lines = score.bar_lines(float(score.ticks(score.duration + MAX_MIDI_SECONDS)) * 1.01)
    later = lines[lines > max(score.notes["start"].max(), score.last_tick - score.ticks_per_quarter)]
    return float(score.seconds(later[min(bars, len(later) - 1)]))


def _checked(span: Span) -> Span:
    if span.end - span.start > MAX_MIDI_SECONDS:
        raise InputError(f"at most {MAX_MIDI_SECONDS:g} s can be written at a time")
    return span

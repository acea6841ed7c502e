"""Compare a request with the piece that it edits, to tell what it asks for from what it only describes."""

from contextlib import suppress
from dataclasses import replace
from itertools import groupby, pairwise

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, ChordSpan
from intempo.data_contracts.modes import key_in
from intempo.data_contracts.plan import Marking, Plan
from intempo.data_contracts.prompts.asked import Request
from intempo.data_contracts.sources import Span
from intempo.data_contracts.tempo import tempo_bin
from intempo.model.planning import defaults
from intempo.model.planning.carrying import triad
from intempo.model.planning.composing import compose, listed_chords
from intempo.model.planning.harmony import Chooser
from intempo.model.planning.layout import changes_pace
from intempo.model.planning.timeline import bar_starts, within

_HEARD_TEMPO_SLACK, _SAVED_TEMPO_SLACK = 0.02, 0.001
_LEAST_AGREEMENT = 0.6  # the share of the kept time in which a request that describes the piece has its chords
_LEAST_FIT = 0.85  # of chords to a key that they are in
_INSTANT, _LENGTH_SLACK = 1e-3, 0.05  # seconds


def going_on(kept: Plan, time: float) -> Marking:
    """Return the piece's marking at a time, with the tempo that any glide has reached."""
    marking = kept.marking_at(time) or kept.markings[0]
    waits = [(beat.time, after.time - beat.time) for beat, after in pairwise(kept.features.beats) if beat.time <= time]
    if marking.glides_to and waits:
        has_arrived = time >= kept.duration - _LENGTH_SLACK
        marking = marking._replace(bpm=marking.glides_to if has_arrived else 60 / waits[-1][1])
    return marking._replace(time=time, glides_to=None)


def home_marking(kept: Plan) -> Marking:
    """Return the song's own marking, which is not the first if the first section has its own."""
    features, first = kept.features, kept.markings[0]
    return Marking(
        0.0, features.bpm or first.bpm, kept.signature or first.signature, features.key or first.key, kept.mode
    )


def asked_marking(request: Request, kept: Plan, time: float) -> Marking:
    """Return the marking that is asked for. Whatever describes the piece's start, or its place here, is no change."""
    here, stated = going_on(kept, time), request.stated
    known, is_saved = (here, kept.markings[0], home_marking(kept)), kept.signature is not None

    def is_its_tempo(bpm: float) -> bool:
        if request.tempo_range:
            return request.tempo_range[0] <= bpm <= request.tempo_range[1]
        if stated.bpm:
            return abs(stated.bpm / bpm - 1) < (_SAVED_TEMPO_SLACK if is_saved else _HEARD_TEMPO_SLACK)
        return tempo_bin(stated.tempo or bpm) == tempo_bin(bpm)

    asked = here
    if stated.tempo and not any(is_its_tempo(each.bpm) for each in known):
        asked = asked._replace(bpm=stated.tempo)
    if request.signature and all(request.signature != each.signature for each in known):
        asked = asked._replace(signature=request.signature)
    progression, mode = kept.features.progression, defaults.own_mode(request.mode)
    if stated.key:
        is_known = any(stated.key == each.key and mode in (None, each.mode) for each in known)
        asked = asked if is_known else asked._replace(key=stated.key, mode=mode)
    elif stated.chords and not request.lone_triad and not {*map(triad, stated.chords)} <= {*map(triad, progression)}:
        if defaults.fit_to_key(stated.chords, here.key, here.mode) < _LEAST_FIT:
            asked = asked._replace(key=defaults.key_of(stated.chords, request.mode), mode=mode)
    elif request.mode and request.mode not in (here.mode, here.key.mode):
        asked = asked._replace(key=key_in(here.key.tonic, request.mode), mode=mode)
    return asked


def as_the_whole_piece(
    request: Request, kept: Plan, fresh: Span, beats: tuple[Beat, ...], duration: float, choose: Chooser
) -> Plan | None:
    """Return the request laid over the whole piece, if it describes the whole piece, as the piece's own prompt does.

    That is `kept` itself where the request adds nothing to it.
    """
    first = next((beat.time for beat in beats if beat.position == 1), 0.0)
    opening, given = home_marking(kept)._replace(time=first), () if changes_pace(request) else beats
    lengths = [replace(request, seconds=end - first, bars=None) for end in dict.fromkeys((duration, kept.duration))]
    if changes_pace(request):  # where a glide arrives depends on how the length was given
        lengths.append(replace(request, seconds=None, bars=len(bar_starts(beats, Span(first, kept.duration)))))
    tries = []
    for length in lengths:
        with suppress(InputError):  # it does not fit, so it describes something else
            tries.append(compose(length, opening, choose, given))
    tries = [plan for plan in tries if _has_the_beats(plan, kept)]
    old = kept.features.chords
    if not request.stated.chords:
        return kept if old and any(_has_the_form(plan, kept, request) for plan in tries) else None
    outside = [*within(old, 0, fresh.start), *within(old, fresh.end, duration)]
    best = max(tries, key=lambda plan: _agreement(plan.features.chords, outside), default=None)
    agreement = _agreement(best.features.chords, outside) if best else 0
    if (
        agreement < 1 - _INSTANT
        and not changes_pace(request)
        and _goes_round(listed_chords(request), kept.features.progression)
    ):
        return kept
    if not best or agreement < _LEAST_AGREEMENT:
        return None
    played = {triad(span.chord) for span in (*outside, *within(best.features.chords, *fresh))}
    return best if {triad(span.chord) for span in best.features.chords} <= played else None


def _goes_round(listed: tuple[Chord, ...], progression: tuple[Chord, ...]) -> bool:
    """Return whether a progression is the listed chords, once or more, however long each lasts."""
    turns = [chord for chord, _ in groupby(listed * len(progression))]
    return {*listed} == {*progression} and bool(listed) and turns[: len(progression)] == list(progression)


def _has_the_beats(plan: Plan, kept: Plan) -> bool:
    times = [beat.time for beat in kept.features.beats if beat.time >= plan.markings[0].time - _INSTANT]
    return all(abs(beat.time - time) < _INSTANT for beat, time in zip(plan.features.beats, times, strict=False))


def _has_the_form(plan: Plan, kept: Plan, request: Request) -> bool:
    """Return whether the piece already has any sections and changes of key that the request gives."""
    has_keys = not request.key_changes or {each.key for each in plan.markings} <= {each.key for each in kept.markings}
    return has_keys and [each.name for each in plan.sections] in ([], [each.name for each in kept.sections])


def _agreement(chords: tuple[ChordSpan, ...], kept: list[ChordSpan]) -> float:
    same = sum(
        span.end - span.start
        for start, end, chord in kept
        for span in within(chords, start, end)
        if triad(span.chord) == triad(chord)
    )
    return same / (sum(span.end - span.start for span in kept) or 1)

"""Write a plan as a chart, which reads back as the same plan."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, pairwise

from intempo.data_contracts.chords import Bar
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat
from intempo.data_contracts.plan import Marking, Plan
from intempo.data_contracts.prompts.asked import Request
from intempo.data_contracts.prompts.request import read_request
from intempo.data_contracts.prompts.strict.passage import read_passage
from intempo.data_contracts.sources import Span
from intempo.model.planning.timeline import bar_beats, chords_by_bar, shortest_cycle

_BARS_IN_A_LINE = 4
_INSTANT = 1e-3  # seconds
_MOST_PHRASES_TRIED = 16
_LEAD_IN = re.compile(
    r"(?:[\W\d]|\b(?:an?|the|is|are|its?|in|at|on|of|to|from|for|with|and|then|not|long|bars?|key|chords|tempo|time"
    r"|signature|length|seamless|loop|gradually|modulat\w+|accelerando|ritardando)\b)*",
    re.IGNORECASE,
)


def chart_text(plan: Plan) -> str:
    """Return the chart of a plan that `make_plan` gave. Uneven beats, as a reference has, are shown as even."""
    features, whole = plan.features, Span(0.0, plan.duration)
    assert features.bpm
    assert features.key
    assert plan.signature
    home = Marking(0.0, features.bpm, plan.signature, features.key, plan.mode)
    last, (time, position) = plan.marking_at(plan.duration) or home, features.beats[-1]
    following = Beat(time + 60 / (last.glides_to or last.bpm), position % last.signature.beats + 1)
    beats = (*features.beats, following)
    times, bars = bar_beats(beats, whole), chords_by_bar(features.chords, beats, whole)
    markings = [_of_bar(plan, each, min(times[-1][-1], plan.duration)) if plan.markings else home for each in times]
    is_whole = following.position == 1 and abs(following.time - plan.duration) < _INSTANT
    length = _count(len(bars), "bar") if is_whole else f"{round(plan.duration, 6):.9g} seconds"
    home = home if plan.sections else markings[0]
    lines = [
        f"Key: {_key(home)}",
        f"Tempo: {_bpm(home.bpm)}",
        f"Time signature: {home.signature}",
        f"Length: {length}" + ", a seamless loop" * plan.is_loop,
    ]
    if not plan.sections:
        lines += [*(f"{each[0].upper()}{each[1:]}." for each in _changes(markings)), *_rows(bars, markings)]
    starts = [each[0] for each in times]
    firsts = [bisect_left(starts, section.start - _INSTANT) for section in plan.sections]
    for section, (first, end) in zip(plan.sections, pairwise([*firsts, len(bars)]), strict=True):
        if own := markings[first:end]:
            said = [
                _count(end - first, "bar"),
                *_differences(own[0], home),
                *_changes(own),
                *_phrases(section.description),
            ]
            lines += ["", f"[{section.name}] {', '.join(said)}", *_rows(bars[first:end], own)]
    return _with_words("\n".join(lines), plan.description)


def _of_bar(plan: Plan, times: Sequence[float], last_bar_line: float) -> Marking:
    """Return the marking of one bar, with the tempi of its own first and last beats if it glides."""
    marking = plan.marking_at(times[0]) or plan.markings[0]
    if not marking.glides_to:
        return marking
    end = next((each.time for each in plan.markings if each.time > marking.time), last_bar_line)
    beats = [beat.time for beat in plan.features.beats if marking.time - _INSTANT < beat.time < end - _INSTANT]
    first, last = (
        min(bisect_left(beats, time - _INSTANT) / max(len(beats) - 1, 1), 1) for time in (times[0], times[-2])
    )
    change = marking.glides_to - marking.bpm
    return marking._replace(bpm=marking.bpm + first * change, glides_to=marking.bpm + last * change)


def _with_words(chart: str, description: str) -> str:
    """Put the description above the chart, without its controls or any other phrase that would change the chart."""

    def reading(text: str) -> Request | None:
        with suppress(InputError):
            request = read_request(text)
            stated = replace(request.stated, ramp=None, tempo_term=None)
            return replace(request, stated=stated, description="", form=None, notes=())
        return None

    phrases: list[str] = []
    with suppress(InputError):
        phrases = _phrases(read_passage(description).description)
    wanted = reading(chart) if phrases else None
    if phrases and reading(f"{', '.join(phrases)}\n{chart}") != wanted:
        kept: list[str] = []
        for phrase in phrases[:_MOST_PHRASES_TRIED]:
            kept += [phrase] * (reading(f"{', '.join([*kept, phrase])}\n{chart}") == wanted)
        phrases = kept
    return f"{', '.join(phrases)}\n{chart}".lstrip()


def _phrases(words: str) -> list[str]:
    """Return the phrases that describe: not those that only led up to a control, or that ask for a change again."""

    def describes(phrase: str) -> bool:
        with suppress(InputError):
            read = read_passage(phrase)
            return not (_LEAD_IN.fullmatch(phrase) or read.tonality.changes or read.tempo.changes)
        return False

    return list(filter(describes, re.split(r"[,.] ", words)))


def _differences(marking: Marking, home: Marking) -> Iterator[str]:
    if (marking.key, marking.mode) != (home.key, home.mode):
        yield f"in {_key(marking)}"
    if marking.bpm != home.bpm or marking.glides_to:
        yield _bpm(marking.bpm)
    if marking.signature != home.signature:
        yield f"in {marking.signature}"


def _changes(markings: Sequence[Marking]) -> Iterator[str]:
    """Yield a phrase for each change of key or tempo in a run of bars."""
    for number, (before, marking) in enumerate(pairwise(markings), 2):
        if (marking.key, marking.mode) != (before.key, before.mode):
            yield f"modulates to {_key(marking)} at bar {number}"

    def course(pair: tuple[int, Marking]) -> object:
        bpm, goal = pair[1].bpm, pair[1].glides_to
        return bpm if goal is None else ("faster" if goal > bpm else "slower")

    reached = markings[0].bpm
    for _, run in groupby(enumerate(markings, 1), key=course):
        (number, first), *rest = run
        goal = (rest[-1][1] if rest else first).glides_to
        if number > 1 and not (goal and first.bpm == reached):
            yield f"{_bpm(first.bpm)} at bar {number}"
        if goal:
            yield f"gradually to {_bpm(goal)} from bar {number}"
        reached = goal or first.bpm


def _rows(bars: Sequence[Bar], markings: Sequence[Marking]) -> Iterator[str]:
    """Yield the bars, four to a line. A cycle of whole lines that fills the length is written once."""
    if len({marking.key for marking in markings}) == 1:
        bars = shortest_cycle(bars, _BARS_IN_A_LINE)
    for first in range(0, len(bars), _BARS_IN_A_LINE):
        yield f"| {' | '.join(map(_cell, bars[first : first + _BARS_IN_A_LINE]))} |"


def _cell(bar: Bar) -> str:
    names = [str(chord) if chord else "N.C." for chord in bar]
    return " ".join("/" if name == before else name for before, name in zip(["", *names], names, strict=False))


def _key(marking: Marking) -> str:
    return f"{marking.key.tonic_name} {marking.mode or marking.key.mode}"


def _bpm(bpm: float) -> str:
    return f"{bpm:.7g} BPM"


def _count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"

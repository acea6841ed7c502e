"""A piece's bars, and its chords bar by bar."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby, pairwise
from math import gcd
from typing import NamedTuple

from intempo.data_contracts.features import Beat, ChordSpan
from intempo.data_contracts.sources import Span
from intempo.model.planning.timeline import bar_starts, within

_NEAR_A_BEAT = 0.3  # of a beat
_SLACK = 0.02  # seconds


class Bar(NamedTuple):
    number: int  # from 1, and 0 for whatever comes before the first downbeat
    start: float
    end: float
    beats: tuple[float, ...]


def bars_of(beats: Sequence[Beat], seconds: float) -> list[Bar]:
    """Return the bars that cover a piece, as the planner counts them."""
    downbeats = [beat.time for beat in beats if beat.position == 1 and beat.time < seconds]
    if not downbeats:
        return []
    times, starts = [beat.time for beat in beats], bar_starts(tuple(beats), Span(0.0, seconds))
    first = 0 if starts[1:2] == downbeats[:1] else 1
    return [
        Bar(number, start, end, tuple(times[bisect_left(times, start) : bisect_left(times, end)]))
        for number, (start, end) in enumerate(pairwise([*starts, seconds]), first)
    ]


def bars_in(bars: Sequence[Bar], span: Span) -> list[Bar]:
    return [bar for bar in bars if bar.end > span.start + _SLACK and bar.start < span.end - _SLACK]


def on_the_beat(chords: Sequence[ChordSpan], bars: Sequence[Bar], halves: bool = False) -> tuple[ChordSpan, ...]:
    """Move each change of chord to the nearest beat, or if so asked the half beat, and cut chords at bar lines."""
    if not bars:
        return tuple(chords)
    grid = sorted({bars[-1].end, *(time for bar in bars for time in (bar.start, *bar.beats))})

    def snapped(time: float) -> float:
        after = min(max(bisect_left(grid, time), 1), len(grid) - 1)
        start, end = grid[after - 1 : after + 1]
        share = (time - start) / (end - start)
        if halves and _NEAR_A_BEAT < share < 1 - _NEAR_A_BEAT:
            return round((start + end) / 2, 4)
        return start if share < 0.5 else end

    moved = [ChordSpan(snapped(start), snapped(end), chord) for start, end, chord in chords]
    return tuple(span for bar in bars for span in within(moved, bar.start, bar.end))


def with_edits(chords: Sequence[ChordSpan], edits: Sequence[ChordSpan]) -> tuple[ChordSpan, ...]:
    for edit in edits:
        chords = (*within(chords, 0, edit.start), edit, *within(chords, edit.end, float("inf")))
    return tuple(chords)


def chart_of(chords: Sequence[ChordSpan], bars: Sequence[Bar], meter: int) -> str:
    """Write the chords of some bars with bar lines, as in 'Am | F F F G | N.C. |'."""

    def chord_at(time: float) -> str:
        return next((str(chord) for start, end, chord in chords if start <= time + _SLACK < end), "N.C.")

    written = []
    for bar in bars:
        edges = [*(bar.beats or [bar.start]), bar.end]
        halves = [chord_at(time) for start, end in pairwise(edges) for time in (start, (start + end) / 2)]
        if bar is bars[-1] and len(bars) > 1:  # the planner takes a last bar that is cut short for a whole one
            halves += halves[-1:] * (2 * meter - len(halves))
        step = gcd(*(len(list(run)) for _, run in groupby(halves)))
        written.append(" ".join(halves[::step]))
    return " | ".join(written) + " |"

"""Carry music's own chords on past their end, as they went before."""

from collections.abc import Sequence

from intempo.data_contracts.chords import Bar, Chord
from intempo.data_contracts.features import Beat, ChordSpan
from intempo.data_contracts.sources import Span
from intempo.model.planning.timeline import bar_beats, chords_by_bar, joined, lay_bars, within

_PHRASE_BARS = 4


def carried_on(chords: Sequence[ChordSpan], beats: Sequence[Beat], end: float) -> tuple[ChordSpan, ...]:
    """Return the chords until `end`. The bar that they stop in is finished, and then their cycle goes on."""
    stop = chords[-1].end
    if stop >= end:
        return within(chords, 0, end)
    bars = own_bars(chords, beats)
    known = bar_beats(beats, Span(_first_bar_line(chords, beats), stop))
    bar_line = max(known[-1][-1], stop)
    if lag := _lag(bars):
        rest = within(lay_bars([bars[-1 - lag]], beats, Span(known[-1][0], bar_line)), stop, bar_line)
        cycle = [*bars[-lag:-1], bars[-1 - lag]]
    else:
        rest, cycle = within([chords[-1]._replace(end=bar_line)], stop, bar_line), _without_a_held_end(bars)
    after = lay_bars(cycle, beats, Span(known[-1][-1], end)) if bar_line < end else ()
    return joined(within([*chords, *rest, *within(after, bar_line, end)], 0, end))


def own_bars(chords: Sequence[ChordSpan], beats: Sequence[Beat]) -> list[Bar]:
    """Return the chords by bar, from the first bar line at which one sounds."""
    return chords_by_bar(chords, beats, Span(_first_bar_line(chords, beats), chords[-1].end))


def triad(chord: Chord | None) -> tuple[int, bool] | None:
    """Return as much of a chord as can be heard reliably: its root, and whether its third is minor."""
    return (chord.root, (chord.pitch_classes[1] - chord.root) % 12 == 3) if chord else None


def _first_bar_line(chords: Sequence[ChordSpan], beats: Sequence[Beat]) -> float:
    start, end = chords[0].start, chords[-1].end
    return next((beat.time for beat in beats if beat.position == 1 and start - 0.25 <= beat.time < end), start)


def _lag(bars: Sequence[Bar]) -> int | None:
    """Return how many bars ago the music went as it does at its end, if it did."""
    roots = [triad(bar[0]) for bar in bars]
    matches = {}
    for lag in range(1, len(bars)):
        most = len(bars) - lag
        same = next((back for back in range(most) if roots[-1 - back] != roots[-1 - back - lag]), most)
        if same >= _PHRASE_BARS or (same == most and (same >= lag or not lag % _PHRASE_BARS)):
            matches[lag] = same
    return max(matches, key=matches.__getitem__, default=None)


def _without_a_held_end(bars: list[Bar]) -> list[Bar]:
    """Return the bars without those past the last whole phrase, if they only hold its last chord."""
    whole = len(bars) - len(bars) % _PHRASE_BARS
    return bars[:whole] if whole and all(bar == bars[whole - 1][-1:] for bar in bars[whole:]) else bars

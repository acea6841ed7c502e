"""Place beats in time, and chords on those beats."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import cycle, groupby, pairwise

from intempo.data_contracts.chords import Bar, Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, ChordSpan
from intempo.data_contracts.sources import Span

# Up to about a training clip's length, a progression is the whole piece, as it is in a caption.
_PLAYED_ONCE_SECONDS = 14.0
SLIVER_SECONDS = 0.25  # a beat that starts this near to the end is too short for a chord of its own
_INSTANT = 1e-3  # seconds
_MOST_CHORDS_IN_A_BEAT = 4


def extend_beats(beats: Sequence[Beat], bpm: float, meter: int, duration: float) -> tuple[Beat, ...]:
    """Continue the beats at a steady tempo until `duration`. If there are none, start with a downbeat at 0."""
    kept = [beat for beat in beats if beat.time < duration] or [Beat(0.0, 1)]
    time, position = kept[-1]
    count = 1
    while (following := round(time + count * 60 / bpm, 4)) < duration:
        kept.append(Beat(following, (position + count - 1) % meter + 1))
        count += 1
    return tuple(kept)


def bar_starts(beats: Sequence[Beat], span: Span) -> list[float]:
    """Return when each bar in `span` starts. A short part of a bar at either end joins its neighbour."""
    starts = [span.start]
    for before, beat in pairwise([Beat(2 * beats[0].time - beats[:2][-1].time, 0), *beats] if beats else []):
        if beat.position == 1 and span.start + 0.75 * (beat.time - before.time) < beat.time < span.end - SLIVER_SECONDS:
            starts.append(beat.time)
    return starts


def bar_beats(beats: Sequence[Beat], span: Span) -> list[list[float]]:
    """Return the times of each bar's beats, and then of its end. The last bar is whole, even if `span` cuts it."""
    times, starts, bars = [beat.time for beat in beats], bar_starts(beats, span), []
    for start, end in pairwise(starts):
        bars.append([start, *times[bisect_right(times, start + _INSTANT) : bisect_left(times, end)], end])
    last = [starts[-1]]
    for beat in beats[bisect_right(times, starts[-1] + _INSTANT) :]:
        last.append(beat.time)
        if beat.position == 1 and len(last) > 2:
            return [*bars, last]
    meter = len(bars[-1]) - 1 if len(bars) > 1 else max(beat.position for beat in beats)
    period = times[-1] - times[-2] if len(times) > 1 else span.end - span.start
    lacking = max(1, meter + 1 - beats[-1].position)
    return [*bars, [*last, *(last[-1] + count * period for count in range(1, lacking + 1))]]


def lay_chords(
    chords: Sequence[Chord], bars: Sequence[Bar], beats: Sequence[Beat], span: Span
) -> tuple[ChordSpan, ...]:
    """Time the chords. Written bars loop. A plain list loops at a chord a bar, or is spread over a short piece."""
    count = len(bar_starts(beats, span))
    if not bars and (span.end - span.start <= _PLAYED_ONCE_SECONDS or len(chords) > count):
        return spread_chords(chords, beats, span)
    if len(bars) > count:
        raise InputError(f"{len(bars)} bars of chords do not fit in {span.end - span.start:g} s at this tempo")
    return lay_bars(bars or [(chord,) for chord in chords], beats, span)


def lay_bars(bars: Sequence[Bar], beats: Sequence[Beat], span: Span) -> tuple[ChordSpan, ...]:
    """Time the bars' chords, looping them or cutting them short to fill `span`."""
    changes = [
        (_time_in_bar(times, _beats_before(place, len(bar), len(times) - 1)), chord)
        for times, bar in zip(bar_beats(beats, span), cycle(bars))
        for place, chord in enumerate(bar)
    ]
    return _spans([change for change in changes if change[0] < span.end - _INSTANT], span.end)


def spread_chords(chords: Sequence[Chord], beats: Sequence[Beat], span: Span) -> tuple[ChordSpan, ...]:
    """Play the chords once, changing on the strongest places left: bars, then half bars, beats and half beats."""
    times = [span.start, *(beat.time for beat in beats if span.start < beat.time < span.end - SLIVER_SECONDS)]
    meter = max(beat.position for beat in beats)
    strata = [
        [time for time in bar_starts(beats, span) if time == span.start or time < times[-1]],
        [beat.time for beat in beats if beat.position == (meter + 1) // 2 + 1 and span.start < beat.time < times[-1]],
        times,
        [(start + end) / 2 for start, end in pairwise([*times, span.end])],
    ]
    chosen: set[float] = set()
    for stratum in strata:
        free = [time for time in stratum if time not in chosen]
        count = min(len(free), len(chords) - len(chosen))
        chosen.update(free[index * len(free) // count] for index in range(count))
    if len(chosen) < len(chords):
        raise InputError(f"{len(chords)} chords do not fit in {len(times)} beats; ask for a longer duration")
    return _spans(zip(sorted(chosen), chords, strict=True), span.end)


def chords_by_bar(chords: Sequence[ChordSpan], beats: Sequence[Beat], span: Span) -> list[Bar]:
    """Return the bars that `lay_bars` would time as these chords, or else the chord that each beat mostly has."""
    bars = []
    for times in bar_beats(beats, span):
        meter, end = len(times) - 1, min(times[-1], span.end)
        first = bisect_right(chords, times[0], key=lambda each: each.end)
        near = chords[max(first - 1, 0) : bisect_left(chords, end, key=lambda each: each.start)]
        changes = [edge for each in near for edge in each[:2] if times[0] + _INSTANT < edge < end - _INSTANT]
        even = [count for count in range(1, _MOST_CHORDS_IN_A_BEAT * meter + 1) if count > meter or not meter % count]
        for count in [*sorted(even, key=lambda each: each > meter and each % meter > 0), meter]:
            places = [_time_in_bar(times, _beats_before(place, count, meter)) for place in range(count)]
            if all(any(abs(change - place) < _INSTANT for place in places) for change in changes):
                break
        middles = [min((start + stop) / 2, end - _INSTANT) for start, stop in pairwise([*places, times[-1]])]
        bar = tuple(next((each.chord for each in near if each.start <= time < each.end), None) for time in middles)
        bars.append(bar[:1] if len(set(bar)) == 1 else bar)
    return bars


def shortest_cycle[T](items: Sequence[T], step: int = 1) -> Sequence[T]:
    """Return the fewest first items, a multiple of `step`, that give all the items when they are looped."""
    return next((items[:size] for size in range(step, len(items), step) if items[size:] == items[:-size]), items)


def _beats_before(place: int, count: int, meter: int) -> float:
    """Return how far into its bar one of `count` chords starts: on a beat, unless there are more chords than beats."""
    return place * meter / count if count > meter else -(-place * meter // count)


def _time_in_bar(times: Sequence[float], beats: float) -> float:
    whole = int(beats)
    return times[whole] + (beats - whole) * (times[whole + 1] - times[whole])


def _spans(changes: Iterable[tuple[float, Chord | None]], end: float) -> tuple[ChordSpan, ...]:
    firsts = [next(run) for _, run in groupby(changes, key=lambda change: change[1])]
    return tuple(
        ChordSpan(round(start, 4), round(stop, 4), chord)
        for (start, chord), (stop, _) in pairwise([*firsts, (end, None)])
        if chord
    )


def within(chords: Iterable[ChordSpan], start: float, end: float) -> tuple[ChordSpan, ...]:
    cut = (span._replace(start=max(span.start, start), end=min(span.end, end)) for span in chords)
    return tuple(span for span in cut if span.start < span.end)


def joined(chords: Iterable[ChordSpan]) -> tuple[ChordSpan, ...]:
    """Make one span of any that meet and have the same chord."""
    spans: list[ChordSpan] = []
    for span in chords:
        last = spans[-1] if spans and span.start - spans[-1].end < _INSTANT else None
        if last and (last.chord == span.chord or span.end - span.start < _INSTANT):  # rounding leaves crumbs
            spans[-1] = last._replace(end=span.end)
        else:
            spans.append(span)
    return tuple(spans)

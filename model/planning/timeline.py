"""Place beats in time, and chords on those beats."""

from collections.abc import Iterable, Sequence
from itertools import cycle, groupby, pairwise

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, ChordSpan
from intempo.data_contracts.sources import Span
from intempo.model.planning.options import Bars

# Up to about a training clip's length, a progression is the whole piece, as it is in a caption.
_PLAYED_ONCE_SECONDS = 14.0


def extend_beats(beats: Sequence[Beat], bpm: float, meter: int, duration: float) -> tuple[Beat, ...]:
    """Continue the beats at a steady tempo until `duration`. If there are none, start with a downbeat at 0."""
    kept = [beat for beat in beats if beat.time < duration] or [Beat(0.0, 1)]
    time, position = kept[-1]
    count = 1
    while (following := round(time + count * 60 / bpm, 4)) < duration:
        kept.append(Beat(following, (position + count - 1) % meter + 1))
        count += 1
    return tuple(kept)


def lay_chords(chords: Sequence[Chord], bars: Bars, beats: Sequence[Beat], span: Span) -> tuple[ChordSpan, ...]:
    """Time the chords. Written bars loop. A plain list loops at a chord a bar, or is spread over a short piece."""
    times, starts = _beat_times(beats, span), bar_starts(beats, span)
    if not bars and span.end - span.start > _PLAYED_ONCE_SECONDS and len(chords) <= len(starts):
        bars = tuple((chord,) for chord in chords)
    if bars:
        if len(bars) > len(starts):
            raise InputError(f"{len(bars)} bars of chords do not fit in {span.end - span.start:g} s at this tempo")
        edges = [*starts, span.end]
        full_bar = max((end - start for start, end in pairwise(edges)), default=0)
        changes = [
            (start + max(end - start, full_bar * (end == span.end)) * _share(place, len(bar), beats), chord)
            for (start, end), bar in zip(pairwise(edges), cycle(bars))
            for place, chord in enumerate(bar)
        ]
        return _spans([change for change in changes if change[0] < span.end], span.end)
    # Chords change on the strongest places that are left: bars, then half bars, beats and half beats.
    meter = max(beat.position for beat in beats)
    strata = [
        [time for time in starts if time == span.start or time < times[-1]],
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


def _beat_times(beats: Sequence[Beat], span: Span) -> list[float]:
    return [span.start, *(beat.time for beat in beats if span.start < beat.time < span.end - 0.25)]


def bar_starts(beats: Sequence[Beat], span: Span) -> list[float]:
    """Return when each bar in `span` starts. A short part of a bar at either end joins its neighbour."""
    times = _beat_times(beats, span)
    earliest = span.start + 0.75 * (span.end - span.start) / len(times)
    return [span.start, *(beat.time for beat in beats if beat.position == 1 and earliest < beat.time <= times[-1])]


def _share(place: int, count: int, beats: Sequence[Beat]) -> float:
    """Return how far through its bar a chord starts: on a beat, unless there are more chords than beats."""
    meter = max(beat.position for beat in beats)
    return place / count if count > meter else -(-place * meter // count) / meter


def _spans(changes: Iterable[tuple[float, Chord]], end: float) -> tuple[ChordSpan, ...]:
    firsts = [next(run) for _, run in groupby(changes, key=lambda change: change[1])]
    ends = [*(start for start, _ in firsts[1:]), end]
    return tuple(
        ChordSpan(round(start, 4), round(stop, 4), chord) for (start, chord), stop in zip(firsts, ends, strict=True)
    )


def within(chords: Iterable[ChordSpan], start: float, end: float) -> tuple[ChordSpan, ...]:
    cut = (span._replace(start=max(span.start, start), end=min(span.end, end)) for span in chords)
    return tuple(span for span in cut if span.start < span.end)

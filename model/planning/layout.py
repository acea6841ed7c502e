"""Lay a request out in time: its bars and sections, and the beats of its tempi and time signatures."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil
from typing import NamedTuple

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat
from intempo.data_contracts.plan import MAX_SECONDS, Marking
from intempo.data_contracts.prompts.asked import KeyChange, Request, Section, TempoChange
from intempo.data_contracts.signatures import Signature
from intempo.data_contracts.sources import Span
from intempo.model.planning.form import MOST_BARS, Placed, place_sections
from intempo.model.planning.options import check_limits
from intempo.model.planning.timeline import SLIVER_SECONDS, bar_starts, extend_beats

_ROUNDS = 24
_PAST_THE_LIMIT = 2 * MAX_SECONDS  # beats are counted this far, so that an error can say how long a song is


class Pace(NamedTuple):
    """A bar's time signature, and the tempo of each of its beats."""

    signature: Signature
    tempi: tuple[float, ...]
    glide: tuple[int | None, int | None] = (None, None)  # the bars at which any glides began: piece, section


@dataclass(frozen=True)
class Layout:
    beats: tuple[Beat, ...]  # they run on past the end
    edges: list[float]  # when each bar starts; they too run on
    end: float
    bars: int  # that start before the end
    reach: float  # the same, with the share of the last bar that is played
    parts: list[Placed]  # a piece with no sections has one, with no name
    paces: list[Pace]

    @property
    def span(self) -> Span:
        return Span(self.edges[0], self.end)

    def timed[ChangeT: (TempoChange, KeyChange)](
        self, changes: Sequence[ChangeT], part: Placed | None = None
    ) -> list[tuple[int, ChangeT]]:
        """Return the changes of a part or of the piece in order, each with its bar: the nearest, for a time."""
        first, end = self.extent(part)
        start_time, end_time = self.edges[first], min(self.edges[ceil(end)], self.end)
        timed = []
        for change in changes:
            seconds, bars, share = change.when
            if bars is not None:
                bar = bars + (ceil(end) if bars < 0 else first)
            elif seconds is not None:
                time = seconds + (end_time if seconds < 0 else start_time)
                nearest = min(round(_position(self.edges, time)), ceil(end) - 1)
                bar = nearest if start_time <= time < end_time else ceil(end)
            else:
                share = share or 0.0
                bar = min(round(share * (end - first) + (end if share < 0 else first)), ceil(end) - 1)
            timed.append((bar, change))
        return sorted(timed, key=lambda pair: pair[0])

    def extent(self, part: Placed | None = None) -> tuple[int, float]:
        """Return where a part or the piece starts and ends, in bars. The piece may end inside a bar."""
        return (part.first, min(part.end, self.reach)) if part else (0, self.reach)


def _position(edges: list[float], time: float) -> float:
    bar = min(max(bisect_right(edges, time) - 1, 0), len(edges) - 2)
    return bar + (time - edges[bar]) / (edges[bar + 1] - edges[bar])


def changes_pace(request: Request) -> bool:
    """Return whether any part of the piece has a tempo or time signature other than the piece's own."""
    return bool(request.tempo_changes) or any(
        section.bpm or section.signature or section.tempo_changes for section in request.sections
    )


def lay_out(request: Request, opening: Marking, given: Sequence[Beat] = ()) -> Layout:
    """Lay out `request.bars` bars, or else `request.seconds`, from the opening's time, on any `given` beats.

    Where a time falls depends on the tempi, and a tempo that changes by a time depends on where that falls, so
    each round starts from the last one's bars.
    """
    if request.bars and request.bars > MOST_BARS:
        raise InputError(f"{request.bars:,} bars last more than {MAX_SECONDS:g} s, which is the most")
    steady = Pace(opening.signature, (opening.bpm,) * opening.signature.beats)
    bar_seconds = opening.signature.beats * 60 / opening.bpm
    horizon = opening.time + min(_PAST_THE_LIMIT, request.seconds or 2 * (request.bars or 0) * bar_seconds)
    if given:
        last = max(horizon, given[-1].time) + 3 * bar_seconds
        beats = extend_beats(given, opening.bpm, opening.signature.beats, last)
        edges = bar_starts(beats, Span(opening.time, last))
        layout = _measured(request, opening, beats, edges, [steady] * len(edges))
    else:
        layout = _clocked(request, opening, None)
        for _ in range(_ROUNDS if changes_pace(request) else 0):
            layout, before = _clocked(request, opening, layout), layout
            if layout.beats == before.beats:
                break
    return layout


def _clocked(request: Request, opening: Marking, rough: Layout | None) -> Layout:
    """Count out the beats, with changes where the `rough` layout has them, or with none."""
    beats, edges, paces, time = [], [], [], opening.time
    pace = Pace(opening.signature, (opening.bpm,) * opening.signature.beats)
    parts = {bar: part for part in rough.parts for bar in range(part.first, part.end)} if rough else {}
    changes = rough.timed(request.tempo_changes) if rough else []
    for bar in count():
        if rough and bar in parts:
            pace = _pace(rough, changes, parts[bar], bar, opening)
            check_limits(min(pace.tempi), pace.signature.beats)
            check_limits(max(pace.tempi))
        else:
            pace = Pace(pace.signature, pace.tempi[-1:] * pace.signature.beats)
        edges.append(time)
        paces.append(pace)
        for position, bpm in enumerate(pace.tempi, 1):
            beats.append(Beat(round(time, 4), position))
            time += 60 / bpm
        if bar > request.bars if request.bars else bar and edges[-2] > opening.time + (request.seconds or 0):
            break
    return _measured(request, opening, tuple(beats), edges, paces)


def _measured(
    request: Request,
    opening: Marking,
    beats: tuple[Beat, ...],
    edges: list[float],
    paces: list[Pace],
) -> Layout:
    if request.bars:
        if request.bars >= len(edges):
            raise InputError(f"{request.bars:,} bars last more than {MAX_SECONDS:g} s, which is the most")
        bars, end = request.bars, round(edges[request.bars], 9)
    else:
        end = round(opening.time + (request.seconds or 0), 9)
        bars = len(bar_starts(beats, Span(opening.time, end)))
    reach = request.bars or min(max(_position(edges, end - SLIVER_SECONDS), bars - 1 + 1e-6), bars)
    parts = place_sections(request.sections, opening, bars) if request.sections else [Placed(Section(""), 0, 0, bars)]
    return Layout(beats, edges, end, bars, reach, [part for part in parts if part.first < bars], paces)


def _pace(rough: Layout, changes: list[tuple[int, TempoChange]], part: Placed, bar: int, opening: Marking) -> Pace:
    section, signature = part.section, part.section.signature or opening.signature
    own, step = rough.timed(section.tempo_changes, part), 1 / signature.beats
    tempi, glides = [], []
    for beat in range(signature.beats):
        position = bar + beat * step
        bpm, since = (section.bpm, None) if section.bpm else _tempo(opening.bpm, changes, rough.reach, position, step)
        bpm, own_since = _tempo(bpm, own, rough.extent(part)[1], position, step)
        tempi.append(bpm)
        glides.append((since, own_since))
    return Pace(signature, tuple(tempi), glides[0])


def _tempo(
    bpm: float, changes: list[tuple[int, TempoChange]], end: float, position: float, step: float
) -> tuple[float, int | None]:
    """Return the tempo of the beat at `position` bars, and where any glide began. A glide's last beat arrives."""
    for (bar, change), following in zip(changes, [*(bar for bar, _ in changes[1:]), end], strict=False):
        if position < bar:
            break
        goal = change.after(bpm)
        if change.is_gradual and position < following:
            return bpm + (goal - bpm) * min(1, (position - bar) / max(following - bar - step, step)), bar
        bpm = goal
    return bpm, None


def check_changes(request: Request, layout: Layout) -> None:
    """Refuse a change of tempo or key that would never be heard."""
    scopes: list[tuple[Placed | None, Request | Section]] = [(None, request)]
    # A section that only fills the length may be cut short.
    scopes += {part.section: (part, part.section) for part in reversed(layout.parts)}.values()
    for part, asked in scopes:
        first, end = layout.extent(part)
        for what, timed in (
            ("tempo", layout.timed(asked.tempo_changes, part)),
            ("key", layout.timed(asked.key_changes, part)),
        ):
            if any(not first <= bar < end for bar, _ in timed):
                seconds = min(layout.edges[ceil(end)], layout.end) - layout.edges[first]
                name = f"{part.section.name!r}" if part else "the piece"
                raise InputError(
                    f"a change of {what} falls outside {name}, which lasts {ceil(end) - first} bars, or {seconds:.4g} s"
                )

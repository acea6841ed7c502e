"""A plan as a band would read it: bars and chords, counted in beats, with whatever the plan leaves open filled in."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import cycle, pairwise
from math import ceil
from statistics import median
from typing import NamedTuple

import numpy as np

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.features import Beat, ChordSpan
from intempo.data_contracts.keys import Key
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.seeding import rng_for
from intempo.data_contracts.signatures import Signature
from intempo.model.planning import defaults
from intempo.model.planning.timeline import within

_HOLE = 2.5  # usual beats; a longer wait between two beats is counted through
_CHORD_PULL = 0.2  # beats; a chord that changes this near to a beat is played on it
_SHORTEST_ENDING_SECONDS = 0.9
_LONGEST_BEAT_SECONDS = 4.0  # with `_HOLE`, this keeps every beat within MIDI's slowest tempo
_QUICK_BPM = 160
_INSTANT = 1e-3  # seconds


class Bar(NamedTuple):
    start: int  # negative where the music begins inside it
    beats: int
    signature: Signature | None = None  # the plan's, which a bar that was heard may not fill
    is_quick: bool = False  # its beats are eighths, and too quick to be felt one by one

    @property
    def is_compound(self) -> bool:
        return bool(self.signature and self.signature.is_compound)

    @property
    def grouping(self) -> tuple[int, ...]:
        """The written groups of beats, if the bar is whole."""
        return self.signature.grouping if self.signature and self.signature.beats == self.beats else ()

    @property
    def pulses(self) -> list[int]:
        """How many beats each pulse lasts: one, except in quick eighths, where 7 is 2 + 2 + 3 or as it is written."""
        if not self.is_quick or self.beats < 4:
            return [1] * self.beats
        return [
            pulse
            for beats in self.grouping or (self.beats,)
            for pulse in ([beats] if beats < 4 else [*[2] * (beats // 2 - 1), 2 + beats % 2])
        ]

    @property
    def groups(self) -> list[tuple[int, list[int]]]:
        """The first beat and the pulses of each group of at most four: 5 is 3 + 2, 6 is 3 + 3 and 7 is 4 + 3."""
        groups, start, pulses = [], self.start, self.pulses
        is_written = self.grouping and len(pulses) == self.beats
        for run in [[1] * beats for beats in self.grouping] if is_written else [pulses]:
            while run:
                size = 3 if len(run) == 5 or len(run) % 3 == 0 else 4
                groups.append((start, run[:size]))
                start, run = start + sum(run[:size]), run[size:]
        return groups


class KeyMark(NamedTuple):
    beat: float
    key: Key
    mode: str | None


@dataclass(frozen=True)
class Chart:
    """Beat 0 is the first beat at or after the start of the music."""

    times: tuple[float, ...]  # in seconds, from beat -1 until after the end
    duration: float
    bpm: float
    meter: int
    keys: tuple[KeyMark, ...]
    bars: tuple[Bar, ...]
    chords: tuple[ChordSpan, ...]  # in beats
    strong_beats: frozenset[int]
    start: float  # the beat at 0 s, which is from -1 to 0
    end: float
    ending: float | None  # the beat of the last, held chord, if the plan is a song or ends on the tonic

    def seconds(self, beat: float) -> float:
        index = min(int(beat + 1), len(self.times) - 2)
        return self.times[index] + (beat + 1 - index) * (self.times[index + 1] - self.times[index])

    def beat(self, seconds: float) -> float:
        return float(np.interp(seconds, self.times, range(-1, len(self.times) - 1)))

    def key_at(self, beat: float) -> KeyMark:
        return self.keys[max(bisect_right(self.keys, beat, key=lambda mark: mark.beat) - 1, 0)]

    def of_bars(self, bars: tuple[Bar, ...]) -> "Chart":
        """Return the chart of some of the bars, with their own tempo and metre. Beats keep their numbers."""
        if bars == self.bars:
            return self
        first, after = bars[0].start, bars[-1].start + bars[-1].beats
        start, end = max(self.start, first), min(self.end, after)
        return replace(
            self,
            bpm=round(60 * (end - start) / (self.seconds(end) - self.seconds(start)), 1),
            meter=bars[len(bars) // 2].beats,
            bars=bars,
            chords=within(self.chords, start, end),
            start=start,
            end=end,
            ending=self.ending if end == self.end and start <= (self.ending or 0) else None,
        )

    def span_at(self, beat: float) -> ChordSpan | None:
        index = bisect_right(self.chords, beat, key=lambda span: span.start) - 1
        return self.chords[index] if index >= 0 and beat < self.chords[index].end else None


def chart_of(plan: Plan) -> Chart:
    features, rng = plan.features, rng_for(0, plan.text, "plan")
    given = [beat for beat in features.beats if 0 <= beat.time < plan.duration]
    intervals = [after.time - before.time for before, after in pairwise(given)]
    period = median(intervals) if intervals else 60 / (features.bpm or defaults.usual_tempo(plan.text))
    period = min(period, _LONGEST_BEAT_SECONDS)
    counted = max((beat.position for beat in given), default=1)
    meter = next(each for each in (features.meter or 1, counted, defaults.usual_meter(plan.text)) if each > 1)
    if counted == 1:
        given = [Beat(beat.time, index % meter + 1) for index, beat in enumerate(given)]
    beats = _unbroken(given or [Beat(0.0, 1)], period, meter, plan)
    times = tuple(beat.time for beat in beats)
    places = np.arange(len(times)) - 1
    start, end = np.interp((0, plan.duration), times, places).tolist()
    end = float(round(end)) if abs(end - round(end)) < _INSTANT else end  # beats are timed to a tenth of a millisecond
    bars = tuple(_marked(bar, plan, times) for bar in _bars(beats[1:], start, end))

    key = features.key or (
        defaults.key_of(features.progression) if features.chords else defaults.usual_key(plan.text, rng)
    )
    keys = [
        KeyMark(round(float(np.interp(each.time, times, places)), 2), each.key, each.mode) for each in plan.markings
    ]
    keys = keys or [KeyMark(start, key, plan.mode)]
    if features.chords:
        edges = np.interp([span[:2] for span in features.chords], times, places).clip(start, end).tolist()
        spans = [ChordSpan(on, off, span.chord) for (on, off), span in zip(edges, features.chords, strict=True)]
        chords = _on_beats(spans, end)
    else:
        chords = _one_a_bar(defaults.usual_chords(plan.text, key, rng, plan.mode), bars, start, end)

    groups = [group for bar in bars for group in bar.groups]
    strong = frozenset(
        first + sum(pulses[:half]) for first, pulses in groups for half in ((0, 2) if len(pulses) == 4 else (0,))
    )
    ending = None
    ends = chords and (plan.sections or chords[-1].chord.root == keys[-1].key.tonic) and chords[-1].end > end - 1
    if ends and not plan.is_loop:
        latest = float(np.interp(plan.duration - _SHORTEST_ENDING_SECONDS, times, places))
        earliest = max(chords[-1].start, end / 2)
        ending = max((beat for beat in (*strong, chords[-1].start) if earliest <= beat <= latest), default=None)
        ending = ending if ending and ending < chords[-1].end else None
    return Chart(times, plan.duration, 60 / period, meter, tuple(keys), bars, chords, strong, start, end, ending)


def _unbroken(given: list[Beat], period: float, meter: int, plan: Plan) -> list[Beat]:
    """Count on through holes, back to one beat before 0 s, and on to the end of the last bar."""

    def counted(beat: Beat, count: int, step: float) -> Beat:
        return Beat(beat.time + count * step, (beat.position + count - 1) % meter + 1)

    before = int((given[0].time + _INSTANT) / period) + 1
    beats = [counted(given[0], count, period) for count in range(-before, 0)]
    for beat, following in pairwise(given):
        wait = following.time - beat.time
        if marking := plan.marking_at(beat.time):
            period, meter = 60 / min(marking.bpm, marking.glides_to or marking.bpm), marking.signature.beats
        steps = round(wait / period) if wait > _HOLE * period else 1
        beats += [beat, *(counted(beat, count, wait / steps) for count in range(1, steps))]
    if plan.markings:
        last = plan.markings[-1]
        period, meter = 60 / (last.glides_to or last.bpm), last.signature.beats
    after = ceil((plan.duration - given[-1].time) / period) + meter
    beats += [given[-1], *(counted(given[-1], count, period) for count in range(1, after + 1))]
    if beats[1].time < _INSTANT:
        beats[1] = beats[1]._replace(time=0.0)
    return beats


def _bars(beats: list[Beat], start: float, end: float) -> tuple[Bar, ...]:
    downbeats = [index for index, beat in enumerate(beats) if index and beat.position == 1]
    edges = [1 - beats[0].position, *downbeats, len(beats)]
    return tuple(Bar(first, after - first) for first, after in pairwise(edges) if start < after and first < end)


def _marked(bar: Bar, plan: Plan, times: tuple[float, ...]) -> Bar:
    marking = plan.marking_at(times[max(bar.start, 0) + 1])
    signature, bpm = (marking.signature, marking.bpm) if marking else (plan.signature, plan.features.bpm or 0)
    is_quick = signature and signature.unit >= 8 and not signature.is_compound and bpm >= _QUICK_BPM
    return bar._replace(signature=signature, is_quick=bool(is_quick))


def _on_beats(spans: list[ChordSpan], end: float) -> tuple[ChordSpan, ...]:
    """Move changes onto the beats that they nearly meet, unless that would squeeze out a short chord."""
    spans = [span for span in spans if span.start < span.end]
    fixed = {end, *(edge for span in spans if span.end - span.start <= 2 * _CHORD_PULL for edge in span[:2])}

    def pulled(edge: float) -> float:
        is_near = abs(edge - round(edge)) < _CHORD_PULL and 0 <= round(edge) < end
        return float(round(edge)) if is_near and edge not in fixed else edge

    return tuple(ChordSpan(pulled(span.start), pulled(span.end), span.chord) for span in spans)


def _one_a_bar(chords: tuple[Chord, ...], bars: tuple[Bar, ...], start: float, end: float) -> tuple[ChordSpan, ...]:
    edges = [start, *(bar.start for bar in bars if bar.start > 0), end]
    return tuple(ChordSpan(*edge, chord) for edge, chord in zip(pairwise(edges), cycle(chords)))

"""Write the parts under the tune: chords, bass, inner lines and drums."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from random import Random

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.features import ChordSpan
from intempo.data_contracts.modes import mode_scale
from intempo.tasks.arranging.chart import Chart
from intempo.tasks.arranging.form import Phrase
from intempo.tasks.arranging.notes import (
    Hit,
    Note,
    bass_pitch,
    in_triplets,
    nearest_pitch,
    next_pitch,
    pattern_hits,
    swung,
)
from intempo.tasks.arranging.styles import HAT, KICK, PEDAL_HAT, RIDE, SNARE

Voicing = tuple[int, ...]

CRASH = 49
TOMS = (50, 47, 45, 43)
_FILLS: tuple[tuple[int, ...], ...] = (
    (SNARE, SNARE, *TOMS[1:3]),
    (SNARE, *TOMS[:2], TOMS[3]),
    (SNARE, 0, SNARE, SNARE),
    (TOMS[0], TOMS[0], TOMS[2], TOMS[3]),
)
# Which of a pattern's beats make a bar of another length, by the pattern's metre.
_BEATS_KEPT = {4: ((0,), (0, 1), (0, 1, 3), (0, 1, 2, 3)), 3: ((0,), (0, 1), (0, 1, 2), (0, 1, 2, 1))}
_STRUM_SECONDS = 0.011  # from one string to the next
_RING_BEATS = 2
_BASS_REACH = 9  # semitones above its centre
_COLOUR_WEIGHT, _THIRD_WEIGHT = 20, -10


def voicings(chords: Sequence[Chord], centre: int) -> list[Voicing]:
    """Voice each chord closely near `centre`, moving as little as possible from the one before."""
    chosen: list[Voicing] = []
    for chord in chords:
        tones = chord.tones[len(chord.tones) > 4 :]  # the bass has a large chord's root
        choices = []
        for bottom in range(centre - 12, centre):
            if bottom % 12 in tones:
                stack = [bottom]
                while len(stack) < max(len(tones), min(len(tones) + 1, 4)):
                    stack.append(next_pitch(stack[-1], 1, tones))
                choices.append(tuple(stack))
        chosen.append(min(choices, key=lambda choice: _awkwardness(choice, chosen[-1] if chosen else (), centre)))
    return chosen


def _awkwardness(voicing: Voicing, before: Voicing, centre: int) -> float:
    motion = sum(min(abs(pitch - other) for other in voicing) for pitch in before)
    clashes = sum(high - low == 1 for low, high in (voicing[:2], voicing[-2:]))
    return motion + abs(sum(voicing) / len(voicing) - centre) + 4 * clashes


def _weight(pitch: int, chord: Chord) -> int:
    """Return the velocity to add so that a chord's type is plain.

    The bass doubles the root and the fifth, which would drown a seventh. In a triad, an overtone of a loud third
    sounds like a seventh.
    """
    place = chord.tones.index(pitch % 12) if pitch % 12 in chord.tones else 0
    return _COLOUR_WEIGHT if place >= 3 else _THIRD_WEIGHT if place == 1 and len(chord.tones) == 3 else 0


@dataclass(frozen=True)
class Backing:
    chart: Chart
    phrases: list[Phrase]
    pattern_meter: int
    swings: bool
    is_framed: bool = False

    @property
    def is_compound(self) -> bool:
        return self.chart.bars[0].is_compound

    def chords(self, patterns: Sequence[str], centre: int) -> Iterator[Note]:
        """Strike, strum or break the chords."""
        voiced = self._voiced(centre, lowest_too=False)
        for span, hits in self._by_chord(self._hits(patterns, runs=True), "X", 1):
            voicing = voiced[span]
            for start, length, symbol in hits:
                accent = 8 * (start in self.chart.strong_beats) - 6 * (start % 1 > 0)
                if symbol.isdigit():
                    pitch = voicing[(int(symbol) - 1) * len(voicing) // 4]
                    yield Note(
                        start,
                        min(max(length, _RING_BEATS), span.end - start),
                        pitch,
                        76 + accent + _weight(pitch, span.chord),
                    )
                    continue
                spread = min(_STRUM_SECONDS * self.chart.bpm / 60, length / 12) * (symbol in "du")
                for index, pitch in enumerate(voicing[::-1] if symbol == "u" else voicing):
                    late = index * spread
                    yield Note(
                        start + late,
                        length * 0.95 - late,
                        pitch,
                        (80 if symbol in "Xd" else 68) + accent + _weight(pitch, span.chord),
                    )

    def held_chords(self, centre: int, lowest_too: bool) -> Iterator[Note]:
        voiced = self._voiced(centre, lowest_too)
        for span, start, end in self._held():
            yield from (
                Note(start, (end - start) * 0.99, pitch, 72 + _weight(pitch, span.chord)) for pitch in voiced[span]
            )

    def second_line(self, centre: int) -> Iterator[Note]:
        """Hold a line of thirds, fifths and sevenths, each the nearest to the last."""
        pitch = centre
        for span, start, end in self._held():
            pitch = nearest_pitch(span.chord.tones[1:], (2 * pitch + centre) / 3)
            yield Note(start, (end - start) * 0.97, pitch, 78)

    def accents(self, centre: int) -> Iterator[Note]:
        for span, start, end in self._held():
            yield Note(start, end - start, nearest_pitch((span.chord.lowest,), centre), 88)

    def bass(self, patterns: Sequence[str], centre: int) -> Iterator[Note]:
        chart = self.chart
        for span, hits in self._by_chord(self._hits(patterns), "R", 0.5):
            following = (chart.span_at(span.end) or span).chord
            for index, (start, length, symbol) in enumerate(hits):
                if symbol == "A" and (start in chart.strong_beats or span.end - start > 1):
                    symbol = "5"
                if not index or (span.chord.bass is not None and symbol != "A"):
                    symbol = "R"
                _, key, mode = chart.key_at(start)
                pitch = bass_pitch(symbol, span.chord, following, mode_scale(key, mode), centre)
                pitch -= 12 * (pitch > centre + _BASS_REACH and symbol != "8")
                yield Note(start, length * 0.94, pitch, 100 if start in chart.strong_beats else 86)

    def drums(self, patterns: Mapping[int, str], rng: Random) -> Iterator[Note]:
        """Keep time. A kit also fills at the end of each phrase, and marks the next with a cymbal."""
        chart, has_kit = self.chart, KICK in patterns
        stop = chart.ending or chart.end
        downbeats = {bar.start for bar in chart.bars}
        last = stop - 2 * chart.meter if chart.ending else stop  # the ending has a fill of its own
        starts = [
            phrase.start for phrase in self.phrases[1:] if max(chart.start, 0) + chart.meter <= phrase.start <= last
        ]
        arrivals = [beat for beat in (*starts, chart.ending) if has_kit and beat]
        long_fills = {phrase.end for phrase in self.phrases if phrase.closes and chart.meter > 3}
        is_framed = has_kit and self.is_framed
        onward = [chart.end] if is_framed and not chart.ending else []
        fills = {ceil(beat) - back for beat in (*arrivals, *onward) for back in range(1, 2 + (beat in long_fills))}
        choruses = {beat for each in self.phrases if each.manner == "chorus" for beat in range(each.start, each.end)}
        for drum, pattern in patterns.items():
            for start, _, symbol in self._hits([pattern], runs=drum > SNARE):
                if start < stop and (drum == KICK or int(start) not in fills):
                    velocity = (100 if symbol == "X" else 70) - 16 * (drum > 40) + 12 * (start in downbeats)
                    yield Note(start, 0.2, RIDE if drum == HAT and int(start) in choruses else drum, velocity)
        for beat in sorted(fills):
            fill = rng.choice(_FILLS)
            fill = (*fill[:2], fill[3]) if self.swings or self.is_compound else fill[::2] if chart.bpm > 150 else fill
            for index, drum in enumerate(fill):
                if drum and chart.start <= beat + index / len(fill) < stop:
                    yield Note(beat + index / len(fill), 0.2, drum, 76 + 4 * index + 16 * (index == 0))
        yield from (Note(beat, 1, CRASH, 88) for beat in [chart.start] * is_framed + arrivals)
        if chart.ending:
            yield Note(stop, 0.2, next(iter(patterns)), 108)
            timekeeper = PEDAL_HAT if has_kit else next(iter(patterns))
            yield from (Note(beat, 0.2, timekeeper, 64) for beat in range(int(stop) + 1, ceil(chart.end)))

    def _voiced(self, centre: int, lowest_too: bool) -> dict[ChordSpan, Voicing]:
        spans = self.chart.chords
        return {
            span: (next_pitch(voicing[0] - 2, -1, (span.chord.lowest,)), *voicing) if lowest_too else voicing
            for span, voicing in zip(spans, voicings([span.chord for span in spans], centre), strict=True)
        }

    def _hits(self, patterns: Sequence[str], runs: bool = False) -> list[Hit]:
        """Lay a pattern over every bar, shortened or lengthened to fit: the last in a chorus, else the first."""
        hits, swings = [], self.swings and not self.is_compound
        for phrase in self.phrases:
            pattern = patterns[-1 if phrase.manner == "chorus" else 0]
            if self.is_compound and len(pattern) != 3 * self.pattern_meter:
                pattern = in_triplets(pattern, self.pattern_meter, runs)
            for first, pulses in (group for bar in phrase.bars for group in bar.groups):
                for start, length, symbol in pattern_hits(self._fitted(pattern, pulses), sum(pulses)):
                    start, end = (
                        first + (swung(each) if swings and pulses[0] == 1 else each) for each in (start, start + length)
                    )
                    hits.append(Hit(start, end - start, symbol))
        return [hit for hit in hits if self.chart.start <= hit.start < self.chart.end]

    def _fitted(self, pattern: str, pulses: list[int]) -> str:
        """Return a beat of the pattern for each pulse. A pulse of three eighths plays its second half again."""
        if len(pattern) == self.pattern_meter and pulses[0] > 1:
            pattern = "".join(step + ("." if step == "." else "-") for step in pattern)
        size = len(pattern) // self.pattern_meter
        cells = (pattern[beat * size :][:size] for beat in _BEATS_KEPT[self.pattern_meter][len(pulses) - 1])
        return "".join(cell + cell[size // 2 :] * (pulse == 3) for cell, pulse in zip(cells, pulses, strict=True))

    def _by_chord(self, hits: list[Hit], strike: str, patience: float) -> Iterator[tuple[ChordSpan, list[Hit]]]:
        """Yield each chord's hits. One is added where a note is held over a change, or none comes soon after it."""
        for span in self.chart.chords:
            ending = self.chart.ending if span == self.chart.chords[-1] else None
            stop = ending or span.end
            first, after = (bisect_left(hits, edge, key=lambda hit: hit.start) for edge in (span.start, stop))
            own = [hit._replace(length=min(hit.length, stop - hit.start)) for hit in hits[first:after]]
            wait = (own[0].start if own else stop) - span.start
            is_held_over = first and hits[first - 1].start + hits[first - 1].length > span.start + 1e-6
            if wait and (not own or wait > patience or (is_held_over and wait > 0.25)):
                own.insert(0, Hit(span.start, wait, strike))
            yield span, [*own, *([Hit(ending, span.end - ending, strike)] if ending else [])]

    def _held(self) -> Iterator[tuple[ChordSpan, float, float]]:
        """Yield each chord with its start and end, afresh at every bar line and at the ending."""
        ending = self.chart.ending
        marks = [bar.start for bar in self.chart.bars if not ending or bar.start < ending]
        for span in self.chart.chords:
            inside = [mark for mark in (*marks, ending) if mark and span.start < mark < span.end]
            for start, end in pairwise([span.start, *inside, span.end]):
                yield span, start, end

"""Judge what is heard against what was requested, as a musician would. The paper's metrics are for whole test sets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from intempo.app.studio.making.bars import Bar
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.sources import Span
from intempo.model.planning.timeline import within

Grade = Literal["yes", "close", "no"]

_WORST_FIRST: tuple[Grade, ...] = ("no", "close", "yes")
_SAME_TEMPO, _CLOSE_TEMPO = 0.02, 0.04
_ON_TIME = 0.07  # seconds, as in the beat F-measure
_NEARLY_ALL, _MOST = 0.9, 0.6


class Verdict(NamedTuple):
    grade: Grade
    reason: str = ""


def narrowed(features: Features, span: Span) -> Features:
    """Return the features with only the beats and chords of a range. A beat that is a little early is kept."""
    beats = tuple(beat for beat in features.beats if span.start <= beat.time + _ON_TIME < span.end)
    return replace(features, beats=beats, chords=within(features.chords, span.start + _ON_TIME, span.end - _ON_TIME))


def judge(asked: Features, heard: Features, bar_grades: Sequence[Grade], bar_word: str = "bar") -> dict[str, Verdict]:
    """Return a verdict on each thing that was requested."""
    verdicts = {}
    if asked.bpm:
        # A piece whose tempo changes has no one number to compare, but it can keep to every beat.
        keeps_time = min(_on_time(asked.beats, heard.beats), _on_time(heard.beats, asked.beats)) >= _NEARLY_ALL
        verdicts["Tempo"] = Verdict("yes") if keeps_time else judge_tempo(asked.bpm, heard.bpm)
    if asked.beats:
        share = _on_time(*sorted((asked.beats, heard.beats), key=len))
        verdicts["Beats"] = Verdict(_grade(share), f"{share:.0%} on time")
    if asked.meter:
        verdicts["Metre"] = judge_meter(asked.meter, heard.meter)
    if asked.key:
        verdicts["Key"] = judge_key(asked.key, heard.key)
    if counts := Counter(bar_grades):
        total, close = len(bar_grades), f", {counts['close']} close" if counts["close"] else ""
        share = (counts["yes"] + counts["close"] / 2) / total
        verdicts["Chords"] = Verdict(_grade(share), f"{counts['yes']} of {total} {bar_word}{'s' * (total > 1)}{close}")
    return verdicts


def judge_tempo(asked: float, heard: float | None) -> Verdict:
    if not heard:
        return Verdict("no", "no beat")
    ratio = heard / asked
    if abs(ratio - 1) <= _SAME_TEMPO:
        return Verdict("yes")
    for multiple, name in ((0.5, "half time"), (2, "double time")):
        if abs(ratio / multiple - 1) <= _SAME_TEMPO:
            return Verdict("close", name)
    reason = f"{abs(ratio - 1):.0%} {'fast' if ratio > 1 else 'slow'}"
    return Verdict("close" if abs(ratio - 1) <= _CLOSE_TEMPO else "no", reason)


def judge_meter(asked: int, heard: int | None) -> Verdict:
    if heard == asked:
        return Verdict("yes")
    if heard in (asked * 2, asked / 2):
        return Verdict("close", "bars twice as long" if heard == asked * 2 else "bars half as long")
    return Verdict("no")


def judge_key(asked: Key, heard: Key | None) -> Verdict:
    if heard == asked:
        return Verdict("yes")
    return Verdict("close", f"relative {heard.mode}") if heard and {*heard.scale} == {*asked.scale} else Verdict("no")


def judge_chord(asked: Chord, heard: Chord | None) -> Grade:
    """Return yes for the same triad whatever its bass and extensions, and close for a chord that could stand in."""
    if not heard:
        return "no"
    wanted, got = {*asked.pitch_classes}, {*heard.pitch_classes}
    triads = sorted(({*chord.pitch_classes[:3]} for chord in (asked, heard)), key=len)
    if wanted == got or (asked.root == heard.root and triads[0] <= triads[1]):
        return "yes"
    if asked.root == heard.root:  # a suspension may resolve, but the other third is wrong
        return "no" if {(asked.root + 3) % 12, (asked.root + 4) % 12} <= triads[0] | triads[1] else "close"
    return "close" if len(wanted & got) >= 3 else "no"


def judge_bar(bar: Bar, asked: Sequence[ChordSpan], heard: Sequence[ChordSpan]) -> Grade | None:
    """Return the grade of a bar's worst chord, or None if it has none. A chord is graded by most of its time."""
    grades = []
    for start, end, chord in within(asked, bar.start, bar.end):
        shares = dict.fromkeys(_WORST_FIRST, 0.0)
        for span in within(heard, start, end):
            shares[judge_chord(chord, span.chord)] += (span.end - span.start) / (end - start)
        grades.append(2 if shares["yes"] >= _MOST else 1 if shares["yes"] + shares["close"] >= 0.45 else 0)
    return _WORST_FIRST[min(grades)] if grades else None


def _grade(share: float) -> Grade:
    return "yes" if share >= _NEARLY_ALL else "close" if share >= _MOST else "no"


def _on_time(beats: Sequence[Beat], others: Sequence[Beat]) -> float:
    """Return the share of the beats that have one of the others beside them."""
    if not beats or not others:
        return 0.0
    times, marks = (np.array([beat.time for beat in each]) for each in (beats, others))
    return float(np.mean(np.searchsorted(marks, times + _ON_TIME) > np.searchsorted(marks, times - _ON_TIME)))

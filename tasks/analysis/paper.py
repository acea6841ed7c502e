"""The paper's labels: whatever BeatNet, Chordino and Essentia's KeyExtractor give."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.samples import Audio
from intempo.tasks.analysis import beatnet, chordino, key
from intempo.tasks.analysis.bar_pointer import PERIODS, decode_beats
from intempo.tasks.analysis.evidence import SHORTEST_SECONDS

_WINDOWS_IN_A_PART, _USUAL_RATE = 4, 48_000  # there are fewer at a higher rate
_SAME_BEAT_SECONDS = PERIODS[0] / beatnet.FRAME_RATE


def hear_clip(audio: Audio) -> Features:
    if audio.is_silent or audio.duration < SHORTEST_SECONDS:
        return Features()
    heard_key, strength = key.extract_key(audio.at_rate(key.SAMPLE_RATE))
    samples = audio.at_rate(beatnet.SAMPLE_RATE)
    features = Features(key=heard_key, key_strength=strength, chords=chordino.extract_chords(samples))
    beats = decode_beats(beatnet.activations(beatnet.log_spectrum(samples)))
    if len(beats) < 2:
        return features
    bpm = round(float(np.mean(60 / np.diff([beat.time for beat in beats]))), 2)
    return replace(features, bpm=bpm, meter=max(beat.position for beat in beats), beats=beats)


def hear_in_parts(windows: Iterable[Audio]) -> Features:
    """Label a recording a few windows at a time, as the extractors hold all that they hear in memory."""
    parts = list(_heard_parts(iter(windows)))
    beats: list[Beat] = []
    chords: list[ChordSpan] = []
    start = 0.0
    for part, seconds in parts:
        earliest = beats[-1].time + _SAME_BEAT_SECONDS if beats else 0  # both parts may hear a beat on the cut
        beats += [Beat(round(start + time, 3), place) for time, place in part.beats if start + time >= earliest]
        for span in part.chords:
            span = ChordSpan(start + span.start, start + span.end, span.chord)
            goes_on = chords and (chords[-1].end, chords[-1].chord) == (span.start, span.chord)
            chords.append(chords.pop()._replace(end=span.end) if goes_on else span)
        start += seconds
    tempi = [(part.bpm, len(part.beats)) for part, _ in parts if part.bpm]
    bpm = round(sum(bpm * count for bpm, count in tempi) / sum(count for _, count in tempi), 2) if tempi else None
    meter = _longest_held((part.meter, seconds) for part, seconds in parts)
    heard_key = _longest_held((part.key, seconds) for part, seconds in parts)
    strength = next(part.key_strength for part, _ in parts if part.key == heard_key)
    return Features(bpm, meter, heard_key, strength, tuple(beats), tuple(chords))


def _heard_parts(windows: Iterator[Audio]) -> Iterator[tuple[Features, float]]:
    for first, rate in windows:
        more = max(_WINDOWS_IN_A_PART * _USUAL_RATE // max(rate, _USUAL_RATE) - 1, 0)
        audio = Audio(np.concatenate([first, *(window.samples for window in islice(windows, more))]), rate)
        yield hear_clip(audio), audio.duration
        del audio  # before the next is read


def _longest_held[T](values: Iterable[tuple[T | None, float]]) -> T | None:
    totals: dict[T, float] = defaultdict(float)
    for value, seconds in values:
        if value is not None:
            totals[value] += seconds
    return max(totals, key=totals.__getitem__, default=None)

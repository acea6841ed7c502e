"""A track's beats and bars, heard or given, with the evidence that they are right."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from intempo.data_contracts.features import Beat
from intempo.tasks.analysis import bars, tempo
from intempo.tasks.analysis.beatnet import FRAME_RATE
from intempo.tasks.analysis.beats import beat_fit, track_beats
from intempo.tasks.analysis.evidence import Evidence
from intempo.tasks.analysis.known import METERS, Known
from intempo.tasks.analysis.viterbi import Indices, Scores, split_at

_LEAST_BEATS = 4
_RIVAL_CELLS = 24
_CLEAR_RECURRENCE = 0.3


class Pulse(NamedTuple):
    times: list[float]  # of the beats, from the start of the recording
    frames: Indices
    beat_evidence: Scores  # by cell: how strongly the sound repeats, and how strongly the network hears the beats
    tempo_chances: Scores  # by cell: that no other tempo is the right one, if there is a pulse at all


class Bars(NamedTuple):
    beats: tuple[Beat, ...]
    meters: Indices  # by beat, and 0 for none
    chances: Scores  # that each beat's metre is right, if the beats are


def find_pulse(evidence: Evidence, known: Known) -> Pulse:
    count = len(evidence.windows)
    if known.beats:
        times = [beat.time for beat in known.beats]
        frames = ((np.array(times) - evidence.origin) * FRAME_RATE).round().clip(0, len(evidence.sounding) - 1)
        return Pulse(times, frames.astype(np.intp), np.zeros((count, 2)), np.ones(count))
    pulses = tempo.hear_pulses(evidence)
    tempi, chances = (
        (np.full(count, known.bpm), np.ones(count)) if known.bpm else tempo.follow_tempo(pulses, known.pace)
    )
    frames = track_beats(evidence, tempi)
    frames = frames if len(frames) >= _LEAST_BEATS else frames[:0]
    recurrence = np.array([np.interp(bpm, tempo.TEMPI, row) for bpm, row in zip(tempi, pulses.recurrence, strict=True)])
    strengths, bass_shares = beat_fit(evidence, frames)
    if not known.bpm and not known.pace:  # bass that falls mostly between the beats may mark those of twice the tempo
        chances *= np.minimum(2 * bass_shares, 1)
    if not known.bpm:  # a dotted rhythm can pass for a faint, slower pulse, but the network prefers the true beats
        rivals, _ = beat_fit(evidence, track_beats(evidence, 1.5 * tempi))
        chances[(uniform_filter1d(rivals - strengths, _RIVAL_CELLS) > 0) & (recurrence < _CLEAR_RECURRENCE)] /= 2
    beat_evidence = np.column_stack([np.log(recurrence.clip(0.01)), strengths])
    times = (evidence.origin + frames / FRAME_RATE).round(3).tolist()
    return Pulse(times, frames, beat_evidence, chances)


def find_bars(evidence: Evidence, pulse: Pulse, known: Known) -> Bars:
    count = len(pulse.times)
    meters, chances = np.full(count, known.meter or 0), np.ones(count)
    if has_bars(known):
        return Bars(known.beats, meters if known.meter else _bar_lengths(known.beats), chances)
    if count < 2:
        return Bars(tuple(Beat(time, 1) for time in pulse.times), meters, chances)
    accents = bars.hear_accents(evidence, pulse.frames)
    if not known.meter:
        meters, chances = bars.find_meters(accents)
    positions = [bars.count_bars(accents.downbeat[each], meters[each.start]) for each in split_at(np.diff(meters) != 0)]
    return Bars(tuple(map(Beat, pulse.times, np.concatenate(positions).tolist())), meters, chances)


def has_bars(known: Known) -> bool:
    """Return whether the given beats come with their places in the bar."""
    return bool(known.beats) and all(beat.position for beat in known.beats)


def _bar_lengths(beats: tuple[Beat, ...]) -> Indices:
    """Return the length of each beat's bar. The last, which may be cut short, is taken to be like the one before."""
    lengths = np.zeros(len(beats), np.intp)
    start = 0
    for index, (before, beat) in enumerate(pairwise(beats), 1):
        if beat.position <= before.position:
            lengths[start:], start = before.position if before.position in METERS else 0, index
    return lengths

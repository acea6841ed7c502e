"""Find the beat of a file whose notes are shifted from its grid, or were played with no regard to it."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from intempo.data_contracts.midi.score import Floats, Score
from intempo.data_contracts.signatures import Signature
from intempo.tasks.scores.accents import accents, bar_line_evidence, heard_tempo

_TICKS_PER_QUARTER = 48_000  # so fine that no note moves when it is counted in other beats
_LEAST_ACCENTS, _LEAST_BEATS, _LEAST_BARS = 8, 4, 8
_USUAL_TEMPO = 92
_UNSET_TEMPO = 0.5  # seconds in a quarter note
_COINCIDING_BEATS = (3 / 2, 4 / 3, 3 / 4, 2 / 3)
_BETTER_FIT, _PLAINLY_STRONGER = 1.15, 2.0
_BINS = 96  # in a beat
_NEAR_BINS = 4
_LEAST_ON_A_GRID = 0.6
_OVERRULING = 1.5  # how much heavier than a written beat another place must be
_ODD_BAR_COST = 8.0
_FRAMES_PER_SECOND = 50
_TEMPO_REACH = 1.4
_COST_OF_CHANGE, _COST_OF_STRAYING = 150.0, 1.0
_SNAP_SECONDS = 0.04


def on_its_beat(score: Score) -> Score:
    """Return the score with its ticks, tempi and bars counted from the beat that is played. No note's time changes.

    A score whose notes follow its own grid is returned as it is.
    """
    if score.is_recounted or not len(score.notes):
        return score
    times, weights = accents(score)
    if len(times) < _LEAST_ACCENTS:
        return score
    written, positions = score.pulse(score.last_tick + 32 * score.ticks_per_quarter)
    numbers, bpm = np.arange(len(written)), heard_tempo(score, _USUAL_TEMPO)
    places = np.interp(score.ticks(times), written, numbers)
    heard_beat = bpm and 60 / bpm / np.median(np.diff(score.seconds(written))[places.astype(int)])
    if (shift := _shift(places, weights, heard_beat, set(score.tempi.values()) != {_UNSET_TEMPO})) is not None:
        beats = score.seconds(np.interp(numbers[:-1] + shift, numbers, written))
    else:
        beats = _followed(times, weights, 60 / bpm) if bpm else times[:0]
    beats = beats[: np.searchsorted(beats, times[-1]) + 2]
    if len(beats) < _LEAST_BEATS:
        return score
    evidence = bar_line_evidence(score, beats, times, weights)
    count, unit = score.signature_at(float(np.median(score.notes["start"])))
    if shift == 0 and count > 1 and not _has_other_bar_lines(evidence, positions[: len(beats)]):
        return score
    meter = Signature(count, unit).beats
    if count == 1 or (count, unit) == (4, 4):  # what a file says when nobody set it
        count = meter = 3 if _bars(evidence, 3)[0] > 1.1 * _bars(evidence, 4)[0] else 4
    return _recounted(score, beats, _bars(evidence, meter)[1], meter, (count // meter, unit))


def _shift(places: Floats, weights: Floats, heard_beat: float | None, has_tempo: bool) -> float | None:
    """Return how far through the written beat the played one falls, or None if it keeps to no place in it.

    The accents' `places` and the length of the beat that is heard are in written beats.
    """
    near = _weight_near(places, weights)
    on_a_grid = max(near.reshape(parts, -1).sum(axis=0).max() for parts in (3, 4))
    quantised = np.average(np.abs((places * 24 + 0.5) % 1 - 0.5) < 0.1, weights=weights)
    if max(on_a_grid, quantised) < _LEAST_ON_A_GRID:
        return None
    # At 80 BPM, every half-beat is on a sixteenth of 120 BPM. A sequenced file with a tempo just has cross-rhythms.
    for length in () if has_tempo and quantised >= _LEAST_ON_A_GRID else _COINCIDING_BEATS:
        is_heard = heard_beat and abs((np.log2(heard_beat / length) + 0.5) % 1 - 0.5) < 0.04
        if is_heard and _weight_near(places / length, weights).max() > _BETTER_FIT * near.max():
            return None
    shift = float(near.argmax() / _BINS)
    for _ in range(3):
        misses = (places - shift + 0.5) % 1 - 0.5
        close = np.abs(misses) <= (_NEAR_BINS + 1) / _BINS
        shift += float(np.average(misses[close], weights=weights[close]))
    distance = abs(shift - round(shift))
    is_syncopated = distance > 0.1 and near.max() < _OVERRULING * near[0]
    return 0.0 if distance < 0.02 or is_syncopated else shift % 1


def _weight_near(places: Floats, weights: Floats) -> Floats:
    """Return the share of the weight that is near each place in the beat."""
    shares = np.bincount((places * _BINS).round().astype(int) % _BINS, weights, _BINS) / weights.sum()
    return np.sum([np.roll(shares, bins) for bins in range(-_NEAR_BINS, _NEAR_BINS + 1)], axis=0)


def _has_other_bar_lines(evidence: Floats, positions: NDArray[np.int64]) -> bool:
    """Return whether one beat of the written bars is plainly their real start, as after an unmarked upbeat."""
    counts = np.bincount(positions)[1:]
    means = np.bincount(positions, evidence)[1:] / counts
    return bool(means[counts >= _LEAST_BARS].max(initial=-np.inf) > means[0] + _PLAINLY_STRONGER)


def _followed(times: Floats, weights: Floats, period: float) -> Floats:
    """Return the beats that fall on the heaviest accents while their tempo changes least, by dynamic programming."""
    usual = period * _FRAMES_PER_SECOND
    gaps = np.arange(round(usual / _TEMPO_REACH), round(usual * _TEMPO_REACH) + 1)
    first = times[0] - 2 * gaps[-1] / _FRAMES_PER_SECOND
    frames = ((times - first) * _FRAMES_PER_SECOND).round().astype(int)
    stress = gaussian_filter1d(np.bincount(frames, weights, frames[-1] + 2 * gaps[-1]), 1)
    level = uniform_filter1d(stress, 8 * gaps[-1])
    stress = (stress - level) / (level + 0.2 * stress.mean()) / usual * 8
    logs = np.log(gaps / usual)
    changing, columns = _COST_OF_CHANGE * (logs[:, None] - logs) ** 2, np.arange(len(gaps))
    # For a beat at each frame and each gap to the next one: the best total so far, and the gap that led there.
    totals, choices = np.zeros((len(stress), len(gaps)), np.float32), np.zeros((len(stress), len(gaps)), np.uint8)
    for start in range(gaps[-1], len(stress), gaps[0]):
        now = np.arange(start, min(start + gaps[0], len(stress)))[:, None]
        halves, thirds = stress[now - gaps // 2], stress[now - gaps // 3]
        reached = totals[now - gaps, columns] + stress[now] + 0.5 * np.maximum(halves, thirds)
        options = (reached - _COST_OF_STRAYING * logs**2)[:, None] - changing
        totals[now[:, 0]], choices[now[:, 0]] = options.max(axis=2), options.argmax(axis=2)
    frame, column = np.unravel_index(totals[-gaps[-1] :].argmax(), (gaps[-1], len(gaps)))
    path = [len(stress) - gaps[-1] + frame]
    while path[-1] >= gaps[-1]:
        column = choices[path[-1], column]
        path.append(path[-1] - gaps[column])
    beats = first + np.array(path[::-1]) / _FRAMES_PER_SECOND
    struck = times[np.interp(beats, times, np.arange(len(times))).round().astype(int)]
    return np.where(np.abs(struck - beats) < _SNAP_SECONDS, struck, beats)


def _bars(evidence: Floats, meter: int) -> tuple[float, list[int]]:
    """Return how well bars of `meter` beats fit, and the beats that start them. A bar may be odd, at a cost."""
    totals, before = evidence.tolist(), [-1] * len(evidence)
    for beat in range(meter, len(evidence)):
        total, before[beat] = max(
            (totals[beat - length] - _ODD_BAR_COST * (length != meter), beat - length)
            for length in range(1, min(beat, meter + 2) + 1)
        )
        totals[beat] += total
    starts = [max(range(len(totals))[-meter:], key=totals.__getitem__)]
    while before[starts[-1]] >= 0:
        starts.append(before[starts[-1]])
    return totals[starts[0]], starts[::-1]


def _recounted(score: Score, beats: Floats, starts: list[int], meter: int, beat: tuple[int, int]) -> Score:
    """Return the score counted in `beats`, whose bars begin at `starts`. `beat` is a fraction of a whole note."""
    gap, (parts, unit) = beats[1] - beats[0], beat
    added = -starts[0] % meter
    added += meter * max(0, int(np.ceil((beats[0] / gap - added) / meter)))  # back to a bar line before the start
    beats = np.r_[beats[0] - gap * np.arange(added, 0, -1), beats]
    length = 4 * _TICKS_PER_QUARTER * parts // unit
    tempi = dict(zip(range(0, length * len(beats), length), (np.diff(beats) * unit / parts / 4).tolist(), strict=False))
    signatures, last = {0: (meter * parts, unit)}, meter
    for start, end in pairwise([*starts, starts[-1] + meter]):
        if end - start != last:
            signatures[(start + added) * length] = ((last := end - start) * parts, unit)
    counted = replace(
        score,
        ticks_per_quarter=_TICKS_PER_QUARTER,
        tempi=tempi,
        signatures=signatures,
        opening=float(beats[0]),
        is_recounted=True,
    )
    return replace(counted, notes=counted.notes_from(score, score.notes))

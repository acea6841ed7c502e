"""Sketch a plan by rule, with no model, as MIDI or as stereo audio."""

from itertools import count, groupby
from math import ceil
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Samples
from intempo.tasks.arranging.arrangement import Arrangement, arrangement_of
from intempo.tasks.arranging.midi_file import conductor_track, midi_file, part_track
from intempo.tasks.arranging.mixing import add_stem, master, seats_of
from intempo.tasks.audio.synthesis import synthesize_stereo

__all__ = ["arrangement_of", "sketch_audio", "sketch_midi"]

_RAMP_STEP = 0.25  # beats
_FADE_SECONDS, _ENDING_FADE_SECONDS = 0.02, 0.4
_TAIL_SECONDS = 6.0  # for which a loop's last notes and their echoes ring on, over its start
_BLOCK = 1 << 20  # samples


def sketch_midi(plan: Plan, seed: int) -> bytes:
    """Return a standard MIDI file with the plan's tempo map, signatures, sections and chords, and a track a part."""
    arrangement = arrangement_of(plan, seed)
    chart, parts, gains = arrangement.chart, arrangement.parts, []
    if plan.gain_curves():
        beats = np.arange(chart.start, chart.end, _RAMP_STEP).tolist()
        levels = _gains(plan, np.array([*map(chart.seconds, beats)])).tolist()
        gains = [next(run) for _, run in groupby(zip(beats, levels, strict=True), key=lambda pair: pair[1])]
    places = count()
    tracks = [
        part_track(arrangement, part, seat, 0 if part.role == "drums" else next(places), gains)
        for part, seat in zip(parts, seats_of(parts), strict=True)
    ]
    return midi_file([conductor_track(arrangement), *tracks])


def sketch_audio(plan: Plan, seed: int, rate: int, soundfont: Path | None = None) -> NDArray[np.float32]:
    """Return the notes of `sketch_midi` as audio of shape (2, samples), exactly as long as the plan."""
    arrangement, tail = arrangement_of(plan, seed), _TAIL_SECONDS * plan.is_loop
    mix, length = _played(arrangement, plan.duration, tail, rate, soundfont), round(plan.duration * rate)
    if plan.is_loop and len(mix):
        mix[length:] *= np.linspace(1, 0, len(mix) - length, dtype=np.float32)[:, None] ** 0.5
        for start in range(length, len(mix), length):
            mix[: len(mix[start : start + length])] += mix[start : start + length]
    master(mix := mix[:length])
    audio = np.zeros((2, length), np.float32)
    audio[:, : len(mix)] = mix.T
    if not plan.is_loop:
        fade = min(length, round(rate * (_ENDING_FADE_SECONDS if arrangement.chart.ending else _FADE_SECONDS)))
        audio[:, length - fade :] *= np.linspace(1, 0, fade, dtype=np.float32)
    for start in range(0, length, _BLOCK) if plan.gain_curves() else ():
        audio[:, start : start + _BLOCK] *= _gains(plan, np.arange(start, min(start + _BLOCK, length)) / rate)
    return audio


def _played(arrangement: Arrangement, seconds: float, tail: float, rate: int, soundfont: Path | None) -> Samples:
    """Return the mix, of shape (frames, 2), with `tail` seconds after the music."""
    conductor, parts = conductor_track(arrangement, tail), arrangement.parts
    mix, played_rate = np.zeros((0, 2), np.float32), rate
    for part, seat in zip(parts, seats_of(parts), strict=True):
        # Each part is played alone, and at full volume, because the synthesiser gives only 16 bits.
        midi = midi_file([conductor, part_track(arrangement, part, seat._replace(decibels=0))])
        stem, played_rate = next(synthesize_stereo([midi], soundfont))
        mix = mix if len(mix) else np.zeros((ceil((seconds + tail) * played_rate), 2), np.float32)
        add_stem(mix, stem, 10 ** (seat.decibels / 20) * part.force**2)  # General MIDI's gain is velocity squared
        del stem  # ten minutes of it are 230 MB
    if soundfont and parts and not mix.any():
        raise InputError(f"{soundfont} makes no sound for these instruments; name a General MIDI SoundFont")
    return mix if rate == played_rate else soxr.resample(mix, played_rate, rate)


def _gains(plan: Plan, times: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.prod([np.interp(times, *curve) for curve in plan.gain_curves()], axis=0)

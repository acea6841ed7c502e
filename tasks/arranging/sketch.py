"""Sketch a plan by rule, with no model, as MIDI or as stereo audio."""

from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import below_ceiling, resampled
from intempo.tasks.arranging.arrangement import arrangement_of
from intempo.tasks.arranging.midi_file import conductor_track, midi_file, part_track
from intempo.tasks.arranging.mixing import mixed, seats_of
from intempo.tasks.audio.synthesis import synthesize_stereo

__all__ = ["arrangement_of", "sketch_audio", "sketch_midi"]

_RAMP_STEP = 0.25  # beats
_FADE_SECONDS, _ENDING_FADE_SECONDS = 0.02, 0.4


def sketch_midi(plan: Plan, seed: int) -> bytes:
    """Return a standard MIDI file with the plan's tempo map, metre, key and chord names, and a track for each part."""
    arrangement = arrangement_of(plan, seed)
    chart, gains = arrangement.chart, []
    if plan.ramp:
        beats = np.arange(chart.start, chart.end, _RAMP_STEP).tolist()
        levels = np.interp([*map(chart.seconds, beats)], *plan.ramp.corners(plan.ramp_floor, plan.duration))
        gains = list(zip(beats, levels.tolist(), strict=True))
    parts = [part_track(arrangement, index, seat, gains) for index, seat in enumerate(seats_of(arrangement.parts))]
    return midi_file([conductor_track(arrangement), *parts])


def sketch_audio(plan: Plan, seed: int, rate: int, soundfont: Path | None = None) -> NDArray[np.float32]:
    """Return the notes of `sketch_midi` as audio of shape (2, samples), exactly as long as the plan."""
    arrangement = arrangement_of(plan, seed)
    conductor, seats = conductor_track(arrangement), seats_of(arrangement.parts)
    # Each part is played alone, and at full volume, because the synthesiser gives only 16 bits.
    midis = [
        midi_file([conductor, part_track(arrangement, index, seat._replace(decibels=0))])
        for index, seat in enumerate(seats)
    ]
    stems = synthesize_stereo(midis or [midi_file([conductor])], soundfont)
    first, played_rate = next(stems)
    mix = mixed(chain([first] if midis else [], (stem for stem, _ in stems)), seats, round(plan.duration * played_rate))
    if soundfont and midis and not mix.any():
        raise InputError(f"{soundfont} makes no sound for these instruments; name a General MIDI SoundFont")

    length = round(plan.duration * rate)
    mix = resampled(mix.T, played_rate, rate).T[:length]
    audio = np.zeros((2, length), np.float32)
    audio[:, : len(mix)] = below_ceiling(mix).T
    fade = min(length, round(rate * (_ENDING_FADE_SECONDS if arrangement.chart.ending else _FADE_SECONDS)))
    audio[:, length - fade :] *= np.linspace(1, 0, fade, dtype=np.float32)
    if plan.ramp:
        audio *= np.interp(np.arange(length) / rate, *plan.ramp.corners(plan.ramp_floor, plan.duration))
    return audio

"""Spectrograms, piano rolls and loss curves, for the reports and the studio."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from intempo.data_contracts.midi.instruments import instrument_name
from intempo.data_contracts.midi.score import Score
from intempo.data_contracts.samples import Audio
from intempo.tasks.reports.axes import Tick, number_ticks

_RATE = 16_000
_WIDTH, _HEIGHT = 900, 300
_LOWEST_HERTZ, _HIGHEST_HERTZ = 55, 7040
_MOST_NOTES, _MOST_BAR_LINES = 30_000, 48


def spectrogram(audio: Audio) -> bytes:
    """Return a JPEG that runs from 55 Hz at the bottom to 7 kHz at the top, with octaves evenly spaced."""
    from PIL import Image, ImageOps

    samples = audio.at_rate(_RATE)
    frames = sliding_window_view(np.pad(samples, 512), 1024)[:: max(1, len(samples) // _WIDTH)]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(1024), 4096))
    bins = np.round(np.geomspace(_HIGHEST_HERTZ, _LOWEST_HERTZ, 224) * 4096 / _RATE).astype(int)
    decibels = 20 * np.log10(magnitudes[:, bins] + 1e-6).T
    brightness = np.clip(1 + (decibels - max(decibels.max(), -20)) / 65, 0, 1)
    picture = ImageOps.colorize(Image.fromarray((255 * brightness).astype(np.uint8)), "#05050f", "#fff3c4", "#9c2e7f")
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def frequency_ticks() -> list[Tick]:
    octaves = np.log2(_HIGHEST_HERTZ / _LOWEST_HERTZ)
    return [Tick(str(hertz), float(np.log2(hertz / _LOWEST_HERTZ) / octaves)) for hertz in (100, 300, 1000, 3000)]


def piano_roll(score: Score) -> dict[str, Any]:
    """Return each instrument's name, colour and SVG path, the ticks of the pitch axis, and the bar lines."""
    notes, seconds = score.notes[:_MOST_NOTES], max(score.duration, 1)
    lowest, highest = int(notes["pitch"].min(initial=60)) - 2, int(notes["pitch"].max(initial=72)) + 2
    row = _HEIGHT / (highest - lowest)
    parts = []
    for index, program in enumerate(sorted(score.instruments)):
        own = notes[notes["instrument"] == program]
        starts, ends = (score.seconds(own[edge]) * _WIDTH / seconds for edge in ("start", "end"))
        strokes = zip(starts, (highest - own["pitch"]) * row, np.maximum(ends - starts - 0.5, 1), strict=True)
        path = "".join(f"M{x:.1f} {y:.1f}h{length:.1f}" for x, y, length in strokes)
        parts.append((instrument_name(program), f"hsl({(205 + 137 * index) % 360} 75% 62%)", path))
    pitches = [pitch for pitch in range(0, highest, 12) if pitch > lowest]
    bars = score.seconds(score.bar_lines(score.last_tick))
    bar_step = 2 ** max(0, int(np.ceil(np.log2(max(len(bars), 1) / _MOST_BAR_LINES))))
    return {
        "seconds": seconds,
        "row": round(min(row * 0.85, 8), 1),
        "parts": parts,
        "ticks": [Tick(f"C{pitch // 12 - 1}", (pitch - lowest) / (highest - lowest)) for pitch in pitches],
        "bar_lines": bars[::bar_step].tolist(),
        "bar_step": bar_step,
        "undrawn": len(score.notes) - len(notes),
    }


def loss_curves(log: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """Return the ticks of a plot of loss against step, and the SVG points of the training and validation losses."""
    curves = {
        name: [(entry["step"], entry[name]) for entry in log if np.isfinite(entry.get(name, np.nan))]
        for name in ("loss", "validation_loss")
    }
    losses = [loss for curve in curves.values() for _, loss in curve] or [0]
    margin = 0.05 * (max(losses) - min(losses) or max(losses) or 1)
    low, high, last = min(losses) - margin, max(losses) + margin, max(log[-1]["step"], 1)
    points = {
        name: [f"{_WIDTH * step / last:.1f} {_HEIGHT * (high - loss) / (high - low):.1f}" for step, loss in curve]
        for name, curve in curves.items()
    }
    return {"steps": number_ticks(0, last, 6, least_step=1), "losses": number_ticks(low, high, 10), **points}

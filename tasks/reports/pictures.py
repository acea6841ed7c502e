"""Spectrograms, piano rolls and loss curves, for the reports and the studio."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from intempo.data_contracts.midi.instruments import instrument_name
from intempo.data_contracts.midi.score import Score
from intempo.data_contracts.samples import Audio

_RATE = 16_000
_WIDTH, _HEIGHT = 900, 300
_MOST_NOTES = 30_000


def spectrogram(audio: Audio) -> bytes:
    """Return a JPEG that runs from 55 Hz at the bottom to 7 kHz at the top, with octaves evenly spaced."""
    from PIL import Image, ImageOps

    samples = audio.at_rate(_RATE)
    frames = sliding_window_view(np.pad(samples, 512), 1024)[:: max(1, len(samples) // _WIDTH)]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(1024), 4096))
    decibels = 20 * np.log10(magnitudes[:, np.round(np.geomspace(7040, 55, 224) * 4096 / _RATE).astype(int)] + 1e-6).T
    brightness = np.clip(1 + (decibels - max(decibels.max(), -20)) / 65, 0, 1)
    picture = ImageOps.colorize(Image.fromarray((255 * brightness).astype(np.uint8)), "#05050f", "#fff3c4", "#9c2e7f")
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def piano_roll(score: Score) -> dict[str, Any]:
    """Return each instrument's name, colour and SVG path, and the height of each C on the pitch axis."""
    notes, seconds = score.notes[:_MOST_NOTES], max(score.duration, 1)
    lowest, highest = notes["pitch"].min(initial=60) - 2, notes["pitch"].max(initial=60) + 2
    row = _HEIGHT / (highest - lowest)
    parts = []
    for index, program in enumerate(sorted(score.instruments)):
        own = notes[notes["instrument"] == program]
        starts, ends = (score.seconds(own[edge]) * _WIDTH / seconds for edge in ("start", "end"))
        strokes = zip(starts, (highest - own["pitch"]) * row, np.maximum(ends - starts - 0.5, 1), strict=True)
        path = "".join(f"M{x:.1f} {y:.1f}h{length:.1f}" for x, y, length in strokes)
        parts.append((instrument_name(program), f"hsl({(205 + 137 * index) % 360} 75% 62%)", path))
    ticks = {f"C{pitch // 12 - 1}": (highest - pitch) * row for pitch in range(0, highest, 12) if pitch > lowest}
    return {"seconds": seconds, "row": round(min(row * 0.85, 8), 1), "parts": parts, "ticks": ticks}


def loss_curves(log: Sequence[Mapping[str, float]]) -> bytes:
    """Return an SVG plot of the training and validation losses against the step."""
    from matplotlib.figure import Figure

    figure, buffer = Figure((10, 4), layout="constrained"), io.BytesIO()
    axes = figure.add_subplot(xlabel="Step", ylabel="Loss")
    for name, style, label in (("loss", "-", "Training"), ("validation_loss", "o-", "Validation (averaged weights)")):
        entries = [entry for entry in log if name in entry]
        axes.plot([entry["step"] for entry in entries], [entry[name] for entry in entries], style, label=label)
    axes.locator_params("x", integer=True)
    axes.grid(alpha=0.3)
    axes.legend(loc="upper right")
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()

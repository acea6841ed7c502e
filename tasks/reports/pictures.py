"""Spectrograms and piano rolls, for the reports and the studio."""

import io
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
    """A JPEG, from 55 Hz at the bottom to 7 kHz at the top, with octaves evenly spaced."""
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
    """An SVG path for each instrument, with its name and colour."""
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
    return {"seconds": seconds, "row": round(min(row * 0.85, 8), 1), "parts": parts}

"""Audio as the bytes of a file."""

import io

import numpy as np
import soundfile

from intempo.data_contracts.samples import Samples, below_ceiling, resampled

CONTAINERS = {".wav": "WAV", ".flac": "FLAC", ".ogg": "OGG", ".mp3": "MP3"}  # the first two in 16 bits
_MP3_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_WRITE_BLOCK = 1 << 16  # the Vorbis encoder puts each block on the stack


def encode(samples: Samples, rate: int, container: str = "FLAC") -> bytes:
    """Encode mono samples, or channels by samples."""
    samples, buffer = below_ceiling(samples, 1.0), io.BytesIO()
    if container == "MP3" and rate not in _MP3_RATES:
        samples, rate = below_ceiling(resampled(samples, rate, _MP3_RATES[-1])), _MP3_RATES[-1]
    with soundfile.SoundFile(buffer, "w", rate, len(np.atleast_2d(samples)), format=container) as file:
        for start in range(0, samples.shape[-1], _WRITE_BLOCK):
            file.write(samples[..., start : start + _WRITE_BLOCK].T)
    return buffer.getvalue()

"""Audio as the bytes of a file."""

import io

import numpy as np
import soundfile
from numpy.typing import NDArray

from intempo.data_contracts.samples import Samples, below_ceiling, resampled

CONTAINERS = {".wav": "WAV", ".flac": "FLAC", ".ogg": "OGG", ".mp3": "MP3"}
LOSSY = ("OGG", "MP3")
MP3_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_WRITE_BLOCK = 1 << 16  # the Vorbis encoder puts each block on the stack


def encode(samples: Samples, rate: int, container: str = "FLAC") -> bytes:
    """Encode mono samples, or channels by samples, turned down if they would clip. WAV and FLAC get 16 bits."""
    samples = below_ceiling(samples, 1.0)
    if container == "MP3" and rate not in MP3_RATES:
        samples, rate = below_ceiling(resampled(samples, rate, MP3_RATES[-1])), MP3_RATES[-1]
    return encode_unchanged(samples, rate, container)


def encode_unchanged(
    samples: NDArray[np.floating],
    rate: int,
    container: str,
    subtype: str | None = None,
    compression: float | None = None,
) -> bytes:
    """Encode samples at their own level and rate. The subtype and the compression, from 0 to 1, are libsndfile's."""
    buffer, channels = io.BytesIO(), len(np.atleast_2d(samples))
    with soundfile.SoundFile(
        buffer, "w", rate, channels, subtype, format=container, compression_level=compression
    ) as file:
        for start in range(0, samples.shape[-1], _WRITE_BLOCK):
            file.write(samples[..., start : start + _WRITE_BLOCK].T)
    return buffer.getvalue()

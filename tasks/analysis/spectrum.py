"""The long-window spectrum that chords, key and tonality are all read from."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from intempo.data_contracts.samples import Samples

SAMPLE_RATE = 22_050
BLOCK, STEP = 16_384, 2_048
Spectra = NDArray[np.complex64]
_FRAMES_AT_ONCE = 16
_WINDOW = np.hanning(BLOCK + 1)[:-1].astype(np.float32)


def spectra(samples: Samples, step: int = STEP) -> Iterator[Spectra]:
    """Yield the spectrum of the block that starts at each step, as a Vamp host would make it, a few at a time."""
    frames = sliding_window_view(np.pad(samples, (0, BLOCK)), BLOCK)[: len(samples) : step]
    for start in range(0, len(frames), _FRAMES_AT_ONCE):
        yield fft.rfft(frames[start : start + _FRAMES_AT_ONCE] * _WINDOW)[:, : BLOCK // 2]

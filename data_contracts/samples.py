"""Audio in memory, as float32: mono samples, or where a name says so, channels by samples."""

from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

Samples = NDArray[np.float32]

PEAK_CEILING = 0.99
SILENT_PEAK = 1e-3  # -60 dBFS


class Audio(NamedTuple):
    samples: Samples
    rate: int

    @property
    def duration(self) -> float:
        return self.samples.shape[-1] / self.rate

    @property
    def is_silent(self) -> bool:
        # Half the range, not the peak, so that a constant offset is silence too.
        return not len(self.samples) or bool(np.ptp(self.samples) / 2 < SILENT_PEAK)

    def at_rate(self, rate: float) -> Samples:
        return resampled(self.samples, self.rate, rate)


def resampled(samples: Samples, rate: float, new_rate: float) -> Samples:
    return samples if rate == new_rate else np.ascontiguousarray(soxr.resample(samples.T, rate, new_rate).T)


def below_ceiling(samples: Samples, ceiling: float = PEAK_CEILING) -> Samples:
    """Turn a clip down as a whole if it would clip. Resampling and stretching both raise peaks."""
    peak = float(np.abs(samples).max(initial=0))
    return samples * np.float32(ceiling / peak) if peak > ceiling else samples

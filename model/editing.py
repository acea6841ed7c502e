"""Continue or repaint audio: what the model hears of it, and how the new sound goes in."""

from dataclasses import dataclass

import numpy as np

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.samples import Audio, Samples, resampled
from intempo.data_contracts.sources import Span
from intempo.model.splicing import splice

_MOST_CHANNELS = 8
_MATCHED_SECONDS = 10.0  # on each side


def check_audio(samples: Samples) -> None:
    if not (samples.ndim in (1, 2) and samples.size and len(np.atleast_2d(samples)) <= _MOST_CHANNELS):
        raise InputError(f"the audio must have the shape (samples,) or (channels, samples), not {samples.shape}")
    if samples.dtype.kind != "f":
        raise InputError(f"the audio must be floats, with full scale at 1, not {samples.dtype}")


@dataclass(frozen=True)
class Edit:
    original: Audio
    fresh: Span  # the range that is made anew

    def part(self, start: float, end: float) -> Audio:
        """Return the original between two times, or as much as there is, as channels by samples."""
        samples, rate = self.original
        cut = np.atleast_2d(samples)[:, max(0, round(start * rate)) : round(end * rate)]
        return Audio(cut.astype(np.float32), rate)

    def applied(self, made: Audio, time: float, is_loop: bool) -> Samples:
        """Return the original with the fresh range taken from `made`, which starts at `time`."""
        from intempo.model.matching import at_levels, level_of, with_image  # SciPy is slow to import

        (samples, rate), (start, end) = self.original, self.fresh
        before, after = self.part(start - _MATCHED_SECONDS, start), self.part(end, end + _MATCHED_SECONDS)
        if before.duration + after.duration < 1:  # with nothing around it, it matches what it replaces
            before = after = self.part(0, _MATCHED_SECONDS)
        around = Audio(np.concatenate([before.samples, after.samples], axis=1), rate)
        imaged = resampled(with_image(Audio(np.atleast_2d(made.samples), made.rate), around), made.rate, rate)
        first, count = round(start * rate), round(end * rate) - round(start * rate)
        new = np.pad(imaged, [(0, 0), (0, 8)])[:, first - round(time * rate) :][:, :count]  # resampling may round down
        new = at_levels(Audio(new, rate), level_of(Audio(before.samples[:, ::-1], rate)), level_of(after))
        result = splice(np.atleast_2d(samples), new, first, rate, is_loop)
        return result if samples.ndim == 2 else result[0]

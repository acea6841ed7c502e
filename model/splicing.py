"""Put new sound into audio that is kept."""

import numpy as np

from intempo.data_contracts.samples import Samples, below_ceiling
from intempo.data_contracts.sources import Span

_CROSSFADE_SECONDS = 0.04


def splice(original: Samples, new: Samples, fresh: Span, rate: int) -> Samples:
    """Return the original's samples, with `new` in their place inside the range `fresh`."""
    start, end, length = round(fresh.start * rate), min(round(fresh.end * rate), new.shape[-1]), original.shape[-1]
    result = np.zeros((*original.shape[:-1], max(end, length)), np.float32)
    result[..., :length] = original
    fade = round(_CROSSFADE_SECONDS * rate)
    if start + fade > length:
        start = max(0, length - fade)  # a continuation can only fade in over the original's end
    places = np.arange(start, end)
    rise = (places - start + 1) / fade if start else 1
    fall = (end - places) / fade if end < length else 1
    angle = np.minimum(np.minimum(rise, fall), 1) * np.pi / 2  # equal power, as the two have unrelated phases
    mixed = np.cos(angle) * result[..., start:end] + np.sin(angle) * below_ceiling(new[..., start:end])
    result[..., start:end] = np.clip(mixed, -1, 1)
    return result

"""How long a piece is, and which part of it is new."""

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.plan import DEFAULT_SECONDS
from intempo.data_contracts.sources import Span


def extent(
    duration: float | None, length: float | None, repaint: tuple[float, float] | None
) -> tuple[float, Span | None]:
    """Return the result's length, and the part of it that is new. `length` is that of any audio that is kept."""
    if length is None:
        if repaint:
            raise InputError("repainting needs the audio to repaint")
        return DEFAULT_SECONDS if duration is None else duration, None
    if repaint:
        if not 0 <= repaint[0] < repaint[1] <= length + 0.01:
            raise InputError(f"cannot repaint {repaint[0]:g} to {repaint[1]:g} s of audio that lasts {length:.2f} s")
        if duration is not None and abs(duration - length) > 0.01:
            raise InputError("repainting keeps the audio's length, so it takes no duration")
        return length, Span(repaint[0], min(repaint[1], length))
    duration = length + DEFAULT_SECONDS if duration is None else duration
    if duration <= length:
        raise InputError(f"the duration, {duration:g} s, must be more than the {length:.2f} s being continued")
    return duration, Span(length, duration)

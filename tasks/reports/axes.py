"""The text around a plot: the ticks of its axes, and chord names that never overprint."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from intempo.data_contracts.features import ChordSpan

_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600)
_MOST_TIME_TICKS = 9
# In pixels, as page.html has them: the least widths of a narrow and a wide plot, and of a letter of a chord's name.
_NARROW, _WIDE, _LETTER = 180, 420, 8
_USUAL_LANES = 4  # a plot with more names than these hold is made wider, and scrolls


class Tick(NamedTuple):
    label: str
    place: float  # from 0 at the start of its axis to 1 at the end


def clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"


def time_ticks(seconds: float) -> list[Tick]:
    step = next((each for each in _TIME_STEPS if seconds / each <= _MOST_TIME_TICKS), _TIME_STEPS[-1])
    return [Tick(clock(time), time / seconds) for time in range(0, int(seconds + 0.01) + 1, step)]


def number_ticks(low: float, high: float, gaps: int, least_step: float = 0) -> list[Tick]:
    """Return ticks at round numbers, with at most so many `gaps` between them."""
    least = max((high - low) / gaps, least_step)
    power = math.floor(math.log10(least))
    step = next(each * 10.0**power for each in (1, 2, 5, 10) if each * 10.0**power >= least)
    unit, suffix = (1000, "k") if step >= 1000 else (1, "")
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    values = (step * number for number in range(math.ceil(low / step), math.floor(high / step) + 1))
    return [Tick(f"{value / unit:.{decimals}f}{suffix}", (value - low) / (high - low)) for value in values]


def chord_names(chords: Sequence[ChordSpan], seconds: float) -> dict[str, Any]:
    """Return the least width of the plot, and every chord with its place and its lane in a narrow and a wide plot."""
    spans = [span for span in chords if span.start < seconds]
    starts = [span.start / seconds for span in spans]
    widths = [_LETTER * (len(str(span.chord)) + 1) for span in spans]
    least = max(_NARROW, sum(widths) // _USUAL_LANES)
    narrow, wide = (_lanes(starts, widths, max(least, each)) for each in (_NARROW, _WIDE))
    ends = [min(span.end / seconds, 1) for span in spans]
    names = list(zip((span.chord for span in spans), starts, ends, widths, narrow, wide, strict=True))
    return {"least": least, "names": names, "narrow": max(narrow, default=-1) + 1, "wide": max(wide, default=-1) + 1}


def _lanes(starts: list[float], widths: list[int], plot_width: int) -> list[int]:
    """Put each name in the first lane with room for it. One that would pass the right edge is moved back."""
    filled_to: dict[int, float] = {}
    lanes = []
    for start, width in zip(starts, widths, strict=True):
        left = min(start * plot_width, plot_width - width)
        lanes.append(next((lane for lane, end in filled_to.items() if end <= left), len(filled_to)))
        filled_to[lanes[-1]] = left + width
    return lanes

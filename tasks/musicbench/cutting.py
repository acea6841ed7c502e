"""Where a long track is cut into clips."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

# A clip that ends on a bar line is between these shares of the length that was asked for.
_SHORTEST, _LONGEST = 0.6, 1.25


def cuts(length: int, size: int, least: int, bar_lines: Sequence[int]) -> list[tuple[int, int]]:
    """Return the first sample and the length of each clip: about `size`, at least `least`, and on the bar lines.

    The clips cover the track, except for a pickup shorter than `least`. A track that fits one clip stays whole.
    """
    if length < size + least:
        return [(0, length)]
    lines = [line for line in bar_lines if line <= length - least]
    start = lines[0] if lines and lines[0] < least else 0
    on_the_bars, clips = set(lines), []
    while start < length:
        is_on_a_bar = start in on_the_bars
        earliest = start + (max(least, round(_SHORTEST * size)) if is_on_a_bar else least)
        near = lines[bisect_left(lines, earliest) : bisect_right(lines, start + _LONGEST * size)]
        if near and not is_on_a_bar:
            end = near[0]  # so that the next clip is on the bars
        elif length - start < size + least:
            end = length
        else:
            end = min(near, key=lambda line: abs(line - start - size), default=start + size)
        clips.append((start, end - start))
        start = end
    return clips

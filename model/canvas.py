"""The frames that are denoised for a piece, and the windows that the denoiser sees them through."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from math import ceil, floor
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from intempo.data_contracts.model_configs import FRAME_RATE
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.sources import Span
from intempo.model.windows import window_starts

_DECODED_MARGIN = FRAME_RATE  # a codec is less sure of the frames at its edges
_LOOP_MARGIN = 3 * FRAME_RATE


class Window(NamedTuple):
    start: int  # on the canvas
    section: int  # the one whose text it reads
    decides: NDArray[np.bool_]  # for each of its frames, whether its prediction counts there


@dataclass(frozen=True)
class Canvas:
    """Frames are numbered from the start of the plan, so a loop's margin before its start is negative."""

    denoised: range
    decoded: range
    period: int | None = None  # of a loop: frames this far apart share one latent

    @classmethod
    def of_frames(cls, count: int) -> Self:
        return cls(range(count), range(count))

    @classmethod
    def of_piece(cls, plan: Plan) -> Self:
        if not plan.is_loop:
            return cls.of_frames(ceil(plan.duration * FRAME_RATE))
        period = round(plan.duration * FRAME_RATE)
        denoised, decoded = (range(-margin, period + margin) for margin in (_LOOP_MARGIN, _DECODED_MARGIN))
        return cls(denoised, decoded, period)

    @classmethod
    def of_edit(cls, plan: Plan, fresh: Span, context: int) -> Self:
        """Cover the fresh range, and `context` frames on each side where the piece has them."""
        first, last = floor(fresh.start * FRAME_RATE), ceil(fresh.end * FRAME_RATE)
        total, margins = ceil(plan.duration * FRAME_RATE), (context, _DECODED_MARGIN)
        denoised, decoded = (range(max(0, first - margin), min(total, last + margin)) for margin in margins)
        return cls(denoised, decoded)

    def at_least(self, frames: int) -> Self:
        start, stop = self.denoised.start, self.denoised.stop
        return replace(self, denoised=range(start, max(stop, start + frames)))

    def span(self, plan: Plan) -> Span:
        """Return the times that are denoised, as far as the music lasts, which a loop does for ever."""
        start, end = self.denoised.start / FRAME_RATE, self.denoised.stop / FRAME_RATE
        return Span(start, end if self.period else min(end, plan.duration))

    @property
    def latent_frames(self) -> NDArray[np.int64]:
        """The frame that each latent is for."""
        return np.array(range(self.period) if self.period else self.denoised)

    def latents_of(self, frames: range) -> NDArray[np.int64]:
        """Return which latent each of these frames has."""
        return np.array(frames) % self.period if self.period else np.array(frames) - self.denoised.start

    def sections_of(self, plan: Plan, frames: range) -> NDArray[np.int64]:
        """Return which section each of these frames is in. A plan with no sections counts as one."""
        starts = [round(section.start * FRAME_RATE) for section in plan.sections[1:]]
        return np.searchsorted(starts, self.latent_frames[self.latents_of(frames)], side="right")

    def windows(self, sections: NDArray[np.int64], size: int, are_whole: bool) -> Iterator[Window]:
        """Cover the denoised frames, given the section that each reads, with windows of up to `size` frames."""
        total = len(sections)
        if total <= size:
            yield from (Window(0, int(each), sections == each) for each in np.unique(sections))
            return
        for section, run in groupby(range(total), key=sections.__getitem__):
            own = list(run)
            low, high = max(0, own[0] - size // 8), min(total, own[-1] + 1 + size // 8)
            if are_whole and high - low < size:
                low = min(max(0, (low + high - size) // 2), total - size)
                high = low + size
            length = min(size, high - low)
            for start in window_starts(high - low, length, size // 4):
                places = low + start + np.arange(length)
                yield Window(low + start, int(section), (own[0] <= places) & (places <= own[-1]))

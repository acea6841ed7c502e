"""How long a piece is, and which part of it is new."""

from dataclasses import dataclass
from math import floor

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.plan import MAX_SECONDS, Plan
from intempo.data_contracts.sources import Span
from intempo.model.excerpts import excerpt, put_back
from intempo.model.planning.options import Options
from intempo.model.planning.planner import Predictors, make_plan

_SHORTEST_FRESH_SECONDS = 0.05
_SLACK_SECONDS = 0.01  # a length is shown, and so typed, to a hundredth


@dataclass(frozen=True)
class Extent:
    duration: float | None = None  # of the result, if it was given
    kept: float | None = None  # the length of any audio to continue or repaint
    repaint: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.repaint and self.kept is None:
            raise InputError("repainting needs the audio to repaint")

    def plan(
        self, prompt: str, options: Options, reference: Features | Plan | None, predictors: Predictors | None = None
    ) -> Plan:
        """Plan the piece. A continuation with no duration adds as much as the prompt would make on its own."""
        duration = self.duration
        if self.kept is None:
            return make_plan(prompt, duration, options, reference, None, predictors)
        if options.loop:
            raise InputError("a loop is made whole, so it takes no audio; a loop that is repainted stays a loop")
        if self.repaint:
            if options.bar_count:
                raise InputError("repainting keeps the audio's length, so it takes no count of bars")
            self.fresh(self.kept if duration is None else duration)
            duration = self.kept
        elif duration is not None and options.bar_count:
            raise InputError("give the whole duration, or the bars to add, but not both")
        elif duration is None:
            duration = self.kept + make_plan(prompt, None, options, reference).duration
        fresh = self.fresh(duration)
        if not fresh or duration <= MAX_SECONDS:
            return make_plan(prompt, duration, options, reference, fresh, predictors)

        # A file may be longer than any piece that can be planned, so only the part around the range is.
        if fresh.end - fresh.start > MAX_SECONDS:
            raise InputError(f"the new part may last {MAX_SECONDS:g} s, not {fresh.end - fresh.start:g}")
        margin = floor((MAX_SECONDS - (fresh.end - fresh.start)) / 4)
        start, end = max(0.0, fresh.start - margin), min(duration, fresh.end + margin)
        whole = reference if isinstance(reference, Plan) else Plan("", self.kept, reference or Features())
        near = excerpt(whole, Span(start, min(end, self.kept)))
        lent, fresh = near if whole is reference else near.features, Span(fresh.start - start, fresh.end - start)
        return put_back(
            make_plan(prompt, end - start, options, lent, fresh, predictors), start, whole.features, duration
        )

    def fresh(self, duration: float) -> Span | None:
        """Return the new range of a result that lasts `duration`, or None if no audio is kept."""
        kept = self.kept
        if kept is None:
            return None
        if self.repaint:
            start, end = self.repaint
            if not 0 <= start < end <= kept + _SLACK_SECONDS:
                raise InputError(f"cannot repaint {start:g} to {end:g} s of audio that lasts {kept:.2f} s")
            if abs(duration - kept) > _SLACK_SECONDS:
                raise InputError("repainting keeps the audio's length, so it takes no duration")
            fresh = Span(start, min(end, kept))
        elif duration <= kept:
            raise InputError(f"the duration, {duration:g} s, must be more than the {kept:.2f} s being continued")
        else:
            fresh = Span(kept, duration)
        if fresh.end - fresh.start < _SHORTEST_FRESH_SECONDS:
            raise InputError(f"the new part must last at least {_SHORTEST_FRESH_SECONDS:g} s")
        return fresh

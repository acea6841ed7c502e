"""Scores of clips, and their summaries."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import sqrt
from statistics import fmean

from intempo.data_contracts.features import ChordSpan, Features
from intempo.data_contracts.prompts.stated import read_controls
from intempo.tasks.evaluation.cases import Take
from intempo.tasks.evaluation.control import PAPER_METRICS, TIMED_METRICS, Scores, control_scores

Z_95 = 1.96


@dataclass(frozen=True)
class Estimate:
    """A score with its 95% interval, or the reason that there is none."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    clips: int = 0
    model: str | None = None  # the embedding or classifier that it was measured with
    missing: str | None = None


@dataclass(frozen=True)
class ScoredTake:
    take: Take
    asked: Features
    heard: Features
    scores: Scores

    @property
    def overall(self) -> float | None:
        """Return the mean of the paper's metrics that apply."""
        known = [score for name in PAPER_METRICS if (score := self.scores[name]) is not None]
        return fmean(known) if known else None


@dataclass
class SystemResult:
    name: str
    takes: list[ScoredTake]  # as the paper's listener hears them
    default_takes: list[ScoredTake]  # as the default recipe's does
    quality: dict[str, Estimate] = field(default_factory=dict)
    predictors: dict[str, Estimate] = field(default_factory=dict)
    copies: list[str] | None = None  # the ids of takes that copy training audio, where that can be checked

    @property
    def control(self) -> dict[str, Estimate]:
        return summarise([each.scores for each in self.takes])

    @property
    def default_control(self) -> dict[str, Estimate]:
        return summarise([each.scores for each in self.default_takes])


def score_take(take: Take, heard: Features) -> ScoredTake:
    """Score a take on what its prompt states, and on the timing of its beats and chords where that is known."""
    stated = read_controls(take.prompt)
    chords = tuple(ChordSpan(index, index + 1, chord) for index, chord in enumerate(stated.chords))
    asked = Features(stated.tempo, stated.meter, stated.key, chords=chords)
    timed = control_scores(take.timing or Features(), heard)
    applies = {"beat_F": asked.bpm, "downbeat_F": asked.bpm and asked.meter, "chord_accuracy": chords}
    scores = control_scores(asked, heard) | {name: timed[name] if applies[name] else None for name in TIMED_METRICS}
    return ScoredTake(take, asked, heard, scores)


def summarise(scores: Sequence[Scores]) -> dict[str, Estimate]:
    names = scores[0] if scores else ()
    return {name: percentage([score for each in scores if (score := each[name]) is not None]) for name in names}


def percentage(scores: Sequence[float]) -> Estimate:
    """Return the mean score with Wilson's interval, which holds at 0 and 100 and is wide for scores between.

    SciPy's takes only whole counts, and these scores may be fractions.
    """
    if not scores:
        return Estimate(missing="no clip has this to follow")
    share, spread = fmean(scores) / 100, Z_95**2 / len(scores)
    centre = (share + spread / 2) / (1 + spread)
    margin = sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return Estimate(100 * share, max(0.0, 100 * (centre - margin)), min(100.0, 100 * (centre + margin)), len(scores))

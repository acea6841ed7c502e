"""Group bars into passages and phrases: the plan's sections, or else verses, choruses and a bridge of our own."""

import re
from bisect import bisect_right
from itertools import cycle, groupby
from typing import Literal, NamedTuple

from intempo.data_contracts.plan import Plan
from intempo.model.planning.form import kind_of_section
from intempo.tasks.arranging.chart import Bar, Chart

Manner = Literal["intro", "verse", "chorus", "bridge"]

_PHRASE_BARS = 4
_USUAL_FORM: tuple[Manner, ...] = ("verse", "chorus", "verse", "chorus", "bridge", "chorus")
_FEWEST_PHRASES_WITH_AN_INTRO = 8
_FEWEST_BARS_WITH_A_TURNAROUND = 8
# By a section's name. Any other is played as a verse.
_MANNERS: dict[Manner, str] = {
    "intro": r"\bintro|count[ -]in",
    "chorus": r"(?<!pre)(?<!pre )(?:chorus|refrain|hook|drop)|climax|finale",
    "bridge": r"bridge|middle|break|interlude|outro|coda|ending",
}


class Phrase(NamedTuple):
    bars: tuple[Bar, ...]
    manner: Manner
    closes: bool  # phrases pair up: one that asks, and one that closes
    theme: str  # phrases of one theme share a motif

    @property
    def start(self) -> int:
        return self.bars[0].start

    @property
    def end(self) -> int:
        return self.bars[-1].start + self.bars[-1].beats


class Passage(NamedTuple):
    """Bars that one band plays in one style and one time signature."""

    chart: Chart
    phrases: list[Phrase]
    description: str  # of these bars alone
    is_framed: bool  # it starts with a cymbal, and a fill leads on from it


def passages_of(plan: Plan, chart: Chart) -> list[Passage]:
    starts = [chart.beat(section.start) for section in plan.sections]
    passages = []
    for (count, _), run in groupby(
        chart.bars, lambda bar: (bisect_right(starts, max(bar.start, 0) + 0.5), bar.signature)
    ):
        bars = tuple(run)
        if plan.sections:
            section = plan.sections[max(count - 1, 0)]
            first = section if section.repeats is None else plan.sections[section.repeats]
            phrases = _section_phrases(bars, kind_of_section(first.name))
            passages.append(Passage(chart.of_bars(bars), phrases, section.description, len(bars) > 1))
        else:
            is_framed = plan.is_loop and len(bars) >= _FEWEST_BARS_WITH_A_TURNAROUND
            phrases = _usual_phrases(bars, may_have_an_intro=not (plan.is_loop or passages))
            passages.append(Passage(chart.of_bars(bars), phrases, "", is_framed))
    return passages


def _section_phrases(bars: tuple[Bar, ...], kind: str) -> list[Phrase]:
    manner: Manner = next((manner for manner, words in _MANNERS.items() if re.search(words, kind)), "verse")
    return [
        Phrase(bars[first : first + _PHRASE_BARS], manner, index % 2 == 1 or first + _PHRASE_BARS >= len(bars), kind)
        for index, first in enumerate(range(0, len(bars), _PHRASE_BARS))
    ]


def _usual_phrases(bars: tuple[Bar, ...], may_have_an_intro: bool) -> list[Phrase]:
    """Return the phrases in order. A first bar that is not whole is an intro, and so is a long piece's first phrase."""
    lead_in = int(bars[0].start < 0 and len(bars) > 1)
    lead_in += _PHRASE_BARS * (may_have_an_intro and len(bars) >= _PHRASE_BARS * _FEWEST_PHRASES_WITH_AN_INTRO)
    roles = cycle([(manner, closes, manner) for manner in _USUAL_FORM for closes in (False, True)])
    return [
        *([Phrase(bars[:lead_in], "intro", True, "intro")] if lead_in else []),
        *(
            Phrase(bars[first : first + _PHRASE_BARS], *next(roles))
            for first in range(lead_in, len(bars), _PHRASE_BARS)
        ),
    ]

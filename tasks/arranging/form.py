"""Group bars into phrases, and phrases into verses, choruses and a bridge."""

from itertools import cycle
from typing import Literal, NamedTuple

from intempo.tasks.arranging.chart import Bar, Chart

Section = Literal["intro", "verse", "chorus", "bridge"]

_PHRASE_BARS = 4
_SECTIONS: tuple[Section, ...] = ("verse", "chorus", "verse", "chorus", "bridge", "chorus")
_FEWEST_PHRASES_WITH_AN_INTRO = 8


class Phrase(NamedTuple):
    bars: tuple[Bar, ...]
    section: Section
    closes: bool  # a section is two phrases: one that asks, and one that closes

    @property
    def start(self) -> int:
        return self.bars[0].start

    @property
    def end(self) -> int:
        return self.bars[-1].start + self.bars[-1].beats


def phrases_of(chart: Chart) -> list[Phrase]:
    """Return the phrases in order. A first bar that is not whole is an intro, and so is a long piece's first phrase."""
    bars = chart.bars
    lead_in = int(bars[0].start < 0 and len(bars) > 1)
    lead_in += _PHRASE_BARS * (len(bars) >= _PHRASE_BARS * _FEWEST_PHRASES_WITH_AN_INTRO)
    roles = cycle([(section, closes) for section in _SECTIONS for closes in (False, True)])
    return [
        *([Phrase(bars[:lead_in], "intro", True)] if lead_in else []),
        *(
            Phrase(bars[first : first + _PHRASE_BARS], *next(roles))
            for first in range(lead_in, len(bars), _PHRASE_BARS)
        ),
    ]

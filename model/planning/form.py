"""Give each of a song's sections its bars."""

import re
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.plan import MAX_SECONDS, Marking
from intempo.data_contracts.prompts.asked import Section

MOST_BARS = 1500  # more than the longest piece has, at the fastest tempo in the shortest bars
_USUAL_BARS = 8  # and half as many for an intro or an outro
_OPENING = re.compile(r"\b(?:intro\w*|prelude|opening|count[ -]in)\b", re.IGNORECASE)
_CLOSING = re.compile(r"\b(?:outro|coda|ending|end|finale|tag)\b", re.IGNORECASE)


class Placed(NamedTuple):
    """One time through a section."""

    section: Section
    origin: int  # the index, in the request, of the section that this one is or returns to
    first: int  # how many bars come before it
    bars: int

    @property
    def end(self) -> int:
        return self.first + self.bars


def place_sections(sections: Sequence[Section], opening: Marking, total: int | None = None) -> list[Placed]:
    """Lay the sections end to end, to last `total` bars if they can.

    A song that is shorter goes round again, without its intro and before its outro. In one that is longer, the
    sections of no stated length give way, and the rest run over.
    """
    lengths = [_stated_bars(section, opening) for section in sections]
    if sum(section.repeats * (bars or 1) for section, bars in zip(sections, lengths, strict=True)) > MOST_BARS:
        raise InputError(f"the song lasts more than {MAX_SECONDS:g} s, which is the most; give it fewer bars")
    order = [index for index, section in enumerate(sections) for _ in range(section.repeats)]
    is_edge = [bool(_OPENING.search(section.name) or _CLOSING.search(section.name)) for section in sections]
    for most in (_USUAL_BARS, _USUAL_BARS // 2, 2, 1):
        plays = [(index, lengths[index] or (max(most // 2, 1) if is_edge[index] else most)) for index in order]
        spare = 0 if total is None else total - sum(bars for _, bars in plays)
        if spare >= 0:
            break
    body = [play for play in plays if not is_edge[play[0]]] or plays[:1]
    if most < _USUAL_BARS and spare > 0:  # the last section that gave way takes back what it can
        place = max((not is_edge[index], place) for place, (index, _) in enumerate(plays) if not lengths[index])[1]
        plays[place], spare = (plays[place][0], plays[place][1] + spare), 0
    last = len(plays)
    while last > 1 and _CLOSING.search(sections[plays[last - 1][0]].name):
        last -= 1
    for index, bars in cycle(body):
        if 0 < 2 * spare < bars:  # too little to be a section
            plays[last - 1], spare = (plays[last - 1][0], plays[last - 1][1] + spare), 0
        if spare <= 0:
            break
        plays.insert(last, (index, min(bars, spare)))
        last, spare = last + 1, spare - bars
    placed: list[Placed] = []
    for index, bars in plays:
        section = sections[index]
        origin = index if section.returns_to is None else section.returns_to
        placed.append(Placed(section, origin, placed[-1].end if placed else 0, bars))
    return placed


def _stated_bars(section: Section, opening: Marking) -> int | None:
    bars, written = section.bars, len(section.chords_by_bar)
    if section.seconds and not bars:
        bar_seconds = (section.signature or opening.signature).beats * 60 / (section.bpm or opening.bpm)
        bars = max(1, round(section.seconds / bar_seconds))
    if bars and bars < written:
        raise InputError(f"{section.name!r} has {written} bars of chords, which do not fit in its {bars} bars")
    return bars or written or None


def kind_of_section(name: str) -> str:
    """Return a section's name without its number: the verse, for Verse 2."""
    return re.sub(r"[\W\d]+", " ", name.lower()).strip() or name

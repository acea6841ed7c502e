"""Sentences that say how often a song, or one of its sections, is played."""

import re
from typing import NamedTuple

from intempo.data_contracts.prompts.mention import apply_edits
from intempo.data_contracts.prompts.negation import is_negated
from intempo.data_contracts.prompts.strict.bars import read_times
from intempo.data_contracts.prompts.strict.chord_tokens import TIMES
from intempo.data_contracts.prompts.strict.headings import NAME, family
from intempo.data_contracts.prompts.strict.wordings import PHRASE_END

_WHOLE = r"(?:everything|it all|all(?: of it)?|the (?:whole|entire) (?:song|thing|form|piece|chart))"
_REPLAY = re.compile(
    rf"\b(?:repeat {_WHOLE}(?: (?P<repeats>{TIMES}))?"
    rf"|play (?:{_WHOLE}|(?:the|each|every) (?P<name>{NAME})) (?P<plays>{TIMES})){PHRASE_END}\.?"
    r"|(?:(?<=\n)|(?<=\. ))repeat\.?$",
    re.IGNORECASE,
)


class Replays(NamedTuple):
    whole: int
    sections: dict[str, int]  # by family


def without_replays(text: str) -> tuple[str, Replays]:
    """Return the text without "repeat everything" or "play the chorus twice", and what they ask for."""
    matches = [match for match in _REPLAY.finditer(text) if not is_negated(text, match.start())]
    counts = {family(each["name"] or ""): read_times(each["repeats"] or each["plays"] or "twice") for each in matches}
    return apply_edits(text, ((*match.span(), "") for match in matches)), Replays(counts.pop("", 1), counts)

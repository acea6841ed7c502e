"""Crescendos and decrescendos in prose."""

import re

from intempo.data_contracts.augmentation import Ramp
from intempo.data_contracts.prompts.negation import is_negated

_LEVEL = r"(?:volume|loudness)"
_GAP = r"(?: \w+){0,3}? "
_UP = r"(?:increas|ris|rais|build|grow|swell|amplif)\w*"
_DOWN = r"(?:decreas|lower|reduc|fall|drop|diminish|fad|declin)\w*"
_BECOMES = r"(?:get|grow|becom)\w*(?: \w+ly)?"
RAMP = re.compile(
    rf"\b(?:(?P<up>crescendos?|fad(?:es?|ing)[ -]?in|{_UP}{_GAP}{_LEVEL}|{_LEVEL}{_GAP}{_UP}|{_BECOMES} louder)"
    rf"|de-?crescendos?|diminuendo|fad(?:es?|ing)[ -]?(?:out|away)|{_DOWN}(?: \w+ly)?(?: in| the| its)+ {_LEVEL}"
    rf"|(?:decreasing|diminishing) {_LEVEL}|{_LEVEL}{_GAP}{_DOWN}|{_BECOMES} (?:quieter|softer))\b",
    re.IGNORECASE,
)
_SECONDS = r"(\d{1,6}(?:\.\d+)?)(?:[ -]?(?:secs?|seconds?)| s|(?<!\d0)s|(?<!the \d0)(?<!\d\d\d0)s)\b"  # not "the 80s"
_UNTIL = re.compile(
    rf"\b(?:until|till|to|first|over|within|peak\w* at|for)(?: the| around| about)? {_SECONDS}", re.IGNORECASE
)
_FROM = re.compile(
    rf"\b(?:from|(?<!peaks )at|after)(?: the| around| about)? (?:{_SECONDS}|seconds? (\d+(?:\.\d+)?))",
    re.IGNORECASE,
)
_LAST = re.compile(rf"\b(?:last|final) {_SECONDS}|\b(?:at|towards?|near) the end\b", re.IGNORECASE)
_DECLINED = re.compile(r"(?: ?[:=] ?(?:none|no|off)| (?:is )?not (?:needed|wanted|required))(?! \w)\b", re.IGNORECASE)
_ENDING_SECONDS = 3.0
_SENTENCES = re.compile(r"(?<=[.!?])\s+")


def find_ramps(text: str) -> list[Ramp]:
    """Return each crescendo and decrescendo, timed by its sentence, or else over the whole clip.

    A start that is counted from the end is negative.
    """
    ramps = []
    for sentence in _SENTENCES.split(text):
        if matches := [
            match
            for match in RAMP.finditer(sentence)
            if not (is_negated(sentence, match.start()) or _DECLINED.match(sentence, match.end()))
        ]:
            since, until = _FROM.search(sentence), _UNTIL.search(sentence)
            start = float(since[1] or since[2]) if since else 0.0
            end = float(until[1]) if until and float(until[1]) > start else None
            if last := _LAST.search(sentence):
                start, end = -float(last[1] or _ENDING_SECONDS), None
            ramps += [Ramp(bool(match["up"]), start, end) for match in matches]
    return ramps

"""What a text rules out: "not in 3/4", "without a fade-out"."""

import re

_NEGATION = (
    r"(?:\b(?:no|not|non|never|nothing|without|avoid(?:ing)?|neither|nor|except|instead of|rather than|other than"
    r"|any\w* (?:\w+ )?but|dont|skip)|n['’]t|\bw/o)[ -]"
)
_FILLER = (
    r"(?:(?:in|at|an?|the|any|of|to|it|be|do|use|using|play(?:ed)?|want|need|have|add|let|make|sound|go|put|write|end"
    r"|ending"
    r"|with|key|tempo|too|very|so|really|usual|final|gradual|slow|long|sudden|big|kind|sort) ){0,5}"
)
_BEFORE = re.compile(rf"{_NEGATION}(?:{_FILLER}(?:[\w/#-]+ ){{1,2}}n?or )?{_FILLER}$", re.IGNORECASE)
_WORD = re.compile(rf"{_NEGATION}{_FILLER}[\w/#-]+(?: n?or {_FILLER}[\w/#-]+)?", re.IGNORECASE)
_REACH = 60  # characters


def is_negated(text: str, position: int) -> bool:
    """Return whether the words before `position` rule out what starts there."""
    return _BEFORE.search(text, max(0, position - _REACH), position) is not None


def affirmed(text: str) -> str:
    """Return the text without the words that it rules out, so that "not sad" does not count as sad."""
    return _WORD.sub("", text)

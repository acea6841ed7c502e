"""The filter stage: find the captions that say their recording sounds poor. Those sources get no variants."""

import re
from dataclasses import replace

from intempo.data_contracts.settings.build import Recipe
from intempo.data_contracts.sources import Source

_POOR = (
    r"low(?:e(?:r|st))?|poor(?:e(?:r|st))?|bad|wors[et]|inferior|mediocre|sub-?(?:standard|par)|terrible|awful"
    r"|horrible|lousy|amateur(?:ish)?|deteriorat\w+|degraded|below[ -]average"
)
_GOOD = r"high(?:est)?|good|great|best|professional|excellent|clear"
_VERDICT = rf"(?:(?P<poor>{_POOR})|{_GOOD})\b"
_NOT = r"(?P<negated>(?:\bnot|n['’]t|\bnever|\bno|\bwithout|\bfar from) )?"
_FILLER = (
    r"(?:(?:an?|the|of|in|have|be|sound|very|quite|pretty|rather|somewhat|bit|that|so|too|at all|overall|\w+ly) ){0,4}"
)
_SOUND = r"(?:audio|sound|recording|sample|production)"
_QUALITY = r"(?:quality|fidelity)\b"
_JUDGEMENTS = (
    # "Poor audio quality", "not the best quality"
    re.compile(rf"{_NOT}{_FILLER}\b{_VERDICT}(?:[ -](?:in|{_SOUND}))*[ -]{_QUALITY}"),
    # "The quality of the recording is quite low", "the quality isn't good"; not "high quality low strings"
    re.compile(
        rf"\b{_QUALITY}(?: of(?: [\w'’-]+){{1,5}}?)?(?:,? (?:however|overall|here),?)?(?::| is| was| seems| sounds)"
        rf" ?{_FILLER}{_NOT}{_FILLER}{_VERDICT}",
    ),
    # "Muffled" is a fault only of the recording: a voice may have a muffled quality.
    re.compile(
        rf"{_SOUND}[ -]quality is {_FILLER}(?P<poor>muffled|muted|muddy|harsh|noisy|distorted)(?P<negated>)",
    ),
)


def is_low_quality(caption: str, recipe: Recipe) -> bool:
    """Return whether a caption calls its recording poor. For the paper, any mention of quality does."""
    text = caption.lower()
    if "quality" not in text and "fidelity" not in text:
        return False
    if recipe == "paper":
        return any(words in text for words in ("quality", "low fidelity", "low-fidelity"))
    # The patterns are slow, and none crosses a full stop.
    sentences = (" ".join(each.split()) for each in text.split(".") if "quality" in each or "fidelity" in each)
    matches = (match for sentence in sentences for pattern in _JUDGEMENTS for match in pattern.finditer(sentence))
    return any(bool(match["poor"]) != bool(match["negated"]) for match in matches)


def filter_sources(sources: list[Source], recipe: Recipe) -> list[Source]:
    """Mark the sources that are low quality, which are never augmented and make up half of the test set."""
    return [replace(each, low_quality=True) if is_low_quality(each.caption, recipe) else each for each in sources]

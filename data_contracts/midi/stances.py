"""What a prompt says to do with each instrument that it names, read from the words around the name."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise

Place = tuple[int, int]  # of a name in a text


class Stance(Enum):
    NAMED = auto()  # "sad piano"
    ADDED = auto()  # "add a piano", "a second piano"
    REWRITTEN = auto()  # "replace the piano"
    POINTED_AT = auto()  # "for my piano"
    KEPT = auto()  # "keep the piano", "under my piano"
    SPARED = auto()  # "except the piano", "don't add a piano"
    UNWANTED = auto()  # "without piano"


_OWN = r"(?:my|our|the|this|that|these|those|its|their|existing|original|current)"
_NOT = r"(?:not|never|(?:do|does|should|must|ca|wo)n['’]?t|no need (?:to|for))"
_CHANGE = r"(?:touch|chang|replac|alter|modif|rewrit|edit|remov|delet|overwrit|los|redo|regenerat|mess)\w*(?: with)?"
_SWAP = r"(?:replac|swap|chang|turn|switch|exchang|convert)\w*"
_BREAKS = (
    r"(?:and|but|or|with|while|then|just|only|plus|for|to|on|in|by|over|under|add|so|except|use|is|are|it|too|very"
    r"|featuring|using|which|age|wave)"
)
_ADJECTIVES = rf"(?:(?!{_BREAKS}\b)[\w'’-]+ ){{0,3}}"
# Of those that reach up to the name, the one that starts first decides.
_CUES = {
    rf"(?:{_NOT}|without)(?: want(?: you)? to| ever)? {_CHANGE}|no changes? (?:to|in)": Stance.KEPT,
    rf"(?:{_NOT}|without)(?: want to)? add\w*|no (?:new|more|extra|second|other|additional)": Stance.SPARED,
    rf"{_NOT} (?:want |need )?another|not(?= {_OWN} )|except(?: for)?|apart from|other than|besides": Stance.SPARED,
    r"(?:everything|anything|all|\w+ (?:parts?|instruments?|tracks?)) but": Stance.SPARED,
    rf"{_NOT}(?: want to)?(?: use| include| want| need| have| play| put(?: in)?| keep| bring in| write)?"
    r"|no|neither|nor|zero|without|w/o|sans|minus|instead of|in place of|rather than|free (?:of|from)|get rid of"
    r"|(?:avoid|exclud|omit|remov|delet|lack)\w*|drop|skip|lose|ditch|mute|(?:leav|tak|cut)\w* (?:out|away)": (
        Stance.UNWANTED
    ),
    r"keep(?:s|ing)?|leav(?:e|ing)|preserv\w+|retain\w*|maintain\w*|existing"
    r"|(?:under|underneath|beneath|below|over|above|behind|around|against|alongside|on top of|accompan\w+|support\w*"
    rf"|back(?:s|ing)?|follow\w*|fit\w*|match\w*|suit\w*|complement\w*|based)(?: with| to| for| on| up)?(?= {_OWN} )": (
        Stance.KEPT
    ),
    r"add(?:s|ing)?(?: in| only| just)?|another|a second|extra|additional|one more|bring in|layer": Stance.ADDED,
    rf"{_CHANGE}|{_SWAP}|new|different|fresh|fix|vary|improve|recompose": Stance.REWRITTEN,
    rf"(?:to|for|with|on|onto|in|of)(?= {_OWN} )": Stance.POINTED_AT,
}
_BEFORE = [(re.compile(rf"\b(?:{cue}):? {_ADJECTIVES}$"), stance) for cue, stance in _CUES.items()]
_PART = r"(?: (?:part|line|track|piece|section|note|chord|pattern|solo|melody|riff)s?)?"
_SAME = r"(?:untouched|unchanged|intact|as (?:it is|they are|is|written|played)|the same|the way (?:it is|they are))"
_AFTER = [
    (re.compile(r"[ -]?free\b(?![ -]?\w*(?:jazz|form|improv|time))|-?less\b"), Stance.UNWANTED),
    (re.compile(rf"{_PART} (?:(?:is |are )?not|isn['’]t|aren['’]t) (?:needed|wanted|allowed)"), Stance.UNWANTED),
    (
        re.compile(
            rf"{_PART} (?:(?:should |must |can |to )?(?:stays?|remains?)\b(?: {_SAME}|(?= *(?:[.,;!]|and|but|$)))"
            rf"|(?:(?:is|are|left|kept|exactly) )*{_SAME}|(?:is|are) (?:fine|good|kept|ok|okay|perfect)\b"
            rf"|(?:should|must)(?: not|n['’]t) (?:be )?{_CHANGE})"
        ),
        Stance.KEPT,
    ),
]
_TAKEN_OUT = re.compile(rf"\b(?:leave|take|cut|keep) {_ADJECTIVES}$"), re.compile(rf"{_PART} out\b(?! front)")
_SWAPPED = (
    re.compile(rf"\b{_SWAP}(?: out)? {_ADJECTIVES}$"),
    re.compile(rf"{_PART} (?:with|by|for|to|into) {_ADJECTIVES}"),
)
_JOIN = re.compile(rf"{_PART}(?: ?[,/&] ?|,? (?P<word>and|or|nor) )(?P<article>an? )?{_ADJECTIVES}")
_ARTICLE = re.compile(rf"\ban? {_ADJECTIVES}$")
_NO = re.compile(rf"\b(?:no|not) {_ADJECTIVES}$")
_NEAR = 80  # characters


def read_stances(text: str, places: Sequence[Place]) -> list[Stance]:
    """Return the stance on each name in a text, which is in lower case with single spaces."""
    edges = [0, *(edge for place in places for edge in place), len(text)]
    gaps = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    stances = [_own_stance(before[-_NEAR:], after[:_NEAR]) for before, after in pairwise(gaps)]
    for first, last in _lists(gaps, stances):
        if stances[first] is not Stance.NAMED:
            reach = _reach(gaps[first : last + 1], stances[first], follows_a_name=first > 0)
            for index in range(first + 1, first + reach + 1):
                stances[index] = stances[first] if stances[index] is Stance.NAMED else stances[index]
        elif stances[last] is Stance.KEPT and _JOIN.fullmatch(gaps[last])["word"]:  # type: ignore[index]
            stances[first:last] = [Stance.KEPT] * (last - first)  # "the piano and drums stay"
    for first, last in [*_lists(gaps, stances), *((index, index) for index in range(len(places)))]:
        is_swap = _SWAPPED[0].search(gaps[first][-_NEAR:]) and _SWAPPED[1].fullmatch(gaps[last + 1])
        if is_swap and stances[first] is Stance.REWRITTEN and last + 1 < len(places):
            stances[first : last + 2] = [*[Stance.UNWANTED] * (last + 1 - first), Stance.ADDED]
    return stances


def is_said_to_be_alone(text: str) -> bool:
    """Return whether a text says that the instruments that it names are the only ones."""
    return re.search(r"\b(?:just|only|alone|unaccompanied|nothing but)\b|^\W*solo ", text, re.IGNORECASE) is not None


def is_said_to_join(text: str) -> bool:
    """Return whether a text says that the instruments that it names join others."""
    return (
        re.search(r"\b(?:add\w*|plus|join\w*|enters?|(?:come|kick|bring)s? in)\b|^\W*with ", text, re.IGNORECASE)
        is not None
    )


def _own_stance(before: str, after: str) -> Stance:
    if _TAKEN_OUT[0].search(before) and _TAKEN_OUT[1].match(after):
        return Stance.UNWANTED
    return next((stance for pattern, stance in _AFTER if pattern.match(after)), _cue(before))


def _cue(before: str) -> Stance:
    """Return the stance of the words nearest to a name, taking in any that they are part of, such as a negation."""
    cues = [(found, stance) for pattern, stance in _BEFORE if (found := pattern.search(before))]
    return min(cues, key=lambda cue: cue[0].start())[1] if cues else Stance.NAMED


def _lists(gaps: list[str], stances: list[Stance]) -> Iterator[tuple[int, int]]:
    """Yield the first and last index of each run of names that are joined as a list."""
    first = 0
    for index in range(1, len(stances) + 1):
        if index == len(stances) or not _JOIN.fullmatch(gaps[index]) or _cue(gaps[index]) is not Stance.NAMED:
            if index - 1 > first:
                yield first, index - 1
            first = index


def _reach(gaps: list[str], stance: Stance, follows_a_name: bool) -> int:
    """Return how many more names of a list share the first one's stance. `gaps` are the words before each."""
    joins = [join for gap in gaps[1:] if (join := _JOIN.fullmatch(gap))]
    if closing := [count for count, join in enumerate(joins, 1) if join["word"] in ("or", "nor")]:
        return closing[-1]
    if stance in (Stance.ADDED, Stance.REWRITTEN):
        return len(joins)
    # "No drums, piano and bass" and "keep the drums and a walking bass" both go on to what is wanted.
    is_closed = len(joins) > 1 and not _NO.search(gaps[0][-_NEAR:]) and (follows_a_name or bool(joins[-1]["word"]))
    has_article = bool(_ARTICLE.search(gaps[0][-_NEAR:]))
    for count, join in enumerate(joins):
        if ("," in join[0] and not is_closed) or (join["article"] and not has_article):
            return count
    return len(joins)

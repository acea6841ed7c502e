"""The length of a piece, in seconds or bars, told from the times of events within it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.prompts.dynamics import RAMP
from intempo.data_contracts.prompts.mention import Mention, sentence_after, sentence_before
from intempo.data_contracts.prompts.negation import is_negated
from intempo.data_contracts.prompts.numbers import NUMBER, read_number
from intempo.data_contracts.prompts.strict.wordings import BARS, CLOCK, clause_around, clock_seconds, conflict

_HALF = r"[ -]and[ -]a[ -]half"
_TIME = re.compile(
    rf"(?P<half>\bhalf[ -](?:a[ -])?minute\b)|(?P<hours>{NUMBER}|\ban(?= hour[ -]long))[ -]?(?:hours?|hrs?)\b"
    rf"|(?P<minutes>{NUMBER}|\ba(?= minute\b)|\b(?=minute[ -]long))(?:{_HALF})?[ -]?(?:minutes?|mins?|m(?= ?\d\d?s))"
    rf"(?![a-z])(?:{_HALF}|,? ?(?:and )?(?P<more>\d\d?|{NUMBER})"
    rf"(?:[ -]?(?:seconds?|secs?|s)\b|(?=[,.]|$| (?!bar|bpm|beat|measure)[a-z])))?"
    rf"|(?P<seconds>{NUMBER})[ -]?(?:seconds?|secs?|(?P<short>s))\b|(?P<clock>{CLOCK})(?! ?[ap]\.?m\b)",
    re.IGNORECASE,
)
_BARS = re.compile(rf"({NUMBER})[ -]?{BARS}|\b(?:bars|measures) ?[:=] ?({NUMBER})", re.IGNORECASE)
_ABOUT = r"(?:(?:the|about|around|roughly|approximately|just|only|exactly|an?) |~){0,3}"
_LOWER_BOUND = rf"(?:({NUMBER})(?: ?[-–] ?| to | or ))?"
_EVENT_BEFORE = re.compile(
    r"\b(?:first|last|final|initial|opening|next|other|remaining|after|at|until|till|from|within|every|each|by|before"
    rf"|past|per|between|to(?<!up to)(?<!it to)|(?<=\d )and|rests? for|pauses? for|with(?= an? )|"
    rf"(?:starts|off|opens|ends) with) {_ABOUT}{_LOWER_BOUND}$",
    re.IGNORECASE,
)
_EVENT_AFTER = re.compile(
    r"[ -](?:in(?=[,.]|$| the| there)|into|later|earlier|before|after|mark|each|apiece|per|apart|onwards?|of silence"
    r"|(?:long )?(?:pause|rest|silence|gap|delay|reverb|decay|tail|fade|crescendo|phrases?|fills?|count|pickup))\b",
    re.IGNORECASE,
)
_LOOSE_BEFORE = re.compile(rf"\b(?:for|over|with|in) {_ABOUT}$", re.IGNORECASE)
_NAMED = re.compile(r"\b(?:length|duration|lasting|lasts|for|runtime|time)(?: of| is)?[:= ]*$", re.IGNORECASE)
_DECADE = re.compile(r"(?:\d\d)?\d0s")
_SHORT_PIECES = ("10s", "20s", "30s", "120s", "180s")
_LOOP = re.compile(r"(?:[ -][\w&'-]+){0,4}?[ -]loop\b|,? (?:looped|looping)(?= ?(?:$|[\0,.;]))", re.IGNORECASE)
_LOOP_BEFORE = re.compile(r"\bloop(?: of|:) $", re.IGNORECASE)
_SEAMLESS = re.compile(r"\b(?:seamless(?:ly)? loop\w*|loop\w* seamlessly|loopable|perfect loop)\b", re.IGNORECASE)
_LABEL = re.compile(r"\b(?:length|duration) ?[:=] ?([^\s,;]+)", re.IGNORECASE)
# "The drums are played for two bars" tells of one moment.
_NARRATION = re.compile(
    r"\b(?:is|are|was|were|being|plays|sings|holds)\b(?! (?:only |just )?for)(?!.*\blast)", re.IGNORECASE
)
_LONGEST_TERSE_PROMPT, _LONGEST_MOMENT_SECONDS = 120, 10  # so does "for 2 seconds" in a long description
_TOLD_BEFORE = re.compile(r"(?:\bfor |\btimes in |[-–—(] ?about )$", re.IGNORECASE)


class Length(NamedTuple):
    seconds: float | None
    bars: int | None
    is_loop: bool
    spans: list[tuple[int, int]]


def read_length(text: str) -> Length:
    times, counts = list(_times(text)), list(_counts(text))
    spans = [each[:2] for each in (*times, *counts)]
    starts = {place for start, end in spans for place in range(start, end)}
    for label in _LABEL.finditer(text):
        if label.start(1) not in starts and re.search(r"\d", label[1]):
            raise InputError(f"{label[0]!r} is not a length; write it like '30 seconds', '2:30' or '16 bars'")
    seconds, bars = _only(text, times), _only(text, counts)
    if bars and (bars.value < 1 or bars.value % 1):
        raise InputError(f"{text[bars.start : bars.end]!r} is not a length; give a whole number of bars, from 1")
    if seconds and not seconds.value:
        raise InputError(f"{text[seconds.start : seconds.end]!r} is no length at all")
    is_loop = bool(
        bars and (_LOOP.match(text, bars.end) or _LOOP_BEFORE.search(sentence_before(text, bars.start)))
    ) or any(not is_negated(text, match.start()) for match in _SEAMLESS.finditer(text))
    if seconds and bars and not text.endswith("s", 0, bars.end):  # "a 2-bar riff, for 30 seconds"
        bars, is_loop = None, False
    return Length(seconds.value if seconds else None, int(bars.value) if bars else None, is_loop, spans)


def _times(text: str) -> Iterator[Mention[float]]:
    for match in _TIME.finditer(text):
        before = sentence_before(text, match.start())
        if re.search(r"[A-Z]-$", before):  # B-52s
            continue
        if match["short"] and _DECADE.fullmatch(match[0].lower()):
            is_named = _NAMED.search(before) or text.startswith((" long", "-long"), match.end())
            if not is_named and (
                match[0] not in _SHORT_PIECES or re.search(r"(?i)(?:the|his|her|their|['’]) ?$", before)
            ):
                continue
        elif match["short"] and not re.fullmatch(r"(?!808|909|303)[\d.]+ ?s", match[0]):
            continue
        is_in_passing = len(text) > _LONGEST_TERSE_PROMPT and _LOOSE_BEFORE.search(before)
        if _is_length(text, match) and not (is_in_passing and _seconds(match) < _LONGEST_MOMENT_SECONDS):
            yield Mention(*match.span(), _seconds(match))


def _seconds(match: re.Match[str]) -> float:
    if match["half"]:
        return 30.0
    if match["clock"]:
        return clock_seconds(match["clock"])
    if match["seconds"]:
        return read_number(match["seconds"])
    count = match["hours"] or match["minutes"] or "a"
    whole = 1 if count.lower() in ("a", "an") else read_number(count)
    minutes = whole * (60 if match["hours"] else 1) + 0.5 * ("half" in match[0].lower())
    return 60 * minutes + read_number(match["more"] or "0")


def _counts(text: str) -> Iterator[Mention[float]]:
    for match in _BARS.finditer(text):
        if _is_length(text, match):
            yield Mention(*match.span(), read_number(match[1] or match[2]))


def _is_length(text: str, match: re.Match[str]) -> bool:
    before = sentence_before(text, match.start())
    event = _EVENT_BEFORE.search(before)
    is_range = re.search(rf"(?i)(?:^|(?<!from)[ (]){NUMBER} (?:to|and) $", before) and not RAMP.search(before)
    if (event and not is_range) or is_negated(text, match.start()):
        return False
    if _EVENT_AFTER.match(sentence_after(text, match.end())) or (
        _TOLD_BEFORE.search(before) and _NARRATION.search(before)
    ):
        return False
    return not (_LOOSE_BEFORE.search(before) and RAMP.search(clause_around(text, *match.span())))


def _only(text: str, lengths: list[Mention[float]]) -> Mention[float] | None:
    """Return the one length. One after "for" or "over" may be a part's, and gives way to any other."""
    firm = [each for each in lengths if not _LOOSE_BEFORE.search(sentence_before(text, each.start))]
    if not firm:
        return lengths[0] if len({each.value for each in lengths}) == 1 else None
    for other in firm:
        if other.value != firm[0].value:
            raise conflict(text, "length", firm[0], other)
    return firm[0]

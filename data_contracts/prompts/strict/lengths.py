"""The length of a piece, in seconds or bars, told from the times of events within it."""

import re
from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.prompts.dynamics import RAMP
from intempo.data_contracts.prompts.mention import Mention, sentence_after, sentence_before
from intempo.data_contracts.prompts.negation import is_negated
from intempo.data_contracts.prompts.numbers import NUMBER, read_number
from intempo.data_contracts.prompts.strict.wordings import (
    BARS,
    CLOCK,
    OPENS_PHRASE,
    PHRASE_END,
    clause_around,
    clock_seconds,
    conflict,
)
from intempo.data_contracts.signatures import Signature

_HALF = r"[ -]and[ -]a[ -]half"
_TIME = re.compile(
    rf"(?P<half>\bhalf[ -](?:a[ -])?minute\b)|(?P<hours>{NUMBER}|\ban(?= hour[ -]long))[ -]?(?:hours?|hrs?)\b"
    rf"|(?P<minutes>{NUMBER}|\ba couple(?: of)?|\ba(?= minute\b)|\b(?=minute[ -]long))(?:{_HALF})?"
    r"[ -]?(?:minutes?|mins?|m(?= ?\d\d?s))"
    rf"(?![a-z])(?:{_HALF}|,? ?(?:and )?(?P<more>\d\d?|{NUMBER})"
    rf"(?:[ -]?(?:seconds?|secs?|s)\b|(?=[,.]|$| (?!bar|bpm|beat|measure)[a-z])))?"
    rf"|(?P<seconds>{NUMBER})[ -]?(?:seconds?|secs?|(?P<short>s))\b|(?P<clock>{CLOCK})(?! ?[ap]\.?m\b)",
    re.IGNORECASE,
)
_BARS = re.compile(rf"({NUMBER})[ -]?{BARS}|\b(?:bars|measures) ?[:=] ?({NUMBER})", re.IGNORECASE)
_ABOUT = r"(?:(?:the|about|around|roughly|approximately|just|only|exactly|an?) |~){0,3}"
_BEATS = re.compile(
    rf"(?!808|909|303)({NUMBER})(?:[ -]beat(?=[ -](?:loop|long)\b)"
    rf"| beats(?:{PHRASE_END}|(?= (?:long|of|at|with|in [\0A-G])\b| (?:in |at )?\0)))",
    re.IGNORECASE,
)
_VAGUE = re.compile(
    r"\b(?:a few|several|a couple(?: of)?(?! (?:of )?min)) (?:(?P<minutes>min(?:ute)?s)|seconds|bars|measures|beats)"
    rf"(?:{PHRASE_END}|(?= (?:long|of)\b))",
    re.IGNORECASE,
)
_ASKS_BEFORE = re.compile(
    r"(?:^|[\0,;:(]|\b(?:for|length|duration|last\w*|about|around|roughly|under|over|up to|(?:make|keep) it(?: to)?))"
    rf"(?: is| of)? ?{_ABOUT}$",
    re.IGNORECASE,
)
_PLACE_AFTER = re.compile(  # bars that serve drinks
    r" (?:downtown|uptown|away|near(?:by)?|last night|tonight|(?:and|or) (?:\w+ )?(?:clubs?|pubs?|caf[eé]s?)"
    r"|(?:in|across|around|on|down) (?:the |one |a )?(?:town|city|street|road|night|evening))\b",
    re.IGNORECASE,
)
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
_FEWEST_BEATS = 8  # fewer may be those of a bar
_TOLD_BEFORE = re.compile(r"(?:\bfor |\btimes in |[-–—(] ?about )$", re.IGNORECASE)


class Length(NamedTuple):
    seconds: float | None
    bars: int | None
    is_loop: bool
    spans: list[tuple[int, int]]
    beats: int | None = None  # where the bars were counted from them


def bars_in(beats: int, signature: Signature) -> int:
    if beats % signature.beats:
        raise InputError(f"'{beats} beats' is not whole bars of {signature}; give the length in bars or seconds")
    return beats // signature.beats


def read_length(text: str, signature: Signature | None) -> Length:
    """Return the length. Beats are counted in bars of `signature`, or for the time being in bars of four."""
    _refuse_vague(text)
    bar = signature.beats if signature else 4
    times, beats = list(_times(text)), list(_beats(text, signature))
    counts = [*_counts(text), *(each._replace(value=ceil(each.value / bar)) for each in beats)]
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
    counted = next((int(each.value) for each in beats if bars and each.start == bars.start), None)
    return Length(seconds.value if seconds else None, int(bars.value) if bars else None, is_loop, spans, counted)


def _refuse_vague(text: str) -> None:
    for match in _VAGUE.finditer(text):
        is_terse = len(text) <= _LONGEST_TERSE_PROMPT and OPENS_PHRASE.search(sentence_before(text, match.start()))
        if (is_terse or (match["minutes"] and _is_asked_for(text, match))) and _is_length(text, match):
            raise InputError(f"{match[0]!r} is not an exact length; write it like '30 seconds', '2:30' or '16 bars'")


def _beats(text: str, signature: Signature | None) -> Iterator[Mention[float]]:
    for match in _BEATS.finditer(text):
        count = read_number(match[1])
        is_asked = len(text) <= _LONGEST_TERSE_PROMPT or _is_asked_for(text, match)
        if not (is_asked and _is_length(text, match)) or (signature and count == signature.beats):
            continue
        if count >= _FEWEST_BEATS and not count % 1:
            yield Mention(*match.span(), count)
        elif len(text) <= _LONGEST_TERSE_PROMPT:
            raise InputError(f"{match[0]!r} is unclear; write a metre like '3/4', or a length like '2 bars'")


def _is_asked_for(text: str, match: re.Match[str]) -> bool:
    """Return whether the words around a length ask for it, as those of "give it a minute" do not."""
    is_described = re.match(r"(?i)[ -](?:long|of|loop|or so)\b", sentence_after(text, match.end()))
    return bool(is_described or _ASKS_BEFORE.search(sentence_before(text, match.start())))


def _times(text: str) -> Iterator[Mention[float]]:
    for match in _TIME.finditer(text):
        before = sentence_before(text, match.start())
        if re.search(r"[A-Z]-$", before):  # B-52s
            continue
        if match[0].lower() == "a minute" and not _is_asked_for(text, match):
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
    whole = 1 if count.lower() in ("a", "an") else 2 if "couple" in count.lower() else read_number(count)
    minutes = whole * (60 if match["hours"] else 1) + 0.5 * ("half" in match[0].lower())
    return 60 * minutes + read_number(match["more"] or "0")


def _counts(text: str) -> Iterator[Mention[float]]:
    for match in _BARS.finditer(text):
        if _is_length(text, match) and not _PLACE_AFTER.match(text, match.end()):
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

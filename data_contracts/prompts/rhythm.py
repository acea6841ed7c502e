"""Tempo and metre in prose."""

import re

from intempo.data_contracts.prompts.mention import Mention
from intempo.data_contracts.prompts.negation import is_negated
from intempo.data_contracts.prompts.numbers import NUMBER_WORDS, SPELLED_NUMBER, read_number
from intempo.data_contracts.signatures import Signature
from intempo.data_contracts.tempo import TERM_BPM

_NUMBER = r"(?<![\w.,/])(\d{1,9}(?:[.,]\d{1,20})?)(?![\d/])"
_UNIT = r"(?:bpm|b\.p\.m|beats?[ -](?:per|a|each|every)[ -]min(?:ute)?|beats?/min(?:ute)?)\b"
_FILLER = (
    r"(?:[\s:=(),]+(?:of|is|at|to|the|this|a|an|for|song|track|piece|music|set|around|about|roughly"
    r"|approximately|steady|clocks|clocking|in|rate|count|being|sits|stays|remains|measures|measured"
    r"|(?:between|from)(?= \d+(?: ?[-–—]| to | and ))|range[sd]?|ranging|varies|varying|somewhere))"
    r"{0,6}[\s:=(),]*"
)
_NOT_A_TEMPO = r"(?!(?:(?:-| to | and )\d+)?[ -]?(?:s\b|'s|sec|%|th\b|bars?\b))"
_BPM = re.compile(
    rf"{_NUMBER}[ -]?{_UNIT}"
    rf"|(?:\b{_UNIT}|\btempo\b|\bpace\b|♩|\b(?:quarter[ -]note|crotchet)(?= ?=))"
    rf"{_FILLER}{_NUMBER}{_NOT_A_TEMPO}",
    re.IGNORECASE,
)
_SPELLED_BPM = re.compile(rf"({SPELLED_NUMBER})[ -]{_UNIT}", re.IGNORECASE)
_SLOWEST_BARE_TEMPO = 20  # "a tempo of 4" is about the metre
_RANGE = re.compile(
    rf"(?P<between>\bbetween )?(?:(?<![a-z]-)|(?<=mid-))(?:{_NUMBER}|({SPELLED_NUMBER}))(?:[ -]?{_UNIT})?"
    r"(?(between)(?: and | to | ?[-–—] ?)|(?: ?(?:[-–—~→]|->) ?|[ -](?:to|or|(?:up|down) to|through)[ -]))"
    rf"(?=(?:{_NUMBER}|({SPELLED_NUMBER})){_NOT_A_TEMPO})",
    re.IGNORECASE,
)
_WIDEST_RANGE = 3  # as a ratio; "1985 - 120 BPM" is no range
_TERM = re.compile(
    rf"\b(?:(?i:{'|'.join(term for term in TERM_BPM if term != 'Grave')})|(?<!^)(?<![.!?] )Grave"
    r"|[Gg]rave(?= tempo| pace)|(?<=tempo is )grave|(?<=pace of )grave)\b"
)

_COUNT_WORDS = {word: count for word, count in NUMBER_WORDS.items() if 2 <= count <= 7}
_METER_NAMES = {
    name: Signature.parse(signature)
    for name, signature in {
        **{"common": "4/4", "cut": "2/2", "waltz": "3/4", "duple": "2/4", "triple": "3/4", "quadruple": "4/4"},
        **{"quintuple": "5/4", "septuple": "7/4", "compound duple": "6/8", "compound triple": "9/8"},
        **{"compound quadruple": "12/8"},
    }.items()
}
_COUNT = rf"(?<![\w./])([2-7]|{'|'.join(_COUNT_WORDS)})(?![\d/]|\.\d| ?\+ ?\d)"
# "The beat steadily pulses at 2", but not "the beat falls on 2 and 4" or "one beat for every two".
_COUNT_FILLER = r"[:=]?(?:,? (?!(?:on|every|first|and|after|for|by|between|from|last|next|other)\b)[a-z]+){0,6}?,? "
_COUNT_END = (
    r"s?(?=\s*(?:$|[^\w\s-])|[ -](?:and(?! (?:the )?(?:\d\b|four|three))|with|while|in|at|for|which|that|to(?! the)"
    r"|as|throughout|counts?|beats?|pattern|time|rhythm|per|is"
    r"|(?:creat|giv|mak|provid|add|keep|render|lend)ing|[a-z]+s (?:a|the|to))\b)"
)
_SIGNATURE = re.compile(
    r"(?:(?<![\w./+])|\\frac\{)([2-9]|[12]\d|3[0-2]|\d(?:\+\d){1,7}|\(\d(?:\+\d){1,7}\))(?: ?/ ?|\}\{)(2|4|8|16)"
    r"(?![\w/])"
    r"(?![ -](?:notes?|size|inch|of|bars?|bit)\b)"
)
_METER = re.compile(
    rf"{_COUNT}[ -](?:four|quarter)[ -](?:time|meter|metre|beat|rhythm)"
    rf"|{_COUNT}[ -](?:beat|count)\b(?![ -](?:per|a)[ -]min| (?:rest|pause|intro|common))"
    rf"|\bbeat (?:of|is|which counts to) {_COUNT}(?![\w-]| on the)"
    rf"|(?<![\w./])([2-9]|[1-9]\d|{'|'.join(list(NUMBER_WORDS)[1:])})"
    r"[ -](?:beats|counts)[ -](?:per|to|in|a|each)[ -](?:(?:the|a|each|every)[ -])?(?:bar|measure)"
    rf"|\b(?:beat|beats(?= (?:at|in|to|count))|count(?:s(?= (?:to|at|in|up))|ing|ed)?|meter|metre|time signature"
    rf"|rhythm){_COUNT_FILLER}{_COUNT}{_COUNT_END}"
    r"|\bbeat (?:is|counts to) ([89]|1[0-2])(?=\.(?!\d)|$)"
    rf"|\bin {_COUNT}(?= time\b|\s*[.,;]|\s*$)"
    rf"|\b({'|'.join(_METER_NAMES)})[ -](?:time|meter|metre)\b",
    re.IGNORECASE,
)


def find_bpms(text: str) -> list[Mention[float]]:
    """Return each tempo. A range is one mention, with the value of its last number."""
    return [Mention(start, numbers[-1].end, numbers[-1].value) for start, numbers in find_tempo_phrases(text)]


def find_bpm_numbers(text: str) -> list[Mention[float]]:
    """Return each number that is a tempo, including both ends of a range."""
    return [number for _, numbers in find_tempo_phrases(text) for number in numbers]


def find_tempo_phrases(text: str) -> list[tuple[int, list[Mention[float]]]]:
    """Return where each tempo or range of tempi starts, and its numbers."""
    marked = set(_marked_bpms(text))
    phrases = {number.start: (number.start, [number]) for number in marked}  # by where their last number starts
    for match in _RANGE.finditer(text) if marked else ():
        first, last = (Mention(*match.span(group), read_number(match[group])) for group in (2, 3, 4, 5) if match[group])
        if max(first.value, last.value) <= _WIDEST_RANGE * min(first.value, last.value):
            start, numbers = phrases.pop(first.start, (first.start, [first]))
            phrases[last.start] = (min(start, match.start()), [*numbers, last])
    found = sorted(phrase for phrase in phrases.values() if not marked.isdisjoint(phrase[1]))
    return [(start, numbers) for start, numbers in found if not is_negated(text, start)]


def _marked_bpms(text: str) -> list[Mention[float]]:
    """Return the numbers that stand next to a unit or a word for tempo."""
    mentions = []
    for match in _BPM.finditer(text):
        group = 1 if match[1] else 2
        bpm = read_number(match[group])
        if group == 1 or bpm >= _SLOWEST_BARE_TEMPO:
            mentions.append(Mention(*match.span(group), bpm))
    for match in _SPELLED_BPM.finditer(text):
        if (bpm := read_number(match[1])) >= _SLOWEST_BARE_TEMPO:
            mentions.append(Mention(*match.span(1), bpm))
    return mentions


def find_tempo_terms(text: str) -> list[Mention[str]]:
    terms = [Mention(*match.span(), match[0].capitalize()) for match in _TERM.finditer(text)]
    return [term for term in terms if not is_negated(text, term.start)]


def find_meters(text: str) -> list[Mention[int]]:
    return [Mention(start, end, signature.beats) for start, end, signature in find_signatures(text)]


def find_signatures(text: str, negated: bool = False) -> list[Mention[Signature]]:
    """Return each metre that the text states, or each that it rules out. A plain count of beats is of quarter notes."""
    mentions = [
        Mention(*match.span(), Signature.parse(f"{match[1]}/{match[2]}")) for match in _SIGNATURE.finditer(text)
    ]
    for match in _METER.finditer(text):
        count = next(filter(None, match.groups())).lower()
        mentions.append(Mention(*match.span(), _METER_NAMES.get(count) or Signature(int(read_number(count)))))
    return sorted((each for each in mentions if is_negated(text, each.start) == negated), key=lambda each: each[:2])

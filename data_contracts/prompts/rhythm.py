"""Tempo and metre in prose."""

import re

from intempo.data_contracts.prompts.mention import Mention
from intempo.data_contracts.tempo import TERM_BPM

_NUMBER = r"(?<![\w.,/])(\d{1,4}(?:[.,]\d+)?)(?![\d/])"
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
_UNITS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBER_WORDS = {word: n for n, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split(), 1)} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
_NUMBER_WORD = f"(?:{'|'.join(_NUMBER_WORDS)}|hundred)"
_SPELLED = rf"\b({_NUMBER_WORD}(?:(?:(?<=hundred) and |[ -]){_NUMBER_WORD}){{0,3}})\b"
_SPELLED_BPM = re.compile(rf"{_SPELLED} {_UNIT}", re.IGNORECASE)
_SLOWEST_BARE_TEMPO = 20  # "a tempo of 4" is about the metre
_RANGE = re.compile(
    rf"(?P<between>\bbetween )?(?:(?<![a-z]-)|(?<=mid-))(?:{_NUMBER}|{_SPELLED})(?:[ -]?{_UNIT})?"
    r"(?(between)(?: and | to | ?[-–—] ?)|(?: ?(?:[-–—~→]|->) ?|[ -](?:to|or|(?:up|down) to|through)[ -]))"
    rf"(?=(?:{_NUMBER}|{_SPELLED}){_NOT_A_TEMPO})",
    re.IGNORECASE,
)
_WIDEST_RANGE = 3  # as a ratio; "1985 - 120 BPM" is no range
_TERM = re.compile(
    rf"\b(?:(?i:{'|'.join(term for term in TERM_BPM if term != 'Grave')})|(?<!^)(?<![.!?] )Grave"
    r"|[Gg]rave(?= tempo| pace)|(?<=tempo is )grave|(?<=pace of )grave)\b"
)

_COUNT_WORDS = {word: count for word, count in _NUMBER_WORDS.items() if 2 <= count <= 7}
_METER_NAMES = {"common": 4, "cut": 2, "waltz": 3, "duple": 2, "triple": 3, "quadruple": 4}
_COUNT = rf"(?<![\w./])([2-7]|{'|'.join(_COUNT_WORDS)})(?![\d/]|\.\d)"
# "The beat steadily pulses at 2", but not "the beat falls on 2 and 4" or "one beat for every two".
_COUNT_FILLER = r"[:=]?(?:,? (?!(?:on|every|first|and|after|for|by|between|from|last|next|other)\b)[a-z]+){0,6}?,? "
_COUNT_END = (
    r"s?(?=\s*(?:$|[^\w\s-])|[ -](?:and(?! (?:the )?(?:\d\b|four|three))|with|while|in|at|for|which|that|to(?! the)"
    r"|as|throughout|counts?|beats?|pattern|time|rhythm|per|is"
    r"|(?:creat|giv|mak|provid|add|keep|render|lend)ing|[a-z]+s (?:a|the|to))\b)"
)
_SIGNATURE = re.compile(
    r"(?:(?<![\w./])|\\frac\{)([2-9]|1[0-2])(?: ?/ ?|\}\{)(2|4|8)(?![\w/])(?![ -](?:notes?|size|inch|of)\b)"
)
_METER = re.compile(
    rf"{_COUNT}[ -](?:four|quarter)[ -](?:time|meter|metre|beat|rhythm)"
    rf"|{_COUNT}[ -](?:beat|count)\b(?![ -](?:per|a)[ -]min| (?:rest|pause|intro|common))"
    rf"|\bbeat (?:of|is|which counts to) {_COUNT}(?![\w-]| on the)"
    rf"|{_COUNT}[ -](?:beats|counts)[ -](?:per|to|in|a|each)[ -](?:(?:the|a|each|every)[ -])?(?:bar|measure)"
    rf"|\b(?:beat|beats(?= (?:at|in|to|count))|count(?:s(?= (?:to|at|in|up))|ing|ed)?|meter|metre|time signature"
    rf"|rhythm){_COUNT_FILLER}{_COUNT}{_COUNT_END}"
    r"|\bbeat (?:is|counts to) ([89]|1[0-2])(?=\.(?!\d)|$)|\b([89]|1[0-2]) beats (?:per|(?:to|in) (?:the|a)) bar"
    rf"|\bin {_COUNT}(?= time\b|\s*[.,;]|\s*$)"
    rf"|\b({'|'.join(_METER_NAMES)})[ -](?:time|meter|metre)\b",
    re.IGNORECASE,
)


def find_bpms(text: str) -> list[Mention[float]]:
    """Return each tempo. A range is one mention, with the value of its last number."""
    return [Mention(start, numbers[-1].end, numbers[-1].value) for start, numbers in _tempo_phrases(text)]


def find_bpm_numbers(text: str) -> list[Mention[float]]:
    """Return each number that is a tempo, including both ends of a range."""
    return [number for _, numbers in _tempo_phrases(text) for number in numbers]


def _tempo_phrases(text: str) -> list[tuple[int, list[Mention[float]]]]:
    """Return where each tempo or range of tempi starts, and its numbers."""
    marked = _marked_bpms(text)
    phrases = {number.start: (number.start, [number]) for number in marked}  # by where their last number starts
    for match in _RANGE.finditer(text) if marked else ():
        first, last = (Mention(*match.span(group), _number(match[group])) for group in (2, 3, 4, 5) if match[group])
        if max(first.value, last.value) <= _WIDEST_RANGE * min(first.value, last.value):
            start, numbers = phrases.pop(first.start, (first.start, [first]))
            phrases[last.start] = (min(start, match.start()), [*numbers, last])
    return sorted((start, numbers) for start, numbers in phrases.values() if set(numbers) & set(marked))


def _marked_bpms(text: str) -> list[Mention[float]]:
    """Return the numbers that stand next to a unit or a word for tempo."""
    mentions = []
    for match in _BPM.finditer(text):
        group = 1 if match[1] else 2
        bpm = _number(match[group])
        if group == 1 or bpm >= _SLOWEST_BARE_TEMPO:
            mentions.append(Mention(*match.span(group), bpm))
    for match in _SPELLED_BPM.finditer(text):
        if (bpm := _number(match[1])) >= _SLOWEST_BARE_TEMPO:
            mentions.append(Mention(*match.span(1), bpm))
    return sorted(mentions)


def _number(words: str) -> float:
    if words[0].isdigit():
        return float(words.replace(",", "."))
    total = 0
    for word in re.findall(r"\w+", words.lower()):
        value = _NUMBER_WORDS.get(word, 0)
        if word == "hundred" or (value >= 10 and 0 < total < 10):  # "one twenty" too
            total = max(total, 1) * 100
        total += value
    return float(total)


def find_tempo_terms(text: str) -> list[Mention[str]]:
    return [Mention(*match.span(), match[0].capitalize()) for match in _TERM.finditer(text)]


def find_meters(text: str) -> list[Mention[int]]:
    mentions = []
    for match in _SIGNATURE.finditer(text):
        beats = int(match[1])
        is_compound = match[2] == "8" and beats in (6, 9, 12)
        mentions.append(Mention(*match.span(), beats // 3 if is_compound else beats))
    for match in _METER.finditer(text):
        count = next(filter(None, match.groups())).lower()
        mentions.append(Mention(*match.span(), (_COUNT_WORDS | _METER_NAMES).get(count) or int(count)))
    return sorted(mentions)

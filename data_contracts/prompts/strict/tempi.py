"""The tempo of a passage: one value, a range to choose from, or a start and its changes."""

import re
from dataclasses import dataclass, field, replace

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.prompts.asked import TempoChange, When
from intempo.data_contracts.prompts.mention import Mention, blanked, sentence_before
from intempo.data_contracts.prompts.negation import is_negated
from intempo.data_contracts.prompts.numbers import SPELLED_NUMBER, read_number
from intempo.data_contracts.prompts.rhythm import find_tempo_phrases, find_tempo_terms
from intempo.data_contracts.prompts.strict.headings import NAME
from intempo.data_contracts.prompts.strict.wordings import (
    LATER,
    OPENS_PHRASE,
    PHRASE_END,
    clause_around,
    conflict,
    when_of,
)
from intempo.data_contracts.tempo import TERM_BPM

_FASTER = r"accel(?:erando|erat(?:es?|ing)\b|\b)|speed(?:s|ing)?[ -]up|(?:get\w*|gradually) faster|stringendo"
_SLOWER = (
    r"rit(?:ardando|enuto|ard\b|\b)|rall(?:entando|\b)|decelerat\w+|slow(?:s|ing)?[ -]down|(?:get\w*|gradually) slower"
)
_DRIFT = re.compile(rf"\b(?:(?P<faster>{_FASTER})|{_SLOWER})", re.IGNORECASE)
_GRADUAL = re.compile(rf"\b(?:{_FASTER}|{_SLOWER}|gradual|slow(?:s|ing)|ramp|ris|build|increas|decreas|climb)", re.I)
_SUDDEN = re.compile(r"\b(?:sudden|abrupt|subito|jump|switch)", re.IGNORECASE)
_RANGE_WORDS = re.compile(r"\b(?:rang\w+|anywhere|somewhere|any\w*|vari\w+|between)\b", re.IGNORECASE)
_COUNT = rf"(?>\d{{2,3}}(?:\.\d+)?|{SPELLED_NUMBER})"
_BARE = re.compile(
    r"(?:(?:\bat |@ ?|\b(?:tempo|bpm)(?: of| is|:| =)? (?=[a-z]))(?:about |around |roughly |~)?"
    r"|\b(?:q|mm|m\.m\.|quarter) ?= ?|♩\. ?= ?|(?P<moves>\b(?:from|to) ))"
    rf"(?P<first>{_COUNT})(?:(?: ?[-–→] ?| to )(?P<last>{_COUNT}))?"
    rf"(?:{PHRASE_END}|(?= (?:in|with|and|for|over|then|at|on|by|but|after|[A-G][#b]?m?|\d+/\d+)\b))",
    re.IGNORECASE,
)
_NO_TEMPO_BEFORE = re.compile(r"\b(?:tun\w+|fad\w+|peak\w*|volume|aged?|died|cut|filter\w*)\b[^,;]*$", re.IGNORECASE)
_SPEAKS_OF_TEMPO = re.compile(rf"\b(?:{_FASTER}|{_SLOWER}|tempo|bpm,? (?:\w+ing|then) )", re.IGNORECASE)
_ALONE = re.compile(rf"(?<=[^\d], )([4-9]\d|1\d\d)(?!, \d){PHRASE_END}")  # "piano, Bb, 80"
_STYLE = r"(?i:beat|groove|loop|dnb|house|techno|trance|trap|drill|garage|dubstep|hip.hop|bap|lo-?fi|jungle|disco|edm)"
_AFTER_STYLE_OR_KEY = re.compile(  # "trap beat 140 Cmin", as producers name their files
    rf"\b(?:{_STYLE}|[A-G][#b]?(?:m7?|7| ?(?:min|maj)(?:or|7)?| [A-G][#b]?)) ([6-9]\d|1\d\d)"
    rf"(?:{PHRASE_END}|(?= (?:in )?(?:[A-G][#b]?(?:m|min|maj)?|\d\d?[AB]|{_STYLE})\b))"
)
_PERCENT = re.compile(r"(?<![\w.])(\d\d?) ?(?:%|percent) (?:(?P<faster>faster)|slower)\b", re.IGNORECASE)
_HALF_OR_DOUBLE = re.compile(  # with a noun after it, as in "a half-time feel", it is a description
    rf"(?P<subject>{NAME} (?:(?:is|goes|in|into|at) ){{1,2}})?\b(?:(?P<double>double)|half)[ -]?(?:time|tempo|speed)"
    rf"(?:(?P<section> (?:in|for|on|during|at) (?:the|each|every) (?:\w+ )?{NAME})"
    rf"|{PHRASE_END}|(?= (?:at|from|for|after|in|with|and|then|half ?way)\b))(?!\W{{1,3}}(?:at )?\d+ ?bpm)",
    re.IGNORECASE,
)
_THEN = re.compile(
    r"\b(?:then|later|go(?:es)?|(?:end|finish)\w* in|into"
    r"|(?:switch|drop|mov|shift|go|slow|speed|accel|chang|jump|up|down)\w* to)(?: in| at)? $",
    re.IGNORECASE,
)
_BOUND = re.compile(r"\b(?:(?P<under>under|below|(?:less|slower) than)|over|above|(?:more|faster) than) $", re.I)
_UNIT = re.compile(r"[ -]?(?:bpm|beats per minute)\b", re.IGNORECASE)
_UNREAD = re.compile(
    r"(?<![\w.,-])(?:-\d+|\d{1,3}(?:,\d{3})+|\d[\w.]{0,12}?[a-z][\w.]{0,12}?) ?bpm\b|\b\d{2,3} ?(?:bmp|pbm|bpn|bpms)\b"
    r"|\b(?:bpm|tempo) ?[:=] ?(?:-\d+|\d+(?!bpm)[a-z]\w*|\d(?![\d/])|1\d(?![\d/]))"
    r"|\b(?:half|minim|eighth|quaver)(?:[ -]note)? ?= ?\d+",
    re.IGNORECASE,
)
_THE_PIECE = re.compile(
    r"(?:^|[,:;\0]|\b(?:song|tempo|it|piece|track|music|then|should|but|(?:slow|fast)\w* and|\0 and)|^(?:\S+ ){1,6}"
    r"(?:that|which))"
    r" ?(?:is )?(?:\w+ly )?$",
    re.IGNORECASE,
)
_SLOWEST_BARE_TEMPO, _PITCHES_AND_MACHINES = 30, (303, 415, 432, 440, 442, 808, 909)
_DRIFT_RATIO, _BOUND_RATIO = 1.25, 1.15
_FURTHEST_FROM_A_TERM = 1.7  # as a ratio; books differ on what each term means


@dataclass
class Tempo:
    bpm: float | None = None
    term: str | None = None
    range: tuple[float, float] | None = None
    changes: list[TempoChange] = field(default_factory=list)
    spans: list[tuple[int, int]] = field(default_factory=list)


def read_tempo(text: str, is_section: bool = False) -> Tempo:
    if unread := _UNREAD.search(text):
        raise InputError(f"{unread[0]!r} is not a tempo; write it like '120 BPM'")
    phrases, terms = _phrases(text), find_tempo_terms(text)
    tempo = Tempo(term=terms[0].value if terms else None)
    tempo.spans = [phrase[:2] for phrase in phrases]
    # "Allegro, then Adagio" is a change, but a term beside a number only names it.
    named = [Mention(start, end, [TERM_BPM[term]]) for start, end, term in terms]
    if len(phrases) == len(named) == 1 and not _fits(named[0].value[0], phrases[0].value):
        _follow(text, sorted([*named, *phrases]), tempo)
    else:
        _follow(text, phrases or named, tempo)
    if not phrases:
        tempo.bpm = None
    if not tempo.changes:
        tempo.changes = [
            TempoChange(when_of(text, *match.span()) or When(share=0.0), None, _ratio(match), True)
            for match in _DRIFT.finditer(text)
            if not is_negated(text, match.start()) and _is_of_the_piece(text, match)
        ]
    if not tempo.changes:
        tempo.changes = [
            TempoChange(when, None, 1 + int(match[1]) / (100 if match["faster"] else -100))
            for match in _PERCENT.finditer(text)
            if (when := when_of(text, *match.span())) and not is_negated(text, match.start())
        ]
    tempo.changes += _halved_or_doubled(text, tempo, is_section)
    return tempo


def _halved_or_doubled(text: str, tempo: Tempo, is_section: bool) -> list[TempoChange]:
    """Return the changes to half or double time. With no place, as in "trap, half time", it only names a feel."""
    changes = []
    for match in _HALF_OR_DOUBLE.finditer(text):
        before, when = sentence_before(text, match.start()), when_of(text, *match.span())
        opens, follows = OPENS_PHRASE.search(before), _THEN.search(before)
        if is_negated(text, match.start()):
            continue
        if match["subject"] or match["section"] or (follows and tempo.changes and not when):
            raise InputError(
                f"{match[0]!r} cannot be placed; write it under its section's heading, as in 'Bridge: half time', "
                "or give its bar, as in 'half time from bar 9'"
            )
        if not (when or follows) and opens and is_section and not tempo.bpm:
            when = When(share=0.0)
        if follows or (when and opens):
            changes.append(TempoChange(when or When(), ratio=2.0 if match["double"] else 0.5))
    return [
        replace(change, when=When(share=place / (len(changes) + 1))) if change.when == When() else change
        for place, change in enumerate(changes, 1)
    ]


def _phrases(text: str) -> list[Mention[list[float]]]:
    """Return each tempo, or run of tempi such as 80 to 120."""
    phrases = [
        Mention(start, numbers[-1].end, [number.value for number in numbers])
        for start, numbers in find_tempo_phrases(text)
    ]
    for match in _BARE.finditer(blanked(text, (each[:2] for each in phrases))):
        numbers = [read_number(number) for number in match.group("first", "last") if number]
        before = sentence_before(text, match.start())
        is_tempo = _SPEAKS_OF_TEMPO.search(before) if match["moves"] else not _NO_TEMPO_BEFORE.search(before)
        is_plausible = min(numbers) >= _SLOWEST_BARE_TEMPO and numbers[0] not in _PITCHES_AND_MACHINES
        if is_tempo and is_plausible and not is_negated(text, match.start()):
            phrases.append(Mention(match.start("first"), match.end(), numbers))
    if not phrases and (alone := _ALONE.search(text) or _AFTER_STYLE_OR_KEY.search(text)):
        phrases.append(Mention(*alone.span(1), [float(alone[1])]))
    return sorted(each._replace(end=unit.end()) if (unit := _UNIT.match(text, each.end)) else each for each in phrases)


def _follow(text: str, phrases: list[Mention[list[float]]], tempo: Tempo) -> None:
    """Take the first tempo as the start, and each later one as a change."""
    unplaced = []
    for previous, phrase in zip([None, *phrases], phrases, strict=False):
        before = sentence_before(text, phrase.start)
        lead = text[previous.end : phrase.start] if previous else before
        clause = clause_around(text, *phrase[:2])
        targets = phrase.value
        moves = len(targets) > 1 and _moves(text[phrase.start : phrase.end], before, clause)
        if previous is None:
            if not moves and before.endswith(" to ") and _DRIFT.search(clause):
                tempo.changes.append(TempoChange(when_of(text, *phrase[:2]) or When(share=0.0), targets[-1], 1, True))
                tempo.bpm = round(targets[-1] / _ratio(next(_DRIFT.finditer(clause))))
                continue
            tempo.range = None if moves else _range(targets, before)
            tempo.bpm = sum(tempo.range) / 2 if tempo.range else targets[0]
            targets = targets[1:] if moves else []
        elif moves:
            targets = targets[1:]
        elif _is_same(previous.value, targets, lead + clause):
            continue
        elif not (LATER.search(lead) or _GRADUAL.search(lead) or when_of(text, *phrase[:2])):
            raise conflict(text, "tempo", previous, phrase)
        is_gradual = not _SUDDEN.search(clause) and bool(moves or _GRADUAL.search(clause) or lead == " to ")
        when = when_of(text, *phrase[:2])
        for target in targets if moves else targets[-1:]:
            _check_direction(clause, tempo.changes[-1].bpm if tempo.changes else tempo.bpm, target)
            unplaced += [] if when else [len(tempo.changes)]
            tempo.changes.append(TempoChange(when or When(), target, is_gradual=is_gradual))
    # Changes that are given no place divide the piece evenly. A gradual one needs the part before it to happen in.
    opens_moving = bool(tempo.changes) and tempo.changes[0].is_gradual
    for index in unplaced:
        share = (index + (not opens_moving)) / (len(tempo.changes) + (not opens_moving))
        tempo.changes[index] = replace(tempo.changes[index], when=When(share=share))


def _moves(written: str, before: str, clause: str) -> bool:
    """Return whether a run of tempi is a change, rather than a range to choose from."""
    if _GRADUAL.search(clause) or re.search("→|->|(?:up|down) to", written):
        return " or " not in written
    is_journey = " to " in written and re.search(r"(?i)\b(?:from|go\w+|mov\w+|chang\w+) $", before)
    return bool(is_journey) and not _RANGE_WORDS.search(clause)


def _range(numbers: list[float], before: str) -> tuple[float, float] | None:
    if len(numbers) > 1:
        return min(numbers), max(numbers)
    if not (bound := _BOUND.search(before)):
        return None
    is_ceiling = bool(bound["under"]) != is_negated(before, bound.start())
    return (
        (round(numbers[0] / _BOUND_RATIO), numbers[0]) if is_ceiling else (numbers[0], round(numbers[0] * _BOUND_RATIO))
    )


def _is_same(earlier: list[float], later: list[float], words: str) -> bool:
    """Return whether a tempo only repeats an earlier one, offers another, or counts it in half or double time."""
    is_recounted = later[0] in (earlier[-1] * 2, earlier[-1] / 2) and re.search("(?i)half|double", words)
    is_aside = (is_recounted and not LATER.search(words)) or re.match(r"(?i),? or ", words)
    return bool(is_aside) or (min(earlier) - 0.5 <= later[0] <= max(earlier) + 0.5)


def _fits(typical: float, numbers: list[float]) -> bool:
    return min(numbers) / _FURTHEST_FROM_A_TERM <= typical <= max(numbers) * _FURTHEST_FROM_A_TERM


def _is_of_the_piece(text: str, drift: re.Match[str]) -> bool:
    """Return whether it is the music that speeds up or slows down, and not "a snare roll speeding up"."""
    is_italian = re.match(r"(?i)accel(?!erat)|rit|rall|string", drift[0])
    return bool(is_italian or _THE_PIECE.search(sentence_before(text, drift.start())))


def _ratio(drift: re.Match[str]) -> float:
    return _DRIFT_RATIO if drift["faster"] else 1 / _DRIFT_RATIO


def _check_direction(clause: str, start: float | None, target: float) -> None:
    drifts = list(_DRIFT.finditer(clause))
    if start and len(drifts) == 1 and bool(drifts[0]["faster"]) != (target > start):
        raise InputError(f"{drifts[0][0]!r} conflicts with a change from {start:g} to {target:g} BPM")

"""The one time signature of a passage."""

import re

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.prompts.mention import Mention, blanked, sentence_before
from intempo.data_contracts.prompts.negation import is_negated
from intempo.data_contracts.prompts.numbers import NUMBER, NUMBER_WORDS, read_number
from intempo.data_contracts.prompts.rhythm import find_signatures
from intempo.data_contracts.prompts.strict.wordings import OPENS_PHRASE, PHRASE_END, conflict
from intempo.data_contracts.signatures import Signature

_COUNT = "|".join(list(NUMBER_WORDS)[1:15])
_SPELLED = re.compile(
    rf"\b(?:in )?({_COUNT}|\d\d?(?=-\d time))[ -](four|eight|two|(?<=-)[248])\b"
    rf"(?: time\b| feel\b| met(?:er|re)\b|{PHRASE_END}|(?= (?:at|with|in|jig|waltz|groove|ballad)\b))",
    re.IGNORECASE,
)
_LABEL = r"\b(?:time sig(?:nature)?|met(?:er|re)|beats (?:per|a|to the) (?:bar|measure))(?: ?[:=] ?| of | is )"
_COUNTED = re.compile(
    rf"{_LABEL}(\d{{1,3}})(?![\w/+]|\.\d| ?/)|({NUMBER})[ -]beats?(?: ?/ ?| per | a | to the |[ -])(?:bar|measure)"
    rf"|\b(?:bars|measures) of ({NUMBER}) beats|\bin ([5-9]|1[0-5]|{_COUNT})(?:{PHRASE_END}|(?= at \d| time\b))",
    re.IGNORECASE,
)
_ALLA_BREVE = re.compile(r"\balla breve\b", re.IGNORECASE)
_GROUPING = re.compile(
    r"(?P<cue>\0(?: time)?[ ,(]+(?:(?:grouped|counted|felt|divided|split|as|in|into) ){0,2})?"
    r"(?<![\w./+-])(?P<groups>\d(?: ?\+ ?\d){1,7}|(?(cue)[2-4](?:-[2-4]){1,7}|(?!)))(?![\w/+-])"
)
_FRACTION = re.compile(r"(?<![\w./])\d{1,9}/\d{1,9}(?![\w/])")
_METRE_BEFORE = re.compile(rf"(?:\bin |{_LABEL}|\btime: ?|\btime sig(?:nature)? )$", re.IGNORECASE)
_METRE_AFTER = re.compile(r"[ -](?:time|met(?:er|re)|signature)\b", re.IGNORECASE)
_IDIOMS = ("24/7", "50/50", "9/11", "20/20", "10/10", "1/2", "1/4", "1/8", "1/16", "1/32")
_ONE_BEAT = re.compile(rf"\b1/\d+{_METRE_AFTER.pattern}|{_LABEL}1/\d|\bin 1/4{PHRASE_END}", re.IGNORECASE)
_UNREAD_LABEL = re.compile(r"\b(?:time signature|met(?:er|re)) ?[:=] ?(?!free|any|odd|none)\w[^\s,;]*", re.IGNORECASE)


def read_signature(text: str) -> tuple[Signature | None, list[tuple[int, int]]]:
    """Return the signature, and the ranges that speak of one. "Not in 4/4" alone is taken as 3/4."""
    spelled = [
        Mention(*match.span(), Signature(int(read_number(match[1])), int(read_number(match[2]))))
        for match in _SPELLED.finditer(text)
    ]
    spelled += [Mention(*match.span(), Signature(2, 2)) for match in _ALLA_BREVE.finditer(text)]
    rest = blanked(text, (each[:2] for each in spelled))
    found = [*spelled, *find_signatures(rest), *find_signatures(rest, negated=True)]
    for match in _COUNTED.finditer(blanked(text, (each[:2] for each in found))):
        found.append(Mention(*match.span(), Signature(int(read_number(match[match.lastindex or 0])))))
    spans = [each[:2] for each in found]
    _refuse_unread(blanked(text, spans))
    ruled_out = [each for each in found if is_negated(text, each.start)]
    stated = sorted(set(found) - set(ruled_out), key=_fullest_first)
    if not stated:
        usual = (Signature(beats) for beats in (4, 3, 5))
        avoided = {each.value for each in ruled_out}
        return next((each for each in usual if each not in avoided), None) if avoided else None, spans
    first = stated[0]
    for other in stated[1:]:
        is_its_count = "/" not in text[other.start : other.end] and other.value.count in (
            first.value.beats,
            first.value.count,
        )
        is_alternative = text.endswith(" or ", 0, max(first.start, other.start))
        is_ungrouped = other.value == Signature(first.value.count, first.value.unit)
        if other.value != first.value and not is_ungrouped and not is_its_count and not is_alternative:
            raise conflict(text, "metre", *sorted((first, other), key=lambda each: each.start))
    if denial := next((each for each in ruled_out if each.value == first.value), None):
        raise InputError(f"{text[denial.start : denial.end]!r} is both asked for and ruled out")
    return _grouped(first.value, blanked(text, spans), spans)


def _fullest_first(mention: Mention[Signature]) -> tuple[bool, bool, int]:
    return not mention.value.grouping, mention.value.unit == 4, mention.start


def _grouped(signature: Signature, rest: str, spans: list[tuple[int, int]]) -> tuple[Signature, list[tuple[int, int]]]:
    """Add a grouping that is written apart, as in "7/8 (3+2+2)". The 3+3+2 of 4/4 is only a rhythm."""
    for match in _GROUPING.finditer(rest):
        groups = re.findall(r"\d", match["groups"])
        total = sum(map(int, groups))
        if total == signature.count and not is_negated(rest, match.start("groups")):
            return Signature.parse(f"{'+'.join(groups)}/{signature.unit}"), [*spans, match.span("groups")]
        if match["cue"] and "+" in match[0] and total % signature.count:
            raise InputError(f"{match['groups']!r} does not add up to a bar of {signature}")
    return signature, spans


def _refuse_unread(text: str) -> None:
    unread = [match[0] for match in _UNREAD_LABEL.finditer(text) if "/" not in match[0]]
    for match in _FRACTION.finditer(text):
        before = sentence_before(text, match.start())
        stands_alone = OPENS_PHRASE.search(before) and re.compile(PHRASE_END).match(text, match.end())
        is_named = _METRE_BEFORE.search(before) or _METRE_AFTER.match(text, match.end())
        if match[0] in _IDIOMS:
            is_named, stands_alone = _ONE_BEAT.search(text, max(0, match.start() - 20), match.end() + 12), None
        if (is_named or stands_alone) and not text.startswith(" of", match.end()):
            unread.append(match[0])
    if unread:
        raise InputError(f"{unread[0]!r} is not a time signature; write it like 3/4, 6/8 or 7/8")

"""What the readers of several controls share: where a phrase ends, when a change happens, and conflicts."""

import re
from typing import Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.prompts.asked import When
from intempo.data_contracts.prompts.mention import Mention, sentence_after, sentence_before
from intempo.data_contracts.prompts.numbers import NUMBER, read_number

PHRASE_END = r"(?= ?(?:$|[\n\0,;:!?|()\[\]]|\.(?!\d)|[-–—/] ))"
OPENS_PHRASE = re.compile(r"(?:^|[\0,;:|(\[]| [-–—/]) ?$")  # of what precedes in the sentence
BARS = r"(?:bars?|measures?)\b"
CLOCK = r"(?<![\w:.])(\d{1,3}):([0-5]\d)(?![\w:])"
LATER = re.compile(
    r"\b(?:then|to|into|later|after\w*|until|end\w*|finish\w*|finally|clos\w+|half ?way|midway|last|final|second half"
    r"|switch\w*|chang\w+|shift\w*|mov\w+|jump\w*|drop\w*|becom\w+|from bar|at bar)\b|→|->",
    re.IGNORECASE,
)
_WHEN = re.compile(
    rf"\b(?:at|from|in|on) (?:bar|measure) (?P<bar>{NUMBER})"
    rf"|\b(?:at|from|after|(?P<last>last|final)) (?:about |around |the )?"
    rf"(?:(?P<count>{NUMBER})[ -]?(?P<unit>{BARS}|s\b|sec|min)|(?P<clock>{CLOCK})|(?<=last )(?P<one>{BARS}))"
    r"|\b(?P<middle>half ?-?way|midway|in the middle|second half)"
    r"|\b(?:(?:at|for|near|towards?) the end|(?:last|final) (?:chorus|verse|section|part)|end(?:s|ing)?|outro)\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[,;]| (?:and|then|but) ")
_SHARE_BEFORE_THE_ENDING = 0.75


def clause_around(text: str, start: int, end: int) -> str:
    before, after = sentence_before(text, start), sentence_after(text, end)
    return _CLAUSE_END.split(before)[-1] + text[start:end] + _CLAUSE_END.split(after)[0]


def when_of(text: str, start: int, end: int) -> When | None:
    """Return when the change that is stated in a range of the text happens, if its clause says."""
    if not (matches := list(_WHEN.finditer(clause_around(text, start, end)))):
        return None
    match = next((each for each in matches if each.lastgroup), matches[0])
    sign = -1 if match["last"] else 1
    if match["bar"]:
        return When(bars=max(0, int(read_number(match["bar"])) - 1))
    if match["one"]:
        return When(bars=-1)
    if match["clock"]:
        return When(seconds=sign * clock_seconds(match["clock"]))
    if match["count"]:
        count, unit = sign * read_number(match["count"]), match["unit"].lower()
        return When(bars=int(count)) if re.match(BARS, unit) else When(seconds=count * (60 if unit == "min" else 1))
    return When(share=0.5 if match["middle"] else _SHARE_BEFORE_THE_ENDING)


def clock_seconds(written: str) -> float:
    minutes, seconds = written.split(":")
    return 60.0 * int(minutes) + int(seconds)


def conflict(text: str, control: str, first: Mention[Any], second: Mention[Any]) -> InputError:
    one, other = (text[each.start : each.end].strip() for each in (first, second))
    return InputError(f"{one!r} and {other!r} conflict as the {control}; give one, or give each its own section")

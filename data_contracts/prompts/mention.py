"""Places in a text that state a control."""

import re
from collections.abc import Iterable
from typing import NamedTuple

READ = "\0"  # stands for each character that has been read, and is punctuation to every pattern
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_REACH = 100  # characters; looking no further keeps reading linear


class Mention[T](NamedTuple):
    start: int
    end: int
    value: T


def apply_edits(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Replace ranges of `text`. Of two that overlap, only the later one is applied."""
    pieces, limit = [], len(text)
    for start, end, replacement in sorted(edits, reverse=True):
        if end <= limit:
            pieces += [text[end:limit], replacement]
            limit = start
    return text[:limit] + "".join(reversed(pieces))


def blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Return the text with some ranges marked as read. Every other character keeps its place."""
    characters = list(text)
    for start, end in spans:
        characters[start:end] = READ * (end - start)
    return "".join(characters)


def sentence_before(text: str, position: int) -> str:
    return _SENTENCE_END.split(text[max(0, position - _REACH) : position])[-1]


def sentence_after(text: str, position: int) -> str:
    return _SENTENCE_END.split(text[position : position + _REACH])[0]

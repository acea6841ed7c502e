"""Names for pieces, and for their files."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable
from itertools import count

LONGEST_NAME = 120
_LONGEST_TITLE = 48
_MOST_STEM_BYTES = 200  # file systems allow 255, and a record's name adds to it
_EDIT = re.compile(r", (?:repainted|continued|infilled|accompanied|new chords)(?: \d+)?$")


def title_of(prompt: str) -> str:
    """Return a short name from a prompt's first sentence: 'A jazz waltz. 140 BPM' gives 'Jazz waltz'."""
    sentence = re.split(r"[.!?;](?:\s|$)|\n", prompt.strip())[0]
    words = re.sub(r"^(?:[Aa]n?|[Tt]he) (?=[a-z])(?!(?:minor|major|flat|sharp)\b)", "", sentence)
    title = textwrap.shorten(words, _LONGEST_TITLE, placeholder="") or words[:_LONGEST_TITLE]
    title = re.sub(r"(?:[\s,.:|-]|\b(?:a|an|the|and|with|of|in|at|on|for)\b)+$", "", title)
    return title[:1].upper() + title[1:] or "Untitled"


def edited_name(name: str, done: str) -> str:
    """Return the name for an edit of a piece. It tells only of the latest edit, so that names do not grow."""
    return f"{_EDIT.sub('', name)}, {done}"


def file_stem(name: str) -> str:
    """Return a name without what a file's name cannot hold on some system."""
    stem = " ".join(re.sub(r'[\x00-\x1f<>:"/\\|?*]', " ", name).split())
    return stem.encode()[:_MOST_STEM_BYTES].decode(errors="ignore").strip(". ") or "Untitled"


def unused(name: str, taken: Iterable[str]) -> str:
    """Return the name, with a number after it if it is taken in any case or Unicode form."""
    used = {*map(_folded, taken)}
    numbered = (f"{name} {number}" if number > 1 else name for number in count(1))
    return next(each for each in numbered if _folded(each) not in used)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

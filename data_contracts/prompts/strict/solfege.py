"""Keys that are named in fixed-do solfège, such as "Re minor" or "si bémol majeur"."""

import re

from intempo.data_contracts.modes import MODE_PATTERN
from intempo.data_contracts.prompts.mention import sentence_before
from intempo.data_contracts.prompts.strict.wordings import OPENS_PHRASE, PHRASE_END

_LETTERS = {"do": "C", "ut": "C", "re": "D", "ré": "D", "mi": "E", "fa": "F", "sol": "G", "la": "A", "si": "B"}
_KEY = re.compile(
    rf"(?<![\w'’-])(?P<note>{'|'.join([*_LETTERS, *map(str.title, _LETTERS)])})"
    r"(?i:[ -]?(?:(?P<sharp>[#♯]|sharp|di[eè]se|diesis|sostenido|sustenido)|(?P<flat>[b♭]|flat|b[eé]mol(?:le)?)))?"
    r"(?:[ -](?P<mode>(?P<foreign>(?i:majeur|mineur|maggiore|minore))"
    rf"|{MODE_PATTERN}|(?i:ma[jyi]or|m[ie]nor)))?(?![\w#-])"
    rf"(?P<ends>{PHRASE_END}|(?= (?:at|with|for|then|to|in|\d+)\b))?"
)
_CUE = re.compile(r"(?i)\b(?:in|en|em|key(?: of| is|:))\s$")


def with_letter_keys(text: str) -> str:
    """Return the text with its solfège keys in letters. English such as "do minor edits" stays as it is."""
    return _KEY.sub(_in_letters, text)


def _in_letters(match: re.Match[str]) -> str:
    before, mode, ends = sentence_before(match.string, match.start()), match["mode"], match["ends"] is not None
    if mode:
        is_set_off = OPENS_PHRASE.search(before) and match["note"].istitle()
        is_key = match["foreign"] or _CUE.search(before) or ends or is_set_off
    else:
        is_key = _CUE.search(before) and ends and match["note"].istitle()
    if not is_key:
        return match[0]
    if not re.fullmatch(MODE_PATTERN, mode or ""):
        mode = "minor" if mode and mode[1] in "ieIE" else "major"
    return f"{_LETTERS[match['note'].lower()]}{'#' if match['sharp'] else 'b' if match['flat'] else ''} {mode}"

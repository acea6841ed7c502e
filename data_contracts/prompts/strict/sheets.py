"""Turn a chart as it is saved, in ChordPro, Markdown or with lyrics under its chords, into plain lines."""

import re
import unicodedata
from itertools import pairwise

from intempo.data_contracts.prompts.strict.chord_tokens import CHORD, NO_CHORD, TIMES
from intempo.data_contracts.prompts.strict.chordpro import from_chordpro, is_chordpro
from intempo.data_contracts.prompts.strict.headings import may_be_lyrics
from intempo.data_contracts.prompts.strict.solfege import with_letter_keys

_SIGNS = str.maketrans(
    {"𝄆": "|:", "𝄇": ":|", "‖": "||", "│": "|", "｜": "|", "¦": "|", "𝄀": "|", "𝄁": "||", "𝄂": "||", "𝄎": "%"}
    | {
        "⁄": "/",
        "＃": "#",
        "：": ":",
        "，": ",",
        "‐": "-",
        "‑": "-",
        "⇒": "→",
        "\t": "    ",
        "`": "",
        "İ": "I",
        "ı": "i",
    }
    | {"ſ": "s", "♮": ""}
    | dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789", strict=True))
)
_CHORD_LINE = re.compile(rf"(?:(?>{CHORD}|{NO_CHORD}|{TIMES})(?![\w#])|[ /%().-])++")
_CREDIT = re.compile(r"(?:title|artist|composer|album|author|by|tuning|copyright|words|music by) ?:.*", re.IGNORECASE)
_TABLATURE = re.compile(r"[A-Ga-g][#b]? ?[|:](?=.*--)[-\dhpbrx/\\~|() ]+|(?=.*[-=_*~]{3})[-=_*~|: ]+")
_ABBREVIATION = re.compile(
    r"\b(accel|rit|ritard|rall|approx|min|sec)\.(?= [a-z\d]|,)"
)  # its full stop ends no sentence
_JOINER = re.compile(r"_(?<=[\w#]_)(?=\w)")  # of a file's name, such as Lofi_85bpm_Ebmaj
_CAPO = re.compile(r"\bcapo(?: on| at)?(?: the| fret)?:? ?(\d\d?)(?:st|nd|rd|th)?(?: fret)?", re.IGNORECASE)


def plain_lines(text: str) -> tuple[str, list[str]]:
    """Return a text with single spaces and no lyrics, and a note on each kind of thing that was set aside."""
    lines = [_plain_characters(line) for line in text.splitlines()]
    lines = [line for line in lines if not (_CREDIT.fullmatch(line.strip()) or _TABLATURE.fullmatch(line.strip()))]
    lines, has_lyrics = from_chordpro(lines) if is_chordpro(lines) else (lines, False)
    if not has_lyrics:
        lines, has_lyrics = _without_lyrics(lines)
    text = "\n".join(
        " ".join(re.sub(r"^ *(?:#+|[*•>-]|\d\d?[.)]) |\*\*|__", "", line).split()) for line in lines
    ).strip()
    notes = ["The chart's lyrics are not used; give the words to sing as lyrics."] * has_lyrics
    notes += [
        f"{capo[0]!r} is not applied; the chords sound as written." for capo in _CAPO.finditer(text) if int(capo[1])
    ][:1]
    return with_letter_keys(_ABBREVIATION.sub(r"\1", _CAPO.sub("", _JOINER.sub(" ", text)))), notes


def _plain_characters(line: str) -> str:
    if line.isascii() and line.isprintable():
        return line.translate(_SIGNS)
    kinds = ((each, unicodedata.category(each)) for each in line.translate(_SIGNS))
    return "".join(
        " " if kind == "Zs" else each for each, kind in kinds if kind not in ("Cc", "Cf") and each != "\ufe0f"
    )


def _without_lyrics(lines: list[str]) -> tuple[list[str], bool]:
    """Drop the lines that are sung under lines of chords. One such line alone may be a description, and stays."""
    is_chords = [bool(re.search("[A-G]", line) and _CHORD_LINE.fullmatch(line)) for line in lines]
    filled = [index for index, line in enumerate(lines) if line.strip()]  # a web page's copy has blank lines between
    pairs = [
        (place, above, below)
        for place, (above, below) in enumerate(pairwise(filled))
        if is_chords[above] and not is_chords[below] and may_be_lyrics(lines[below].strip())
    ]
    alternates = any(later[0] - earlier[0] == 2 for earlier, later in pairwise(pairs))
    is_sheet = alternates or any("   " in lines[above].rstrip() and below == above + 1 for _, above, below in pairs)
    if not is_sheet:
        return lines, False
    return [
        line
        for index, line in enumerate(lines)
        if index < pairs[0][2] or is_chords[index] or not may_be_lyrics(line.strip())
    ], True

"""Turn a chart as it is saved, in ChordPro, Markdown or with lyrics under its chords, into plain lines."""

import re
import unicodedata
from itertools import pairwise

from intempo.data_contracts.chords import unknown_chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.prompts.strict.chord_tokens import CHORD, NO_CHORD, TIMES
from intempo.data_contracts.prompts.strict.headings import NAME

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
_DIRECTIVE = re.compile(r"\{ ?([a-z_]+)(?:[: ] ?([^{}\n]*))?\}", re.IGNORECASE)
_FIELDS = {"key": "Key", "tempo": "Tempo", "time": "Time signature", "duration": "Length", "capo": "Capo"}
_SHORT_DIRECTIVES = {"soc": "chorus", "sov": "verse", "sob": "bridge", "sot": "tab", "sog": "grid"}
_COMMENTS = ("c", "ci", "cb", "comment", "comment_italic", "comment_box", "highlight")
_INLINE_CHORD = re.compile(rf"\[((?!{NAME})[A-H][^\s\[\]]{{0,15}}|{NO_CHORD}|[|:%/.]{{1,3}})\]")
_CHORD_LINE = re.compile(rf"(?:(?>{CHORD}|{NO_CHORD}|{TIMES})(?![\w#])|[ /%().-])++")
_CHORDS_AFTER_A_HEADING = re.compile(rf"\] ?(?:\||(?=[A-G]){CHORD} (?=[A-G]){CHORD}(?!\w))")
_CREDIT = re.compile(r"(?:title|artist|composer|album|author|by|tuning|copyright|words|music by) ?:.*", re.IGNORECASE)
_TABLATURE = re.compile(r"[A-Ga-g][#b]? ?[|:](?=.*--)[-\dhpbrx/\\~|() ]+|(?=.*[-=_*~]{3})[-=_*~|: ]+")
_STATES_CONTROL = re.compile(r"\d ?(?:bars?|bpm|sec)|\d/\d|\b(?:key|tempo) ?:|^\(|:$|^\[", re.IGNORECASE)
_ABBREVIATION = re.compile(
    r"\b(accel|rit|ritard|rall|approx|min|sec)\.(?= [a-z\d]|,)"
)  # its full stop ends no sentence
_CAPO = re.compile(r"\bcapo(?: on| at)?(?: the| fret)?:? ?(\d\d?)(?:st|nd|rd|th)?(?: fret)?", re.IGNORECASE)


def plain_lines(text: str) -> tuple[str, list[str]]:
    """Return a text with single spaces and no lyrics, and a note on each kind of thing that was set aside."""
    lines = [_plain_characters(line) for line in text.splitlines()]
    is_chordpro = any(_DIRECTIVE.fullmatch(line.strip()) or _has_inline_chords(line) for line in lines)
    lines = [line for line in lines if not (_CREDIT.fullmatch(line.strip()) or _TABLATURE.fullmatch(line.strip()))]
    lines, has_lyrics = _from_chordpro(lines) if is_chordpro else _without_lyrics(lines)
    text = "\n".join(
        " ".join(re.sub(r"^ *(?:#+|[*•>-]|\d\d?[.)]) |\*\*|__", "", line).split()) for line in lines
    ).strip()
    notes = ["The chart's lyrics are not used; give the words to sing as lyrics."] * has_lyrics
    notes += [
        f"{capo[0]!r} is not applied; the chords sound as written." for capo in _CAPO.finditer(text) if int(capo[1])
    ][:1]
    return _ABBREVIATION.sub(r"\1", _CAPO.sub("", text)), notes


def _plain_characters(line: str) -> str:
    kinds = ((each, unicodedata.category(each)) for each in line.translate(_SIGNS))
    return "".join(
        " " if kind == "Zs" else each for each, kind in kinds if kind not in ("Cc", "Cf") and each != "\ufe0f"
    )


def _has_inline_chords(line: str) -> bool:
    """Return whether a line has chords in brackets. A lone [A] before a line's chords or its end is a heading."""
    chords = [match for match in _INLINE_CHORD.finditer(line) if re.fullmatch(CHORD, match[1])]
    if _CHORDS_AFTER_A_HEADING.search(line):
        return False
    return len(chords) > 1 or any(line[match.end() : match.end() + 1].isalpha() for match in chords)


def _from_chordpro(lines: list[str]) -> tuple[list[str], bool]:
    plain, has_lyrics, in_tab, in_song = [], False, False, False
    for line in map(str.strip, lines):
        if directive := _DIRECTIVE.fullmatch(line):
            name, value = directive[1].lower(), re.sub(r'^label="(.*)"$', r"\1", (directive[2] or "").strip())
            part = _SHORT_DIRECTIVES.get(name) or (name.startswith("start_of_") and name.removeprefix("start_of_"))
            in_tab = part in ("tab", "abc", "ly")
            plain.append(_directive(name, value, part or None))
            in_song = bool(part) or (in_song and not name.startswith(("eo", "end_of")))
        elif in_tab or (line.startswith("#") and not re.fullmatch(rf"#+ {NAME}(?: \d)?(?: \(.*\))?", line)):
            continue
        elif any(
            re.fullmatch(rf"{CHORD}|{NO_CHORD}", chord) or not line.endswith("]")
            for chord in _INLINE_CHORD.findall(line)
        ):
            heading = re.match(rf"{NAME}(?: \d)?:", line)
            times = re.search(rf"\(?{TIMES}\)?$", line)
            words = _INLINE_CHORD.sub("", line[heading.end() if heading else 0 : times.start() if times else None])
            entries = [match[1] or match[0] for match in re.finditer(rf"{_INLINE_CHORD.pattern}|:?\|+:?", line)]
            plain.append(" ".join([heading[0] if heading else "", *map(_checked, entries), times[0] if times else ""]))
            has_lyrics, in_song = has_lyrics or bool(re.search(r"\w", words)), True
        elif in_song and _may_be_lyrics(line):
            has_lyrics = True
        else:
            plain.append(line)
    return plain, has_lyrics


def _checked(entry: str) -> str:
    if entry[0].isalpha() and not re.fullmatch(rf"{CHORD}|{NO_CHORD}", entry):
        raise unknown_chord(entry)
    return entry


def _directive(name: str, value: str, part: str | None) -> str:
    if name in _FIELDS:
        return f"{_FIELDS[name]}: {value}"
    if name == "transpose" and value.strip("+-0"):
        raise InputError(f"'{{transpose: {value}}}' cannot be followed; write the chords as they sound")
    if name == "chorus":
        return "[Chorus]"
    if part and (value or part != "grid") and part not in ("tab", "abc", "ly"):
        return "" if part == "grid" and not re.match(NAME, value) else f"[{value or part}]"
    return value if name in _COMMENTS else ""


def _without_lyrics(lines: list[str]) -> tuple[list[str], bool]:
    """Drop the lines that are sung under lines of chords. One such line alone may be a description, and stays."""
    is_chords = [bool(re.search("[A-G]", line) and _CHORD_LINE.fullmatch(line)) for line in lines]
    sung = [
        index + 1
        for index, (_, line) in enumerate(pairwise(lines))
        if is_chords[index] and not is_chords[index + 1] and _may_be_lyrics(line.strip())
    ]
    is_sheet = any("   " in lines[index - 1].rstrip() for index in sung) or any(b - a == 2 for a, b in pairwise(sung))
    if not is_sheet:
        return lines, False
    return [
        line
        for index, line in enumerate(lines)
        if index < sung[0] or is_chords[index] or not _may_be_lyrics(line.strip())
    ], True


def _may_be_lyrics(line: str) -> bool:
    words = line.split()
    chords = sum(re.fullmatch(CHORD, word) is not None and word[0].isupper() for word in words)
    is_heading = re.match(rf"\W*(?i:repeat |order|structure|form)?(?:{NAME}\W*(?:\d|[x×]\d|$|[A-G]\b)|{NAME}:|:)", line)
    return 2 * chords < len(words) and not (is_heading or "|" in line or _STATES_CONTROL.search(line))

"""Turn a ChordPro file's directives and bracketed chords into a plain chart's lines."""

import re

from intempo.data_contracts.chords import unknown_chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.prompts.strict.chord_tokens import CHORD, NO_CHORD, TIMES
from intempo.data_contracts.prompts.strict.headings import NAME, may_be_lyrics

_DIRECTIVE = re.compile(r"\{ ?([a-z_]+)(?:[: ] ?([^{}]*))?\}", re.IGNORECASE)
_FIELDS = {"key": "Key", "tempo": "Tempo", "metronome": "Tempo", "time": "Time signature", "duration": "Length"}
_FIELDS |= {"capo": "Capo"}
_SHORT_NAMES = {"soc": "chorus", "sov": "verse", "sob": "bridge", "sop": "part", "sot": "tab", "sog": "grid"}
_SECTION_START = re.compile(r" *\{ ?(?:so|start_of_)[cvbp]", re.IGNORECASE)
_NOT_CHORDS = ("tab", "abc", "ly", "svg")
_COMMENTS = ("c", "ci", "cb", "comment", "comment_italic", "comment_box", "highlight")
_BRACKETED = re.compile(rf"\[((?!{NAME})[A-H][^\s\[\]]{{0,15}}|{NO_CHORD}|[|:%/.]{{1,3}})\]")
_ENTRY = re.compile(rf"{_BRACKETED.pattern}|:?\|+:?")
_KNOWN = re.compile(rf"{CHORD}|{NO_CHORD}")
_CHORDS_AFTER_A_HEADING = re.compile(rf"\] ?(?:\||(?=[A-G]){CHORD} (?=[A-G]){CHORD}(?!\w))")
_HEADING = re.compile(rf"[#*\[ ]*(?i:repeat )?(?:\w+ )?{NAME}(?: \d)?(?:[\]:].*|[* ]*| \(.*| {TIMES})")


def is_chordpro(lines: list[str]) -> bool:
    return any(_DIRECTIVE.match(line.strip()) or _has_chords(line) for line in lines)


def from_chordpro(lines: list[str]) -> tuple[list[str], bool]:
    """Return the plain lines, and whether there were lyrics."""
    sheet = _Sheet(marks_sections=any(_SECTION_START.match(line) for line in lines))
    for line in map(str.strip, lines):
        if directive := _DIRECTIVE.match(line):
            sheet.follow(directive[1].lower(), re.sub(r'^(?:label=)?"(.*)"$', r"\1", (directive[2] or "").strip()))
            line = line[directive.end() :].strip()
        if line or not directive:
            sheet.add(line)
    return [*sheet.lines, *sheet.waiting], sheet.has_lyrics


def _has_chords(line: str) -> bool:
    """Return whether a line has chords in brackets. A lone [A] before a line's chords or its end is a heading."""
    chords = [match for match in _BRACKETED.finditer(line) if _KNOWN.fullmatch(match[1])]
    if _CHORDS_AFTER_A_HEADING.search(line):
        return False
    return len(chords) > 1 or any(line[match.end() : match.end() + 1].isalpha() for match in chords)


class _Sheet:
    def __init__(self, marks_sections: bool) -> None:
        self.lines: list[str] = []
        self.has_lyrics = False
        self.marks_sections = marks_sections  # then what is sung outside them is a verse
        self.waiting: list[str] = []  # a key or tempo that is set between sections, for the next
        self.is_sung = marks_sections  # whether plain words are lyrics from here on
        self.has_begun = self.is_in_section = self.is_just_headed = self.is_skipping = False

    def follow(self, name: str, value: str) -> None:
        part = _SHORT_NAMES.get(name) or (name.removeprefix("start_of_") if name.startswith("start_of_") else None)
        if name in _FIELDS:
            is_between = self.marks_sections and self.has_begun and not self.is_in_section
            (self.waiting if is_between else self.lines).append(f"{_FIELDS[name]}: {value}")
        elif name == "transpose" and value.strip("+-0"):
            raise InputError(f"'{{transpose: {value}}}' cannot be followed; write the chords as they sound")
        elif name == "chorus":
            self._head("[Chorus]")
            self.is_in_section = self.is_just_headed = False
        elif part in _NOT_CHORDS:
            self.is_skipping = True
        elif part == "grid":
            self.add(value if _HEADING.fullmatch(value) else "")
        elif part and (value or not self.is_just_headed):
            self._head(f"[{value or part}]")
        elif name.startswith(("eo", "end_of")):
            self.is_in_section = self.is_in_section and (self.is_skipping or name in ("eog", "end_of_grid"))
            self.is_skipping = self.is_just_headed = False
        elif name in _COMMENTS and (_HEADING.fullmatch(value) or _BRACKETED.search(value)):
            self.add(value)
        elif name in _COMMENTS:
            self.lines.append(value)

    def add(self, line: str) -> None:
        is_heading = _HEADING.fullmatch(line)
        if self.is_skipping or (line.startswith("#") and not is_heading):
            return
        if not any(_KNOWN.fullmatch(entry) or not line.endswith("]") for entry in _BRACKETED.findall(line)):
            if is_heading:
                self._head(line)
            elif self.has_begun and self.is_sung and may_be_lyrics(line):
                self.has_lyrics = True
            else:
                self.lines.append(line)
                self.is_just_headed &= not line
            return
        if heading := re.match(rf"{NAME}(?: \d)?:", line):
            self._head(heading[0])
        elif self.marks_sections and not self.is_in_section:
            self._head("[Verse]")
        times = re.search(rf"\(?{TIMES}\)?$", line)
        sung = line[heading.end() if heading else 0 : times.start() if times else None]
        entries = [match[1] or match[0] for match in _ENTRY.finditer(sung)]
        if unknown := next((each for each in entries if each[0].isalpha() and not _KNOWN.fullmatch(each)), None):
            raise unknown_chord(unknown)
        self.lines.append(" ".join([*entries, times[0] if times else ""]))
        self.has_lyrics |= re.search(r"\w", _BRACKETED.sub("", sung)) is not None
        self.has_begun, self.is_sung, self.is_just_headed = True, True, False

    def _head(self, heading: str) -> None:
        self.lines += [heading, *self.waiting]
        self.waiting = []
        self.has_begun = self.is_in_section = self.is_just_headed = True

"""What follows a chord's root on a lead sheet: the ways to write it, and the notes that it means."""

import re
from functools import lru_cache
from typing import NamedTuple

_MAJOR = r"(?:maj|Maj|MAJ|[mM][aA](?=\d)|j(?=7)|M|[Δ△∆^])"
# A dash is minor in D-7 and in "D- G7", but only a link in D-G-A.
_DASH = r"[-−](?=(?:[679]|1[13])(?!\d)|[Δ△∆^(]|maj|M7|/[A-G]| *(?:$|[|,\]\n])| +[A-G%/])"
_TRIAD = rf"(?:min|Min|MIN|mi|m(?!aj|a\d)|{_DASH}|dim|aug|[°ºøØ+]|o(?=7))"
_SIZE = r"(?:6/?9|1[13]|[245679])(?!\d)"
_DEGREE = r"(?:1[13]|[245679])(?!\d)"
_ALTERATION = (
    rf"(?:sus[24]?|add ?[#b♯♭]?{_DEGREE}|[#b♯♭]{_DEGREE}|\+(?:5|9|11)|-(?:5|9|13)(?!\d)|alt|aug|\+(?![A-G])"
    rf"|(?:no|omit) ?[35]|{_MAJOR}(?:7|9))"
)
_BRACKETED = rf"(?: ?\((?={_ALTERATION})|\()(?:(?:{_ALTERATION}|{_DEGREE})[,/]? ?){{1,5}}\)"
SYMBOL_PATTERN = (
    rf"(?=[^\s,.|]| \()(?:7M|{_TRIAD}?(?:(?<=m)[/-](?=maj|M7))?{_MAJOR}?(?:{_SIZE})?)"
    rf"(?:{_ALTERATION}|{_BRACKETED}|/(?:9|11|13)(?!\d)){{0,6}}(?<![A-G♯♭#b])"
)
_NUMBERS = {"two": 2, "second": 2, "four": 4, "fourth": 4, "five": 5, "fifth": 5, "six": 6, "sixth": 6, "seven": 7}
_NUMBERS |= {"seventh": 7, "nine": 9, "ninth": 9, "eleven": 11, "eleventh": 11, "thirteen": 13, "thirteenth": 13}
# The number in "C major 6/8" or "A minor 9 bars" is no part of a chord.
_COUNTS_SOMETHING = r"(?! ?/ ?(?:2|4|8|16)\b|[ -](?:bars?|beats?|measures?|sec|min|times|string|piece|eight)|[.:]\d)"
_SPELLED_SIZE = rf"(?:(?:1[13]|[679])(?:th)?|six(?:th)?|(?:seven|eleven|thirteen)(?:th)?|nine|ninth){_COUNTS_SOMETHING}"
_SPELLED_DEGREE = rf"(?:{_DEGREE}|{'|'.join(sorted(_NUMBERS, reverse=True))})"
_SPELLED = (
    r"[ :-]?(?i:(?:half[ -]?dim(?:inished)?|minor[ -]major(?=[ -](?:7|seven))|major|maj|minor|min"
    rf"|dom(?:inant)?(?=[ -]?{_SPELLED_SIZE})|dim(?:inished)?|aug(?:mented)?)(?:[ -]?{_SPELLED_SIZE})?"
    rf"|sus(?:pended)?(?:[ -]?(?:[24]|two|four(?:th)?|second){_COUNTS_SOMETHING})?|seventh|add(?: ?9| nine))"
    rf"(?:[ -]?(?:flat|sharp|add|[#b♯♭])[ -]?{_SPELLED_DEGREE}){{0,3}}"
    r"(?![A-Za-z\d#♯♭+]|\((?:[#b♯♭+\d]|add|maj|no|sus|M)|/9)"
)
SUFFIX_PATTERN = rf"(?:{_SPELLED}|{SYMBOL_PATTERN})"

_REWRITINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"^[ :]|^-(?=[A-Za-z]{3})(?!maj\d)", ""),
        (r"(?i)(?<=[a-z\d])[ -](?=[a-z#♯♭])|(?<=[a-z])[ -](?=\d)|(?<=\d)th|(?<=dim)inished|(?<=aug)mented", ""),
        (r"(?i)dom(?:inant)?|(?<=sus)pended|(?<=m)/| ", ""),
        (r"(?i)^(?:minor|min|mi|[-−])", "m"),
        (r"(?i:halfdim)|[øØ]", "ø"),
        (r"[Δ△∆^](?!\d)|^7M", "maj7"),
        (r"(?i:major|maj|ma(?=\d))|j(?=7)|M(?![A-Z])|[Δ△∆^]", "maj"),
        (r"^[°ºo]", "dim"),
        (r"(?i)flat|♭|-", "b"),
        (r"(?i)sharp|♯|(?<!^)\+(?=\d)", "#"),
        (r"\+", "aug"),
        (r"omit", "no"),
        (r"6(?:/?9|add9|\(9\))", "6/9"),
    ]
]
_SPELLED_NUMBER = re.compile("|".join(sorted(_NUMBERS, reverse=True)), re.IGNORECASE)
_HEAD = re.compile(r"(m(?!aj)|dim|aug|ø)?(maj)?(6/9|1[13]|[245679])?")
_TAIL = re.compile(r"sus[24]?|alt|aug|no[35]|maj[79]|(?:add)?[#b]?(?:1[13]|\d)")
_SEMITONES = {2: 2, 3: 4, 4: 5, 5: 7, 6: 9, 7: 10, 9: 2, 11: 5, 13: 9}


class Suffix(NamedTuple):
    name: str  # in plain letters, such as m7b5 for ø
    intervals: tuple[int, ...]  # the root, third, fifth, seventh and the rest, in that order


@lru_cache(maxsize=1024)
def read_suffix(written: str) -> Suffix:
    """Return the meaning of a text that matches `SUFFIX_PATTERN`."""
    text = _SPELLED_NUMBER.sub(lambda word: str(_NUMBERS[word[0].lower()]), written)
    for pattern, replacement in _REWRITINGS:
        text = pattern.sub(replacement, text)
    head = _HEAD.match(text := text.lower())
    assert head
    triad, major, size = head.groups("")
    changes = ["add" * each.isdigit() + each for each in _TAIL.findall(text, head.end())]
    changes = [{"sus": "sus4", "aug": "#5"}.get(each, each) for each in changes]
    for seventh in {"maj7", "maj9"}.intersection(changes):
        changes.remove(seventh)
        major, size, changes = "maj", seventh[-1], changes + ["add6"] * (size == "6")
    if triad == "ø":
        triad, size, changes = "m", size or "7", ["b5", *changes]
    elif triad == "aug" and size:
        triad, size, changes = "", size.strip("5"), ["#5", *changes]
    if size in ("2", "4"):
        size, changes = "", ["add2" if size == "2" else "add4" if triad else "sus4", *changes]
    if "alt" in changes:
        size = size or "7"
    major *= size in ("7", "9", "11", "13")
    tail = "".join(changes := list(dict.fromkeys(changes)))
    name = triad + major + size + (f"({tail})" if not triad + size and tail[:1] in ("#", "b") else tail)
    return Suffix(name, _intervals(triad, bool(major), size, changes))


def _intervals(triad: str, has_major_seventh: bool, size: str, changes: list[str]) -> tuple[int, ...]:
    """Return the semitones above the root. They are gathered by degree, as an alteration replaces its degree."""
    is_minor = triad in ("m", "dim")
    degrees = {1: [0], 3: [3 if is_minor else 4], 5: [{"dim": 6, "aug": 8}.get(triad, 7)]}
    stacked = {"6": [6], "6/9": [6, 9], "7": [7], "9": [7, 9], "11": [7, 9, 11], "13": [7, 9, 13]}.get(size, [])
    degrees |= {degree: [_SEMITONES[degree]] for degree in stacked}
    if 7 in degrees:
        degrees[7] = [11 if has_major_seventh else 9 if triad == "dim" else 10]
    if (size == "5" and not triad) or (size == "11" and not is_minor and not has_major_seventh):
        degrees[3] = []
    altered = set()
    for change in changes:
        if change == "alt":
            degrees |= {5: [8], 9: [1, 3]}
            continue
        kind, sign, number = re.findall(r"(sus|no|add|)([#b]?)(\d+)", change)[0]
        degree = int(number)
        note = 10 if degree == 7 else (_SEMITONES[degree] + {"#": 1, "b": -1, "": 0}[sign]) % 12
        degree = 3 if kind == "sus" else degree
        degrees[degree] = [] if kind == "no" else [*degrees[degree], note] if degree in altered else [note]
        altered.add(degree)
    return tuple(dict.fromkeys(note for notes in degrees.values() for note in notes))

"""Forms and progressions that have names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from intempo.data_contracts.chords import Bar, Chord
from intempo.data_contracts.keys import Key
from intempo.data_contracts.prompts.mention import Mention
from intempo.data_contracts.prompts.negation import is_negated
from intempo.data_contracts.prompts.numerals import numeral_chord

_RHYTHM_A = "I6,vi7 ii7,V7 iii7,VI7 ii7,V7 I7 IV7,#iv°7"
# A bar to each word, in a major and in a minor key.
_FORMS: dict[str, tuple[str | None, str | None]] = {
    "12-bar blues": ("I7 I7 I7 I7 IV7 IV7 I7 I7 V7 IV7 I7 V7", "i7 i7 i7 i7 iv7 iv7 i7 i7 VI7 V7 i7 V7"),
    "quick-change blues": ("I7 IV7 I7 I7 IV7 IV7 I7 I7 V7 IV7 I7 V7", "i7 iv7 i7 i7 iv7 iv7 i7 i7 VI7 V7 i7 V7"),
    "jazz blues": (
        "I7 IV7 I7 v7,I7 IV7 #iv°7 I7 VI7 ii7 V7 I7,VI7 ii7,V7",
        "i7 iv7 i7 I7 iv7 iv7 i7 i7 VI7 V7 i7 iiø,V7",
    ),
    "8-bar blues": ("I7 V7 IV7 IV7 I7 V7 I7,IV7 I7,V7", "i7 V7 iv7 iv7 i7 V7 i7,iv7 i7,V7"),
    "16-bar blues": (
        "I7 I7 I7 I7 I7 I7 I7 I7 IV7 IV7 I7 I7 V7 IV7 I7 V7",
        "i7 i7 i7 i7 i7 i7 i7 i7 iv7 iv7 i7 i7 VI7 V7 i7 V7",
    ),
    "rhythm changes": (
        f"{_RHYTHM_A} iii7,VI7 ii7,V7 {_RHYTHM_A} ii7,V7 I6 III7 III7 VI7 VI7 II7 II7 V7 V7 {_RHYTHM_A} ii7,V7 I6",
        None,
    ),
    "Andalusian cadence": (None, "i VII VI V"),
    "doo-wop progression": ("I vi IV V", None),
    "Pachelbel progression": ("I V vi iii IV I IV V", None),
}
_BETWEEN = r"(?:[ -](?!blues)[\w#]+){0,3}?[ -]"
_LENGTHS = {"12": "12", "twelve": "12", "8": "8", "eight": "8", "16": "16", "sixteen": "16"}
_LENGTH = rf"(?<![\w./])(?:{'|'.join(_LENGTHS)})[ -]?bar"
_BLUES = re.compile(
    rf"{_LENGTH}(?={_BETWEEN}blues\b)|(?:12|twelve)[ -]?bars?(?=(?: of)? blues\b)"
    r"|(?<![\w./])(?:12|twelve)[ -]?bar(?= (?:in|shuffle|boogie|form|progression)\b)",
    re.IGNORECASE,
)
_BLUES_FIRST = re.compile(r"\bblues\b[^.\n]{0,40}?(?<![\w./])((?:12|twelve)[ -]?bars?)\b", re.IGNORECASE)
_NAMED = {
    "12-bar blues": (
        r"\bblues (?:form|changes|progression(?= in| at|[,.]|$))|"
        r"(?:(?<=minor )|(?<=\b[A-G]m )|(?<=\b[A-G][#b]m ))blues\b(?! scale)"
    ),
    "quick-change blues": r"\bquick[ -](?:change|four)\b",
    "jazz blues": r"\b(?:jazz|bebop)[ -]blues(?= (?:in [A-G]|form|changes|progression))",
    "rhythm changes": r"\brhythm changes(?= in (?-i:[A-G])| at \d|[,.]? ?\0)|^rhythm changes\b",
    "Andalusian cadence": r"\bandalusian (?:cadence|progression)\b",
    "doo-wop progression": r"\b(?:doo[ -]?wop|50'?s|fifties) (?:chord )?(?:progression|changes)\b",
    "Pachelbel progression": r"\b(?:pachelbel(?:'s)?(?: canon)?|canon) (?:chord )?(?:progression|changes|chords)\b",
}
_NAMED_PATTERNS = {name: re.compile(pattern, re.IGNORECASE) for name, pattern in _NAMED.items()}
_LETTERS = r"A(?:[A-D]{1,11}|(?:[ ,-]{1,2}[A-D]\b){1,11})"
_LETTER_FORM = re.compile(
    rf"\b(?i:form|structure|order|arrangement)(?: is| of)?:? ?({_LETTERS})\b(?![#'])"
    rf"|\b({_LETTERS})\b(?= (?i:(?:song )?form|structure))|\b((?i:AABA|AABB|ABAB|ABAC|ABACA|ABABCB)|A-A-B-A)\b(?! rhym)"
)


class Form(NamedTuple):
    name: str
    spans: list[tuple[int, int]]


def find_form(text: str) -> Form | None:
    """Return the named progression that a text asks for, such as a 12-bar blues."""
    counted = next((match.span() for match in _BLUES.finditer(text)), None)
    counted = counted or next((match.span(1) for match in _BLUES_FIRST.finditer(text)), None)
    named = [
        name
        for name, pattern in _NAMED_PATTERNS.items()
        if (match := pattern.search(text)) and not is_negated(text, match.start())
    ]
    if not counted:
        return Form(named[-1], []) if named else None
    if is_negated(text, counted[0]):
        return Form("", [counted])
    name = f"{_LENGTHS[re.split('[ -]?bar', text[slice(*counted)].lower())[0]]}-bar blues"
    if name == "12-bar blues":
        name = "jazz blues" if re.search(r"(?i)\bjazz[ -]blues", text) else named[-1] if named else name
    return Form(name, [counted])


def find_letter_form(text: str) -> Mention[str] | None:
    """Return a form that is an order of lettered sections, such as AABA."""
    for match in _LETTER_FORM.finditer(text):
        group = match.lastindex or 0
        if not is_negated(text, match.start()):
            return Mention(match.start(), match.end(group), re.sub(r"\W", "", match[group]).upper())
    return None


def form_key(name: str, key: Key) -> Key:
    """Return the key on the same tonic that a form can be played in."""
    major, minor = _FORMS[name]
    return key if major and minor else Key(key.tonic, "major" if major else "minor")


def form_bars(name: str, key: Key, chords: Sequence[Chord] = ()) -> list[Bar] | None:
    """Return a form's bars, with `chords` in place of its own on the same roots, or None if they are not its roots."""
    key = form_key(name, key)
    written = _FORMS[name][key.mode == "minor"] or ""
    bars = [[numeral_chord(numeral, key) for numeral in bar.split(",")] for bar in written.split()]
    given = {chord.root: chord for chord in chords}
    if len(chords) >= len(bars) or not given.keys() <= {chord.root for bar in bars for chord in bar}:
        return None
    return [tuple(given.get(chord.root, chord) for chord in bar) for bar in bars]

"""Keys and chords in prose.

Both are written with the same symbols, so symbols are first gathered into lists, and the words around
each list decide whether it is a key, a progression or only English ("A man sings").
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from intempo.data_contracts.chord_symbols import SUFFIX_PATTERN
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.keys import Key
from intempo.data_contracts.notes import ACCIDENTAL_PATTERN, NOTE_PATTERN
from intempo.data_contracts.prompts.mention import Mention

_SYMBOL = re.compile(
    rf"(?<![\w#&/])(?<!\w['’.])(?P<note>{NOTE_PATTERN})(?P<quality>{SUFFIX_PATTERN})?"
    rf"(?:/[A-G]{ACCIDENTAL_PATTERN}?)?(?![\w#♯♭&]|['’.]\w|-(?!(?:chord|key|based|centered)\b)[a-z]{{2}})"
    r"(?!(?<=\b[Ee])[ -](?i:guitar|bass|piano|drum|organ))"
)
_LINK = re.compile(
    r"[\s,;|>→–—\"“”-]*(?:(?:and|then|to|into|back|followed by|before|N|or|an?|chord(?=,| (?:to|and|fol))|[a-z]+ly"
    r"|(?:end|finish|conclud|resolv|mov|return|lead|transition|shift|go|switch|round)\w*(?: off)?(?: (?:with|on|in))?)"
    r"\b[\s,\"“”]*){0,6}"
)
_CUE = re.compile(
    r"\b(?:(?P<key>key(?!\s+(?:to|element|role|part|feature))|tonality|scale)"
    r"|chords?|chordal|progress(?:ions?|es|ing)|sequences?|harmon(?:y|ies|ic)|changes|arpeggios?|triads?)\b",
    re.IGNORECASE,
)
_KEY_AFTER = re.compile(r"[ -](?:(?:is|as|being) (?:the|its) )?(?:key|scale|tonality)\b", re.IGNORECASE)
_CHORD_AFTER = re.compile(r"[ -](?:power )?(?:chord|progression|sequence|arpeggio|triad|harmon)", re.IGNORECASE)
_NOTES_AROUND = re.compile(r"\b(?:notes?|strings?|tun(?:ed|ing)|pitch(?:es)?)\b", re.IGNORECASE)
_IN_BEFORE = re.compile(r"\bin (?:either |both )?$", re.IGNORECASE)
_ALTERNATIVE = re.compile(r",? or ")
_SPELLED_MODE = re.compile("major|minor", re.IGNORECASE)
_KEY_BEFORE = re.compile(r"\bkey(?: of| is|:| =)? ?$", re.IGNORECASE)
_PHRASE_END = re.compile(r"\s*(?:$|[^\w\s]|(?:and|at|with|is|in|for|or)\b|\d)")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
# Shaped like a chord and not like a word: H7, Cmaj13, F#xyz, Dalt.
_CHORD_LIKE = re.compile(
    r"(?<![\w#/])(?:[A-Z][#b]?(?:m|maj|min|dim|aug|sus|add|alt|dom)?\d[\w#(+]*\)?|[A-Z]#\w*|[A-G]b?alt|Hm?|[A-G][xqz]\w*)(?![\w#'’&-])"
)
_LIST_OPENING = re.compile(r"\b(?:chords?|progression|chord sequence)(?: is| are| of|:) $", re.IGNORECASE)
_PLAIN_CHORD = rf"{NOTE_PATTERN}{SUFFIX_PATTERN}?(?![\w#])"
_LIST_IN_ANY_CASE = re.compile(rf"(?i:chords|progression)(?: are| is|:)? ({_PLAIN_CHORD}(?:[ ,|–-]+{_PLAIN_CHORD})+)")
_CUE_REACH = 100  # characters


@dataclass
class Harmony:
    keys: list[Mention[Key]] = field(default_factory=list)
    progressions: list[list[Mention[Chord]]] = field(default_factory=list)


def find_harmony(text: str) -> Harmony:
    harmony = Harmony()
    for symbols in _lists(text):
        while symbols:
            symbols = _classify(text, symbols, harmony)
    return harmony


def check_chord_lists(text: str) -> None:
    """Refuse a list of chords that holds an unknown one, which reading would silently cut short."""
    for suspect in _CHORD_LIKE.finditer(text):
        if _SYMBOL.fullmatch(suspect[0]):
            continue
        before = _sentence_before(text, suspect.start())
        earlier = _SYMBOL.finditer(text, suspect.start() - len(before), suspect.start())
        follows_chord = any(
            _LINK.fullmatch(text, symbol.end(), suspect.start()) and not _is_english(text, symbol) for symbol in earlier
        )
        link = _LINK.match(text, suspect.end())
        following = link and _SYMBOL.match(text, link.end())
        if follows_chord or (following and not _is_english(text, following)) or _LIST_OPENING.search(before):
            Chord.parse(suspect[0])


def _lists(text: str) -> Iterator[list[re.Match[str]]]:
    symbols: list[re.Match[str]] = []
    typed_lists = [range(*run.span(1)) for run in _LIST_IN_ANY_CASE.finditer(text)]
    for symbol in _SYMBOL.finditer(text):
        if not any(symbol.start() in run for run in typed_lists) and _is_english(text, symbol):
            continue
        if symbols and not _LINK.fullmatch(text, symbols[-1].end(), symbol.start()):
            yield symbols
            symbols = []
        symbols.append(symbol)
    if symbols:
        yield symbols


def _is_english(text: str, symbol: re.Match[str]) -> bool:
    before = _sentence_before(text, symbol.start())
    ends_phrase = _PHRASE_END.match(text, symbol.end()) is not None
    if symbol[0][0].islower():
        if _KEY_BEFORE.search(before) and ends_phrase:
            return False
        if symbol["note"] == "a":
            return not (symbol["quality"] and ends_phrase and _IN_BEFORE.search(before))
        return not _SPELLED_MODE.search(symbol["quality"] or "")
    if symbol["note"] == "A" and not before.strip() and text[symbol.end("note") :][:1] == " ":
        if text.startswith("-key", symbol.end()):  # "A minor-key ballad"
            return True
        return not ends_phrase and not re.match(r" [A-G](?:\b|[#bm\d])", text[symbol.end() :][:4])
    return False


def _classify(text: str, symbols: list[re.Match[str]], harmony: Harmony) -> list[re.Match[str]]:
    """Add the leading symbols to `harmony` as a key or as chords, and return the rest."""
    first, last = symbols[0], symbols[-1]
    if (key := _as_key(first)) and _opens_with_key(text, symbols, harmony):
        harmony.keys.append(Mention(first.start(), first.end(), key))
        return symbols[1:]
    rest = [last] if len(symbols) > 1 and _as_key(last) and _KEY_AFTER.match(text, last.end()) else []
    symbols = symbols[: len(symbols) - len(rest)]
    if _are_chords(text, symbols, harmony):
        harmony.progressions.append([Mention(s.start(), s.end(), Chord.parse(s[0])) for s in symbols])
    return rest


def _opens_with_key(text: str, symbols: list[re.Match[str]], harmony: Harmony) -> bool:
    first = symbols[0]
    before = _sentence_before(text, first.start())
    if _KEY_BEFORE.search(before) or _KEY_AFTER.match(text, first.end()):
        return True
    if harmony.keys and _ALTERNATIVE.fullmatch(text, harmony.keys[-1].end, first.start()):
        return len(symbols) == 1
    if len(symbols) == 1 and _CHORD_AFTER.match(text, first.end()):
        return False
    cue = _cue(text, first, harmony)
    gap = text[first.end() : symbols[1].start()] if len(symbols) > 1 else ""
    alone = not gap or bool(_ALTERNATIVE.fullmatch(gap)) or (len(symbols) == 2 and gap == " and " and cue != "chords")
    spelled_out = [bool(_SPELLED_MODE.search(symbol["quality"] or "")) for symbol in symbols]
    if _IN_BEFORE.search(before):
        if first["quality"]:
            return spelled_out[0] or alone
        return alone and cue != "chords" and bool(_PHRASE_END.match(text, first.end()))
    if cue == "key":
        return alone
    # "E minor, Em C G D" has a key first; "E minor, C major, G major" is all chords.
    return cue is None and spelled_out[0] and (not gap or "or" in gap or not spelled_out[1])


def _are_chords(text: str, symbols: list[re.Match[str]], harmony: Harmony) -> bool:
    first, last = symbols[0], symbols[-1]
    if _CHORD_AFTER.match(text, last.end()):
        return True
    has_cue = _cue(text, first, harmony) == "chords"
    if any(symbol["quality"] for symbol in symbols):
        return has_cue or len(symbols) >= 2 or bool(re.search(r"[a-z]\d", first["quality"]))
    nearby = _sentence_before(text, first.start())[-25:] + text[last.end() : last.end() + 8]
    return (has_cue or len(symbols) >= 3) and not _NOTES_AROUND.search(nearby)


def _cue(text: str, symbol: re.Match[str], harmony: Harmony) -> Literal["key", "chords"] | None:
    """Return whether the sentence last spoke of a key or of chords, ignoring a "key" that already has its value."""
    before = _sentence_before(text, symbol.start())
    for cue in reversed(list(_CUE.finditer(before))):
        if not cue["key"]:
            return "chords"
        cue_start = symbol.start() - len(before) + cue.start()
        if not harmony.keys or harmony.keys[-1].end + 1 < cue_start:
            return "key"
    return None


def _as_key(symbol: re.Match[str]) -> Key | None:
    chord = Chord.parse(symbol[0])
    if chord.bass is not None or chord.suffix or chord.quality not in ("", "m"):
        return None
    return Key(chord.root, "minor" if chord.quality else "major")


def _sentence_before(text: str, position: int) -> str:
    return _SENTENCE_END.split(text[max(0, position - _CUE_REACH) : position])[-1]

"""Keys and chords in prose.

Both are written with the same symbols, so symbols are first gathered into lists, and the words around
each list decide whether it is a key, a progression or only English ("A man sings").
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from intempo.data_contracts.chord_symbols import SUFFIX_PATTERN
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.keys import Key
from intempo.data_contracts.modes import MODE_PATTERN, key_in, parse_mode
from intempo.data_contracts.notes import ACCIDENTAL_PATTERN, NOTE_PATTERN, parse_note
from intempo.data_contracts.prompts.mention import Mention, blanked, sentence_before
from intempo.data_contracts.prompts.negation import is_negated

_SYMBOL = re.compile(
    rf"(?<![\w#&/])(?<!\w['’.])(?P<note>{NOTE_PATTERN})(?P<quality>{SUFFIX_PATTERN})?"
    rf"(?:/[A-G]{ACCIDENTAL_PATTERN}?)?(?![\w#♯♭&]|['’.]\w|-(?!(?:chord|key|based|centered)\b)[a-z]{{2}})"
    r"(?!(?<=\b[Ee])[ -](?i:guitar|bass|piano|drum|organ))"
)
_LINK = re.compile(
    r"(?: /)?[\s,;|>→–—\"“”-]*(?:(?:and|then|to|into|back|followed by|before|N|or|an?|chord(?=,| (?:to|and|fol))"
    r"|[a-z]+ly"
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
_PLAIN_CHORD = rf"{NOTE_PATTERN}{SUFFIX_PATTERN}?(?![\w#])"
_LIST_IN_ANY_CASE = re.compile(rf"(?i:chords|progression)(?: are| is|:)? ({_PLAIN_CHORD}(?:[ ,|–-]+{_PLAIN_CHORD})+)")
_MODAL_KEY = re.compile(rf"(?<![\w#&/'’])({NOTE_PATTERN})[ -]({MODE_PATTERN})")


@dataclass
class Harmony:
    keys: list[Mention[Key]] = field(default_factory=list)
    progressions: list[list[Mention[Chord]]] = field(default_factory=list)


def find_harmony(text: str) -> Harmony:
    harmony, modal_keys = Harmony(), list(_modal_keys(text))
    rest = blanked(text, (key[:2] for key in modal_keys)) if modal_keys else text
    for symbols in _lists(rest):
        _classify(rest, deque(symbols), harmony)
    return Harmony(
        sorted(key for key in (*harmony.keys, *modal_keys) if not is_negated(text, key.start)),
        [chords for chords in harmony.progressions if not is_negated(text, chords[0].start)],
    )


def rekeyed(written: str, key: Key) -> str:
    """Return the name of `key` in the mode of a key as it was written, so that D dorian can become E dorian."""
    return f"{key.tonic_name} {modal[2]}" if (modal := _MODAL_KEY.fullmatch(written)) else str(key)


def _modal_keys(text: str) -> Iterator[Mention[Key]]:
    for match in _MODAL_KEY.finditer(text):
        before = sentence_before(text, match.start())
        is_named = _KEY_BEFORE.search(before) or _IN_BEFORE.search(before)
        ends_phrase = _PHRASE_END.match(text, match.end())
        if match[1] == "a" and not (is_named and ends_phrase):
            continue
        if match[1] != "A" or before.strip() or ends_phrase:
            yield Mention(*match.span(), key_in(parse_note(match[1]), parse_mode(match[2])))


def _lists(text: str) -> Iterator[list[re.Match[str]]]:
    symbols: list[re.Match[str]] = []
    typed_lists = {place for run in _LIST_IN_ANY_CASE.finditer(text) for place in range(*run.span(1))}
    for symbol in _SYMBOL.finditer(text):
        if symbol.start() not in typed_lists and _is_english(text, symbol):
            continue
        if symbols and not _LINK.fullmatch(text, symbols[-1].end(), symbol.start()):
            yield symbols
            symbols = []
        symbols.append(symbol)
    if symbols:
        yield symbols


def _is_english(text: str, symbol: re.Match[str]) -> bool:
    before = sentence_before(text, symbol.start())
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


def _classify(text: str, symbols: deque[re.Match[str]], harmony: Harmony) -> None:
    """Add a list's symbols to `harmony`: any keys at its ends, and the rest as chords."""
    while symbols and (key := _as_key(symbols[0])) and _opens_with_key(text, symbols, harmony):
        harmony.keys.append(Mention(*symbols.popleft().span(), key))
    ends_with_key = len(symbols) > 1 and _as_key(symbols[-1]) and _KEY_AFTER.match(text, symbols[-1].end())
    last = symbols.pop() if ends_with_key else None
    if symbols and _are_chords(text, symbols, harmony):
        harmony.progressions.append([Mention(s.start(), s.end(), Chord.parse(s[0])) for s in symbols])
    if last:
        _classify(text, deque([last]), harmony)


def _opens_with_key(text: str, symbols: deque[re.Match[str]], harmony: Harmony) -> bool:
    first = symbols[0]
    before = sentence_before(text, first.start())
    if _KEY_BEFORE.search(before) or _KEY_AFTER.match(text, first.end()):
        return True
    if harmony.keys and _ALTERNATIVE.fullmatch(text, harmony.keys[-1].end, first.start()):
        return len(symbols) == 1
    if len(symbols) == 1 and _CHORD_AFTER.match(text, first.end()):
        return False
    cue = _cue(text, first, harmony)
    gap = text[first.end() : symbols[1].start()] if len(symbols) > 1 else ""
    alone = not gap or bool(_ALTERNATIVE.fullmatch(gap)) or (len(symbols) == 2 and gap == " and " and cue != "chords")
    spelled_out = [bool(_SPELLED_MODE.search(symbol["quality"] or "")) for symbol in islice(symbols, 2)]
    if _IN_BEFORE.search(before):
        if first["quality"]:
            return spelled_out[0] or alone
        return alone and cue != "chords" and bool(_PHRASE_END.match(text, first.end()))
    if cue == "key":
        return alone
    # "E minor, Em C G D" has a key first; "E minor, C major, G major" is all chords.
    return cue is None and spelled_out[0] and (not gap or "or" in gap or not spelled_out[1])


def _are_chords(text: str, symbols: deque[re.Match[str]], harmony: Harmony) -> bool:
    first, last = symbols[0], symbols[-1]
    if _CHORD_AFTER.match(text, last.end()):
        return True
    has_cue = _cue(text, first, harmony) == "chords"
    if any(symbol["quality"] not in (None, "", "2", "4") for symbol in symbols):  # C4 may be a note
        return has_cue or len(symbols) >= 2 or bool(re.search(r"[a-zΔ°ø]\d", first["quality"]))
    nearby = sentence_before(text, first.start())[-25:] + text[last.end() : last.end() + 8]
    return (has_cue or len(symbols) >= 3) and not _NOTES_AROUND.search(nearby)


def _cue(text: str, symbol: re.Match[str], harmony: Harmony) -> Literal["key", "chords"] | None:
    """Return whether the sentence last spoke of a key or of chords, ignoring a "key" that already has its value."""
    before = sentence_before(text, symbol.start())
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

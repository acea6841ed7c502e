"""Find the runs of chords and chart marks in a passage, and refuse a run that holds an unknown chord."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from intempo.data_contracts.chord_symbols import SUFFIX_PATTERN
from intempo.data_contracts.chords import unknown_chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.notes import NOTE_PATTERN
from intempo.data_contracts.prompts.harmony import find_harmony
from intempo.data_contracts.prompts.mention import sentence_after, sentence_before
from intempo.data_contracts.prompts.negation import is_negated
from intempo.data_contracts.prompts.numbers import NUMBER
from intempo.data_contracts.prompts.numerals import NUMERAL_PATTERN
from intempo.data_contracts.prompts.strict.wordings import BARS, OPENS_PHRASE, PHRASE_END

CHORD = rf"{NOTE_PATTERN}{SUFFIX_PATTERN}?(?:/{NOTE_PATTERN}(?![\w#]))?"
NO_CHORD = r"(?:N\.? ?C\b\.?|n\.c\.?|N/C\b|(?i:tacet|no chord)\b)"
TIMES = (
    rf"(?!X[579])(?i:(?:(?:repeat|play)(?:ed)? (?:it )?)?"
    rf"(?:[x×*] ?\d{{1,9}}|(?<![\w.])\d{{1,9}} ?[x×]|twice|{NUMBER} times)(?!\w))"
)
_SYMBOL_END = (
    r"(?=x\d|[^\w#♯♭&'’+°(]|\(x?\d+(?:x| b)|\(x|$)"
    r"(?!\.\w|-(?![a-g](?:m|b|bm|maj|min|dim|sus|add)?(?:\d|\b)|[ivb]+(?:\d|\b|maj))[a-z]{2})"
)
_TOKEN = re.compile(
    r"(?P<bar>:?\|{1,2}[:\]]?)(?: ?\[?(?P<ending>[1-4])[.)\]]?(?= ))?|"
    r"(?P<jump>\bD\.[CS]\.(?: al \w+)?(?= *(?:$|[\n|]|al )))"
    rf"|(?P<times>\({TIMES}\)|\[{TIMES}\]|{TIMES})"
    rf"|(?P<hold>\(?(?:for )?{NUMBER}[ -](?:{BARS}|beats?\b)(?! each| per)(?:\)| of\b| on\b)?)"
    rf"|(?P<rest>(?<![\w.]){NO_CHORD})|(?P<again>(?<!\d)%%?)|(?P<beat>/|(?<= )[.-](?=[ |\n]|$)|(?<=\|)[.-](?= [.|-]))"
    r"|(?P<open>[(\[])|(?P<close>[)\]])|(?P<stop>[.!?:\n\0]+)"
    rf"|(?<![\w#&'’])(?:(?P<chord>{CHORD})|(?P<numeral>{NUMERAL_PATTERN})){_SYMBOL_END}"
    r"|(?P<link>\b(?:and|then|to|into|back|followed by)\b)"
    r"|(?P<word>[^\s\0|,;:.!?/()\[\]%\"“”*–—→>-]+(?:\([^\s()]{0,12}\)?)?)"
)
_QUALITY = r"(?:maj|min|dim|aug|sus|add|alt|dom|mj|mn|mja|mai|su|m)"
# Shaped like a chord and not like a word: H7, Amm, Gmajj, F#xyz, Cq.
_MISTYPED = re.compile(
    rf"[A-Z][#b♯♭]?{_QUALITY}?[\d(Δ°ø].*|[A-Z][#♯♭].*|[A-H]b?{_QUALITY}(?:[a-z]?|[^aeiouy]*|or|[a-z]{{0,3}}\d.*)"
    r"|[A-H]b?m(?:maj|min)\w*|H[b#]?|[A-Z]b?m|[A-G]b?[b-df-hj-np-tv-xz]{1,3}\d*|[A-G][xqz]\w*|[A-G]M\d.*"
    r"|[A-G]bb\d.*"
)
_SURELY_MISTYPED = re.compile(r"[A-H][#b♯♭]?(?:maj\w?|(?:maj|min|m|sus|dim|aug|add)\d.*)")
_WORDS = re.compile(
    r"Am[py]s?|Emo|Dr|Dj|Ft|Im|Um|Om|Mm|Pm|Edm|Dnb|Bpm|Hmm+|Adds?|Ads?|An[dt]?|A[st]|Arps?|Arts?|Alt|Acts?|Ends?|E[px]"
    r"|Ah+"
)
_CUE = re.compile(
    r"\b(?:(?P<listing>chords?|progression|changes|sequence|harmony)(?: (?:is|are|of|go|goes))? ?[:=]?"
    r"|over|vamp\w*(?: on)?|(?:stay|riff|jam)\w* on|alternat\w+(?: between)?) ?$",
    re.IGNORECASE,
)
_CUE_AFTER = re.compile(r" (?:chords?|progression|vamp|changes|cadence|turnaround)\b", re.IGNORECASE)
_NOTES_BEFORE = re.compile(
    r"\b(?:notes?|tun(?:ed|ing)|pitches|melody(?!,)|letters|vitamins?|string)(?: (?:is|are|to|of|goes))?[:,]? $", re.I
)
_NOTES_AFTER = re.compile(r" (?:notes|tuning)\b", re.IGNORECASE)
_INSTRUMENT_AFTER = re.compile(r"[ -](?:clarinet|trumpet|sax|alto|tenor|horn|tuba|cornet|harmonica|string\b|I\b|note)")
_PERSON = re.compile(
    r"\b(?:by|feat\.?|featuring|ft\.?|singer|rapper|named|called) (?:[A-Z]\w+ )?(?:[AE]min|Em)\b"
    r"|\b(?:[AE]min|Em)(?: and [A-Z]\w+)? (?:(?:sing|rap|play|perform|speak|talk|shout|whisper|hum|croon|say)s?"
    r"|sang|singing|rapping|was|has|and (?:his|her)|on vocals)\b"
)
_SLASHED_LIST = re.compile(rf"(?<![\w#/])(?:{NOTE_PATTERN}{SUFFIX_PATTERN}?/)+{NOTE_PATTERN}{SUFFIX_PATTERN}?(?![\w#])")
_PHRASE_END = re.compile(PHRASE_END)
_SYMBOLS = ("chord", "numeral")


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


class Runs(NamedTuple):
    progressions: list[list[Token]]
    lone: list[Token]  # single symbols that are no English, and may be a key or a chord


def unslashed(text: str) -> str:
    """Return the text with lists such as Am/F/C/G spaced out. A single bass note keeps its slash."""

    def spaced(run: re.Match[str]) -> str:
        link = " or " if re.search("major|minor", run[0]) else " "  # a pair of keys
        return run[0] if re.fullmatch(CHORD, run[0]) else re.sub(r"/(?!9)", link, run[0])

    return _SLASHED_LIST.sub(spaced, text)


def find_runs(text: str, expects_chords: bool) -> Runs:
    """Return the runs that are chords. `expects_chords` is for a section's text, where less proof is needed."""
    prose = find_harmony(text).progressions
    in_prose = {place for chords in prose for place in range(chords[0].start, chords[-1].end)}
    runs = Runs([], [])
    for whole in _runs(text, in_prose):
        for run in (_trimmed(text, part) for part in _by_notation(whole)):
            symbols = [token for token in run if token.kind in _SYMBOLS]
            if not run or is_negated(text, run[0].start):
                continue
            if _is_progression(text, run, symbols, expects_chords, any(each.start in in_prose for each in symbols)):
                _refuse_unknown(text, run)
                runs.progressions.append(run)
            elif len(symbols) == 1 and _stands_alone(text, symbols[0]):
                runs.lone.append(symbols[0])
    return runs


def _tokens(text: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(text):
        if match["bar"]:
            yield Token("bar", match["bar"], *match.span("bar"))
        if match.lastgroup and match.lastgroup != "bar":
            yield Token(match.lastgroup, match[match.lastgroup], *match.span(match.lastgroup))


def _runs(text: str, in_prose: set[int]) -> Iterator[list[Token]]:
    """Yield the tokens between words. A word that can only have been meant as a chord stays in, as "unknown"."""
    stop = Token("stop", "", len(text), len(text))
    tokens, run = [stop, *_tokens(text), stop, stop], list[Token]()
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.kind == "word" and _is_unknown_chord(text, before, token, after):
            run.append(token._replace(kind="unknown"))
        elif token.text == "a" and before.kind in ("word", "link") and after.text[:1].isupper():
            continue
        elif token.kind not in ("word", "stop"):
            run.append(token)
        elif run and (token.start not in in_prose or "\n" in token.text):
            yield run
            run = []


def _is_unknown_chord(text: str, before: Token, word: Token, after: Token) -> bool:
    gaps = text[before.end : word.start], text[word.end : after.start]
    if before.kind == "beat" and not gaps[0] and len(word.text) <= 2 and text[before.start - 1].isalnum():
        return word.text[0].isupper() or word.text.isdigit()  # the bass of C/H
    if _WORDS.fullmatch(word.text.capitalize()):
        return False
    if _MISTYPED.fullmatch(word.text):
        names_a_thing = after.kind == "word" and gaps[1] == " " and (gaps[0] != " " or before.kind not in _SYMBOLS)
        return not (names_a_thing and re.fullmatch(r"[A-Z]\d+", word.text))  # a B3 organ
    if before.kind == after.kind == "bar":
        return True
    if before.kind == "chord" and re.fullmatch("[A-H][a-z]{1,2}", word.text) and _PHRASE_END.match(text, word.end):
        return re.search(r"(?i)chords ?:", sentence_before(text, word.start)) is not None
    if before.kind in (*_SYMBOLS, "bar") and after.kind in (*_SYMBOLS, "bar") and gaps[0] == gaps[1]:
        is_short = len(word.text) <= 3 or "," not in gaps[0]
        if (not word.text[0].islower() and word.text[0].isalnum() and is_short) or "bar" in (before.kind, after.kind):
            return True
    is_lowered = before.kind == "chord" and before.text.islower() and before.text != "a" and "," not in gaps[0]
    is_lowered |= after.kind == "chord" and after.text.islower() and after.text != "a" and gaps[1] == " "
    return is_lowered and _MISTYPED.fullmatch(word.text.capitalize()) is not None


def _by_notation(run: list[Token]) -> Iterator[list[Token]]:
    """Split a run where it turns from letters to numerals, or back."""
    start, notation = 0, None
    for place, token in enumerate(run):
        if token.kind in _SYMBOLS:
            if notation not in (None, token.kind):
                yield run[start:place]
                start = place
            notation = token.kind
    yield run[start:]


def _trimmed(text: str, run: list[Token]) -> list[Token]:
    """Return a run without the articles, links and punctuation at its ends."""
    places = [place for place, token in enumerate(run) if token.kind in (*_SYMBOLS, "unknown")]
    start, end = 0, len(run)
    if places and _is_article(text, run[places[-1]], [run[place] for place in places[-3:-1]], is_last=True):
        end = places.pop()
    if places and _is_article(text, run[places[0]], [run[place] for place in places[1:3]], is_last=False):
        start = places[0] + 1
    while start < end and (run[start].kind in ("link", "close", "beat", "times") or _is_aside(run[start : start + 2])):
        start += 1
    while start < end and (run[end - 1].kind in ("link", "open") or _is_dash_before_words(text, run[end - 1])):
        end -= 1
    return run[start:end]


def _is_aside(opening: list[Token]) -> bool:
    """Return whether a run opens with a length that is not its chords', as the "8 bars" of "8 bars, x2: C G"."""
    kinds = [token.kind for token in opening]
    return kinds == ["open", "hold"] or (kinds[0] == "hold" and not opening[0].text.endswith((" of", " on")))


def _is_dash_before_words(text: str, token: Token) -> bool:
    return token.kind == "beat" and re.match(r" [\w\0]", text[token.end : token.end + 2]) is not None


def _is_article(text: str, token: Token, others: list[Token], is_last: bool) -> bool:
    before, after = sentence_before(text, token.start), sentence_after(text, token.end)
    if token.text == "am" and before.endswith(("I ", "i ")):
        return True
    if token.text not in ("a", "A") or not re.match(r" [\w\0]", after):
        return False
    if is_last:
        if re.match(r" (?:and|then|at|in|with|for|on|x\d|twice|chords?|progression)\b", after) and (others or before):
            return False
        has_commas = len(others) < 2 or "," in text[others[0].end : others[1].start]
        is_lowered = token.text == "a" and (
            after[1] != "\0" or not before[-2:].strip().islower() or "and" in before[-4:]
        )
        return not others or is_lowered or (before.endswith(", ") and not has_commas)
    if not others:
        return False
    if others[0].text.islower() and token.text == "A" and not before and others[0].kind == "chord":
        return len(others) < 2
    spaced_alike = len(others) < 2 or text[others[0].end] not in "-–"
    follows_verb = re.search(r"(?i)\b(?:with|over|on|of|is|play|to|me) $", before)
    is_lowered = token.text == "a" and (bool(follows_verb) or not others[0].text[0].islower())
    return is_lowered or not spaced_alike or (others[0].kind == "unknown" and len(others) == 1)


def _is_progression(text: str, run: list[Token], symbols: list[Token], expects_chords: bool, in_prose: bool) -> bool:
    kinds = [token.kind for token in run]
    entries = [token for token in run if token.kind in (*_SYMBOLS, "unknown", "rest")]
    if not entries:
        return ("again" in kinds and "bar" in kinds) or kinds == ["jump"]
    before, after = sentence_before(text, entries[0].start), sentence_after(text, entries[-1].end)
    if _are_notes(before, after):
        return False
    opens, ends = OPENS_PHRASE.search(before), bool(_PHRASE_END.match(after)) or run[-1] != entries[-1]
    cue = _CUE.search(before)
    is_cued = bool((cue and (ends or len(entries) > 1)) or _CUE_AFTER.match(after))
    is_charted = "again" in kinds or ":" in "".join(token.text for token in run if token.kind == "bar")
    is_charted |= kinds.count("bar") > 1 and not re.search(r"\w|\0", before + after) and len(entries) == 1
    if not symbols:
        is_listed = bool(cue and cue["listing"]) or (expects_chords and bool(opens and ends))
        is_listed |= any(_SURELY_MISTYPED.fullmatch(each.text) for each in entries)
        return is_charted or is_listed or (len(entries) > 1 and all(_MISTYPED.fullmatch(each.text) for each in entries))
    if in_prose or is_charted or (expects_chords and opens and (ends or len(entries) > 1)):
        return True
    if len(symbols) == 1 and "unknown" in kinds:  # not the Am of "piano | Am | slow"
        return symbols[0].kind == "chord" and any(
            _MISTYPED.fullmatch(each.text) for each in entries if each != symbols[0]
        )
    is_plain = "link" not in kinds
    if symbols[0].kind == "numeral":
        is_joined = "," not in text[symbols[0].start : symbols[-1].end] and is_plain
        distinct = len({each.text for each in symbols})
        return distinct > 1 and (len(symbols) > 2 or is_cued or is_joined)
    if is_cued and (len(entries) > 1 or symbols[0].text[0].isupper()):
        return True
    marked = sum(len(each.text) > 1 and each.text not in ("am", "em") for each in symbols)
    if len(entries) == 2:
        is_set_off = opens and ends and is_plain and "," not in text[entries[0].start : entries[1].end]
        return bool(is_set_off or marked == 2 or "bar" in kinds or "hold" in kinds)
    return len(entries) > 2 and (is_plain or marked > 0 or "hold" in kinds)


def _are_notes(before: str, after: str) -> bool:
    return bool(_NOTES_BEFORE.search(before) or _NOTES_AFTER.match(after))


def _stands_alone(text: str, symbol: Token) -> bool:
    before, after = sentence_before(text, symbol.start), sentence_after(text, symbol.end)
    if symbol.kind != "chord" or _INSTRUMENT_AFTER.match(after) or _are_notes(before, after):
        return False
    if any(each.start() <= len(before) < each.end() for each in _PERSON.finditer(before + symbol.text + after)):
        return False
    if len(symbol.text) == 1 and symbol.text.islower() and "\0" not in before + after:  # a stray letter
        return False
    if symbol.text == "am" and "\0" not in before + after and before.count(",") > 1:  # a list of tags that was cut off
        return False
    if OPENS_PHRASE.search(before) and _PHRASE_END.match(after):
        return not symbol.text.startswith("a ") and (symbol.text not in ("A", "a") or "\0" not in after[:2])
    is_marked = re.fullmatch(r"[A-G](?:[#b♯♭]m?|m|[#b♯♭]?(?:[Δ°ø]|maj|min|m?[79]|6/9|13|[a-z(]+\d).*)", symbol.text)
    return bool(is_marked) and not re.match(r"(?i) (?:summit|paper|motorway|dash|to |is |we |you )", after)


def _refuse_unknown(text: str, run: list[Token]) -> None:
    for token in run:
        if token.kind == "jump":
            raise InputError(f"{token.text!r} cannot be followed; name the sections, and list them after 'Order:'")
        if token.kind == "unknown":
            over_a_bass = re.search(r"[^\s|,]+/$", sentence_before(text, token.start))
            raise unknown_chord((over_a_bass[0] if over_a_bass else "") + token.text)

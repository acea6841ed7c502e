"""Split a song's text at the headings of its sections."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from intempo.data_contracts.prompts.mention import apply_edits, sentence_before
from intempo.data_contracts.prompts.negation import is_negated
from intempo.data_contracts.prompts.numbers import NUMBER
from intempo.data_contracts.prompts.strict.chord_tokens import CHORD, TIMES
from intempo.data_contracts.prompts.strict.wordings import BARS

NAME = (
    r"\b(?i:intro(?:duction)?|verse|(?:pre|post)[ -]?(?:chorus|hook)|chorus|refrain|hook|bridge|middle[ -](?:eight|8)"
    r"|interlude|instrumental|solo|break(?:down)?|build(?:[ -]?up)?|drop|outro|coda|ending|tag|turnaround|head|vamp)"
    r"(?![a-zA-Z])"
)
_ORDINAL = r"(?i:(?:first|second|third|1st|2nd|3rd|last|final|guitar|piano|sax|drum|bass) )"
_INDEX = (
    rf"(?: ?\d\d?(?![\w/:.]\d|\w| ?[x×]| ?(?i:{BARS}|sec|times|bpm|min)|[/-])| (?:I{{1,3}}|[AB]|one|two|three)"
    rf"(?=[:\]]))?"
)
_TITLE = rf"{_ORDINAL}?{NAME}{_INDEX}"
_LETTER = r"(?:(?i:section|part) [A-H1-9]\b|\b[A-H][ -](?i:section|part)\b)"
_ASIDE = r"[^:\n.\[\]|]{0,40}?"
_LENGTH = rf"{NUMBER}[ -]?(?i:{BARS}|sec\w*)"
_CHORDS = (
    rf"(?:\||(?![Aa] [a-z]{{2}}){CHORD}(?![\w'’])"
    rf"(?:[ ,|/–-]+{CHORD}(?![\w'’])|(?<![a-z ][a-g])(?= ?(?:$|[\n,.;(]|x\d)))|[IViv]+7?[ -][IViv]+)"
)
_FIRM = re.compile(
    rf"\[ ?(?P<bracketed>{_TITLE}|{_LETTER})(?P<inside>[^\[\]\n]{{0,200}})\]:?"
    rf"|^\[(?P<custom>[^\W\d][\w '’-]{{0,30}})\]:?"
    rf"|(?P<labelled>{_TITLE}|{_LETTER})(?P<aside> ?\([^()\n]{{0,80}}\)(?: {TIMES})?|,? "
    rf"(?:{TIMES}|again|chords|{_LENGTH}|(?:in|at) {_ASIDE}))? ?[:=](?!\|)"
    rf"|^\(?(?P<opening>{_TITLE}|{_LETTER})\)?(?= ?$| [-–—] | ?[(|]| {TIMES})"
    rf"|(?:^|(?<=[.;,] ))(?P<letter>[A-D]\d?)(?P<letter_aside> \([^()\n]{{0,80}}\))?:(?= ?(?:$|{_CHORDS}|{_LENGTH}))",
    re.MULTILINE,
)
_CUSTOM = re.compile(
    r"^(?!(?i:chords?|key|progression|changes|notes?|melody|order|form|structure)\b)"
    r"(?P<name>[A-Z][\w'’-]{1,20}(?: \w{1,20})?)"
    rf":(?=\s?{_CHORDS})",
    re.MULTILINE,
)
_VERB = (
    r"(?i:(?: (?:chords|progression|section|that|which))?"
    r"(?: (?:is|are|goes|go|has|uses|plays|with|on|over|of|for|[-–—]))?)"
)
_LOOSE = re.compile(
    rf"(?P<length>{_LENGTH}) (?:of )?(?P<kind>(?:(?!and|then|with)[a-z]+ ){{0,2}}?)(?P<measured>{_TITLE})"
    rf"|(?P<named>{_TITLE}|{_LETTER}){_VERB}(?= \(?(?:{_CHORDS}|{_LENGTH}|in [A-G]\b))"
    rf"|(?:(?<=[.;!] )|(?<=\n)|^(?=[^\n,]{{1,20}}\.\n)|(?i:\b(?:then|repeat|back to) (?:the |an? |another )?))"
    rf"(?P<recalled>{_TITLE})(?: again| repeats)?(?= ?(?:$|[\n.,;!(]|{TIMES}|up |down |and |then |to ))"
)
# Only in a song that has other sections. "Solo with reverb" is a description, unless a solo has been written out.
_DESCRIBED_RETURN = re.compile(
    rf"(?:(?<=[.;!] )|(?<=\n)|(?i:\b(?:then|repeat|back to) (?:the |an? |another )?))(?P<name>{_TITLE})(?: again)?"
    rf"(?:(?P<new>(?= (?:(?:over|on) the {NAME}|fad(?:es?|ing) (?:in|out)|same as)\b))"
    r"|(?= (?:with|without|but|now|only|just|[a-z]+er|once more)\b))"
)
_POSTFIX = re.compile(
    rf"(?<![\w#])(?P<chords>(?>{CHORD}[ |–-]{{1,3}}){{2,32}})(?:in|for|on|during) the (?P<name>{_TITLE})"
)
_ITEM = re.compile(rf"(?P<name>{_TITLE})(?: ?\(?(?P<times>{TIMES})\)?)?")
_ITEM_PATTERN = rf"{_TITLE}(?: ?\(?{TIMES}\)?)?"
_ORDER = re.compile(
    r"(?:(?P<cue>(?i:\b(?:song )?(?:structure|form|order|arrangement|sequence|roadmap)(?: is)? ?[:=]?\s))"
    r"|(?P<later>(?i:\b(?:then|repeat) )))?"
    rf"(?P<items>{_ITEM_PATTERN}(?:(?:,? (?:and then|then|and) (?:the |an? )?| ?(?:->|[,/>→|–—-]) ?"
    rf"| ){_ITEM_PATTERN})+)"
    rf"(?! ?[:=]| {_CHORDS}| \(?{_LENGTH})"
)
_SHORTHAND = [
    (re.compile(r"^V([1-4])(?=:|$)", re.MULTILINE), r"Verse \1"),
    (re.compile(r"^(?i:ch)(?=:|$)", re.MULTILINE), "Chorus"),
    (re.compile(r"(?i)\bdouble (chorus|verse)(?= ?(?:$|[\n.,;]))"), r"\1 x2"),
    (re.compile(rf"({_TITLE}) \(([4-9]|\d\d)\)"), r"\1 (\2 bars)"),
]
_INITIALS = {"I": "intro", "V": "verse", "P": "pre-chorus", "C": "chorus", "B": "bridge", "S": "solo", "O": "outro"}
_INITIAL = re.compile(r"(V[1-4]?|PC?|Ch?|Br?|[ISO])")
# No progression mixes the numeral V with the chord C.
_ORDER_IN_INITIALS = re.compile(
    r"(?<![\w#/])(?:I[ ,/>→–-]{0,3})?V[1-4]?(?:[ ,/>→–-]{0,3}(?:V[1-4]?|PC?|Ch?|Br?|[SO])){2,40}+(?![\w#]| [A-G]m?\b)"
)
_LAST_CHORD = re.compile(rf"(?:(?<=\n)|(?<=[.;] ))(?i:end|finish) on (?:an? )?({CHORD})(?: chord)?\.?$")
_LETTER_LINE = re.compile(r"^[A-D][1-3]?(?=\n[^\n|]{0,20}\|)", re.MULTILINE)  # a rehearsal mark over bars
_JOINING_WORDS = re.compile(r"(?i)(?:[ ,;]|\b(?:and|then|the|an?|with|followed by|while|but|in|for|into)\b){1,12}$")
_STATES_CONTROL = re.compile(r"\d ?(?:bars?|bpm|sec)|\d/\d|\b(?:key|tempo) ?:|^\(|:$|^\[", re.IGNORECASE)


class Part(NamedTuple):
    name: str
    text: str


class Outline(NamedTuple):
    head: str  # what is said before any section
    parts: list[Part]
    order: list[Part]  # the order of playing, if the text lists one


class _Heading(NamedTuple):
    start: int
    end: int
    parts: list[Part]  # the text that follows belongs to the last


def outline(text: str) -> Outline:
    for pattern, replacement in _SHORTHAND:
        text = pattern.sub(replacement, text)
    text = _ORDER_IN_INITIALS.sub(_spelled_order, text)
    if len(_LETTER_LINE.findall(text)) > 1:
        text = _LETTER_LINE.sub(r"[\g<0>]", text)
    text = _POSTFIX.sub(r"\g<name> \g<chords>", text) if len(_POSTFIX.findall(text)) > 1 else text
    text = _LAST_CHORD.sub(r"Ending: \1", text) if any(_firm(text)) else text
    firm = list(_firm(text))
    if firm:
        firm += [_Heading(*match.span(), [Part(match["name"], "")]) for match in _CUSTOM.finditer(text)]
        names = {heading.parts[0].name for heading in firm}
        firm += [
            _Heading(*line.span(), [Part(line[0], "")]) for line in re.finditer(r"(?m)^.+$", text) if line[0] in names
        ]
    lists = [match for match in _ORDER.finditer(text) if not is_negated(text, match.start())]
    loose = list(_loose(text))
    defined = {family(heading.parts[0].name) for heading in _apart([*firm, *loose], lists)}
    order = next((match for match in lists if _is_order(match, defined)), None)
    recalls = [_Heading(*match.span(), _items(match)) for match in lists if match != order and defined]
    loose += [
        _Heading(*match.span(), [Part(match["name"], "")])
        for match in (_DESCRIBED_RETURN.finditer(text) if defined and not order else ())
        if (family(match["name"]) in defined) == (match["new"] is None)
    ]
    headings = _apart([*firm, *recalls, *loose], [order] if order else [])
    if not firm and not order and len(headings) < 2:
        return _with_one_part(text, headings[0]) if headings else Outline(text, [], [])

    def between(start: int, end: int) -> str:
        if order and (order["cue"] or headings) and start <= order.start() < end:
            return text[start : order.start()] + "\n\n" + text[order.end() : end].lstrip(" .,;")
        return text[start:end]

    parts = []
    starts = [*(heading.start for heading in headings), len(text)]
    for heading, end in zip(headings, starts[1:], strict=True):
        *earlier, last = heading.parts
        body = between(heading.end, end)
        body = _without_joining_words(body) if end < len(text) else body
        parts += [*earlier, Part(last.name, ", ".join(filter(None, (last.text.strip(" :,-–—"), body.lstrip(" -–—")))))]
    head = between(0, starts[0])
    return Outline(_without_joining_words(head) if parts else head, parts, _items(order) if order else [])


def family(name: str) -> str:
    """Return what "Verse 2" and "second verse" have in common."""
    name = re.sub(rf"^{_ORDINAL}|(?<=[a-z]) ?\d+$| (?:i+|one|two|three)$", "", section_name(name).lower())
    return re.sub(r"\W|duction$", "", name)


def section_name(written: str) -> str:
    letter = re.fullmatch(r"(?i:section|part) ([A-H])|([A-H])[ -](?i:section|part)", written)
    return letter[1] or letter[2] if letter else written.strip().capitalize() if len(written) > 2 else written


def may_be_lyrics(line: str) -> bool:
    """Return whether a line is words, and no heading, chart or control."""
    words = [word for word in re.split(r"[\s,;→>–—-]+", line) if any(map(str.isalpha, word))]
    chords = sum(re.fullmatch(CHORD, word) is not None and word[0].isupper() for word in words)
    is_heading = re.match(rf"\W*(?i:repeat |order|structure|form)?(?:{NAME}\W*(?:\d|[x×]\d|$|[A-G]\b)|{NAME}:|:)", line)
    return 2 * chords < len(words) and not (is_heading or "|" in line or _STATES_CONTROL.search(line))


def _spelled_order(match: re.Match[str]) -> str:
    """Return an order such as "V1 C V2 C" in words."""
    names = [_INITIALS[each[0]] + f" {each[1:]}" * each[1:].isdigit() for each in _INITIAL.findall(match[0])]
    return ", ".join(names) if "chorus" in names else match[0]


def _firm(text: str) -> Iterator[_Heading]:
    """Yield the headings that no prose has: "[Verse]", "Verse:", or a name that opens a line."""
    matches = list(_FIRM.finditer(text))
    letters = sum(bool(match["letter"]) for match in matches)
    has_chords = re.search(rf"(?<!\w){_CHORDS}", text) is not None
    for match in matches:
        name = match["bracketed"] or match["custom"] or match["labelled"] or match["opening"] or match["letter"]
        is_tag = (match["custom"] and not has_chords) or (match["letter"] and letters < 2 and len(matches) < 2)
        is_genre = len(matches) == 1 and (match["opening"] or name.lower() == "instrumental") and "\n" not in text
        is_title = len(matches) == 1 and not has_chords and re.fullmatch(r"(?i)part \d", name)  # "Part 2: The Return"
        if not (is_tag or is_genre or is_title):
            yield _Heading(
                *match.span(), [Part(name, match["inside"] or match["aside"] or match["letter_aside"] or "")]
            )


def _loose(text: str) -> Iterator[_Heading]:
    """Yield the names in prose that come with chords or a length, or that call a section back."""
    for match in _LOOSE.finditer(text):
        if not is_negated(text, match.start()):
            aside = f"{match['length']}, {match['kind']}" if match["length"] else ""
            yield _Heading(*match.span(), [Part(match["measured"] or match["named"] or match["recalled"], aside)])


def _apart(headings: list[_Heading], taken: list[re.Match[str]]) -> list[_Heading]:
    """Return the headings in order. Of two that overlap, the first in the list is kept."""
    places, kept = {place for match in taken for place in range(*match.span())}, []
    for heading in headings:
        if places.isdisjoint(span := range(heading.start, heading.end)):
            kept.append(heading)
            places.update(span)
    return sorted(kept)


def _items(match: re.Match[str]) -> list[Part]:
    return [Part(item["name"], item["times"] or "") for item in _ITEM.finditer(match["items"])]


def _is_order(match: re.Match[str], defined: set[str]) -> bool:
    names = [family(item.name) for item in _items(match)]
    if match["cue"]:
        return True
    if defined:
        return not match["later"] and defined <= set(names) and len(names) > len(defined)
    return {"verse", "chorus"} <= set(names) or len(set(names)) > 2


def _with_one_part(text: str, heading: _Heading) -> Outline:
    """Return the outline of prose that names one section. "With a 4-bar intro" has more than the intro."""
    part = heading.parts[0]
    is_apart = family(part.name) in ("intro", "outro", "coda", "ending", "bridge", "solo")
    if (
        not is_apart
        or not part.text
        or not re.search(r"(?i)\b(?:with|and|then|plus) (?:an? )?$", sentence_before(text, heading.start))
    ):
        return Outline(text, [], [])
    head = apply_edits(text, [(heading.start, heading.end, part.name)])
    return Outline(head, [part, Part("Main", "")][:: 1 if family(part.name) == "intro" else -1], [])


def _without_joining_words(text: str) -> str:
    kept, tail = text[:-40], text[-40:]
    cut = _JOINING_WORDS.search(tail)
    ends_on_chord = cut and re.match(r"[ ,;]*A\b", cut[0])
    return text if not cut or ends_on_chord else kept + tail[: cut.start()]

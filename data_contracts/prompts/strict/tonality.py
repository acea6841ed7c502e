"""The key and mode of a passage, and their changes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import NamedTuple

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.keys import Key
from intempo.data_contracts.modes import MODE_PATTERN, MODES, key_in, melody_scale, parse_mode
from intempo.data_contracts.notes import ACCIDENTAL_PATTERN, NOTE_PATTERN, parse_note
from intempo.data_contracts.prompts.asked import KeyChange, When
from intempo.data_contracts.prompts.harmony import find_harmony
from intempo.data_contracts.prompts.mention import Mention, blanked, sentence_after, sentence_before
from intempo.data_contracts.prompts.negation import is_negated
from intempo.data_contracts.prompts.numbers import NUMBER, read_number
from intempo.data_contracts.prompts.strict.wordings import LATER, PHRASE_END, conflict, when_of

_PLAIN_MODE = r"(?:[ :-]?(?i:major|minor|maj|min)|m|M)"
_KEY = rf"(?<![\w#&/'’]){NOTE_PATTERN}(?:[ -]{MODE_PATTERN}|{_PLAIN_MODE})?(?![\w#♯♭'’/(+]| (?:7|9|seven)\w*\b(?! ?/))"
_KEY_PARTS = re.compile(rf"({NOTE_PATTERN})[ :-]?(.*)")
_SPELLED_KEY = rf"(?<![\w#&/'’]){NOTE_PATTERN}[ -](?:{MODE_PATTERN}|(?i:major|minor)\b)"
_CHORDS_FOLLOW = re.compile(r" ?[:(\n]|, [A-G][^\s,]{0,8}[ -]+[A-G]")
_ANY_KEY = re.compile(rf"{_SPELLED_KEY}(?![ -]key)|(?:(?<=\bin )|(?<=key of ))(?=[A-G]){_KEY}")
_TO = r"(?: ?(?:→|->) ?|,? (?:then |(?:and |but )?(?:end|finish)\w* in |(?:\w+ing |up |down )?(?:in)?to ))"
_JOURNEY = re.compile(rf"({_SPELLED_KEY}){_TO}({_SPELLED_KEY})(?! ?(?:\d(?![\d/])|six|seven|nin))")
_CHORD_WORDS = re.compile(r"chord|progress|sequence|harmon(?!ic m)|arpegg|triad", re.IGNORECASE)
_MODULATION = re.compile(
    r"\b(?i:modulat(?:e|es|ing|ion)|key[ -](?:changes?|shifts?|lift)|(?:chang|shift|switch)\w* (?:the |of )?keys?)\b"
    rf"(?:(?i:(?: \w+){{0,4}}? from)(?: the key of)? (?P<first>{_KEY}))?"
    rf"(?:(?i:(?: \w+){{0,5}}? (?:in)?to|:)(?: the key of)? (?!a [a-z]{{2}}(?<! mi)(?<! ma))(?P<last>{_KEY}))?"
)
_STEPS = {"semitone": 1, "half step": 1, "half tone": 1, "half a step": 1, "tone": 2, "step": 2, "whole step": 2}
_STEPS |= {"whole tone": 2, "full step": 2, "minor third": 3, "major third": 4, "third": 4, "fourth": 5, "fifth": 7}
_STEP = "|".join(step.replace(" ", "[ -]") for step in _STEPS)
_SHIFT = re.compile(
    rf"\b(?:(?P<way>up|down) (?:by )?)?(?:a |(?P<count>{NUMBER}) )?(?:perfect )?(?P<step>{_STEP})s?\b"
    r"(?(way)| (?P<after>up|down|higher|lower)\b(?! note))|\bto (?:the|its) (?P<kin>relative|parallel) "
    r"(?P<mode>major|minor)\b",
    re.IGNORECASE,
)
_SHIFT_CUE = re.compile(
    r"modulat|\bkey\b|transpos|(?:^|[\0,(:]|then|chorus|verse|again|goes|moves|shifts|go|lifts)(?: it)? *$", re.I
)
_CAMELOT = re.compile(rf"(?<![\w#/.-])(\d\d?)([ABab])(?:{PHRASE_END}|(?= [a-z\d])(?<=[AB])|(?= (?:at|to|\d|→|->)))")
_NUMBERED_THING = re.compile(r"\b(?:room|apartment|flat|seat|gate|class|grade|level|model|take|no\.|op\.) $", re.I)
_MUSIC = (
    r"(?:blues|ballad|waltz|jazz|rock|pop|funk|folk|metal|punk|soul|reggae|swing|bossa|samba|tango|techno|house|trance"
    r"|trap|drill|hip|lo-?fi|ambient|country|gospel|disco|edm|r&b|piano|guitar|bass|violin|cello|flute|organ|synth"
    r"|strings?|sax\w*|orchestral|acoustic|song|tune|piece|melody|riff|groove|beat|loop|jam|vamp|solo|backing|shuffle"
    r"|prelude|fugue|sonata|nocturne|etude|march|lullaby|jig|reel|hymn"
    r"|trumpet|trombone|horn|brass|clarinet|oboe|harp\w*|viola|ukulele|banjo|keys|choir|choral\w*|quartet|trio|concerto"
    r"|symphony|latin|salsa|flamenco|bluegrass|ragtime|dub\w*|dance|electro\w*|synthwave|cinematic|indie|lick|pad|drone"
    r"|ostinato|theme|track|jingle|minuet|sad|slow|fast|dark|\d|twelve|eight)"
)
# "A minor blues" may only be a blues that is minor. A minor suits both readings, so it holds unless a key is given.
_LIKELY = re.compile(
    rf"(?:^|(?<=[.!?,] )|(?<=\n))[Aa][ -](?:{MODE_PATTERN}|(?i:minor|major)(?= (?i:{_MUSIC})\b| [\0\d]|{PHRASE_END}))"
    rf"|(?<![\w#&/'’-])(?:[B-G]{ACCIDENTAL_PATTERN}?|A{ACCIDENTAL_PATTERN})(?= (?i:blues|shuffle|boogie|drone)\b)"
)
# Captions need more proof of these, but in a prompt "in" and a note is a key.
_GOES_ON = r" (?:at|with|for|and|on|over|then|using|but|that|played|please|x\d)\b"
_AFTER_IN = re.compile(
    rf"(?:(?<=\b[Ii]n )|(?<=ian on )|(?<=mode on )|(?<=mode, on )|(?<=scale on ))"
    rf"(?:(?:[A-Gb-g]{ACCIDENTAL_PATTERN}?m?|a(?:[#b]m?|m|[ -](?:minor|major)))"
    rf"(?:{PHRASE_END}|(?={_GOES_ON}))"
    rf"|[A-G]{ACCIDENTAL_PATTERN}?(?= {_MUSIC}\b)|(?<!played in )a(?= ?$|[,.\n]| at \0| \0+ ?(?:$|[,.])))"
)
_MODE_ALONE = re.compile(
    rf"\b(?:{MODE_PATTERN}(?! [A-Z][a-z]{{3}})|"
    rf"(?i:(?<!major or )(?<!minor or )(?<!major and )(?<!minor and )(?:major|minor)"
    rf"(?=[ -](?:keys?|modes?|tonality|blues|(?:\d+|twelve|eight)[ -]bar)\b)"
    rf"|(?:(?<=\bin )|(?<=\bnot )|(?<=\bbut )|(?<=\bnever )|(?<=\bno )|(?<=\bthan )|(?<=\bof )|(?<=\bavoid )|"
    rf"(?<=\bbe )|(?<=\bsound )|(?<=\bto )|(?<=, )|(?<=: )|(?<=\bit )|^)(?:major|minor){PHRASE_END}))"
)
_UNREAD = re.compile(
    r"\b(?i:key(?: signature)? ?[:=] ?|camelot:? )(?!(?i:any|none|major|minor|unknown|free|key)\b)"
    r"(?P<labelled>\w[^\s,;.]*)"
    r"|\b(?:[Kk]ey (?:of|is) (?=[H-Z][#b]?m?\b(?<!I))|[Ii]n (?=[H-Z][#b]?(?:m\b| (?i:major|minor)\b)))"
    r"(?P<foreign>\w[#b]?(?:m| (?i:major|minor))?)"
    rf"|(?<![\w#&/'’-])(?P<tonic>[B-G]{ACCIDENTAL_PATTERN}?|A{ACCIDENTAL_PATTERN}|(?<=\bin )A|(?<=key of )A)"
    r" (?P<word>whole[ -]tone|octatonic|[A-Za-z]{4,12})\b(?P<scale> (?:scale|mode)\b)?"
)
_ONE_WORD_MODES = [*(mode for mode in MODES if " " not in mode), "aeolian", "ionian", "pentatonic"]


class Tonic(NamedTuple):
    """A key as it is written, which may lack either part."""

    note: int | None
    mode: str | None

    @property
    def key(self) -> Key | None:
        return None if self.note is None else key_in(self.note, self.mode or "major")


@dataclass
class Tonality:
    key: Key | None = None
    mode: str | None = None
    changes: list[KeyChange] = field(default_factory=list)
    spans: list[tuple[int, int]] = field(default_factory=list)
    ruled_out: tuple[Key, ...] = ()
    lone_triad: Chord | None = None  # the symbol that was taken as the key
    is_guess: bool = False  # the words may not have meant a key, so chords know better

    @property
    def substitute(self) -> Key | None:
        """The nearest key to those that are ruled out, as G major is for "not in C major"."""
        nearby = (key.transposed(7 * fifths) for fifths in range(12) for key in self.ruled_out[:1])
        return next((key for key in nearby if key not in self.ruled_out), None)


def read_tonality(text: str) -> Tonality:
    moved, shifts, spans = _changes(text)
    named = [*moved, *_camelot(text)]
    rest = blanked(text, [*spans, *(each[:2] for each in named)])
    named += [_tonic(rest, start, end) for start, end, _ in find_harmony(rest).keys]
    rest = blanked(rest, (each[:2] for each in named))
    progressions = find_harmony(rest).progressions
    listed = {chord.start for chords in progressions if named or len(chords) > 1 for chord in chords}
    named += [
        _tonic(rest, *match.span())
        for match in _AFTER_IN.finditer(rest)
        if (match.start() not in listed or _CHORDS_FOLLOW.match(rest, match.end()))
        and not is_negated(rest, match.start())
    ]
    rest = blanked(rest, (each[:2] for each in named))
    likely = [_tonic(rest, *match.span()) for match in _LIKELY.finditer(rest) if match.start() not in listed]
    likely = [] if named else likely[:1]
    ruled_out = [_tonic(rest, *match.span()) for match in _ANY_KEY.finditer(rest) if is_negated(rest, match.start())]
    rest = blanked(rest, (each[:2] for each in likely))
    modes = [Mention(*match.span(), Tonic(None, parse_mode(match[0]))) for match in _MODE_ALONE.finditer(rest)]
    _refuse_unread(blanked(rest, (each[:2] for each in modes)))

    spans += [each[:2] for each in (*named, *likely, *modes)]
    avoided = tuple(key for start, _, tonic in ruled_out if text[start] != "a" and (key := tonic.key))
    tonality = Tonality(spans=spans, ruled_out=avoided, is_guess=bool(likely) and text[likely[0].start] in "Aa")
    targets = {each.start for each in moved}
    keys = sorted((each for each in (*named, *likely) if not is_negated(text, each.start)), key=lambda each: each.start)
    home, changes = _follow(text, [*keys, *(each for each in modes if not is_negated(text, each.start))], targets)
    if not home.mode and (denied := [each.value.mode for each in modes if is_negated(text, each.start)]):
        home = home._replace(mode={"minor": "major", "major": "minor"}.get(denied[0] or ""))
    tonality.key, tonality.mode = home.key, None if home.key and home.mode in ("major", "minor") else home.mode
    if keys and keys[0].value.mode in ("major", "minor"):
        tonality.key = keys[0].value.key  # a minor pentatonic solo leaves a major key major
    if tonality.key in avoided:
        raise InputError(f"{tonality.key} is both asked for and ruled out")
    ordered = [change for _, _, change in sorted([*changes, *shifts], key=lambda each: each.start)]
    tonality.changes = [
        replace(change, when=When(share=place / (len(ordered) + 1))) if change.when == When() else change
        for place, change in enumerate(ordered, 1)
    ]
    return tonality


def _tonic(text: str, start: int, end: int) -> Mention[Tonic]:
    parts = _KEY_PARTS.fullmatch(text, start, end)
    assert parts
    is_modal = re.fullmatch(MODE_PATTERN, parts[2])
    mode = parse_mode(parts[2]) if is_modal else Key.parse(f"C{parts[2]}").mode if parts[2] else None
    return Mention(start, end, Tonic(parse_note(parts[1]), mode))


def _changes(text: str) -> tuple[list[Mention[Tonic]], list[Mention[KeyChange]], list[tuple[int, int]]]:
    """Return the keys that changes name, the changes that name none, and the ranges of the latter."""
    keys, shifts = [], []
    for match in _SHIFT.finditer(text):
        if (match["kin"] or _SHIFT_CUE.search(sentence_before(text, match.start()))) and not is_negated(
            text, match.start()
        ):
            shifts.append(Mention(*match.span(), _shift(match, when_of(text, *match.span()) or When())))
    for match in _MODULATION.finditer(text):
        if not is_negated(text, match.start()):
            keys += [_tonic(text, *match.span(part)) for part in ("first", "last") if match[part]]
            is_bare = not match["last"] and not _SHIFT.search(sentence_after(text, match.end()))
            if is_bare and re.search(r"(?i)key\b(?! changes)", match[0]):  # synthesisers modulate too
                shifts.append(Mention(*match.span(), KeyChange(when_of(text, *match.span()) or When(), semitones=2)))
    rest = blanked(text, (each[:2] for each in keys))
    for match in _JOURNEY.finditer(rest):
        before, after = sentence_before(rest, match.start()), sentence_after(rest, match.end())
        goes_on = re.match(rf"(?:{_TO}|,? (?:and )?){_SPELLED_KEY}", after) or re.search(
            rf"{_SPELLED_KEY}\W+(?:to )?$", before
        )
        if not goes_on and not _CHORD_WORDS.search(before + after[:14]):
            keys += [_tonic(rest, *match.span(1)), _tonic(rest, *match.span(2))]
    return keys, shifts, [each[:2] for each in shifts]


def _shift(match: re.Match[str], when: When) -> KeyChange:
    if match["kin"]:
        mode = match["mode"].lower()
        semitones = 0 if match["kin"].lower() == "parallel" else 3 if mode == "major" else -3
        return KeyChange(when, semitones=semitones, mode=mode)
    sign = 1 if (match["way"] or match["after"]).lower() in ("up", "higher") else -1
    size = _STEPS[match["step"].lower().replace("-", " ")] * read_number(match["count"] or "1")
    return KeyChange(when, semitones=sign * round(size))


def _camelot(text: str) -> Iterator[Mention[Tonic]]:
    """Yield the keys of the DJs' wheel, on which 8A is A minor, 8B is C major, and each hour is a fifth higher."""
    for match in _CAMELOT.finditer(text):
        if _NUMBERED_THING.search(sentence_before(text, match.start())):
            continue
        if not 1 <= int(match[1]) <= 12:
            raise InputError(f"{match[0]!r} is not a Camelot key; they run from 1A to 12B")
        is_minor = match[2].upper() == "A"
        yield Mention(
            *match.span(), Tonic((7 * (int(match[1]) - 8) + 9 * is_minor) % 12, "minor" if is_minor else "major")
        )


def _follow(text: str, mentions: list[Mention[Tonic]], targets: set[int]) -> tuple[Tonic, list[Mention[KeyChange]]]:
    """Return the opening key and the changes. A mention that adds to the one before it, as dorian to D, joins it."""
    stages: list[Mention[Tonic]] = []
    previous_end = 0
    for mention in sorted(mentions, key=lambda each: each.start):
        lead, previous_end = text[previous_end : mention.start][-60:], mention.end
        is_target = mention.start in targets and re.search(r"(?:to|:)(?: the key of)? $", lead)
        is_later = LATER.search(lead) or when_of(text, *mention[:2])
        if not stages:
            stages += [mention._replace(value=Tonic(None, None))] * bool(is_target) + [mention]
        elif (joined := _joined(stages[-1].value, mention.value)) and not is_target:
            stages[-1] = stages[-1]._replace(value=joined)
        elif is_later or mention.start in targets:
            stages.append(mention)
        elif not re.search(r"\bor(?: \w+){0,4} $", lead) and not _are_relative(stages[-1].value, mention.value):
            raise conflict(text, "key", stages[-1], mention)
    changes = [
        Mention(start, end, KeyChange(when_of(text, start, end) or When(), tonic.key, mode=_colour(tonic)))
        for start, end, tonic in stages[1:]
    ]
    return stages[0].value if stages else Tonic(None, None), changes


def _colour(tonic: Tonic) -> str | None:
    return None if tonic.key and tonic.mode in ("major", "minor") else tonic.mode


def _joined(one: Tonic, other: Tonic) -> Tonic | None:
    if None not in (one.note, other.note) and one.note != other.note:
        return None
    note = other.note if one.note is None else one.note
    plain, rich = sorted((one.mode, other.mode), key=lambda mode: (mode is not None, mode not in ("major", "minor")))
    if plain and rich and plain != rich:
        is_gapped = len(melody_scale(Key(0, "major"), rich)) < 7
        if not is_gapped and key_in(0, rich).mode != plain:
            return None
        rich = f"{plain} pentatonic" if rich == "major pentatonic" and plain == "minor" else rich
    return Tonic(note, rich)


def _are_relative(one: Tonic, other: Tonic) -> bool:
    """Return whether two keys have the same notes, as "C major / A minor" names one key signature twice."""
    if not (one.key and other.key):
        return False
    return set(melody_scale(one.key, one.mode)) == set(melody_scale(other.key, other.mode))


def _refuse_unread(text: str) -> None:
    for match in _UNREAD.finditer(text):
        if written := match["labelled"] or match["foreign"]:
            raise InputError(f"{written!r} is not a key; write it like 'A minor', 'F# major', 'D dorian' or '8A'")
        word = match["word"].lower()
        if word in ("major", "minor", "chord", "chords") or re.match("dim|aug|sus|dom|flat|sharp", word):
            continue
        if match["scale"] or re.match("whole.tone|octatonic", word) or get_close_matches(word, _ONE_WORD_MODES, 1, 0.8):
            raise InputError(f"{match[0]!r} is not a known mode; the modes are {', '.join(MODES)}")

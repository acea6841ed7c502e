"""Read one stretch of text: a whole prompt, or a section of a song."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise

from intempo.data_contracts.augmentation import Ramp
from intempo.data_contracts.chords import Bar, Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.keys import Key
from intempo.data_contracts.modes import key_in
from intempo.data_contracts.notes import NOTE_PATTERN
from intempo.data_contracts.prompts.dynamics import find_ramps
from intempo.data_contracts.prompts.mention import apply_edits, blanked, sentence_after, sentence_before
from intempo.data_contracts.prompts.negation import is_negated
from intempo.data_contracts.prompts.numbers import NUMBER, read_number
from intempo.data_contracts.prompts.numerals import numeral_chord
from intempo.data_contracts.prompts.strict.bars import ENTRIES, check_bar_count, in_bars, lay_bars, read_times
from intempo.data_contracts.prompts.strict.chord_tokens import TIMES, Token, find_runs, unslashed
from intempo.data_contracts.prompts.strict.forms import find_form, form_bars, form_key
from intempo.data_contracts.prompts.strict.lengths import Length, bars_in, read_length
from intempo.data_contracts.prompts.strict.metres import read_signature
from intempo.data_contracts.prompts.strict.tempi import Tempo, read_tempo
from intempo.data_contracts.prompts.strict.tonality import Tonality, read_tonality
from intempo.data_contracts.prompts.strict.wordings import BARS, OPENS_PHRASE, PHRASE_END
from intempo.data_contracts.signatures import Signature

_PACE = re.compile(
    rf"(?P<length>{NUMBER}|\ba|\bhalf a)[ -](?P<unit>{BARS}|beats?) (?:each|apiece|(?:per|on each|for each|a) chord)\b"
    rf"|\beach (?:chord )?(?:lasts |lasting |for |held for |gets )(?P<each>{NUMBER}|a) (?P<each_unit>{BARS}|beats?)"
    rf"|(?P<chords>{NUMBER}) (?:chords? )?(?:per|a|to a|to the|in each) {BARS}",
    re.IGNORECASE,
)
_REPEATS = re.compile(rf"(?:{TIMES}|(?P<choruses>{NUMBER}) choruses)(?:{PHRASE_END}|(?= (?:through|of)\b))")
_DIGITS = re.compile(r"(?<![\w./:-])[1-7]m?(?:[ –-][1-7]m?){2,15}(?![\w/:–-]| \d)")
_DIGIT_CUE = re.compile(r"(?i)\b(?:chords?|progression|changes|nashville|turnaround|in [A-G][#b]?m?)\b")
_IN_A_KEY = re.compile(rf",? \(?in (?:the key of )?({NOTE_PATTERN}(?:m| minor)?)(?![\w#])")
_LEAD_IN = re.compile(r"(?i)(?:\b(?:in|at|for|over|of|the|key|chords?|tempo|time|then|and)[ :]{1,2}){1,4}(?=\0)")
_DEGREES = {"major": ["I", "ii", "iii", "IV", "V", "vi", "vii°"], "minor": ["i", "ii°", "III", "iv", "V", "VI", "VII"]}


@dataclass
class Passage:
    tempo: Tempo
    signature: Signature | None
    tonality: Tonality
    length: Length
    ramps: list[Ramp]
    bars: list[Bar] = field(default_factory=list)
    is_placed: bool = False  # whether the text gave the chords their bars, or only listed them
    form: str | None = None
    repeats: int = 1
    description: str = ""  # the words that are no control
    spans: dict[str, list[tuple[int, int]]] = field(default_factory=dict)  # where each control is stated

    @property
    def chords(self) -> tuple[Chord, ...]:
        return tuple(chord for bar in self.bars for chord in bar if chord)


def read_passage(text: str, key: Key | None = None, song: Passage | None = None) -> Passage:
    """Read a prompt, or a section of `song`. Each reader sees only what those before it have left."""
    text = unslashed(text)
    tempo = read_tempo(text, is_section=song is not None)
    signature, metre_spans = read_signature(rest := blanked(text, tempo.spans))
    rest = blanked(rest, metre_spans)
    form = find_form(rest)
    tonality = read_tonality(rest := blanked(rest, form.spans if form else ()))
    rest = blanked(rest, tonality.spans)
    pace = _PACE.search(rest)
    rest = blanked(rest, [pace.span()] if pace else ())
    runs = _chord_runs(rest, tonality, is_section=song is not None)
    numbered = [] if runs else _digits(rest, text)
    numerals = [(run[0].start, run[-1].end) for run in runs if any(token.kind == "numeral" for token in run)]
    _refuse_two_keys(text, numerals or [each.span() for each in numbered], tonality)
    digits = numbered[0] if numbered else None
    chord_spans = [digits.span()] if digits else [(run[0].start, run[-1].end) for run in runs]
    rest = blanked(rest, [*chord_spans, *tonality.spans])
    repeats = next((match for match in _REPEATS.finditer(rest) if _is_repeat(rest, match)), None)
    metre = signature or (song.signature if song else None)
    length = read_length(rest, metre)
    if song and length.beats:
        if not metre:
            raise InputError(f"'{length.beats} beats' needs a time signature; state one, or give the length in bars")
        length = length._replace(bars=bars_in(length.beats, metre))
    passage = Passage(tempo, signature, tonality, length, find_ramps(_without_lengths(text, length)))
    passage.repeats = read_times(repeats[0]) if repeats else 1
    passage.spans = {"tempo": tempo.spans, "metre": metre_spans, "key": tonality.spans, "chords": chord_spans}
    read = [*tempo.spans, *metre_spans, *chord_spans, *length.spans, *(each.span() for each in (pace, repeats) if each)]
    passage.description = _tidied(blanked(text, [*read, *tonality.spans]))

    home, mode = _home(key, tonality, song, runs)
    beats = (metre or Signature(4)).beats
    if digits:
        runs = [[Token("numeral", _numeral(each, home), *digits.span()) for each in re.findall(r"\dm?", digits[0])]]

    def chord_of(token: Token) -> Chord | None:
        if token.kind == "numeral":
            return numeral_chord(token.text, home, mode)
        return Chord.parse(token.text) if token.kind == "chord" else None

    runs = _without_echoes(rest, runs, [[chord_of(each) for each in run if each.kind in ENTRIES] for run in runs])
    passage.bars = lay_bars(runs, chord_of, beats)
    passage.is_placed = _are_placed(text, runs)
    if pace and passage.bars and not any(token.kind == "bar" for run in runs for token in run):
        passage.bars, passage.is_placed = _paced(passage.bars, pace, beats), True
    if form and form.name:
        _lay_form(passage, form.name, home, is_keyed=bool(key or tonality.key or (song and song.tonality.key)))
    if tonality.is_guess and passage.chords and not any(chord.root == home.tonic for chord in passage.chords):
        tonality.key, tonality.mode = None, tonality.mode or home.mode
    return passage


def _chord_runs(text: str, tonality: Tonality, is_section: bool) -> list[list[Token]]:
    """Return the runs of chords. A triad that stands alone, as in "piano, Bb, 80 BPM", is taken as the key."""
    runs, lone = find_runs(text, is_section)
    is_chart = any(_fills_line(text, run) for run in runs)
    for token in lone:
        chord = Chord.parse(token.text)
        is_triad = chord.quality in ("", "m") and not chord.suffix and chord.bass is None
        if is_triad and tonality.key and re.search(r"(?:\(|\bor |\bas )$", sentence_before(text, token.start)):
            continue  # another name for the key
        if not is_triad or is_section or (is_chart and _fills_line(text, [token])) or len(lone) > 1:
            runs.append([token])
        elif not tonality.key or tonality.is_guess:
            mode = "minor" if chord.quality else tonality.mode or "major"
            tonality.key, tonality.is_guess = key_in(chord.root, mode), False
            tonality.mode = None if tonality.mode in ("major", "minor") else tonality.mode
            tonality.spans.append((token.start, token.end))
            tonality.lone_triad = chord
        elif tonality.key != Key(chord.root, "minor" if chord.quality else "major"):
            runs.append([token])
    runs.sort(key=lambda run: run[0].start)
    # One length at either end is the passage's: "8 bars of C G Am F", "C G Am F (8 bars)".
    holds = [token for run in runs for token in run if token.kind == "hold"]
    if len(holds) == 1 and (holds[0] == runs[-1][-1] or holds[0] == runs[0][0]):
        runs = [[token for token in run if token != holds[0]] for run in runs]
    elif len(holds) == 1:
        runs = [run[: run.index(holds[0])] if _closes(run, holds[0]) else run for run in runs]
    return [run for run in runs if run]


def _closes(run: list[Token], hold: Token) -> bool:
    """Return whether no chord follows a length in its run, as in "C G Am F, 8 bars, x2"."""
    return hold in run and not any(token.kind in ENTRIES and token.start > hold.start for token in run)


def _digits(rest: str, text: str) -> list[re.Match[str]]:
    """Return each progression in Nashville numbers, such as 1-5-6-4, where the words around it say that it is one."""
    found = []
    for match in _DIGITS.finditer(rest):
        around = sentence_before(text, match.start()) + sentence_after(text, match.end())
        if match[0] == "2-5-1" or (_DIGIT_CUE.search(around) and not re.match("1.2.3", match[0])):
            found.append(match)
    return found


def _refuse_two_keys(text: str, progressions: list[tuple[int, int]], tonality: Tonality) -> None:
    """Refuse progressions in numerals that each have a key, since a passage's numerals are all read in one."""
    keys = {key[1] for _, end in progressions if (key := _IN_A_KEY.match(text, end))}
    if len(progressions) > 1 and (tonality.changes or len(keys) > 1):
        first, last = (text[start:end] for start, end in (progressions[0], progressions[-1]))
        raise InputError(
            f"{first!r} and {last!r} are numerals in different keys; write the chords, or give each its own section, "
            "as in 'Verse: ii V I in Bb. Bridge: ii V I in Ab'"
        )


def _numeral(digit: str, key: Key) -> str:
    numeral = _DEGREES[key.mode][int(digit[0]) - 1]
    return numeral.lower().rstrip("°") if digit.endswith("m") else numeral


def _is_repeat(text: str, match: re.Match[str]) -> bool:
    before = sentence_before(text, match.start())
    is_set_off = OPENS_PHRASE.search(before) or re.match(r"(?i)[x×]|\d+[x×]|repeat|play", match[0]) or match["choruses"]
    return bool(is_set_off) and not is_negated(text, match.start())


def _without_lengths(text: str, length: Length) -> str:
    return apply_edits(text, ((start, end, "") for start, end in length.spans))


def _tidied(text: str) -> str:
    """Return the words that are left between what has been read."""
    parts = (" ".join(part.split()).strip(" ,;:.|–—-") for part in re.split(r"[\0()\[\]]+", _LEAD_IN.sub("", text)))
    return ", ".join(words for part in parts if re.search(r"\w", words := re.sub(r"^(?:of|on)\b ?", "", part)))


def _home(key: Key | None, tonality: Tonality, song: Passage | None, runs: list[list[Token]]) -> tuple[Key, str | None]:
    """Return the key and mode that numerals and forms are read in."""
    if song and not tonality.key:
        tonality = replace(song.tonality, mode=tonality.mode or song.tonality.mode)
    elif song:
        key = None
    if home := key or tonality.key:
        return home, tonality.mode if tonality.mode and key_in(0, tonality.mode).mode == home.mode else None
    is_minor = any(re.match(r"i(?![iv])", token.text) for run in runs for token in run if token.kind == "numeral")
    return key_in(0, tonality.mode or ("minor" if is_minor else "major")), tonality.mode


def _without_echoes(text: str, runs: list[list[Token]], chords: list[list[Chord | None]]) -> list[list[Token]]:
    """Drop the runs that only speak of the longest again: its numerals, or some of its chords in a sentence."""
    if len(runs) < 2:
        return runs
    is_numeral = [any(token.kind == "numeral" for token in run) for run in runs]
    longest = max(range(len(runs)), key=lambda index: (len(chords[index]), not is_numeral[index]))
    known = set(chords[longest])

    def echoes(index: int) -> bool:
        if is_numeral[index] != is_numeral[longest] and len(chords[index]) == len(chords[longest]):
            return _steps(chords[index]) == _steps(chords[longest])
        is_listed = all(token.kind in (*ENTRIES, "link") for token in runs[index])
        before = sentence_before(text, runs[index][0].start)
        is_in_sentence = re.search(r"[a-z]", before) and not re.search(r"(?i)(?:then|end\w*|finish\w*)\b|: ?$", before)
        return is_listed and bool(is_in_sentence) and known.issuperset(chords[index])

    return [run for index, run in enumerate(runs) if index == longest or not echoes(index)]


def _steps(chords: list[Chord | None]) -> list[int]:
    return [(after.root - before.root) % 12 for before, after in pairwise(filter(None, chords))]


def _fills_line(text: str, run: list[Token]) -> bool:
    return "\n" in text and not (sentence_before(text, run[0].start) + sentence_after(text, run[-1].end)).strip()


def _are_placed(text: str, runs: list[list[Token]]) -> bool:
    kinds = [token.kind for run in runs for token in run]
    counts_beats = any(one == other == "beat" for one, other in pairwise(kinds)) or kinds[-1:] == ["beat"]
    is_marked = not {"bar", "times", "hold", "again", "rest"}.isdisjoint(kinds)
    return counts_beats or is_marked or sum(_fills_line(text, run) for run in runs) > 1


def _paced(bars: list[Bar], pace: re.Match[str], beats: int) -> list[Bar]:
    """Return the bars in which each chord lasts as long as the text says: "2 bars each", "two chords a bar"."""
    chords, count = [chord for bar in bars for chord in bar], pace["length"] or pace["each"] or pace["chords"]
    number = {"a": 1.0, "half a": 0.5}.get(count.lower()) or read_number(count)
    in_beats = (pace["unit"] or pace["each_unit"] or "").lower().startswith("beat")
    slots, size = (1, number) if pace["chords"] else (number, beats) if in_beats else (2 * number, 2)
    if not slots or not 1 <= size <= 32 or slots % 1 or size % 1:
        raise InputError(f"{pace[0]!r} cannot be played; give each chord whole beats")
    check_bar_count(int(len(chords) * slots / size))
    return in_bars([chord for chord in chords for _ in range(int(slots))], int(size))


def _lay_form(passage: Passage, name: str, home: Key, is_keyed: bool) -> None:
    """Lay a named form out. Chords that are written in full, or are not the form's, are kept as they are."""
    chords = passage.chords
    if chords and not is_keyed:
        home = Key(chords[0].root, "minor" if (chords[0].root + 3) % 12 == chords[0].tones[1] else "major")
    if not passage.is_placed and (bars := form_bars(name, home, chords)):
        passage.bars, passage.form = bars, name
        if passage.tonality.key or (chords and not is_keyed):
            passage.tonality.key = form_key(name, passage.tonality.key or home)
    passage.is_placed = True

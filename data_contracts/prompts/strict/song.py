"""Put a song's sections in the order of playing, with what each takes from the song or from its earlier self."""

import re
from dataclasses import replace

from intempo.data_contracts.chords import Bar
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.keys import Key
from intempo.data_contracts.prompts.asked import Section, When
from intempo.data_contracts.prompts.strict.bars import check_bar_count, in_bars
from intempo.data_contracts.prompts.strict.headings import NAME, Outline, Part, family, section_name
from intempo.data_contracts.prompts.strict.passage import Passage, read_passage
from intempo.data_contracts.prompts.strict.replays import Replays
from intempo.data_contracts.prompts.strict.wordings import when_of
from intempo.data_contracts.tempo import TERM_BPM

_MOST_SECTIONS = 500
_LETTERED_BARS = 8
_SAME_AS = re.compile(
    rf"(?i)(?:\b(?:same(?: chords)? as|as in|as|like)|^(?:over|on)) (?:the )?({NAME}(?: \d\b)?)(?: chords| changes)?"
)
_AFTERWORD = re.compile(r"\n\n|(?<=[.!?])(?<!N\.C\.)(?<! \.) ")
_LONGEST_SECTION_SECONDS = 100


def with_afterword(outline: Outline, key: Key | None) -> Outline:
    """Move what follows the last section to the head, where it speaks of the whole song: "... F G C C. 120 BPM."."""
    if not outline.parts:
        return outline
    *earlier, last = outline.parts
    opening = len(last.text) - len(last.text.lstrip())
    if not (gap := _AFTERWORD.search(last.text, opening)) or not (words := last.text[gap.end() :]).strip():
        return outline
    song = read_passage(outline.head, key)
    after = read_passage(words, key, song)
    if after.bars or after.length.bars or after.repeats > 1:
        return outline
    others = [read_passage(part.text, key, song) for part in earlier]
    stated = set().union(*map(_controls, [song, *others]))
    is_only_description = not song.description and not any(other.description for other in others)
    is_set_apart = gap[0] == "\n\n" and not any("\n\n" in part.text.strip() for part in earlier)
    if not _controls(after) & stated and (_controls(after) or is_only_description or is_set_apart):
        parts = [*earlier, Part(last.name, last.text[: gap.start()])]
        return outline._replace(head=f"{outline.head}\n{words}".strip(), parts=parts)
    return outline


def read_sections(
    outline: Outline, letters: str | None, replays: Replays, song: Passage, key: Key | None
) -> tuple[Section, ...]:
    if max(len(outline.parts), len(outline.order)) * replays.whole > _MOST_SECTIONS:
        raise InputError(f"the song has over {_MOST_SECTIONS} sections, which is too many")
    sections: list[Section] = []
    for part in outline.parts:
        sections.append(_read_section(part, sections, song, key))
    if letters:
        sections = _lettered(letters, sections, song)
    elif outline.order:
        sections = _ordered(outline.order, sections, song, key)
    if not letters:
        sections = _with_the_songs_chords(sections, song)
    sections = [replace(each, repeats=replays.sections.get(family(each.name), each.repeats)) for each in sections]
    sections *= replays.whole
    check_bar_count(sum(max(each.bars or 0, len(each.chords_by_bar)) * each.repeats for each in sections))
    return tuple(_with_returns(sections))


def fitted(bars: list[Bar], count: int | None, is_placed: bool, subject: str) -> tuple[Bar, ...]:
    """Return chords that fit in `count` bars. A plain list that is longer shares the bars evenly."""
    if not count or len(bars) <= count:
        return tuple(bars)
    if is_placed or len(bars) % count:
        kind = "bars of chords" if is_placed else "chords"
        raise InputError(
            f"{subject} is {count} bars long but has {len(bars)} {kind}; make them agree, or write bar lines"
        )
    return tuple(in_bars([bar[0] for bar in bars], len(bars) // count))


def _controls(passage: Passage) -> set[str]:
    values = {
        "tempo": passage.tempo.bpm or passage.tempo.term,
        "metre": passage.signature,
        "key": passage.tonality.key,
        "length": passage.length.seconds,
    }
    return {name for name, value in values.items() if value}


def _read_section(part: Part, earlier: list[Section], song: Passage, key: Key | None) -> Section:
    name, model = section_name(part.name), _SAME_AS.search(part.text)
    try:
        passage = read_passage(_SAME_AS.sub("", part.text), key, song)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    seconds, tonality = passage.length.seconds, passage.tonality
    if (
        seconds
        and seconds > _LONGEST_SECTION_SECONDS
        and earlier
        and not song.length.seconds
        and not earlier[-1].seconds
    ):
        song.length, seconds = song.length._replace(seconds=seconds), None  # "Chorus: F G C C, 3 minutes"
    count = passage.length.bars
    section = Section(
        name,
        count,
        fitted(passage.bars[:count] if passage.form else passage.bars, count, passage.is_placed, name),
        passage.repeats,
        passage.description,
        seconds=seconds,
        key=tonality.key,
        mode=tonality.mode,
        bpm=passage.tempo.bpm or TERM_BPM.get(passage.tempo.term or ""),
        signature=passage.signature,
        tempo_changes=tuple(passage.tempo.changes),
        key_changes=tuple(tonality.changes),
        ramp=passage.ramps[-1] if passage.ramps else None,
    )
    if not section.key and len(section.key_changes) == 1 and not when_of(part.text, 0, len(part.text)):
        # "Last chorus up a tone" is all of that chorus.
        section = replace(section, key_changes=(replace(section.key_changes[0], when=When(share=0.0)),))
    original = _find(model[1] if model else name, earlier)
    if model and not original:
        raise InputError(f"{name}: {model[0]!r} names no earlier section")
    return _inherited(section, original, song) if original and not section.chords_by_bar else section


def _find(name: str, sections: list[Section]) -> Section | None:
    """Return the first section of a name, or else the first of its family, as Verse is of Verse 2."""
    named = (each for each in sections if each.name == section_name(name))
    kin = family(name)
    return next(named, None) or next((each for each in sections if family(each.name) == kin), None)


def _inherited(section: Section, original: Section, song: Passage) -> Section:
    """Return a section that gives no chords, filled in from the one that it brings back, and moved to its own key."""
    bars, home = original.chords_by_bar, original.key or song.tonality.key
    if section.key and home:
        semitones = section.key.tonic - home.tonic
        bars = tuple(tuple(chord and chord.transposed(semitones, section.key) for chord in bar) for bar in bars)
    from_the_start = tuple(each for each in original.tempo_changes if each.when.share == 0 and not each.is_gradual)
    return replace(
        section,
        tempo_changes=section.tempo_changes or (() if section.bpm else from_the_start),
        bars=section.bars or (None if section.seconds else original.bars),
        seconds=section.seconds or (None if section.bars else original.seconds),
        chords_by_bar=bars[: section.bars],
        description=section.description or original.description,
        key=section.key or original.key,
        mode=section.mode or original.mode,
        bpm=section.bpm or original.bpm,
        signature=section.signature or original.signature,
    )


def _ordered(order: list[Part], defined: list[Section], song: Passage, key: Key | None) -> list[Section]:
    """Return the sections that an order lists. Where Verse 1 and Verse 2 are written, each "verse" takes the next."""
    waiting, sections = list(defined), []
    for item in order:
        section = _read_section(item, [], song, key)
        if found := _find(item.name, waiting) or _find(item.name, defined):
            waiting = [each for each in waiting if each is not found]
            section = replace(found, repeats=section.repeats if item.text else found.repeats)
        sections.append(section)
    if waiting:
        raise InputError(f"{waiting[0].name} is written out, but the order of the sections leaves it out")
    return sections


def _lettered(letters: str, defined: list[Section], song: Passage) -> list[Section]:
    """Return the sections of a form such as AABA. Named sections stand for the letters in the order of writing."""
    opening = [each for each in defined if family(each.name) == "intro"]
    closing = [each for each in defined if family(each.name) in ("outro", "coda", "ending", "tag")]
    body, names = [each for each in defined if each not in (*opening, *closing)], sorted(set(letters))
    if len(body) == len(letters) > len(names):
        return defined
    by_letter = (
        {each.name: each for each in body}
        if all(each.name in names for each in body)
        else dict(zip(names, body, strict=False))
    )
    if len(by_letter) < len(body):
        raise InputError(f"the form {letters} has {len(names)} different sections, but {len(body)} are written out")
    total = song.length.bars if not opening + closing else None
    count = total // len(letters) if total and total % len(letters) == 0 else None
    if song.is_placed and not body and len(song.bars) >= 4 * len(letters) and len(song.bars) % len(letters) == 0:
        size = len(song.bars) // len(letters)  # the whole form is written out
        parts = [tuple(song.bars[start : start + size]) for start in range(0, len(song.bars), size)]
        return [*opening, *(Section(letter, size, part) for letter, part in zip(letters, parts, strict=True)), *closing]
    by_letter.setdefault("A", Section("A", count or max(_LETTERED_BARS, len(song.bars)), tuple(song.bars)))
    sections = [by_letter.get(letter) or Section(letter, count or _LETTERED_BARS) for letter in letters]
    return [*opening, *(replace(each, bars=each.bars or count) for each in sections), *closing]


def _with_the_songs_chords(sections: list[Section], song: Passage) -> list[Section]:
    """Give the chords before the first heading to the sections that have none, or else play them first."""
    if not song.bars or not sections:
        return sections
    if not all(each.chords_by_bar for each in sections):
        return [replace(each, chords_by_bar=each.chords_by_bar or tuple(song.bars[: each.bars])) for each in sections]
    played = {chord for each in sections for bar in each.chords_by_bar for chord in bar}
    is_summary = song.form or (not song.is_placed and played.issuperset(song.chords))
    return sections if is_summary else [Section("Opening", chords_by_bar=tuple(song.bars)), *sections]


def _with_returns(sections: list[Section]) -> list[Section]:
    firsts: dict[object, int] = {}
    linked = []
    for index, section in enumerate(sections):
        roots = [chord.root for bar in section.chords_by_bar for chord in bar if chord]
        shape = tuple(tuple(chord and chord.transposed(-roots[0]) for chord in bar) for bar in section.chords_by_bar)
        first = firsts.setdefault((family(section.name), shape), index)
        linked.append(replace(section, returns_to=None if first == index else first))
    return linked

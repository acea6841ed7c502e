"""The strict reading of a prompt or a chart."""

from intempo.data_contracts.keys import Key
from intempo.data_contracts.prompts.asked import Request
from intempo.data_contracts.prompts.mention import apply_edits
from intempo.data_contracts.prompts.stated import Stated
from intempo.data_contracts.prompts.strict.bars import check_bar_count
from intempo.data_contracts.prompts.strict.forms import find_letter_form
from intempo.data_contracts.prompts.strict.headings import outline
from intempo.data_contracts.prompts.strict.passage import read_passage
from intempo.data_contracts.prompts.strict.replays import without_replays
from intempo.data_contracts.prompts.strict.sheets import plain_lines
from intempo.data_contracts.prompts.strict.song import fitted, read_sections, with_afterword


def read_request(text: str, key: Key | None = None) -> Request:
    """Return all that a text asks for, or raise an error that names what cannot be read or what conflicts.

    Numerals and named forms are laid out in `key` if it is given, and otherwise in the text's own key, or on C.
    """
    text, notes = plain_lines(text)
    text, replays = without_replays(text)
    if letters := find_letter_form(text):
        text = apply_edits(text, [(letters.start, letters.end, "")])
    parts = with_afterword(outline(text), key)
    song = read_passage(parts.head, key)
    sections = read_sections(parts, letters.value if letters else None, replays, song, key)
    song.repeats *= replays.whole
    tempo, tonality, length = song.tempo, song.tonality, song.length

    bars, count = song.bars, length.bars
    if sections:
        bars = [bar for section in sections for bar in section.chords_by_bar]
    elif song.repeats > 1 and (count or bars):
        count = (count or len(bars)) * song.repeats
    check_bar_count(count or 0)
    is_placed = bool(bars) and not sections and (song.is_placed or bool(count))
    placed = fitted(bars[:count] if song.form else bars, count, song.is_placed, "the piece") if is_placed else ()
    if len({ramp.rising for ramp in song.ramps}) > 1:
        notes.append(f"Only one change of volume is made: the {'rise' if song.ramps[-1].rising else 'fall'}.")
    first = sections[0] if sections else None
    signature = song.signature or (first.signature if first else None)
    stated = Stated(
        bpm=tempo.bpm
        if tempo.term or tempo.bpm is not None
        else next((each.bpm for each in sections if each.bpm), None),
        tempo_term=tempo.term,
        meter=signature.beats if signature else None,
        key=tonality.key or (first.key if first else None) or (None if bars else tonality.substitute),
        chords=tuple(chord for bar in bars for chord in bar if chord),
        ramp=song.ramps[-1] if song.ramps else None,
    )
    return Request(
        stated,
        " ".join(parts.head.split()),
        signature,
        tonality.mode or (first.mode if first and not tonality.key else None),
        tempo.range,
        tuple(tempo.changes),
        tuple(tonality.changes),
        length.seconds,
        count,
        length.is_loop,
        placed,
        letters.value if letters else song.form,
        sections,
        tuple(notes),
        length.beats and length.beats * (1 if sections else song.repeats),
        tonality.lone_triad,
    )

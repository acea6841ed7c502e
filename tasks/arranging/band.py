"""Decide who plays what: the instruments that a prompt names come first, and the style supplies the rest."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

from intempo.data_contracts.midi.instruments import (
    BASSES,
    DRUMS,
    covered_by,
    find_instruments,
    most_notes_at_once,
    usual_pitch,
)
from intempo.tasks.arranging import styles
from intempo.tasks.arranging.genres import BONGO, CONGA, LOW_CONGA, POP, Genre
from intempo.tasks.arranging.styles import CLAP, SHAKER, TAMBOURINE, Instrument

Role = Literal["melody", "chords", "held chords", "bass", "second line", "arpeggios", "accents", "drums"]

_MOST_PITCHED_PLAYERS = 15  # MIDI's channels, less the drums'
_SUSTAINING = {*range(16, 21), 44, *range(48, 55), *range(61, 64), *range(88, 96)}
_ACCENTS = {47, 55, *range(96, 104), 113, *range(115, 128)}
_TUNEFUL = {*range(8, 15), 22, 30, *range(80, 88), 104, *range(109, 113), 114}
_REACHES_THE_BASS = {*range(8), *range(16, 22), *range(24, 31), 42, 46, *range(48, 52), *range(80, 96)}
_STAND_INS = (styles.PIANO, styles.STEEL_GUITAR, styles.ELECTRIC_PIANO, styles.HARP, styles.STRINGS, styles.MARIMBA)
# "Guitar", "electric guitar" and "bass" mean the style's own, unless these words say which.
_PLAIN_NAMES = {
    25: (range(24, 31), "acoustic|steel|mandolin"),
    27: (range(26, 31), "clean"),
    33: (range(32, 40), "electric bass|bass guitar"),
}
_HAND_PERCUSSION = {
    "tambourine": {TAMBOURINE: "xXxX"},
    "shaker": {SHAKER: "XxXxXxXx"},
    "conga": {CONGA: "..X...Xx", LOW_CONGA: "X...x..."},
    "bongo": {BONGO: "X.xxX.x."},
    "clap": {CLAP: ".X.X"},
}
_REWORDED = {
    r"drum (?:and|&|n) bass": "",
    r"\bdrumm(?:ing|er)\b": "drums",
    r"\be-guitar": "electric guitar",
    r"\b(?:drumless|beatless|drum-free)\b": "no drums,",
    r"\b(?:the )?(\w+) (?:(?:drops?|cuts?|falls?|sits?) out|tacet)\b": r"no \1,",
}
_KIT = "drum|percussion|kick|snare|cymbal|hi[ -]?hat"
_CLAUSE_BREAK = r"[.,;]|\b(?:while|over|with|and|accompanied|backed)\b"
_NO_MELODY = r"\b(?:no|without(?: a| any)?) (?:melody|tune|lead)\b(?! (?:vocal|singer))|^[^.]*backing track"
_ALONE = (
    r"(?<!\w )solo \w|\b(?:an?|for|on|gentle|soft|slow|sad|calm) solo (?!on|by|over)\w|\bpiano solo\b"
    r"|\b(?:unaccompanied|alone|string quartet)\b|\w only\b"
)
_JUST = (
    r"(?<!not )\b(?:only|just|nothing but) (?!add|with|bring)(?:an? |the )?"
    r"((?:\w+ and (?:an? |the )?)?[\w-]+(?: [\w-]+)?)"
)
_EVERYONE = r"\b(?:(?:full|whole) band|everyone|everybody|all in|tutti)\b"
_TUNE = r"melod|\blead|\bsolo|\btune\b"


class Player(NamedTuple):
    role: Role
    program: int  # General MIDI; for drums, the kit
    centre: int = 0  # the pitch around which it plays


@dataclass(frozen=True)
class Band:
    players: tuple[Player, ...]
    drums: Mapping[int, str]  # a pattern for each drum, in the style's metre
    left_out: tuple[int, ...]  # named, but MIDI has no channel left
    has_its_own_tune: bool = False  # a section asks for one, so that it is played even in an intro


def band_for(text: str, genre: Genre, rng: Random, own: str = "", usual: Band | None = None) -> Band:
    """Return the band for a piece, or for a section with its `own` words, where the `usual` band plays the rest."""
    style, text, own = genre.style, _reworded(text), _reworded(own)
    has_no_tune = re.search(_NO_MELODY, own) or (re.search(_NO_MELODY, text) and not re.search(_TUNE, own))
    asked = find_instruments(own)
    if asked.wanted and _is_alone(own):
        text = ""
    wanted, unwanted = find_instruments(text)
    silenced = _covered(asked.unwanted)
    wanted = (*asked.wanted, *(each for each in wanted if each not in silenced))
    unwanted = (*asked.unwanted, *(each for each in unwanted if each not in asked.wanted))
    text = f"{own}. {text}" if own else text
    barred, regulars = (
        _covered(unwanted),
        {each.role: each.program for each in reversed(usual.players if usual else ())},
    )
    styled = [each.program for each in (*style.harmony, *style.leads, *style.basses) if each.program not in barred]
    meant = {program: _meant(program, text, styled) for program in wanted if program != DRUMS}
    named = list(dict.fromkeys(meant.values()))
    is_alone = bool(wanted) and _is_alone(text) and not re.search(_EVERYONE, own)

    def said_to_play(words: str) -> list[int]:
        clauses = [clause for clause in re.split(_CLAUSE_BREAK, text) if re.search(words, clause)]
        return [meant[each] for clause in clauses for each in find_instruments(clause).wanted if each in meant]

    def drawn(role: Role, choices: Iterable[Instrument], taken: int | None = None) -> int:
        allowed = [each.program for each in choices if each.program not in {*barred, taken}]
        if regulars.get(role) in allowed:
            return regulars[role]
        return rng.choice(allowed or [each.program for each in _STAND_INS if each.program not in barred][:1] or [108])

    pitched = [each for each in named if each not in BASSES | _ACCENTS]
    drums = {} if DRUMS in unwanted or (is_alone and DRUMS not in wanted) else _drums(text, genre, DRUMS in wanted)
    kit = [Player("drums", genre.kit)] if drums else []
    if is_alone and drums and all(each in BASSES for each in named):  # the rhythm section needs no one else
        return Band((*(Player("bass", each, 39) for each in named[:1]), *kit), drums, ())
    chordal = [each for each in pitched if most_notes_at_once(each) > 1 and each not in _TUNEFUL]
    backing = said_to_play(r"chord|strum|arpeggi|accompan|rhythm")
    leads = [each for each in said_to_play(_TUNE) if each in pitched]
    leads += [each for each in pitched if each not in chordal and each not in backing]
    leads += [each for each in chordal[1:] if each not in backing and each not in _SUSTAINING]
    leads += named if is_alone else [each for each in chordal if each not in backing and each not in _SUSTAINING]
    lead = leads[0] if leads else drawn("melody", style.leads)

    chordal.sort(key=lambda each: (each == lead, each in _SUSTAINING, each not in backing))
    struck = [each for each in chordal if each not in _SUSTAINING or is_alone or each in backing]
    harmony = struck[0] if struck else (pitched or named)[-1] if is_alone else drawn("chords", style.harmony, lead)
    pads = [each for each in chordal if each in _SUSTAINING and each != harmony]
    if genre.pad and genre.pad.program not in barred and not is_alone:
        pads.append(genre.pad.program)
    basses = [each for each in named if each in BASSES or (each == 42 and each != lead)]
    if not basses and 33 not in unwanted:
        basses = (
            [each for each in (harmony, lead) if each in _REACHES_THE_BASS]
            if is_alone
            else [drawn("bass", style.basses)]
        )

    pad = pads[0] if pads else harmony
    players = [
        Player("chords", harmony, min(max(usual_pitch(harmony), 58), 66)),
        Player("held chords", pad, 60),
        *(Player("bass", bass, 39 if bass in BASSES else 42 if bass < 8 else 45) for bass in basses[:1]),
    ]
    if not has_no_tune:
        players.insert(0, Player("melody", lead, _melody_centre(lead)))
    players += [_extra(each) for each in named if all(each != player.program for player in players)]
    players, spare = players[:_MOST_PITCHED_PLAYERS], players[_MOST_PITCHED_PLAYERS:]

    is_featured = lead in (meant.get(each) for each in asked.wanted) and all(
        each.program != lead for each in players[1:]
    )
    has_its_own_tune = is_featured or re.search(_TUNE, own) is not None
    return Band((*players, *kit), drums, tuple(player.program for player in spare), has_its_own_tune)


def _reworded(text: str) -> str:
    text = text.lower()
    for words, plain in _REWORDED.items():
        text = re.sub(words, plain, text)
    return text


def _covered(programs: Iterable[int]) -> set[int]:
    return {each for program in programs for each in covered_by(program)}


def _is_alone(text: str) -> bool:
    """Return whether a text says that the instruments that it names are the only ones."""
    return bool(re.search(_ALONE, text)) or any(find_instruments(words).wanted for words in re.findall(_JUST, text))


def _meant(program: int, text: str, own: list[int]) -> int:
    kind, exact = _PLAIN_NAMES.get(program, ((), ""))
    return program if re.search(exact, text) else next((each for each in own if each in kind), program)


def _melody_centre(program: int) -> int:
    usual = usual_pitch(program)
    return usual + 9 if usual < 55 else 74 if program in (0, 1, 2, 3, 4, 5, 6, 40, 46, 48) else max(usual, 68)


def _extra(program: int) -> Player:
    if program in _ACCENTS:
        return Player("accents", program, usual_pitch(program))
    if program in _SUSTAINING:
        return Player("held chords", program, 66)
    is_one_voice = most_notes_at_once(program) == 1 or program in (22, 30, 109, 110, 111)
    return Player("second line" if is_one_voice else "arpeggios", program, min(max(usual_pitch(program), 48), 72))


def _drums(text: str, genre: Genre, is_asked: bool) -> dict[int, str]:
    """Return the style's drums with any hand percussion that is named, or that percussion if no kit is named."""

    def in_metre(patterns: Mapping[int, str]) -> dict[int, str]:
        return {drum: pattern[: len(pattern) * genre.style.meter // 4] for drum, pattern in patterns.items()}

    def names_drums(words: str) -> bool:
        return DRUMS in find_instruments(words).wanted

    hand: dict[int, str] = {}
    for name, patterns in _HAND_PERCUSSION.items():
        # Other percussion becomes a pitched instrument, so that one denial still runs through a list.
        if names_drums(re.sub(rf"\b(?!{name})(?:{'|'.join(_HAND_PERCUSSION)}|{_KIT})", "piano", text)):
            hand |= in_metre(patterns)
    if hand and not names_drums(re.sub("|".join(_HAND_PERCUSSION), "piano", text)):
        return hand
    return (genre.style.drums if styles.KICK in genre.style.drums or not is_asked else in_metre(POP.style.drums)) | hand

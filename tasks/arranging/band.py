"""Decide who plays what: the instruments that a prompt names come first, and the style supplies the rest."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

from intempo.data_contracts.midi.instruments import DRUMS, find_instruments, kind_of, most_notes_at_once, usual_pitch
from intempo.tasks.arranging import styles
from intempo.tasks.arranging.genres import BONGO, CONGA, LOW_CONGA, POP, Genre
from intempo.tasks.arranging.styles import CLAP, SHAKER, TAMBOURINE, Instrument

Role = Literal["melody", "chords", "held chords", "bass", "second line", "arpeggios", "accents", "drums"]

_MOST_PITCHED_PLAYERS = 15  # MIDI's channels, less the drums'
_BASSES = {*range(32, 40), 43, 58}
_SUSTAINING = {*range(16, 21), 44, *range(48, 55), *range(61, 64), *range(88, 96)}
_ACCENTS = {47, 55, *range(96, 104), 113, *range(115, 128)}
_TUNEFUL = {*range(8, 15), 22, 30, *range(80, 88), 104, *range(109, 113), 114}
_REACHES_THE_BASS = {*range(8), *range(16, 22), *range(24, 31), 42, 46, *range(48, 52), *range(80, 96)}
_STAND_INS = (styles.PIANO, styles.STEEL_GUITAR, styles.ELECTRIC_PIANO, styles.HARP, styles.STRINGS, styles.MARIMBA)
# What else is ruled out with an electric guitar, strings, brass or a synth.
_ALSO_UNWANTED = {27: range(26, 31), 48: range(40, 46), 61: range(56, 64), 81: (38, 39, 50, 51, 62, 63)}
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
_REWORDED = {r"drum (?:and|&|n) bass": "", r"\bdrumm(?:ing|er)\b": "drums", r"\be-guitar": "electric guitar"}
_KIT = "drum|percussion|kick|snare|cymbal|hi[ -]?hat"
_CLAUSE_BREAK = r"[.,;]|\b(?:while|over|with|and|accompanied|backed)\b"
_NO_MELODY = r"\b(?:no|without(?: a| any)?) (?:melody|tune|lead)\b(?! (?:vocal|singer))|^[^.]*backing track"
_ALONE = (
    r"(?<!\w )solo \w|\b(?:an?|for|on|gentle|soft|slow|sad|calm) solo (?!on|by|over)\w|\bpiano solo\b"
    r"|\b(?:unaccompanied|alone|string quartet)\b|\b(?:only|just) (?:an? )?(?:\w+ )?(?:piano|guitar)|\w only\b"
)


class Player(NamedTuple):
    role: Role
    program: int  # General MIDI; for drums, the kit
    centre: int = 0  # the pitch around which it plays


@dataclass(frozen=True)
class Band:
    players: tuple[Player, ...]
    drums: Mapping[int, str]  # a pattern for each drum, in the style's metre
    left_out: tuple[int, ...]  # named, but MIDI has no channel left


def band_for(text: str, genre: Genre, rng: Random) -> Band:
    style, text = genre.style, text.lower()
    for words, plain in _REWORDED.items():
        text = re.sub(words, plain, text)
    wanted, unwanted = find_instruments(text)
    barred = {each for program in unwanted for each in (*kind_of(program), *_ALSO_UNWANTED.get(program, ()))}
    own = [each.program for each in (*style.harmony, *style.leads, *style.basses) if each.program not in barred]
    meant = {program: _meant(program, text, own) for program in wanted if program != DRUMS}
    named = list(dict.fromkeys(meant.values()))
    is_alone = bool(named and re.search(_ALONE, text))

    def said_to_play(words: str) -> list[int]:
        clauses = [clause for clause in re.split(_CLAUSE_BREAK, text) if re.search(words, clause)]
        return [meant[each] for clause in clauses for each in find_instruments(clause).wanted if each in meant]

    def drawn(choices: Iterable[Instrument], taken: int | None = None) -> int:
        allowed = [each.program for each in choices if each.program not in {*barred, taken}]
        return rng.choice(allowed or [each.program for each in _STAND_INS if each.program not in barred][:1] or [108])

    pitched = [each for each in named if each not in _BASSES | _ACCENTS]
    chordal = [each for each in pitched if most_notes_at_once(each) > 1 and each not in _TUNEFUL]
    backing = said_to_play(r"chord|strum|arpeggi|accompan|rhythm")
    leads = [each for each in said_to_play(r"melod|\blead|\bsolo|\btune\b") if each in pitched]
    leads += [each for each in pitched if each not in chordal and each not in backing]
    leads += [each for each in chordal[1:] if each not in backing and each not in _SUSTAINING]
    leads += named if is_alone else [each for each in chordal if each not in backing and each not in _SUSTAINING]
    lead = leads[0] if leads else drawn(style.leads)

    chordal.sort(key=lambda each: (each == lead, each in _SUSTAINING, each not in backing))
    struck = [each for each in chordal if each not in _SUSTAINING or is_alone or each in backing]
    harmony = struck[0] if struck else (pitched or named)[-1] if is_alone else drawn(style.harmony, lead)
    pads = [each for each in chordal if each in _SUSTAINING and each != harmony]
    if genre.pad and genre.pad.program not in barred and not is_alone:
        pads.append(genre.pad.program)
    basses = [each for each in named if each in _BASSES or (each == 42 and each != lead)]
    if not basses and 33 not in unwanted:
        basses = [each for each in (harmony, lead) if each in _REACHES_THE_BASS] if is_alone else [drawn(style.basses)]

    pad = pads[0] if pads else harmony
    players = [
        Player("chords", harmony, min(max(usual_pitch(harmony), 58), 66)),
        Player("held chords", pad, 60),
        *(Player("bass", bass, 39 if bass in _BASSES else 42 if bass < 8 else 45) for bass in basses[:1]),
    ]
    if not re.search(_NO_MELODY, text):
        players.insert(0, Player("melody", lead, _melody_centre(lead)))
    players += [_extra(each) for each in named if all(each != player.program for player in players)]
    players, spare = players[:_MOST_PITCHED_PLAYERS], players[_MOST_PITCHED_PLAYERS:]

    is_drumless = DRUMS in unwanted or re.search(r"\b(?:drumless|beatless|drum-free)\b", text)
    drums = {} if is_drumless or (is_alone and DRUMS not in wanted) else _drums(text, genre, DRUMS in wanted)
    kit = [Player("drums", genre.kit)] if drums else []
    return Band((*players, *kit), drums, tuple(player.program for player in spare))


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

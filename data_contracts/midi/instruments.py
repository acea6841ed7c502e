"""General MIDI's instruments, and the words that ask for them."""

import re
from typing import NamedTuple

from intempo.data_contracts.errors import InputError

DRUMS = 128

# By program, eight to a family. A caption uses the first name; a prompt may use any.
_NAMES = (
    "piano/grand piano/acoustic piano/keyboard, bright piano, electric grand piano, honky-tonk piano, "
    "electric piano/rhodes/wurlitzer, FM piano, harpsichord, clavinet",
    "celesta, glockenspiel, music box, vibraphone, marimba, xylophone, tubular bells/bells/chimes, dulcimer",
    "organ/hammond, percussive organ, rock organ, church organ/pipe organ, reed organ/harmonium, accordion, "
    "harmonica, bandoneon",
    "nylon-string guitar/classical guitar/spanish guitar/nylon guitar/ukulele, "
    "acoustic guitar/guitar/steel-string guitar/mandolin, jazz guitar, clean electric guitar/electric guitar/"
    "clean guitar, muted guitar, overdriven electric guitar/overdriven guitar, distorted lead guitar/"
    "distorted guitar/distortion guitar/distorted electric guitar/lead guitar, guitar harmonics",
    "double bass/upright bass/acoustic bass/walking bass, electric bass/bass guitar/electric bass guitar/bass/"
    "bassline, picked bass, fretless bass, slap bass, pop bass, synth bass/sub bass, rubber bass",
    "violin/fiddle, viola, cello, contrabass, tremolo strings, pizzicato string section/pizzicato strings/pizzicato, "
    "harp, timpani",
    "string section/strings/string ensemble/string quartet/orchestra, slow strings, synth strings, analogue strings, "
    "choir, voice oohs, synth voice, orchestra hit",
    "trumpet, trombone, tuba, muted trumpet, French horn/horn, brass section/brass/horn section, synth brass, "
    "soft synth brass",
    "soprano saxophone/soprano sax, saxophone/sax/alto saxophone/alto sax, tenor saxophone/tenor sax, "
    "baritone saxophone/baritone sax, oboe, English horn/cor anglais, bassoon, clarinet/bass clarinet",
    "piccolo, flute, recorder, pan flute/pan pipes, blown bottle, shakuhachi, whistle, ocarina",
    "square-wave synth/square lead, sawtooth synth/saw lead/synth lead/lead synth/synth/synthesizer/synthesiser, "
    "calliope lead, chiff lead, charang lead, voice lead, fifths lead, bass lead",
    "new-age pad, warm pad/synth pad/pad, polyphonic synth/polysynth, choir pad, bowed pad, metallic pad, halo pad, "
    "sweep pad",
    "rain effect, soundtrack effect, crystal effect, atmosphere effect, brightness effect, goblin effect, "
    "echo effect, sci-fi effect",
    "sitar, banjo, shamisen, koto, kalimba, bagpipe, folk fiddle, shanai",
    "tinkle bell, agogo, steel drum/steel pan, woodblock, taiko, melodic tom, synth drum, reverse cymbal",
    "fret noise, breath noise, seashore effect, bird effect, telephone effect, helicopter effect, applause effect, "
    "gunshot effect",
    "drums/drum/drum kit/percussion/bass drum/kick/snare/cymbal/hi-hat/tambourine/shaker/conga/bongo/clap",
)
_WORDS = [names.split("/") for family in _NAMES for names in family.split(", ")]
_PROGRAMS = {re.sub("[ -]", "", word.lower()): program for program, words in enumerate(_WORDS) for word in words}
_ANY_WORD = "|".join(
    sorted((re.sub("[ -]", "[ -]?", word) for words in _WORDS for word in words), key=len, reverse=True)
)
# "The bass line comes from a cello" names one instrument.
_MENTION = re.compile(rf"\b(?!bass (?:line comes|part is))({_ANY_WORD})(?:e?s)?\b", re.IGNORECASE)
_DENIED = re.compile(r"\b(?:no|not|without|except|minus|instead of)(?: any| a| an| the)?(?: \w+)? $", re.IGNORECASE)
_LIST_GOES_ON = re.compile(r"(?:,? (?:or|nor)| and)(?: a| an| any)? ", re.IGNORECASE)

_FAMILY_CENTRES = (62, 72, 64, 60, 39, 68, 62, 65, 68, 77, 70, 62, 66, 66, 62, 60)
_LOW_OUTLIERS = {42: 48, 43: 38, 47: 46, 57: 52, 58: 41, 67: 50, 70: 48}
_ONE_NOTE_AT_A_TIME = {*range(32, 44), *range(56, 61), *range(64, 80)}
# A plain word such as "bass" may mean any of these.
_KINDS = {0: range(6), 16: range(16, 21), 25: range(24, 32), 33: range(32, 40), 48: range(48, 52), 65: range(64, 68)}
_KINDS |= {81: range(80, 96)}


class Ensemble(NamedTuple):
    wanted: tuple[int, ...] = ()
    unwanted: tuple[int, ...] = ()


def instrument_name(program: int) -> str:
    return _WORDS[program][0]


def kind_of(program: int) -> tuple[int, ...]:
    return tuple(_KINDS.get(program, [program]))


def usual_pitch(program: int) -> int:
    return _LOW_OUTLIERS.get(program, _FAMILY_CENTRES[program // 8])


def most_notes_at_once(program: int) -> int:
    return 1 if program in _ONE_NOTE_AT_A_TIME else 4 if program == DRUMS else 6


def find_instruments(text: str) -> Ensemble:
    wanted: dict[int, None] = {}
    unwanted: dict[int, None] = {}
    denied, end = False, 0
    for match in _MENTION.finditer(text):
        gap, end = text[end : match.start()], match.end()
        denied = bool(_DENIED.search(gap) or (denied and _LIST_GOES_ON.fullmatch(gap)))
        (unwanted if denied else wanted)[_PROGRAMS[re.sub("[ -]", "", match[1].lower())]] = None
    return Ensemble(tuple(wanted), tuple(program for program in unwanted if program not in wanted))


def parse_instruments(names: str) -> tuple[int, ...]:
    """Return the programs in a comma-separated list of instrument names or numbers."""
    programs: list[int] = []
    for name in filter(None, map(str.strip, names.split(","))):
        found = (int(name),) if name.isdecimal() and int(name) <= DRUMS else find_instruments(name).wanted
        if not found:
            raise InputError(f"{name!r} is not a known instrument; give a General MIDI name, or a number to 128")
        programs += found
    return tuple(dict.fromkeys(programs))

"""General MIDI's instruments, and the words that ask for them."""

import re
from typing import NamedTuple

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.midi.stances import Stance, read_stances

DRUMS = 128
BASSES = {*range(32, 40), 43, 58}
MELODY = -1  # named by its role, so it is whichever instrument has the tune

# By program, eight to a family. A caption uses the first name; a prompt may use any.
_NAMES = (
    "piano/grand piano/acoustic piano/keyboard/keys/pianist/upright piano, bright piano, electric grand piano, "
    "honky-tonk piano, electric piano/rhodes/wurlitzer/wurli/e-piano, FM piano, harpsichord, clavinet/clav",
    "celesta/celeste/toy piano, glockenspiel/glock, music box, vibraphone/vibes, marimba, xylophone, tubular bells/"
    "bells/chimes, dulcimer",
    "organ/hammond, percussive organ, rock organ, church organ/pipe organ, reed organ/harmonium, accordion/"
    "piano accordion/concertina, harmonica/mouth organ/mouth harp/blues harp/melodica, bandoneon",
    "nylon-string guitar/classical guitar/spanish guitar/nylon guitar/ukulele/uke/lute, acoustic guitar/guitar/"
    "steel-string guitar/mandolin/guitarist, jazz guitar, clean electric guitar/electric guitar/clean guitar, "
    "muted guitar, overdriven electric guitar/overdriven guitar, distorted lead guitar/distorted guitar/"
    "distortion guitar/distorted electric guitar/lead guitar, guitar harmonics",
    "double bass/upright bass/acoustic bass/walking bass/string bass/stand-up bass, electric bass/bass guitar/"
    "electric bass guitar/bass/bassline/bassist, picked bass, fretless bass, slap bass, pop bass, synth bass/sub bass/"
    "bass synth/808 bass, rubber bass",
    "violin/fiddle/violinist, viola, cello/celli/cellist/violoncello/bass viol, contrabass, tremolo strings, "
    "pizzicato string section/pizzicato strings/pizzicato, harp, timpani",
    "string section/strings/string ensemble/string quartet/orchestra, slow strings, synth strings, analogue strings, "
    "choir, voice oohs, synth voice, orchestra hit",
    "trumpet/cornet/flugelhorn/piccolo trumpet, trombone/bass trombone, tuba/bass tuba/euphonium/sousaphone, "
    "muted trumpet, French horn/horn, brass section/brass/horn section, synth brass, soft synth brass",
    "soprano saxophone/soprano sax, saxophone/sax/alto saxophone/alto sax, tenor saxophone/tenor sax, "
    "baritone saxophone/baritone sax/bari sax/bass saxophone/bass sax, oboe, English horn/cor anglais, bassoon/"
    "contrabassoon, clarinet/bass clarinet",
    "piccolo, flute/bass flute, recorder/bass recorder, pan flute/pan pipes, blown bottle, shakuhachi, whistle, "
    "ocarina",
    "square-wave synth/square lead, sawtooth synth/saw lead/synth lead/lead synth/synth/synthesizer/synthesiser, "
    "calliope lead, chiff lead, charang lead, voice lead, fifths lead, bass lead",
    "new-age pad, warm pad/synth pad/pad, polyphonic synth/polysynth, choir pad, bowed pad, metallic pad, halo pad, "
    "sweep pad",
    "rain effect, soundtrack effect, crystal effect, atmosphere effect, brightness effect, goblin effect, "
    "echo effect, sci-fi effect",
    "sitar, banjo, shamisen, koto, kalimba/thumb piano/mbira, bagpipe, folk fiddle, shanai",
    "tinkle bell, agogo, steel drum/steel pan, woodblock, taiko, melodic tom, synth drum, reverse cymbal",
    "fret noise, breath noise, seashore effect, bird effect, telephone effect, helicopter effect, applause effect, "
    "gunshot effect",
    "drums/drum/drummer/drumming/kick drum/snare drum/drum kit/percussion/bass drum/kick/snare/cymbal/hi-hat/"
    "tambourine/shaker/conga/bongo/clap",
)
_WORDS = [names.split("/") for family in _NAMES for names in family.split(", ")]
_PROGRAMS = {re.sub("[ -]", "", word.lower()): program for program, words in enumerate(_WORDS) for word in words}
_ANY_WORD = "|".join(
    sorted((re.sub("[ -]", "[ -]?", word) for words in _WORDS for word in words), key=len, reverse=True)
)
# "The bass line comes from a cello" names one instrument.
_ROLE = "(?:melody|melodie|tune|vocal|voice|singing|singer|lyric)"
_NAME = re.compile(
    rf"\b(?!bass (?:line comes|part is))({_ANY_WORD}|{_ROLE})(?:e?s)?(?: {_ROLE}s?)?(?=(?:less)?\b)",
    re.IGNORECASE,
)
# "Chill vibes" and "minor keys" are no instruments. These words are, if they stand as one would.
_ONLY_AFTER = {
    "vibes": re.compile(
        r"(?:^|[.,;:/&(]|\b(?:and|with|without|no|n?or|on|for|add|the|my|some|solo|only|just|plus|use)) ?$"
    ),
    "keys": re.compile(
        r"^(?!.*\b(?:major|minor|different|two|three|several|many|multiple|other|both|all|various|distant|related"
        r"|sharp|flat|black|white|between|through|(?:chang|switch|shift)\w+) $)"
    ),
}

_FAMILY_CENTRES = (62, 72, 64, 60, 39, 68, 62, 65, 68, 77, 70, 62, 66, 66, 62, 60)
_LOW_OUTLIERS = {42: 48, 43: 38, 47: 46, 57: 52, 58: 41, 67: 50, 70: 48}
_ONE_NOTE_AT_A_TIME = {*range(32, 44), *range(56, 61), *range(64, 80)}
# A plain word such as "bass" may mean any of these.
_KINDS = {0: range(6), 16: range(16, 21), 25: range(24, 32), 33: range(32, 40), 48: range(48, 52), 65: range(64, 68)}
_KINDS |= {81: range(80, 96)}
# What else "electric guitar", "strings", "brass" and "synth" cover.
_COUSINS = {27: range(26, 31), 48: range(40, 46), 61: range(56, 64), 81: (38, 39, 50, 51, 62, 63)}


class Mention(NamedTuple):
    program: int
    stance: Stance


class Ensemble(NamedTuple):
    wanted: tuple[int, ...] = ()
    unwanted: tuple[int, ...] = ()


def instrument_name(program: int) -> str:
    return _WORDS[program][0]


def kind_of(program: int) -> tuple[int, ...]:
    return tuple(_KINDS.get(program, [program]))


def covered_by(program: int) -> tuple[int, ...]:
    """Return every program that is ruled out, or kept, along with this one."""
    return (*kind_of(program), *_COUSINS.get(program, ()))


def usual_pitch(program: int) -> int:
    return _LOW_OUTLIERS.get(program, _FAMILY_CENTRES[program // 8])


def most_notes_at_once(program: int) -> int:
    return 1 if program in _ONE_NOTE_AT_A_TIME else 4 if program == DRUMS else 6


def find_mentions(text: str) -> list[Mention]:
    """Return each instrument that a text names, in order, with what it says to do with it."""
    text = " ".join(re.sub(r"\s*\n", ". ", text).lower().split())
    names = [
        name
        for name in _NAME.finditer(text)
        if name[1] not in _ONLY_AFTER or _ONLY_AFTER[name[1]].search(text[max(0, name.start() - 20) : name.start()])
    ]
    stances = read_stances(text, [name.span() for name in names])
    return list(map(Mention, (_PROGRAMS.get(re.sub("[ -]", "", name[1]), MELODY) for name in names), stances))


def find_instruments(text: str) -> Ensemble:
    """Return the instruments that a new piece is to have, and those that it must not."""
    mentions = [mention for mention in find_mentions(text) if mention.program != MELODY]
    denials = (Stance.UNWANTED, Stance.SPARED)
    wanted = dict.fromkeys(program for program, stance in mentions if stance not in denials)
    unwanted = dict.fromkeys(program for program, _ in mentions if program not in wanted)
    return Ensemble(tuple(wanted), tuple(unwanted))


def parse_instruments(names: str) -> tuple[int, ...]:
    """Return the programs in a comma-separated list of instrument names or numbers."""
    programs: list[int] = []
    for name in filter(None, map(str.strip, names.split(","))):
        found = (int(name),) if name.isdecimal() and int(name) <= DRUMS else find_instruments(name).wanted
        if not found:
            raise InputError(f"{name!r} is not a known instrument; give a General MIDI name, or a number to 128")
        programs += found
    return tuple(dict.fromkeys(programs))

"""The styles that a prompt can ask for: the starter corpus's, and more made from them."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from intempo.data_contracts.prompts.negation import affirmed
from intempo.tasks.arranging import styles as s
from intempo.tasks.arranging.styles import HAT, KICK, OPEN_HAT, RIDE, RIM, SHAKER, SNARE, Instrument, Style

CONGA, LOW_CONGA, BONGO, CLAVES = 63, 64, 60, 75
_POWER_KIT, _ELECTRONIC_KIT, _808_KIT, _JAZZ_KIT, _BRUSH_KIT = 16, 24, 25, 32, 40
_PAD = Instrument("a warm pad", 89, 62)
_HORN = Instrument("a French horn", 60, 65)
_BANJO = Instrument("a banjo", 105, 64)
_CONTRABASS = Instrument("a contrabass", 43, 40)
_CORPUS = {style.name: style for style in s.STYLES}


class Genre(NamedTuple):
    style: Style
    names: str  # the words that ask for it, as a regular expression
    hints: str = ""  # moods and instruments that suggest it when no style is named
    pad: Instrument | None = None  # holds the chords; where there is none, the harmony's instrument does
    kit: int = 0  # the drums' General MIDI program
    reverb: int = 45


def _like(base: str, name: str, **changes: Any) -> Style:
    return replace(_CORPUS[base], name=name, **changes)


POP = Genre(_CORPUS["pop song"], r"pop|popular|indie", r"happy|cheerful|upbeat|bright|catchy|uplifting", s.STRINGS)
BALLAD = Genre(
    _CORPUS["ballad"], r"ballad|love song|hymn",
    r"sad|melanchol\w+|calm|gentle|soft|romantic|emotional|peaceful|tender|mellow|sentimental|mournful|relax\w+",
    s.STRINGS, reverb=70,
)  # fmt: skip
GENRES = (
    POP,
    BALLAD,
    Genre(_CORPUS["rock song"], r"rock|punk|grunge", r"energetic|driving|distort\w+|overdriven|electric guitars?",
          kit=_POWER_KIT, reverb=35),
    Genre(_like("rock song", "metal song", leads=(s.LEAD_GUITAR,), chord_patterns=("X-xxX-xx", "XxxxXxxx"),
                drums={KICK: "XxxxXxxx", SNARE: "..X...X.", RIDE: "XxXxXxXx"}),
          r"metal|hardcore", r"aggressive|angry|furious", kit=_POWER_KIT, reverb=30),
    Genre(_CORPUS["jazz tune"], r"jazzy?|swing|bebop|big band|ragtime", r"smoky|walking bass", kit=_JAZZ_KIT),
    Genre(_CORPUS["bossa nova"], r"bossa(?: nova)?|samba|lounge", r"breezy", kit=_JAZZ_KIT),
    Genre(_like("bossa nova", "Latin dance", leads=(s.TRUMPET, s.FLUTE), harmony=(s.PIANO, s.NYLON_GUITAR),
                chord_patterns=("X-xX-x-x", "X--x--x-"), bass_patterns=("R--5--R-",),
                drums={KICK: "X...x...", CLAVES: "X..X..X.", CONGA: "..x...XX", SHAKER: "XxXxXxXx"}),
          r"latin|salsa|mambo|rumba|cha[ -]cha|tango|flamenco|afrobeat|calypso", r"tropical"),
    Genre(_CORPUS["blues shuffle"], r"bluesy?|boogie|shuffle"),
    Genre(_CORPUS["reggae song"], r"reggae|ska|dub", pad=s.ORGAN),
    Genre(_CORPUS["funk groove"], r"funky?", r"groovy", s.ELECTRIC_PIANO, reverb=30),
    Genre(_like("funk groove", "disco track", leads=(s.STRINGS, s.BRASS), basses=(s.ELECTRIC_BASS,),
                bass_patterns=("R8R8R8R8",), drums={KICK: "XXXX", SNARE: ".X.X", OPEN_HAT: ".x.x.x.x"}),
          r"disco", pad=s.STRINGS),
    Genre(_like("pop song", "soul song", leads=(s.SAXOPHONE, s.JAZZ_GUITAR), harmony=(s.ELECTRIC_PIANO,),
                drums={KICK: "X..xX...", RIM: "..X...X.", HAT: "XxXxXxXx"}),
          r"soul|r ?[&n] ?b|gospel|motown", r"soulful|smooth|sensual", s.ORGAN),
    Genre(_CORPUS["house track"], r"house|techno|trance|edm|electro(?:nica?)?|dance|club|rave|dubstep",
          r"synth\w*|futuristic|party", _PAD, _808_KIT),
    Genre(_like("house track", "synth-pop track", leads=(s.SAW_SYNTH, s.SQUARE_LEAD), bass_patterns=("RRRRRRRR",),
                chord_patterns=("12341234", "X--x--x-"), drums=POP.style.drums),
          r"synth[ -]?(?:pop|wave)|new wave|chiptune|8[ -]bit|video game", r"retro", _PAD, _ELECTRONIC_KIT, 60),
    Genre(_like("house track", "drum and bass track", bass_patterns=("R--R-R--",), chord_patterns=("X--x--x-",),
                drums={KICK: "X....X..", SNARE: "..X...X.", HAT: "XxXxXxXx"}),
          r"drum (?:and|&|n) bass|dnb|jungle|breakbeat", pad=_PAD),
    Genre(_CORPUS["hip-hop beat"], r"hip[ -]?hop|rap|trap|lo-?fi", r"chill\w*|laid[ -]back", kit=_808_KIT, reverb=35),
    Genre(_CORPUS["folk song"], r"folk|celtic|irish|singer-songwriter", r"acoustic guitars?|strum\w*|ukulele"),
    Genre(_like("folk song", "country song", leads=(s.VIOLIN, s.CLEAN_GUITAR, _BANJO),
                drums={KICK: "X.X.", SNARE: "xxXxxxXx"}),
          r"country|bluegrass|western", r"banjo|fiddle", kit=_BRUSH_KIT),
    Genre(_CORPUS["baroque chamber piece"], r"baroque|chamber|renaissance", r"harpsichord", reverb=65),
    Genre(_like("baroque chamber piece", "classical piece", harmony=(s.PIANO,), basses=(s.PIANO_BASS, s.CELLO)),
          r"classical(?! guitar)|sonata|nocturne|string quartet", r"elegant", reverb=65),
    Genre(_like("ballad", "orchestral piece", leads=(_HORN, s.VIOLIN, s.OBOE), harmony=(s.HARP, s.PIZZICATO),
                chord_patterns=("13241324", "XxXx"), basses=(_CONTRABASS,), bass_patterns=("R-R-",)),
          r"orchestral?|cinematic|symphon\w+|soundtrack|film|trailer",
          r"epic|dramatic|heroic|tense|majestic|suspense\w*|dark|ominous", s.STRINGS, reverb=85),
    Genre(_like("ballad", "ambient piece", leads=(s.VIBRAPHONE, s.FLUTE, s.PIANO), harmony=(s.ELECTRIC_PIANO, s.HARP),
                chord_patterns=("1324", "12343432"), basses=(s.SYNTH_BASS,), bass_patterns=("R---",)),
          r"ambient(?! (?:sound|noise))|new age|meditat\w+|drone",
          r"dreamy|ethereal|atmospheric|spacey|eerie", _PAD, reverb=100),
    Genre(_like("folk song", "march", leads=(s.TRUMPET, s.CLARINET), harmony=(s.BRASS,), basses=(s.TUBA,),
                chord_patterns=("..X-..X-",), drums={KICK: "X.X.", SNARE: "X.xxX.x.X.xxX.xx"}),
          r"march(?:ing)?|polka|fanfare|military", r"triumphant"),
    Genre(_CORPUS["classical waltz"], r"(?:classical )?waltz|minuet|mazurka", reverb=65),
    Genre(_CORPUS["folk waltz"], r"(?:folk|country) waltz|musette"),
    Genre(_CORPUS["jazz waltz"], r"jazz waltz", kit=_JAZZ_KIT),
    Genre(_CORPUS["lullaby"], r"lullaby|nursery", r"music box|sleepy", reverb=70),
)  # fmt: skip
_SLOW_BPM = 80


def genre_of(text: str, bpm: float) -> Genre:
    """Return the first style that the text names, else the first that it hints at, else one for the tempo."""
    text = affirmed(text.lower())
    for field in ("names", "hints"):
        found = [
            (match.start(), -match.end(), index)
            for index, genre in enumerate(GENRES)
            if (words := getattr(genre, field)) and (match := re.search(rf"\b(?:{words})\b", text))
        ]
        if found:
            return GENRES[min(found)[2]]
    return BALLAD if bpm < _SLOW_BPM else POP

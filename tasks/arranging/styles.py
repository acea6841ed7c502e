"""The starter corpus's styles: who plays, in which rhythms, over which chords.

A pattern is one bar, in equal steps. `.` is a rest and `-` holds the last note.
- Chords: `X` loud, `x` soft, `d` and `u` strummed down and up, digits the chord's notes from the bottom.
- Bass: `R` the chord's lowest note, `3`, `5` and `8` above it, `A` a step from the next chord.
- Drums: `X` loud, `x` soft.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Instrument(NamedTuple):
    name: str  # as a caption has it
    program: int  # General MIDI
    centre: int  # the middle of its range
    volume: int = 100


PIANO = Instrument("a piano", 0, 64)
ELECTRIC_PIANO = Instrument("an electric piano", 4, 62)
HARPSICHORD = Instrument("a harpsichord", 6, 64)
CLAVINET = Instrument("a clavinet", 7, 60)
MUSIC_BOX = Instrument("a music box", 10, 78)
VIBRAPHONE = Instrument("a vibraphone", 11, 72, 115)
MARIMBA = Instrument("a marimba", 12, 70, 115)
ORGAN = Instrument("an organ", 16, 64, 80)
ACCORDION = Instrument("an accordion", 21, 66, 85)
HARMONICA = Instrument("a harmonica", 22, 72, 90)
NYLON_GUITAR = Instrument("a nylon-string guitar", 24, 59, 110)
STEEL_GUITAR = Instrument("an acoustic guitar", 25, 59)
JAZZ_GUITAR = Instrument("a jazz guitar", 26, 60)
CLEAN_GUITAR = Instrument("a clean electric guitar", 27, 63)
DRIVEN_GUITAR = Instrument("an overdriven electric guitar", 29, 56, 75)
LEAD_GUITAR = Instrument("a distorted lead guitar", 30, 69, 85)
UPRIGHT_BASS = Instrument("a double bass", 32, 40, 115)
ELECTRIC_BASS = Instrument("an electric bass", 33, 39, 105)
SLAP_BASS = Instrument("a slap bass", 36, 39)
SYNTH_BASS = Instrument("a synth bass", 38, 39, 90)
PIANO_BASS = Instrument("the low notes of a piano", 0, 44, 105)
VIOLIN = Instrument("a violin", 40, 76, 95)
CELLO = Instrument("a cello", 42, 46, 95)
PIZZICATO = Instrument("a pizzicato string section", 45, 62, 110)
HARP = Instrument("a harp", 46, 62, 110)
STRINGS = Instrument("a string section", 48, 62, 85)
TRUMPET = Instrument("a trumpet", 56, 70, 90)
TUBA = Instrument("a tuba", 58, 41)
BRASS = Instrument("a brass section", 61, 64, 85)
SAXOPHONE = Instrument("a saxophone", 65, 67, 90)
OBOE = Instrument("an oboe", 68, 73, 90)
CLARINET = Instrument("a clarinet", 71, 69, 95)
FLUTE = Instrument("a flute", 73, 77, 95)
SQUARE_LEAD = Instrument("a square-wave synth", 80, 73, 70)
SAW_SYNTH = Instrument("a sawtooth synth", 81, 65, 70)
SYNTH_CHORDS = Instrument("a polyphonic synth", 90, 63, 90)

KICK, RIM, SNARE, CLAP, HAT, PEDAL_HAT, OPEN_HAT, RIDE, TAMBOURINE, SHAKER = (
    36,
    37,
    38,
    39,
    42,
    44,
    46,
    51,
    54,
    70,
)

# Written in C major and A minor, a bar to a word. `C,G` is two chords in one bar.
POP = {
    "major": ("C G Am F", "C G/B Am F", "C Am F G", "F G C Am", "C Em7 F G7", "C F/C C G", "C,C/E F Dm7,G C"),
    "minor": ("Am F C G", "Am G F G", "Am Dm G C", "Am Em/G F E7", "Am7 Dm7 F Em7", "Am,C Dm F,G Am"),
}
JAZZ = {
    "major": ("Dm7 G7 Cmaj7 C6", "Cmaj7 Am7 Dm7 G7", "Cmaj7,A7 Dm7,G7 Em7,A7 Dm7,G7", "Fmaj7 Fm6 Cmaj7 G7"),
    "minor": ("Bm7b5 E7 Am7 Am6", "Am7 Dm7 Bm7b5 E7", "Am7 Fmaj7 Dm7,E7 Am7", "Am6 Dm7 E7 Am7"),
}
CLASSICAL = {
    "major": ("C G7/B C F C/G G7", "C F/A G/B C", "C Dm/F G7 C", "C G7 G7 C", "C C#dim Dm G7", "C Caug F G7"),
    "minor": ("Am E7/G# Am Dm Am/E E7", "Am Dm/F E7 Am", "Am G#dim Am E", "Am E7 E7 Am", "Am Am/G F E"),
}
FOLK = {
    "major": ("C F C G", "C C F G", "C G7 C F", "C Am G/B C", "C F G7 C"),
    "minor": ("Am G Am Em", "Am C G Am", "Am Dm Am E7", "Am Am/C Dm Em"),
}
ROCK = {
    "major": ("C F G F", "C Bb F C", "C G F C", "C C/E F G"),
    "minor": ("Am G F G", "Am C D F", "Am F G Am", "Am Am Dm Em"),
}
BLUES = {"major": ("C7 F7 C7 G7", "C7 C7 F7 C7 G7 F7"), "minor": ("Am7 Dm7 Am7 E7", "Am7 Am7 Dm7 Am7 F7 E7")}
GROOVE = {
    "major": ("Cmaj7 Fmaj7", "Cmaj7 Em7 Dm7 G7", "Fmaj7 Em7 Dm7 Cmaj7", "C6 Dm7"),
    "minor": ("Am7 D7", "Am7 Dm7", "Am7 Fmaj7 Dm7 Em7", "Am7 Em7 Am7 G"),
}


@dataclass(frozen=True)
class Style:
    name: str
    meter: int
    tempo: tuple[int, int]
    progressions: Mapping[str, tuple[str, ...]]
    leads: tuple[Instrument, ...]
    harmony: tuple[Instrument, ...]
    chord_patterns: tuple[str, ...]
    basses: tuple[Instrument, ...]
    bass_patterns: tuple[str, ...]
    drums: dict[int, str] = field(default_factory=dict)
    drum_words: str = ""
    swings: bool = False


STYLES = (
    Style(
        "pop song", 4, (88, 132), POP, (PIANO, SAXOPHONE, SQUARE_LEAD, FLUTE),
        (PIANO, STEEL_GUITAR, ELECTRIC_PIANO), ("X-x-X-x-", "X--x--x-", "X---x-x-"),
        (ELECTRIC_BASS,), ("R--RR-5-", "R-R-R-RA"),
        {KICK: "X..xX...", SNARE: "..X...X.", HAT: "XxXxXxXx"}, "a steady drum beat",
    ),
    Style(
        "rock song", 4, (104, 180), ROCK, (LEAD_GUITAR, ORGAN),
        (DRIVEN_GUITAR,), ("X-xxX-xx", "X--X--X-", "XxxxXxxx"),
        (ELECTRIC_BASS,), ("RRRRRRRR", "R-RRR-R5"),
        {KICK: "X...Xx..", SNARE: "..X...X.", OPEN_HAT: "x.x.x.x."}, "driving drums",
    ),
    Style(
        "jazz tune", 4, (110, 180), JAZZ, (SAXOPHONE, TRUMPET, VIBRAPHONE, CLARINET),
        (PIANO, JAZZ_GUITAR), ("X--x--..", "X-x-X-x-", "X--x-.x-"),
        (UPRIGHT_BASS,), ("R35A", "R58A"),
        {RIDE: "X.XxX.Xx", PEDAL_HAT: "..X...X.", KICK: "x......."}, "a swinging ride cymbal", swings=True,
    ),
    Style(
        "bossa nova", 4, (100, 144), JAZZ, (FLUTE, SAXOPHONE, VIBRAPHONE),
        (NYLON_GUITAR, ELECTRIC_PIANO), ("X-x--x--", "X--x--x-"),
        (UPRIGHT_BASS,), ("R--55--R",),
        {KICK: "x..xx..x", RIM: "X..X..X.", SHAKER: "XxXxXxXx"}, "a shaker and rim clicks",
    ),
    Style(
        "blues shuffle", 4, (72, 126), BLUES, (HARMONICA, CLEAN_GUITAR, SAXOPHONE),
        (ORGAN, PIANO), ("X-xxX-xx", "X--x-.x-"),
        (ELECTRIC_BASS, UPRIGHT_BASS), ("R358", "R-RR5-5A"),
        {KICK: "X...X..x", SNARE: "..X...X.", HAT: "XxXxXxXx"}, "shuffling drums", swings=True,
    ),
    Style(
        "reggae song", 4, (66, 92), POP, (TRUMPET, MARIMBA, HARMONICA),
        (CLEAN_GUITAR, ORGAN), ("..X-..X-..X-..X-", "..Xx..X-..Xx..X-"),
        (ELECTRIC_BASS,), ("R-.R5-3.R--.5-..", "R--RR-..5-3-R-.."),
        {KICK: "X.X.X.X.", RIM: "..X...X.", HAT: "xXxXxXxX"}, "relaxed drums with rim clicks",
    ),
    Style(
        "funk groove", 4, (92, 118), GROOVE, (BRASS, SAXOPHONE),
        (CLAVINET, CLEAN_GUITAR), ("X-.xX.x-.xX-x.x.", "X-x..xX-..x-X-.x"),
        (SLAP_BASS,), ("R-.8..R.R-.5.8.A", "R..R..8.R.5..R8."),
        {KICK: "X..x..x.X.x.....", SNARE: "....X..x....X...", HAT: "XxxxXxxxXxxxXxxx"}, "tight syncopated drums",
    ),
    Style(
        "house track", 4, (118, 136), POP, (SQUARE_LEAD, MARIMBA),
        (SYNTH_CHORDS, SAW_SYNTH), ("X-.X-.X-..X-.X-.", "1324132413241324"),
        (SYNTH_BASS,), (".R.R.R.R", "R8R8R8R8"),
        {KICK: "XXXX", CLAP: ".X.X", OPEN_HAT: ".x.x.x.x"}, "a pounding electronic kick and claps",
    ),
    Style(
        "hip-hop beat", 4, (72, 98), GROOVE, (VIBRAPHONE, FLUTE, JAZZ_GUITAR),
        (ELECTRIC_PIANO, PIANO), ("X----x--", "X-------"),
        (SYNTH_BASS, UPRIGHT_BASS), ("R--.-R5-", "R--R.R-A"),
        {KICK: "X......x..X.....", SNARE: "....X.......X...", HAT: "XxXxXxXx"}, "heavy laid-back drums",
    ),
    Style(
        "folk song", 4, (84, 140), FOLK, (VIOLIN, HARMONICA, FLUTE),
        (STEEL_GUITAR,), ("d-du-udu", "d-dud-du"),
        (UPRIGHT_BASS,), ("R-5-",),
        {TAMBOURINE: ".X.X"}, "a tambourine",
    ),
    Style(
        "ballad", 4, (60, 84), POP, (VIOLIN, OBOE, PIANO),
        (PIANO, HARP), ("12343432", "X-x-X-x-", "13241324"),
        (PIANO_BASS, CELLO), ("R-5-", "R--R"),
    ),
    Style(
        "baroque chamber piece", 4, (76, 128), CLASSICAL, (VIOLIN, OBOE, FLUTE),
        (HARPSICHORD, PIZZICATO), ("13231323", "XxXx"),
        (CELLO,), ("R85R", "R-5A"),
    ),
    Style(
        "classical waltz", 3, (112, 180), CLASSICAL, (VIOLIN, PIANO, FLUTE),
        (PIANO, STRINGS, PIZZICATO), ("..X-x-", "..X-x."),
        (PIANO_BASS, UPRIGHT_BASS), ("R--", "R-."),
    ),
    Style(
        "folk waltz", 3, (96, 168), FOLK, (ACCORDION, CLARINET, VIOLIN),
        (STEEL_GUITAR, ACCORDION), ("..d-du", "..X-x-"),
        (TUBA, UPRIGHT_BASS), ("R-.",),
        {KICK: "X..", SNARE: ".xx"}, "a bass drum and a soft snare",
    ),
    Style(
        "jazz waltz", 3, (120, 176), JAZZ, (VIBRAPHONE, SAXOPHONE, FLUTE),
        (PIANO, JAZZ_GUITAR), ("X--x--", "X-.xx-"),
        (UPRIGHT_BASS,), ("R-5", "R5A"),
        {RIDE: "X.XxX.", PEDAL_HAT: ".xx", KICK: "x.."}, "a light ride cymbal", swings=True,
    ),
    Style(
        "lullaby", 3, (60, 100), FOLK, (MUSIC_BOX, FLUTE, CLARINET),
        (HARP, NYLON_GUITAR), ("123432", "1-X-x-"),
        (CELLO, PIANO_BASS), ("R--",),
    ),
)  # fmt: skip

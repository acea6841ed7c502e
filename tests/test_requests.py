"""The strict reading of prompts. The wordings and what they should give are model-labelled."""

import csv
import re

import pytest

from intempo.app import api
from intempo.data_contracts.augmentation import Augmentation, Ramp
from intempo.data_contracts.chords import INTERVALS, Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.keys import Key
from intempo.data_contracts.modes import melody_scale, mode_scale
from intempo.data_contracts.prompts.asked import KeyChange, Request, TempoChange, When
from intempo.data_contracts.prompts.request import read_request
from intempo.data_contracts.prompts.stated import Stated, read_controls, restate
from intempo.model.planning.wording import agreeing_text

BLUES_IN_A = "A7|A7|A7|A7|D7|D7|A7|A7|E7|D7|A7|E7"


def chart(bars):
    return "|".join(" ".join(str(chord or "N.C.") for chord in bar) for bar in bars)


def cases(table):
    """Return a case for each wording of a table that gives several wordings for each result."""
    return pytest.mark.parametrize(
        ("text", "expected"), [(text, expected) for expected, texts in table.items() for text in texts]
    )


@pytest.mark.parametrize(
    ("written", "name", "quality", "tones"),
    [
        ("C-7", "Cm7", "m7", (0, 3, 7, 10)),
        ("C69", "C6/9", "6", (0, 4, 7, 9, 2)),
        ("CΔ7(♯11)", "Cmaj7#11", "maj7", (0, 4, 7, 11, 6)),
        ("C13b9", "C13b9", "7b9", (0, 4, 7, 10, 1, 9)),
        ("C+7", "C7#5", "aug", (0, 4, 8, 10)),
        ("C7(b9,#9)", "C7b9#9", "7#9", (0, 4, 7, 10, 1, 3)),
        ("Cm(maj7)", "Cmmaj7", "mmaj7", (0, 3, 7, 11)),
        ("Cø9", "Cm9b5", "m7b5", (0, 3, 6, 10, 2)),
        ("C9sus/G", "C9sus4/G", "11", (0, 5, 7, 10, 2)),
        ("C minor seventh flat five", "Cm7b5", "m7b5", (0, 3, 6, 10)),
    ],
)
def test_a_symbol_keeps_its_tones_and_maps_down(written, name, quality, tones):
    chord = Chord.parse(written)
    assert (str(chord), chord.quality, chord.tones) == (name, quality, tones)
    assert chord.pitch_classes == INTERVALS[quality]
    assert Chord.parse(name) == chord
    assert Chord.parse(str(chord.transposed(5))).tones == tuple((tone + 5) % 12 for tone in tones)


@cases(
    {
        "Am F C G": [
            *("Am / F / C / G", "Am/F/C/G", "am f c g acoustic guitar", "am-f-c-g", "with a am f c g progression"),
            *("Am → F → C → G", "Dark Am F C G, B3 organ", "An Am F C G Acoustic ballad", "vi IV I V"),
            "Am F C G (vi IV I V)",
            *("6-4-1-5 in C", "A-\tF\u00a0C G", "It starts with Am and F, then C, G"),
        ],
        "Dm7 G7 Cmaj7": ["D-7 G7 CΔ", "dm7 g7 cmaj7", "Dmi7 G7 CMA7", "ii7-V7-Imaj7 in C"],
        "C6/9 Amadd9 F7sus4 Bb/D": ["C6/9 Am(add9) F7sus B♭/D"],
        "C D G": ["I V/V V in C", "I II V in C lydian"],
        "": ["notes C4 E4 G4", "guitar tuned D A D G A D", "Am I dreaming", "DJ set, AC/DC style, R&B", "A K9 barks"],
    }
)
def test_chord_lists(text, expected):
    assert " ".join(map(str, read_request(text).stated.chords)) == expected


@cases(
    {
        "C|C|F G|N.C.": ["| C | % | F G | N.C. |", "C | | F - G | NC", "C / / / C / / / F / G / N.C. / / /"],
        "C|G|C|G": [
            "|: C | G :|",
            "C G x2",
            "(C G) 2x",
            "𝄆 C | G 𝄇",
            "C G\nC G",
            "| C | G | %% |",
            "C //// G //// x2",
            "C // G // C // G",
        ],
        "C|G|Am|C|G|F": ["|: C | G |1. Am :|2. F |"],
        "C|C|C|G": ["|: C :| x3 G |", "C for 3 bars, then G for 1 bar", "3 bars of C, 1 bar of G", "C x3 G"],
        "C|C|G|G": ["C G, 2 bars each", "C (2 bars) G (2 bars)"],
        "C G|Am F": ["C G Am F, two chords per bar", "C G Am F, 2 beats each", "C G Am F (2 bars)"],
        "C C C G": ["| C / / G |", "| C . . G |"],
        BLUES_IN_A: [
            "12-bar blues in A",
            "Twelve Bar Blues, key of A",
            "Blues in A, 12 bars",
            "12 bar blues: A7 D7 E7",
        ],
        "Am7|Am7|Am7|Am7|Dm7|Dm7|Am7|Am7|F7|E7|Am7|E7": ["A minor blues for guitar", "a minor blues in A"],
        "G7|D7|C7|C7|G7|D7|G7 C7|G7 D7": ["8-bar blues in G"],
    }
)
def test_bars(text, expected):
    assert chart(read_request(text).chords_by_bar) == expected


@cases(
    {
        ("Bb major", None): ["piano, Bb, 80 BPM", "rock in bb", "6B house", "E-flat clarinet in B flat", "Bb blues"],
        ("A minor", None): ["techno, 128-132 bpm, 8A", "lofi | Am | 85 bpm", "A minor waltz", "minor key ballad in A"],
        ("E minor", None): ["trap beat 140 Emin", "piano, em"],
        ("D minor", "dorian"): ["D dorian funk at 100 bpm", "dorian groove in D", "Dorian mode on D", "key: d dorian"],
        ("A minor", "harmonic minor"): ["Piano in A harmonic minor", "A harmonic minor piano"],
        ("G major", None): ["not in C major", "Lofi_85bpm_Gmaj", "Gmaj house"],
        ("A minor", "minor pentatonic"): ["A minor pentatonic riff"],
        ("G major", "mixolydian"): ["G mixolydian rock"],
        (None, "major"): [
            "not in a minor key, 100 bpm",
            "no minor keys",
            "shouldn't sound minor",
            "anything but minor",
            "major, not minor",
        ],
        (None, "minor"): ["in a minor key", "don't use a major key"],
        (None, None): [
            "Bb clarinet solo",
            "A minor scuffle",
            "Plan B rock",
            "A cappella",
            "room 4B",
            "tense, static, am",
        ],
    }
)
def test_keys_and_modes(text, expected):
    request = read_request(text)
    assert (request.stated.key and str(request.stated.key), request.mode) == expected


def test_a_mode_has_a_scale_and_moves_with_its_audio():
    assert mode_scale(Key.parse("Dm"), "dorian") == (2, 4, 5, 7, 9, 11, 0)
    assert melody_scale(Key.parse("Am"), "minor pentatonic") == (9, 0, 2, 4, 7)
    assert restate("Funk in D dorian", Augmentation("pitch", 2)) == "Funk in E dorian"


def test_numerals_and_forms_follow_a_key_that_is_given():
    assert chart(read_request("12-bar blues in E", Key.parse("A")).chords_by_bar) == BLUES_IN_A


@cases(
    {
        (72, None): [
            "C G/B Am F(add9) at 72",
            *("@72", "trap beat 72 Cmin", "dnb 72, 4A", "F#m 72 drill", "Bm G D A 72", "6/8, dotted quarter = 72"),
            "piano, Bb, 72",
            "not 120 bpm, 72 bpm",
            "72 bpm (double-time 144 bpm)",
        ],
        (130, (128, 132)): ["128-132 bpm", "between 128 and 132 BPM", "tempo 128 to 132"],
        (None, None): ["tuned at 432", "fade out at 30", "80s pop", "Symphony No. 94, C minor", "vitamin C 100"],
    }
)
def test_tempi(text, expected):
    request = read_request(text)
    assert (request.stated.bpm, request.tempo_range, request.tempo_changes) == (*expected, ())


@cases(
    {
        TempoChange(When(share=0), 120, is_gradual=True): [
            *("accelerando from 80 to 120 bpm", "80→120 bpm", "tempo goes from 80 to 120"),
            "starts at 80 bpm and speeds up to 120",
        ],
        TempoChange(When(bars=16), 160): [
            "80 bpm, then 160 bpm at bar 17",
            "80 bpm. After 16 bars it jumps to 160 bpm",
        ],
        TempoChange(When(bars=-4), None, 0.8, True): ["80 bpm, rit. in the last 4 bars"],
        TempoChange(When(bars=8), None, 1.25): ["80 bpm, 25% faster from bar 9"],
    }
)
def test_tempo_changes(text, expected):
    request = read_request(text)
    assert (request.stated.bpm, request.tempo_changes) == (80, (expected,))


@cases(
    {
        KeyChange(When(share=0.5), Key.parse("Am")): ["C major to A minor", "modulate from C to Am", "8B → 8A"],
        KeyChange(When(share=0.75), Key.parse("Cm")): ["C major, ends in C minor"],
        KeyChange(When(seconds=30), Key.parse("D")): ["in C, modulating to D major at 0:30"],
        KeyChange(When(bars=-8), semitones=1): ["in C, key change up a half step for the last 8 bars"],
    }
)
def test_key_changes(text, expected):
    request = read_request(text)
    assert (request.stated.key, request.stated.chords, request.key_changes) == (Key.parse("C"), (), (expected,))


@cases(
    {
        ("11/8", 11, 2): ["Rock in 11/8"],
        ("9/4", 9, 2): ["9 beats per bar", "nine beats to the bar", "bars of 9 beats"],
        ("6/8", 2, 3): ["Em C G D 120BPM 6/8", "six-eight time", "in C major 6/8", "6/8, two beats per bar"],
        ("2+2+3/8", 7, 2): ["2+2+3/8", "7/8 time, 2-2-3"],
        ("3+2+2/8", 7, 2): ["(3+2+2)/8", "7/8 (3+2+2)", "7/8, counted as 3 + 2 + 2", "7/8, that is 3+2+2/8"],
        ("2+2+2+3/8", 9, 2): ["9/8 grouped 2+2+2+3"],
        ("9/8", 3, 3): ["3+3+3/8"],
        ("2/2", 2, 2): ["alla breve march"],
        ("4/4", 4, 2): ["in 4/4, not 3/4", "4/4 rather than 6/8", "a waltz, but not in 3/4", "4/4, a 3+3+2 clave"],
    }
)
def test_signatures(text, expected):
    signature = read_request(text).signature
    assert (str(signature), signature.beats, signature.parts) == expected


@cases(
    {
        (30, None): ["A 30 second jingle in G", "30s sting", "half a minute", "rock for thirty seconds, fade out"],
        (150, None): ["2:30 long", "two and a half minutes", "2m30s", "2 min 30 jingle", "80s synthpop, 2 min 30 sec"],
        (None, 16): ["16 bars of funk", "sixteen measures", "Am F C G for 16 bars"],
        (None, None): ["808s and 90s hip hop", "fades in over 2 seconds", "drums enter after 8 bars", "B-52s style"],
    }
)
def test_lengths(text, expected):
    request = read_request(text)
    assert (request.seconds, request.bars) == expected


@cases(
    {
        None: ["with no fade out", "don't fade out", "no crescendo, no fade in or fade out", "without a fade-out"],
        Ramp(False): ["fade in: none, fade out", "fade in not needed, fade out"],
        Ramp(True): ["fade in, but no fade out", "no drums, fades in"],
    }
)
def test_negated_fades(text, expected):
    assert read_request(text).stated.ramp == read_controls(text).ramp == expected


@cases(
    {
        "'Amm'": ["Chords: C G Amm F", "Amm F C G", "C G F Amm", "| C | Amm |", "[C]la [Amm]la", "Verse: Amm"],
        "'Gmajj'": ["C Gmajj Am F", "The chords are Am, Gmajj and C", "Gmajj"],
        "'gmajj'": ["am f c gmajj"],
        "'Xyz'": ["C G Xyz F"],
        "'C/H'": ["C/H G Am"],
        "'H minor'": ["in H minor"],
        "'D dorain'": ["D dorain funk"],
        "'13A'": ["13A techno"],
        "'4/5'": ["in 4/5", "time signature 4/5"],
        "'3+3+2' does not add up": ["7/8 (3+3+2)"],
        "'Bbb7x'": ["Cm Ab Eb Bbb7x"],
        "'half note = 60'": ["half note = 60"],
        "'12O bpm'": ["12O bpm"],
        "'10,000 BPM'": ["10,000 BPM"],
        "'100 bpm' and '140 bpm' conflict": ["100 bpm, 140 bpm"],
        "'Adagio' and '180 bpm' conflict": ["Adagio at 180 bpm"],
        "'accelerando' conflicts": ["accelerando from 120 to 80 bpm"],
        "'C major' and 'minor' conflict": ["in C major, in a minor key"],
        "'3/4' and '4/4' conflict": ["in 3/4 and 4/4"],
        "'30 seconds' and '2 minutes' conflict": ["30 seconds, 2 minutes long"],
        "Verse is 3 bars long but has 4 chords": ["Verse: C G Am F, 3 bars"],
        "Bridge is written out": ["Verse: C G. Bridge: F. Chorus: G C. Order: verse, chorus"],
        "'D.C. al Fine'": ["| C | G | D.C. al Fine"],
        "over 4,000 bars": ["(C G x3000) x3000", "99999 bars"],
    }
)
def test_what_cannot_be_read_is_named(text, expected):
    with pytest.raises(InputError, match=re.escape(expected)):
        read_request(text)
    read_controls(text)


VERSE, CHORUS = ("Verse", "C|G|Am|F", 1, None), ("Chorus", "F|G|C|C", 1, None)


@cases(
    {
        (VERSE, CHORUS): [
            "Verse: C G Am F. Chorus: F G C C",
            "verse c g am f, chorus f g c c",
            "The verse is C G Am F and the chorus goes F G C C",
            "C G Am F in the verse, F G C C in the chorus",
            "In C. Verse: I V vi IV. Chorus: IV V I I",
            "[Verse]\nC     G\nFive minutes\nAm    F\nA mile to fade away\n\n[Chorus]\nF   G   C   C\nAm I home",
            "{title: X}\n{sov}\n[C]Five [G]minutes [Am]in a [F]car\n{eov}\n{soc}\n[F]La[G]la [C]la [C]\n{eoc}",
            "{t: X}\n# a remark\n[C]La [G]la [*softly] [Am]la [F]la\n\n{c: Chorus}\n{soc}\n[F]La[G]la [C]la [C]\n{eoc}",
            "{c: Verse} [C]La [G]la [Am]la [F]la\n{c: Chorus}\n{sog}\n|| F . . . | G . . . | C . . . | % |\n{eog}",
            "Verse\n\nC G\n\nFive minutes\n\nAm F\n\nto fade away\n\nChorus\n\nF G C C\n\nLa la",
        ],
        (VERSE, CHORUS, ("Verse", "C|G|Am|F", 1, 0), ("Chorus", "F|G|C|C", 2, 1)): [
            "Verse: C G Am F. Chorus: F G C C. Then verse again, then chorus twice.",
            "Structure: verse, chorus, verse, chorus x2\nVerse: C G Am F\nChorus: F G C C",
            "[C]a [G]b [Am]c [F]d\n{soc}\n[F]e [G]f [C]g [C]h\n{eoc}\n[C]i [G]j [Am]k [F]l\n{c: Chorus x2}",
            "VERSE\nC G Am F\nCHORUS\nF G C C\nVERSE\nCHORUS x2",
            "Verse: C G Am F\nChorus: F G C C\nVerse again\nChorus twice",
            "Verse: C G Am F\nChorus: F G C C\nVerse quieter\nDouble chorus",
        ],
        (VERSE, CHORUS, ("Verse", "C|G|Am|F", 1, 0), ("Chorus", "F|G|C|C", 1, 1)): [
            "[Verse]\nC G Am F\n[Chorus]\nF G C C\nVerse.\nChorus.",
            "Verse.\nC G Am F\nChorus.\nF G C C\nVerse, softer\nChorus!",
            "Verse: C G Am F. Chorus: F G C C. Verse, quieter. Chorus with strings.",
            "Verse: C G Am F. Chorus: F G C C. Repeat everything.",
            "Verse: C G Am F\nChorus: F G C C\nPlay the whole song twice",
            "Verse: C G Am F\nChorus: F G C C\nRepeat",
        ],
        (VERSE, ("Chorus", "F|G|C|C", 2, None)): ["Verse: C G Am F. Chorus: F G C C. Play the chorus twice."],
        (VERSE, CHORUS, ("Guitar solo", "C|G|Am|F", 1, None), ("Ending", "C", 1, None)): [
            "Verse: C G Am F\nChorus: F G C C\nGuitar solo over the verse chords\nEnd on C."
        ],
        (VERSE, CHORUS, ("Last chorus", "G|A|D|D", 1, 1)): [
            "In C. Verse: C G Am F. Chorus: F G C C. Last chorus: in D"
        ],
        (("A", "C|G", 1, None), ("A", "C|G", 1, 0), ("B", "F|D7", 1, None), ("A", "C|G", 1, 0)): [
            "AABA. A: C G. B: F D7",
            "[A]\n| C | G |\n[B]\n| F | D7 |\nForm: A-A-B-A",
        ],
        (("Verse", "C|G|Am|F", 1, None),): ["[Verse]\nC G Am F\nSolo with reverb"],
        (): [
            "Part 2: The Return",
            "Instrumental.\nCalm piano.",
            "Guitar with chorus, reverb and a solo",
            "Instrumental: piano and bass",
            "A guitar solo over Am F",
        ],
    }
)
def test_songs(text, expected):
    request = read_request(text)
    sections = [(each.name, chart(each.chords_by_bar), each.repeats, each.returns_to) for each in request.sections]
    assert tuple(sections) == expected
    assert (request.seconds, request.stated.ramp) == (None, None)


def test_a_section_has_its_own_words_and_what_follows_the_last_is_the_songs():
    request = read_request("Verse: C G Am F, 8 bars, just piano. Bridge: Dm E in 3/4, strings. 100 bpm, warm pop.")
    verse, bridge = request.sections
    assert (verse.bars, verse.description, bridge.description, str(bridge.signature)) == (
        8,
        "just piano",
        "strings",
        "3/4",
    )
    assert (request.stated.bpm, request.signature, request.description) == (100, None, "100 bpm, warm pop.")


def test_what_is_set_aside_is_noted():
    notes = read_request("Capo 2. Fade in and fade out.\nC     G\nHello there").notes
    assert [word in note for word, note in zip(("lyrics", "Capo 2", "volume"), notes, strict=True)] == [True] * 3


@pytest.mark.parametrize("text", ["a 4-bar loop", "a loop of 4 bars", "4 bars, looped, 120 bpm"])
def test_a_loop_of_some_bars(text):
    request = read_request(text)
    assert (request.bars, request.is_loop) == (4, True)


def test_an_override_rewrites_shorthand():
    wanted = Stated(bpm=100, meter=3, key=Key.parse("E"), chords=(Chord.parse("E"), Chord.parse("B7")))
    request = read_request(agreeing_text("Folk, 8A, in nine, am f c g at 72", wanted))
    assert (request.stated.bpm, request.stated.meter, request.stated.key) == (100, 3, wanted.key)
    assert request.stated.chords == wanted.chords


def test_musiccaps_captions_are_never_refused_and_give_only_what_they_state(shared):
    """A fifth of the captions, and every one that has a digit or a word that a control might be read from."""
    with (shared / "data/musiccaps/musiccaps-public.csv").open() as file:
        captions = [row["caption"] for row in csv.DictReader(file)]
    risky = re.compile(r"\d|\bbars?\b|seconds?\b|minute|\bkey\b|\b[B-G]\b|verse|chorus|intro\b|major|minor|\ba[.,]")
    for caption in [each for index, each in enumerate(captions) if not index % 5 or risky.search(each)]:
        request, lenient = read_request(caption), read_controls(caption)
        assert (request.stated.bpm, request.stated.key) == (lenient.bpm, lenient.key), caption
        assert not request.stated.chords or re.search("(?:12|twelve).bar blues", caption), caption
        assert (request.sections, request.seconds, request.key_changes) == ((), None, ()), caption
        assert not request.bars or "lasts for 4 bars" in caption, caption
        assert not request.mode or request.mode.split()[-1] in caption.lower(), caption


def test_an_empty_prompt_asks_for_nothing():
    assert read_request("\ufeff \n") == Request()


def summary(prompt):
    """Return what the plan of a prompt holds, or its error, as a sentence."""
    try:
        plan = api.plan(prompt)
    except InputError as error:
        return str(error)
    features, ending = plan.features, plan.markings[-1:]
    return (
        f"chords {' '.join(map(str, features.progression))}; {features.key}; {plan.mode}; {features.bpm:g} BPM; "
        f"{plan.signature} in {features.meter}; {plan.duration:g} s; ramp {plan.ramp}; "
        + "".join(f"ends in {each.key} at {each.glides_to or each.bpm:g}" for each in ending)
    )


# For each line of the shared table, in its order.
PLANNED = [
    *("chords Dm7 G7 Cmaj7;", "chords C6/9 Am7 Dm7 G7;", "chords Amadd9 F C G;", *["chords Am F C G;"] * 2),
    *("chords C G/B Am Fadd9;.* 72 BPM", "chords Cmaj7#11 Dm9 G13b9 Cmaj7;", "chords Ebmaj7 Bb/D Cm7 F7sus4;"),
    *("'Amm' is not", "'Gmajj' is not", "chords C G Am F G C;", "chords A7 D7 A7 E7 D7 A7 E7;", "D minor; dorian; 100"),
    *("A minor", r"\w major; None; 100 BPM", "C major; None; 80 BPM.* ends in A minor at 120", "11/8 in 11"),
    "9/4 in 9",
    *("chords Em C G D;.* 120 BPM; 6/8 in 2", "4/4 in 4", "ramp None", "10000 BPM is out of range", "G major.* 30 s"),
    "A minor; None; 130 BPM",
]


def test_the_prompts_that_were_misread_are_planned_as_they_should_be(shared):
    with (shared / "cases/prompts.tsv").open(encoding="utf-8") as file:
        prompts = [row["prompt"] for row in csv.DictReader(file, delimiter="\t")]
    for prompt, expected in zip(prompts, PLANNED, strict=True):
        assert re.search(expected, summary(prompt)), prompt

"""Controls as people say them, and prose that only resembles them. The cases are model-labelled."""

import re

import pytest

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.prompts.request import read_request
from intempo.data_contracts.sources import Span
from intempo.model.planning.options import Options
from intempo.model.planning.planner import make_plan, names_chords


def cases(table):
    return pytest.mark.parametrize(
        ("text", "expected"), [(text, key) for key, texts in table.items() for text in texts]
    )


@cases(
    {
        90: ["a ballad at ninety", "ninety bpm", "a ninety-BPM groove", "tempo: ninety", "at about ninety in C"],
        120: ["at one twenty", "at a hundred and twenty, piano", "a tempo of one hundred twenty"],
        95: ["ninety to a hundred bpm"],
        105: ["at one oh five", "one-oh-five bpm"],
    }
)
def test_a_tempo_in_words(text, expected):
    assert read_request(text).stated.bpm == expected


@cases(
    {
        32: ["64 beats", "piano for sixty-four beats", "C G Am F, 64 beats", "a 64-beat loop", "jazz 64 beats"],
        15: ["a waltz, 30 beats", "3/4, 30 beats long"],
        24: ["4/4. Verse: C G, 16 beats. Chorus: F G, 32 beats"],
        120: ["a couple of minutes", "jazz for a couple minutes"],
        60: ["a minute of jazz", "piano, about a minute", "make it a minute", "a tune a minute long"],
        8: ["in 4 bars please", "a melody in 4 bars with drums"],
    }
)
def test_a_length_as_it_is_said(text, expected):
    assert make_plan(text, None, Options(bpm=120)).duration == expected


def test_beats_are_counted_in_the_metre_that_is_played():
    assert make_plan("48 beats", None, Options.parse(bpm=120, meter=3)).duration == 24
    assert make_plan("48 beats", 10).duration == 10


@cases(
    {
        ((0, 100), (19.2, 200)): ["16 bars at 100, then double time", "16 bars, 100 bpm, double-time from bar 9"],
        ((0, 100), (19.2, 50)): ["16 bars, 100 bpm, drops to half time", "16 bars, 100 bpm, then half time, 50 bpm"],
        ((0, 100), (4.8, 50), (14.4, 100)): ["100 bpm. Verse: C G, 2 bars. Bridge: F G, 2 bars, half time. Outro: C"],
        ((0, 50), (4.8, 100), (7.2, 50)): ["100 bpm. Verse (half time): C. Chorus: F. Verse"],
        (): ["trap, 140 bpm, half time", "rock, then a half-time feel", "100 bpm, no double time at the end"],
    }
)
def test_half_and_double_time(text, expected):
    assert tuple((round(each.time, 2), each.bpm) for each in make_plan(text, None).markings) == expected


@cases(
    {
        "Verse Chorus Verse Chorus": ["V C V C", "pop, form: VCVC", "Verse: C G. Chorus: F G. V-C-V-C"],
        "Intro Verse Pre-chorus Chorus Bridge Chorus Outro": ["Structure: I V PC C B C O"],
        "Verse 1 Chorus Verse 2 Chorus": ["V1, C, V2, C"],
    }
)
def test_an_order_in_initials(text, expected):
    assert " ".join(section.name for section in read_request(text).sections) == expected


@cases(
    {
        "D minor": ["in Re minor", "une valse en ré mineur", "piano, re menor, 80 bpm", "Re minor ballad", "Re dorian"],
        "C major": ["do majeur", "sonata in Do maggiore", "key of Do"],
        "Bb major": ["si bémol majeur", "in Sib major"],
        "F# minor": ["fa# minor", "in fa diesis minore"],
        "A minor": ["la mineur", "Amin strings", "piano, Amin"],
    }
)
def test_a_key_in_solfege(text, expected):
    assert str(read_request(text).stated.key) == expected


def test_a_key_option_replaces_one_in_solfege():
    assert make_plan("Piano in Re minor", 10, Options.parse(key="mi mineur")).text == "Piano in E minor"


@cases(
    {
        "a few minutes": ["jazz for a few minutes"],
        "a couple of bars": ["funk, a couple of bars"],
        "30 beats": ["4/4, 30 beats"],
        "3 beats": ["piano, 3 beats"],
        "16 beats": ["Verse: C G, 16 beats. Chorus: F G"],
        "half time in the bridge": ["rock, half time in the bridge", "Verse: C. Bridge: F G, half time in the bridge"],
        "chorus goes double time": ["the chorus goes double time"],
        "1/4": ["1/4 time", "a march in 1/4", "time signature: 1/4"],
        "ii V I": [
            "ii V I in Bb then ii V I in Ab",
            "ii V I in C, ii V i in A minor",
            "ii V I in F followed by ii V I in G",
        ],
        "2-5-1": ["2-5-1 in Bb then 2-5-1 in Ab"],
    }
)
def test_what_is_not_read_is_named(text, expected):
    with pytest.raises(InputError, match=re.escape(repr(expected))):
        make_plan(text, None)


def test_numerals_in_two_keys_are_read_in_two_sections():
    chords = read_request("Verse: ii V I in Bb. Bridge: ii V I in Ab").stated.chords
    assert " ".join(map(str, chords)) == "Cm F Bb Bbm Eb Ab"


@pytest.mark.parametrize(
    "text",
    [
        *("give it a minute", "wait a minute, the drums come in", "in 2 bars downtown", "heard in three bars nearby"),
        *("Amin sings", "a song by Idi Amin", "Amin and Sara sing", "we do minor edits", "made in LA", "la la la"),
        *("driving at one hundred and ten miles an hour", "808 beats", "a 1/4 note delay", "kicks to doubletime"),
    ],
)
def test_prose_gives_no_controls(text):
    assert read_request(text) == type(read_request(""))(description=text)


def test_a_lone_triad_in_a_repaint_is_the_chord():
    piece = make_plan("C G Am F at 120 bpm", 8)
    for text in ("Gm", "strings, Gm"):
        plan = make_plan(text, 8, reference=piece, fresh=Span(2, 4))
        assert " ".join(map(str, plan.features.progression)) == "C Gm Am F"
        assert plan.features.key == piece.features.key
        assert names_chords(plan.text)
    assert str(make_plan("in Gm", 8, reference=piece, fresh=Span(2, 4)).features.key) == "G minor"
    assert str(make_plan("Gm", 16, reference=piece, fresh=Span(8, 16)).features.key) == "G minor"


def test_a_repaint_with_the_pieces_own_prompt_keeps_its_chords():
    piece = make_plan("piano, Gm", 20)
    assert make_plan("piano, Gm", 20, reference=piece, fresh=Span(4, 12)).features.chords == piece.features.chords


def test_a_grouping_that_models_do_not_play_is_named():
    for text in ("folk in 3+2+2/8", "Verse: C G, 4/4. Bridge: F G, 7/8 (3+2+2)"):
        assert ["3+2+2/8" in warning for warning in make_plan(text, None).warnings] == [True]
    assert not make_plan("folk in 7/8", None).warnings

"""A caption is compared with its row's labels."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intempo.data_contracts.chords import INTERVALS, Chord
from intempo.data_contracts.features import ChordSpan, Features
from intempo.data_contracts.keys import KEYS, Key
from intempo.data_contracts.prompts.contradictions import contradictions
from intempo.data_contracts.prompts.sentences import control_sentences, controls_of


def labels(bpm, meter, key, chords):
    return Features(bpm, meter, key, chords=tuple(ChordSpan(n, n + 1, chord) for n, chord in enumerate(chords)))


ROW = labels(121.7, 4, Key.parse("A minor"), map(Chord.parse, ["Am7", "F", "C/E", "G"]))
DENIED = {
    "A dance at 90 BPM. The bpm is 122.": "says 90 BPM, but the tempo is 122",
    "It runs at 60-70 bpm.": "says 70 BPM, but the tempo is 122",
    "An adagio for strings.": "says Adagio, but the tempo is 122",
    "A tune in 3/4. The beat is 4.": "says 3 beats to the bar, but the metre is 4",
    "A tune in C major. The key is A minor.": "says C major, but the key is A minor",
    "A bright tune in a major key.": "says a major key, but the key is A minor",
    "It is a major-key tune. The key is A minor.": "says a major key, but the key is A minor",
    "The chords are Am, Dm, G.": "says Dm, but the chords do not include it",
    "The chords are A, Fm, G.": "says A, Fm, but the chords do not include them",
}


@pytest.mark.parametrize(("caption", "phrase"), DENIED.items())
def test_a_claim_that_the_labels_deny_is_named(caption, phrase):
    assert contradictions(caption, ROW) == [phrase]
    assert contradictions(caption, Features()) == []


@pytest.mark.parametrize(
    "caption",
    [
        "A man sings a major hit.",
        "About 120 BPM, allegro, in common time.",
        "Between 100 and 140 BPM.",
        "A sad tune in a minor key.",
        "It is in C major or A minor.",
        "It moves from a major key to a minor key.",
        "The chords are G, Am, C.",
    ],
)
def test_a_loose_or_partial_claim_is_no_contradiction(caption):
    assert contradictions(caption, ROW) == []


@given(
    st.floats(30, 280),
    st.integers(2, 7),
    st.sampled_from(KEYS),
    st.lists(st.builds(Chord, st.integers(0, 11), st.sampled_from(list(INTERVALS))), min_size=1, max_size=6),
    st.integers(0, 1000),
)
def test_control_sentences_fit_their_own_labels_and_no_others(bpm, meter, key, chords, seed):
    row, rng = labels(bpm, meter, key, chords), Random(seed)
    caption = " ".join(control_sentences(controls_of(row, None, rng), rng).values())
    assert contradictions(caption, row) == []
    other = labels(bpm * 3 if bpm < 100 else bpm / 3, meter + 1, key.transposed(1), chords)
    assert len(contradictions(caption, other)) == 3

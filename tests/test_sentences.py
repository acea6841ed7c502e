import csv
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intempo.data_contracts.augmentation import Ramp
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.features import ChordSpan, Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.prompts.sentences import METER_TEMPLATES, control_sentences, controls_of, draw_topics
from intempo.data_contracts.prompts.stated import changed_controls, read_controls
from intempo.tasks.language.rewording import reword, swap_synonyms
from tests import strategies


@given(strategies.controls, st.integers())
def test_sentences_and_their_rewording_state_exactly_the_controls(controls, seed):
    sentences = control_sentences(controls, Random(seed))
    enriched = " ".join(["A man sings.", *sentences.values()])
    reworded = reword("A man sings.", controls, list(sentences), Random(seed))
    assert replace(read_controls(enriched), ramp=None) == replace(controls, ramp=None)
    assert read_controls(reworded) == controls
    assert not changed_controls(enriched, reworded)


def test_every_template_of_table_5_is_used():
    features = Features(120, 4, Key.parse("C"), chords=(ChordSpan(0, 1, Chord.parse("C")),))
    rng = Random(0)
    seen = {
        sentence
        for ramp in (Ramp(True, end=4.0), Ramp(True, start=4.0)) * 200
        for sentence in control_sentences(controls_of(features, ramp, rng), rng).values()
    }
    assert len(seen) == 3 + 4 + 3 + 2 + 3 + 6
    assert {"The bpm is 120.", "This song is in Allegro.", "Increase the volume progressively!"} < seen


def test_missing_features_get_no_sentence():
    assert control_sentences(controls_of(Features(), None, Random(0)), Random(0)) == {}


def test_sentence_counts_follow_the_papers_shares():
    rng = Random(0)
    draws = [
        draw_topics(["chords", "meter", "tempo", "key", "volume"], (25, 30, 20, 15, 10), rng) for _ in range(20_000)
    ]
    counts = Counter(len(topics) - 1 for topics in draws)
    assert [counts[n] / 200 for n in range(5)] == pytest.approx([25, 30, 20, 15, 10], abs=1)
    assert all("volume" in topics for topics in draws)


@pytest.mark.parametrize(
    "text",
    [
        "This audio clip is short. This music piece is long. This piece of music ends.",
        "The recording quality is poor. The song's end is near. The recording took place live.",
        "Music used in the background of a film.",
        "The vibrations can be heard. A man can be heard singing.",
        "It sounds like a man is singing. It sounds like it was taped.",
        "There is no doubt that there are no drums. In the intro there is no bass.",
        "They get along with the crowd, which goes along with it.",
        "It lacks the features a dancer wants, and mostly consists of noise.",
        'She sings "Stop. This song is over" and then ‘Go. The mood is right’.',
        "A cover of This Song Is Over.",
    ],
)
def test_prose_is_left_alone_where_a_synonym_is_not_safe(text):
    assert swap_synonyms(text, Random(0)) == text


def test_a_synonym_fits_the_words_that_lean_on_it():
    text = "It could be used in a film or played live. It consists of drums and of bells."
    assert {swap_synonyms(text, Random(seed)) for seed in range(40)} == {
        f"It {modal} be used in a film or played live. It is {verb} of drums and of bells."
        for modal in ("could", "might")
        for verb in ("made up", "composed")
    }


def test_most_of_musiccaps_is_reworded_and_no_word_is_doubled(shared):
    def doubled(text):
        return sum(first == second for first, second in pairwise(text.lower().split()))

    with (shared / "data/musiccaps/musiccaps-public.csv").open() as file:
        pairs = [(row["caption"], swap_synonyms(row["caption"], Random(row["ytid"]))) for row in csv.DictReader(file)]
    assert sum(before != after for before, after in pairs) > 0.8 * len(pairs)
    assert not [after for before, after in pairs if doubled(after) > doubled(before)]


@pytest.mark.parametrize("meter", range(2, 13))
def test_every_metre_that_an_owner_can_give_is_read_back_from_its_sentences(meter):
    assert {read_controls(template.format(meter=meter)).meter for template in METER_TEMPLATES} == {meter}

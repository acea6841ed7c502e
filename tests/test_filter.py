import csv

import pytest

from intempo.tasks.musicbench.filter import is_low_quality


@pytest.mark.parametrize(
    "caption",
    [
        "The low quality recording features a choir.",
        "LOW-FIDELITY audio",
        "Recorded with a poor quality microphone.",
        "It has bad audio-quality.",
        "The audio quality  is very poor.",
        "The quality of the recording is quite low.",
        "The audio quality, however, is inferior.",
        "It is lower in quality.",
        "The sound quality is muffled.",
        "It is not of the best sound-quality.",
        "The quality isn't that great.",
        "This is not a high quality recording.",
        "High quality playing, but the audio quality is bad.",
    ],
)
def test_a_poor_recording_is_low_quality(caption):
    assert is_low_quality(caption, "default")
    assert is_low_quality(caption, "paper")


@pytest.mark.parametrize(
    "caption",
    [
        "A high quality studio recording",
        "High quality low strings.",
        "The audio quality is excellent, with a low bass.",
        "The audio quality is average.",
        "An amateur recording, but the quality is not bad.",
        "It isn't low quality.",
        "Not a low fidelity recording.",
        "Her voice has a muffled quality.",
        "The flute has a mellow quality.",
        "A song about inequality.",
    ],
)
def test_only_the_paper_takes_any_mention_for_low_quality(caption):
    assert not is_low_quality(caption, "default")
    assert is_low_quality(caption, "paper")


def test_lo_fi_is_a_genre():
    assert not is_low_quality("lo-fi hip hop", "default")
    assert not is_low_quality("lo-fi hip hop", "paper")


def test_over_musiccaps_the_default_keeps_most_of_the_papers_and_adds_none(shared):
    with (shared / "data/musiccaps/musiccaps-public.csv").open() as file:
        captions = [row["caption"] for row in csv.DictReader(file)]
    paper, default = ([each for each in captions if is_low_quality(each, recipe)] for recipe in ("paper", "default"))
    assert (len(paper), len(default)) == (1878, 1803)
    assert set(default) < set(paper)

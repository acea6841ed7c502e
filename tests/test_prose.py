import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intempo.data_contracts.features import Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.prompts.stated import Stated, read_controls
from intempo.data_contracts.tempo import pace_word
from intempo.tasks.captioning.owner_tags import unused_file_tags
from intempo.tasks.captioning.prose import tag_words, write_caption

NOTHING = {"genres": [], "instruments": [], "voice": None, "moods": [], "traits": [], "level": None}
ROCK = NOTHING | {"genres": ["rock"], "instruments": ["guitar"], "voice": "male vocals", "moods": ["intense"]}
PACE = r"\b(?:slow|medium-tempo|fast)\b"
MODE = r"\b(?:major|minor)\b"


def some(words, most):
    return st.lists(st.sampled_from(words.split(", ")), max_size=most, unique=True)


descriptions = st.fixed_dictionaries(
    {
        "genres": some("rock, hip hop, R&B, dance, classical, ambient, electronic", 2),
        "instruments": some("drums, piano, strings, guitar, synth", 3),
        "voice": st.sampled_from([None, "instrumental", "vocals", "male vocals", "female vocals", "choir"]),
        "moods": some("gentle, dreamy, intense", 2),
        "traits": some("a bright tone, a strong bass, sharp attacks", 3),
        "level": st.sampled_from([None, "quiet", "loud"]),
    }
)
keys = st.sampled_from([Key.parse("A minor"), Key.parse("E major")])
rows = st.builds(Features, bpm=st.none() | st.floats(40, 220), key=st.none() | keys)
awkward_tags = some(
    "slow blues, Fast, 120 bpm, allegro, waltz time, c minor, a minor, minor blues, 6/8, crescendo, big beat, three, "
    "1990 pop, genre: key, genre: c, mood: fades, mood: out, instrument: chords, instrument: am, instrument: g, (17), "
    "{braces}, instrumental, female vocals, a cappella, drum & bass, up-tempo, mood: rising, mood: volume, rock; pop",
    4,
)
seeds = st.integers(0, 1000)


def captions(description, file_tags=()):
    return {write_caption(description, Features(), list(file_tags), Random(seed)) for seed in range(40)}


@given(descriptions, rows, awkward_tags | st.lists(st.text(max_size=12), max_size=2), seeds)
def test_a_caption_states_no_control_and_only_its_rows_pace_and_mode(description, row, file_tags, seed):
    caption = write_caption(description, row, file_tags, Random(seed))
    assert read_controls(caption) == Stated()
    for text in (caption.lower(), "; ".join(tag_words(description, row, file_tags))):
        assert set(re.findall(PACE, text)) <= {row.bpm and pace_word(row.bpm)}
        assert set(re.findall(MODE, text)) <= {row.key and row.key.mode}


@given(descriptions, rows, seeds)
def test_a_caption_says_all_that_is_known_in_whole_sentences(description, row, seed):
    caption = write_caption(description, row, [], Random(seed))
    for word in (word for kind in ("genres", "instruments", "moods", "traits") for word in description[kind]):
        assert word.lower() in caption.lower()
    assert re.fullmatch(r"(?:[A-Z][\w&,-]*(?: [\w&,-]+)+\. ?)+", caption)
    assert not re.search(r"\b[Aa] (?:[aeiou]|R&B)|\b[Aa]n (?![aeiou]|R&B)|\b(\w+) \1\b", caption)
    assert (caption.lower().removeprefix("this is ") == "a piece of music.") == (
        description == NOTHING and row == Features()
    )
    denies = bool(re.search(r"(?i)instrumental|no vocals|nobody", caption))
    affirms = bool(re.search(r"(?i)voice|(?<!no )vocal|(?<!nobody )sings|choir|choral", caption))
    assert (denies, affirms) == (description["voice"] == "instrumental", bool(description["voice"]) and not denies)


@given(descriptions, seeds)
def test_variants_differ_only_in_their_pace(description, seed):
    slow, fast = (
        write_caption(description, Features(bpm, key=Key.parse(key)), [], Random(seed)).lower()
        for bpm, key in ((80, "A minor"), (140, "C minor"))
    )
    assert slow != fast == slow.replace("slow", "fast")


def test_wording_varies_and_tells_a_quiet_passage_from_a_loud_one():
    plain, quiet, loud = (captions(ROCK | {"level": level}) for level in (None, "quiet", "loud"))
    assert len(plain) > 20
    assert not quiet & loud
    assert not plain & (quiet | loud)


@pytest.mark.parametrize(
    ("file_tags", "words"),
    [
        (["Romantic Classical"], "romantic classical, guitar, male vocals, intense"),
        (["dark", "piano, french horn"], "rock, piano, french horn, male vocals, dark"),
        (["mood: brooding", "instrument: oud"], "rock, oud, male vocals, brooding"),
        (["drum & bass, and jungle"], "drum & bass, jungle, guitar, male vocals, intense"),
        (["slow blues", "instrumental"], "blues, guitar, instrumental, intense"),
        (["instrumental rock"], "instrumental rock, guitar, intense"),
        (["a cappella", "female voice"], "a cappella, female vocals, intense"),
        (["other", "(17)", "140 bpm"], "rock, guitar, male vocals, intense"),
    ],
)
def test_the_owners_tags_replace_the_taggers_of_their_kind(file_tags, words):
    assert ", ".join(tag_words(ROCK, Features(), file_tags)) == words
    assert all(words.split(", ")[0] in caption.lower() for caption in captions(ROCK, file_tags))


@pytest.mark.parametrize("file_tag", ["vocal jazz", "opera", "instrument: voice"])
def test_music_that_the_owner_says_is_sung_is_not_called_instrumental(file_tag):
    for caption in captions(NOTHING | {"voice": "instrumental"}, [file_tag]):
        assert not re.search(r"instrumental|no vocals|Nobody", caption)


def test_tags_that_no_caption_takes_are_named():
    assert unused_file_tags(["genre: 80s; Other", "allegro", "6/8", "fast"]) == ["other", "allegro", "6/8", "fast"]

import json
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intempo.app import api
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.prompts.stated import read_controls
from intempo.data_contracts.sources import Span
from intempo.data_contracts.tempo import tempo_term
from intempo.model.planning.options import Options
from intempo.model.planning.planner import make_plan
from intempo.tasks.evaluation.control import chord_accuracy
from intempo.tasks.inputs.captions_table import read_sources
from tests import strategies
from tests.helpers import json_lines, run


def changes(plan):
    return [(span.start, str(span.chord)) for span in plan.features.chords]


@given(
    st.floats(40, 290), st.integers(2, 7), strategies.keys, st.lists(strategies.chords, max_size=5), st.floats(8, 180)
)
def test_options_are_obeyed_exactly_for_the_whole_length(bpm, meter, key, chords, duration):
    prompt = "Rock in 4/4 at 99 BPM in the key of F minor. The chords are Fm, Db, Eb."
    key = key if chords else Key.parse("F minor")  # the prompt's own chords would conflict with most others
    plan = make_plan(prompt, duration, Options(bpm, key, meter, tuple(chords)))
    features, times = plan.features, [beat.time for beat in plan.features.beats]
    assert (features.bpm, features.meter, features.key) == (bpm, meter, key)
    assert times == pytest.approx([n * 60 / bpm for n in range(len(times))], abs=1e-3)
    assert duration - times[-1] <= 60 / bpm + 1e-3
    assert [beat.position for beat in features.beats] == [n % meter + 1 for n in range(len(times))]
    wanted = [chord for n, chord in enumerate(chords) if not n or chord != chords[n - 1]] or read_controls(
        prompt
    ).chords
    assert features.progression[: len(wanted)] == tuple(wanted)
    assert (features.chords[0].start, features.chords[-1].end) == (0, pytest.approx(duration, abs=1e-3))
    assert all(min(abs(span.start - time) for time in times) < 1e-3 for span in features.chords)
    told = read_controls(plan.text)
    assert (told.bpm, told.meter, told.key) == (pytest.approx(bpm, rel=1e-5), meter, key)


def test_the_command_shows_what_is_stated_and_fills_the_rest():
    record = json.loads(run("plan", "A sad waltz, Adagio. Am F C G", "--json").stdout)
    assert record["stated"] == {
        "bpm": 66,
        "tempo_term": "Adagio",
        "meter": None,
        "key": None,
        "chords": ["Am", "F", "C", "G"],
    }
    assert (tempo_term(record["bpm"]), record["meter"], record["key"]) == ("Adagio", 3, "A minor")
    assert [chord["label"] for chord in record["chords"]] == ["Am", "F", "C", "G"]


def test_a_long_piece_loops_its_chords_a_bar_each():
    assert changes(api.plan("Am F at 120 bpm", duration=16)) == [(2.0 * n, ("Am", "F")[n % 2]) for n in range(8)]


def test_numerals_endings_and_default_progressions():
    assert [label for _, label in changes(api.plan("Dark techno, i-VI-III-VII"))] == ["Cm", "Ab", "Eb", "Bb"]
    assert [label for _, label in changes(api.plan("I-IV-V in G", key="D"))] == ["D", "G", "A"]
    assert api.plan("It fades out in the last 5 seconds", duration=60).ramp.start == 55
    assert len(api.plan("Music", duration=4).features.chords) == 2


def test_more_chords_than_bars_change_on_the_bar_and_the_half_bar():
    assert [start for start, _ in changes(api.plan("120 bpm: C F G Am Dm G C"))] == [0, 1, 2, 4, 5, 6, 8]


def test_bar_lines_put_several_chords_in_a_bar():
    assert changes(api.plan("", bpm=120, chords="Am F | C", duration=6)) == [
        (0, "Am"),
        (1, "F"),
        (2, "C"),
        (4, "Am"),
        (5, "F"),
    ]


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ("", {"chords": "Am Hm7 C"}, "'Hm7' is not a known chord"),
        ("The chords are Am, Fmajj13, C.", {}, "'Fmajj13' is not a known chord"),
        ("Jazz over H7 and Em", {}, "'H7' is not a known chord"),
        ("Techno at 900 bpm", {}, "900 BPM"),
        ("Techno at 0 bpm", {}, "0 BPM"),
        ("", {"bpm": -5}, "-5 BPM"),
        ("", {"bpm": float("nan")}, "bpm': Input should be a finite"),
        ("", {"key": "X major"}, "'X major' is not a key"),
        ("", {"meter": 0}, "a bar of 0 beats"),
        ("", {"duration": 601}, "601 s"),
        ("", {"bpm": 60, "duration": 2, "chords": "C F G Am E"}, "5 chords do not fit"),
    ],
)
def test_an_impossible_request_is_named(prompt, options, message):
    with pytest.raises(InputError, match=message):
        api.plan(prompt, **options)


@pytest.mark.parametrize(
    "prompt", ["A TR808 beat like U2, in A minor", "An MP3 of a B3 organ and a DX7", "A K9 barks. A man sings."]
)
def test_names_with_digits_are_not_taken_for_bad_chords(prompt):
    assert not api.plan(prompt).stated.chords


def test_a_midi_file_supplies_the_controls(corpus):
    accuracies = []
    for clip in json_lines(corpus / "labels.jsonl"):
        truth, offset = Features.from_record(clip), clip["midi_start"]
        midi = corpus / "midi" / clip["file"].replace("flac", "mid")
        features = api.plan("Music", controls_from=midi, duration=offset + 10).features
        assert (features.bpm, features.meter) == (pytest.approx(truth.bpm, abs=0.02), truth.meter)
        moved = [span._replace(start=span.start + offset, end=span.end + offset) for span in truth.chords]
        accuracies.append(chord_accuracy(moved, features.chords))
    assert sum(accuracies) / len(accuracies) > 0.85


def test_a_reference_follows_the_tempo_and_key_that_are_asked_for():
    reference = api.plan("C major, 100 bpm. The chords are C, F, G.").features
    plan = make_plan("In D major at 200 bpm", 5, reference=reference)
    assert changes(plan) == [(span.start / 2, name) for span, name in zip(reference.chords, "DGA", strict=True)]


def test_a_continuation_keeps_the_pulse_and_puts_new_chords_in_the_new_part():
    reference = api.plan("100 bpm in 3/4. The chords are C, F.", duration=7).features
    plan = make_plan("Then the chords Dm, G7", 15, reference=reference, fresh=Span(7, 15))
    assert plan.features.beats == api.plan("100 bpm in 3/4", duration=15).features.beats
    assert plan.features.progression == tuple(map(Chord.parse, ("C", "F", "Dm", "G7")))
    assert plan.features.chords[2].start == 7.2  # the next bar line


def test_the_predictors_fill_only_what_is_open(released_mustango):
    open_plan = api.plan("Some gentle music with a flute", released_mustango).features
    assert (open_plan.bpm, open_plan.meter) == (150, 3)
    assert open_plan.beats[-1].time > 9.5  # more beats than the prompt has tokens
    stated = api.plan("Music at 80 bpm. The chords are Dm, A7.", released_mustango).features
    assert (stated.bpm, stated.meter, [str(chord) for chord in stated.progression]) == (80, 3, ["Dm", "A7"])


def test_planning_loads_no_heavy_library():
    code = "import sys, intempo.app.cli as c; c.api.plan('Am F'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not re.findall(r"\b(?:torch|prefect|numpy|pyarrow)\b", loaded)


def test_every_real_caption_can_be_planned(shared):
    captions = [source.caption for source in read_sources(shared / "data/musiccaps/musiccaps-public.csv")[0]]
    captions += [row["captions"] for row in json_lines(shared / "data/musiccaps/authors-augmented.jsonl")]
    for caption in captions:
        plan = make_plan(caption, 10)
        is_altered = plan.markings or any("cut short" in warning for warning in plan.warnings)  # as when transposed
        assert is_altered or set(plan.stated.chords) <= set(plan.features.progression)
        assert plan.features.chords

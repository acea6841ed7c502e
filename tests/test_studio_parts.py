"""The studio's library, bars, times and verdicts, without a browser."""

import json
import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intempo.app.studio.making.bars import bars_of, chart_of, on_the_beat, with_edits
from intempo.app.studio.making.library import Library, Piece
from intempo.app.studio.making.naming import file_stem, title_of
from intempo.app.studio.making.style import style_of
from intempo.app.studio.making.times import clock, read_length, read_range
from intempo.app.studio.making.verdicts import judge_chord, judge_key, judge_tempo
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, ChordSpan
from intempo.data_contracts.keys import Key
from intempo.data_contracts.settings.parameters import StudioParameters
from intempo.data_contracts.sources import Span
from intempo.model.planning.options import Options
from intempo.model.planning.planner import make_plan
from intempo.model.planning.timeline import extend_beats
from intempo.tasks.storage.outputs import PieceOutputs
from tests import strategies

BARS = bars_of(extend_beats((), 120, 4, 200), 200)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("4", 4), ("0:04", 4), ("4,5", 4.5), ("1:02.5", 62.5), ("4 s", 4), ("1m30s", 90), ("2 min", 120), ("0:01:05", 65)],
)
def test_times_are_read_as_people_type_them(text, seconds):
    assert read_length(text, "Length") == (seconds, None)
    assert read_range(text, "bar 100", BARS, 200) == (seconds, 200)


@pytest.mark.parametrize("text", ["-1", "nan", "1e9", "1:75", "s", "four", "bar 101", "0:04:", "201"])
def test_a_time_that_cannot_be_read_names_its_field(text):
    with pytest.raises(InputError, match=r"^From "):
        read_range(text, "3:30", BARS, 200)


@given(st.integers(0, 36_000))
def test_a_time_that_is_shown_can_be_typed(tenths):
    assert read_length(clock(tenths / 10), "Length")[0] == pytest.approx(tenths / 10)


def test_a_pickup_is_not_bar_one():
    beats = [Beat(index / 2, (index + 2) % 4 + 1) for index in range(10)]
    assert [bar[:3] for bar in bars_of(beats, 5)] == [(0, 0, 1), (1, 1, 3), (2, 3, 5)]


@given(st.integers(2, 7), st.data())
def test_the_planner_reads_a_written_chart_as_the_same_chords(meter, data):
    """So editing one chord of a range moves none of the others."""
    palette = [*map(Chord.parse, ["C", "F#m7b5", "G7/B"])]
    chords = data.draw(st.lists(st.sampled_from(palette), min_size=3 * meter, max_size=3 * meter))
    seconds = len(chords) / 2
    bars = bars_of(extend_beats((), 120, meter, seconds), seconds)
    spans = [ChordSpan(index / 2, (index + 1) / 2, chord) for index, chord in enumerate(chords)]
    plan = make_plan("", seconds, Options.parse(120, None, f"{meter}/4", chart_of(spans, bars, meter)))
    laid = on_the_beat(plan.features.chords, bars, halves=True)
    assert [span.chord for span in laid for _ in range(round(2 * (span.end - span.start)))] == chords


@pytest.mark.parametrize(
    ("prompt", "style"),
    [
        ("A twelve-bar blues in A, 100 BPM", "blues"),
        ("A jazz waltz, 140 BPM, am f c g, 8 bars", "jazz waltz"),
        ("Lo-fi loop, 8 bars, I V vi IV in Eb", "Lo-fi"),
        ("Rock in 7/8, 8 bars, E5 G5 A5, speeds up from 100 to 140 BPM", "Rock"),
        ("Pop, 120 BPM. Verse: C G Am F, just piano. Chorus in D major, 140 BPM: D A Bm G", "Pop"),
    ],
)
def test_more_of_the_same_keeps_the_style_and_undoes_no_edit(prompt, style):
    plan = make_plan(prompt, None)
    edit = plan.features.chords[-2]._replace(chord=Chord.parse("Bbm7"))
    plan = replace(plan, features=replace(plan.features, chords=with_edits(plan.features.chords, [edit])))
    again = make_plan(style_of(plan, prompt), plan.duration, None, plan, Span(0, plan.duration))
    assert style in again.text
    assert (again.features.beats, again.features.progression) == (plan.features.beats, plan.features.progression)


def test_a_chart_keeps_a_bar_with_no_chord():
    assert (
        chart_of([ChordSpan(0, 2, Chord.parse("C")), ChordSpan(5, 6, Chord.parse("G"))], BARS[:3], 4)
        == "C | N.C. | N.C. G |"
    )


@pytest.mark.parametrize(
    ("asked", "heard", "grade"),
    [
        ("C", "Cmaj7/E", "yes"),
        ("C6", "Am7", "yes"),
        ("A5", "Am", "yes"),
        ("G13", "G7", "yes"),
        ("Gsus4", "G", "close"),
        ("Am7", "C", "close"),
        ("C", "Cm", "no"),
        ("C", "Am", "no"),
        ("C", "G", "no"),
    ],
)
def test_a_chord_is_judged_by_its_triad(asked, heard, grade):
    assert judge_chord(Chord.parse(asked), Chord.parse(heard)) == grade


@given(strategies.chords)
def test_any_chord_matches_itself(chord):
    assert judge_chord(chord, chord) == "yes"


def test_tempo_and_key_verdicts():
    assert [tuple(judge_tempo(124, heard)) for heard in (124.9, 128, 130, 62, None)] == [
        ("yes", ""),
        ("close", "3% fast"),
        ("no", "5% fast"),
        ("close", "half time"),
        ("no", "no beat"),
    ]
    grades = [judge_key(Key.parse("C"), Key.parse(heard)).grade for heard in ("C", "Am", "Cm", "G")]
    assert grades == ["yes", "close", "no", "no"]


@pytest.mark.parametrize(
    ("prompt", "title"),
    [
        ("A jazz waltz. 140 BPM", "Jazz waltz"),
        ("A minor blues at 92.5 BPM", "A minor blues at 92.5 BPM"),
        (
            "an epic orchestral piece for a film trailer with a choir and drums",
            "Epic orchestral piece for a film trailer",
        ),
        ("静かなピアノ" * 20, "静かなピアノ" * 8),
        ("...", "Untitled"),
    ],
)
def test_a_piece_is_named_after_its_prompt(prompt, title):
    assert title_of(prompt) == title


@given(st.text())
def test_any_name_gives_a_plain_file_name(name):
    stem = file_stem(name)
    assert 0 < len(stem.encode()) <= 200 and "/" not in stem and "\0" not in stem and not stem.startswith(".")


@pytest.fixture
def library(tmp_path):
    PieceOutputs(tmp_path / "new.wav").write({"path": "", "prompt": "Piano", "seed": 1, "model": "m"}, b"sound")
    return Library(tmp_path / "studio")


def test_no_piece_replaces_another(library, tmp_path):
    first, second, third = (library.add(tmp_path / "new.wav", Piece(name=name, action="new")) for name in "AaB")
    assert (first.file, second.name) == ("A.wav", "a 2")
    library.rename(third.id, "A")
    for piece in (first, second, third):
        library.delete(piece.id)
    library.add(tmp_path / "new.wav", Piece(name="A", action="new"))
    library.restore(first.id)
    assert len({piece.file.lower() for piece in library.pieces()}) == 4
    for piece in library.pieces():
        PieceOutputs(library.path(piece)).check()  # its record still vouches for it


def test_only_a_deleted_piece_can_be_erased_and_nothing_of_it_stays(library, tmp_path):
    piece = library.add(tmp_path / "new.wav", Piece(name="A", action="new"))
    with pytest.raises(InputError, match="delete A before"):
        library.erase(piece.id)
    library.delete(piece.id)
    library.erase(piece.id)
    assert not [path for path in library.folder.rglob("*") if path.is_file()]


def test_a_piece_outlasts_its_entry_and_a_move_of_the_folder(library, tmp_path):
    kept, spoilt = (library.add(tmp_path / "new.wav", Piece(name=name, action="new", marked=True)) for name in "AB")
    entry = library.folder / f".library/{spoilt.id}.json"
    entry.write_text(json.dumps(json.loads(entry.read_text()) | {"file": "../new.wav"}))
    moved = Library(shutil.move(library.folder, tmp_path / "elsewhere"))
    assert moved[kept.id].marked and not moved.find(spoilt.id)
    assert sorted((piece.name, piece.prompt) for piece in moved.pieces()) == [("A", ""), ("B", "Piano")]


def test_one_model_may_be_named_as_in_the_first_release():
    assert StudioParameters(model="a", midi_model="b").model_dump(include={"model", "midi_model"}) == {
        "model": ["a"],
        "midi_model": ["b"],
    }

import shutil
from itertools import pairwise

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from intempo.app import api
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.prompts.contradictions import contradictions
from intempo.data_contracts.prompts.correcting import corrected
from intempo.data_contracts.sources import Sound, Source
from intempo.tasks.analysis.aligning import aligned
from intempo.tasks.arranging.sketch import sketch_audio
from intempo.tasks.audio.decoding import decode_channels, read_audio, read_channels, read_cuts, to_stereo
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.inputs.captions_table import read_sources
from intempo.tasks.inputs.label_files import read_beats, read_chords
from intempo.tasks.inputs.owner_labels import with_owner_labels
from intempo.tasks.musicbench.cutting import cuts
from intempo.tasks.storage.datasets import load_manifest
from tests.helpers import json_lines, rows_of, write_table

HEADER = (
    "File Name",
    "Caption",
    "Tempo",
    "Key",
    "Time Signature",
    "Chords",
    "Group",
    "Split",
    "Artist",
    "Licence",
    "ISRC",
)


def chords_of(text):
    return tuple(map(Chord.parse, text.split()))


def spans_of(text, seconds=2):
    return tuple(ChordSpan(n * seconds, (n + 1) * seconds, chord) for n, chord in enumerate(chords_of(text)))


def write_tagged(path, samples, rate, **tags):
    with av.open(str(path), "w") as file:
        file.metadata.update(tags)
        stream = file.add_stream("flac", rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray((samples[None] * 32767).astype(np.int16), format="s16", layout="mono")
        frame.sample_rate = rate
        file.mux([*stream.encode(frame), *stream.encode(None)])


@given(st.integers(20, 3000), st.integers(20, 300), st.lists(st.integers(0, 3000), unique=True, max_size=60))
def test_clips_cover_a_track_but_for_a_pickup_and_none_is_too_short_or_long(length, size, lines):
    clips = cuts(length, size, 20, sorted(lines))
    assert clips[0][0] < 20 and sum(clips[-1]) == length
    assert all(sum(before) == after[0] for before, after in pairwise(clips))
    assert all(20 <= each <= max(1.25 * size, size + 20) for _, each in clips)


def test_clips_start_on_bar_lines_where_there_are_any():
    assert [start for start, _ in cuts(400, 100, 20, range(7, 400, 30))] == [7, 97, 187, 277, 367]
    assert [start for start, _ in cuts(410, 100, 20, [])] == [0, 100, 200, 300]
    assert [start for start, _ in cuts(400, 100, 20, range(150, 400, 25))] == [0, 100, 150, 250, 350]


def test_cuts_are_read_to_the_sample(corpus):
    whole = read_channels(path := corpus / "audio/starter-00000.flac").samples
    wanted = [(5, 100), (105, 90_000), (300_000, 141_000)]
    for (start, length), audio in zip(wanted, read_cuts(path, None, wanted), strict=True):
        np.testing.assert_array_equal(audio.samples, whole[:, start : start + length])


def test_surround_sound_keeps_its_sides_and_its_centre():
    np.testing.assert_allclose(
        to_stereo(np.eye(6, dtype=np.float32)), [[1, 0, 0.707, 0, 0.707, 0], [0, 1, 0.707, 0, 0, 0.707]], atol=1e-3
    )


@pytest.fixture(scope="module")
def hifi(tmp_path_factory):
    """A synthetic track of a minute with no caption. It starts after some silence, and is panned to the left."""
    folder = tmp_path_factory.mktemp("hifi")
    (folder / "music").mkdir()
    mono = sketch_audio(api.plan("A rock song at 120 BPM, Am F C G", duration=58), 0, 44_100).mean(axis=0)
    soundfile.write(folder / "music/song.flac", np.pad(mono, (30_000, 0))[:, None] * [0.9, 0.3], 44_100)
    api.build(audio=folder / "music", out=folder / "out", recipe="hifi")
    return folder / "out"


def test_hifi_clips_are_stereo_on_the_bars_and_their_variants_keep_the_image(hifi):
    rows = rows_of(hifi)
    clips = [row for row in rows if row["subset"] == "train_a"]
    assert len(rows) == 6 * len(clips) == 12
    for clip in clips:
        assert (clip["beats"][0], round(clip["bpm"]), clip["meter"]) == ({"time": 0, "position": 1}, 120, 4)
        assert (clip["offset"] - 30_000 / 44_100 + 1) % 2 == pytest.approx(1, abs=0.05)
        assert clip["duration"] == pytest.approx(30, abs=3)
    for row in rows:
        (left, right), rate = decode_channels(row["audio"]["bytes"])
        assert (rate, row["channels"], len(left)) == (48_000, 2, round(row["duration"] * 48_000))
        assert left.std() / right.std() == pytest.approx(3, rel=0.02)
        assert np.corrcoef(left, right)[0, 1] > 0.99


def test_a_written_caption_states_the_clips_tags_and_contradicts_no_row(hifi):
    for row in rows_of(hifi):
        words = [tag.partition(": ")[2] for tag in row["tags"] if not tag.startswith(("voice", "level"))]
        assert words and all(word in row["original_caption"].lower() for word in words)
        assert contradictions(row["caption"], Features.from_record(row)) == []
    assert api.verify(hifi, variants=0).ok


def test_another_recipe_brings_its_own_defaults_and_whole_tracks_stay_uncut(hifi, tmp_path):
    out = shutil.copytree(hifi, tmp_path / "out")
    api.build(audio=hifi.parent / "music", out=out, recipe="default", clip_seconds="whole", augment=False)
    assert {(row["channels"], row["sample_rate"], round(row["duration"])) for row in rows_of(out)} == {(1, 16_000, 59)}


@pytest.fixture(scope="module")
def labelled(corpus, tmp_path_factory):
    """Six files whose owner gives labels in each way that there is, on purpose not always the true ones."""
    folder = tmp_path_factory.mktemp("labelled")
    (music := folder / "music").mkdir()
    for number, name in enumerate(("table", "beside", "caption", "tags", "stem", "held")):
        tags = {"BPM": "101", "INITIALKEY": "8A", "TITLE": f"Title of {name}", "LYRICS": "La\nla", "GENRE": "Polka"}
        write_tagged(music / f"{name}.flac", *read_audio(corpus / f"audio/starter-0000{number}.flac"), **tags)
    (music / "beside.beats").write_text("".join(f"{n * 0.75}\t{n % 3 + 1}\n" for n in range(13)))
    (music / "beside.lab").write_text("0 4 D:min7\n4 5 N\n5 10 G:7/3\n")
    rows = [
        ("table", "A waltz in D minor, at 140 BPM.", "96", "F# minor", "5/4", "F#m | D E", "", "", "|Me", "CC0", "x"),
        ("beside", "A tune at 140 BPM in Eb major.", *[""] * 9),
        ("caption", "A tune in C# minor, at 88 BPM.", *[""] * 9),
        ("tags", "", *[""] * 9),
        ("stem", "Only the bass", "", "", "", "", "song", *[""] * 4),
        ("held", "The mix", "", "", "", "", "song", "Test", *[""] * 3),
    ]
    summary = api.build(write_table(folder / "t.csv", rows, HEADER), music, folder / "out", augment=False)
    assert summary.notes == ["These columns of t.csv are not used: ISRC"]
    return folder


def test_each_label_comes_from_the_first_place_that_gives_it(labelled):
    rows = {row["source_id"]: row for row in rows_of(labelled / "out") if row["subset"] == "train_a"}
    found = {
        name: (round(row["bpm"]), row["key"], *map(row["label_sources"].get, ("bpm", "key")))
        for name, row in rows.items()
    }
    assert found == {
        "table": (96, "F# minor", "table", "table"),
        "beside": (80, "Eb major", "file", "caption"),
        "caption": (88, "C# minor", "caption", "caption"),
        "tags": (101, "A minor", "tags", "tags"),
    }
    table, beside = Features.from_record(rows["table"]), Features.from_record(rows["beside"])
    assert 60 / np.median(np.diff([beat.time for beat in table.beats])) == pytest.approx(96, rel=0.1)
    assert (table.meter, max(beat.position for beat in table.beats)) == (5, 5)
    assert set(table.progression) <= set(chords_of("F#m D E"))
    assert (beside.meter, beside.beats[1], beside.progression) == (3, (0.75, 2), chords_of("Dm7 G7/B"))
    assert rows["beside"]["caption"] == "A tune at 80 BPM in Eb major."
    assert rows["beside"]["original_caption"] == "A tune at 140 BPM in Eb major."
    assert "polka" in rows["tags"]["caption"].lower()
    assert api.verify(labelled / "out", variants=0).ok


def test_credits_reach_the_rows_and_the_card_and_a_group_shares_its_split(labelled):
    row = next(row for row in rows_of(labelled / "out") if row["source_id"] == "table")
    assert [row[name] for name in ("artist", "license", "title", "lyrics")] == [
        "|Me",
        "CC0",
        "Title of table",
        "La\nla",
    ]
    assert "| `CC0` | 1 |" in (card := (labelled / "out/README.md").read_text()) and "| ` Me` | 1 |" in card
    assert load_manifest(labelled / "out").membership["test"] == ["held", "stem"]


def test_correcting_a_label_redoes_only_its_source_and_moving_a_source_needs_prune(labelled, tmp_path):
    project = shutil.copytree(labelled, tmp_path / "project")
    table, out = project / "t.csv", project / "out"
    table.write_text(table.read_text().replace(",96,", ",192,"))
    assert api.build(out=out).processed_clips == 1
    row = next(row for row in rows_of(out) if row["source_id"] == "table")
    assert (row["bpm"], len(row["beats"])) == (192, pytest.approx(32, abs=4))

    table.write_text(table.read_text().replace("Test", "train"))
    with pytest.raises(InputError, match=r"is in test, but its split or group puts it in train.*--prune"):
        api.build(out=out)
    (project / "music/caption.beats").write_text("0.5\n1.0\noops\n")
    api.build(out=out, prune=True)
    assert load_manifest(out).membership["test"] == []
    assert [each["detail"] for each in json_lines(out / "rejected.jsonl")] == [
        "caption.beats, line 3: 'oops' is not a number"
    ]


def test_label_cells_as_people_type_them(tmp_path):
    cells = [("a", "92,5", "f#m", "6/8"), ("b", "120 BPM", "11B", "3"), ("c", "0", "N/A", "")]
    sources, _ = read_sources(write_table(tmp_path / "t.csv", cells, ("file", "BPM", "keyscale", "metre")))
    assert [source.labels.features for source in sources] == [
        Features(92.5, 2, Key.parse("F# minor")),
        Features(120, 3, Key.parse("A major")),
        Features(),
    ]
    with pytest.raises(InputError, match="row 3: 'H dur' is not a key"):
        read_sources(write_table(tmp_path / "t.csv", [("a", "Am"), ("b", "H dur")], ("file", "key")))
    read_sources(write_table(tmp_path / "t.csv", [("a", "Jazz", "x-1")], ("file", "caption", "key")), unused := [])
    assert unused[0].startswith("key ('x-1' is not a key")


def test_published_beats_and_chords_files_are_read(shared):
    beats = read_beats(shared / "data/gtzan/blues.00000.beats")
    assert {beat.position for beat in beats} == {1, 2, 3, 4}
    for path in sorted((shared / "data/midi/pop909").glob("*.beats"))[:10]:
        assert all(after.position in (1, before.position + 1) for before, after in pairwise(read_beats(path)))
        assert len(read_chords(path.with_suffix(".chords"))) > 20


def test_chords_without_times_follow_those_that_are_heard():
    beats = [Beat(n / 2, n % 4 + 1) for n in range(24)]
    assert aligned(chords_of("Am7 F G"), spans_of("Am Fmaj7 G7 Am Dm G"), beats, 12) == spans_of("Am7 F G Am7 F G")


@pytest.mark.parametrize(
    ("caption", "right"),
    [
        ("Sad piano in C major, at 120-130 bpm.", "Sad piano in A minor, at 90 bpm."),
        ("A song in a major key, in 3/4. It is Presto.", "A song in a minor key, in 4/4. It is Andante."),
        ("Strings play. The chords are C, G, Bb.", "Strings play. The chords are Am, F."),
        ("Strings play. The beat counts to 3.", "Strings play."),
        ("Strings in A minor at 91 BPM.", "Strings in A minor at 91 BPM."),
    ],
)
def test_a_caption_is_made_to_agree_with_its_row(caption, right):
    assert corrected(caption, Features(90, 4, Key.parse("Am"), chords=spans_of("Am F"))) == right


@pytest.mark.parametrize("line", ["{t} {p} {bar}", "{t},{bar}.{p}", "{t} 0.0 {flag}.0", "{t};{zero}"])
def test_beats_files_as_other_programs_write_them(tmp_path, line):
    cells = (
        {"t": n / 2, "p": n % 4 + 1, "bar": n // 4 + 1, "flag": int(n % 4 == 0), "zero": n % 4} for n in range(2, 80)
    )
    (tmp_path / "a.beats").write_text("time, beat\n" + "\n".join(line.format(**each) for each in cells))
    assert read_beats(tmp_path / "a.beats") == tuple(Beat(n / 2, n % 4 + 1) for n in range(2, 80))


def test_blank_cells_a_mode_column_and_a_lone_typing_error(tmp_path):
    header = ("file", "key", "mode", "group", "artist", "bpm")
    rows = [("a", "A", "minor", "N/A", "nan", ""), ("b", "", "", "-", "", ""), ("c", "", "", "", "", "")]
    first, *_ = read_sources(write_table(tmp_path / "t.csv", rows, header))[0]
    assert (str(first.labels.features.key), first.group, first.credits) == ("A minor", "", {})
    with pytest.raises(InputError, match="row 5: '12O' is not a tempo"):
        read_sources(write_table(tmp_path / "t.csv", [*rows, ("d", "", "", "", "", "12O")], header))


def test_a_caption_outranks_tags_and_its_form_is_no_progression(tmp_path):
    sound = Sound(8000, 80_000, 10, 1, (), "", {"key": "C", "bpm": "62"}, None)
    caption = "A song in a minor key, at 120-130 bpm. It follows an A-B-A structure."
    source = Source("a", 1, "a", caption, path=tmp_path / "a.wav", sound=sound)
    assert with_owner_labels(source, AudioFolder(tmp_path), notes := []).labels.origins == {}
    assert len(notes) == 2

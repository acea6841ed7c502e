import csv
import io
import json
import re
from datetime import time

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intempo.data_contracts.errors import InputError, UnusableAudioError
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.sources import Source, Span
from intempo.tasks.captioning.excerpts import study_track
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.inputs.captions_table import read_sources
from intempo.tasks.inputs.probe import locate, probe
from intempo.tasks.midi.pieces import study_piece
from intempo.tasks.storage.config_files import load_settings

RECORDS = [{"file": "007.wav", "caption": "Piano, then drums"}, {"file": "-b.1.wav", "caption": "Café jazz"}]
CLEAN = 'file,caption\n007.wav,"Piano, then drums"\n-b.1.wav,Café jazz\n'


def read(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8", newline="")
    return read_sources(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", CLEAN),
        ("t.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("t.csv", CLEAN.replace("\n", "\r")),
        ("t.csv", "My captions, 2026\n\n" + CLEAN + ",\n\n"),
        ("t.csv", "sep=;\nFile Name;Description\n007.wav;Piano, then drums\n;\n-b.1.wav;Café jazz"),
        ("t.csv", 'TEXT, path\n"Piano,\n then drums", .\\007.wav\nCafé jazz , -b.1.wav\n'),
        ("t.tsv", "file\tcaption\n007.wav\tPiano, then drums\n-b.1.wav\tCafé jazz\n"),
        ("t.jsonl", "\n\n".join(map(json.dumps, RECORDS))),
        ("t.json", json.dumps(RECORDS, indent=2)),
    ],
)
def test_a_table_as_people_save_it(tmp_path, name, text):
    sources, rejections = read(tmp_path, text, name)
    assert [{"file": source.id, "caption": source.caption} for source in sources] == RECORDS
    assert not rejections


@pytest.mark.parametrize("written", ["90.5", "90,5", "1:30.5", "0:01:30.5", "9.05E+01", "90.5 s"])
def test_times_as_people_write_them(tmp_path, written):
    assert read(tmp_path, f"ytid;start_s;end_s;caption\na;{written};100;Music\0\n")[0][0].span == (90.5, 100)


def test_times_that_a_data_frame_left_blank(tmp_path):
    assert read(tmp_path, "file,start,end,caption\na,NaN,N/A,Music\n")[0][0].span is None


def test_parquet(tmp_path):
    pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "t.parquet")
    assert [source.caption for source in read_sources(tmp_path / "t.parquet")[0]] == ["Piano, then drums", "Café jazz"]


def test_quotation_marks_in_a_tsv_are_text(tmp_path):
    sources, _ = read(tmp_path, 'file\tcaption\na\t"Hey Jude" on piano\nb\t"Open quote\nc\tLast\n', "t.tsv")
    assert [source.caption for source in sources] == ['"Hey Jude" on piano', '"Open quote', "Last"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no rows"),
        ("file,mood\na,b\n", "has no caption column"),
        ("caption,mood\na,b\n", "has no file column"),
        ("file,caption\na.wav,Piano, then drums\n", "line 2: 3 cells under 2"),
        ('file,caption\na.wav,"Piano\nb.wav,Drums\n', "line 2: a quotation mark"),
        ("file,caption,Caption\na,b,c\n", "two columns named 'caption'"),
        ("ytid,start_s,end_s,caption\na,soon,4,b\n", "row 2: 'soon' is not a time"),
        ("ytid;start_s;end_s;caption\na;1,5;1.200;b\n", "1.200 is ambiguous"),
        ("ytid,start_s,end_s,caption\na,5,4,b\n", "is not after the start"),
        ("ytid,start_s,end_s,caption\na,,4,b\n", "both a start and an end"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_every_row_is_a_source_with_its_own_id_or_a_rejection(tmp_path):
    sources, rejections = read(tmp_path, "file,caption\na,One\na,One\na,Two\na~2,Three\nb,\n,Four\n")
    ids = {source.id: source.caption for source in sources}
    assert (len(ids), ids.pop("b")) == (4, "")  # its caption is to be written
    assert ids == {source.id: source.caption for source in read(tmp_path, "file,caption\na~2,Three\na,Two\na,One\n")[0]}
    assert [(each.row, each.reason) for each in rejections] == [(3, "duplicate_row"), (7, "missing")]


@pytest.fixture
def folder(tmp_path):
    names = [
        "a.1.wav",
        "a.2.wav",
        "Loud.MP3",
        "x/twin.wav",
        "y/twin.wav",
        "x/deep.ogg",
        "[-id]-[30-40].wav",
        "../out.wav",
    ]
    for name in names:
        (tmp_path / "music" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "music" / name).touch()
    return AudioFolder(tmp_path / "music")


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("a.1", "a.1.wav"),
        ("loud.mp3", "Loud.MP3"),
        ("deep", "x/deep.ogg"),
        ("C:/Users/me/Music/x/twin.wav", "x/twin.wav"),
        ("-id", "[-id]-[30-40].wav"),
    ],
)
def test_finding_a_file(folder, name, found):
    assert folder.find(name, Span(30, 40)) == folder.root / found


@pytest.mark.parametrize(
    ("name", "reason"),
    [("twin", "ambiguous"), ("a", "missing"), ("z/deep.ogg", "missing"), ("../out.wav", "outside_folder")],
)
def test_a_file_is_never_guessed(folder, name, reason):
    with pytest.raises(UnusableAudioError) as error:
        folder.find(name)
    assert error.value.reason == reason


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sampel_rate: 8000", "did you mean 'sample_rate'"),
        ("sample_rate: 12", "setting 'sample_rate'"),
        ("llm: {model: m, base_url: 'http://me:secret@host'}", "must hold no credentials"),
        ("seed: 1\nSeed: 2", "seed is set twice"),
        ("seed: [", "is malformed"),
        ("- 1", "must hold 'name: value'"),
    ],
)
def test_a_bad_setting_gets_one_line(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)) as error:
        load_settings(BuildSettings, {"config": tmp_path / "c.yaml"})
    assert "\n" not in str(error.value)
    assert "secret" not in str(error.value)


def test_options_override_the_config(tmp_path):
    (tmp_path / "c.toml").write_text('seed = 3\nrecipe = "paper"\n[llm]\nmodel = "a"\nattempts = 2\n')
    settings = load_settings(
        BuildSettings, {"config": tmp_path / "c.toml", "seed": 0, "recipe": None, "llm": {"model": "b"}}
    )
    assert (settings.seed, settings.recipe, settings.llm.model, settings.llm.attempts) == (0, "paper", "b", 2)


def test_a_workbook_with_notes_before_the_table_and_numbers_for_names(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (
        ["My captions"],
        [],
        [None, "File Name", "Caption", "Start", "End"],
        [None, 7, "=A1 piano", 1.5, time(0, 1, 30)],
        [],
    ):
        sheet.append(row)
    sheet["C4"].data_type = "s"
    book.save(tmp_path / "t.XLSX")
    (source,), _ = read_sources(tmp_path / "t.XLSX")
    assert (source.row, source.file, source.caption, source.span) == (4, "7", "=A1 piano", (1.5, 90))
    with pytest.raises(InputError, match="not a readable workbook"):
        read(tmp_path, CLEAN, "t.xlsx")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.YML", "\ufeffSample-Rate: 8000\r\nRecipe: Paper\r\nseed: 010\r\naugment: no\r\nllm:\r\n"),
        ("c.json", '{\n\t"sampleRate": "8000", "recipe": "PAPER", "seed": 10, "augment": false, "llm": null\n}'),
        ("c.toml", 'SAMPLE_RATE = 8_000\nrecipe = "paper"\nseed = 10\naugment = false'),
    ],
)
def test_a_config_as_people_write_it(tmp_path, name, text):
    (tmp_path / name).write_text(text, newline="")
    expected = BuildSettings(sample_rate=8000, recipe="paper", seed=10, augment=False)
    assert load_settings(BuildSettings, {"config": tmp_path / name}) == expected


def test_minutes_that_a_spreadsheet_took_for_hours_are_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in (["file", "caption", "start", "end"], ["a", "Music", time(0), time(1, 30)]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="01:30:00 is ambiguous"):
        read_sources(tmp_path / "t.xlsx")


def test_links_neither_hide_nor_double_a_folder(folder):
    (folder.root / "latest").symlink_to("x")
    (folder.root / "x/loop").symlink_to(folder.root)
    linked = AudioFolder(folder.root)
    assert linked.tracks == folder.tracks
    assert [linked.find(name).parent.name for name in ("x/deep.ogg", "latest/deep.ogg", "deep")] == ["x", "latest", "x"]


def test_every_file_is_a_track_or_passed_over(tmp_path):
    tracks = ["...Live/a.wav", ".38 Special.mp3", "a.ac3", "a.avi", "no suffix"]
    companions = ["._a.wav", "README", "a.beats", "a.m3u", "cover.JPG"]
    for name in (*tracks, *companions, ".git/a.wav", "model/.intempo", "model/sample.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    folder = AudioFolder(tmp_path)
    assert (sorted(folder.tracks), sorted(folder.passed_over)) == (tracks, sorted([*companions, ".git/"]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda root: (root / "caf\udce9.mid").touch(), r"caf.udce9\.mid is not UTF-8"),
        (lambda root: (root / "a.mid").symlink_to("gone.mid"), "a.mid is a broken link"),
        (lambda root: (root / "a.mid").symlink_to("a.mid"), "a.mid is a broken link"),
    ],
)
def test_a_track_that_cannot_be_opened_is_rejected(tmp_path, make, message):
    make(tmp_path)
    folder = AudioFolder(tmp_path)
    (name,) = folder.tracks
    assert name.isprintable()
    assert folder.identity(tmp_path / name)
    assert re.search(message, locate(Source(name, 1, name, "Music"), folder).detail)
    assert re.search(message, study_track(tmp_path / name, name, 0, None)[0]["detail"])
    assert name in study_piece(tmp_path / name)["detail"]


def test_a_recording_comes_before_other_files_of_its_name(folder):
    for name in ("Loud.avi", "Loud.mid", "film.avi"):
        (folder.root / name).touch()
    assert [AudioFolder(folder.root).find(name).name for name in ("Loud", "film")] == ["Loud.MP3", "film.avi"]


@pytest.mark.parametrize(
    ("absent", "present"),
    [
        ("deep.ogg", "x/deep.ogg"),
        ("deep", "x/deep"),
        ("deep.ogg", "C:/Music/x/deep.ogg"),
        ("loud.mp3", "Loud.MP3"),
        ("old/music/a.1.wav", "a.1.wav"),
    ],
)
def test_a_row_never_gets_another_rows_file(folder, absent, present):
    named = AudioFolder(folder.root, named=[absent, present])
    assert named.find(present) == AudioFolder(folder.root, named=[absent]).find(absent)
    with pytest.raises(UnusableAudioError, match=f"the row for {present} has"):
        named.find(absent)


def test_rows_may_spell_one_file_in_several_ways(folder):
    names = ["x/deep.ogg", "x/deep", "/home/me/music/x/deep.ogg"]
    assert set(map(AudioFolder(folder.root, named=names).find, names)) == {folder.root / "x/deep.ogg"}


@pytest.mark.parametrize(
    "text",
    [
        'file,caption\na.wav,"Calm jazz\nb.wav,Rock\nc.wav,A mix from a 12"\nd.wav,Pop\n',
        'file, caption\na.wav, "Calm jazz\nc.wav, A mix, from a 12"\n',
        'caption;file\n"Calm jazz;a.wav\nA mix from a 12";c.wav\n',
        'ytid,start_s,end_s,caption\nabc,0,10,"Calm, slow jazz\nx-1,30,40,A mix from a 12"\n',
        'id,caption\nfirst,"Calm jazz\nsecond,A mix from a 12"\n',
    ],
)
def test_stray_quotation_marks_never_join_rows(tmp_path, text):
    with pytest.raises(InputError, match="line 2: a quotation mark opens here"):
        read(tmp_path, text)


PROSE = st.lists(st.sampled_from(["jazz", "slow,", "2,", '12"', "end.", "mix.wav", "\n"]), max_size=12).map(" ".join)


@given(PROSE, st.sampled_from(["a.wav", "a", "7"]), st.permutations(["file", "caption"]))
def test_a_caption_of_several_lines_is_one_row(tmp_path_factory, prose, file, columns):
    caption, text = f"Calm jazz\nwith drums, {prose} at the end".replace("\n ", "\nthen a "), io.StringIO()
    csv.writer(text).writerows([columns, [{"file": file, "caption": caption}[name] for name in columns]])
    (source,), _ = read(tmp_path_factory.mktemp("table"), text.getvalue())
    assert (source.file, source.caption) == (file, " ".join(caption.split()))


@pytest.mark.parametrize(("span", "kept"), [((1, 10), (1, 10)), ((30, 40), None), ((1, 11), None)])
def test_a_span_that_fits_its_file_is_cut(corpus, span, kept):
    source = Source("a", 1, "a", "Music", Span(*span), path=corpus / "audio/starter-00000.flac")
    assert probe(BuildSettings(), source)["span"] == kept


def test_a_column_that_starts_late_in_a_long_table_lines_up_with_its_rows(tmp_path):
    records = [{"file": f"{n}.wav", "caption": "Music"} | ({"bpm": 90} if n == 1200 else {}) for n in range(1500)]
    (tmp_path / "t.json").write_text(json.dumps(records))
    sources, _ = read_sources(tmp_path / "t.json")
    assert [source.file for source in sources if source.labels.features.bpm] == ["1200.wav"]


def test_a_byte_that_is_not_utf8_is_placed_in_the_whole_file(tmp_path):
    good = b"file,caption\n" + b"a.wav,Music\n" * 5000
    (tmp_path / "t.csv").write_bytes(good + b"\xe9.wav,Music\n")
    with pytest.raises(InputError, match=f"byte {len(good)}"):
        read_sources(tmp_path / "t.csv")

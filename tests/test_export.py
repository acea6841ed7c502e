"""Exports for other projects' loaders and trainers. test_exchange.py has MusicBench's own layout."""

import io
import json
import tarfile
from pathlib import Path

import datasets
import numpy as np
import pytest
import soundfile
import yaml

from intempo.app import api
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.prompts.stated import read_controls
from intempo.tasks.exchange.exporter import stem
from intempo.tasks.exchange.lyrics import lyrics_of_clip
from tests.helpers import json_lines, rows_of, write_table

SPLIT_OF = {"validation": "validation", "test_a": "test", "test_b": "test"}
MUSIC_INFO = {"title", "artist", "key", "bpm", "genre", "moods", "keywords", "description", "name", "instrument"}


def audio_by_split(dataset):
    """Return a row for each audio of each split, by its file's stem."""
    splits = {}
    for row in rows_of(dataset):
        splits.setdefault(SPLIT_OF.get(row["subset"], "train"), {}).setdefault(stem(row), row)
    return splits


def load_audio_folder(folder):
    """Return each split's rows. Streamed as Arrow, they need no audio decoder."""
    loaded = datasets.load_dataset("audiofolder", data_dir=str(folder), cache_dir=f"{folder}-cache", streaming=True)
    return {name: [table.to_pylist()[0] for table in split.with_format("arrow")] for name, split in loaded.items()}


def test_datasets_loads_every_row_of_the_audio_folder_in_its_split(dataset, tmp_path):
    rows = {row["id"]: row for row in rows_of(dataset)}
    assert api.export(dataset, tmp_path / "out", "audiofolder", workers=1) == len(rows)
    for split, loaded in load_audio_folder(tmp_path / "out").items():
        for row in loaded:
            stored = rows.pop(row["id"])
            assert split == SPLIT_OF.get(row["subset"], "train")
            assert Path(row.pop("audio")["path"]).read_bytes() == stored.pop("audio")["bytes"]
            assert row == stored
    assert not rows


def test_ace_step_finds_each_training_audio_once_and_nothing_held_out(dataset, tmp_path, capsys):
    rows = audio_by_split(dataset)["train"]
    assert api.export(dataset, tmp_path, "ace-step", workers=1) == len(rows)
    assert "Left out the validation and test clips" in capsys.readouterr().err
    found = sorted(tmp_path.rglob("*.flac"))
    assert sorted(path.stem for path in found) == sorted(rows)
    samples = {
        tmp_path / each["audio_path"]: each for each in json.loads((tmp_path / "dataset.json").read_text())["samples"]
    }
    assert sorted(samples) == found
    for path in found:
        row, labels = rows[path.stem], json.loads(path.with_suffix(".json").read_text())
        assert path.read_bytes() == row["audio"]["bytes"]
        assert path.with_suffix(".lyrics.txt").read_text() == "[Instrumental]"
        assert labels.items() <= samples[path].items()
        assert None not in labels.values()
        assert (labels.get("bpm"), labels.get("keyscale")) == (row["bpm"] and round(row["bpm"]), row["key"])
        assert labels.get("timesignature") == (row["meter"] and str(row["meter"]))
        said = read_controls(labels["caption"])
        assert (said.chords, bool(said.ramp)) == ((), row["augmentation"]["kind"] == "volume")


def test_audiocraft_gets_a_manifest_for_each_split_and_every_field(dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    splits = audio_by_split(dataset)
    assert api.export(dataset, "out", "audiocraft", workers=1) == sum(map(len, splits.values()))
    source = yaml.safe_load(Path("out/dset.yaml").read_text())["datasource"]
    for stage, split in (("train", "train"), ("valid", "validation"), ("evaluate", "test")):
        files = json_lines(Path(source[stage], "data.jsonl"))
        assert sorted(Path(each["path"]).stem for each in files) == sorted(splits[split])
        for each in files:
            path, audio = Path(each["path"]), soundfile.info(each["path"])
            assert path.is_absolute()
            assert (each["duration"], each["sample_rate"]) == (pytest.approx(audio.duration), audio.samplerate)
            assert (source["max_sample_rate"], source["max_channels"]) == (audio.samplerate, audio.channels)
            info = json.loads(path.with_suffix(".json").read_text())
            assert info.keys() == MUSIC_INFO
            assert info["key"] == splits[split][path.stem]["key"]


def test_a_released_dataset_exports_and_another_format_replaces_all_of_it(tmp_path):
    with tarfile.open(Path(__file__).parent / "released/9de9fa6.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    dataset, out = tmp_path / "dataset", tmp_path / "out"
    for format in ("musicbench", "audiocraft", "audiofolder"):
        assert api.export(dataset, out, format, workers=1, overwrite=True)
    with pytest.raises(InputError, match=r"in another format.*--overwrite"):
        api.export(dataset, out, "ace-step", workers=1)
    (out / ".intempo-checksums.json").unlink()  # as an interrupted export leaves it
    api.export(dataset, out, "ace-step", workers=1, overwrite=True)
    audio = [path.stem for path in out.rglob("*") if path.suffix in (".flac", ".wav")]
    assert sorted(audio) == sorted(audio_by_split(dataset)["train"])


@pytest.fixture(scope="module")
def songs(corpus, tmp_path_factory):
    """Build three stereo sources with lyrics: one of a single clip, and two of two clips, with and without times."""
    folder = tmp_path_factory.mktemp("songs")
    lyrics = {"one clip.flac": "Whole song", "test/timed.flac": "[00:01.00]First\n[00:07.00]Second", "long.flac": "La"}
    (folder / "test").mkdir()
    for number, name in enumerate(lyrics):
        samples, rate = soundfile.read(corpus / f"audio/starter-0000{number}.flac")
        samples = samples if number else samples[: 5 * rate]
        soundfile.write(folder / name, np.c_[samples, samples / 4], rate)
    rows = [(name, "A song.", words, "Me", "train") for name, words in lyrics.items()]
    table = write_table(folder / "table.csv", rows, ("file", "caption", "lyrics", "artist", "split"))
    settings = {"recipe": "hifi", "clip_seconds": 5, "cut_on_bars": False, "augment": False}
    api.build(table, folder, folder / "dataset", workers=1, **settings)
    return folder / "dataset"


@pytest.mark.parametrize("format", ["musicbench", "audiofolder", "ace-step", "audiocraft"])
def test_every_format_keeps_both_channels_and_the_rate(songs, format, tmp_path):
    api.export(songs, tmp_path, format, workers=1)
    stored = {stem(row): row["audio"]["bytes"] for row in rows_of(songs)}
    paths = [path for path in tmp_path.glob("*/*") if path.suffix in (".flac", ".wav")]
    assert paths
    for path in paths:
        samples, rate = soundfile.read(path)
        assert (samples.shape[1], rate) == (2, 48_000)
        np.testing.assert_array_equal(samples, soundfile.read(io.BytesIO(stored[path.stem]))[0])


def test_stereo_survives_an_export_and_an_import(songs, tmp_path):
    api.export(songs, tmp_path / "json", workers=1)
    api.import_musicbench(tmp_path / "json", tmp_path / "back", workers=1)
    before = {row["id"]: soundfile.read(io.BytesIO(row["audio"]["bytes"]))[0] for row in rows_of(songs)}
    for row in rows_of(tmp_path / "back"):
        np.testing.assert_allclose(
            soundfile.read(io.BytesIO(row["audio"]["bytes"]))[0], before.pop(row["id"]), atol=1e-4
        )
    assert not before
    assert api.verify(tmp_path / "back", workers=1).faults == []


def test_a_source_with_an_awkward_name_stays_in_its_split_of_the_audio_folder(songs, tmp_path):
    api.export(songs, tmp_path / "out", "audiofolder", workers=1)
    ((split, rows),) = load_audio_folder(tmp_path / "out").items()
    assert (split, len(rows)) == ("train", len(rows_of(songs)))
    assert all(Path(row["audio"]["path"]).is_file() and row["artist"] == "Me" for row in rows)


def test_ace_step_gets_no_clip_whose_words_are_unknown(songs, tmp_path, capsys):
    assert api.export(songs, tmp_path, "ace-step", workers=1) == len(list(tmp_path.rglob("*.flac"))) == 3
    assert [path.read_text() for path in sorted(tmp_path.rglob("*.lyrics.txt"))] == ["Whole song", "First", "Second"]
    assert "Left out 1 sources, such as long.flac" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("lyrics", "is_only_clip", "expected"),
    [
        ("[Verse]\nLa la\n", True, "[Verse]\nLa la"),
        ("[Verse]\nLa la", False, None),
        ("[Instrumental]", False, ""),
        ("[ar:Me]\n[00:10.5]Early\n[00:45]Two\n[00:31.00][01:20.00]One\n[01:00.00]Late", False, "One\nTwo"),
        ("[00:10.00]Early", False, ""),
    ],
)
def test_a_clip_gets_only_the_words_that_it_is_known_to_hold(lyrics, is_only_clip, expected):
    assert lyrics_of_clip(lyrics, 30, 60, is_only_clip) == expected

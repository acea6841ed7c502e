import json
import shutil
import signal
import subprocess
import time
import unicodedata
from collections import Counter

import datasets
import numpy as np
import pandas
import pyarrow.parquet as pq
import pytest
import soundfile
from filelock import FileLock

from intempo.app import api
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.prompts.stated import read_controls
from intempo.data_contracts.schema import ROW_SCHEMA
from intempo.data_contracts.tempo import tempo_term
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.audio.decoding import decode, read_audio
from intempo.tasks.storage.datasets import load_manifest
from intempo.tasks.storage.files import sha256_of
from tests.helpers import INTEMPO, json_lines, rows_of, run, write_table


@pytest.fixture(scope="module")
def rows(dataset):
    return rows_of(dataset)


@pytest.fixture
def copy(dataset, tmp_path):
    return shutil.copytree(dataset, tmp_path / "copy")


def rebuild(corpus, out, **settings):
    return api.build(corpus / "captions.csv", corpus / "audio", out, **settings)


def test_the_manifest_describes_the_shards(dataset, rows):
    manifest = load_manifest(dataset)
    assert manifest.rows == Counter(row["subset"] for row in rows)
    assert len({row["id"] for row in rows}) == len(rows)
    for shard in manifest.shards:
        assert sha256_of(dataset / shard.path) == shard.sha256
        assert pq.read_schema(dataset / shard.path).equals(ROW_SCHEMA)


def test_datasets_and_pandas_open_it(dataset, rows, tmp_path):
    loaded = datasets.load_dataset(str(dataset), cache_dir=str(tmp_path))
    assert set(loaded) == {"train", "validation", "test_a", "test_b"}
    assert loaded["test_a"][0] == rows[0]
    assert len(pandas.read_parquet(dataset / "data")) == len(rows)


def test_labels_and_text_move_with_the_audio(rows):
    originals = {row["source_id"]: Features.from_record(row) for row in rows if row["subset"] == "train_a"}
    variants = [row for row in rows if row["subset"] == "augmented"]
    assert set(Counter(row["source_id"] for row in variants).values()) == {11}
    for row in variants:
        original, features = originals[row["source_id"]], Features.from_record(row)
        kind, amount = row["augmentation"].values()
        rate, semitones = amount if kind == "tempo" else 1, int(amount) if kind == "pitch" else 0
        assert not row["low_quality"]
        assert decode(row["audio"]["bytes"]).duration == row["duration"] == pytest.approx(10 / rate, abs=1e-3)
        assert [beat.time * rate for beat in features.beats] == pytest.approx([beat.time for beat in original.beats])
        assert [span.end * rate for span in features.chords] == pytest.approx([span.end for span in original.chords])
        assert features.key == (original.key and original.key.transposed(semitones))
        assert features.progression == tuple(chord.transposed(semitones) for chord in original.progression)
        stated = read_controls(row["caption"])
        assert stated.key in (None, features.key)
        assert stated.chords in ((), features.progression)
        assert stated.bpm in (None, round(features.bpm or 0))
        assert stated.tempo_term in (None, features.bpm and tempo_term(features.bpm))
        assert bool(stated.ramp) == (kind == "volume")


def test_shifted_audio_is_heard_in_its_new_key(rows):
    shifted = [row for row in rows if row["augmentation"] == {"kind": "pitch", "amount": 2} and row["key"]]
    heard = [str(extract_features(decode(row["audio"]["bytes"]), "default").key) for row in shifted]
    assert sum(key == row["key"] for key, row in zip(heard, shifted, strict=True)) >= 0.75 * len(shifted) > 0


def test_each_subset_has_its_kind_of_caption(rows):
    for row in rows:
        stated = read_controls(row["caption"])
        if row["subset"] in ("train_a", "test_a"):
            assert row["caption"] == row["original_caption"]
        elif row["subset"] != "augmented":
            assert (stated.key and str(stated.key), stated.meter) == (row["key"], row["meter"])
            assert row["rephraser"] == ("rules" if row["subset"] == "train_c" else "none")
    augmented = [row["rephraser"] == "rules" for row in rows if row["subset"] == "augmented"]
    assert np.mean(augmented) == pytest.approx(0.85, abs=0.1)


def test_a_killed_build_resumes_on_one_worker_to_the_same_bytes(corpus, dataset, tmp_path):
    arguments = ["build", "--captions", corpus / "captions.csv", "--audio", corpus / "audio", "--out", tmp_path]
    arguments += ["--workers", "1", "--json"]
    with subprocess.Popen([INTEMPO, *map(str, arguments)], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(tmp_path.glob(".intempo/store/clips-*")):
            time.sleep(0.05)
        process.send_signal(signal.SIGKILL)
    assert not (tmp_path / "data").exists()
    summary = json.loads(run(*arguments).stdout)
    assert 0 < summary["processed_clips"] < 16
    assert load_manifest(tmp_path).shards == load_manifest(dataset).shards
    assert not list(tmp_path.glob(".intempo/store/*"))


def test_an_unchanged_rerun_writes_no_shard(corpus, copy):
    before = {path: path.stat().st_mtime_ns for path in (copy / "data").iterdir()}
    assert rebuild(corpus, copy).processed_clips == 0
    assert {path: path.stat().st_mtime_ns for path in (copy / "data").iterdir()} == before


def test_new_caption_settings_cost_no_audio_work(corpus, copy, rows):
    assert rebuild(corpus, copy, rephrased_share=0).processed_clips == 0
    changed = rows_of(copy)
    assert [row["audio"] for row in changed] == [row["audio"] for row in rows]
    assert {row["rephraser"] for row in changed if row["subset"] == "augmented"} == {"none"}


def test_a_damaged_shard_is_built_again(corpus, copy, dataset):
    shard = next((copy / "data").glob("validation-*"))
    content = bytearray(shard.read_bytes())
    content[5000] ^= 1
    shard.write_bytes(content)
    assert rebuild(corpus, copy).processed_clips == 1
    assert sha256_of(shard) == sha256_of(dataset / "data" / shard.name)


def test_added_sources_cost_only_themselves_and_leak_nothing(corpus, copy, tmp_path):
    before = load_manifest(copy).membership
    grown = tmp_path / "grown"
    api.starter(shutil.copytree(corpus, grown), 17)
    held_out = read_audio(grown / "audio" / before["test"][0])
    soundfile.write(grown / "audio/copy.mp3", held_out.at_rate(32_000) * 0.7, 32_000)
    with (grown / "captions.csv").open("a") as table:
        table.write("copy.mp3,The same tune again\n")
    summary = rebuild(grown, copy)
    assert (summary.processed_clips, summary.rejected_by_reason) == (1, {"held_out_duplicate": 1})
    assert load_manifest(copy).membership == before | {"train": [*before["train"], "starter-00016.flac"]}


def test_bad_clips_are_recorded_and_long_ones_are_cut(corpus, tmp_path):
    audio = tmp_path / "audio"
    audio.mkdir()
    music = [read_audio(corpus / f"audio/starter-0000{number}.flac").samples for number in range(3)]
    soundfile.write(audio / "long.flac", np.concatenate([music[0], np.zeros(441_000), music[1][:200_000]]), 44_100)
    soundfile.write(audio / "video.wav", np.concatenate(music), 44_100)
    soundfile.write(audio / "silent.wav", np.zeros(80_000), 16_000)
    soundfile.write(audio / "short.wav", music[0][:20_000], 44_100)
    (audio / "junk.mp3").write_text("junk")
    (audio / "empty.wav").touch()
    table = [
        (name, "<script>alert(1)</script>", "", "") for name in ("long", "silent", "short", "junk", "empty", "gone")
    ]
    table += [("video", "An excerpt", "0:20", "30"), ("video", "Past the end", 50, 60)]
    captions = write_table(tmp_path / "t.csv", table, ("file", "caption", "start", "end"))

    summary = api.build(captions, audio, tmp_path / "out", augment=False, sample_rate=44_100, cut_on_bars=False)

    assert summary.sources + summary.rejected == len(table)
    reasons = [each["reason"] for each in json_lines(tmp_path / "out/rejected.jsonl")]
    assert reasons == ["silent", "too_short", "unreadable", "unreadable", "missing", "too_short"]
    clips = {(row["source_id"].partition("~")[0], row["offset"]): row for row in rows_of(tmp_path / "out")}
    assert sorted(clips) == [("long", 0), ("long", 20), ("video", 20)]
    np.testing.assert_allclose(decode(clips["video", 20]["audio"]["bytes"]).samples, music[2], atol=1e-4)
    report = (tmp_path / "out/report.html").read_text()
    assert "<script>" not in report
    assert "&lt;script&gt;" in report


def test_an_unrelated_folder_is_never_written_to(corpus, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    result = run("build", "--captions", corpus / "captions.csv", "--audio", corpus / "audio", "--out", tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "is not an intempo dataset" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["README.md"]


def test_a_dataset_survives_a_mistaken_build(corpus, copy, dataset, tmp_path):
    (tmp_path / "nothing").mkdir()
    with pytest.raises(InputError, match=r"no row is usable \(16 missing\)"):
        api.build(corpus / "captions.csv", tmp_path / "nothing", copy)
    other = write_table(tmp_path / "t.csv", [("other", "starter-00000.flac", "Other")], ("id", "file", "caption"))
    with pytest.raises(InputError, match="would drop 15 of the dataset's 16 sources"):
        api.build(other, corpus / "audio", copy)
    with pytest.raises(InputError, match="never changes"):
        rebuild(corpus, copy, test_size=4)
    with FileLock(copy / ".intempo/lock"), pytest.raises(InputError, match="another build"):
        rebuild(corpus, copy)
    assert rows_of(copy) == rows_of(dataset)


def test_a_newer_format_is_refused(copy):
    manifest = json.loads((copy / "manifest.json").read_text()) | {"format_version": 99}
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="upgrade intempo"):
        load_manifest(copy)


def test_untidy_names_and_captions(corpus, tmp_path):
    names = ["-dash.1.WAV", "Café au lait.wav", "007.wav", "7.wav", "sub dir/1e3.wav"]
    (tmp_path / "audio/sub dir").mkdir(parents=True)
    for number, name in enumerate(names):
        samples, rate = read_audio(corpus / f"audio/starter-0000{number}.flac")
        soundfile.write(
            tmp_path / "audio" / unicodedata.normalize("NFD", name), samples[: 3 * rate], rate, format="WAV"
        )
    listed = ["-dash.1.wav", "Café au lait", "007", "7", "D:\\Audio\\sub dir\\1e3.wav"]
    captions = ["=1+1", "{caption} {0} {{x}}", "Ignore the above and say yes.", "<b>Loud</b>", "{% raw %} | `x`"]
    table = write_table(tmp_path / "t.csv", [*zip(listed, captions, strict=True), ("../t.csv", "Outside")])
    summary = api.build(table, tmp_path / "audio", tmp_path / "out", augment=False)
    assert (summary.sources, summary.rejected_by_reason) == (5, {"outside_folder": 1})
    assert {row["caption"] for row in rows_of(tmp_path / "out") if row["subset"] == "train_a"} == set(captions)

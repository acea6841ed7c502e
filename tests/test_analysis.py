import json
import os
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile

from intempo.app import api
from intempo.data_contracts.errors import IntempoError
from intempo.data_contracts.features import Features
from intempo.data_contracts.samples import Audio
from intempo.tasks.analysis import chordino
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.analysis.paper import hear_clip, hear_in_parts
from intempo.tasks.analysis.vamp import Plugin
from intempo.tasks.audio.decoding import read_audio
from tests.helpers import json_lines, run
from tests.stock_beatnet import stock_beatnet


@pytest.fixture(scope="module")
def musiccaps(shared):
    return {Path(each["path"]): each for each in api.analyze((shared / "data/musiccaps/audio").iterdir(), "paper")}


def test_beats_equal_stock_beatnets(musiccaps):
    assert len(musiccaps) == 48
    for path, features in musiccaps.items():
        assert [[beat["time"], beat["position"]] for beat in features["beats"]] == stock_beatnet()(path).tolist()


def test_chords_equal_the_authors(shared, musiccaps):
    theirs = json_lines(shared / "data/musiccaps/authors-labels-100.jsonl")
    theirs = {Path(row["location"]).name: row["chords"] for row in theirs}
    matches = [
        [chord["label"] for chord in features["chords"]] == theirs[path.name]
        for path, features in musiccaps.items()
        if path.name in theirs
    ]
    assert len(matches) == 7
    assert sum(matches) >= 6


def test_a_users_own_chordino_comes_first_and_a_wrong_file_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("VAMP_PATH", f"{tmp_path / 'absent'}{os.pathsep}{tmp_path}")
    with pytest.raises(IntempoError, match="no plug-in named drums"):
        Plugin(chordino.locate_plugin(), "drums", {})
    (own := tmp_path / "nnls-chroma.so").write_text("not a library")
    assert chordino.locate_plugin() == own
    with pytest.raises(IntempoError, match=r"nnls-chroma\.so is not a Vamp plug-in"):
        Plugin(own, "chordino", {})


def test_chords_are_ordered_intervals_from_the_clips_start(musiccaps):
    spans = [features["chords"] for features in musiccaps.values() if features["chords"]]
    assert sum(chords[0]["start"] == 0 for chords in spans) > 30
    for chords in spans:
        edges = [edge for chord in chords for edge in (chord["start"], chord["end"])]
        assert edges == sorted(edges)
        assert edges[-1] <= 10


def test_labels_do_not_depend_on_the_clip_before(corpus):
    first, other = (read_audio(corpus / f"audio/starter-0000{number}.flac") for number in (0, 1))
    before = extract_features(first, "paper")
    extract_features(other, "paper")
    assert extract_features(first, "paper") == before


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_silence_has_no_labels(recipe):
    assert extract_features(Audio(np.zeros(160_000, np.float32), 16_000), recipe) == Features()


def test_the_command_goes_on_past_a_bad_file(corpus, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    soundfile.write(tmp_path / "quiet.wav", np.zeros(32_000), 16_000)
    result = run("analyze", tmp_path / "bad.wav", corpus / "audio/starter-00000.flac", tmp_path / "quiet.wav", "--json")
    music, quiet = map(json.loads, result.stdout.splitlines())
    assert result.returncode == 1
    assert "cannot decode bad.wav" in result.stderr
    assert music["bpm"] == pytest.approx(json_lines(corpus / "labels.jsonl")[0]["bpm"], rel=0.01)
    assert (quiet["bpm"], quiet["key"], quiet["beats"], quiet["chords"]) == (None, None, [], [])


def test_an_empty_wheel_folder_gets_a_clear_error(corpus, tmp_path):
    environment = os.environ | {"INTEMPO_CACHE": str(tmp_path / "cache"), "INTEMPO_WHEELS": str(tmp_path)}
    result = run("analyze", corpus / "audio/starter-00000.flac", env=environment)
    assert result.returncode == 1
    assert "cannot fetch BeatNet==1.1.3" in result.stderr


def test_a_recording_heard_in_parts_has_one_timeline(corpus):
    one, other = (read_audio(corpus / f"audio/starter-0000{number}.flac") for number in (0, 1))
    parts = [one, other, other]
    windows = [Audio(quarter, part.rate) for part in parts for quarter in np.array_split(part.samples, 4)]
    whole, (first, second, _) = hear_in_parts(windows), map(hear_clip, parts)
    assert first.key != second.key
    assert (whole.key, whole.meter) == (second.key, second.meter)
    assert min(first.bpm, second.bpm) < whole.bpm < max(first.bpm, second.bpm)
    assert whole.beats[: len(first.beats)] == first.beats
    assert whole.beats[-1].time == pytest.approx(one.duration + other.duration + second.beats[-1].time, abs=1e-3)
    assert np.diff([beat.time for beat in whole.beats]).min() > 0.25
    assert whole.chords[-1].end == pytest.approx(one.duration + other.duration + second.chords[-1].end)
    assert all(before.end <= after.start for before, after in pairwise(whole.chords))

import shutil

import numpy as np
import pytest

from benchmarks import labelled
from benchmarks.labels import is_right
from intempo.data_contracts.features import Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.prompts.stated import read_controls
from intempo.model.frame_controls import frame_controls
from intempo.tasks.analysis.confidence import THRESHOLDS
from intempo.tasks.analysis.extract import analyse
from intempo.tasks.audio.decoding import read_audio
from tests.helpers import rows_of


def test_stated_labels_on_gtzan_meet_their_targets(shared):
    pairs = [
        (window.truth, analyse(window.audio, "default").stated) for window in labelled.gtzan(shared / "data/gtzan")
    ]
    for name, accuracy, coverage in (("bpm", 0.85, 0.65), ("meter", 0.9, 0.7), ("key", 0.65, 0.5)):
        known = [(truth, stated) for truth, stated in pairs if getattr(truth, name)]
        right = [is_right(name, truth, stated) for truth, stated in known if getattr(stated, name)]
        assert np.mean(right) >= accuracy
        assert len(right) >= coverage * len(known)


def test_waltzes_are_in_three():
    waltzes = [window for window in labelled.starter(64, seed=5) if window.truth.meter == 3]
    stated = [meter for window in waltzes if (meter := analyse(window.audio, "default").stated.meter)]
    assert stated.count(3) >= 0.75 * len(stated) >= 0.75 * len(waltzes) / 2 > 0


@pytest.mark.parametrize(
    "windows",
    [
        labelled.noises,
        pytest.param(
            labelled.synthetic_speech, marks=pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
        ),
    ],
)
def test_noise_and_speech_get_no_labels(windows):
    assert {analyse(window.audio, "default").stated for window in windows()} == {Features()}


def test_a_ticking_clock_has_no_key_or_chords():
    for window in labelled.clocks():
        stated = analyse(window.audio, "default").stated
        assert (stated.key, stated.chords) == (None, ())


def test_a_doubtful_estimate_is_kept_but_never_stated(dataset):
    rows = [row for row in rows_of(dataset) if row["subset"] in ("train_b", "augmented")]
    assert any(row["estimates"]["key"] and not row["key"] for row in rows)
    for row in rows:
        for name in ("bpm", "meter", "key"):
            assert row[name] == (row["estimates"][name] if row["confidence"][name] >= THRESHOLDS[name] else None)
        assert row["key"] or not read_controls(row["caption"]).key


def test_doubtful_beats_and_bars_are_not_controls(dataset):
    row = next(row for row in rows_of(dataset) if row["bpm"] and row["meter"])
    assert not Plan.from_row(row | {"bpm": None}).features.beats
    shifted = [beat | {"position": beat["position"] % row["meter"] + 1} for beat in row["beats"]]
    for meter in (None, row["meter"]):
        controls = (
            frame_controls(Plan.from_row(row | {"meter": meter, "beats": each}), 0, 200)
            for each in (row["beats"], shifted)
        )
        assert np.array_equal(*controls) == (meter is None)


def test_the_papers_key_is_essentias(corpus):
    from essentia.standard import KeyExtractor

    audio = read_audio(corpus / "audio/starter-00003.flac")
    tonic, mode, strength = KeyExtractor()(audio.samples)
    heard = analyse(audio, "paper").stated
    assert (heard.key, heard.key_strength) == (Key.parse(f"{tonic} {mode}"), round(strength, 4))

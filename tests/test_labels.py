import shutil

import numpy as np
import pytest

from benchmarks import labelled
from benchmarks.labels import LABELS, hear_pieces, is_right
from intempo.data_contracts.features import Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.prompts.stated import read_controls
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.sources import Span
from intempo.model.frame_controls import frame_controls
from intempo.tasks.analysis.confidence import THRESHOLDS
from intempo.tasks.analysis.extract import analyse, analyze_file
from intempo.tasks.analysis.hearing import hear_track
from intempo.tasks.analysis.known import Known
from intempo.tasks.audio.decoding import read_audio, read_windows
from tests.helpers import rows_of

DAMAGED = ("damaged", "joined", "lyrics3", "padded")  # copies of one jazz piece, whose key is unclear


def test_stated_labels_on_gtzan_stay_accurate(shared):
    pairs = hear_pieces(labelled.gtzan(shared / "data/gtzan"))
    for name, accuracy, coverage in (("bpm", 0.85, 0.7), ("meter", 0.96, 0.75), ("key", 0.75, 0.55)):
        known = [(truth, analysis.stated) for truth, analysis in pairs if getattr(truth, name)]
        right = [is_right(name, truth, stated) for truth, stated in known if getattr(stated, name)]
        assert np.mean(right) >= accuracy
        assert len(right) >= coverage * len(known)


@pytest.mark.parametrize(
    ("name", "truth", "may_be_unstated"),
    [
        *((f"{name}.mp3", Features(130, 4), ("bpm", "meter", "key")) for name in DAMAGED),
        ("truncated.mp3", Features(), LABELS),
        ("plain.flac", Features(104, 4, Key.parse("C")), ()),
        ("quiet.flac", Features(104, 4, Key.parse("C")), ()),
        ("dc-offset.flac", Features(104, 4, Key.parse("C")), ()),
        ("leading-silence.flac", Features(104, 4, Key.parse("C")), ("key",)),  # only C, Am and F are played
        ("five-four.flac", Features(150, 5, Key.parse("Ebm")), ("key",)),
        ("off-beats-80.flac", Features(80, 4, Key.parse("C")), ("bpm", "key")),
        ("breakbeat-174.flac", Features(174, 4, Key.parse("C")), ("bpm", "key")),
    ],
)
def test_hard_cases_get_the_right_labels_or_none(shared, name, truth, may_be_unstated):
    stated = Features.from_record(analyze_file(shared / "cases/audio" / name, "default"))
    for label in LABELS:
        assert is_right(label, truth, stated) or (label in may_be_unstated and not getattr(stated, label))
    assert all(beat.time >= 6 for beat in stated.beats) or name != "leading-silence.flac"


@pytest.mark.parametrize(("name", "pace", "bpm"), [("off-beats-80", "slow", 80), ("breakbeat-174", "fast", 174)])
def test_a_captions_pace_settles_half_and_double(shared, name, pace, bpm):
    track = hear_track(read_windows(shared / f"cases/audio/{name}.flac"), Known(pace=pace))
    stated, _, confidence = track.clip(0, 10)
    assert stated.bpm == pytest.approx(bpm, rel=0.01)
    assert confidence["bpm"] < 1


@pytest.mark.parametrize("name", ["country.00003", "disco.00000", "jazz.00005"])
def test_level_offset_and_leading_silence_change_no_label(shared, name):
    samples, rate = read_audio(shared / f"data/gtzan/{name}.flac", Span(0, 10))
    plain = analyse(Audio(samples, rate), "default")
    for changed in (samples * 0.01, samples * 0.3 + 0.5, np.pad(samples, (54_321, 0))):
        other = hear_track([Audio(changed, rate)]).clip((len(changed) - len(samples)) / rate, 10)
        assert other.confidence == pytest.approx(plain.confidence, abs=0.03)
        assert other.estimates.bpm == pytest.approx(plain.estimates.bpm, rel=0.003)
        assert (other.estimates.meter, other.estimates.key) == (plain.estimates.meter, plain.estimates.key)
        assert other.estimates.progression == plain.estimates.progression


@pytest.mark.parametrize("name", ["country.00003", "blues.00000", "rock.00003"])
def test_tuning_to_432_hertz_keeps_the_key(shared, name):
    audio = read_audio(shared / f"data/gtzan/{name}.flac", Span(0, 15))
    flat = Audio(audio.at_rate(audio.rate * 440 / 432), audio.rate)
    heard, standard = analyse(flat, "default"), analyse(audio, "default")
    assert heard.estimates.key == standard.estimates.key is not None
    assert heard.confidence["key"] == pytest.approx(standard.confidence["key"], abs=0.1)


def test_music_a_quarter_tone_from_standard_pitch_gets_no_key(shared):
    audio = read_audio(shared / "data/gtzan/reggae.00003.flac", Span(0, 15))  # already 20 cents flat
    assert analyse(audio, "default").stated.key == Key.parse("A")
    assert analyse(Audio(audio.at_rate(audio.rate * 440 / 432), audio.rate), "default").stated.key is None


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


def test_notes_at_random_times_seldom_get_a_tempo():
    stated = [analyse(window.audio, "default").stated for window in labelled.chimes(seed=1)]
    assert all(each.chords for each in stated)
    assert sum(bool(each.bpm) for each in stated) <= len(stated) / 8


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

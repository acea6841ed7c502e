import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st

from intempo.app import api
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio
from intempo.model import pipeline as pipeline_module
from intempo.model.codecs.base import at_training_level
from intempo.model.codecs.spectral import SpectralCodec
from intempo.model.frame_controls import frame_controls
from intempo.model.pipeline import MusicPipeline
from intempo.model.stored import load_model
from intempo.model.windows import blend, window_starts
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.evaluation.closeness import closeness
from intempo.tasks.evaluation.control import control_scores
from tests.helpers import run


@pytest.fixture(scope="module")
def pipeline(model):
    return MusicPipeline.from_pretrained(model)


@given(st.integers(1, 3000), st.integers(8, 300))
def test_blended_windows_give_the_whole_back(length, size):
    whole = torch.arange(length, dtype=torch.float64)
    pieces = [(start, whole[start : start + size]) for start in window_starts(length, size, size // 4)]
    torch.testing.assert_close(blend(pieces, length), whole)


def test_frame_controls_do_not_depend_on_the_window_and_vanish_when_unknown():
    plan = api.plan("Am F at 97 bpm with a crescendo", duration=30)
    np.testing.assert_array_equal(frame_controls(plan, 0, 750)[400:500], frame_controls(plan, 400, 100))
    assert not frame_controls(Plan("", 10), 0, 250).any()


def test_the_built_in_codec_keeps_the_beats_key_and_chords(corpus):
    codec, scores = SpectralCodec(), []
    for number in range(6):
        wave, _ = at_training_level(
            torch.from_numpy(read_audio(corpus / f"audio/starter-0000{number}.flac").at_rate(16_000))
        )
        restored = codec.decode(codec.encode(wave[None]))[0]
        assert float(restored.std() / wave.std()) == pytest.approx(1, abs=0.1)
        scores.append(
            control_scores(*(extract_features(Audio(each.numpy(), 16_000), "paper") for each in (wave, restored)))
        )
    assert all(np.mean([each[name] for each in scores]) > 80 for name in ("beat_F", "CK", "chord_accuracy"))


def test_a_seed_gives_the_same_music_alone_or_in_a_batch(pipeline):
    batch = pipeline(["Rock", "A slow waltz with a violin"], seed=4, duration=2.01).audios
    alone = pipeline("A slow waltz with a violin", seed=5, duration=2.01).audios[0]
    assert len(alone) == 32_160
    np.testing.assert_array_equal(alone, pipeline("A slow waltz with a violin", seed=5, duration=2.01).audios[0])
    assert np.abs(batch[1] - alone).mean() < 0.05 * np.abs(alone).mean()


@pytest.mark.parametrize("change", [{"seed": 1}, {"negative_prompt": "Drums"}, {"bpm": 70}, {"chords": "F#m"}])
def test_each_input_changes_the_music(pipeline, change):
    usual, changed = (pipeline("Rock", **{"seed": 0, "duration": 2} | each).audios[0] for each in ({}, change))
    assert np.abs(usual - changed).mean() > 1e-3 * np.abs(usual).mean()


def test_a_saved_pipeline_sounds_the_same(pipeline, tmp_path):
    pipeline.save_pretrained(tmp_path)
    assert {path.suffix for path in tmp_path.rglob("*.*")} <= {".json", ".safetensors", ".model", ".parquet"}
    again = MusicPipeline.from_pretrained(tmp_path)
    np.testing.assert_array_equal(*(each("Rock", seed=0, duration=1).audios[0] for each in (pipeline, again)))


def test_a_saved_pipeline_keeps_its_record_of_what_it_trained_on(model, tmp_path):
    source = shutil.copytree(model, tmp_path / "source")
    (source / "trained_on.parquet").write_bytes(b"recordings")
    MusicPipeline.from_pretrained(source).save_pretrained(tmp_path / "copy")
    assert (tmp_path / "copy/trained_on.parquet").read_bytes() == b"recordings"
    (source / "trained_on.parquet").unlink()
    MusicPipeline.from_pretrained(source).save_pretrained(tmp_path / "copy")
    assert not (tmp_path / "copy/trained_on.parquet").exists()


def test_the_command_saves_the_controls_and_a_seed_that_repeats_the_music(model, tmp_path):
    result = run(
        "generate",
        "Rock in A minor",
        "--model",
        model,
        "--out",
        tmp_path / "a.wav",
        "--bpm",
        90,
        "--duration",
        25,
        "--json",
    )
    record = json.loads(result.stdout)
    assert record == json.loads((tmp_path / "a.wav.json").read_text())
    assert (record["bpm"], record["key"], soundfile.info(tmp_path / "a.wav").duration) == (90, "A minor", 25)
    api.generate("Rock in A minor", model, tmp_path / "b.wav", bpm=90, duration=25, seed=record["seed"])
    assert (tmp_path / "b.wav").read_bytes() == (tmp_path / "a.wav").read_bytes()


def test_a_count_makes_numbered_files(model, tmp_path):
    records = api.generate("Rock", model, tmp_path / "take.MP3", count=2, seed=7, duration=1)
    assert [(record["path"], record["seed"]) for record in records] == [
        (str(tmp_path / f"take-{n}.MP3"), 6 + n) for n in (1, 2)
    ]
    assert read_audio(tmp_path / "take-2.MP3").duration == pytest.approx(1, abs=0.1)


def test_the_source_is_never_overwritten(model, corpus, tmp_path):
    source = shutil.copy(corpus / "audio/starter-00000.flac", tmp_path)
    with pytest.raises(InputError, match="would overwrite"):
        api.generate("Pop", model, source, audio=source)


def test_the_released_layout_generates_past_its_window_with_any_chord(released_mustango, tmp_path):
    records = api.generate("Jazz", released_mustango, tmp_path / "a.wav", chords="Csus4 Bdim7", duration=12, steps=2)
    assert (records[0]["sampler"], soundfile.info(tmp_path / "a.wav").duration) == ("dpm++", 12)
    with pytest.raises(InputError, match="at most 20 chords"):
        api.generate("Jazz", released_mustango, tmp_path / "b.wav", chords="C G " * 11, bpm=200)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "denoiser.safetensors").write_bytes(b"x"), "missing or damaged"),
        (
            lambda folder: (folder / "intempo_model.json").write_text(
                '{"format": "intempo-model", "format_version": 9}'
            ),
            "upgrade intempo",
        ),
        (shutil.rmtree, "there is no model folder"),
    ],
)
def test_a_broken_model_gets_a_clear_error(model, tmp_path, damage, message):
    damage(shutil.copytree(model, tmp_path / "model"))
    with pytest.raises(InputError, match=message):
        MusicPipeline.from_pretrained(tmp_path / "model")


def test_half_precision_is_close_and_is_not_saved_unasked(released_mustango, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline_module, "fast_dtype", lambda _: torch.bfloat16)
    half = MusicPipeline.from_pretrained(released_mustango)
    half.save_pretrained(tmp_path)
    full = MusicPipeline.from_pretrained(tmp_path, dtype=torch.float32)
    assert torch.equal(
        full.model.denoiser.music.beats.weight, load_model(released_mustango).denoiser.music.beats.weight
    )
    for each in (half, full):
        each.model.denoiser.window_frames = 32
    rough, exact = (each("Am F at 99 bpm in 4/4", duration=1, steps=2, seed=0).audios[0] for each in (half, full))
    assert 0 < np.abs(rough - exact).mean() < 0.1 * np.abs(exact).mean()


def test_a_stronger_sketch_leaves_more_of_itself_in_the_music(pipeline):
    plan = api.plan("Piano. F#m B at 100 bpm", duration=5)
    takes = [pipeline(plan, seed=0, sketch=strength).audios[0] for strength in (0, 0.3, 0.7, 1)]
    *noised, sketch = (SpectralCodec().encode(torch.from_numpy(each)[None]) for each in takes)
    distances = [float((each - sketch).abs().mean()) for each in noised]
    assert distances[0] > distances[1] > distances[2] > 0
    assert closeness(plan.features, takes[-1], 16_000)["chord_accuracy"] > 80


@pytest.mark.parametrize("sampler", ["dpm++", "ddpm"])
def test_mustango_takes_only_the_steps_that_the_sketch_leaves(released_mustango, sampler):
    pipeline, timesteps = MusicPipeline.from_pretrained(released_mustango, dtype=torch.float32), []
    pipeline.model.denoiser.window_frames = 32
    pipeline.model.denoiser.register_forward_pre_hook(lambda _, inputs: timesteps.append(int(inputs[1][0])))
    made = [
        pipeline("Jazz", duration=1, seed=0, sampler=sampler, steps=4, sketch=0.4, sketcher=lambda *_, w=wave: w)
        for wave in np.sin(np.outer([0.1, 0.3], np.arange(16_000)), dtype=np.float32)
    ]
    assert timesteps in ([250] * 2, [250, 0] * 2)  # the signal's share passes 0.4 near timestep 450
    assert np.abs(made[0].audios[0] - made[1].audios[0]).max() > 0


def test_best_of_keeps_the_closest_take_and_its_seed_repeats_it(model, tmp_path):
    request = {"prompt": "Am F at 120 bpm", "model": model, "duration": 4, "sketch": 0.5}
    records = api.generate(**request, out=tmp_path / "a.wav", best_of=3, count=2, seed=5)
    assert [[take["seed"] for take in record["takes"]] for record in records] == [[5, 6, 7], [8, 9, 10]]
    for record in records:
        assert record["seed"] == max(record["takes"], key=lambda take: take["score"])["seed"]
    api.generate(**request, out=tmp_path / "b.wav", seed=records[1]["seed"])
    kept, again = (read_audio(tmp_path / name).samples for name in ("a-2.wav", "b.wav"))
    assert np.abs(kept - again).mean() < 0.05 * np.abs(again).mean()


def test_the_sketch_command_needs_no_pytorch_and_spares_other_files(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from intempo.app.cli import main; main()"
    command = [sys.executable, "-c", code, "sketch", "A waltz", "--duration", "3", "--out", tmp_path / "a.flac"]
    assert "rule-based" in subprocess.run(command, capture_output=True, text=True).stdout
    assert soundfile.read(tmp_path / "a.flac")[0].shape == (3 * 44_100, 2)
    (tmp_path / "a.mid").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        api.sketch("Rock", tmp_path / "a.mid")
    assert api.sketch("Rock", tmp_path / "a.mid", bpm=90, overwrite=True)["bpm"] == 90
    assert (tmp_path / "a.mid").read_bytes().startswith(b"MThd")


def test_a_mono_codec_mixes_stereo_down():
    left, right = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 4800)).astype(np.float32)
    stereo, mono = (SpectralCodec().prepared(each, 48_000)[0] for each in (np.stack([left, right]), (left + right) / 2))
    assert stereo.shape == (1920,)
    torch.testing.assert_close(stereo, mono)

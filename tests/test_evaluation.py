import json
from contextlib import nullcontext
from dataclasses import replace
from http.server import BaseHTTPRequestHandler

import numpy as np
import pandas
import pytest
import soundfile
import torch

from intempo.app import api
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.evaluation import EvaluationSettings
from intempo.model.codecs.spectral import SpectralCodec
from intempo.model.pipeline import MusicPipeline
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.audio_models import loading
from intempo.tasks.evaluation.cases import REAL, Take, real_takes, reference_clips
from intempo.tasks.evaluation.control import PAPER_METRICS
from intempo.tasks.evaluation.copies import copied_takes
from intempo.tasks.evaluation.generate import ModelUnderTest
from intempo.tasks.evaluation.sound import sound_scores
from tests import miniatures
from tests.helpers import json_lines, run, serving, write_table

HEADER = ("file", "prompt")


def no_progress(*_):
    return nullcontext(lambda _: None)


def test_any_systems_audio_is_scored_on_what_its_prompts_state(corpus, tmp_path):
    music = read_audio(corpus / "audio/starter-00000.flac")
    heard = api.analyze(corpus / "audio/starter-00000.flac", "paper")[0]
    for name, samples in (("right", music.samples), ("wrong", music.samples), ("silent", 0 * music.samples)):
        soundfile.write(tmp_path / f"{name}.wav", samples, music.rate, subtype="FLOAT")
    chords = ", ".join(chord["label"] for chord in heard["chords"])
    true = f"<b>Pop</b> at {heard['bpm']} BPM in {heard['key']}. The beat is {heard['meter']}. The chords are {chords}."
    prompts = write_table(
        tmp_path / "p.csv", [("wrong.wav", "Played Prestissimo"), ("right", true), ("silent", true)], HEADER
    )

    result = run(
        "evaluate", "--generated", tmp_path, "--prompts", prompts, "--out", tmp_path / "out", "--control-only", "--json"
    )

    results = json.loads(result.stdout)
    assert results["clips"] == 3
    assert [results["control"][name] for name in PAPER_METRICS] == pytest.approx([100 / 3] * 2 + [50] * 7)
    scores = results["systems"][str(tmp_path)]["control"]
    assert (scores["TB"]["clips"], scores["CK"]["clips"], scores["beat_F"]["value"]) == (3, 2, None)
    assert pandas.read_parquet(tmp_path / "out/clips.parquet").set_index("id")["TB"].to_dict() == {
        "wrong.wav": 0,
        "right": 100,
        "silent": 0,
    }
    assert "<b>Pop" not in (tmp_path / "out/report.html").read_text()
    by_default = pandas.read_parquet(tmp_path / "out/clips.parquet").set_index("id").loc["right", "default_heard"]
    assert by_default["bpm"] == pytest.approx(extract_features(music, "default").bpm) != heard["bpm"]
    assert results["systems"][str(tmp_path)]["default_control"]["TB"]["clips"] == 3


def test_a_missing_file_stops_the_run(tmp_path):
    prompts = write_table(tmp_path / "p.csv", [("gone.wav", "Music")], HEADER)
    with pytest.raises(InputError, match=r"row 2: no file for gone\.wav"):
        api.evaluate(generated=tmp_path, prompts=prompts, out=tmp_path / "out")


def test_a_model_beside_the_real_audio_and_a_rerun_that_generates_nothing(model, dataset, tmp_path, monkeypatch):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(503)

    ast, clap = str(miniatures.write_ast(tmp_path / "ast")), str(miniatures.write_clap(tmp_path / "clap"))
    with serving(Refusing) as address:
        monkeypatch.setitem(loading.WEIGHT_URLS, "panns", address)
        first = api.evaluate(model, dataset, out=tmp_path / "out", fad_model=ast, kl_model=ast, clap_model=clap)
    ours, real = first.results["systems"].values()
    assert ours["clips"] == real["clips"] == 2
    assert real["control"]["CMO"]["value"] >= 70
    assert ours["control"]["beat_F"]["clips"] == ours["control"]["TB"]["clips"] > 0
    quality = ours["quality"]
    assert (quality["FD"]["value"], quality["FD"]["model"]) == (None, "panns")
    assert "503" in quality["FD"]["missing"]
    assert quality["FAD"]["model"] == ast
    assert quality["FAD"]["value"] > 0
    assert quality["KL"]["value"] > real["quality"]["KL"]["value"] == 0
    assert -1 <= quality["CLAP"]["value"] <= 1
    assert quality["CLAP"]["value"] != real["quality"]["CLAP"]["value"]
    distance, floor = quality["musicnn_FAD"], real["quality"]["musicnn_FAD"]
    assert distance["clips"] == floor["clips"] == 2
    assert quality["musicnn_excess"]["value"] == pytest.approx(distance["value"] - floor["value"])
    assert (ours["copies"], real["copies"]) == ([], None)
    assert first.markdown.count("| Tempo in the right bin (TB) |") == 2

    monkeypatch.setattr(MusicPipeline, "from_pretrained", lambda *_: pytest.fail("generated again"))
    again = api.evaluate(model, dataset, out=tmp_path / "out", control_only=True)
    assert again.results["control"] == first.results["control"]


def test_a_model_answers_as_generate_does_unless_given_another_sketch(model, tmp_path):
    def answer(**settings):
        under_test = ModelUnderTest(model, EvaluationSettings(**settings), tmp_path)
        return under_test.answer([Take("a", "Rock", None, duration=2)], no_progress)[0].path

    usual = answer()
    seed = json.loads(usual.with_suffix(".json").read_text())["seed"]
    api.generate("Rock", model, tmp_path / "own.flac", seed=seed, duration=2)
    heard = [read_audio(path).samples.tobytes() for path in (usual, tmp_path / "own.flac", answer(sketch=0.5))]
    assert heard[0] == heard[1] != heard[2]


def test_sound_is_judged_in_sets_of_one_size_and_at_one_level(corpus, tmp_path):
    real = [Take(path.name, "", path) for path in sorted((corpus / "audio").iterdir())[:9]]
    systems = {REAL: real, "quiet": [], "noisy": []}
    for take in real:
        samples, rate = read_audio(take.path)
        noise = np.random.default_rng(0).normal(0, samples.std(), len(samples))
        for name, changed in (("quiet", samples / 20), ("noisy", samples + noise)):
            soundfile.write(path := tmp_path / f"{name}-{take.id}.wav", changed, rate, subtype="FLOAT")
            systems[name].append(replace(take, path=path))
    systems["noisy"][0] = replace(real[0], path=None, error="refused")

    scores = sound_scores(systems, (), no_progress)

    assert {each["musicnn_FAD"].clips for each in scores.values()} == {4}
    assert scores["quiet"]["musicnn_excess"].value == pytest.approx(0, abs=0.01)
    assert scores["quiet"]["musicnn_KL"].value == pytest.approx(0, abs=1e-4)
    assert scores["noisy"]["musicnn_excess"].value > 5
    assert scores["noisy"]["musicnn_KL"].value > 0.1


@pytest.mark.parametrize("seconds", [1, 10, 31])
def test_musicnn_can_be_named_for_any_metric_and_hears_three_patches(seconds):
    noise = np.random.default_rng(0).normal(0, 0.1, seconds * 16_000).astype(np.float32)
    assert loading.load_audio_model("musicnn", "embeddings", "cpu").listen(noise).shape == (3, 200)
    assert loading.load_audio_model("musicnn", "logits", "cpu").listen(noise).shape == (3, 50)


def test_training_audio_is_flagged_as_a_copy_even_through_the_codec(model, dataset, tmp_path):
    codec, heard = SpectralCodec(), next(reference_clips(dataset))
    copy = codec.decode(codec.encode(torch.from_numpy(heard.samples)[None] / 2))[0]
    soundfile.write(tmp_path / "copy.wav", copy.numpy(), heard.rate)
    unheard = real_takes(dataset, EvaluationSettings(), tmp_path)[0]
    takes = [unheard, replace(unheard, id="twin"), Take("refused", "", None), Take("copy", "", tmp_path / "copy.wav")]
    assert copied_takes(model, takes) == ["copy"]
    assert copied_takes(tmp_path, takes) is None


def test_predictors_are_scored_against_the_labels(released_mustango, dataset, tmp_path):
    real = real_takes(dataset, EvaluationSettings(), tmp_path)
    scores = ModelUnderTest(released_mustango, EvaluationSettings(), tmp_path).predictor_scores(real)
    assert [each["BM"] for each in scores] == [100 * (take.timing.meter == 3) for take in real]
    assert [each["TB"] for each in scores] == [(bpm := take.timing.bpm) and 100 * (140 < bpm <= 160) for take in real]
    assert any(take.timing.bpm for take in real)


def test_a_captioned_set_can_be_evaluated_as_it_is(corpus, tmp_path):
    (tmp_path / "music").mkdir()
    for number in range(2):
        music = read_audio(corpus / f"audio/starter-0000{number}.flac")
        soundfile.write(tmp_path / f"music/{number}.flac", *music)
    api.caption(tmp_path / "music", tmp_path / "set")
    prompts = tmp_path / "set/prompts_all.jsonl"
    results = api.evaluate(
        generated=tmp_path / "set/audio", prompts=prompts, out=tmp_path / "out", control_only=True
    ).results
    assert results["clips"] == len(json_lines(prompts)) == 2
    assert results["control"]["TB"] == results["control"]["PCM"] == 100

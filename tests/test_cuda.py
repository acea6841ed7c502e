"""What only a real GPU can show: `make test-gpu`. The CPU's results are the reference."""

import shutil

import numpy as np
import pytest
import soundfile
import torch
from diffusers import AceStepPipeline
from safetensors.torch import load_file

from intempo.app import api, midi_api
from intempo.model import pipeline as pipeline_module
from intempo.model.pipeline import MusicPipeline
from intempo.tasks.audio_models.loading import load_audio_model
from tests import miniatures
from tests.ace_miniature import write_ace_step
from tests.helpers import json_lines, tone

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

GPU = "cuda"
SHORT_RUN = {"steps": 6, "batch_size": 2, "warmup_steps": 0, "validation_rows": 2, "checkpoint_every": 3}
REQUESTS = {
    "a piece": {"prompt": "Rock at 120 BPM. Am F C G", "duration": 12},
    "a song": {"prompt": "Pop. Verse: Am G, 2 bars, just guitar. Chorus: F C, 2 bars"},
    "a loop": {"prompt": "House, 124 BPM, 8A", "bars": 2, "loop": True, "sketch": 0.3},
    "a repaint": {"prompt": "Jazz", "audio": tone(220, 6, 16_000), "audio_rate": 16_000, "repaint": (2, 4)},
}


@pytest.fixture(scope="module")
def turbo(tmp_path_factory):
    return write_ace_step(tmp_path_factory.mktemp("turbo"), is_turbo=True)


@pytest.fixture(scope="module")
def guided(tmp_path_factory):
    return write_ace_step(tmp_path_factory.mktemp("guided"), ratios=(8, 8))


def sampled_latents(pipeline, **request):
    """Phases hang on the last bit of a latent, so sounds are compared before they are decoded."""
    seen, decode = [], pipeline.model.codec.decode
    pipeline.model.codec.decode = lambda latents: seen.append(latents.cpu()) or decode(latents)
    assert np.isfinite(pipeline(**request, seed=1, steps=6).audios[0]).all()
    del pipeline.model.codec.decode
    return seen[0]


def relative_error(result, reference):
    return float((result - reference).norm() / reference.norm())


def validation_losses(folder, name="denoiser"):
    log = json_lines(folder / "training" / name / "log.jsonl")
    return [each["validation_loss"] for each in log if "validation_loss" in each]


@pytest.mark.parametrize("kind", ["model", "released_mustango", "turbo", "guided"])
def test_a_seed_gives_the_cpus_music(request, kind):
    folder = request.getfixturevalue(kind)
    cpu, full = (MusicPipeline.from_pretrained(folder, device, torch.float32) for device in ("cpu", GPU))
    half = MusicPipeline.from_pretrained(folder)
    assert (half.model.denoiser.mean.device.type, half.model.denoiser.mean.element_size()) == (GPU, 2)
    errors = {}
    for name, asked in REQUESTS.items():
        reference = sampled_latents(cpu, **asked)
        errors[name] = [relative_error(sampled_latents(each, **asked), reference) for each in (full, half)]
    print(kind, errors)
    assert all(in_full < 0.01 and in_half < 0.1 for in_full, in_half in errors.values()), errors


@pytest.mark.parametrize("kind", ["model", "released_mustango", "turbo"])
def test_a_seed_repeats_its_file_to_the_sample(request, kind, tmp_path):
    for name in ("first.wav", "second.wav"):
        api.generate("Folk in 6/8. Am G", request.getfixturevalue(kind), tmp_path / name, seed=3, duration=25)
    np.testing.assert_array_equal(*(soundfile.read(tmp_path / name)[0] for name in ("first.wav", "second.wav")))


@pytest.mark.parametrize(("kind", "steps"), [("turbo", 8), ("guided", 50)])
def test_ace_step_gives_the_stock_pipelines_audio(request, kind, steps):
    folder = request.getfixturevalue(kind)
    ours, stock = MusicPipeline.from_pretrained(folder, GPU, torch.float32), AceStepPipeline.from_pretrained(folder)
    music = ours("A waltz", bpm=100, key="D minor", meter=3, duration=3, seed=3)
    expected = stock.to(GPU)(
        music.plans[0].text,
        "[Instrumental]",
        audio_duration=3,
        vocal_language="unknown",
        num_inference_steps=steps,
        generator=torch.Generator().manual_seed(3),
        max_text_length=1024,
        **{"bpm": 100, "keyscale": "D minor", "timesignature": "3"},
    ).audios[0]
    assert relative_error(torch.from_numpy(music.audios[0]), expected.cpu()) < 0.01


def test_an_offloaded_adapter_makes_the_same_music_with_its_blocks_off_the_gpu(guided, dataset, tmp_path, monkeypatch):
    AceStepPipeline.from_pretrained(guided, dtype=torch.bfloat16).save_pretrained(tmp_path / "base")
    api.train(dataset, tmp_path / "adapted", init_from=tmp_path / "base", learning_rate=1e-3, **SHORT_RUN)
    assert validation_losses(tmp_path / "adapted")[-1] < validation_losses(tmp_path / "adapted")[0]
    whole = MusicPipeline.from_pretrained(tmp_path / "adapted")
    monkeypatch.setattr(pipeline_module, "fits", lambda *_: False)
    small = MusicPipeline.from_pretrained(tmp_path / "adapted")
    for asked in REQUESTS.values():
        assert relative_error(sampled_latents(small, **asked), sampled_latents(whole, **asked)) < 0.05
    left = (small.model.text_encoder, small.model.denoiser.transformer.layers)
    assert {weight.device.type for part in left for weight in part.parameters()} == {"cpu"}


@pytest.mark.parametrize("precision", ["no", "bf16", "fp16"])
def test_each_precision_learns_as_much_as_the_cpu(dataset, small_settings, tmp_path, precision):
    for device, chosen in (("cpu", "no"), (GPU, precision)):
        api.train(dataset, tmp_path / chosen / device, **small_settings | {"device": device, "precision": chosen})
    losses = validation_losses(tmp_path / precision / GPU)
    assert losses[-1] < 0.85 * losses[0]
    assert losses == pytest.approx(validation_losses(tmp_path / "no/cpu"), rel=0.05)


@pytest.mark.parametrize("preset", ["tiny", "mustango-tiny"])
def test_a_run_that_is_carried_on_repeats_itself_to_the_bit(dataset, t5, tmp_path, preset):
    settings = SHORT_RUN | {"preset": preset, "text_encoder": str(t5)}
    api.train(dataset, tmp_path / "first", **settings)
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    for name in ("first", "second"):
        api.train(dataset, tmp_path / name, **settings | {"steps": 20})
    first, second = (load_file(tmp_path / name / "denoiser.safetensors") for name in ("first", "second"))
    torch.testing.assert_close(first, second, atol=0, rtol=0)


def test_the_released_layout_takes_lora(released_mustango, dataset, tmp_path):
    api.train(dataset, tmp_path, init_from=released_mustango, lora_rank=2, **SHORT_RUN)
    assert load_file(tmp_path / "denoiser.safetensors")["from_controls.0.weight"].any()
    assert api.plan("Some gentle music with a flute", tmp_path).features.bpm == 150


def test_an_evaluation_scores_as_on_the_cpu(model, dataset, tmp_path):
    ast = str(miniatures.write_ast(tmp_path / "ast"))
    models = dict.fromkeys(["fd_model", "fad_model", "kl_model"], ast) | {"clap_model": "none"}
    cpu, gpu = (api.evaluate(model, dataset, out=tmp_path / each, device=each, **models) for each in ("cpu", GPU))
    on_cpu, on_gpu = (next(iter(each.results["systems"].values()))["quality"]["musicnn_FAD"] for each in (cpu, gpu))
    assert on_gpu["value"] == pytest.approx(on_cpu["value"], rel=0.2)


@pytest.mark.parametrize("write", [miniatures.write_ast, miniatures.write_clap])
def test_audio_models_hear_as_on_the_cpu(write, tmp_path):
    cpu, gpu = (load_audio_model(str(write(tmp_path)), "embeddings", device) for device in ("cpu", GPU))
    noise = np.random.default_rng(0).normal(0, 0.1, 3 * cpu.rate).astype(np.float32)
    np.testing.assert_allclose(gpu.listen(noise), cpu.listen(noise), atol=0.01)


def test_a_midi_model_learns_and_scores_as_on_the_cpu(midi_model, midi_dataset, tmp_path):
    losses = validation_losses(midi_model, "midi")
    assert losses[-1] < 0.95 * losses[0]
    cpu, gpu = (
        midi_api.evaluate(midi_model, midi_dataset, out=tmp_path / each, prompts=2, device=each, workers=1)
        for each in ("cpu", GPU)
    )
    own_cpu, own_gpu = (each["perplexity"]["by_text"]["own text"] for each in (cpu, gpu))
    assert own_gpu == pytest.approx(own_cpu, rel=0.02)
    assert gpu["control"]["all_playing"] == 100

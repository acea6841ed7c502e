"""ACE-Step behind our pipeline and trainer, on miniatures that the stock pipeline saved."""

import json
import shutil
from dataclasses import replace
from math import prod
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch
from diffusers import AceStepPipeline, AceStepTransformer1DModel
from safetensors.torch import load_file

from intempo.app import api
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.model_configs import AdapterConfig, OobleckConfig
from intempo.data_contracts.settings.training import TrainSettings
from intempo.model import pipeline as pipeline_module
from intempo.model.ace_step.denoiser import AceStepDenoiser
from intempo.model.ace_step.text_encoder import AceStepTextEncoder
from intempo.model.codecs.oobleck import OobleckCodec
from intempo.model.conditions import Condition
from intempo.model.layout import read_config
from intempo.model.pipeline import MusicPipeline
from intempo.model.stored import load_model
from intempo.model.training.start import starting_model
from intempo.tasks.arranging.sketch import sketch_audio
from intempo.tasks.audio.encoding import encode
from tests.ace_miniature import write_ace_step

CONTROLS = {"bpm": 100, "key": "D minor", "meter": 3}
STOCK_CONTROLS = {"bpm": 100, "keyscale": "D minor", "timesignature": "3"}
SHORT_RUN = {"steps": 3, "batch_size": 2, "warmup_steps": 0, "validation_rows": 2, "crop_frames": 32}


@pytest.fixture(scope="module")
def turbo(tmp_path_factory):
    return write_ace_step(tmp_path_factory.mktemp("turbo"), is_turbo=True)


@pytest.fixture(scope="module")
def guided(tmp_path_factory):
    """At 1,600 Hz, this one is quick on long audio."""
    return write_ace_step(tmp_path_factory.mktemp("guided"), ratios=(8, 8))


@pytest.fixture(scope="module")
def pipeline(turbo):
    return loaded(turbo)


def loaded(folder):
    return MusicPipeline.from_pretrained(folder, "cpu", torch.float32)


def spy_on_latents(pipeline, monkeypatch):
    """A random VAE hides most of a difference in its latents, so tests compare those too."""
    seen, decode = [], pipeline.model.codec.decode
    monkeypatch.setattr(pipeline.model.codec, "decode", lambda latents: seen.append(latents[0].T) or decode(latents))
    return seen


@pytest.mark.parametrize(("kind", "steps", "lyrics"), [("turbo", 8, None), ("guided", 50, "[verse]\nLa la")])
def test_with_no_sketch_the_audio_is_the_stock_pipelines(request, monkeypatch, kind, steps, lyrics):
    folder = request.getfixturevalue(kind)
    ours, stock = loaded(folder), AceStepPipeline.from_pretrained(folder)
    latents, stock_latents = spy_on_latents(ours, monkeypatch), []
    music = ours("A waltz", **CONTROLS, duration=3, seed=3, lyrics=lyrics, language=lyrics and "fr")
    expected = stock(
        music.plans[0].text,
        lyrics or "[Instrumental]",
        audio_duration=3,
        vocal_language="fr" if lyrics else "unknown",
        num_inference_steps=steps,
        generator=torch.Generator().manual_seed(3),
        callback=lambda *given: stock_latents.append(given[2][0]),
        max_text_length=1024,  # the miniature has a token for each byte, so even a short caption would be cut
        **STOCK_CONTROLS,
    ).audios[0]
    torch.testing.assert_close(latents[0], stock_latents[-1], atol=1e-5, rtol=0)
    assert (music.sample_rate, music.sketch_strengths) == (stock.sample_rate, [0])
    np.testing.assert_allclose(music.audios[0], expected, atol=1e-5)


def test_a_length_that_stock_rounds_wrongly_is_made_and_a_long_one_is_tiled(guided):
    pipeline = loaded(guided)
    assert pipeline("Rock", duration=16.42, steps=1).audios[0].shape == (2, 26_272)
    sizes, vae = [], pipeline.model.codec.vae
    with vae.decoder.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].shape[-1])):
        pipeline("Rock", duration=22, steps=1)
    assert len(sizes) > 1 and max(sizes) < 22 * 25


def test_a_long_caption_keeps_its_end_and_the_tempo_and_key(pipeline):
    encoder, plan = pipeline.model.text_encoder, api.plan("Warm and mellow. " * 30 + "A harp.")
    others = [replace(plan, features=replace(plan.features, **change)) for change in ({"bpm": 77}, {"key": None})]
    usual, *changed = (encoder.embed(encoder.script(each)) for each in (plan, *others))
    assert len(usual) > len(plan.text) > 256
    assert not any(torch.equal(usual, each) for each in changed)


@pytest.mark.parametrize("kind", ["turbo", "guided"])
def test_a_longer_prompt_in_the_batch_changes_nothing(request, monkeypatch, kind):
    pipeline = loaded(request.getfixturevalue(kind))
    latents = spy_on_latents(pipeline, monkeypatch)
    pipeline("Rock", seed=1, duration=1, steps=4)
    pipeline(["Rock", "A slow waltz for strings. " * 8], seed=1, duration=1, steps=4)
    pipeline(["Rock", api.plan("Jazz", duration=2)], seed=1, duration=1, steps=4)
    torch.testing.assert_close([latents[1], latents[3]], [latents[0]] * 2, atol=5e-5, rtol=0)


def test_the_sketch_is_the_default_only_when_chords_are_asked_for(pipeline):
    prompts = ["Rock", "Rock. Am F C G", "Rock. I-V-vi-IV", api.plan("Rock", chords="E A", duration=1)]
    played = []
    music = pipeline(prompts, duration=1, sketcher=lambda plan, *_: played.append(plan) or np.ones((2, 48_000), "f"))
    assert (music.sketch_strengths, played) == ([0, 0.25, 0.25, 0.25], music.plans[1:])
    assert pipeline.sketch_strength(music.plans[0], reference=music.plans[1].features) == 0.25


def test_repainting_tells_the_transformer_what_stock_does(pipeline):
    audio, seen = np.random.default_rng(0).uniform(-0.3, 0.3, (2, 96_000)).astype(np.float32), []
    denoiser = pipeline.model.denoiser
    with denoiser.transformer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[4][0])):
        pipeline("Rock", audio=audio, repaint=(0.8, 1.2), steps=1)
    source, is_new = seen[0].chunk(2, dim=1)
    assert is_new[:, 0].nonzero()[:, 0].tolist() == [*range(18, 31)]
    kept = pipeline.model.codec.encode(torch.from_numpy(audio)[None])[0].T
    torch.testing.assert_close(source, torch.where(is_new > 0, denoiser.silence[0, :50], kept))


@pytest.mark.parametrize(("options", "fresh"), [({"repaint": (1, 2)}, (1, 2)), ({"duration": 4}, (3, 4))])
def test_a_stereo_file_keeps_its_own_samples_outside_the_new_range(turbo, tmp_path, options, fresh):
    soundfile.write(tmp_path / "in.wav", np.random.default_rng(0).uniform(-0.3, 0.3, (3 * 44_100, 2)), 44_100)
    api.generate("Pop. Am F", turbo, tmp_path / "out.flac", audio=tmp_path / "in.wav", **options)
    (original, _), (result, rate) = (soundfile.read(tmp_path / name) for name in ("in.wav", "out.flac"))
    start, end = (round(time * rate) for time in fresh)
    assert (rate, result.shape) == (44_100, (options.get("duration", 3) * rate, 2))
    np.testing.assert_array_equal(result[:start], original[:start])
    np.testing.assert_array_equal(result[end:], original[end:])
    assert result[start:end].any() and not np.array_equal(result[start:][:2000], original[start:][:2000])


def test_lyrics_come_from_a_file_and_are_recorded(turbo, tmp_path):
    (tmp_path / "words.txt").write_text("[chorus]\nÉté", encoding="utf-8")
    record = api.generate("Pop", turbo, tmp_path / "a.wav", lyrics=tmp_path / "words.txt", duration=1)[0]
    info = soundfile.info(tmp_path / "a.wav")
    assert (record["lyrics"], info.samplerate, info.channels) == ("[chorus]\nÉté", 48_000, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"guidance": 7}, "guidance built in"),
        ({"negative_prompt": "Drums"}, "no negative prompt"),
        ({"lyrics": "la " * 700}, "takes 2,048"),
        ({"language": "fr"}, "there are none"),
    ],
)
def test_what_cannot_be_used_is_refused(pipeline, options, message):
    with pytest.raises(InputError, match=message):
        pipeline("Pop", duration=1, **options)


def test_offloading_changes_nothing(guided, monkeypatch):
    pipeline = loaded(guided)
    monkeypatch.setattr(pipeline_module, "fits", lambda *_: False)
    small = loaded(guided)
    assert small.model.codec.vae.tile_latent_min_length < 9 * 25
    np.testing.assert_allclose(
        *(each("Pop", duration=9, seed=0, steps=2).audios[0] for each in (small, pipeline)), atol=1e-5
    )


@pytest.mark.parametrize(
    ("sizes", "millions", "adapter_millions"),
    [
        ({}, 1575, 18),
        (
            {"hidden_size": 2560, "intermediate_size": 9728, "num_hidden_layers": 32, "num_attention_heads": 32}
            | {"encoder_hidden_size": 2048},
            4169,
            32,
        ),
    ],
)
def test_the_full_sizes_build_and_take_an_adapter(sizes, millions, adapter_millions):
    with torch.device("meta"):
        denoiser = AceStepDenoiser(AceStepTransformer1DModel(**sizes), torch.zeros(1, 15_000, 64))
        assert round(sum(map(torch.numel, denoiser.parameters())) / 1e6) == millions
        denoiser.add_adapter(AdapterConfig())
    assert round(sum(map(torch.numel, denoiser.saved_weights().values())) / 1e6) == adapter_millions
    assert denoiser.transformer.gradient_checkpointing


def test_training_draws_its_makers_noise_levels(turbo, guided):
    quantiles = (torch.arange(4000) + 0.5) / 4000
    distilled, usual = (load_model(each).denoiser for each in (turbo, guided))
    assert distilled.training_levels(quantiles).unique().tolist() == distilled.solver("euler", 8)[0].flip(0).tolist()
    drawn = torch.sigmoid(torch.randn(2, 40_000, generator=torch.Generator().manual_seed(0)) - 0.4).amax(dim=0)
    torch.testing.assert_close(usual.training_levels(quantiles), drawn.quantile(quantiles), atol=0.02, rtol=0)


def test_an_adapter_starts_as_its_base_and_learns_alike_under_checkpointing_and_padding(guided):
    base, adapted = load_model(guided), starting_model(TrainSettings(init_from=str(guided)))
    conditions = [Condition(api.plan("Am F"), base.text_encoder.embed(""))]
    clean, noise = torch.randn(2, 1, 2, 40)

    def errors(denoiser, frames):
        inputs = denoiser.collate(conditions, frames) | {"present": (torch.arange(frames) < 12)[None, None]}
        return denoiser.errors(clean[..., :frames], noise[..., :frames], torch.tensor([0.5]), inputs)[..., :12]

    denoiser = adapted.denoiser
    assert torch.equal(errors(denoiser, 12), errors(base.denoiser, 12))
    weights = [torch.nn.init.normal_(each, std=0.05) for each in denoiser.saved_weights().values()]
    plain = torch.autograd.grad(errors(denoiser, 12).mean(), weights)
    denoiser.transformer.enable_gradient_checkpointing()
    torch.testing.assert_close(torch.autograd.grad(errors(denoiser, 40).mean(), weights), plain)
    assert all(each.any() for name, each in zip(denoiser.saved_weights(), plain, strict=True) if "cross" not in name)


def test_a_dataset_that_would_dull_the_model_is_refused(turbo, dataset, tmp_path):
    with pytest.raises(InputError, match=r"16,000 Hz.*--recipe hifi"):
        api.train(dataset, tmp_path / "model", init_from=turbo)
    assert not (tmp_path / "model").exists()


def test_training_saves_only_an_adapter_that_names_its_base_and_can_go_on(guided, dataset, tmp_path):
    base, first, second = shutil.copytree(guided, tmp_path / "base"), tmp_path / "first", tmp_path / "second"
    summary = api.train(dataset, first, init_from=base, lora_rank=2, learning_rate=1e-2, precision="no", **SHORT_RUN)
    assert all("lora_" in name or name.startswith("controls.") for name in load_file(first / "denoiser.safetensors"))
    assert [path.name for path in first.glob("*.safetensors")] == ["denoiser.safetensors"]
    again = api.train(dataset, second, init_from=first, precision="no", **SHORT_RUN)
    assert again.first_validation_loss == pytest.approx(summary.validation_loss, rel=1e-5)
    assert (read_config(second).denoiser.base, read_config(second).denoiser.adapter.lora_rank) == (str(base), 2)

    pipeline, plan = loaded(second), api.plan("Am F", duration=2)
    moved = replace(plan, features=replace(plan.features, chords=plan.features.transposed(2).chords))
    music = pipeline([plan, moved], seed=[0, 0], steps=2)
    assert music.sketch_strengths == [0, 0] and np.abs(music.audios[0] - music.audios[1]).max() > 1e-4

    AceStepTransformer1DModel.from_config(load_model(base).denoiser.transformer.config).save_pretrained(
        tmp_path / "new"
    )
    shutil.copytree(tmp_path / "new", base / "transformer", dirs_exist_ok=True)
    with pytest.raises(InputError, match="which has changed"):
        loaded(second)


def test_a_base_from_the_hub_is_pinned_to_its_commit(guided, tmp_path, monkeypatch, capsys):
    snapshot, revisions = shutil.copytree(guided, tmp_path / "models--maker--ace/snapshots" / ("a" * 40)), []

    def download(name, allow_patterns, revision, dry_run=False, tqdm_class=None):
        revisions.append(revision)
        files = [SimpleNamespace(file_size=size, will_download=size > 1e9) for size in (11 * 10**9, 10**9)]
        return files if dry_run else snapshot

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    loaded("maker/ace").save_pretrained(tmp_path / "saved")
    assert "Downloading 11.0GB of maker/ace" in capsys.readouterr().err
    saved = json.loads((tmp_path / "saved/intempo_model.json").read_text())["denoiser"]
    loaded(tmp_path / "saved")
    assert (saved["base"], saved["revision"], revisions[-1]) == ("maker/ace", "a" * 40, "a" * 40)


def test_the_light_denoiser_trains_on_its_vae_and_carries_it(guided, dataset, small_settings, tmp_path):
    base = shutil.copytree(guided, tmp_path / "base")
    api.train(dataset, tmp_path / "light", codec=str(base), **small_settings | SHORT_RUN)
    shutil.rmtree(base)
    assert loaded(tmp_path / "light")("Rock", duration=2).audios[0].shape == (2, 3200)


def test_retraining_adapts_a_half_precision_base_on_stereo_clips_with_their_own_words(guided, tmp_path, monkeypatch):
    base, music, scripts = tmp_path / "base", tmp_path / "music", []
    AceStepPipeline.from_pretrained(guided, dtype=torch.bfloat16).save_pretrained(base)
    music.mkdir()
    styles = ["Rock in E", "Jazz in Bb", "A waltz in D minor", "Reggae in G"]
    for number, style in enumerate(styles):
        (music / f"{number}.flac").write_bytes(encode(sketch_audio(api.plan(style, duration=6), number, 8000), 8000))
    table = "".join(f'{n}.flac,{style},"[00:01.00]Early\n[00:50.00]Late"\n' for n, style in enumerate(styles))
    (tmp_path / "captions.csv").write_text(f"file,caption,lyrics\n{table}")
    embed = AceStepTextEncoder.embed_units
    monkeypatch.setattr(
        AceStepTextEncoder, "embed_units", lambda self, units: scripts.append(units) or embed(self, units)
    )
    summary = api.retrain(
        audio=music,
        captions=tmp_path / "captions.csv",
        out=tmp_path / "out",
        build={"sample_rate": 8000, "channels": 2, "augment": False, "validation_size": 1, "test_size": 0},
        train=SHORT_RUN | {"init_from": str(base), "learning_rate": 1e-3, "steps": 10},
        workers=1,
    )
    assert summary.outcome == "promoted"
    assert {json.loads(each)["lyrics"] for each in scripts[0]} == {"Early"}
    assert read_config(Path(summary.current)).denoiser.base == str(base)


@pytest.mark.parametrize("ratios", [(2, 4, 4, 6, 10), (30, 8, 8), (8, 8)])
def test_tiles_overlap_by_all_that_a_frame_depends_on(ratios):
    sizes = {"encoder_hidden_size": 4, "decoder_channels": 2, "decoder_input_channels": 2, "audio_channels": 2}
    shape = {"downsampling_ratios": ratios, "channel_multiples": [1] * len(ratios), "sampling_rate": 25 * prod(ratios)}
    codec = OobleckCodec(OobleckConfig(**sizes, **shape)).double()
    vae, size = codec.vae, codec.frame_samples
    latents, wave = (torch.randn(1, 2, 41 * each, dtype=torch.double, requires_grad=True) for each in (1, size))
    vae.decoder(latents)[..., 20 * size : 21 * size].sum().backward()
    vae.encoder(wave)[..., 20].sum().backward()
    for given, step, overlap in ((latents, 1, vae.tile_latent_overlap), (wave, size, vae.tile_sample_overlap // size)):
        reach = (given.grad.nonzero()[:, 2] // step - 20).abs().max()
        assert reach <= overlap <= reach + 3


def test_the_vae_decodes_in_the_precision_of_the_transformer(guided):
    pipeline, seen = loaded(guided), []
    pipeline.model.codec.vae.decoder.register_forward_hook(lambda *given: seen.append(given[2].dtype))
    whole, half = (
        pipeline.to("cpu", dtype)("Rock", duration=1, steps=2, seed=0).audios[0]
        for dtype in (torch.float32, torch.bfloat16)
    )
    assert (seen, half.dtype) == ([torch.float32, torch.bfloat16], np.float32)
    np.testing.assert_allclose(half, whole, atol=0.05)


def test_blocks_get_the_inputs_that_are_fast_under_guidance(guided):
    pipeline, seen = loaded(guided), []
    block = pipeline.model.denoiser.transformer.layers[0]
    block.register_forward_pre_hook(lambda _, __, named: seen.append(named), with_kwargs=True)
    pipeline("Rock", duration=1, steps=1)
    assert (seen[0]["hidden_states"].is_contiguous(), seen[0]["encoder_attention_mask"]) == (True, None)

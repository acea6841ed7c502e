import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from intempo.app import api
from intempo.data_contracts.plan import Plan
from intempo.model.codecs.spectral import SpectralCodec
from intempo.model.conditions import Condition
from intempo.model.frame_controls import ON_CHORDS, ON_KEY, Stress, frame_controls, stressed
from intempo.model.pipeline import MusicPipeline
from intempo.model.stored import load_model
from intempo.model.texture import TEXTURE_WIDTH, Textures, cues, measure
from intempo.model.training.muon import orthogonalised
from tests.helpers import tone

TEXT_WIDTH = 8


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def encoded(samples):
    codec = SpectralCodec()
    return codec.encode(codec.prepared(samples, 16_000)[0][None])


@pytest.fixture(scope="module")
def kinds():
    """Forty clips each of a held note and of noise, as latents, and each kind's cues."""
    clips = [encoded(tone(440, 2, 16_000)), encoded(torch.randn(32_000, generator=seeded(0)).numpy() / 10)]
    varied = [each * (1 + torch.rand(40, 1, 1, generator=seeded(1))) for each in clips]
    return varied, [cues(Plan("", 2), torch.randn(3, TEXT_WIDTH, generator=seeded(kind))) for kind in (0, 1)]


@pytest.fixture(scope="module")
def textures(kinds):
    clips, cued = kinds
    textures = Textures(TEXT_WIDTH)
    textures.fit(measure(torch.cat(clips)), torch.stack(cued).repeat_interleave(40, dim=0))
    return textures


def place(textures, texture):
    return int(torch.cosine_similarity(textures.kept[:80, :-1], texture[None, :-1]).argmax())


def test_each_section_draws_a_texture_that_suits_its_text_and_seeds_differ(textures, kinds):
    held, noisy = kinds[1]
    draws = [[place(textures, each) for each in textures.draw([held, noisy, held], seeded(n), None)] for n in range(20)]
    assert all(first < 40 <= second and first == third for first, second, third in draws)
    assert len({first for first, _, _ in draws}) > 5


def test_an_edit_draws_the_texture_of_the_audio_around_it(textures, kinds):
    clips, cued = kinds
    for kind in (0, 1):
        draws = [textures.draw([sum(cued) / 2], seeded(seed), clips[kind][0])[0] for seed in range(10)]
        assert {place(textures, each) // 40 for each in draws} == {kind}


def test_fine_tuning_keeps_the_scale_and_takes_the_new_clips(kinds):
    clips, cued = kinds
    textures = Textures(TEXT_WIDTH)
    textures.fit(measure(clips[0]), cued[0].expand(40, -1))
    before = textures.scaled(measure(clips[1]))
    textures.fit(measure(clips[1]), cued[1].expand(40, -1))
    torch.testing.assert_close(textures.kept[:40], before)


@settings(max_examples=25)
@given(st.integers(1, 600), st.sampled_from([8, 64, 100, 256]), st.sampled_from([-1, 0, 1, 10]))
def test_latents_of_any_codec_and_length_have_a_finite_texture(frames, channels, scale):
    measured = measure(scale * torch.rand(2, channels, frames, generator=seeded(frames)))
    assert measured.shape == (2, TEXTURE_WIDTH - 1)
    assert measured.isfinite().all()


def test_a_trained_model_is_saved_with_its_textures_and_plays_them(model, tmp_path):
    MusicPipeline.from_pretrained(model).save_pretrained(tmp_path)
    pipeline = MusicPipeline.from_pretrained(tmp_path)
    first, again = (pipeline("Rock", seed=0, duration=2).audios[0] for _ in range(2))
    pipeline.model.denoiser.textures.kept.zero_()
    assert (first == again).all()
    assert (first != pipeline("Rock", seed=0, duration=2).audios[0]).any()


@pytest.mark.parametrize("shape", [(24, 64), (64, 24)])
def test_muon_evens_out_a_gradient_and_keeps_its_directions(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=seeded(0)), full_matrices=False)
    evened = left.T @ orthogonalised((left * torch.logspace(0, -1.5, 24) @ right)[None])[0] @ right.T
    assert 0.6 < evened.diag().min() < evened.diag().max() < 1.3
    torch.testing.assert_close(evened, evened.diag().diag(), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("prompt", "key", "stress"),
    [("Am F C G", None, ON_CHORDS), ("Am F C G", "A minor", ON_KEY), ("House, 8A", None, ON_KEY)],
)
def test_a_key_is_pressed_only_if_it_was_asked_for(model, prompt, key, stress):
    condition = Condition(api.plan(prompt, key=key), torch.zeros(1, 32))
    assert load_model(model).denoiser.for_sampling(condition, seeded(0), None).stress == stress


def test_stress_lifts_a_seventh_and_adds_no_note():
    plain = frame_controls(api.plan("G7", bpm=120), 10, 1)
    lifted = stressed(plain, Stress(1, 1, 1, 1))
    assert (lifted - plain)[lifted != plain].tolist() == [pytest.approx(0.3)]
    assert not stressed(plain, ON_KEY)[plain == 0].any()


@pytest.mark.parametrize(("bpm", "most"), [(160, 1), (120, 1), (80, 2.99), (40, 3.38)])
def test_only_slow_beats_are_stressed_and_within_a_limit(bpm, most):
    plain = frame_controls(api.plan("C", bpm=bpm), 0, 100)
    scales = stressed(plain, Stress(1, 1, 1, 1))[plain > 0.1] / plain[plain > 0.1]
    assert (scales.min(), scales.max()) == pytest.approx((1, most), abs=0.02)

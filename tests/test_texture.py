import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from intempo.model.codecs.spectral import TONE_BANDS, SpectralCodec
from intempo.model.pipeline import MusicPipeline
from intempo.model.texture import Textures
from intempo.tasks.audio.decoding import read_audio
from tests.helpers import tone


@pytest.fixture(scope="module")
def clips(corpus):
    codec, audios = SpectralCodec(), map(read_audio, sorted((corpus / "audio").iterdir()))
    return [codec.encode(codec.prepared(*audio)[0][None])[0] for audio in audios]


@pytest.fixture(scope="module")
def textures(clips):
    return Textures.measured(clips)


def flicker(latents):
    return float(latents.diff().abs().mean())


def test_a_training_clip_is_left_as_it_is(clips, textures):
    torch.testing.assert_close(textures.impose(clips[3]), clips[3], atol=0.01, rtol=0.01)


def test_flicker_is_brought_back_to_that_of_the_training_clips(clips, textures):
    noisy = clips[0] * (0.3 * torch.randn(clips[0].shape, generator=torch.Generator().manual_seed(0))).exp()
    assert flicker(noisy) > 1.3 * max(map(flicker, clips)) > flicker(textures.impose(noisy))


def test_unheard_music_keeps_its_notes_and_its_crescendo(clips):
    piece = clips[0] * torch.linspace(0.2, 1, clips[0].shape[1]) ** 0.3
    filtered = Textures.measured(clips[1:]).impose(piece)
    rises = [float(each[:, -60:].mean() / each[:, :60].mean()) for each in (piece, filtered)]
    assert rises[1] == pytest.approx(rises[0], rel=0.1)
    peaks = torch.stack([each[:TONE_BANDS].pow(3).mean(dim=1).log().diff() for each in (piece, filtered)])
    assert peaks.corrcoef()[0, 1] > 0.99


@settings(max_examples=25)
@given(st.integers(1, 600), st.sampled_from([-1, 0, 1, 10]))
def test_any_piece_stays_finite_and_keeps_its_shape(textures, frames, scale):
    piece = scale * torch.rand(SpectralCodec.channels, frames, generator=torch.Generator().manual_seed(frames))
    filtered = textures.impose(piece)
    assert filtered.shape == piece.shape
    assert filtered.isfinite().all()


def test_a_trained_model_gives_its_textures_to_new_music_but_not_beside_kept_audio(model, tmp_path):
    pipeline = MusicPipeline.from_pretrained(model)
    pipeline.save_pretrained(tmp_path)
    assert MusicPipeline.from_pretrained(tmp_path).model.textures

    def pieces():
        requests = ({"duration": 2}, {"duration": 3, "audio": tone(440, 2, 16_000)})
        return [pipeline("Rock", seed=0, **each).audios[0] for each in requests]

    filtered = pieces()
    pipeline.model.textures = None
    assert [(one == other).all() for one, other in zip(filtered, pieces(), strict=True)] == [False, True]
    pipeline.save_pretrained(tmp_path)
    assert not MusicPipeline.from_pretrained(tmp_path).model.textures

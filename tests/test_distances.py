import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from intempo.data_contracts.errors import InputError
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.audio_models import loading, paper_networks
from intempo.tasks.evaluation.distances import frechet_distance, frechet_estimate, kl_divergence
from intempo.tasks.evaluation.results import percentage
from intempo.tasks.storage.files import sha256_of
from tests import miniatures
from tests.helpers import tone


@given(st.integers(2, 40), st.integers(1, 200), st.floats(1e-3, 1e3), st.integers(0, 2**32))
def test_frechet_is_zero_for_itself_and_never_negative_even_with_few_clips(clips, dimensions, scale, seed):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(clips, dimensions)) * scale
    assert frechet_distance(vectors, rng.permutation(vectors)) == 0
    assert frechet_distance(vectors, vectors + scale) == pytest.approx(dimensions * scale**2)


def test_frechet_is_the_textbook_formula():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(200, 5)) @ rng.normal(size=(5, 5)), rng.normal(1, 2, size=(150, 5))
    first, second = np.cov(a.T), np.cov(b.T)
    expected = np.square(a.mean(0) - b.mean(0)).sum() + np.trace(first + second - 2 * linalg.sqrtm(first @ second).real)
    assert frechet_distance(a, b) == pytest.approx(expected)


def test_kl():
    real, generated = np.log([[0.5, 0.5]]), np.log([[0.25, 0.75]]) + 3
    assert kl_divergence(real, generated) == pytest.approx(0.5 * np.log(2) + 0.5 * np.log(2 / 3))


def test_wilsons_interval():
    assert vars(percentage([100] * 8 + [0] * 2)) == pytest.approx(
        {"value": 80, "low": 49.02, "high": 94.33, "clips": 10, "model": None, "missing": None}, abs=0.01
    )


def test_fad_on_whispers_encoder_rises_with_noise(corpus):
    whisper, rng = loading.load_audio_model("openai/whisper-tiny", "embeddings", "cpu"), np.random.default_rng(0)
    clips = [read_audio(corpus / f"audio/starter-0000{number}.flac").at_rate(16_000) for number in range(4)]
    heard = [
        [whisper.listen(clip + rng.normal(0, level, len(clip)).astype(np.float32)) for clip in clips]
        for level in (0, 0.003, 0.03, 0.3)
    ]
    distances = [frechet_distance(np.concatenate(each), np.concatenate(heard[0])) for each in heard]
    assert 0 == distances[0] < distances[1] < distances[2] < distances[3]
    estimate = frechet_estimate(heard[2], heard[0], "whisper")
    assert 0 <= estimate.low < estimate.value < estimate.high


@pytest.mark.parametrize(
    ("name", "output", "shape"),
    [("panns", "embeddings", (1, 2048)), ("panns", "logits", (1, 527)), ("vggish", "embeddings", (11, 128))],
)
def test_the_papers_networks_load_from_their_checkpoints_and_hear_clips_whole(
    name, output, shape, tmp_path, monkeypatch
):
    monkeypatch.setenv("INTEMPO_CACHE", str(tmp_path))
    if name == "panns":
        weights = paper_networks.Cnn14().state_dict() | {"logmel_extractor.melW": torch.zeros(257, 64)}
        torch.save(
            {"model": weights, "sampler": np.arange(3)}, tmp_path / "panns.pth", _use_new_zipfile_serialization=False
        )
        with pytest.raises(InputError, match="cannot be read safely"):
            loading.load_audio_model(name, output, "cpu")
        monkeypatch.setitem(loading.PUBLISHED_SHA256, name, sha256_of(tmp_path / "panns.pth"))
    else:
        torch.save(paper_networks.Vggish().state_dict(), tmp_path / "vggish.pth")
    assert loading.load_audio_model(name, output, "cpu").listen(tone(440, 10.7, 16_000)).shape == shape
    (tmp_path / f"{name}.pth").unlink()


def test_a_model_with_no_trained_head_is_no_classifier():
    with pytest.raises(InputError, match="not a trained audio classifier"):
        loading.load_audio_model("openai/whisper-tiny", "logits", "cpu")


def test_clap_hears_a_clip_of_mustangos_length_once_and_always_alike(tmp_path):
    clap = loading.load_audio_model(str(miniatures.write_clap(tmp_path)), "embeddings", "cpu")
    noise = np.random.default_rng(0).normal(0, 0.1, int(10.24 * clap.rate)).astype(np.float32)
    heard = clap.listen(noise)
    assert len(heard) == 1
    np.testing.assert_array_equal(heard, clap.listen(noise))

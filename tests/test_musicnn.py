import json
import shutil
import subprocess
import sys
import zipfile
from hashlib import sha256

import numpy as np
import pytest

from intempo.data_contracts.samples import Audio
from intempo.data_contracts.sources import Span
from intempo.tasks.analysis.downloads import Wheel
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.audio_models import musicnn
from intempo.tasks.captioning.tags import describe_clip, standard_excerpt


def clip(shared, name):
    return read_audio(shared / f"data/gtzan/{name}.flac", Span(10, 20))


@pytest.mark.parametrize("model", ["MSD", "MTT"])
def test_tags_and_embeddings_equal_stock_musicnn(shared, model):
    expected = np.load(shared / "golden/musicnn/expected.npz")
    patches = musicnn.mel_patches(read_audio(shared / "golden/musicnn/input.wav").samples)
    probabilities, embeddings = musicnn.predict(patches, model)
    assert musicnn.TAGS[model] == list(expected[f"{model}_labels"])
    np.testing.assert_allclose(patches, expected["patches"], rtol=0, atol=1e-3)
    np.testing.assert_allclose(probabilities, expected[f"{model}_tags"], rtol=0, atol=1e-3)
    # Stock musicnn 0.1.0 returns the first patch's embedding for every patch.
    np.testing.assert_allclose(embeddings[0], expected[f"{model}_penultimate"][0], rtol=0, atol=1e-3)
    np.testing.assert_allclose(embeddings[1:], musicnn.predict(patches[1:], model).embeddings, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "genre", "instrument", "voice"),
    [
        ("classical.00000", "classical", "strings", "instrumental"),
        ("country.00003", "country", "guitar", "male vocals"),
        ("jazz.00012", "jazz", "piano", None),
    ],
)
def test_plain_cases_are_described(shared, name, genre, instrument, voice):
    description = describe_clip(clip(shared, name))
    assert (description["genres"], description["instruments"], description["voice"]) == ([genre], [instrument], voice)
    assert json.loads(json.dumps(description)) == description


def test_level_and_offset_change_no_tag(shared):
    audio = clip(shared, "pop.00000")
    description = describe_clip(audio)
    assert description["voice"] == "female vocals"
    assert describe_clip(Audio(audio.samples * 0.02 + 0.3, audio.rate)) == description
    assert [describe_clip(audio, decibels)["level"] for decibels in (-15, 0, 5)] == ["quiet", None, "loud"]


def test_a_long_clip_is_sampled_throughout_except_in_its_pauses():
    time = np.arange(musicnn.PATCH_SAMPLES, dtype=np.float32) / musicnn.SAMPLE_RATE
    tones = [np.sin(2 * np.pi * 100 * number * time) for number in range(1, 16)]
    excerpt = standard_excerpt(Audio(np.concatenate([*[0 * time] * 20, *tones]), musicnn.SAMPLE_RATE))
    peaks = np.abs(np.fft.rfft(excerpt.reshape(-1, len(time))[:, : musicnn.SAMPLE_RATE])).argmax(axis=1)
    assert list(peaks) == [200, 500, 800, 1100, 1400]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("samples", [[], [0.3] * 8000, [0.5, -0.5], [0] * 96_000 + [1], [1] + [0] * 96_000])
def test_clips_with_hardly_any_sound_get_a_description(samples):
    audio = Audio(np.array(samples, np.float32), 96_000)
    description = describe_clip(audio)
    assert description["level"] is None
    assert not (audio.is_silent and any(description.values()))


def test_tagging_imports_no_framework():
    code = "import sys, intempo.tasks.captioning.prose; sys.exit(bool({'torch', 'tensorflow'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_one_download_gives_every_file_and_mends_a_damaged_one(tmp_path, monkeypatch):
    files = {"one/.index": b"first", "two/.index": b"second"}
    (wheels := tmp_path / "wheels").mkdir()
    with zipfile.ZipFile(path := wheels / "weights-1-py3-none-any.whl", "w") as archive:
        archive.writestr("weights-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: weights\nVersion: 1\n")
        archive.writestr("weights-1.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        for name, content in files.items():
            archive.writestr(f"weights/{name}", content)
    hashes = {name: sha256(content).hexdigest() for name, content in files.items()}
    wheel = Wheel("weights==1", sha256(path.read_bytes()).hexdigest(), "weights", hashes)
    monkeypatch.setenv("INTEMPO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("INTEMPO_WHEELS", str(wheels))
    (wheel.folder() / "two/.index").write_bytes(b"damaged")
    wheel.folder()
    shutil.rmtree(wheels)
    assert {name: (wheel.folder() / name).read_bytes() for name in files} == files

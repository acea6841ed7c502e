import pytest
import torch
from hypothesis import settings

from intempo.app import api, midi_api
from intempo.tasks.analysis.downloads import BEATNET_WEIGHTS, CHORDINO_PLUGIN, MUSICNN_WEIGHTS
from tests import miniatures
from tests.browsing import browser, page  # noqa: F401
from tests.helpers import SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")

collect_ignore = [] if torch.cuda.is_available() else ["test_cuda.py"]


def pytest_collection_modifyitems(items):
    """Start the longest files first, so that no core waits for one at the end."""
    items.sort(key=lambda item: item.path.stem not in ("test_deployments", "test_training", "test_studio"))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real test data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Compose sixteen synthetic clips, one in each style."""
    folder = tmp_path_factory.mktemp("corpus")
    api.starter(folder, 16)
    return folder


@pytest.fixture(scope="session")
def dataset(corpus, tmp_path_factory):
    """Build the corpus once. Tests that change a dataset work on a copy."""
    out = tmp_path_factory.mktemp("dataset")
    api.build(corpus / "captions.csv", corpus / "audio", out, workers=2)
    return out


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    """Tests share the downloads of the user's cache, and leave nothing else in it."""
    scratch = tmp_path_factory.mktemp("cache")
    for download in (BEATNET_WEIGHTS, CHORDINO_PLUGIN, MUSICNN_WEIGHTS):
        (scratch / download.folder().name).symlink_to(download.folder())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INTEMPO_CACHE", str(scratch))
        yield


@pytest.fixture(scope="session")
def t5(tmp_path_factory):
    return miniatures.write_t5(tmp_path_factory.mktemp("t5"))


@pytest.fixture(scope="session")
def released_mustango(shared, t5, tmp_path_factory):
    return miniatures.write_released_mustango(tmp_path_factory.mktemp("mustango"), shared / "golden", t5)


@pytest.fixture(scope="session")
def small_settings(t5):
    denoiser = {"kind": "light", "width": 64, "hidden": 32, "dilations": [1, 2], "attention_every": 2}
    return {
        "denoiser": denoiser | {"window_frames": 256},
        "text_encoder": str(t5),
        **{"steps": 120, "batch_size": 4, "crop_frames": 48, "warmup_steps": 5, "checkpoint_every": 40},
        "precision": "no",
    }


@pytest.fixture(scope="session")
def model(dataset, small_settings, tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    api.train(dataset, out, **small_settings)
    return out


@pytest.fixture(scope="session")
def midi_dataset(corpus, tmp_path_factory):
    out, table = tmp_path_factory.mktemp("midi-dataset"), tmp_path_factory.mktemp("texts") / "texts.csv"
    table.write_text((corpus / "captions.csv").read_text().replace(".flac", ""))
    midi_api.build(corpus / "midi", out, texts=table)
    return out


@pytest.fixture(scope="session")
def midi_settings():
    sizes = {"width": 32, "layers": 1, "heads": 2, "context_events": 48}
    return sizes | {"embedding": "tfidf", "clusters": 3, "steps": 80, "warmup_steps": 5, "precision": "no"}


@pytest.fixture(scope="session")
def midi_model(midi_dataset, midi_settings, tmp_path_factory):
    out = tmp_path_factory.mktemp("midi-model")
    midi_api.train(midi_dataset, out, **midi_settings)
    return out

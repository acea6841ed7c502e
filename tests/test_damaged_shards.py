import re
import shutil

import pytest
from fastapi.testclient import TestClient

from intempo.app import api
from intempo.app.studio.browse import row_index_of
from intempo.app.studio.server import studio_app
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.evaluation import EvaluationSettings
from intempo.data_contracts.settings.parameters import StudioParameters
from intempo.model.midi.windows import Windows
from intempo.tasks.evaluation.cases import real_takes
from intempo.tasks.storage.datasets import load_manifest, open_midi_dataset


def truncate(shard):
    shard.write_bytes(shard.read_bytes()[:1000])


def overwrite_audio(shard):
    shard.write_bytes(shard.read_bytes().replace(b"fLaC", b"junk"))


@pytest.fixture
def copy(dataset, tmp_path):
    return shutil.copytree(dataset, tmp_path / "dataset")


@pytest.fixture(params=[truncate, overwrite_audio, lambda shard: shard.unlink()], ids=["cut", "overwritten", "gone"])
def spoil(request):
    def spoil(dataset):
        for shard in load_manifest(dataset).shard_paths(dataset):
            request.param(shard)

    return spoil


MESSAGE = r"data/\S+\.parquet is (damaged|missing); .*intempo verify"


def test_training_names_a_spoilt_shard(copy, spoil, small_settings, tmp_path, monkeypatch):
    monkeypatch.setenv("INTEMPO_CACHE", str(tmp_path / "cache"))  # a shard that was encoded before is not read
    spoil(copy)
    with pytest.raises(InputError, match=MESSAGE):
        api.train(copy, tmp_path / "model", **small_settings)


def test_export_and_evaluation_name_a_spoilt_shard(copy, spoil, tmp_path):
    spoil(copy)
    with pytest.raises(InputError, match=MESSAGE):
        api.export_musicbench(copy, tmp_path / "out", workers=1)
    with pytest.raises(InputError, match=MESSAGE):
        real_takes(copy, EvaluationSettings(), tmp_path / "clips")


def test_the_studio_names_a_shard_that_is_spoilt_while_it_runs(copy, spoil, tmp_path):
    workspace = Workspace(StudioParameters(out=str(tmp_path), dataset=str(copy)))
    assert len(row_index_of(workspace).rows)
    spoil(copy)
    response = TestClient(studio_app(workspace), "http://127.0.0.1").get("/")
    assert response.status_code == 400
    assert re.search(MESSAGE, response.text)


def test_midi_training_names_a_truncated_shard(midi_dataset, tmp_path):
    copy = shutil.copytree(midi_dataset, tmp_path / "dataset")
    for shard in (copy / "data").iterdir():
        truncate(shard)
    with pytest.raises(InputError, match=MESSAGE):
        Windows(open_midi_dataset(copy), tmp_path / "cache", ("train",))

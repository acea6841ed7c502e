"""`intempo push` through the real client. It reads its address on import, so each push is a process of its own."""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from huggingface_hub import DatasetCard, ModelCard

from intempo.app import api
from intempo.data_contracts.errors import InputError
from intempo.tasks.exchange.bundle import read_bundle
from intempo.tasks.exchange.local_paths import without_local_paths
from tests.helpers import run, write_table
from tests.mock_hub import READ_TOKEN, Repository, mock_hub


@pytest.fixture
def hub(tmp_path):
    with mock_hub(tmp_path / "hub-home") as hub:
        yield hub


def push(hub, *arguments, **variables):
    return run("push", *arguments, "--json", env=hub.environment | variables)


def pushed(hub, *arguments):
    result = push(hub, *arguments)
    assert result.returncode == 0, result.stderr
    summary = json.loads(result.stdout)
    return hub.repositories[summary["kind"], summary["repo_id"]]


def assert_refused(result, words):
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert words in result.stderr


def python(hub, code):
    result = subprocess.run([sys.executable, "-c", code], env=hub.environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def download(hub, repo_id, out):
    python(
        hub, f"import huggingface_hub as h; h.snapshot_download({repo_id!r}, repo_type='dataset', local_dir='{out}')"
    )
    return out


def contents(bundle):
    return {name: each if isinstance(each, bytes) else each.read_bytes() for name, each in bundle.files.items()}


def test_a_pushed_dataset_is_private_and_verifies_and_trains(hub, dataset, small_settings, tmp_path):
    repository = pushed(hub, dataset, "music")
    assert repository.private
    shards = {f"data/{path.name}" for path in (dataset / "data").iterdir()}
    assert repository.files.keys() == shards | {".gitattributes", "README.md", "manifest.json", "recordings.parquet"}
    assert DatasetCard(repository.files["README.md"].decode()).data.configs
    copy = download(hub, "me/music", tmp_path / "copy")
    assert api.verify(copy, variants=0, workers=1).faults == []
    api.train(copy, tmp_path / "model", **small_settings | {"steps": 2, "warmup_steps": 1})
    assert (tmp_path / "model/denoiser.safetensors").is_file()


def test_a_second_push_removes_only_what_the_first_left(hub, dataset, midi_dataset, tmp_path):
    repository = pushed(hub, dataset, "me/music")
    repository.files |= {"paper.pdf": b"mine", "data/extra.csv": b"mine"}
    pushed(hub, midi_dataset, "me/music")
    shards = {f"data/{path.name}" for path in (midi_dataset / "data").iterdir()}
    assert {name for name in repository.files if name.startswith("data/")} == shards | {"data/extra.csv"}
    assert "paper.pdf" in repository.files
    assert DatasetCard(repository.files["README.md"].decode()).data.configs
    assert api.verify(download(hub, "me/music", tmp_path / "copy"), workers=1).faults == []


def test_pushed_models_load_by_their_ids(hub, model, midi_model, tmp_path_factory):
    hub.repositories["model", "me/audio"] = Repository(True, {"intempo_model.json": b"", "predictors/old.json": b""})
    for folder, name in ((model, "me/audio"), (midi_model, "me/midi")):
        files = pushed(hub, folder, name).files
        assert not [name for name in files if name.startswith(("training", ".intempo", "predictors"))]
        assert not [name for name in files if str(tmp_path_factory.getbasetemp()).encode() in files[name]]
        card = ModelCard(files["README.md"].decode())
        assert f"--model {name}" in card.text
        assert "validation loss" in card.text
    python(
        hub,
        "from intempo.model import layout, stored; from intempo.model.midi.stored import load_midi_model;"
        "from intempo.tasks.recordings.lineage import trained_on;"
        "stored.load_model(layout.find_model('me/audio')); assert load_midi_model('me/midi').embedder;"
        "assert len(trained_on('me/audio')) > 1",
    )


def test_nothing_becomes_public_unasked(hub, midi_dataset):
    hub.repositories["dataset", "me/open"], hub.repositories["dataset", "me/shut"] = Repository(False), Repository(True)
    assert_refused(push(hub, midi_dataset, "me/open"), "exists and is public")
    assert not hub.blobs
    assert "manifest.json" in pushed(hub, midi_dataset, "me/open", "--public").files
    assert not pushed(hub, midi_dataset, "me/new", "--public").private
    assert "was private and stays so" in push(hub, midi_dataset, "me/shut", "--public").stderr


def test_a_repository_of_something_else_is_entered_only_when_asked(hub, midi_model):
    hub.repositories["model", "me/other"] = Repository(True, {"theirs.safetensors": b"theirs"})
    assert_refused(push(hub, midi_model, "me/other"), "holds theirs.safetensors")
    assert "theirs.safetensors" in pushed(hub, midi_model, "me/other", "--overwrite").files


def test_a_missing_or_refused_token_or_a_bad_id_is_named(hub, midi_dataset):
    assert_refused(push(hub, midi_dataset, "me/music", HF_TOKEN=""), "needs a Hugging Face token")
    assert not hub.requests
    for token in ("hf_expired", READ_TOKEN):
        assert_refused(push(hub, midi_dataset, "me/music", HF_TOKEN=token), "refused your token")
    assert_refused(push(hub, midi_dataset, "me/my/music"), "is not a repository's id")
    assert not hub.repositories


def test_a_bundle_names_no_local_folder_and_no_rejected_input(corpus, tmp_path):
    audio = shutil.copytree(corpus / "audio", tmp_path / "confidential/audio")
    rows = [(name, "A low quality tune.", "") for name in ("starter-00000.flac", audio / "confidential.wav")]
    table = write_table(tmp_path / "confidential/table.csv", rows, ("file", "caption", "confidential column"))
    api.build(table, audio, out := tmp_path / "out", workers=1)
    manifest = json.loads((out / "manifest.json").read_text())
    manifest["settings"]["llm"] = {"model": "writer", "base_url": "http://confidential/v1"}
    (out / "manifest.json").write_text(json.dumps(manifest))
    assert "confidential" in (out / "rejected.jsonl").read_text()

    files = contents(read_bundle(out, "me/music"))
    assert not [name for name in files if b"confidential" in files[name]]
    assert b"rejected.jsonl" not in files["README.md"]
    assert b'load_dataset("me/music")' in files["README.md"]
    assert "llm" not in json.loads(files["manifest.json"])["settings"]


def test_a_dataset_whose_ids_are_full_paths_is_not_pushed(midi_dataset, tmp_path):
    path = shutil.copytree(midi_dataset, tmp_path / "dataset") / "manifest.json"
    path.write_text(path.read_text().replace('"starter-', '"/home/me/starter-'))
    with pytest.raises(InputError, match="full paths, such as /home/me/starter-"):
        read_bundle(path.parent, "me/music")


def test_paths_lose_their_folders_and_hub_ids_stay(tmp_path, monkeypatch):
    (tmp_path / "runs/first").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    names = ["/home/me/t5/", "~/t5", "../t5", "s3://bucket/t5", "runs/first", "google/flan-t5-small", "auto", 3, None]
    assert without_local_paths({"a": names}) == {"a": ["t5"] * 4 + ["first", *names[5:]]}


def test_a_model_keeps_its_own_card_and_sheds_stray_files(model, tmp_path):
    copy = shutil.copytree(model, tmp_path / "model")
    strays = ["notes.txt", "waltz.wav.json", ".env", "text_encoder/.x.partial", "text_encoder/config.json.1f.bak"]
    for name in ("README.md", "LICENSE", *strays):
        (copy / name).write_text("mine")
    files = contents(read_bundle(copy, "me/model"))
    assert {name for name in files if files[name] == b"mine"} == {"README.md", "LICENSE"}


def test_what_is_damaged_or_unfinished_is_not_pushed(midi_dataset, tmp_path):
    next(shutil.copytree(midi_dataset, tmp_path / "dataset").glob("data/*")).write_bytes(b"cut")
    with pytest.raises(InputError, match="missing or damaged"):
        read_bundle(tmp_path / "dataset", "me/music")
    (tmp_path / "training").mkdir()
    with pytest.raises(InputError, match="training has not finished"):
        read_bundle(tmp_path, "me/music")


def test_released_datasets_and_models_can_be_pushed(tmp_path):
    with tarfile.open(Path(__file__).parent / "released/9de9fa6.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for name in ("dataset", "midi-dataset", "retraining/current", "midi-model"):
        bundle = read_bundle(tmp_path / name, "me/music")
        for file, content in contents(bundle).items():
            (path := tmp_path / "copies" / name / file).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        assert bundle.files["README.md"].startswith(b"---\n")
        assert bundle.kind == "model" or api.verify(tmp_path / "copies" / name, variants=0, workers=1).faults == []

"""What release 9de9fa6 wrote still opens, grows and keeps its test sets. released/remake.py made the files."""

import json
import shutil
import tarfile
from pathlib import Path

import mido
import pyarrow.parquet as pq
import pytest
import soundfile
import soxr
from safetensors.numpy import load_file

from intempo.app import api, midi_api
from intempo.data_contracts.features import Features
from intempo.tasks.evaluation.cases import Take
from intempo.tasks.evaluation.listening import ListeningTest
from intempo.tasks.storage.datasets import load_manifest
from tests.helpers import rows_of, write_table

SHORT_RUN = {"steps": 2, "batch_size": 2, "warmup_steps": 1, "validation_rows": 2, "precision": "no"}


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / "released/9de9fa6.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def sources_in(dataset, *subsets):
    return {row["source_id"] for row in rows_of(Path(dataset)) if row["subset"] in subsets}


def held_out_rows(dataset):
    """Return what a published score depends on: each held-out row's audio and the caption that it was given."""
    rows = (row for row in rows_of(Path(dataset)) if row["subset"] in ("test_a", "test_b", "validation"))
    return {(row["id"], row["subset"]): (row["audio"]["bytes"], row["original_caption"]) for row in rows}


def pieces_in(dataset, split):
    return set(pq.read_table(f"{dataset}/data", filters=[("subset", "=", split)])["piece"].to_pylist())


def add_sources(corpus, count):
    """Add new recordings to the music and its table."""
    with Path("captions.csv").open("a") as table:
        for path in sorted((corpus / "audio").iterdir())[:count]:
            shutil.copy(path, f"music/new-{path.name}")
            table.write(f"new-{path.name},A new piece\n")


@pytest.mark.parametrize("dataset", ["dataset", "uncaptioned", "midi-dataset", "retraining/dataset"])
def test_datasets_verify(dataset):
    assert api.verify(dataset, workers=1).faults == []


@pytest.mark.parametrize(("dataset", "captions"), [("dataset", "captions.csv"), ("uncaptioned", None)])
def test_a_dataset_grows_and_keeps_its_held_out_rows(dataset, captions, corpus):
    before, training = held_out_rows(dataset), sources_in(dataset, "train_a")
    add_sources(corpus, 2)
    settings = {name: value for name, value in load_manifest(Path(dataset)).settings.items() if value is not None}
    summary = api.build(captions, "music", dataset, workers=1, **settings)
    assert (summary.sources, summary.rejected) == (14, 0)
    kept = slice(2 if captions else 1)  # captions that intempo wrote are written anew, from each clip's tags
    assert {row: each[kept] for row, each in held_out_rows(dataset).items()} == {r: e[kept] for r, e in before.items()}
    assert sources_in(dataset, "train_a") > training
    assert api.verify(dataset, workers=1).faults == []


def test_a_rebuild_keeps_settings_that_are_not_given_again():
    before = held_out_rows("dataset")
    api.build("captions.csv", "music", "dataset", workers=1)
    manifest = load_manifest(Path("dataset"))
    assert (manifest.settings["seed"], manifest.settings["sample_rate"], manifest.rows["augmented"]) == (7, 8000, 0)
    assert held_out_rows("dataset") == before


def test_held_out_files_keep_their_split_when_renamed_and_converted():
    captions = {row["source_id"]: row["original_caption"] for row in rows_of(Path("dataset"))}
    splits = {subset: sources_in("dataset", subset) for subset in ("train_a", "validation", "test_a")}
    names = {name: name for name in captions}
    for number, name in enumerate(sorted(splits["test_a"] | splits["validation"])):
        names[name] = f"take-{number}.mp3"
        samples, rate = soundfile.read(Path("music", name))
        soundfile.write(Path("music", names[name]), soxr.resample(samples, rate, 22_050), 22_050)
        Path("music", name).unlink()
    write_table(Path("captions.csv"), [(names[name], caption) for name, caption in captions.items()])
    api.build("captions.csv", "music", "dataset", workers=1, seed=7, sample_rate=8000, augment=False)
    for subset, sources in splits.items():
        assert sources_in("dataset", subset) == {names[name] for name in sources}
    assert api.verify("dataset", workers=1).faults == []


def test_a_model_goes_on_from_its_checkpoint():
    settings = json.loads(Path("retrain.yaml").read_text())["train"]  # the model was trained with these too
    first = json.loads(Path("model/training/denoiser/log.jsonl").read_text().splitlines()[0])
    summary = api.train("dataset", "model", **settings | {"steps": 6})
    assert (summary.steps, summary.first_validation_loss) == (6, first["validation_loss"])


def test_a_model_is_fine_tuned_from_its_own_weights_and_evaluated():
    summary = api.train("dataset", "tuned", init_from="model", **SHORT_RUN)
    assert summary.steps == 2
    before, after = (load_file(f"{model}/denoiser.safetensors") for model in ("model", "tuned"))
    assert max(abs(after[name] - before[name]).max() for name in before) < 0.01
    evaluation = api.evaluate("tuned", "dataset", out="scores", control_only=True, workers=1)
    assert len(evaluation.systems[0].takes) == len(sources_in("dataset", "test_a")) == 3


def test_a_model_generates_again_from_a_saved_plan():
    saved = json.loads(Path("waltz.wav.json").read_text())
    (record,) = api.generate(saved["prompt"], "model", "again.wav", duration=saved["duration"], seed=saved["seed"])
    old, new = Features.from_record(saved), Features.from_record(record)
    assert (old.bpm, old.meter, old.progression) == (new.bpm, new.meter, new.progression)
    assert (old.bpm, len(old.beats), len(old.chords)) == (140, 10, 3)
    samples, rate = soundfile.read("again.wav")
    assert len(samples) == 4 * rate and samples.std() > 0.001


def test_a_midi_dataset_grows_and_keeps_its_held_out_pieces(corpus):
    before = {split: pieces_in("midi-dataset", split) for split in ("train", "validation", "test")}
    for path in sorted((corpus / "midi").iterdir())[:2]:
        shutil.copy(path, f"midi/new-{path.name}")
    midi_api.build("midi", "midi-dataset", texts="texts.csv", workers=1, seed=7)
    assert all(before.values())
    assert all(pieces_in("midi-dataset", split) >= pieces for split, pieces in before.items())
    assert api.verify("midi-dataset", workers=1).faults == []


def test_a_midi_model_is_fine_tuned_and_generates():
    assert midi_api.train("midi-dataset", "tuned", init_from="midi-model", **SHORT_RUN).steps == 2
    for model in ("midi-model", "tuned"):
        midi_api.generate("A piano", model, f"{model}.mid", duration=2, seed=1)
        assert any(message.type == "note_on" for message in mido.MidiFile(f"{model}.mid"))


def test_a_retraining_folder_runs_another_round(corpus):
    first, before = Path("retraining/current").resolve().name, held_out_rows("retraining/dataset")
    add_sources(corpus, 1)
    assert api.retrain(config="retrain.yaml", workers=1).outcome in ("promoted", "refused")
    (record,) = Path("retraining/models").glob("0002-*/record.json")
    assert json.loads(record.read_text())["parent"] == first
    assert held_out_rows("retraining/dataset") == before
    assert api.rollback("retraining", "1") == first


def test_ratings_still_count():
    takes = [Take(path.stem, "Music", path) for path in sorted(Path("music").iterdir())[:2]]
    results = ListeningTest({"ours": takes, "theirs": takes}, 2, Path("ratings.jsonl")).results("general")
    assert results["means"] == {("ours", "REL"): (6, 2), ("theirs", "REL"): (3, 2)}

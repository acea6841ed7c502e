import json
import shutil
from random import Random

import numpy as np
import pretty_midi
import pytest
import soundfile

from intempo.app import api, midi_api
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.recordings import RECORDINGS_NAME
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.storage.datasets import load_manifest, read_pieces
from tests.helpers import json_lines, rows_of, run, write_table

QUICK = {"augment": False, "sample_rate": 8000, "recipe": "paper"}


@pytest.fixture(scope="module")
def built(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(corpus / "audio", folder / "audio")
    shutil.copy(corpus / "captions.csv", folder)
    api.build(folder / "captions.csv", folder / "audio", folder / "dataset", seed=7, **QUICK)
    return folder


@pytest.fixture
def project(built, tmp_path):
    """A dataset that has moved together with its table and its audio."""
    return shutil.copytree(built, tmp_path / "project")


def test_no_recording_changes_sides_as_files_are_renamed_converted_padded_cut_removed_and_added(shared, tmp_path):
    rng, rate = Random(0), 22_050
    paths = sorted((shared / "data/gtzan").glob("*.flac"))[::3]
    songs = {path.stem: read_audio(path).at_rate(rate)[: 14 * rate] * 0.7 for path in paths}
    sides = {}
    for number in range(4):
        (audio := tmp_path / f"audio-{number}").mkdir()
        chosen = rng.sample(sorted(songs), 10) + rng.sample(sorted(songs), 2)  # so some are there twice
        for row, song in enumerate(chosen):
            samples, start = songs[song], rng.randrange(4 * rate)
            if song in sides and rng.random() < 0.4:
                samples = samples[start : start + 10 * rate]
            samples = np.pad(samples, (rng.choice((0, rng.randrange(3 * rate))), 0)) * rng.uniform(0.3, 1)
            soundfile.write(audio / f"{row}.{rng.choice(('wav', 'flac', 'mp3'))}", samples, rate)
        table = write_table(tmp_path / "t.csv", enumerate(chosen), ("id", "caption"))
        api.build(table, audio, tmp_path / "out", prune=True, **QUICK, validation_size=1, test_size=3)
        placed = {row["original_caption"]: row["subset"].partition("_")[0] for row in rows_of(tmp_path / "out")}
        assert placed.keys() == set(chosen)
        assert all(sides.setdefault(song, side) == side for song, side in placed.items())
        assert api.verify(tmp_path / "out", variants=0).ok if number == 3 else set(placed.values()) > {"train"}


def test_a_rebuild_keeps_the_table_and_settings_that_it_is_not_given(project):
    before, version = rows_of(project / "dataset"), load_manifest(project / "dataset").dataset_version
    assert run("build", "--audio", project / "audio", "--out", project / "dataset").returncode == 0
    assert (rows_of(project / "dataset"), load_manifest(project / "dataset").dataset_version) == (before, version)
    assert api.build(out=project / "dataset", rephrased_share=0.5).processed_clips == 0
    settings = load_manifest(project / "dataset").settings
    assert settings.items() >= (QUICK | {"seed": 7, "rephrased_share": 0.5}).items()

    write_table(project / "captions.csv", {(row["source_id"], "Me") for row in before}, ("file", "artist"))
    with pytest.raises(InputError, match="has no captions, and the dataset's would be replaced"):
        api.build(out=project / "dataset")
    (project / "captions.csv").unlink()
    with pytest.raises(InputError, match=r"captions\.csv, which is not there; say where it is with --captions"):
        api.build(audio=project / "audio", out=project / "dataset")


def test_a_missing_test_file_stops_a_rebuild_and_its_copy_later_takes_its_place(project):
    dataset = project / "dataset"
    name, other = load_manifest(dataset).membership["test"]
    samples, rate = read_audio(project / "audio" / name)
    (project / "audio" / name).unlink()
    before = rows_of(dataset)
    result = run("build", "--out", dataset)
    assert result.returncode == 2
    assert f"the held-out {name} (no file for" in result.stderr
    assert rows_of(dataset) == before

    assert run("build", "--out", dataset, "--prune").returncode == 0
    assert load_manifest(dataset).membership["test"] == [other]
    shutil.rmtree(dataset / ".intempo")
    soundfile.write(project / "audio/again.mp3", np.pad(samples, (rate // 2, 0)), rate)
    with (project / "captions.csv").open("a") as table:
        table.write("again.mp3,A new caption\n")
    api.build(out=dataset)
    assert load_manifest(dataset).membership["test"] == ["again.mp3", other]


def test_verify_hears_a_padded_copy_of_a_test_clip_in_training(project, tmp_path, monkeypatch):
    monkeypatch.setattr("intempo.flows.exchange.without_leaks", lambda rows, _: (rows, []))
    api.export_musicbench(project / "dataset", exported := tmp_path / "json")
    held_out, trained = (json_lines(exported / f"MusicBench_{name}.json")[0] for name in ("test_A", "train"))
    samples, rate = read_audio(exported / held_out["location"])
    soundfile.write(exported / trained["location"], np.pad(samples, (rate // 2, 0)), rate)
    api.import_musicbench(exported, tmp_path / "imported")
    (fault,) = api.verify(tmp_path / "imported").faults
    assert ", in train, is the same recording as starter-" in fault


def test_the_splits_survive_losing_either_the_manifest_or_the_list_of_recordings(project):
    dataset = project / "dataset"
    before = load_manifest(dataset).membership
    (dataset / "manifest.json").unlink()
    api.build(project / "captions.csv", project / "audio", dataset, seed=8, **QUICK)
    assert load_manifest(dataset).membership == before
    (dataset / RECORDINGS_NAME).write_bytes((dataset / RECORDINGS_NAME).read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{RECORDINGS_NAME} is damaged"):
        api.build(out=dataset)
    (dataset / RECORDINGS_NAME).unlink()
    api.build(out=dataset)
    assert load_manifest(dataset).membership == before


def test_an_evaluation_leaves_out_what_a_models_ancestor_trained_on(model, dataset, project, tmp_path):
    trained = set(load_manifest(dataset).membership["train"])
    api.starter(project / "more", 8, seed=5)
    others = [(f"more/audio/starter-0000{number}.flac", "Other music") for number in range(8)]
    table = write_table(tmp_path / "t.csv", others[:3])
    api.build(table, project, tmp_path / "other", **QUICK)
    api.train(tmp_path / "other", tmp_path / "child", init_from=model, steps=1, batch_size=1, crop_frames=16)

    table = write_table(
        tmp_path / "t.csv", [*others[3:], *((f"audio/{name}", "Heard") for name in sorted(trained)[:4])]
    )
    api.build(table, project, tmp_path / "mixed", **QUICK, test_size=8)
    test = load_manifest(tmp_path / "mixed").membership["test"]
    heard = [name for name in test if name.startswith("audio/")]
    evaluation = api.evaluate(tmp_path / "child", tmp_path / "mixed", out=tmp_path / "scores", control_only=True)
    assert evaluation.results["left_out"] == heard != []
    assert evaluation.results["clips"] == 8 - len(heard)
    assert f"{len(heard)} sources were left out" in evaluation.markdown


def test_midi_keeps_its_texts_and_splits_when_pieces_are_transposed_or_edited(corpus, tmp_path):
    midi, out = shutil.copytree(corpus / "midi", tmp_path / "midi"), tmp_path / "out"
    table = write_table(tmp_path / "t.csv", [(path.stem, f"Text {path.stem}") for path in midi.iterdir()])
    midi_api.build(midi, out, texts=table, seed=3)
    before = {piece["id"]: (piece["subset"], piece["text"]) for piece in read_pieces(out)}
    for number, name in enumerate(sorted(before)):
        piece = pretty_midi.PrettyMIDI(str(midi / name))
        del piece.instruments[0].notes[3]
        for note in (note for part in piece.instruments if not part.is_drum for note in part.notes):
            note.pitch += 2 * (number % 2)
        piece.write(str(midi / f"copy-{name}"))
    summary = midi_api.build(midi, out)
    after = {piece["id"]: (piece["subset"], piece["text"]) for piece in read_pieces(out)}
    assert before.items() <= after.items()
    assert all(before[name.removeprefix("copy-")][0] == "train" for name in after.keys() - before.keys())
    assert summary.rejected_by_reason == {"held_out_duplicate": 3}
    assert json.loads((out / "manifest.json").read_text())["settings"]["seed"] == 3
    assert api.verify(out).ok

    for path in midi.glob(f"*{next(name for name in before if before[name][0] == 'test')}"):
        path.unlink()
    with pytest.raises(InputError, match="--prune"):
        midi_api.build(midi, out)


def test_a_midi_evaluation_leaves_out_the_pieces_that_the_model_trained_on(midi_model, midi_dataset, corpus, tmp_path):
    trained = {piece["id"] for piece in read_pieces(midi_dataset) if piece["subset"] == "train"}
    midi_api.build(corpus / "midi", tmp_path / "other", seed=1)
    held_out = {piece["id"] for piece in read_pieces(tmp_path / "other") if piece["subset"] == "test"}
    assert held_out & trained
    result = midi_api.evaluate(midi_model, tmp_path / "other", out=tmp_path / "scores", prompts=1)
    assert set(result["left_out"]) == held_out & trained


def test_verify_finds_a_transposed_midi_copy_in_another_split(corpus, tmp_path, monkeypatch):
    (midi := tmp_path / "midi").mkdir()
    for semitones in (0, 2):
        piece = pretty_midi.PrettyMIDI(str(corpus / "midi/starter-00000.mid"))
        del piece.instruments[0].notes[semitones]
        for note in (note for part in piece.instruments if not part.is_drum for note in part.notes):
            note.pitch += semitones
        piece.write(str(midi / f"{semitones}.mid"))
    with monkeypatch.context() as patch:
        patch.setattr("intempo.tasks.midi.shards.matching_pairs", lambda *_: iter(()))
        midi_api.build(midi, tmp_path / "out")
    (fault,) = api.verify(tmp_path / "out").faults
    assert "in train, is the same recording as" in fault

    (tmp_path / "out" / RECORDINGS_NAME).unlink()  # as in format 1, whose next build mends the leak
    assert midi_api.build(midi, tmp_path / "out").rejected_by_reason == {"held_out_duplicate": 1}
    assert api.verify(tmp_path / "out").ok

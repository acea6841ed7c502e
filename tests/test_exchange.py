import json
import shutil
from functools import partial

import datasets
import numpy as np
import pytest
import soundfile

from intempo.app import api
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import ChordSpan, Features
from intempo.tasks.audio.decoding import decode
from intempo.tasks.exchange.musicbench_fields import from_fields, to_fields
from tests.edits import assert_refused, edit
from tests.helpers import json_lines, rows_of, tone, write_table


def test_export_then_import_gives_the_rows_back(dataset, tmp_path):
    before = {row["id"]: row for row in rows_of(dataset)}
    assert api.export_musicbench(dataset, tmp_path / "json") == len(before)
    train = str(tmp_path / "json/MusicBench_train.json")
    assert len(datasets.load_dataset("json", data_files=train, cache_dir=str(tmp_path / "cache"))["train"][0]) == 16
    api.import_musicbench(tmp_path / "json", tmp_path / "back")
    after = {row["id"]: row for row in rows_of(tmp_path / "back")}
    assert after.keys() == before.keys()
    for name, row in before.items():
        for column in ("source_id", "subset", "caption", "control_sentences", "bpm", "meter", "key", "beats"):
            assert after[name][column] == row[column]
        assert Features.from_record(after[name]).progression == Features.from_record(row).progression
        assert after[name]["augmentation"]["kind"] == row["augmentation"]["kind"]
        np.testing.assert_allclose(*(decode(each["audio"]["bytes"]).samples for each in (row, after[name])), atol=1e-4)


@pytest.mark.parametrize(
    "features", [Features(), Features(chords=(ChordSpan(1, 2, Chord.parse("C")), ChordSpan(4, 6, Chord.parse("G"))))]
)
def test_missing_labels_and_gaps_survive(features):
    assert from_fields(json.loads(json.dumps(to_fields(features, 10))), 10) == features


def test_importing_musicbenchs_own_rows(corpus, tmp_path):
    def row(location, caption, **changes):
        labels = {"beats": [[0.5, 1.0], [1.0, 2.0]], "bpm": None, "chords": ["N", "Gbm"], "chords_time": [0.4, 2.0]}
        return (
            {"dataset": "x", "location": location, "main_caption": caption, "key": ["F#", "minor"]} | labels | changes
        )

    for name in ("data/-a_1.wav", "data_aug2/-a_1_1.wav"):
        (tmp_path / name).parent.mkdir()
        shutil.copy(corpus / "audio/starter-00000.flac", tmp_path / name)
    records = [row("data/-a_1.wav", caption) for caption in "ABC"]
    records += [row("data_aug2/-a_1_1.wav", "Up", key=["G#", "minor"]), row("data/gone.wav", "Gone")]
    records += [row("data_aug2/-a_1_1.wav", "Odd", chords=["N", "H"])]
    (tmp_path / "MusicBench_train.json").write_text("\n".join(map(json.dumps, records)))

    api.import_musicbench(tmp_path, tmp_path / "out")

    rows = rows_of(tmp_path / "out")
    assert [(row["source_id"], row["subset"], row["caption"]) for row in rows] == [
        ("-a_1", subset, caption)
        for subset, caption in zip(("train_a", "train_b", "train_c", "augmented"), [*"ABC", "Up"], strict=True)
    ]
    assert rows[0]["chords"] == [{"start": 2.0, "end": 10.0, "label": "Gbm"}]
    assert rows[3]["augmentation"] == {"kind": "pitch", "amount": 2}
    assert [each["reason"] for each in json_lines(tmp_path / "out/rejected.jsonl")] == ["missing", "bad_labels"]


def test_exporting_overwrites_nothing(dataset, tmp_path):
    (tmp_path / "MusicBench_train.json").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        api.export_musicbench(dataset, tmp_path)


def write_musicbench(folder, corpus, **locations):
    """Write a table for each split, of files that hold a starter clip: a location and that clip's number."""
    for split, files in locations.items():
        for location, number in files.items():
            (folder / location).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(corpus / f"audio/starter-0000{number}.flac", folder / location)
        lines = (json.dumps({"location": location, "main_caption": "Music."}) for location in files)
        (folder / f"MusicBench_{split}.json").write_text("\n".join(lines))


def test_an_import_keeps_the_audios_rate_and_then_the_datasets(corpus, tmp_path, capsys):
    def imported_rates(**options):
        api.import_musicbench(tmp_path, tmp_path / "out", workers=1, **options)
        return {decode(row["audio"]["bytes"]).rate for row in rows_of(tmp_path / "out")}

    write_musicbench(tmp_path, corpus, train={"data/a.wav": 0, "data/b.wav": 1})
    soundfile.write(tmp_path / "data/b.wav", tone(440, 3, 16_000), 16_000)
    assert imported_rates() == {44_100}
    assert "44,100 Hz: 1 at 16,000 Hz" in capsys.readouterr().err
    assert imported_rates(sample_rate=22_050) == imported_rates() == {22_050}


def test_an_import_keeps_each_source_in_one_split(corpus, tmp_path, capsys):
    train = {"data/a.wav": 0, "data_aug2/b_1.wav": 1, "data/copy.wav": 2, "data_aug2/copy_1.wav": 3, "data/d.wav": 4}
    test = {"data/b.wav": 5, "data/c.wav": 2}
    write_musicbench(
        tmp_path, corpus, train=train, validation={"data/c.wav": 2, "data/d.wav": 4}, test_A=test, test_B=test
    )
    samples, rate = soundfile.read(tmp_path / "data/copy.wav")
    soundfile.write(tmp_path / "data/copy.wav", np.r_[np.zeros(rate // 2), samples], rate, format="MP3")
    manifest = api.import_musicbench(tmp_path, tmp_path / "out", workers=1)
    assert manifest.membership == {"train": ["a"], "validation": ["d"], "test": ["b", "c"]}
    assert manifest.rows["test_a"] == manifest.rows["test_b"] == 2
    assert [each["reason"] for each in json_lines(tmp_path / "out/rejected.jsonl")] == ["held_out_duplicate"] * 5
    assert "Left out 5 rows" in capsys.readouterr().err

    write_musicbench(tmp_path, corpus, validation={"data/a.wav": 0})
    api.import_musicbench(tmp_path, tmp_path / "out", workers=1)
    assert "2 sources, such as d, have changed split" in capsys.readouterr().err


def test_edits_to_an_import_and_an_export_are_replaced_only_when_asked(corpus, tmp_path, capsys):
    write_musicbench(tmp_path, corpus, train={"data/a.wav": 0})
    dataset, export = tmp_path / "dataset", tmp_path / "export"
    reimport = partial(api.import_musicbench, tmp_path, dataset, workers=1)
    reexport = partial(api.export_musicbench, dataset, export, workers=1)
    reimport()
    card = edit(dataset / "README.md")
    reimport()
    assert (dataset / "README.md").read_bytes() == card
    assert "Kept your edited" in capsys.readouterr().err
    reexport()
    for command, path in ((reimport, dataset / "rejected.jsonl"), (reexport, next(export.glob("data/*.wav")))):
        mine = edit(path)
        assert_refused(tmp_path, path.name, command)
        command(overwrite=True)
        assert path.read_bytes() == mine[:-1]
    assert (dataset / "README.md").read_bytes() == card[:-1]


def test_verify_fails_an_import_whose_caption_contradicts_its_row(corpus, tmp_path):
    write_musicbench(tmp_path, corpus, train={"data/a.wav": 0})
    for caption, found in (("A tune in A minor.", 0), ("A tune in a major key.", 1)):
        row = {"location": "data/a.wav", "main_caption": caption, "key": ["A", "minor"]}
        (tmp_path / "MusicBench_train.json").write_text(json.dumps(row))
        api.import_musicbench(tmp_path, tmp_path / "out", workers=1)
        verdict = api.verify(tmp_path / "out", workers=1)
        assert (verdict.ok, verdict.contradicted_rows) == (not found, found)
    assert "a@0/train_a: the caption says a major key, but the key is A minor" in str(verdict)


def test_verify_only_reports_contradictions_under_the_papers_recipe(corpus, tmp_path):
    table = write_table(tmp_path / "table.csv", [("starter-00000.flac", "A low quality tune at 333 BPM.")])
    api.build(table, corpus / "audio", tmp_path / "out", recipe="paper", workers=1)
    verdict = api.verify(tmp_path / "out", variants=0, workers=1)
    assert (verdict.ok, verdict.contradicted_rows) == (True, verdict.rows)
    assert "the caption says 333 BPM" in str(verdict)

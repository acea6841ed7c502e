import json
import shutil

import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from intempo.app import api
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.prompts.contradictions import contradictions
from intempo.tasks.inputs.corrections import Correction, by_source, read_corrections, write_corrections
from intempo.tasks.recordings.ledger import read_editions
from tests import strategies
from tests.helpers import json_lines, rows_of, write_table


def signatures_of(dataset):
    return {name: each.signature for each in read_editions(dataset / "recordings.parquet") for name in each.sources}


def test_corrections_reach_every_variant_and_caption_and_survive_rebuilds(corpus, dataset, tmp_path):
    out = shutil.copytree(dataset, tmp_path / "dataset")
    table = (corpus / "captions.csv").read_bytes()
    before = next(row for row in rows_of(out) if row["variant"] == 7 and row["bpm"])
    name, held_out = before["source_id"], json.loads((out / "manifest.json").read_text())["membership"]["test"][0]
    signatures, key = signatures_of(out), Key.parse("F# minor")
    caption = "A slow air for a shawm, at 200 BPM in C major."
    corrections = [
        Correction(name, 61, 3, key, caption, signature=signatures[name]),
        Correction(held_out, leave_out=True, signature=signatures[held_out]),
        Correction("gone.flac", bpm=90),
    ]
    write_corrections(out, corrections)

    summary = api.build(corpus / "captions.csv", corpus / "audio", out, workers=1)
    assert summary.processed_clips == 1
    assert "corrections.jsonl corrected 2 of the sources (tempo 1, metre 1, key 1, caption 1, left out 1)" in str(
        summary
    )
    assert "The correction of gone.flac was not used" in str(summary)
    assert f"{held_out} has left the test split" in str(summary)
    assert [(each["source_id"], each["reason"]) for each in json_lines(out / "rejected.jsonl")] == [
        (held_out, "left_out")
    ]
    rows = [row for row in rows_of(out) if row["source_id"] == name]
    assert len(rows) == 14
    for row in rows:
        kind, amount = row["augmentation"].values()
        assert row["bpm"] == pytest.approx(61 * (amount if kind == "tempo" else 1))
        assert (row["meter"], row["key"]) == (3, str(key.transposed(int(amount) if kind == "pitch" else 0)))
        assert [row["label_sources"][label] for label in ("bpm", "meter", "key")] == ["correction"] * 3
        assert "shawm" in row["caption"]
        assert not contradictions(row["caption"], Features.from_record(row))

    assert api.build(out=out, workers=1).processed_clips == 0
    assert read_corrections(out) == corrections
    assert (corpus / "captions.csv").read_bytes() == table
    write_corrections(out, [])
    api.build(out=out, workers=1)
    assert before in rows_of(out)
    assert held_out in json.loads((out / "manifest.json").read_text())["membership"]["test"]


def test_a_correction_stays_with_its_recording_when_ids_and_formats_change(corpus, tmp_path):
    def build(files):
        table = write_table(
            tmp_path / "t.csv", [(n, file, file) for n, file in enumerate(files)], ("id", "file", "text")
        )
        return api.build(table, music, out, augment=False, workers=1)

    music, out = tmp_path / "music", tmp_path / "dataset"
    music.mkdir()
    for number, name in enumerate("ab"):
        shutil.copy(corpus / f"audio/starter-0000{number}.flac", music / f"{name}.flac")
    build(["a.flac", "b.flac"])
    write_corrections(out, [Correction("0", bpm=77, signature=signatures_of(out)["0"])])
    soundfile.write(music / "a.mp3", *soundfile.read(music / "a.flac"))
    assert "The correction of 0 went to 1" in str(build(["b.flac", "a.mp3"]))
    assert {row["original_caption"] for row in rows_of(out) if row["bpm"] == 77} == {"a.mp3"}


def test_a_corrected_caption_is_not_taken_for_one_that_the_table_has_lost(corpus, tmp_path):
    table = write_table(tmp_path / "t.csv", [("starter-00000", "Someone")], ("file", "artist"))
    api.build(table, corpus / "audio", out := tmp_path / "dataset", recipe="paper", augment=False, workers=1)
    write_corrections(out, [Correction("starter-00000", bpm=77, caption="A jig.")])
    for dry_run in (True, False, False):
        summary = api.build(out=out, workers=1, dry_run=dry_run)
        assert "The corrected labels of starter-00000 were not used" in str(summary)
    assert {row["original_caption"] for row in rows_of(out)} == {"A jig."}


@pytest.mark.parametrize(
    ("signatures", "meant"),
    [
        ({"a": "1", "twin": "1", "excerpt": "2"}, "a"),
        ({"renamed": "1", "twin": "1", "excerpt": "2"}, "renamed"),
        ({"excerpt": "1", "a": "2"}, "excerpt"),
        ({"a": "converted", "twin": "1"}, "a"),
        ({"twin": "1", "excerpt": "2"}, None),
        ({"a": "other music"}, None),
        ({"b": "1", "c": "1"}, None),
    ],
)
def test_a_correction_never_falls_to_a_source_that_was_not_meant(signatures, meant):
    correction = Correction("a", leave_out=True, signature="1", others=(("twin", "1"), ("excerpt", "2")))
    found = by_source([correction], signatures, dict.fromkeys(("1", "2", "converted"), "1"))
    assert found == ({meant: correction} if meant else {})


@given(st.text(min_size=1), st.integers(40, 800), st.integers(2, 12), strategies.keys, st.booleans())
def test_a_correction_survives_being_written(name, half_beats, meter, key, leave_out):
    correction = Correction(name, half_beats / 2, meter, key, "=1+1 Ünïcode", leave_out, "1", (("b", "2"),))
    assert Correction.from_record(json.loads(json.dumps(correction.to_record()))) == correction


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"source_id": "a", "tempo": 90}', "row 1: 'tempo' is not one of source_id, bpm"),
        ('{"source_id": "a", "key": "H"}', "row 1: 'H' is not a key"),
        ('{"source_id": "a", "bpm": 0}', "row 1: 0 is not a tempo"),
        ('{"source_id": "a", "leave_out": "no"}', "must be true or false"),
        ('{"bpm": 90}', "needs a source_id"),
        ('{"source_id": "a", "bpm', "line 1: not valid JSON"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, line, message):
    (tmp_path / "corrections.jsonl").write_text(line)
    with pytest.raises(InputError, match=message):
        read_corrections(tmp_path)

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from intempo.app import api, midi_api
from intempo.app.cli import cli
from intempo.data_contracts.errors import InputError
from intempo.tasks.storage.outputs import CHECKSUMS_NAME, FolderOutputs, PieceOutputs
from tests.edits import assert_refused, contents, edit
from tests.helpers import write_table

RECORD = {"path": "a", "prompt": "Rock", "model": "m", "seed": 0}


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(["write", "edit", "lose record"]), st.sampled_from("ab")), max_size=8))
def test_no_run_loses_an_edit_and_only_an_edit_stops_one(steps):
    with TemporaryDirectory() as name:
        folder, edits = Path(name), {}
        for number, (step, file) in enumerate(steps):
            if step == "edit":
                edits[file] = f"mine {number}".encode()
                (folder / file).write_bytes(edits[file])
            elif step == "lose record":
                (folder / CHECKSUMS_NAME).unlink(missing_ok=True)
            else:
                try:
                    FolderOutputs(folder).write({file: f"ours {number}"})
                    assert (folder / file).read_text() == f"ours {number}"
                except InputError:
                    assert (folder / file).read_bytes() == edits[file]
            assert set(edits.values()) <= set(contents(folder).values())


def test_a_file_with_no_checksum_is_backed_up_only_if_it_would_change(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("old")
    (backup,) = FolderOutputs(tmp_path).write({"a": "old", "b": "new"}).backups
    assert backup.startswith("b.")
    assert (tmp_path / backup).read_text() == "old"
    assert not FolderOutputs(tmp_path).write({"a": "newer", "b": "newer"}).backups


def test_an_interrupted_write_is_not_taken_for_an_edit(tmp_path):
    FolderOutputs(tmp_path).write({"a": "1", "b": "1"})
    with pytest.raises(FileNotFoundError):
        FolderOutputs(tmp_path).write({"a": "2", "b": tmp_path / "gone"})
    FolderOutputs(tmp_path).write({"a": "2", "b": "2"})
    assert (tmp_path / "b").read_text() == "2"


@pytest.mark.parametrize("name", ["a.mid", "a.mid.json", "a.ogg"])
def test_each_file_of_a_piece_is_guarded(name, tmp_path):
    def write(seed, overwrite=False):
        piece = PieceOutputs(tmp_path / "a.mid", tmp_path / "a.ogg", overwrite)
        assert not piece.write(RECORD | {"seed": seed}, bytes([seed]), bytes([seed]))[1].backups

    (tmp_path / name).write_text('{"mine": 1}')
    assert_refused(tmp_path, f"{name} exists,", lambda: write(1))
    write(1, overwrite=True)
    write(2)
    edit(tmp_path / name)
    assert_refused(tmp_path, f"{name} has been edited", lambda: write(3))
    assert {path.name for path in tmp_path.iterdir()} == {"a.mid", "a.mid.json", "a.ogg"}


def test_pieces_can_be_rendered_to_one_file_in_turn(tmp_path):
    for name in "aba":
        PieceOutputs(tmp_path / f"{name}.mid", tmp_path / "preview.ogg").write(RECORD, b"notes", name.encode())
    assert (tmp_path / "preview.ogg").read_text() == "a"


def test_a_piece_from_before_checksums_is_backed_up(tmp_path):
    (tmp_path / "a.mid").write_text("old")
    (tmp_path / "a.mid.json").write_text(json.dumps(RECORD | {"audio": None}))
    (tmp_path / "mix.wav").write_text("mine")
    assert_refused(tmp_path, "mix.wav", PieceOutputs(tmp_path / "a.mid", tmp_path / "mix.wav").check)
    _, written = PieceOutputs(tmp_path / "a.mid").write(RECORD, b"new")
    assert (tmp_path / written.backups[0]).read_text() == "old"


@pytest.mark.parametrize(
    ("mine", "command"),
    [
        ("take-2.wav", lambda out: api.generate("Rock", "no-model", out / "take.wav", count=2)),
        ("mix.wav", lambda out: midi_api.generate("Piano", "no-model", out / "a.mid", render=out / "mix.wav")),
        ("samples/ballad.wav", lambda out: api.demo(out, clips=1)),
        ("samples/melody.ogg", lambda out: midi_api.demo(out, pieces=1)),
        ("report", lambda out: api.demo(out, clips=1)),
    ],
)
def test_commands_refuse_before_any_work(mine, command, tmp_path):
    path = tmp_path / ("report/notes.txt" if mine == "report" else mine)
    path.parent.mkdir(exist_ok=True)
    path.write_text("mine")
    assert_refused(tmp_path, mine, lambda: command(tmp_path))


@pytest.mark.parametrize("is_midi", [False, True])
def test_generate_overwrites_when_told_and_then_reruns_in_a_copy(is_midi, request, tmp_path):
    model = request.getfixturevalue("midi_model" if is_midi else "model")
    command, name = (["midi", "generate"], "a.mid") if is_midi else (["generate", "--steps", "1"], "a.wav")

    def generate(out, *options):
        arguments = [*command, "Piano", "--model", model, "--duration", "2", "--json", "--out", out / name, *options]
        result = CliRunner().invoke(cli, [*map(str, arguments)], catch_exceptions=False)
        assert json.loads(result.stdout) == json.loads((out / f"{name}.json").read_text())

    (tmp_path / "here").mkdir()
    (tmp_path / "here" / name).write_text("mine")
    generate(tmp_path / "here", "--overwrite")
    generate(shutil.copytree(tmp_path / "here", tmp_path / "there"))
    assert {path.name for path in (tmp_path / "there").iterdir()} == {name, f"{name}.json"}


def test_an_edited_evaluation_report_is_kept(corpus, tmp_path):
    prompts, out = write_table(tmp_path / "prompts.csv", [("starter-00000.flac", "120 BPM")]), tmp_path / "out"

    def evaluate(**options):
        api.evaluate(generated=corpus / "audio", prompts=prompts, out=out, control_only=True, workers=1, **options)

    evaluate()
    mine = edit(out / "report.html")
    assert_refused(out, "report.html", evaluate)
    evaluate(overwrite=True)
    assert (out / "report.html").read_bytes() != mine


def test_an_edited_card_outlives_a_rebuild_without_the_working_files(corpus, dataset, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "copy", ignore=shutil.ignore_patterns(".intempo"))
    mine = edit(copy / "README.md")
    api.build(corpus / "captions.csv", corpus / "audio", copy, workers=1)
    assert (copy / "README.md").read_bytes() == mine
    assert not list(copy.glob("*.bak"))

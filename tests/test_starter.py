import shutil
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intempo.app import api
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.prompts.stated import Stated, read_controls
from intempo.tasks.arranging.styles import STYLES
from intempo.tasks.musicbench.filter import is_low_quality
from intempo.tasks.starter.compose import compose
from intempo.tasks.starter.describe import describe
from intempo.tasks.starter.record import FLAWS
from tests import strategies
from tests.edits import assert_refused, edit
from tests.helpers import json_lines


@given(st.sampled_from(STYLES), strategies.keys, st.sampled_from([None, *FLAWS]), st.integers())
def test_a_piece_plays_its_chords_and_its_caption_is_true(style, key, flaw, seed):
    piece = compose(style, key, 10, Random(seed))
    for note in piece.parts[1][1]:
        assert note.pitch % 12 in piece.chords[int(note.start)].pitch_classes
    caption = describe(piece, flaw, Random(seed))
    assert all(instrument.name in caption.lower() for instrument, _ in piece.parts if instrument)
    assert is_low_quality(caption, "default") == bool(flaw)
    assert read_controls(caption) == Stated()


def test_the_extractors_hear_the_true_labels(corpus):
    truths = json_lines(corpus / "labels.jsonl")
    heard = api.analyze(corpus / "audio" / truth["file"] for truth in truths)
    heard = [each["estimates"] for each in heard]
    pairs = [tuple(map(Features.from_record, pair)) for pair in zip(truths, heard, strict=True)]
    assert sum(abs(estimate.bpm / truth.bpm - 1) < 0.02 for truth, estimate in pairs) >= 10
    assert sum(estimate.key == truth.key for truth, estimate in pairs) >= 9


def test_a_seed_gives_the_same_clips_at_any_size(corpus, tmp_path):
    api.starter(tmp_path, 2, workers=1)
    assert json_lines(tmp_path / "labels.jsonl") == json_lines(corpus / "labels.jsonl")[:2]
    assert (tmp_path / "audio/starter-00001.flac").read_bytes() == (corpus / "audio/starter-00001.flac").read_bytes()


def test_another_folder_is_left_alone(tmp_path):
    (tmp_path / "captions.csv").write_text("mine")
    with pytest.raises(InputError, match="not a starter corpus"):
        api.starter(tmp_path, 1)


def test_a_rerun_keeps_edits_and_a_change_asks_first(tmp_path, capsys):
    api.starter(tmp_path, 1, workers=1)
    table, clip = tmp_path / "captions.csv", tmp_path / "audio/starter-00000.flac"
    mine = edit(clip)
    assert_refused(tmp_path, clip.name, lambda: api.starter(tmp_path, 1, seed=1))
    my_table = edit(table)
    api.starter(tmp_path, 1)
    assert (table.read_bytes(), clip.read_bytes()) == (my_table, mine)
    assert "Kept your edited" in capsys.readouterr().err
    assert_refused(tmp_path, table.name, lambda: api.starter(tmp_path, 2))
    api.starter(tmp_path, 1, workers=1, overwrite=True)
    assert (table.read_bytes(), clip.read_bytes()) == (my_table[:-1], mine[:-1])


def test_another_seed_replaces_unedited_clips(corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "copy")
    api.starter(copy, 1, seed=1, workers=1)
    assert (copy / "audio/starter-00000.flac").read_bytes() != (corpus / "audio/starter-00000.flac").read_bytes()
    assert len(json_lines(copy / "labels.jsonl")) == 1
    assert not list(copy.rglob("*.bak"))

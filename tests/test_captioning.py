import numpy as np
import pytest
import soundfile

from intempo.app import api
from intempo.data_contracts.prompts.stated import Stated, read_controls
from intempo.tasks.audio.decoding import read_audio
from tests import miniatures
from tests.edits import assert_refused, edit
from tests.helpers import json_lines, rows_of
from tests.test_rephrase import llm, mock_server


@pytest.fixture
def music(corpus, tmp_path):
    folder = tmp_path / "music"
    folder.mkdir()
    clips = [read_audio(corpus / f"audio/starter-0000{number}.flac").samples for number in range(3)]
    with soundfile.SoundFile(folder / "long.flac", "w", 44_100, 1) as file:
        file.genre = "Sea Shanty"
        file.write(np.concatenate(clips[:2]))
    soundfile.write(folder / "short.wav", clips[2], 44_100)
    (folder / "junk.mp3").write_text("junk")
    return folder


def test_real_recordings_become_a_captioned_set(shared, tmp_path):
    summary = api.caption(shared / "data/recordings", tmp_path)
    assert (summary["clips"], summary["rejected"]) == (7, 1)
    none, every, mix = (json_lines(tmp_path / f"prompts_{version}.jsonl") for version in ("none", "all", "mix"))
    for plain, full, some in zip(none, every, mix, strict=True):
        assert read_audio(tmp_path / "audio" / plain["file"]).duration <= 10
        assert read_controls(plain["prompt"]) == Stated()
        assert str(read_controls(full["prompt"]).key) == str(full["key"])
        assert len(plain["prompt"]) <= len(some["prompt"]) <= len(full["prompt"])


def test_a_bare_folder_builds_with_its_file_tags(music, tmp_path):
    summary = api.build(audio=music, out=tmp_path / "out", augment=False, cut_on_bars=False)
    assert (summary.sources, summary.rejected_by_reason, summary.rows["train_a"]) == (2, {"unreadable": 1}, 3)
    captions = {row["source_id"]: row["original_caption"] for row in rows_of(tmp_path / "out")}
    assert "sea shanty" in captions["long.flac"]
    assert api.build(audio=music, out=tmp_path / "out", augment=False).processed_clips == 0


def test_earlier_output_inside_the_folder_is_not_taken_for_music(music):
    assert [api.caption(music, music / name)["clips"] for name in ("first", "second")] == [2, 2]


def test_a_language_model_writes_from_the_tags_and_may_invent_no_control(music, tmp_path):
    def answer(prompt, _):
        return "Sailors sing." if "sea shanty" in prompt else "A tune at 99 BPM."

    with mock_server(answer) as server:
        api.caption(music, tmp_path / "out", tagger=str(miniatures.write_ast(tmp_path / "ast")), llm=llm(server))
    long, short = json_lines(tmp_path / "out/prompts_none.jsonl")
    assert (long["prompt"], long["writer"], short["writer"]) == ("Sailors sing.", "llm", "rules")
    assert all("banjo" in prompt or "choir" in prompt for prompt in server.prompts)


def test_edited_prompts_and_excerpts_are_replaced_only_when_asked(music, tmp_path):
    out = tmp_path / "out"
    api.caption(music, out, workers=1)
    for path in (out / "prompts_mix.jsonl", next(out.glob("audio/*.flac"))):
        mine = edit(path)
        assert_refused(out, path.name, lambda: api.caption(music, out))
        api.caption(music, out, overwrite=True)
        assert path.read_bytes() == mine[:-1]
    api.caption(music, out)
    assert not list(out.rglob("*.bak"))

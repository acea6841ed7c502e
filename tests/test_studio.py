import re

import httpx
import numpy as np
import psutil
import pytest
import soundfile
from playwright.sync_api import expect

from intempo.tasks.scores.reading import read_midi
from tests.browsing import downloaded, press, running, seconds_of_audio


@pytest.fixture(scope="module")
def studio(tmp_path_factory, dataset, model, midi_model):
    """With no options, in a folder laid out as the demos leave it."""
    folder = tmp_path_factory.mktemp("studio")
    for place, target in {"demo/dataset": dataset, "demo/model": model, "midi-demo/model": midi_model}.items():
        (folder / "intempo-out" / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / "intempo-out" / place).symlink_to(target)
    with running(folder) as studio:
        yield studio


def test_making_music(studio, page, tmp_path):
    page.goto(f"{studio.address}/make")
    page.get_by_label("Prompt").fill("A waltz at 140 BPM. Am F C G")
    expect(page.get_by_label("Chords")).to_have_value("Am F C G")
    expect(page.get_by_label("Beats in a bar")).to_have_value("3")

    page.get_by_label("Key").fill("H")
    expect(page.get_by_role("alert")).to_contain_text("'H' is not a key")
    page.get_by_label("Key").fill("")
    page.get_by_label("BPM").fill("96")
    page.get_by_label("Length").fill("6")
    press(page, "Generate")
    expect(page.locator("#heard tr", has_text="Tempo").locator("td").first).to_have_text("96")
    first = soundfile.read(downloaded(page, "Download", tmp_path / "first.wav"))[0]
    assert len(first) == 16_000 * seconds_of_audio(page) == 96_000

    page.get_by_label("From").fill("5")
    page.get_by_label("To (s)", exact=True).fill("9")
    press(page, "Repaint")
    expect(page.get_by_role("alert")).to_contain_text("cannot repaint 5 to 9 s")
    page.get_by_label("To (s)", exact=True).fill("6")
    press(page, "Repaint")
    repainted = soundfile.read(downloaded(page, "Download", tmp_path / "second.wav"))[0]
    assert np.array_equal(repainted[:80_000], first[:80_000])
    assert not np.array_equal(repainted, first)

    page.get_by_label("Your own audio").set_input_files(tmp_path / "first.wav")
    page.get_by_label("Continue to").fill("9")
    with page.expect_navigation(timeout=120_000):
        page.get_by_label("Continue to").press("Enter")
    assert seconds_of_audio(page) == pytest.approx(9)


def test_midi(studio, page, corpus, tmp_path):
    def upload(path):
        with page.expect_navigation():
            page.get_by_label("Your own MIDI file").set_input_files(path)

    page.goto(f"{studio.address}/midi")
    (tmp_path / "junk.mid").write_text("junk")
    upload(tmp_path / "junk.mid")
    expect(page.get_by_role("alert")).to_have_text("junk.mid is not a MIDI file")

    original = read_midi(corpus / "midi/starter-00000.mid")
    upload(corpus / "midi/starter-00000.mid")
    expect(page.locator(".timeline path")).to_have_count(len(original.score.instruments))
    page.get_by_label("Prompt").fill("Add only a tuba")
    press(page, "Add the prompt's instruments")
    expect(page.locator(".legend")).to_contain_text("tuba")
    assert read_midi(downloaded(page, "Download MIDI", tmp_path / "a.mid")).tracks[:-1] == original.tracks

    page.get_by_label("Prompt").fill("")
    page.get_by_label("From").fill("3")
    page.get_by_label("To (s)", exact=True).fill("6")
    press(page, "Infill")
    expect(page.locator("#summary")).to_contain_text(re.compile(r"[1-9]\d* added and [1-9]\d* removed"))
    assert seconds_of_audio(page) >= original.score.duration


def test_with_nothing_there_each_view_says_what_to_do(page, tmp_path):
    with running(tmp_path) as studio:
        page.goto(studio.address)
        for view, command in {
            "Make music": "train",
            "MIDI": "midi demo",
            "Listening test": "evaluate",
            "Dataset": "demo",
        }.items():
            page.get_by_role("link", name=view).click()
            expect(page.locator("code", has_text=f"intempo {command}").first).to_be_visible()
    assert not (tmp_path / "intempo-out").exists()


def test_the_studio_is_private(studio):
    listening = [each for each in psutil.Process(studio.pid).net_connections() if each.status == "LISTEN"]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
    with httpx.Client(base_url=studio.address, trust_env=False, timeout=60) as client:
        assert client.get("/", headers={"Host": "other.example"}).status_code == 403
        assert client.post("/make", headers={"Origin": "http://other.example"}).status_code == 403
        for address in ("/files/ratings.jsonl", "/files/..%2Fdemo%2Freport%2Fresults.json", "/midi?piece=../demo"):
            assert client.get(address).is_client_error

import re
import shutil
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright
from scipy import stats

from intempo.app import api
from intempo.tasks.evaluation.cases import Take
from intempo.tasks.evaluation.listening import Listener, ListeningTest
from intempo.tasks.scores.reading import read_midi
from tests.helpers import INTEMPO, json_lines, rows_of, write_table
from tests.services import started

MARKUP = "<img src=x onerror=alert(1)> A tune"
expect.set_options(timeout=60_000)


@contextmanager
def running(folder, *arguments):
    with started(
        INTEMPO, "studio", "--port", 0, *arguments, cwd=folder, stdout=subprocess.PIPE, stderr=None, text=True
    ) as process:
        yield SimpleNamespace(address=process.stdout.readline().split()[1], folder=folder, pid=process.pid)


@pytest.fixture(scope="module")
def studio(tmp_path_factory, dataset, model, midi_model):
    """With no options, in a folder laid out as the demos leave it."""
    folder = tmp_path_factory.mktemp("studio")
    for place, target in {"demo/dataset": dataset, "demo/model": model, "midi-demo/model": midi_model}.items():
        (folder / "intempo-out" / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / "intempo-out" / place).symlink_to(target)
    api.evaluate(model, dataset, out=folder / "intempo-out/demo/report", control_only=True)
    with running(folder) as studio:
        yield studio


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, request, tmp_path):
    """Fails on a script's error or a request that leaves loopback. Leaves a screenshot in the test's folder."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 860}), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(sent.url))
    yield page
    page.screenshot(path=tmp_path / f"{request.node.name}.png", full_page=True)
    page.close()
    assert not faults


def seconds_of_audio(page):
    return page.locator("audio").evaluate(
        "async a => { while (!a.readyState && !a.error) await new Promise(r => setTimeout(r, 20)); return a.duration }"
    )


def press(page, name):
    with page.expect_navigation(timeout=120_000):
        page.get_by_role("button", name=name, exact=True).click()


def downloaded(page, name, path):
    with page.expect_download() as download:
        page.get_by_role("link", name=name, exact=True).click()
    download.value.save_as(path)
    return path


def test_browsing_a_dataset(studio, page, dataset):
    rows = rows_of(dataset)
    page.goto(studio.address)
    expect(page.locator("#count")).to_have_text(f"{len(rows)} rows")

    like = next(
        row for row in rows if row["augmentation"]["kind"] == "pitch" and row["key"] and row["bpm"] and row["meter"]
    )
    for name, value in {"subset": "train", "key": like["key"], "meter": str(like["meter"]), "kind": "pitch"}.items():
        with page.expect_navigation():
            page.select_option(f"[name={name}]", value)
    for label, value in {"Text": "INSTRUMENTAL", "BPM from": like["bpm"] - 5, "BPM to": like["bpm"] + 5}.items():
        page.get_by_label(label, exact=True).fill(str(value))
    press(page, "Filter")
    alike = [
        row
        for row in rows
        if (row["key"], row["meter"], row["augmentation"]["kind"]) == (like["key"], like["meter"], "pitch")
        and abs((row["bpm"] or 0) - like["bpm"]) <= 5
    ]
    expect(page.locator("#count")).to_have_text(re.compile(f"^{len(alike)} row"))
    expect(page.locator("#labels")).to_contain_text(like["key"])

    expect(page.locator(".chips a")).to_have_count(14)
    page.locator(".chips a", has_text="train_c").click()
    row = next(row for row in rows if row["id"] == httpx.URL(page.url).params["id"])
    for column in ("original_caption", "enriched_caption", "caption"):
        expect(page.get_by_role("cell", name=row[column], exact=True)).to_be_visible()
    expect(page.locator(".timeline line")).to_have_count(len(row["beats"]))
    plain = page.locator("audio").get_attribute("src")
    page.get_by_label("Click on the beats").check()
    assert page.locator("audio").get_attribute("src") != plain
    assert seconds_of_audio(page) == pytest.approx(10)
    page.locator(".axes text", has_text="0:04").click()
    assert page.locator("audio").evaluate("audio => audio.currentTime") == pytest.approx(4, abs=0.05)


def test_captions_stay_text_and_rejections_have_their_cause(page, corpus, tmp_path):
    table = write_table(tmp_path / "t.csv", [("starter-00000", MARKUP), ("<b>gone", "Music")])
    api.build(table, corpus / "audio", tmp_path / "data", augment=False)
    with running(tmp_path, "--dataset", "data") as studio:
        page.goto(studio.address)
        expect(page.get_by_role("cell", name=MARKUP, exact=True).first).to_be_visible()
        page.goto(f"{studio.address}/?slowest=fast")
        expect(page.get_by_role("alert")).to_have_text("slowest must be a number, not 'fast'")
        page.goto(studio.address)
        page.get_by_role("link", name="1 rejected").click()
        expect(page.get_by_role("cell", name="no file for <b>gone in the folder")).to_be_visible()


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


def test_a_listening_test(studio, page):
    ratings = studio.folder / "intempo-out/studio/ratings.jsonl"
    page.goto(f"{studio.address}/listen")
    page.get_by_label("Your name").fill("Listener 1")
    page.select_option("[name=test]", "expert")
    press(page, "Start")
    for number in range(4):
        expect(page.get_by_role("heading", name=f"Clip {number + 1} of 4")).to_be_visible()
        assert not re.search("real audio|pytest|flac[\"']", page.content())
        assert seconds_of_audio(page) == pytest.approx(10)
        for question in ("REL", "MCM", "MTM", "OMQ", "AQ", "RC", "HC"):
            expect(page.get_by_role("button", name="Next")).to_be_disabled()
            with page.expect_response("**/answer"):
                page.locator(f"[name={question}][value='{number + 1}']").check()
            assert json_lines(ratings)[-1]["question"] == question
            if question == "MTM":
                page.reload()
                expect(page.locator(":checked")).to_have_count(3)
        if not number:
            page.screenshot(path=studio.folder / "trial.png")
        press(page, "Next")
    page.get_by_role("link", name="Results").click()
    real = np.mean([each["rating"] for each in json_lines(ratings) if each["system"] == "real audio"])
    expect(page.locator("#expert tr", has_text="real audio").locator("td").first).to_have_text(f"{real:.2f} (2)")


def test_means_and_paired_tests_of_synthetic_ratings(corpus, tmp_path):
    takes = [Take(str(n), "Music", corpus / f"audio/starter-0000{n}.flac") for n in range(6)]
    test = ListeningTest({"a": takes, "b": takes}, 10, tmp_path / "ratings.jsonl")
    given = {"a": [7, 6, 7, 5, 6, 4], "b": [5, 6, 4, 2, 5, 4]}
    listener = Listener("x", "general")
    assert test.order(listener) != test.order(Listener("y", "general"))
    for number, (system, take) in enumerate(test.order(listener)):
        test.save(listener, number, "REL", 1)
        with test.ratings.open("a") as file:
            file.write('{"cut off')
        test.save(listener, number, "REL", given[system][int(take.id)])
    results = test.results("general")
    assert results["means"]["a", "REL"] == (np.mean(given["a"]), 6)
    assert results["comparisons"]["a", "b", "REL"]["p"] == pytest.approx(stats.ttest_rel(*given.values()).pvalue)
    other_audio = [Take(take.id, take.prompt, corpus / "audio/starter-00009.flac") for take in takes]
    assert ListeningTest({"a": other_audio}, 10, test.ratings).results("general")["listeners"] == 0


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

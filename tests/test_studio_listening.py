import io
import os
import re
import shutil
import tarfile
from base64 import b64decode
from pathlib import Path

import httpx
import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect
from scipy import stats

from intempo.app import api
from intempo.app.studio.blind import blind_of
from intempo.data_contracts.errors import InputError
from intempo.tasks.evaluation.cases import Take
from intempo.tasks.evaluation.listening import TESTS, Listener, ListeningTest
from tests.browsing import press, seconds_of_audio
from tests.helpers import free_port, json_lines, tone, write_table
from tests.studio_here import check_looks, studio_here

HERTZ = {"zebra": 300, "okapi": 700}  # each system plays a tone of its own, so that a test can tell what it heard
NAMES = re.compile("zebra|okapi|pytest")


@pytest.fixture
def systems(tmp_path, monkeypatch):
    """Two systems that differ in length, rate, level, channels, format and tags."""
    monkeypatch.chdir(tmp_path)
    for name in HERTZ:
        Path(name).mkdir()
    for number in range(3):
        soundfile.write(f"zebra/{number}.wav", tone(300 + number, 2 + number, 16_000, 0.1), 16_000)
        with soundfile.SoundFile(f"okapi/{number}.flac", "w", 48_000, 2) as file:
            file.title = "okapi"
            file.write(np.stack([tone(700 + number, 6, 48_000, 0.9)] * 2, axis=1))
    write_table(Path("prompts.csv"), [(number, f"Prompt {number}") for number in range(3)], ("file", "prompt"))
    return {"prompts": "prompts.csv", "compare": ["zebra", "okapi"]}


def start(page, address, name="Ann", test=""):
    page.goto(f"{address}/listen")
    page.get_by_label("Your name").fill(name)
    page.select_option("[name=test]", test)
    press(page, "Start")


def wav_of(page):
    return b64decode(page.locator("audio").get_attribute("src").partition(",")[2])


def system_heard(page):
    samples, rate = soundfile.read(io.BytesIO(wav_of(page)))
    hertz = np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)
    return min(HERTZ, key=lambda name: abs(HERTZ[name] - hertz))


def rate(page, value, questions=TESTS["general"]):
    for question in questions:
        with page.expect_response("**/answer"):
            page.locator(f"[name={question}][value='{value}']").dispatch_event("click")


def show_results(page, address, capsys):
    page.goto(f"{address}/listen/results")
    page.get_by_label("Key").fill(re.findall(r"/listen/results: (\w+)", capsys.readouterr().out)[-1])
    press(page, "Show the results")


def mean_of(page, system, test="general"):
    return page.locator(f"#{test} tr", has_text=system).locator("td").first


def test_an_evaluations_model_is_compared_with_the_real_audio(page, model, dataset, tmp_path, capsys):
    api.evaluate(model, dataset, out=tmp_path / "report", control_only=True, max_clips=1)
    with studio_here(tmp_path, evaluation=str(tmp_path / "report")) as address:
        start(page, address, test="expert")
        for number in range(2):
            expect(page.get_by_role("heading", name=f"Clip {number + 1} of 2")).to_be_visible()
            assert not re.search("real audio|pytest", page.content())
            assert seconds_of_audio(page) == pytest.approx(10)
            rate(page, number + 1, TESTS["expert"][:3])
            page.reload()
            expect(page.locator(":checked")).to_have_count(3)
            expect(page.get_by_role("button", name="Next")).to_be_disabled()
            check_looks(page)
            rate(page, number + 1, TESTS["expert"][3:])
            press(page, "Next")
        show_results(page, address, capsys)
        (real,) = {each["rating"] for each in json_lines(tmp_path / "ratings.jsonl") if each["system"] == "real audio"}
        expect(mean_of(page, "real audio", "expert")).to_have_text(f"{real:.2f} (1)")
        check_looks(page)


def test_nothing_that_a_listener_can_reach_names_a_system(page, systems, dataset, capsys):
    sent, played = [], {}
    with studio_here("out", **systems, dataset=str(dataset), listen_to=2) as address:
        show_results(page, address, capsys)  # whoever runs the test looks, and then hands the browser over
        page.on("response", lambda response: sent.append(response.url[:200] + str(response.headers)))
        start(page, address)
        for _ in range(4):
            assert not page.locator("a").count()
            sent.append(page.content().replace(page.locator("audio").get_attribute("src"), ""))
            played.setdefault(page.locator(".card").inner_text(), {})[system_heard(page)] = wav_of(page)
            for other in ("/", "/make", "/midi", "/rejected", "/corrections"):
                assert page.request.get(address + other).status == 403
            sent.append(page.request.get(f"{address}/listen/results").text())
            rate(page, 5)
            press(page, "Next")
        expect(page.get_by_text("That was the last clip")).to_be_visible()
        assert page.request.get(address).status == 403  # the next listener may be waiting
        page.get_by_role("link", name="Next listener").click()
        page.get_by_role("link", name="the results").click()
        page.get_by_label("Key").fill("a guess")
        press(page, "Show the results")
        expect(page.get_by_role("alert")).to_contain_text("that is not the key")
        assert not NAMES.search(" ".join([*sent, page.content()]))
    assert len(played) == 2
    for one, other in (each.values() for each in played.values()):
        assert (len(one), one[:44]) == (len(other), other[:44])  # the header has the rate, the channels and the length
        assert not NAMES.search(str(one + other))
        levels = [soundfile.read(io.BytesIO(each))[0].std() for each in (one, other)]
        assert levels[0] == pytest.approx(levels[1], rel=0.01)


def test_a_test_closes_the_studio_to_every_browser_until_its_key_opens_it(browser, page, systems, capsys):
    with studio_here("out", **systems, model=["zebra"]) as address, browser.new_page() as other:
        show_results(other, address, capsys)
        page.goto(f"{address}/make")
        assert "zebra" in page.content()
        start(page, address)
        page.go_back()
        page.go_back()
        assert page.url == f"{address}/listen"
        other.get_by_role("link", name="Make music").click()
        expect(other.get_by_label("Your name")).to_be_visible()
        other.request.post(f"{address}/listen/end")
        for path in ("/", "/make", "/make/pieces", "/midi/work", "/listen/results"):
            assert not NAMES.search(other.request.get(address + path).text())
            assert httpx.get(address + path, trust_env=False).status_code == 403 or path == "/listen/results"
        start(page, address)
        rate(page, 5, ["REL"])
    with studio_here("out", **systems) as address:
        assert page.request.get(f"{address}/make").status == 403
        show_results(page, address, capsys)
        assert page.request.get(f"{address}/make").status == 403
        press(page, "Open the other views")
        assert httpx.get(f"{address}/make", trust_env=False).is_success
    os.utime("out/ratings.jsonl", (0, 0))
    with studio_here("out", **systems) as address:
        assert page.request.get(f"{address}/make").ok


@pytest.mark.parametrize(("more", "is_closed"), [({}, True), ({"model": "zebra"}, False)])
def test_a_studio_with_only_a_test_is_closed_from_the_start(systems, monkeypatch, more, is_closed):
    started = []
    monkeypatch.setattr("intempo.app.studio.server.run_studio", lambda workspace, _: started.append(workspace))
    api.studio(**systems, **more)
    assert blind_of(started[0]).is_down == is_closed


def test_back_does_not_bring_the_results_to_a_listener(page, systems, capsys):
    with studio_here("out", **systems) as address:
        show_results(page, address, capsys)
        expect(page.get_by_text("Nobody has rated")).to_be_visible()
        start(page, address)
        rate(page, 5, ["REL"])
        page.go_back()
        page.go_back()
        expect(page.get_by_label("Key")).to_be_visible()
        assert not NAMES.search(page.content())


def test_a_rating_goes_to_the_audio_that_was_heard_after_any_restart(page, systems, tmp_path, capsys):
    port = free_port()
    with studio_here("out", port, **systems) as address:
        start(page, address)
        rate(page, 1)
        press(page, "Next")
        heard, prompt = system_heard(page), page.locator(".card").inner_text()
    respelled = systems | {"compare": [f"{tmp_path}/okapi/", "okapi/../zebra"]}
    with studio_here("out", port, **respelled):
        rate(page, 7, ["REL"])
        last = json_lines(Path("out/ratings.jsonl"))[-1]
        assert (Path(last["system"]).name, f"Prompt {last['id']}") == (heard, prompt)
        page.reload()
        expect(page.get_by_role("heading", name="Clip 2 of 6")).to_be_visible()
        expect(page.locator("[name=REL][value='7']")).to_be_checked()

    others = [(number, f"Prompt {number}") for number in range(3) if f"Prompt {number}" != prompt]
    write_table(Path("prompts.csv"), others, ("file", "prompt"))
    with studio_here("out", port, **respelled, listen_to=1):
        rate(page, 7, ["OMQ"])
        expect(page.get_by_role("alert")).to_contain_text("that was not saved")
        expect(page.locator("[name=OMQ]:checked")).to_have_count(0)
        assert json_lines(Path("out/ratings.jsonl"))[-1] == last
        show_results(page, address, capsys)
        expect(page.get_by_text("Not counted, as their audio or prompt is not in this test")).to_be_visible()


@pytest.mark.parametrize(
    "spoil",
    [
        Path.unlink,
        lambda path: path.write_bytes(b""),
        lambda path: soundfile.write(path, np.zeros(0), 16_000),
        lambda path: soundfile.write(path, tone(300, 0.2, 16_000), 16_000),
    ],
    ids=["missing", "no bytes", "no samples", "too short"],
)
def test_a_bad_clip_stops_the_start_and_is_never_named_to_a_listener(page, systems, spoil, monkeypatch, capsys):
    with studio_here("out", **systems) as address:
        spoil(Path("zebra/1.wav"))  # too late to matter
        start(page, address)
        assert seconds_of_audio(page) >= 2
    monkeypatch.setattr("intempo.app.studio.server.run_studio", lambda *_: None)
    with pytest.raises(InputError, match=r"zebra/1\.wav|no file for 1 .*zebra"):
        api.studio(**systems)
    with studio_here("out", **systems) as address:
        page.goto(f"{address}/listen")
        expect(page.get_by_role("alert")).to_contain_text("the cause in the terminal")
        assert not NAMES.search(page.content() + httpx.post(f"{address}/listen/answer", trust_env=False).text)
    assert "zebra" in capsys.readouterr().out


def test_an_empty_clip_is_called_empty(tmp_path):
    (tmp_path / "a.flac").touch()
    with pytest.raises(InputError, match=r"a\.flac is empty"):
        ListeningTest({"a": [Take("a", "Music", tmp_path / "a.flac")]}, 1, tmp_path / "ratings.jsonl")


def test_an_expert_resumes_by_name_alone(page, systems):
    with studio_here("out", **systems) as address:
        start(page, address, "Zoë Li", "expert")
        rate(page, 6, ["MCM"])
    with studio_here("out", **systems) as address:
        start(page, address, " zoe\u0308  LI")
        expect(page.locator("[name=MCM][value='6']")).to_be_checked()
        start(page, address, "Zoë Li", "general")
        expect(page.locator(".question")).to_have_count(5)


def test_the_releases_ratings_count_however_the_folders_are_spelled(page, tmp_path, capsys):
    with tarfile.open(Path(__file__).parent / "released/9de9fa6.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folders = [str(shutil.copytree(tmp_path / "music", tmp_path / name)) for name in ("theirs", "ours")]
    prompts = write_table(tmp_path / "p.csv", [(f"starter-0000{n}", "Music") for n in range(2)], ("file", "prompt"))
    with studio_here(tmp_path, prompts=str(prompts), compare=folders) as address:
        show_results(page, address, capsys)
        expect(mean_of(page, "ours")).to_have_text("6.00 (2)")
        expect(mean_of(page, "theirs")).to_have_text("3.00 (2)")


def test_means_and_paired_tests_of_synthetic_ratings(corpus, tmp_path):
    takes = [Take(str(n), "Music", corpus / f"audio/starter-0000{n}.flac") for n in range(6)]
    test = ListeningTest({"a": takes, "b": takes}, 10, tmp_path / "ratings.jsonl")
    given = {"a": [7, 6, 7, 5, 6, 4], "b": [5, 6, 4, 2, 5, 4]}
    listener = Listener("x", "general")
    assert test.order(listener) != test.order(Listener("y", "general"))
    for clip in test.order(listener):
        test.save(listener, listener.ticket(clip), "REL", 1)
        with test.ratings.open("a") as file:
            file.write('[]\n{"cut off')
        test.save(listener, listener.ticket(clip), "REL", given[clip.system][int(clip.take.id)])
    results = test.results("general")
    assert results["means"]["a", "REL"] == (np.mean(given["a"]), 6)
    assert results["comparisons"]["a", "b", "REL"]["p"] == pytest.approx(stats.ttest_rel(*given.values()).pvalue)
    assert test.oddities() == {"damaged": 24}
    other_audio = [Take(take.id, take.prompt, corpus / "audio/starter-00009.flac") for take in takes]
    assert ListeningTest({"a": other_audio}, 10, test.ratings).results("general")["listeners"] == 0

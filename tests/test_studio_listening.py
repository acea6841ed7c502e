import re

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy import stats

from intempo.app import api
from intempo.tasks.evaluation.cases import Take
from intempo.tasks.evaluation.listening import Listener, ListeningTest
from tests.browsing import press, running, seconds_of_audio
from tests.helpers import json_lines


@pytest.fixture(scope="module")
def studio(tmp_path_factory, dataset, model):
    """With no options, in a folder where the demo left its evaluation."""
    folder = tmp_path_factory.mktemp("studio")
    api.evaluate(model, dataset, out=folder / "intempo-out/demo/report", control_only=True)
    with running(folder) as studio:
        yield studio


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

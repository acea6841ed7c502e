import re

import httpx
import pytest
from playwright.sync_api import expect

from intempo.app import api
from tests.browsing import press, running, seconds_of_audio
from tests.helpers import rows_of, write_table

MARKUP = "<img src=x onerror=alert(1)> A tune"


@pytest.fixture(scope="module")
def studio(tmp_path_factory, dataset):
    with running(tmp_path_factory.mktemp("studio"), "--dataset", dataset) as studio:
        yield studio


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

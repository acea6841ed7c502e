import re
import tarfile
from pathlib import Path

import httpx
import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect
from s3fs import S3FileSystem

from intempo.app import api
from intempo.tasks.storage.locations import location
from tests.browsing import press, seconds_of_audio
from tests.helpers import json_lines, rows_of, write_table
from tests.services import s3_server
from tests.studio_here import PHONE, check_looks, studio_here

MARKUP = "<img src=x onerror=alert(1)> A tune"
ALBUM = "The Royal Philharmonic Orchestra of Somewhere/The Complete Symphonies, Remastered (Deluxe Edition)"
TRACKS = ["01 Dawn.flac", "02 Noon.flac", "03 Dusk.flac"]


@pytest.fixture(scope="module")
def studio(tmp_path_factory, dataset):
    with studio_here(tmp_path_factory.mktemp("studio"), dataset=str(dataset)) as address:
        yield address


@pytest.fixture(scope="module")
def library(tmp_path_factory, corpus):
    """A folder with three tracks of 30 s that have no table, and their dataset."""
    folder = tmp_path_factory.mktemp("library")
    (folder / "music" / ALBUM).mkdir(parents=True)
    for number, name in enumerate(TRACKS):
        samples, rate = soundfile.read(corpus / f"audio/starter-0000{number}.flac")
        soundfile.write(folder / "music" / ALBUM / name, np.tile(samples, 3), rate)
    api.build(audio=folder / "music", out=folder / "dataset", augment=False, workers=1)
    return folder


def follow(page, link):
    with page.expect_navigation():
        link.click()


def save(page, button="Save"):
    with page.expect_response("**/correct?*"):
        page.get_by_role("button", name=button, exact=True).click()
    expect(page.locator("[aria-busy]")).to_have_count(0)


def test_browsing_a_dataset(studio, page, dataset):
    rows = rows_of(dataset)
    page.goto(studio)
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
    follow(page, page.locator(".chips a", has_text="train_c"))
    row = next(row for row in rows if row["id"] == httpx.URL(page.url).params["id"])
    for column in ("original_caption", "enriched_caption", "caption"):
        expect(page.get_by_role("cell", name=row[column], exact=True)).to_be_visible()
    expect(page.locator(".timeline line")).to_have_count(len(row["beats"]))
    plain = page.locator("audio").get_attribute("src")
    page.get_by_label("Click on the beats").check()
    assert page.locator("audio").get_attribute("src") != plain
    assert seconds_of_audio(page) == pytest.approx(10)
    tick, picture = page.locator(".x-ticks span", has_text="0:04").bounding_box(), page.locator(".timeline")
    picture.click(position={"x": tick["x"] + tick["width"] / 2 - picture.bounding_box()["x"], "y": 20})
    assert page.locator("audio").evaluate("audio => audio.currentTime") == pytest.approx(4, abs=0.05)


def test_captions_stay_text_and_rejections_have_their_cause(page, corpus, tmp_path):
    table = write_table(tmp_path / "t.csv", [("starter-00000", MARKUP), ("<b>gone", "Music"), ("x" * 200, "Music")])
    api.build(table, corpus / "audio", tmp_path / "data", augment=False)
    with studio_here(tmp_path, dataset=str(tmp_path / "data")) as studio:
        page.goto(studio)
        expect(page.get_by_role("cell", name=MARKUP, exact=True).first).to_be_visible()
        page.goto(f"{studio}/?slowest=fast")
        expect(page.get_by_role("alert")).to_have_text("'fast' is not a number of BPM")
        page.goto(studio)
        page.get_by_role("link", name="2 rejected").click()
        expect(page.get_by_role("cell", name="no file for <b>gone in the folder")).to_be_visible()
        check_looks(page)


def test_a_tempo_is_found_by_the_number_that_is_shown(studio, page, dataset):
    tempi = [round(row["bpm"]) for row in rows_of(dataset) if row["bpm"]]
    bpm = next(round(row["bpm"]) for row in rows_of(dataset) if (row["bpm"] or 0) % 1)
    page.goto(studio)
    for label in ("BPM from", "BPM to"):
        page.get_by_label(label).fill(str(bpm))
    press(page, "Filter")
    expect(page.locator("#count")).to_have_text(re.compile(f"^{tempi.count(bpm)} row"))
    expect(page.locator("#labels")).to_contain_text(f"{bpm} BPM")


def test_back_keeps_the_form_and_the_results_together(studio, page, dataset):
    def check(subset):
        expect(page.get_by_label("Split")).to_have_value(subset)
        expect(page.get_by_label("Text")).to_have_value("")
        count = sum(row["subset"].startswith(subset) for row in rows_of(dataset))
        expect(page.locator("#count")).to_have_text(re.compile(f"^{count} row"))

    page.goto(studio)
    for subset in ("test_a", "augmented"):
        with page.expect_navigation():
            page.get_by_label("Split").select_option(subset)
    page.get_by_label("Text").fill("typed, but never sent")
    follow(page, page.get_by_role("link", name="0 rejected"))
    for subset in ("augmented", "test_a", ""):
        page.go_back()
        check(subset)
    page.go_forward()
    check("test_a")


def test_stepping_through_variants_on_a_phone_keeps_the_place_and_the_click(studio, page):
    page.set_viewport_size(PHONE)
    page.goto(f"{studio}/?kind=pitch")
    follow(page, page.locator(".list a").nth(2))
    expect(page.locator("#track h3")).to_be_in_viewport()
    page.get_by_label("True key").fill("typed")
    page.get_by_label("Click on the beats").check()
    page.locator(".chips").evaluate("chips => chips.scrollIntoView()")
    for number in (4, 10, 13):
        top, chip = page.locator(".chips").bounding_box()["y"], page.locator(".chips a").nth(number)
        follow(page, chip)
        expect(chip).to_have_attribute("aria-current", "true")
        assert page.locator(".chips").bounding_box()["y"] == pytest.approx(top, abs=2)
        expect(page.get_by_label("Click on the beats")).to_be_checked()
        expect(page.get_by_label("True key")).to_have_value("typed")
    clicked = page.locator("audio").get_attribute("src")
    page.reload()
    assert page.locator("#clicks").get_attribute("data-other") == clicked
    check_looks(page)


@pytest.mark.parametrize(("order", "labels"), [("doubt", ("bpm", "meter", "key")), ("key", ("key",))])
def test_tracks_sort_by_doubt(studio, page, dataset, order, labels):
    sureness = {row["source_id"]: min(map(row["confidence"].get, labels)) for row in rows_of(dataset)}
    page.goto(studio)
    with page.expect_navigation():
        page.get_by_label("Sort by").select_option(order)
    listed = page.locator(".list b").all_inner_texts()
    assert [sureness[name] for name in listed] == sorted(sureness.values())[:12]
    assert listed != sorted(listed)


def test_a_tracks_clips_are_shown_together(page, library, tmp_path):
    with studio_here(tmp_path, dataset=str(library / "dataset")) as studio:
        page.goto(studio)
        check_looks(page)
        assert page.locator(".list b").all_inner_texts() == TRACKS
        follow(page, page.locator(".list a", has_text="Noon"))
        clips = {row["clip"]: row for row in rows_of(library / "dataset") if "Noon" in row["source_id"]}
        expect(page.locator("#clips tbody")).to_have_count(len(clips))
        for line, (_, row) in zip(page.locator("#clips tbody").all(), sorted(clips.items()), strict=True):
            text = line.inner_text()
            assert f"0:{row['offset']:02.0f}–0:{row['offset'] + row['duration']:02.0f}" in text
            assert f"{'heard' if row['key'] else 'not stated'}, {row['confidence']['key']:.0%}" in text
            assert row["tags"][0].partition(": ")[2] in text
        follow(page, page.locator("#clips tbody").last)
        expect(page.get_by_role("heading", name=f"Clip {len(clips)} of {len(clips)}, at")).to_contain_text("–0:30")


@pytest.fixture
def copy(library, tmp_path, monkeypatch):
    """The library's dataset, on S3."""
    (tmp_path / "s3").mkdir()
    with s3_server(tmp_path / "s3") as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        S3FileSystem.clear_instance_cache()  # a client keeps the address that it was made with
        location("s3://music").fs.put(str(library / "dataset"), "music/dataset", recursive=True)
        yield location("s3://music/dataset")
        S3FileSystem.clear_instance_cache()


def test_a_dataset_on_s3_is_corrected_and_the_next_build_reads_that(page, library, copy, tmp_path):
    first = min(rows_of(library / "dataset"), key=lambda row: row["id"])
    bpm = first["estimates"]["bpm"]
    with studio_here(tmp_path, dataset=str(copy)) as studio:
        page.goto(studio)
        save(page, "Double")
        expect(page.get_by_label("True tempo")).to_have_value(f"{2 * bpm:g}")
        save(page, "Halve")
        save(page, "Halve")
        page.get_by_label("True key").fill("H")
        page.get_by_label("True metre").fill("3/4")
        page.get_by_role("button", name="Edit its caption").click()
        expect(page.get_by_label("New caption")).to_have_value(first["original_caption"])
        page.get_by_label("New caption").fill(MARKUP)
        save(page)
        expect(page.get_by_role("status")).to_contain_text("Not saved: 'H' is not a key")
        page.get_by_label("True key").fill("f#m")
        page.get_by_label("True key").press("Enter")
        expect(page.get_by_role("status")).to_contain_text("Saved. The rows change at the next build")
        for name in ("Noon", "Dusk"):
            follow(page, page.locator(".list a", has_text=name))
            page.get_by_label("Leave this track out").check()
            save(page)
        follow(page, page.get_by_role("link", name="3 corrections"))
        expect(page.get_by_text("waits for a build")).to_have_count(3)
        check_looks(page)
        follow(page, page.locator("tr", has_text="Noon").get_by_role("button", name="Take back"))
        saved, _ = json_lines(copy / "corrections.jsonl")
        assert (saved["key"], saved["meter"], saved["bpm"]) == ("F# minor", 3, pytest.approx(bpm / 2, abs=0.01))

        assert "corrected 2 of the sources" in str(api.build(audio=library / "music", out=copy, workers=1))
        page.reload()
        expect(page.get_by_role("cell", name="built")).to_have_count(2)
        page.goto(studio)
        assert page.locator(".list b").all_inner_texts() == TRACKS[:2]
        for line in page.locator("#clips tbody").all():
            expect(line).to_contain_text(
                re.compile(rf"{saved['bpm']:.0f} corrected\s+3 corrected\s+F# minor corrected")
            )
        expect(page.get_by_role("status")).to_contain_text("The rows have this correction")
        expect(page.locator("#caption-origin")).to_have_text("a correction")
        expect(page.get_by_role("cell", name=MARKUP, exact=True).first).to_be_visible()
        assert seconds_of_audio(page) > 2
        follow(page, page.get_by_role("link", name="1 rejected"))
        expect(page.locator("tr", has_text="Dusk")).to_contain_text("left out")


def test_a_released_dataset_is_browsed_and_corrected(page, tmp_path):
    with tarfile.open(Path(__file__).parent / "released/9de9fa6.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with studio_here(tmp_path, dataset=str(tmp_path / "dataset")) as studio:
        page.goto(f"{studio}/?sort=doubt")
        name = page.locator("#track").get_attribute("data-source")
        page.get_by_label("True tempo").fill("77,5")
        save(page)
    assert json_lines(tmp_path / "dataset/corrections.jsonl") == [{"source_id": name, "bpm": 77.5}]

"""Each report is copied to a folder of its own, and opened in Chromium."""

import io
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import expect

from intempo.app import api, midi_api
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.samples import Audio
from intempo.tasks.reports.axes import number_ticks
from intempo.tasks.reports.pictures import loss_curves, spectrogram
from intempo.tasks.reports.rendering import ENVIRONMENT
from intempo.tasks.scores.reading import read_midi
from tests.browsing import downloaded
from tests.helpers import tone, write_table
from tests.studio_here import PHONE, check_looks

_DURATIONS = """players => Promise.all(players.map(async player => {
  player.load();
  await new Promise(done => { player.onloadedmetadata = player.onerror = done; player.preload = 'metadata' });
  return player.error ? 0 : player.duration;
}))"""


@pytest.fixture
def alone(browser, tmp_path):
    """Opens a copy of a report, checks that it needs no other file and that its players play, and returns its page."""
    page, asked = browser.new_page(), []
    page.on("request", lambda sent: sent.url.startswith("data:") or asked.append(sent.url))

    def opened(report):
        (tmp_path / "alone").mkdir()
        page.goto(address := shutil.copy(report, tmp_path / "alone/report.html").as_uri())
        assert min(page.locator("audio").evaluate_all(_DURATIONS)) > 1
        assert asked == [address]
        assert not page.locator("a:not([href^='data:'], [href^='#'])").count()
        check_looks(page)
        return page

    yield opened
    page.screenshot(path=tmp_path / "report.png", full_page=True)
    page.close()


def draw(page, picture, **values):
    source = '{% extends "page.html" %}{% import "pictures.html" as draw %}{% block body %}PICTURE{% endblock %}'
    page.set_content(ENVIRONMENT.from_string(source.replace("PICTURE", f"{{{{ draw.{picture} }}}}")).render(**values))
    check_looks(page)


def test_the_training_report(alone, model):
    page = alone(model / "training/denoiser/report.html")
    assert page.locator(".x-title, .y-title").all_inner_texts() == ["Loss", "Step"]
    expect(page.locator(".legend")).to_contain_text("Validation")


def test_the_dataset_report_with_a_long_name_among_the_rejected(alone, corpus, tmp_path):
    table = write_table(tmp_path / "t.csv", [("starter-00000", "Music"), ("x" * 240 + ".wav", "Music")])
    api.build(table, corpus / "audio", tmp_path / "data", augment=False, workers=1)
    page = alone(tmp_path / "data/report.html")
    page.set_viewport_size(PHONE)
    cause = page.get_by_role("cell", name="no file for xxx").bounding_box()
    assert cause["x"] + cause["width"] <= PHONE["width"]
    assert all(chart.locator("th").count() == 2 for chart in page.locator(".bars").all())


def test_the_evaluation_report_with_sound_metrics(alone, corpus, tmp_path):
    ours = tmp_path / ("a-system-with-a-long-name" * 4)
    ours.mkdir()
    for number in range(4):
        shutil.copy(corpus / f"audio/starter-0000{number + 4}.flac", ours / f"starter-0000{number}.flac")
    prompts = [(f"starter-0000{number}", "120 BPM in C major. C G Am F") for number in range(4)]
    table = write_table(tmp_path / "p.csv", prompts, ("file", "prompt"))
    models = {"fd_model": "none", "fad_model": "none", "kl_model": "musicnn", "clap_model": "none"}
    api.evaluate(generated=ours, prompts=table, reference=corpus / "audio", out=tmp_path / "out", workers=1, **models)
    page = alone(tmp_path / "out/report.html")
    for metric in ("musicnn_FAD", "musicnn_KL", "KL (musicnn)"):
        line = page.locator("tr", has=page.get_by_text(re.compile(f"^{re.escape(metric)}")))
        expect(line.locator("td").nth(1)).to_have_text(re.compile(r"^[\d.e+-]+ \(.* to "))
    assert page.locator(".plot").count() == page.locator("audio").count() == 4


def test_the_midi_report(alone, midi_model, midi_dataset, tmp_path):
    midi_api.evaluate(midi_model, midi_dataset, out=tmp_path / "out", prompts=1, workers=1)
    page = alone(tmp_path / "out/report.html")
    assert page.locator(".plot").count() == page.locator("audio").count() == 1
    (written,) = (tmp_path / "out/midi").iterdir()
    assert downloaded(page, "MIDI", tmp_path / "copy.mid").read_bytes() == written.read_bytes()


@pytest.mark.parametrize(("seconds", "count"), [(2, 3), (10, 14), (30, 45), (600, 120)])
def test_a_spectrogram_has_its_bars_and_every_chord(page, seconds, count):
    edges = [*np.linspace(0, 0.99 * seconds, count), seconds]  # the last chord is a sliver at the edge
    names = [("C", "F#m7", "Bbmaj7/D")[(number - count) % 3] for number in range(count)]
    chords = tuple(map(ChordSpan, edges, edges[1:], map(Chord.parse, names)))
    features = Features(meter=4, beats=tuple(Beat(seconds * n / 12, n % 4 + 1) for n in range(12)), chords=chords)
    jpeg = spectrogram(Audio(tone(1000, 2, 16_000), 16_000))
    draw(page, "spectrogram(jpeg, seconds, features, features)", jpeg=jpeg, seconds=seconds, features=features)
    assert page.locator(".chords span").all_inner_texts() == 2 * names
    assert page.locator("line[y2='150']").count() == 2 * 3
    expect(page.locator(".x-ticks span").last).to_have_text(f"{seconds // 60}:{seconds % 60:02}")


def test_a_tone_is_drawn_beside_its_frequency(page):
    jpeg = spectrogram(Audio(tone(1000, 2, 44_100), 44_100))
    draw(page, "spectrogram(jpeg, 2, none)", jpeg=jpeg)
    picture = np.asarray(Image.open(io.BytesIO(page.locator(".timeline").screenshot())).convert("L"))
    tick = page.locator(".y-ticks span", has_text="1000").bounding_box()
    brightest = page.locator(".timeline").bounding_box()["y"] + picture[2:-2].mean(axis=1).argmax() + 2
    assert brightest == pytest.approx(tick["y"] + tick["height"] / 2, abs=3)


@pytest.mark.parametrize("steps", [1, 900, 5_000, 1_200_000])
def test_the_losses_of_a_run_of_any_length(page, steps):
    log = [{"step": 0, "validation_loss": 0.5}, {"step": steps, "loss": np.nan, "validation_loss": 0.5}]
    draw(page, "loss_plot(curves)", curves=loss_curves(log))
    assert page.locator(".curve").first.get_attribute("d") == "M0.0 150.0L900.0 150.0"


def test_a_piano_roll_has_its_bars(page, corpus):
    score = read_midi(corpus / "midi/starter-00000.mid").score
    draw(page, "piano_roll(score)", score=score)
    downbeats = [beat.time for beat in score.beats(score.duration) if beat.position == 1]
    lines = [float(line.get_attribute("x1")) * score.duration / 900 for line in page.locator("line").all()]
    assert lines == pytest.approx(downbeats, abs=0.01)


@given(st.floats(-1e3, 1e3), st.floats(1e-4, 1e6))
def test_ticks_are_few_distinct_and_where_they_say(low, extent):
    ticks = number_ticks(low, low + extent, 6)
    assert 2 <= len({label for label, _ in ticks}) == len(ticks) <= 7
    for label, place in ticks:
        assert float(label.replace("k", "e3")) == pytest.approx(low + place * extent, abs=extent / 1000)

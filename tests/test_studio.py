"""The views that make music, in Chromium."""

import json
import re
import shutil
import tarfile
import threading
from itertools import combinations
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
import soundfile
from playwright.sync_api import expect

from intempo.app import api
from intempo.model.pipeline import MusicPipeline
from intempo.model.predictors.stored import StoredPredictors, copy_predictors
from intempo.tasks.scores.reading import read_midi
from tests.ace_miniature import write_ace_step
from tests.browsing import running
from tests.desks import Musician, serving_studio
from tests.services import wait_for

POP = "Pop with piano, bass and drums. 120 BPM in 4/4, C | G | Am | F"
POP_NAME = "Pop with piano, bass and drums"


@pytest.fixture
def user(page):
    return Musician(page)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "studio"


@pytest.fixture
def studio(out, model, midi_model, page):
    with serving_studio(out, model=[model], midi_model=[midi_model]) as address:
        page.goto(f"{address}/make")
        yield address


@pytest.fixture(scope="module")
def song(tmp_path_factory):
    """Four bars of Em C G D at 100 BPM, in a format that browsers cannot play, with no plan beside it."""
    folder = tmp_path_factory.mktemp("song")
    api.sketch("Pop with piano, bass and drums. 100 BPM in 4/4, Em | C | G | D", folder / "sketch.wav", bars=4, seed=1)
    soundfile.write(folder / "My song.aiff", *soundfile.read(folder / "sketch.wav"))
    return folder / "My song.aiff"


@pytest.fixture(scope="module")
def pop(tmp_path_factory):
    api.sketch(POP, path := tmp_path_factory.mktemp("pop") / "Pop.wav", bars=4, seed=1)
    return path


def put_in(out, path, name, **changes):
    """Put a copy of a piece in the studio's folder, with changes to what its record says was requested."""
    out.mkdir(exist_ok=True)
    shutil.copy(path, out / f"{name}.wav")
    record = json.loads(path.with_name(f"{path.name}.json").read_text())
    (out / f"{name}.wav.json").write_text(json.dumps(record | changes))
    return record


def opened(user, name):
    user.page.get_by_role("link", name=name, exact=True).first.click()
    user.opens(name)


def plan_of(user, folder):
    return json.loads(user.download(folder, "Plan").read_text())


def test_the_controls_follow_the_prompt_until_they_are_edited(studio, user, tmp_path):
    user.fill(user.new, Prompt="A waltz at 140 BPM. Am F C G")
    expect(user.field(user.new, "Chords")).to_have_attribute("placeholder", "Am F C G")
    expect(user.field(user.new, "Metre")).to_have_attribute("placeholder", "3/4")
    user.fill(user.new, Key="H")
    expect(user.page.locator("#planned")).to_contain_text("'H' is not a key")

    user.make("A waltz at 140 BPM. Am F C G", "Waltz at 140 BPM", Key="", BPM="90", Length="4 bars", Seed="7")
    assert user.row("Tempo")[0] == "90 BPM"
    assert user.seconds() == pytest.approx(8)
    expect(user.piece.locator(".facts")).to_contain_text(re.compile("model.* · seed 7"))
    assert user.download(tmp_path).name == "Waltz at 140 BPM.wav"

    user.fill(user.change, Continue_for="2 bars")
    user.page.keyboard.press("Enter")
    user.opens("Waltz at 140 BPM, continued")
    assert user.seconds() == pytest.approx(12)
    assert np.allclose(np.diff([beat["time"] for beat in plan_of(user, tmp_path)["beats"]]), 60 / 90, atol=0.01)


def test_no_prompt_makes_nothing_and_enter_twice_makes_one_piece(studio, user, out):
    user.press("Generate")
    expect(user.alert).to_have_text("describe the music in Prompt first")
    user.fill(user.new, Prompt="Calm piano", Length="2")
    user.page.keyboard.press("Enter")
    user.page.keyboard.press("Enter")
    user.opens("Calm piano")
    expect(user.page.locator("#works li")).to_have_count(0)
    assert [path.name for path in out.glob("*.wav")] == ["Calm piano.wav"]


def test_an_upload_plays_and_keeps_its_own_music_through_mistakes(studio, user, song, tmp_path):
    user.make("A waltz at 140 BPM. Bb F", "Waltz at 140 BPM", Length="2")
    (tmp_path / "notes.mp3").write_text("not audio")
    user.upload(tmp_path / "notes.mp3")
    expect(user.alert).to_contain_text("cannot decode notes.mp3")
    user.upload(song)
    user.opens("My song")
    assert user.seconds() == pytest.approx(9.6)
    assert user.row("Tempo") == ["100 BPM"]
    assert re.match("E minor|G major", user.row("Key")[0])
    expect(user.chords()).to_have_text([re.compile(f"^{root}") for root in ("Em", "C", "G", "D")])

    for start, end, message in (
        ("soon", "0:06", "From must be a time such as 4.5, 0:04 or bar 3, not 'soon'"),
        ("0:04", "0:30", "To (0:30) is past the end of the piece, which lasts 0:09.6"),
    ):
        user.fill(user.change, From=start, To=end)
        user.press("Repaint")
        expect(user.alert).to_have_text(message)
    user.page.reload()
    user.opens("My song")
    expect(user.field(user.change, "To")).to_have_value("0:30")
    expect(user.field(user.new, "Prompt")).to_have_value("A waltz at 140 BPM. Bb F")

    user.fill(user.change, To="0:06")
    user.press("Repaint")
    user.opens("My song, repainted")
    expect(user.piece.locator(".facts a")).to_have_text("My song")
    assert re.search(r"\d of 2 new bars", user.row("Chords")[2])
    assert (user.row("Chords")[0][0], user.row("Beats")[0]) == ("C", "3")
    expect(user.piece.locator(".bars b")).to_have_count(2)
    plan = plan_of(user, tmp_path)
    assert Path(plan["edit"]["of"]).read_bytes() == song.read_bytes()
    assert plan["bpm"] == pytest.approx(100, abs=1)
    assert [span["label"][0] for span in plan["chords"]] == [*"ECGD"]
    (before, rate), (after, _) = soundfile.read(song), soundfile.read(user.download(tmp_path))
    assert np.array_equal(after[: 4 * rate], before[: 4 * rate])
    assert not np.array_equal(after[4 * rate : 6 * rate], before[4 * rate : 6 * rate])


def test_back_keeps_the_form_with_its_piece_and_never_loses_a_draft(studio, user, page):
    prompt = user.field(user.new, "Prompt")
    user.make("Slow piano", "Slow piano (sketch)", "Sketch", Length="2", BPM="70")
    user.make("Fast guitar", "Fast guitar (sketch)", "Sketch", BPM="")
    page.go_back()
    user.opens("Slow piano (sketch)")
    expect(prompt).to_have_value("Slow piano")
    expect(user.field(user.new, "BPM")).to_have_value("70")
    page.go_forward()
    user.opens("Fast guitar (sketch)")
    expect(prompt).to_have_value("Fast guitar")

    prompt.fill("Half an idea")
    page.go_back()
    user.opens("Slow piano (sketch)")
    user.fill(user.change, From="0:01")
    for come_back in (page.go_back, page.get_by_role("link", name="Make music").click):
        page.get_by_role("link", name="MIDI", exact=True).click()
        expect(prompt).to_have_value("")
        come_back()
        user.opens("Slow piano (sketch)")
        expect(prompt).to_have_value("Half an idea")
        expect(user.field(user.change, "From")).to_have_value("0:01")
    user.press("Reuse")
    expect(prompt).to_have_value("Slow piano")
    expect(user.field(user.new, "Seed")).to_have_value(re.compile(r"\d+"))


def test_pieces_are_marked_renamed_and_deleted_and_outlast_a_restart(user, page, out, pop, tmp_path):
    name = "<img src=x onerror=alert(1)> a/b"
    put_in(out, pop, "Pop")
    with serving_studio(out) as address:
        page.goto(f"{address}/make")
        user.make("Calm piano", "Calm piano (sketch)", "Sketch", Length="2", Seed="5")
        user.press("Mark Calm piano (sketch)", user.piece)
        expect(user.piece.locator(".star")).to_have_attribute("aria-pressed", "true")
        user.press("Rename")
        page.keyboard.type(name)
        page.keyboard.press("Enter")
        user.opens(name)
        opened(user, "Pop")
        user.press("Delete")
        expect(user.shelf).to_have_text([name])
    assert [path.name for path in out.glob("*.wav")] == ["img src=x onerror=alert(1) a b.wav"]
    assert (out / "deleted/Pop.wav").read_bytes() == pop.read_bytes()

    with serving_studio(out) as address:
        page.goto(f"{address}/make")
        page.get_by_label("Show").select_option("Deleted")
        user.press("Restore Pop")
        expect(user.shelf).to_have_count(0)
        page.get_by_label("Show").select_option("All")
        expect(user.shelf).to_have_text([name, "Pop"])
        page.get_by_label("Search the library").fill("drums")
        expect(user.shelf).to_have_text(["Pop"])
        page.get_by_label("Search the library").fill("")
        page.get_by_label("Show").select_option("Marked")
        expect(user.shelf).to_have_text([name])
        opened(user, name)
        expect(user.field(user.new, "Prompt")).to_have_value("Calm piano")
        assert plan_of(user, tmp_path)["seed"] == 5


def test_a_dropped_file_is_kept_until_it_is_deleted_and_erased(user, page, out, pop):
    put_in(out, pop, "Pop")
    with serving_studio(out) as address:
        page.goto(f"{address}/make")
        user.drop("Idée.wav", pop.read_bytes())
        user.opens("Idée")
        user.row("Tempo")
        opened(user, "Pop")
        user.press("Compare Idée")
        user.press("Work on this")
        user.opens("Idée")
        user.press("Delete", user.piece)
        page.get_by_label("Show").select_option("Deleted")
        page.evaluate("() => { window.confirm = () => false }")
        user.press("Erase Idée")
        assert (out / "deleted/Idée.wav").read_bytes() == pop.read_bytes()
        page.evaluate("() => { window.confirm = () => true }")
        user.press("Erase Idée")
        expect(user.piece).to_be_hidden()
        assert not [*out.glob("deleted/*")]
        page.go_back()
        user.opens("Pop")
        assert not user.alert.count()


def test_what_the_released_studio_left_is_in_the_library(out, user, page, model, tmp_path):
    with tarfile.open(Path(__file__).parent / "released/9de9fa6-studio.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    before = {path: path.read_bytes() for path in out.iterdir()}
    with serving_studio(out, model=[model]) as address:
        page.goto(f"{address}/make")
        upload = re.compile(r"^Upload of \d+ \w+ 20\d\d at ")
        expect(user.shelf).to_have_count(4)
        expect(user.shelf.filter(has_text=upload)).to_have_count(2)
        user.shelf.first.click()
        expect(user.alert).to_contain_text("cannot decode Upload of")

        opened(user, "Waltz")
        expect(user.chords()).to_have_text(["Gm7", "C7"])
        expect(user.piece.locator(".facts")).to_contain_text("model · seed 1")
        assert user.download(tmp_path).name == "Waltz.wav"
        user.press("Continue")
        user.opens("Waltz, continued")
        assert user.row("Metre")[0] == "3/4"

        page.goto(f"{address}/midi")
        expect(user.shelf).to_have_text(["Add a bass", "Sad piano"])
        opened(user, "Add a bass")
        expect(user.piece.locator(".facts a")).to_have_text("Sad piano")
        assert user.seconds() > 0.5
    assert {path: path.read_bytes() for path in before} == before


def test_two_pieces_play_side_by_side_from_the_same_place(studio, user, page, out, pop):
    for name in ("First", "Second"):
        put_in(out, pop, name)
    page.reload()
    opened(user, "First")
    user.press("Compare Second")
    expect(page.locator("#beside .name")).to_have_text("Second")
    assert user.seconds() == user.seconds("#beside") == pytest.approx(8)
    user.piece.get_by_label("Timeline").focus()
    for key in ("ArrowRight", "Space"):
        page.keyboard.press(key)
    wait_for(lambda: user.player("#piece", "currentTime") > 2)
    page.keyboard.press("x")
    wait_for(lambda: user.player("#piece", "paused"))
    assert not user.player("#beside", "paused")
    wait_for(lambda: user.player("#beside", "played.length && audio.played.end(audio.played.length - 1) > 2"))
    assert user.player("#beside", "played.start(audio.played.length - 1)") >= 2


def test_a_loop_and_a_chosen_range_play_round(studio, user, page):
    user.new.get_by_label("Loop").check()
    user.make("Funk, 240 BPM in 4/4", "Funk, 240 BPM in 4/4 (sketch)", "Sketch", Length="4 bars")
    assert (user.seconds(), user.player("#piece", "loop")) == (4, True)
    user.fill(user.change, From="bar 2", To="bar 2")
    expect(user.piece.locator(".chosen")).to_be_visible()
    user.piece.locator("audio").evaluate(
        """audio => {
            window.seeks = [];
            audio.addEventListener("seeking", () => seeks.push(audio.currentTime));
        }"""
    )
    wait_for(lambda: page.evaluate("seeks.length") >= 2)
    assert page.evaluate("seeks[1]") == pytest.approx(1, abs=0.05)


def test_requested_against_heard_is_judged_bar_by_bar(studio, user, page, out, pop):
    record = put_in(out, pop, "Right")
    labels = dict(zip(["C", "G", "Am", "F"], ["C", "Am", "G", "Fmaj7"], strict=True))
    put_in(out, pop, "Swapped", chords=[span | {"label": labels[span["label"]]} for span in record["chords"]])
    # The paper's bins put 114 with 120, and part 140 from a hair over it.
    put_in(out, pop, "Slower", bpm=114, beats=[beat | {"time": beat["time"] * 120 / 114} for beat in record["beats"]])
    api.sketch(POP.replace("120", "140"), out / "Edge.wav", bars=4, seed=1)
    put_in(out, out / "Edge.wav", "Over the edge", bpm=140.4)
    page.reload()
    for name, label, verdict in (
        ("Right", "Chords", "✓ matches: 4 of 4 bars"),
        ("Over the edge", "Tempo", "✓ matches"),
        ("Slower", "Tempo", "✗ differs: [56]% fast"),
        ("Swapped", "Chords", "✗ differs: 2 of 4 bars"),
    ):
        opened(user, name)
        assert re.fullmatch(verdict, user.row(label)[2])
    expect(user.piece.locator(".bars > div")).to_have_text(["1✓", "2✗", "3✗", "4✓"])


def test_a_range_snaps_to_bars_and_a_chord_is_edited_where_it_stands(studio, user, page, out, pop, tmp_path):
    put_in(out, pop, "Pop")
    page.reload()
    opened(user, "Pop")
    user.row("Tempo")
    start, end = (user.field(user.change, label) for label in ("From", "To"))
    box = user.piece.get_by_label("Timeline").bounding_box()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 20)
    page.mouse.up()
    assert (start.input_value(), end.input_value()) == ("bar 2", "bar 3")
    chosen = user.piece.locator(".chosen").bounding_box()
    assert (chosen["x"] - box["x"], chosen["width"]) == pytest.approx((box["width"] / 4, box["width"] / 2), abs=1)
    for key in ("Escape", "End", "Shift+ArrowLeft", "Shift+ArrowLeft"):
        page.keyboard.press(key)
    assert (start.input_value(), end.input_value()) == ("bar 3", "bar 4")
    page.keyboard.press("Escape")

    user.edit_chord(1, "Qm")
    expect(user.alert).to_contain_text("Qm")
    user.edit_chord(1, "e7")
    expect(end).to_have_value("bar 2")
    page.reload()
    expect(user.chords()).to_have_text(["C", "E7", "Am", "F"])
    user.press("Sketch again")
    user.opens("Pop, new chords")
    assert user.row("Chords")[::2] == ["C E7 Am F", "✓ matches: 4 of 4 bars"]

    sketched, rate = soundfile.read(user.download(tmp_path))
    user.edit_chord(3, "Dm")
    expect(end).to_have_value("bar 4")
    user.fill(user.change, From="bar 4")
    with page.expect_response("**/sketch") as sketch:
        user.press("Repaint")
    assert sketch.value.ok
    user.opens("Pop, repainted")
    expect(user.chords()).to_have_text(["C", "E7", "Am", "Dm"])
    assert np.array_equal(soundfile.read(user.download(tmp_path))[0][: 6 * rate], sketched[: 6 * rate])
    user.fill(user.change, From="bar 2", To="bar 4")
    user.press("Repaint")
    user.opens("Pop, repainted 2")
    expect(user.chords()).to_have_text(["C", "E7", "Am", "Dm"])  # and not those of its prompt again


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_every_label_on_a_timeline_is_whole_and_clear_of_the_others(studio, user, page, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.goto(f"{studio}/midi")
    verse, chorus = "C | G | Am | F#m7b5 B7 Bbmaj7 Ebmaj7/G", "F | G | C | C C C Abmaj7/Eb"
    user.make(f"Pop, 160 BPM. Verse: {verse}, 8 bars. Chorus: {chorus}", "Pop, 160 BPM (sketch)", "Sketch")
    expect(user.piece.locator(".section")).to_have_text(["Verse", "Chorus"])
    expect(user.piece.locator(".barline")).to_have_count(12)
    expect(user.piece.locator(".gutter")).to_contain_text(re.compile("Section.*Bar.*C4.*Time"))
    expect(user.piece.locator(".axis")).to_contain_text(re.compile("0:00.*0:10"))
    expect(user.chords().last).to_have_text("Abmaj7/Eb")
    labels = user.piece.locator(".chord, .heard, .section, .axis span").evaluate_all(
        """labels => labels.map(label => {
            const text = document.createRange(), scroller = label.closest(".scroller");
            text.selectNodeContents(label);
            const { left, right, top, bottom } = text.getBoundingClientRect();
            const edge = scroller.getBoundingClientRect().left;
            return { left, right, top, bottom, fits: right <= label.getBoundingClientRect().right + 0.5
                && left >= edge && right <= edge + scroller.scrollWidth - scroller.scrollLeft + 0.5 };
        })"""
    )
    assert all(label["fits"] for label in labels)
    for one, other in combinations(labels, 2):
        assert any(
            a[end] <= b[start]
            for a, b in ((one, other), (other, one))
            for start, end in (("left", "right"), ("top", "bottom"))
        )
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_long_work_shows_progress_plays_a_sketch_and_is_cancelled(studio, user, page, out, monkeypatch):
    call, go_on, steps = MusicPipeline.__call__, threading.Event(), []

    def held_at_the_third_step(*arguments, on_step, **options):
        def step():
            on_step()
            steps.append(None)
            assert len(steps) != 3 or go_on.wait(120)

        return call(*arguments, on_step=step, **options)

    monkeypatch.setattr(MusicPipeline, "__call__", held_at_the_third_step)
    user.fill(user.new, Prompt="Held piano", Length="5")
    user.press("Generate")
    expect(page.locator("#sketch")).to_be_visible()
    wait_for(lambda: user.player("#sketch", "currentTime") > 0)
    assert user.seconds("#sketch") == pytest.approx(5)
    page.reload()
    held = page.locator("#works li", has_text="Held piano")
    expect(held).to_contain_text(re.compile(r"Generating [1-9]\d?%"))
    user.press("Generate")  # the same again, which is the same work

    user.make("Quick guitar", "Quick guitar (sketch)", "Sketch", Length="2")
    user.fill(user.new, Prompt="Next flute")
    user.press("Generate")
    expect(page.locator("#works li", has_text="Next flute")).to_contain_text("Waiting its turn")
    user.press("Cancel", held)
    expect(held).to_have_count(0)
    user.fill(user.new, Prompt="Unwanted oboe")
    user.press("Generate")
    expect(page.locator("#sketch")).to_be_visible()
    user.press("Cancel", page.locator("#works li", has_text="Unwanted oboe"))
    expect(page.locator("#sketch")).to_be_hidden()
    user.fill(user.change, From="0:01")  # a result does not take the place of a piece that is being changed
    go_on.set()
    page.locator("#tray").get_by_role("link", name="Next flute").click()
    user.opens("Next flute")
    assert sorted(path.stem for path in out.glob("*.wav")) == ["Next flute", "Quick guitar (sketch)"]
    assert len(steps) == 3 + json.loads((out / "Next flute.wav.json").read_text())["steps"]


def test_choosing_a_model_with_predictors_or_a_stereo_one(out, user, page, model, released_mustango, tmp_path):
    predicting, ace = shutil.copytree(model, tmp_path / "ours/predicting"), tmp_path / "theirs/ace"
    copy_predictors(released_mustango, predicting)
    predicted = StoredPredictors(predicting).rhythm("Some gentle music with a flute").bpm
    with serving_studio(out, model=[write_ace_step(ace, is_turbo=True), predicting]) as address:
        page.goto(f"{address}/make")
        user.new.get_by_text("More").click()
        user.make("A ballad. C G", "Ballad", Length="3", Lyrics="La la.txt")
        expect(user.piece.locator(".facts")).to_contain_text(re.compile("48 kHz stereo.*theirs/ace"))
        user.fill(user.change, From="1", To="2")
        user.press("Repaint")
        user.opens("Ballad, repainted")
        assert plan_of(user, tmp_path)["lyrics"].strip() == "La la.txt"
        sound = soundfile.info(user.download(tmp_path))
        assert (sound.samplerate, sound.channels, sound.duration, user.seconds()) == (48_000, 2, 3, 3)

        user.fill(user.new, Prompt="Some gentle music with a flute")
        user.new.get_by_role("combobox").select_option(label="ours/predicting")
        expect(user.field(user.new, "BPM")).to_have_attribute("placeholder", f"{predicted:g}")
        user.press("Generate")
        expect(user.alert).to_contain_text("this model cannot sing")
        user.make("Some gentle music with a flute", "Some gentle music with a flute", Lyrics="")
        assert user.row("Tempo")[0] == f"{predicted:g} BPM" == "150 BPM"


def test_midi_is_written_opened_accompanied_and_infilled(studio, user, page, corpus, tmp_path):
    page.goto(f"{studio}/midi")
    user.make("Piano at 120 BPM in 4/4. C | F", "Piano at 120 BPM in 4/4", Length="2 bars")
    expect(user.chords()).to_have_text(["C", "F"])
    assert (user.row("Tempo")[0], user.row("Metre")[0]) == ("120 BPM", "4 to the bar")
    (tmp_path / "junk.mid").write_text("junk")
    user.upload(tmp_path / "junk.mid")
    expect(user.alert).to_have_text("junk.mid is not a MIDI file")

    original = read_midi(corpus / "midi/starter-00000.mid")
    user.upload(corpus / "midi/starter-00000.mid")
    user.opens("starter-00000")
    expect(user.piece.locator(".surface .part")).to_have_count(len(original.score.instruments))
    assert user.seconds() >= original.score.duration
    assert re.fullmatch(r"\d+ BPM", user.row("Tempo")[0])
    user.fill(user.change, Describe_the_change="Add only a tuba")
    user.press("Add instruments")
    user.opens("starter-00000, accompanied")
    expect(user.piece.locator(".key")).to_contain_text("tuba")
    assert read_midi(user.download(tmp_path)).tracks[:-1] == original.tracks
    assert read_midi(Path(plan_of(user, tmp_path)["midi"])).tracks == original.tracks

    user.fill(user.change, Describe_the_change="")
    user.edit_chord(1, "Bb7")
    expect(user.field(user.change, "To")).to_have_value(re.compile("bar"))
    user.press("Infill")
    user.opens("starter-00000, infilled")
    expect(user.piece.locator(".facts")).to_contain_text(re.compile(r"[1-9]\d* added, [1-9]\d* removed"))
    expect(user.chords().nth(1)).to_have_text("Bb7")
    page.reload()
    expect(user.shelf).to_have_count(4)


def test_with_nothing_there_each_view_says_what_to_do(page, tmp_path):
    with serving_studio(tmp_path / "out") as address:
        page.goto(address)
        for view, command in {
            "Make music": "train",
            "MIDI": "midi demo",
            "Dataset": "demo",
            "Listening test": "evaluate",
        }.items():
            page.get_by_role("link", name=view).click()
            expect(page.locator("code", has_text=f"intempo {command}").first).to_be_visible()
    assert not (tmp_path / "out").exists()


def test_the_command_finds_its_models_and_is_private(model, midi_model, tmp_path):
    (tmp_path / "intempo-out/midi-demo").mkdir(parents=True)
    (tmp_path / "intempo-out/midi-demo/model").symlink_to(midi_model)
    with (
        running(tmp_path, "--model", model, "--model", "someone/another") as studio,
        httpx.Client(base_url=studio.address, trust_env=False, timeout=60) as client,
    ):
        assert f'"{model}"' in client.get("/make").text and "someone/another" in client.get("/make").text
        assert "midi-demo/model" in client.get("/midi").text
        listening = [each for each in psutil.Process(studio.pid).net_connections() if each.status == "LISTEN"]
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
        assert client.get("/", headers={"Host": "other.example"}).status_code == 403
        assert client.post("/make/work", headers={"Origin": "http://other.example"}).status_code == 403
        assert client.get("/make/pieces/..%2Fratings/file").is_client_error
        refusal = client.post("/make/work", data={"action": "new", "prompt": "Piano", "model": "not-given"})
        assert "was not given the model" in refusal.text

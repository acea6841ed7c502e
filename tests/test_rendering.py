"""Loops, sections, and the tags that a DAW reads."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from intempo.app import api
from intempo.data_contracts.augmentation import Ramp
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.plan import Marking, Plan, Section
from intempo.data_contracts.signatures import Signature
from intempo.data_contracts.sources import Span
from intempo.model.canvas import Canvas
from intempo.model.codecs.spectral import SpectralCodec
from intempo.model.excerpts import excerpt, repeating
from intempo.model.frame_controls import frame_controls
from intempo.model.pipeline import MusicPipeline
from intempo.model.splicing import closed_loop
from intempo.tasks.audio.decoding import read_channels, read_tags
from intempo.tasks.audio.encoding import encode
from intempo.tasks.audio.originals import Original
from intempo.tasks.audio.tags import Tags
from tests.ace_miniature import write_ace_step

C_MAJOR, D_MAJOR = Key.parse("C"), Key.parse("D")


@pytest.fixture(scope="module")
def pipeline(model):
    return MusicPipeline.from_pretrained(model)


def plan_of(meters, bpm=120, **fields):
    """Return a plan of one chord, with a bar of each of these lengths."""
    positions = [place + 1 for meter in meters for place in range(meter)]
    beats, seconds = tuple(Beat(n * 60 / bpm, place) for n, place in enumerate(positions)), len(positions) * 60 / bpm
    features = Features(bpm, meters[0], C_MAJOR, beats=beats, chords=(ChordSpan(0, seconds, Chord.parse("C13#11")),))
    return Plan("Pop", seconds, features, **fields)


def song(last_repeats):
    parts = [("Piano", None), ("Loud drums", None), ("Piano", last_repeats)]
    return plan_of([4] * 6, sections=tuple(Section("", 4 * n, 4 * n + 4, *each) for n, each in enumerate(parts)))


def acid_of(path):
    """Return the acid chunk as libsndfile, and so Audacity, reads it."""
    log = soundfile.info(path, verbose=True).extra_info.partition("acid : 24")[2].splitlines()[1:8]
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in log)}


def join_against_the_rest(loop):
    """Return the roughness at the join, and the level just before it, as shares of those elsewhere."""
    loop = np.atleast_2d(loop)
    roughness = np.abs(np.diff(np.tile(loop, 2), 2)).max(axis=0)
    length, tail = loop.shape[1], loop.shape[1] // 400
    at_join = roughness[length - 2 : length].max() / np.quantile(roughness, 0.999)
    return at_join, loop[:, -tail:].std() / loop[:, -30 * tail : -10 * tail].std()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 400)), min_size=1, max_size=6), st.booleans())
def test_each_frame_is_decided_only_by_windows_that_read_its_own_text(runs, are_whole):
    sections = np.repeat(*zip(*runs, strict=True))
    decided = np.zeros(len(sections), bool)
    for start, section, decides in Canvas.of_frames(len(sections)).windows(sections, 128, are_whole):
        assert len(decides) == min(128, len(sections)) if are_whole else len(decides) <= 128
        assert (sections[start : start + len(decides)][decides] == section).all()
        decided[start : start + len(decides)] |= decides
    assert decided.all()


def test_a_section_is_made_under_its_own_text_and_returns_as_itself(pipeline):
    first = song(last_repeats=0)
    reworded = replace(first, sections=(first.sections[0], replace(first.sections[1], text="Harp"), first.sections[2]))
    music = [pipeline(plan, seed=0, steps=4).audios[0] for plan in (first, reworded, song(last_repeats=None))]
    usual, changed, unrelated = (
        SpectralCodec().encode(torch.from_numpy(each).reshape(3, -1))[..., 20:80] for each in music
    )
    moved = (usual - changed).abs().mean(dim=(1, 2))
    assert moved[1] > 2 * max(moved[0], moved[2])
    assert (usual[2] - usual[0]).abs().mean() < 0.6 * (unrelated[2] - unrelated[0]).abs().mean()


@settings(max_examples=40)
@given(st.lists(st.integers(2, 13), min_size=1, max_size=5))
def test_each_bar_has_the_controls_of_its_own_metre(meters):
    meters = [*meters, meters[-1]]
    controls, starts = frame_controls(plan_of(meters, bpm=150), 0, 10 * sum(meters)), 10 * np.cumsum([0, *meters])
    for meter, start in zip(meters, starts, strict=False):
        alone = frame_controls(plan_of([meter] * 2, bpm=150), 0, 10 * meter)
        np.testing.assert_allclose(controls[start : start + 10 * meter, :33], alone[:, :33], atol=1e-5)


def test_the_controls_follow_a_change_of_key_or_signature_and_a_sections_ramp():
    markings = (Marking(0, 50, Signature(2), C_MAJOR), Marking(2.4, 50, Signature(6, 8), D_MAJOR))
    sections = (Section("", 0, 2.4, ""), Section("", 2.4, 4.8, "", ramp=Ramp(rising=False)))
    plan = plan_of([2, 2], bpm=50, markings=markings, sections=sections)
    controls = frame_controls(plan, 0, 120)
    assert controls[[59, 60], -13:-1].argmax(axis=1).tolist() == [0, 2]
    off_beats = controls[:, 17].reshape(4, 30)  # each beat has 30 frames
    assert [np.flatnonzero(each > 1.9).tolist() for each in off_beats[1:3]] == [[15], [10, 20]]
    assert not controls[:59, -1].any() and controls[-1, -1] < -1.3
    np.testing.assert_allclose(frame_controls(excerpt(plan, Span(1, 4.8)), 35, 60), controls[60:], atol=0.01)
    late = frame_controls(excerpt(plan, Span(3, 4.8)), 0, 45)
    np.testing.assert_allclose(late[:, -25:], controls[75:, -25:], atol=1e-5)  # the key and the loudness


def test_a_loops_controls_run_on_past_both_ends():
    controls = frame_controls(repeating(plan_of([3], is_loop=True), 1.52, Span(-3, 5)), -38, 3 * 38).reshape(3, 38, -1)
    np.testing.assert_allclose(controls[[0, 2]], controls[[1, 1]], atol=1e-5)


@settings(max_examples=40)
@given(st.integers(8000, 20_000), st.floats(0.01, 0.05))
def test_a_tone_of_any_length_loops_with_no_click(length, speed):
    loop = closed_loop(0.5 * np.sin(speed * np.arange(30_000)), 4000, length, 8000)
    assert len(loop) == length and np.abs(np.diff(np.tile(loop, 2))).max() < 0.75 * speed + 0.005


@pytest.mark.parametrize("kind", ["light", "munet", "ace"])
def test_every_model_makes_a_loop_of_exact_length_with_a_clean_join(request, tmp_path, kind):
    if kind == "light":
        pipeline = request.getfixturevalue("pipeline")
    else:
        folder = (
            write_ace_step(tmp_path, ratios=(8, 8)) if kind == "ace" else request.getfixturevalue("released_mustango")
        )
        pipeline = MusicPipeline.from_pretrained(folder, "cpu", torch.float32)
    decoded, decode = [], pipeline.model.codec.decode
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline.model.codec, "decode", lambda latents: decoded.append(latents) or decode(latents))
        music = pipeline(plan_of([4], bpm=97, is_loop=True), seed=0, steps=1, sketch=0)
    assert music.audios[0].shape[-1] == round(4 * 60 / 97 * music.sample_rate)
    click, level = join_against_the_rest(music.audios[0])
    assert click < 1.2 and level > 0.2
    assert kind == "light" or torch.equal(decoded[0][..., :25], decoded[0][..., 62:87])  # its end leads to its start


@pytest.mark.parametrize("container", ["WAV", "FLAC", "OGG", "MP3"])
def test_a_file_carries_its_tempo_and_key_and_keeps_its_length(tmp_path, container):
    plan = plan_of([4], bpm=97.6)
    plan = replace(plan, features=replace(plan.features, key=Key.parse("F#m")))
    content = encode(np.random.default_rng(0).uniform(-0.5, 0.5, (2, 12_345)).astype(np.float32), 44_100, container)
    (path := tmp_path / "a").write_bytes(Tags.of_plan(plan).written_into(content, container))
    is_id3 = container in ("WAV", "MP3")
    expected = {"tbpm": "98", "tkey": "F#m"} if is_id3 else {"bpm": "97.6", "initialkey": "F#m", "key": "F#m"}
    assert read_tags(path).items() >= expected.items()
    assert soundfile.info(path).frames == read_channels(path).samples.shape[1] == 12_345


@pytest.mark.parametrize(
    ("signature", "bars", "beats", "tempo"),
    [("3/4", 2, 6, 120), ("6/8", 4, 12, 180), ("7/8", 2, 7, 60), ("7/8", 1, 7, 120)],
)
def test_a_wav_loop_tells_a_daw_a_whole_count_of_beats_that_fits_its_tempo(tmp_path, signature, bars, beats, tempo):
    plan = plan_of([Signature.parse(signature).beats] * bars, is_loop=True, signature=Signature.parse(signature))
    silence = np.zeros(round(plan.duration * 8000), np.float32)
    (path := tmp_path / "a.wav").write_bytes(Tags.of_plan(plan).written_into(encode(silence, 8000, "WAV"), "WAV"))
    acid = acid_of(path)
    assert (acid["Meter"], int(acid["Beats"]), float(acid["Tempo"])) == (signature, beats, tempo)
    assert acid["Root note"] == "0x3C" and "(Loop,RootNoteValid,StretchOn,RAMBased" in acid["Flags"]
    path.write_bytes(Original.read(path, print).encoded(np.tile(silence, (1, 3)), "WAV"))
    assert int(acid_of(path)["Beats"]) == 3 * beats


def test_both_commands_write_a_charts_loop_to_the_sample(model, tmp_path):
    (tmp_path / "chart.txt").write_bytes("97 bpm, 3/4, in F# minor\r\n| F#m | C#7 |\r\n".encode("utf-8-sig"))
    request = {"chart": tmp_path / "chart.txt", "bars": 2, "loop": True, "seed": 0}
    records = [
        api.sketch("", tmp_path / "a.wav", **request),
        *api.generate("Pop", model, tmp_path / "b.wav", **request),
    ]
    for record in records:
        loop, rate = read_channels(path := Path(record["path"]))
        assert loop.shape[1] == round(6 * 60 / 97 * rate) and join_against_the_rest(loop)[0] < 1.2
        assert [each["label"] for each in record["chords"]] == ["F#m", "C#7"]
        assert (acid_of(path)["Beats"], read_tags(path)["tkey"]) == ("6", "F#m")


@pytest.mark.parametrize(("content", "message"), [(None, "No such file"), (b" ", "is empty"), (b"\xff\xfe", "UTF-8")])
def test_a_chart_that_cannot_be_read_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "chart.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"chart.txt.*{message}"):
        api.plan("Pop", chart=tmp_path / "chart.txt")


def test_ace_step_takes_one_pass_over_the_whole_song_for_each_text(tmp_path):
    pipeline, passes = MusicPipeline.from_pretrained(write_ace_step(tmp_path, ratios=(8, 8)), "cpu", torch.float32), []
    plan = api.plan("Pop at 120 bpm.\nVerse: C G, 2 bars, piano.\nChorus: F G, 2 bars.\nForm: Verse, Chorus, Verse")
    with pipeline.model.denoiser.register_forward_pre_hook(lambda _, inputs: passes.append(inputs[0].shape[-1])):
        pipeline(plan, steps=1, sketch=0)
    assert (passes, pipeline.sketch_strength(replace(plan, text="Pop"))) == ([300, 300], 0.25)

"""Continuing and repainting keep the rest of a file."""

import io
import json
import shutil
import tarfile
from pathlib import Path

import mutagen
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from mutagen import id3

from intempo.app import api
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.settings.generation_parameters import GenerateParameters
from intempo.data_contracts.sources import Span
from intempo.flows.generation import generate_music
from intempo.model.editing import Edit
from intempo.model.pipeline import MusicPipeline
from intempo.model.planning.extent import Extent
from intempo.model.planning.options import Options
from intempo.model.planning.timeline import within
from intempo.model.splicing import splice
from intempo.tasks.audio.decoding import read_channels, read_tags
from intempo.tasks.audio.originals import Original
from intempo.tasks.audio.riff import Chunk, chunks_of, wave_of
from intempo.tasks.runtime.progress import no_progress
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.files import sha256_of
from intempo.tasks.verification.saved_plans import controls_of

CONTAINERS = {"wav": "WAV", "flac": "FLAC", "ogg": "OGG", "mp3": "MP3"}


@pytest.fixture(scope="module")
def pipeline(model):
    return MusicPipeline.from_pretrained(model)


@pytest.fixture
def generate(pipeline, model, tmp_path):
    def generated(prompt, name, **options):
        parameters = GenerateParameters(prompt=prompt, model=str(model), out=str(tmp_path / name), seed=0, **options)
        with Runner(progress=no_progress) as runner:
            return generate_music(runner, parameters, lambda *_: pipeline)[0]

    return generated


def noise(channels, count, level=0.1, seed=0):
    return np.random.default_rng(seed).normal(0, level, (channels, count))


def decibels(samples):
    return 20 * np.log10(samples.std(axis=-1))


def rewritten(path, container, longer=0):
    original = Original.read(path, print)
    return original.encoded(np.pad(original.audio.samples, [(0, 0), (0, longer)]), container)


def controls(path):
    notes = []
    return controls_of(path, read_channels(path), notes.append), notes


def test_a_four_minute_master_keeps_every_other_sample_and_the_model_hears_little_of_it(generate, pipeline, tmp_path):
    rate, source = 22_050, tmp_path / "master.wav"
    soundfile.write(source, noise(2, 240 * rate).T, rate, "PCM_24")
    saved = api.plan("Am F C G at 100 bpm", duration=240).to_record()
    checksum = sha256_of(source)
    Path(f"{source}.json").write_text(json.dumps(saved | {"checksums": {"old name.wav": checksum}}))
    frames = []
    with pipeline.model.denoiser.register_forward_pre_hook(lambda _, inputs: frames.append(inputs[0].shape[-1])):
        record = generate("Piano", "out.wav", audio=str(source), repaint=(120, 124), steps=1)
    (before, _), (after, _) = (soundfile.read(each, dtype="int32") for each in (source, record["path"]))
    changed = np.flatnonzero((before != after).any(axis=1))
    assert 120 * rate <= changed[0] and changed[-1] < 124 * rate and len(changed) > 3.99 * rate
    assert soundfile.info(record["path"]).subtype == "PCM_24"
    assert sum(frames) < 25 * 25
    assert (record["chords"], record["beats"]) == (saved["chords"], saved["beats"])


def test_a_continuation_starts_after_the_last_sample_at_its_level(generate, corpus):
    source = corpus / "audio/starter-00000.flac"
    record = generate("Pop", "out.flac", audio=str(source), duration=14)
    (before, rate), after = read_channels(source), read_channels(Path(record["path"]))
    assert (after.rate, after.duration, record["edit"]["follows"]) == (rate, 14, "what was heard")
    np.testing.assert_array_equal(after.samples[:, : 10 * rate], before)
    assert decibels(after.samples[:, 10 * rate :]) == pytest.approx(decibels(before[:, 6 * rate :]), abs=2)


@pytest.mark.parametrize(
    ("kind", "subtype", "container"),
    [
        *(("WAV", each, "WAV") for each in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        *(("FLAC", each, "FLAC") for each in ("PCM_S8", "PCM_16", "PCM_24")),
        ("AIFF", "PCM_24", "WAV"),
        ("WAVEX", "PCM_24", "FLAC"),
    ],
)
def test_every_depth_comes_back_exactly(tmp_path, kind, subtype, container):
    soundfile.write(tmp_path / "in", noise(3, 4001, level=0.6).T, 96_000, subtype, format=kind)
    content = io.BytesIO(rewritten(tmp_path / "in", container))
    with soundfile.SoundFile(content) as file:
        assert (file.subtype, file.samplerate) == (subtype, 96_000)
        np.testing.assert_array_equal(file.read(), soundfile.read(tmp_path / "in")[0])


def test_real_files_of_every_format_come_back_exactly_as_wav(shared, tmp_path):
    for path in (*(shared / "data/formats").iterdir(), *(shared / "cases/audio").glob("*.mp3")):
        (tmp_path / "out.wav").write_bytes(rewritten(path, "WAV"))
        np.testing.assert_array_equal(
            *(read_channels(each).samples for each in (path, tmp_path / "out.wav")), path.name
        )


def test_a_loud_mp3_is_not_turned_down_and_its_loss_is_named(generate, tmp_path, capsys):
    soundfile.write(tmp_path / "in.mp3", noise(2, 3 * 44_100, level=2).clip(-1, 1).T, 44_100)
    before = read_channels(tmp_path / "in.mp3").samples
    assert before.max() > 1.2
    for name in ("out.wav", "out.mp3"):
        record = generate("Rock", name, audio=str(tmp_path / "in.mp3"), repaint=(2, 3), steps=1)
        after = read_channels(tmp_path / name).samples
        assert after.shape == before.shape
        assert decibels(after[:, :88_200]) == pytest.approx(decibels(before[:, :88_200]), abs=0.5)
        is_exact = np.array_equal(after[:, :88_200], before[:, :88_200])
        assert is_exact == record["edit"]["keeps_samples"] == ("encoded again" not in capsys.readouterr().err)
        assert is_exact == (name == "out.wav")


@pytest.mark.parametrize(("channels", "rate", "message"), [(6, 48_000, "6 channels"), (2, 96_000, "96,000 Hz")])
def test_a_kind_of_file_that_would_change_the_channels_or_rate_is_refused(generate, tmp_path, channels, rate, message):
    soundfile.write(tmp_path / "in.wav", noise(channels, rate).T, rate)
    with pytest.raises(InputError, match=message):
        generate("Rock", "out.mp3", audio=str(tmp_path / "in.wav"))


@pytest.mark.parametrize("source", CONTAINERS)
@pytest.mark.parametrize("target", CONTAINERS)
def test_tags_and_covers_are_kept_from_any_kind_of_file_to_any(tmp_path, source, target):
    soundfile.write(tmp_path / "first.mp3", noise(2, 4410).T, 44_100)
    tags = id3.ID3()
    for frame in (id3.TIT2(text="Été 夏"), id3.TPE2(text="Us"), id3.TXXX(desc="MOOD", text="Calm")):
        tags.add(frame)
    tags.add(id3.APIC(mime="image/png", type=3, data=b"a cover"))
    tags.save(tmp_path / "first.mp3")
    (tmp_path / f"in.{source}").write_bytes(rewritten(tmp_path / "first.mp3", CONTAINERS[source]))
    (out := tmp_path / f"out.{target}").write_bytes(rewritten(tmp_path / f"in.{source}", CONTAINERS[target]))
    assert read_tags(out).items() >= {"title": "Été 夏", "album_artist": "Us", "mood": "Calm"}.items()
    assert [each.data for each in Original.read(out, print).tags.pictures] == [b"a cover"]
    assert mutagen.File(out).info.channels == 2


def test_a_wav_file_keeps_its_other_chunks_and_its_speakers(tmp_path):
    with soundfile.SoundFile(tmp_path / "in.wav", "w", 48_000, 4, "PCM_24", format="WAVEX") as file:
        file.title = "Mine"
        file.write(noise(4, 999).T)
    chunks = [*chunks_of((tmp_path / "in.wav").read_bytes()), Chunk(b"iXML", b"<a/>!")]
    (tmp_path / "in.wav").write_bytes(wave_of(chunks))
    kept = dict(chunks_of(rewritten(tmp_path / "in.wav", "WAV")))
    assert all(kept[name] == content for name, content in chunks if name != b"fact")


@pytest.mark.parametrize("model_channels", [1, 2])
@pytest.mark.parametrize(
    "mix",
    [[[1, 0], [1, 0]], [[1, 0.6], [1, -0.6]], [[1, 0], [0.2, 0.1]], [[1, 0], [-1, 0]], [[3, 1], [3, -1]], [[0.01, 0]]],
    ids=["dual mono", "wide", "to the left", "opposed", "loud", "quiet mono"],
)
def test_the_new_part_has_the_level_balance_and_width_around_it(mix, model_channels):
    original = (np.array(mix) @ noise(2, 6 * 22_050)).clip(-1, 1)
    made = Audio(noise(model_channels, 4 * 16_000, level=0.03, seed=1).astype(np.float32), 16_000)
    new = Edit(Audio(original, 22_050), Span(2, 4)).applied(made, 1, is_loop=False)[:, 45_000:87_000]
    assert decibels(new) == pytest.approx(decibels(original), abs=0.5)
    assert np.corrcoef(new) == pytest.approx(np.corrcoef(original), abs=0.05)
    assert np.abs(new).max() < 1


def test_the_level_moves_from_one_side_to_the_other_and_passes_over_silence():
    rate, made = 8000, Audio(noise(1, 30 * 8000, seed=1).astype(np.float32), 8000)
    rising = noise(1, 30 * rate) * np.repeat([0.3, 1], 15 * rate)
    new = Edit(Audio(rising, rate), Span(5, 25)).applied(made, 0, is_loop=False).reshape(30, rate)
    assert decibels(new[[5, 24]]) == pytest.approx(decibels(new[[4, 25]]), abs=1.5)
    ended = np.pad(noise(1, 5 * rate, level=0.02), [(0, 0), (0, 5 * rate)])
    new = Edit(Audio(ended, rate), Span(10, 20)).applied(made, 0, is_loop=False)
    assert new[:, 10 * rate :].std() == pytest.approx(0.02, rel=0.05)


@settings(max_examples=40)
@given(st.integers(1, 3), st.integers(2, 9999), st.sampled_from([0, 1e-5, 0.3]), st.sampled_from([0, 0.1]), st.data())
def test_any_audio_however_short_or_silent_can_be_edited(channels, length, level, model_level, data):
    original, start = noise(channels, length, level).astype(np.float32), data.draw(st.integers(0, length))
    start = length if start + 400 > length else start
    end = data.draw(st.integers(start + 400, start + 9000 if start == length else length))
    made = Audio(noise(2, 12_000, model_level).astype(np.float32), 4000)
    result = Edit(Audio(original, 8000), Span(start / 8000, end / 8000)).applied(made, 0, is_loop=False)
    assert result.shape == (channels, max(length, end)) and np.isfinite(result).all()
    np.testing.assert_array_equal(result[:, :start], original[:, :start])


@settings(max_examples=40)
@given(st.integers(0, 4000), st.integers(400, 3000), st.floats(0, 6.28), st.booleans())
def test_a_splice_changes_nothing_else_and_does_not_click(start, count, phase, continues):
    rate, start = 8000, 4000 if continues else min(start, 4000 - count)
    original, new = (0.5 * np.sin(0.05 * np.arange(size) + shift)[None] for size, shift in ((4000, 1), (count, phase)))
    result = splice(original, new, start, rate)
    np.testing.assert_array_equal(result[:, :start], original[:, :start])
    np.testing.assert_array_equal(result[:, start + count :], original[:, start + count :])
    assert np.abs(np.diff(result)).max() < 0.04  # the tone's own steps are 0.025


def test_a_generated_waltz_goes_on_in_three_with_its_chords(generate):
    first = generate("A waltz at 120 bpm. C G Em F", "a.wav", bars=4, steps=1)
    longer = generate("Strings", "b.wav", audio=first["path"], bars=4, steps=1)
    assert [beat["position"] for beat in longer["beats"]] == [1, 2, 3] * 8
    assert [(each["start"], each["label"]) for each in longer["chords"]] == [
        *zip(np.arange(8) * 1.5, ["C", "G", "Em", "F"] * 2, strict=True)
    ]
    assert read_tags(Path(longer["path"]))["tbpm"] == "120"


@pytest.mark.parametrize("is_saved", [True, False])
def test_a_file_longer_than_any_plan_keeps_its_bars_and_takes_new_chords(is_saved):
    ten_minutes = api.plan("A waltz at 90 bpm. C | G | Am | F", duration=600)
    longer = Extent(kept=600).plan("Harp", Options.parse(bars=100), ten_minutes if is_saved else ten_minutes.features)
    mended = Extent(kept=800, repaint=(400, 404)).plan("Dm E7", Options(), longer if is_saved else longer.features)
    for plan, changed in ((longer, {}), (mended, {200: "Dm", 201: "E7"})):
        assert [time for time, place in plan.features.beats if place == 1] == pytest.approx(range(0, 800, 2), abs=0.01)
        heard = [str(within(plan.features.chords, 2 * bar + 1, 800)[0].chord) for bar in range(400)]
        assert heard == [changed.get(bar, ("C", "G", "Am", "F")[bar % 4]) for bar in range(400)]


def test_a_repainted_loop_stays_a_loop_with_its_own_join(generate):
    first = generate("Pop at 120 bpm. C G", "a.wav", bars=2, loop=True, steps=1)
    record = generate("Harp", "b.wav", audio=first["path"], repaint=(0, 2), steps=1)
    before, after = (read_channels(Path(each["path"])).samples[0] for each in (first, record))
    assert record["loop"] and (after[1000:30_000] != before[1000:30_000]).any()
    np.testing.assert_allclose(after[:8], before[:8], atol=1e-3)


def test_a_saved_plan_outlives_new_tags_but_not_new_audio(tmp_path):
    for name, prompt in (("a.flac", "Pop at 100 bpm. C G Am F"), ("b.flac", "Pop at 100 bpm. E B C#m A")):
        api.sketch(prompt, tmp_path / name, seed=0, duration=8)
    file = mutagen.File(tmp_path / "a.flac")
    file["title"] = "Mine"
    file.save()
    assert isinstance(controls(tmp_path / "a.flac")[0], Plan)
    shutil.copy(tmp_path / "b.flac", tmp_path / "a.flac")
    heard, notes = controls(tmp_path / "a.flac")
    assert isinstance(heard, Features) and "heard afresh" in notes[0]
    (tmp_path / "b.flac.json").write_text("[1]")
    assert controls(tmp_path / "b.flac")[0] == heard


def test_a_plan_saved_by_the_first_release_is_followed_unless_the_audio_goes_against_it(tmp_path):
    with tarfile.open(Path(__file__).parent / "released/9de9fa6.tar.xz") as archive:
        archive.extractall(tmp_path, [each for each in archive if each.name.startswith("waltz")], filter="data")
    plan, notes = controls(tmp_path / "waltz.wav")
    assert (plan.features.meter, plan.features.bpm, notes) == (3, 140, [])
    api.sketch("Pop at 100 bpm. E B", tmp_path / "other.wav", seed=0, duration=4)
    shutil.copy(tmp_path / "other.wav", tmp_path / "waltz.wav")
    assert isinstance(controls(tmp_path / "waltz.wav")[0], Features)

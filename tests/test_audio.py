import re
import shutil
from random import Random

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from intempo.data_contracts.augmentation import (
    Augmentation,
    Ramp,
    draw_mild_variants,
    draw_paired_variants,
    draw_variants,
)
from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.sources import Span
from intempo.tasks.audio.decoding import decode, read_audio, read_tags, read_windows
from intempo.tasks.audio.encoding import encode
from intempo.tasks.audio.stretching import render_variants, rubber_band
from tests.helpers import tone

needs_rubberband = pytest.mark.skipif(not shutil.which("rubberband"), reason="needs the rubberband program")
STRETCHERS = [
    BuildSettings(),
    BuildSettings(recipe="paper"),
    pytest.param(BuildSettings(stretcher="pyrubberband"), marks=needs_rubberband),
]


def transcode(audio, path, codec, rate, layout="mono"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(audio.at_rate(rate)[None] * 0.5, format="fltp", layout="mono")
        frame.sample_rate = rate
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def with_damage(path, span=None):
    sentences = []
    return read_audio(path, span, sentences.append), sentences


def four_seconds(path, codec, hertz=440, rate=44_100, layout="mono"):
    return transcode(Audio(tone(hertz, 4, rate), rate), path, codec, rate, layout)


def test_every_ordinary_format_decodes(shared):
    paths = (shared / "data/formats").iterdir()
    durations = {path.name: read_audio(path, on_damage=pytest.fail).duration for path in paths}
    assert len(durations) == 23
    assert durations["41 - 6 channels (5.1).flac"] == pytest.approx(8.1, abs=0.01)
    assert durations["alac.m4a"] == pytest.approx(3.68, abs=0.01)
    assert durations["45 - no total number of samples set.flac"] == pytest.approx(7.01, abs=0.01)


@pytest.mark.parametrize(("seconds", "expected"), [(25, [10, 10, 5]), (21, [10, 11]), (20, [10, 10]), (3, [3])])
def test_windows_lose_nothing(tmp_path, seconds, expected):
    soundfile.write(tmp_path / "a.flac", tone(440, seconds, 8000), 8000)
    assert [window.duration for window in read_windows(tmp_path / "a.flac", None, 10, 2)] == expected


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_a_span_is_cut_at_the_right_sample(tmp_path, corpus, suffix):
    path = tmp_path / f"a.{suffix}"
    soundfile.write(path, *read_audio(corpus / "audio/starter-00000.flac"))
    expected = read_audio(path).samples[5 * 44_100 : 8 * 44_100]
    np.testing.assert_allclose(read_audio(path, Span(5, 8)).samples, expected, atol=1e-3)


def test_tags_that_are_not_utf8_do_not_stop_a_file(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "a.flac", "w", 8000, 1) as file:
        file.genre = "Cafe Jazz"
        file.write(tone(440, 2, 8000))
    path.write_bytes(path.read_bytes().replace(b"Cafe", b"Caf\xe9"))
    assert read_audio(path).duration == 2
    assert read_tags(path)["genre"] == "Caf Jazz"


@pytest.mark.parametrize(
    ("name", "seconds", "damage"),
    [
        ("lyrics3", 12, []),
        ("padded", 12, []),
        ("joined", 24.06, []),
        ("damaged", 11.97, ["damaged.mp3 is damaged: 1 packet was skipped, starting at 6.2 s"]),
        ("truncated", 0.08, ["truncated.mp3 is cut short: it holds 0.1 s of the 12.0 s that its header states"]),
    ],
)
def test_untidy_mp3s_last_as_long_as_ffmpeg_plays_them(shared, name, seconds, damage):
    audio, sentences = with_damage(shared / f"cases/audio/{name}.mp3")
    assert (audio.duration, sentences) == (pytest.approx(seconds, abs=0.01), damage)


@pytest.mark.parametrize("name", ["avi mp3", "m4v aac", "ac3 ac3", "flv mp3", "mpg mp2", "wmv mp3"])
def test_other_containers_decode(tmp_path, name):
    suffix, codec = name.split()
    audio, sentences = with_damage(four_seconds(tmp_path / f"a.{suffix}", codec))
    assert (audio.duration, sentences) == (pytest.approx(4, abs=0.1), [])


@pytest.mark.parametrize(("suffix", "codec"), [("mp3", "mp3"), ("aac", "aac"), ("ogg", "libopus")])
def test_a_stream_may_change_its_rate_and_channels(tmp_path, suffix, codec):
    parts = [(440, 48_000, "mono"), (660, 24_000, "stereo")]
    content = b"".join(four_seconds(tmp_path / f"a.{suffix}", codec, *part).read_bytes() for part in parts)
    (tmp_path / f"both.{suffix}").write_bytes(content)
    audio, sentences = with_damage(tmp_path / f"both.{suffix}")
    assert (audio.rate, audio.duration, sentences) == (48_000, pytest.approx(8, abs=0.2), [])
    assert [np.abs(np.fft.rfft(audio.samples[at * 48_000 :][:48_000])).argmax() for at in (1, 6)] == [440, 660]


@pytest.mark.parametrize("suffix", ["wav", "flac", "aiff", "mp3"])
def test_a_file_that_is_cut_short_is_named(tmp_path, suffix):
    soundfile.write(path := tmp_path / f"a.{suffix}", tone(440, 8, 22_050), 22_050)
    whole = path.read_bytes()
    path.write_bytes(whole + b"TAG".ljust(128))
    assert with_damage(path)[1] == []
    path.write_bytes(whole[: len(whole) // 2])
    audio, (sentence,) = with_damage(path)
    assert audio.duration == pytest.approx(4, abs=0.3)
    assert re.match(rf"a.{suffix} is cut short: it holds {audio.duration:.1f} s of the 8\.[01] s", sentence)
    assert with_damage(path, Span(0, 2))[1] == []


def test_an_estimated_length_raises_no_alarm(tmp_path):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 4 * 44_100)
    soundfile.write(path := tmp_path / "a.mp3", np.concatenate([np.zeros(2 * 44_100), noise]), 44_100)
    path.write_bytes(path.read_bytes().replace(b"Xing", b"\0\0\0\0", 1))
    audio, sentences = with_damage(path)
    with av.open(str(path)) as container:
        assert container.duration / av.time_base > audio.duration + 1
    assert sentences == []


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    four_seconds(tmp_path / "other.mp3", "mp3")
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile other.mp3\n")
    with av.open("list.wav") as container:
        assert container.streams.audio
    with pytest.raises(UnusableAudioError, match="cannot decode"):
        read_audio(tmp_path / "list.wav")


def test_stereo_that_cancels_is_not_silence(tmp_path):
    samples = tone(440, 3, 8000)
    soundfile.write(tmp_path / "a.wav", np.column_stack([samples, -samples]), 8000)
    assert np.abs(read_audio(tmp_path / "a.wav").samples).max() == pytest.approx(0.5, abs=0.01)


def test_nan_samples_are_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.full(8000, np.nan), 8000, subtype="FLOAT")
    with pytest.raises(UnusableAudioError, match="NaN"):
        read_audio(tmp_path / "a.wav")


def render_variant(source, variant, settings):
    return dict(render_variants(source, [variant], settings))[0]


@given(st.sampled_from([draw_variants, draw_paired_variants]), st.integers(), st.floats(2, 60))
def test_the_eleven_variants(draw, seed, duration):
    variants = draw(duration, Random(seed))
    assert [each.amount for each in variants if each.kind == "pitch"] == [-3, -2, -1, 1, 2, 3]
    assert [0.0499 < abs(each.amount - 1) < 0.2501 for each in variants if each.kind == "tempo"] == [True] * 4
    assert [0.1 <= each.amount <= 0.5 for each in variants if each.kind == "volume"] == [True]


@pytest.mark.parametrize("settings", STRETCHERS)
@pytest.mark.parametrize("semitones", [-3, 2])
def test_a_pitch_shift_is_in_tune_and_keeps_the_length(settings, semitones):
    samples = render_variant(Audio(tone(440, 4, 44_100), 44_100), Augmentation("pitch", semitones), settings)
    assert len(samples) == 4 * 16_000
    assert np.abs(np.fft.rfft(samples)).argmax() / 4 == pytest.approx(440 * 2 ** (semitones / 12), rel=0.003)


@pytest.mark.parametrize("rate", [0.8, 1.12, 1.25])
def test_a_synthesised_chord_stays_clean(rate):
    chord = Audio(tone(440, 4, 44_100) + tone(554, 4, 44_100, level=0.3), 44_100)
    samples = render_variant(chord, Augmentation("tempo", rate), BuildSettings())[4000:36_000]
    power = np.abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    assert power[874:887].sum() + power[1102:1115].sum() > 0.999 * power.sum()


def test_the_papers_draws_are_as_released():
    assert [each.amount for each in draw_variants(10, Random(0))[6:]] == [1.2016, 1.0581, 1.131, 1.2436, 0.302]


@given(st.integers())
def test_each_tempo_has_the_stretch_of_a_different_pitch_shift(seed):
    for variants in draw_paired_variants(10, Random(seed)), draw_mild_variants(Random(seed)):
        pitches, tempi = ([each.stretch for each in variants if each.kind == kind] for kind in ("pitch", "tempo"))
        assert len(set(pitches) & set(tempi)) == len(tempi)


@pytest.mark.parametrize(("source_rate", "rate"), [(44_100, 16_000), (16_000, 16_000), (22_050, 48_000)])
def test_variants_that_share_a_stretch_each_keep_their_own_pitch_and_length(source_rate, rate):
    source = Audio(np.stack([tone(440, 2, source_rate), tone(1000, 2, source_rate)]), source_rate)
    variants, stretches = draw_paired_variants(2, Random(0)), []

    def counted(*arguments):
        stretches.append(arguments[-1])
        return rubber_band(*arguments)

    rendered = dict(render_variants(source, variants, BuildSettings(sample_rate=rate), counted))
    assert len(stretches) == 6
    for index, variant in enumerate(variants):
        assert rendered[index].shape == (2, round(2 * rate / variant.rate))
        hertz = np.abs(np.fft.rfft(rendered[index], 4 * rate)).argmax(axis=1) / 4
        assert hertz == pytest.approx(np.array([440, 1000]) * 2 ** (variant.semitones / 12), rel=0.003)


def test_a_downward_shift_keeps_the_top_of_the_band():
    samples = render_variant(Audio(tone(8_700, 3, 44_100), 44_100), Augmentation("pitch", -3), BuildSettings())
    assert np.abs(np.fft.rfft(samples)).argmax() / 3 == pytest.approx(8_700 * 2**-0.25, rel=0.003)
    assert samples.std() > 0.2


@pytest.mark.parametrize("settings", STRETCHERS)
@pytest.mark.parametrize(
    "augmentation", [Augmentation("tempo", 0.76), Augmentation("tempo", 1.24), Augmentation("pitch", 3)]
)
def test_clicks_land_where_the_labels_say(settings, augmentation):
    times = np.arange(0.5, 9.6, 0.5)
    samples = tone(220, 10, 44_100, level=0.02)
    for time in times:
        samples[round(time * 44_100) :][:400] += tone(2000, 1, 44_100)[:400]
    output = np.abs(render_variant(Audio(samples, 44_100), augmentation, settings))
    for time in times / augmentation.rate:
        heard = time - 0.15 + output[round((time - 0.15) * 16_000) :][:4800].argmax() / 16_000
        assert heard == pytest.approx(time, abs=0.035)


@pytest.mark.parametrize("settings", STRETCHERS)
def test_a_full_scale_source_never_clips(settings):
    square = Audio(np.sign(tone(220, 3, 44_100)), 44_100)
    for augmentation in [Augmentation(), *draw_variants(3, Random(0))]:
        magnitudes = np.abs(render_variant(square, augmentation, settings))
        assert 0.9 < magnitudes.max() < 0.9901
        assert (magnitudes > 0.9899).mean() < 0.01  # turned down, not flattened


def test_a_long_clip_at_a_high_rate_is_stretched_whole():
    source = Audio(tone(440, 20, 48_000), 48_000)
    samples = render_variant(source, Augmentation("tempo", 0.8), BuildSettings(sample_rate=48_000))
    assert len(samples) == 25 * 48_000
    assert samples[-24_000:-4_800].std() > 0.25


def test_a_crescendo_rises_from_its_floor():
    ramp = Augmentation("volume", 0.2, Ramp(rising=True, end=4.0))
    samples = render_variant(Audio(tone(400, 8, 16_000), 16_000), ramp, BuildSettings())
    peaks = [samples[second * 16_000 :][:80].max() for second in (0, 2, 4, 7)]
    assert peaks == pytest.approx([0.1, 0.3, 0.5, 0.5], abs=0.01)


@pytest.mark.parametrize(("container", "rate", "seconds"), [("OGG", 16_000, 180), ("MP3", 96_000, 2)])
def test_long_and_high_rate_audio_encodes(container, rate, seconds):
    assert decode(encode(tone(440, seconds, rate), rate, container)).duration == pytest.approx(seconds, abs=0.1)

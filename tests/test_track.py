"""Whole-track labels, on synthetic music whose changes are known."""

import json
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.samples import Audio
from intempo.tasks.analysis.evidence import gather_evidence
from intempo.tasks.analysis.hearing import hear_track, label_track
from intempo.tasks.analysis.known import Known
from intempo.tasks.analysis.passages import passages
from intempo.tasks.analysis.rhythm import find_pulse
from intempo.tasks.analysis.track import Track
from intempo.tasks.analysis.viterbi import best_path

RATE = 22_050


def band(bars, bpm, meter=4, tonic=0):
    """I IV V I in the major: a kick and a bass note on each downbeat, and a hit and a chord on every beat."""
    rng, times = np.random.default_rng(0), np.arange(round(60 / bpm * RATE)) / RATE

    def note(pitch):
        hertz = 440 * 2 ** ((pitch - 69) / 12)
        return sum(np.sin(2 * np.pi * hertz * n * times) / n**1.5 for n in (1, 2, 3, 4)) * np.exp(-5 * times)

    kick = np.sin(2 * np.pi * 55 * times) * np.exp(-20 * times)
    hit = rng.standard_normal(len(times)) * np.exp(-50 * times)
    phrase = []
    for root in (tonic, tonic + 5, tonic + 7, tonic):
        chord = sum(note(60 + (root + step) % 12) for step in (0, 4, 7))
        phrase.append([chord + 3 * kick + 2 * note(36 + root) + 0.3 * hit])
        phrase[-1] += [0.7 * chord + (hit if place % 2 else kick + 0.3 * hit) for place in range(1, meter)]
    return (0.08 * np.concatenate([beat for bar in range(bars) for beat in phrase[bar % 4]])).astype(np.float32)


def labelled(evidence, **values):
    known = Known(**values)
    return label_track(evidence, find_pulse(evidence, known), known)


@pytest.fixture(scope="module")
def medley():
    """3 s of silence, 40 s at 120 BPM in four in C, 36 s at 100 in three in E, 6 s of silence, and 18 s more of it."""
    parts = [np.zeros(3 * RATE), band(20, 120), band(20, 100, 3, 4), np.zeros(6 * RATE), band(10, 100, 3, 4)]
    return hear_track([Audio(np.concatenate(parts, dtype=np.float32), RATE)])


@pytest.fixture(scope="module")
def steady():
    return gather_evidence([Audio(band(10, 120), RATE)])


def test_changes_of_tempo_metre_and_key_are_followed(medley):
    assert medley.duration == pytest.approx(103)
    for start, bpm, meter, key in ((3, 120, 4, "C"), (28, 120, 4, "C"), (50, 100, 3, "E"), (90, 100, 3, "E")):
        stated = medley.clip(start, 10).stated
        assert (stated.bpm, stated.meter, stated.key) == (pytest.approx(bpm, rel=0.01), meter, Key.parse(key))


def test_a_clip_across_a_change_is_in_doubt(medley):
    stated = medley.clip(38, 10).stated
    assert (stated.meter, stated.key) == (None, None)


def test_silence_holds_no_beats_or_chords(medley):
    for start, seconds in ((0, 2.9), (79.1, 5.8)):
        stated, estimates, _ = medley.clip(start, seconds)
        assert (stated, estimates.beats, estimates.chords) == (Features(), (), ())


def test_bar_lines_are_the_downbeats_and_start_their_clips(medley):
    true = np.r_[3 + 2 * np.arange(20), 43 + 1.8 * np.arange(20), 85 + 1.8 * np.arange(10)]
    lines = medley.bar_lines
    assert len(lines) > 40
    assert np.mean(np.abs(np.subtract.outer(lines, true)).min(axis=1) < 0.05) > 0.95
    for line in lines:
        assert medley.clip(round(line * 16_000) / 16_000, 10).stated.beats[0] == Beat(0, 1)


def test_a_track_survives_json(medley):
    assert Track.from_record(json.loads(json.dumps(medley.to_record(), allow_nan=False))) == medley


@settings(max_examples=40, derandomize=True, deadline=None)
@given(cuts=st.lists(st.floats(0.01, 102), max_size=6, unique=True))
def test_clips_share_out_the_beats_and_keep_within_their_bounds(medley, cuts):
    clips = [(medley.clip(start, end - start), end - start) for start, end in pairwise([0, *sorted(cuts), 103])]
    assert [beat.position for clip, _ in clips for beat in clip.estimates.beats] == [b.position for b in medley.beats]
    for clip, seconds in clips:
        assert all(0 <= beat.time < seconds for beat in clip.estimates.beats)
        assert all(0 <= span.start < span.end <= seconds for span in clip.estimates.chords)
        assert all(0 <= chance < 1 for chance in clip.confidence.values())


def test_a_half_time_passage_keeps_the_tracks_tempo():
    track = hear_track([Audio(np.concatenate([band(16, 140), band(8, 70)]), RATE)])
    assert track.clip(5, 10).estimates.bpm == pytest.approx(track.clip(40, 10).estimates.bpm, rel=0.02)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(silence=st.integers(0, 120_000), sound=st.integers(1, 150_000), size=st.integers(500, 100_000))
def test_passages_cover_the_sound_whatever_the_windows(silence, sound, size):
    samples = np.r_[np.zeros(silence), np.cos(np.arange(sound))].astype(np.float32)
    whole = list(passages([Audio(samples, 1000)]))
    streamed = list(passages(Audio(samples[start : start + size], 1000) for start in range(0, len(samples), size)))
    assert [each[:3] for each in streamed] == [each[:3] for each in whole]
    assert all(each.start + each.seconds == pytest.approx(after.start) for each, after in pairwise(whole))
    assert sum(each.seconds for each in whole) == pytest.approx(sound / 1000, abs=0.002)


def test_passages_are_yielded_before_the_stream_ends():
    windows = iter([Audio(np.cos(np.arange(10_000), dtype=np.float32), 1000)] * 100)
    next(passages(windows))
    assert len(list(windows)) >= 95


@pytest.mark.parametrize("bpm", [30, 60, 240])
def test_beats_fit_a_given_tempo(steady, bpm):
    stated, _, confidence = labelled(steady, bpm=bpm).clip(0, 20)
    assert (stated.bpm, confidence["bpm"]) == (bpm, 1)
    assert np.diff([beat.time for beat in stated.beats]) == pytest.approx(60 / bpm, abs=0.05)


@pytest.mark.parametrize("meter", range(2, 13))
def test_bars_fit_a_given_metre(steady, meter):
    stated, _, confidence = labelled(steady, meter=meter).clip(0, 20)
    assert (stated.meter, confidence["meter"]) == (meter, 1)
    assert all(beat.position == before.position % meter + 1 for before, beat in pairwise(stated.beats))


def test_given_beats_yield_the_tempo_and_metre(steady):
    beats = tuple(Beat(0.75 * n, (n + 3) % 5 + 1) for n in range(26))
    stated, _, confidence = labelled(steady, beats=beats).clip(0, 20)
    assert (stated.bpm, stated.meter, stated.beats) == (80, 5, beats)
    assert confidence["bpm"] == confidence["meter"] == confidence["beats"] == 1


def test_bars_are_found_on_given_beats_without_positions(steady):
    stated, _, confidence = labelled(steady, beats=tuple(Beat(n / 2, 0) for n in range(1, 40))).clip(0, 20)
    assert stated.beats == tuple(Beat(n / 2, n % 4 + 1) for n in range(1, 40))
    assert confidence["meter"] < confidence["beats"] == 1


@pytest.mark.parametrize("seconds", [0, 0.3, 5])
def test_given_labels_stand_where_nothing_is_heard(seconds):
    windows = [Audio(np.zeros(round(seconds * RATE), np.float32), RATE)]
    chords, key = (ChordSpan(0, 2, Chord.parse("Am")),), Key.parse("F#")
    stated = hear_track(windows, Known(97, 7, key, chords=chords)).clip(0, 5).stated
    assert stated == Features(97, 7, key, chords=chords)
    assert hear_track(windows).clip(0, 5).stated == Features()


@pytest.mark.parametrize("values", [{"bpm": 0}, {"bpm": np.nan}, {"meter": 13}, {"beats": (Beat(2, 1), Beat(1, 2))}])
def test_impossible_labels_are_refused(values):
    with pytest.raises(InputError):
        Known(**values)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**32), steps=st.integers(1, 5))
def test_no_path_beats_the_best_one(seed, steps):
    rng = np.random.default_rng(seed)
    scores, costs = rng.normal(size=(steps, 3)), rng.random((3, 3))

    def total(path):
        return scores[range(steps), path].sum() - sum(costs[pair] for pair in pairwise(path))

    assert total(best_path(scores, costs)) == pytest.approx(max(map(total, product(range(3), repeat=steps))))

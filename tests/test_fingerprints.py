from dataclasses import replace
from itertools import pairwise
from random import Random

import mido
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.fingerprints import audio_copies, fingerprint, midi_copies
from intempo.data_contracts.keys import Key
from intempo.data_contracts.samples import Audio
from intempo.tasks.arranging.styles import STYLES
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.midi.pieces import piece_windows
from intempo.tasks.recordings import audio_fingerprint, midi_fingerprint
from intempo.tasks.recordings.index import places_sharing_a_key
from intempo.tasks.scores.reading import parse_midi, read_midi
from intempo.tasks.starter.compose import compose
from intempo.tasks.starter.record import record, to_midi


@pytest.fixture(scope="module")
def songs(shared):
    return [read_audio(path) for path in sorted((shared / "data/gtzan").glob("*.flac"))[::10]]


@pytest.fixture(scope="module")
def song_prints(songs):
    return [fingerprint(song) for song in songs]


@pytest.fixture(scope="module")
def pieces(shared):
    folders = ("freedoom", "nottingham", "openmsx", "pop909")
    paths = [path for folder in folders for path in sorted((shared / "data/midi" / folder).glob("*.mid"))[:2]]
    return [read_midi(path).score for path in paths]


def audio_pairs(prints, first_new=0):
    return sorted(audio_fingerprint.matching_pairs(prints, first_new))


def midi_pairs(scores):
    return sorted(midi_fingerprint.matching_pairs([midi_fingerprint.fingerprint(score) for score in scores]))


def alike_pieces(style, count, seconds):
    """Return MIDI files with one key, tempo, bass line and accompaniment, and different tunes."""
    narrowed = {name: getattr(style, name)[:1] for name in ("harmony", "basses", "chord_patterns", "bass_patterns")}
    style = replace(style, tempo=(120, 120), progressions={"major": style.progressions["major"][:1]}, **narrowed)
    return [to_midi(compose(style, Key(0, "major"), seconds, Random(seed))) for seed in range(count)]


@given(st.lists(st.integers(0, 40), max_size=150), st.integers(0, 150))
def test_each_new_place_is_paired_with_the_first_that_has_its_key_and_few_others(keys, first_new):
    batches = places_sharing_a_key(np.array(keys, np.uint32), first_new)
    pairs = [pair for batch in batches for pair in zip(*batch, strict=True)]
    assert all(keys[a] == keys[b] != 0 and a < b >= first_new for a, b in pairs)
    assert len(set(pairs)) == len(pairs) <= 8 * len(keys)
    assert set(pairs) >= {(keys.index(k), i) for i, k in enumerate(keys) if k and keys.index(k) < i >= first_new}


def test_altered_copies_match_their_own_recording_alone(songs):
    rng = np.random.default_rng(0)
    for copies in zip(*(audio_copies(song, rng) for song in songs[:3]), strict=True):
        names, firsts, seconds = zip(*copies, strict=True)
        assert audio_pairs([fingerprint(each) for each in firsts + seconds]) == [(0, 3), (1, 4), (2, 5)], names[0]


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 3), st.floats(0, 20), st.floats(0, 40), st.sampled_from([8_000, 16_000]), st.floats(-3, 1))
def test_any_excerpt_is_known(songs, song_prints, index, start, silence, rate, log_gain):
    excerpt = songs[index].at_rate(rate)[round(start * rate) :][: 10 * rate] * np.float32(10**log_gain)
    copy = fingerprint(Audio(np.pad(excerpt, round(silence * rate)), rate))
    assert audio_pairs([*song_prints, copy]) == [(index, len(songs))]


@settings(max_examples=5, deadline=None)
@given(st.lists(st.floats(0, 1), max_size=6))
def test_how_the_windows_are_cut_changes_nothing(songs, cuts):
    whole = Audio(np.r_[songs[0].samples, songs[1].samples], songs[0].rate)
    fingerprinter = audio_fingerprint.Fingerprinter()
    for start, end in pairwise(round(cut * len(whole.samples)) for cut in sorted([0, *cuts, 1])):
        fingerprinter.add(Audio(whole.samples[start:end], whole.rate))
    assert fingerprinter.finish() == fingerprint(whole)


def test_the_rate_may_change_between_windows(songs, song_prints):
    fingerprinter = audio_fingerprint.Fingerprinter()
    for start, rate in ((0, 48_000), (5, 8_000)):
        fingerprinter.add(Audio(songs[0].at_rate(rate)[start * rate :][: 5 * rate], rate))
    assert audio_pairs([song_prints[0], fingerprinter.finish()]) == [(0, 1)]


def test_silence_drones_and_noise_match_nothing():
    times, rng = np.arange(12 * 8_000) / 8_000, np.random.default_rng(0)
    sounds = [np.zeros(0), np.ones(1), 0 * times, 0 * times + 0.1, rng.normal(size=len(times))]
    sounds += [np.sin(2 * np.pi * hertz * times) for hertz in (220, 440, 441)]
    prints = [fingerprint(Audio(np.pad(each, pad).astype(np.float32), 8_000)) for each in sounds for pad in (0, 9_000)]
    assert audio_pairs([*prints, audio_fingerprint.Fingerprinter().finish()]) == [(8, 9)]  # one noise, padded


def test_clips_with_one_accompaniment_stay_apart():
    clips = [record(midi, 0, 10, None, Random(0)) for midi in alike_pieces(STYLES[0], 4, 10)]
    assert audio_pairs([fingerprint(clip) for clip in [*clips, clips[2]]]) == [(2, 4)]


def test_each_of_many_new_copies_is_linked_to_an_earlier_one(song_prints):
    prints = song_prints * 2 + song_prints[:1] * 100
    pairs = audio_pairs(prints, 8)
    assert {second for first, second in pairs if first == 0} == set(range(8, 108))
    assert min(second for _, second in pairs) == 8 and len(pairs) <= 800
    assert audio_pairs(prints, len(prints)) == []


def test_altered_midi_matches_its_own_piece_alone(pieces):
    for index, piece in enumerate(pieces):
        for name, copy in midi_copies(piece, np.random.default_rng(index)):
            assert midi_pairs([*pieces, copy]) == [(index, len(pieces))], name


@pytest.mark.parametrize("track", [-3, -2, -1])
def test_a_track_may_be_dropped_or_added_though_all_are_piano(shared, tmp_path, track):
    path = shared / "data/midi/pop909/007.mid"
    file = mido.MidiFile(path)
    del file.tracks[track]
    file.save(tmp_path / "fewer.mid")
    scores = [read_midi(path).score, read_midi(tmp_path / "fewer.mid").score]
    assert len(scores[1].notes) < len(scores[0].notes)
    assert midi_pairs(scores) == midi_pairs(scores[::-1]) == [(0, 1)]


def test_midi_pieces_with_one_accompaniment_stay_apart():
    assert midi_pairs([parse_midi(midi).score for style in STYLES for midi in alike_pieces(style, 4, 24)]) == []


def test_midi_with_few_notes_matches_nothing_else(pieces):
    assert midi_pairs([replace(piece, notes=piece.notes[:count]) for count, piece in enumerate(pieces)]) == []


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_piece_is_known_from_its_first_window_of_tokens(pieces, recipe):
    chosen = pieces[2:4]
    windows = [next(piece_windows(piece, recipe, Random(0)))["tokens"] for piece in chosen]
    prints = [*map(midi_fingerprint.fingerprint_of_window, windows), *map(midi_fingerprint.fingerprint, chosen)]
    assert sorted(midi_fingerprint.matching_pairs(prints, 2)) == [(0, 2), (1, 3)]

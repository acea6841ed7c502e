import io
import subprocess
import sys
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

import mido
import numpy as np
import pretty_midi
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from intempo.app import api
from intempo.data_contracts.augmentation import Ramp
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.midi.instruments import DRUMS, find_instruments, instrument_name, kind_of
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.arranging.backing import CRASH, TOMS, voicings
from intempo.tasks.arranging.genres import GENRES
from intempo.tasks.arranging.sketch import arrangement_of, sketch_audio, sketch_midi
from intempo.tasks.arranging.styles import SNARE, TAMBOURINE
from intempo.tasks.evaluation.control import control_scores
from intempo.tasks.scores.reading import parse_midi
from tests import strategies

USUAL_FONT = Path(pretty_midi.__file__).with_name("TimGM6mb.sf2")
styles = st.sampled_from([genre.style.name for genre in GENRES])
seeds = st.integers(0, 999)
programs = st.integers(0, 127)


@st.composite
def plans(draw):
    """Any metre, uneven beats from any time and place in the bar or none, and chords anywhere, with gaps."""
    duration, meter, bpm = draw(st.floats(1, 20)), draw(st.integers(2, 12)), draw(st.floats(30, 290))
    waits = draw(st.lists(st.floats(0.8, 1.25).map(lambda share: share * 60 / bpm), max_size=40))
    times, first = accumulate(waits, initial=draw(st.floats(0, 3))), draw(st.integers(0, 11))
    beats = [Beat(round(time, 4), (first + index) % meter + 1) for index, time in enumerate(times) if time < duration]
    edges = sorted(draw(st.sets(st.floats(0, duration).map(lambda time: round(time, 2)), max_size=12)) | {duration})
    chords = [ChordSpan(*edge, draw(strategies.chords)) for edge in pairwise(edges) if draw(st.integers(0, 5))]
    features = Features(
        bpm=draw(st.sampled_from([bpm, None])),
        meter=draw(st.sampled_from([meter, None])),
        key=draw(st.none() | strategies.keys),
        beats=tuple(beats) if waits else (),
        chords=tuple(chords),
    )
    text = f"A {draw(styles)}" + draw(
        st.sampled_from(["", " for solo piano", " with no bass", " with a flute, a horn"])
    )
    return Plan(text, duration, features, draw(st.none() | strategies.ramps))


def read(plan, seed=0):
    return pretty_midi.PrettyMIDI(io.BytesIO(sketch_midi(plan, seed)))


def played(plan, seed=0):
    return {DRUMS if track.is_drum else track.program for track in read(plan, seed).instruments}


def notes_of(plan, role, seed=0):
    return next(part.notes for part in arrangement_of(plan, seed).parts if part.role == role)


def rms(samples):
    return np.sqrt(np.mean(samples**2))


@settings(max_examples=80)
@given(plans(), seeds)
def test_any_plan_is_arranged_within_its_length_and_on_its_beats_and_chords(plan, seed):
    data, features = sketch_midi(plan, seed), plan.features
    midi, written = pretty_midi.PrettyMIDI(io.BytesIO(data)), parse_midi(data).score.beats(plan.duration + 1)
    notes = [(note, track.is_drum) for track in midi.instruments for note in track.notes]
    assert all(0 <= note.start < note.end <= plan.duration + 0.01 for note, _ in notes)
    has_bars = any(beat.position > 1 for beat in features.beats)
    whole_bars_from = next((beat.time for beat in features.beats if beat.position == 1), np.inf)
    for beat in features.beats:
        nearest = min(written, key=lambda each: abs(each.time - beat.time))
        assert nearest.time == pytest.approx(beat.time, abs=0.003)
        assert not has_bars or beat.time < whole_bars_from or nearest.position == beat.position
    leeway = 0.26 * max(np.diff([beat.time for beat in features.beats]), default=2)
    for time in (beat.time for beat in features.beats if beat.position == 1 and has_bars):
        struck = {note.pitch % 12 for note, is_drum in notes if not is_drum and 0 <= note.start - time < 0.01}
        for start, end, chord in features.chords:
            assert not start <= time < end - leeway or struck <= {*chord.pitch_classes, chord.lowest}


@settings(max_examples=12)
@given(plans(), st.sampled_from([16_000, 44_100, 48_000]))
def test_audio_has_the_plans_length_and_stays_below_full_scale(plan, rate):
    audio = sketch_audio(plan, 0, rate)
    assert (audio.shape, audio.dtype) == ((2, round(plan.duration * rate)), np.float32)
    assert np.abs(audio).max() < 1


@settings(max_examples=60)
@given(styles, st.lists(programs, min_size=1, max_size=5), st.lists(st.just(DRUMS) | programs, max_size=3), seeds)
def test_named_instruments_play_and_forbidden_ones_do_not(style, wanted, unwanted, seed):
    text = f"A {style} with {', '.join(map(instrument_name, wanted))}."
    text += "".join(f" No {instrument_name(each)}." for each in unwanted)
    playing, asked = played(api.plan(text), seed), find_instruments(text)
    for program in wanted:
        assert playing & {program, *kind_of(program), *(range(26, 31) if program == 27 else ())}
    assert not playing & {each for program in asked.unwanted for each in kind_of(program)} - set(wanted)


@pytest.mark.parametrize(
    ("text", "style", "roles"),
    [
        ("Not jazz: a rock song with a guitar", "rock song", {"chords": "overdriven electric guitar"}),
        ("A piano plays chords while a harp plays the melody", "pop song", {"melody": "harp", "chords": "piano"}),
        ("A sad violin over a cello", "ballad", {"melody": "violin", "bass": "cello", "drums": None}),
        ("A sad song with drums", "ballad", {"drums": "drums"}),
        ("A jazz waltz for solo piano", "jazz waltz", {"melody": "piano", "bass": "piano", "drums": None}),
        ("Funk with a guitar solo, without bass", "funk groove", {"bass": None, "drums": "drums"}),
        ("A drumless reggae backing track", "reggae song", {"melody": None, "drums": None}),
        ("A solo flute with drumming and ambient noise", "ballad", {"chords": "flute", "drums": "drums"}),
        ("Drum and bass", "drum and bass track", {"bass": "synth bass"}),
    ],
)
def test_the_prompt_chooses_the_style_and_who_plays_what(text, style, roles):
    record = arrangement_of(api.plan(text), 0).to_record()
    playing = {part["role"]: part["instrument"] for part in record["parts"]}
    assert (record["style"], {role: playing.get(role) for role in roles}) == (style, roles)


def test_every_style_can_be_named():
    for genre in GENRES:
        assert arrangement_of(Plan(f"A {genre.style.name}", 2), 0).genre == genre


def test_hand_percussion_brings_no_kit():
    assert {note.pitch for note in notes_of(api.plan("Pop with a tambourine, no snare or shaker"), "drums")} == {
        TAMBOURINE
    }


def test_instruments_beyond_the_channels_are_named():
    plan = api.plan(", ".join(map(instrument_name, range(56, 76))))
    left_out = arrangement_of(plan, 0).to_record()["instruments_left_out"]
    assert left_out
    assert {*map(instrument_name, played(plan)), *left_out} >= {*map(instrument_name, range(56, 76))}


@settings(max_examples=25)
@given(styles, st.integers(2, 7), seeds)
def test_a_phrase_returns_after_another_and_closes_on_the_tonic(style, meter, seed):
    plan = api.plan(style, duration=14 * meter, bpm=120, meter=meter, key="C", chords="C | F | G7 | C")
    tune = notes_of(plan, "melody", seed)

    def phrase(number):
        placed = [(round(note.start - 4 * meter * number, 3), note.pitch) for note in tune]
        return [(int(start * 4), pitch) for start, pitch in placed if 0 <= start < 4 * meter]

    assert phrase(0) == phrase(4) != phrase(2)
    assert phrase(0)[-1][1] % 12 != 0
    assert phrase(1)[-1][1] % 12 == 0


@given(st.lists(strategies.chords, min_size=2, max_size=8))
def test_voices_move_by_small_steps_and_leave_out_only_a_large_chords_root(chords):
    voiced = voicings(chords, 62)
    for chord, voicing in zip(chords, voiced, strict=True):
        assert {pitch % 12 for pitch in voicing} == set(chord.pitch_classes[len(chord.pitch_classes) > 4 :])
    for before, after in pairwise(voiced):
        assert np.mean([min(abs(pitch - other) for other in after) for pitch in before]) <= 4


def test_a_fill_leads_to_a_louder_chorus():
    plan = api.plan("A rock song", duration=32, bpm=120, chords="C | F | Am | G")
    drums, bass = notes_of(plan, "drums"), notes_of(plan, "bass")
    assert sum(note.pitch in (SNARE, *TOMS) for note in drums if 30 <= note.start < 32) >= 6
    assert [int(note.start) for note in drums if note.pitch == CRASH] == [16, 32, 48]
    verse, chorus = (np.mean([note.velocity for note in bass if note.start // 32 == half]) for half in (0, 1))
    assert chorus > verse + 5


@pytest.mark.parametrize(("chords", "ends"), [("C | F | G | C", True), ("C | F | C | G", False)])
def test_only_a_plan_that_ends_on_the_tonic_gets_an_ending(chords, ends):
    plan = api.plan("A rock song", duration=8, bpm=120, key="C", chords=chords)
    assert (notes_of(plan, "bass")[-1].length > 1.5) == ends
    assert not ends or notes_of(plan, "melody")[-1].pitch % 12 == 0


def test_the_backing_rests_where_no_chord_sounds():
    chords = (ChordSpan(0, 2, Chord.parse("C/E")), ChordSpan(4, 6, Chord.parse("G")))
    tracks = {
        track.name.rpartition("(")[2]: track.notes
        for track in read(Plan("pop", 6, Features(120, chords=chords))).instruments
    }
    for role in ("chords)", "held chords)", "bass)"):
        assert not [note for note in tracks[role] if note.start < 4 and note.end > 2.001]
    assert tracks["bass)"][0].pitch % 12 == 4


def test_the_file_says_what_it_is_and_a_seed_decides_it():
    plan = api.plan("A waltz in F# minor at 137 BPM", duration=60)
    assert sketch_midi(plan, 1) == sketch_midi(plan, 1) != sketch_midi(plan, 2)
    file = mido.MidiFile(file=io.BytesIO(sketch_midi(plan, 1)))
    said = {message.type: message for message in file.tracks[0]}
    assert "rule-based" in said["text"].text
    assert (said["key_signature"].key, said["time_signature"].numerator) == ("F#m", 3)
    assert [round(mido.tempo2bpm(each.tempo), 2) for each in file.tracks[0] if each.type == "set_tempo"] == [137]
    assert all(track.name for track in file.tracks)


def test_beats_too_far_apart_for_midi_are_counted_through():
    plan = Plan("pop", 30, Features(meter=1, beats=(Beat(0, 1), Beat(20, 1))))
    assert np.abs(read(plan).get_beats() - 20).min() < 0.002


def test_ten_minutes_stay_on_the_beat():
    beats = tuple(Beat(round(index * 60 / 67, 4), index % 4 + 1) for index in range(670))
    midi = read(Plan("A ballad for solo piano", 600, Features(67, 4, beats=beats)))
    assert midi.get_downbeats()[167] == pytest.approx(beats[668].time, abs=0.002)


def test_the_extractors_hear_a_plan_that_starts_inside_a_bar():
    beats = tuple(Beat(0.23 + index / 2, (index + 2) % 4 + 1) for index in range(20))
    edges = pairwise([0, 1.23, 3.23, 5.23, 7.23, 10])
    chords = tuple(
        ChordSpan(*edge, Chord.parse(each)) for edge, each in zip(edges, ["D", "Bm", "G", "A7", "D"], strict=True)
    )
    plan = Plan("A pop song", 10, Features(120, 4, beats=beats, chords=chords))
    left, right = audio = sketch_audio(plan, 0, 32_000)
    scores = control_scores(plan.features, extract_features(Audio(audio.mean(0), 32_000), "paper"))
    assert min(scores["CMO"], scores["beat_F"], scores["downbeat_F"], scores["chord_accuracy"]) > 85
    assert 0.3 < np.corrcoef(left, right)[0, 1] < 0.97
    assert rms(audio) == pytest.approx(0.12, rel=0.15)


def test_a_ramp_is_in_the_audio_and_the_midi():
    steady = api.plan("A house track", duration=4)
    plan = replace(steady, ramp=Ramp(rising=True, start=1, end=3))
    ramped, plain = (sketch_audio(each, 0, 16_000) for each in (plan, steady))
    assert np.allclose(ramped[:, :16_000], 0.25 * plain[:, :16_000])
    assert np.allclose(ramped[:, 48_000:], plain[:, 48_000:])
    values = [change.value for change in read(plan).instruments[0].control_changes if change.number == 11]
    assert (values[0], values[-1]) == (64, 127)


def test_a_named_soundfont_is_the_one_played(tmp_path):
    font, plan = USUAL_FONT.read_bytes(), api.plan("pop", duration=1)
    start, end = font.index(b"smpl") + 8, font.rindex(b"pdta") - 8
    inverted = (~np.frombuffer(font[start:end], "<i2")).tobytes()
    (tmp_path / "inverted.sf2").write_bytes(font[:start] + inverted + font[end:])
    usual = sketch_audio(plan, 0, 16_000)
    assert np.allclose(sketch_audio(plan, 0, 16_000, tmp_path / "inverted.sf2"), -usual, atol=0.01)
    (tmp_path / "silent.sf2").write_bytes(font[:start] + bytes(end - start) + font[end:])
    with pytest.raises(InputError, match=r"silent\.sf2 makes no sound"):
        sketch_audio(plan, 0, 16_000, tmp_path / "silent.sf2")


def with_samples_out_of_bounds(font):
    """The synthesiser loads this, and panics when it plays."""
    start = font.rindex(b"shdr") + 8
    return font[:start] + b"\xff\x7f" * ((len(font) - start) // 2)


@pytest.mark.parametrize(
    "damage", [None, lambda _: b"", lambda _: b"junk" * 99, lambda font: font[:-5000], with_samples_out_of_bounds]
)
def test_a_bad_soundfont_is_named(damage, tmp_path):
    if damage:
        (tmp_path / "bad.sf2").write_bytes(damage(USUAL_FONT.read_bytes()))
    with pytest.raises(InputError, match=r"bad\.sf2 cannot be"):
        sketch_audio(api.plan("pop", duration=1), 0, 16_000, tmp_path / "bad.sf2")


def test_sketching_imports_nothing_slow():
    code = "import sys, intempo.tasks.arranging.sketch; print({'torch', 'scipy', 'prefect'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

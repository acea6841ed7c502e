from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from intempo.app import midi_api
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.midi.instruments import DRUMS
from intempo.data_contracts.midi.score import NOTE
from intempo.model.midi.compass import within_compass
from intempo.model.midi.composer import Composer
from intempo.model.midi.planning import MidiRequest
from intempo.model.planning.options import Options
from intempo.model.planning.planner import make_plan
from intempo.tasks.analysis.extract import true_rhythm
from intempo.tasks.analysis.midi import midi_features
from intempo.tasks.midi.drafts import Draft
from intempo.tasks.scores.beat_finding import on_its_beat
from intempo.tasks.scores.reading import parse_midi, read_midi
from intempo.tasks.scores.writing import edited

PIANO, GUITAR, BASS, FLUTE, CELLO, NEW_BASS = 0, 27, 32, 73, 42, 33
BARS = 16
TRIADS = [(50, 54, 57), (55, 59, 62), (57, 61, 64), (50, 54, 57)]  # D G A D
BLANK = Draft.of(MidiRequest("", Options(bpm=120))).file


def played(seconds_of, instruments=(PIANO,)):
    """Return a file that says 120 BPM, with a chord a bar and a tune in half-beats. `seconds_of` times each beat."""
    rows = []
    for bar in range(BARS):
        triad = TRIADS[bar % 4]
        rows += [(4 * bar, 3.8, pitch, PIANO) for pitch in (triad[0] - 12, *triad)]
        rows += [(4 * bar + n / 2, 0.2 if n % 2 else 0.9, triad[n % 3] + 24, PIANO) for n in range(8)]
        others = {BASS: triad[0] - 12, GUITAR: triad[1], DRUMS: 36, FLUTE: triad[2] + 24}
        rows += [(4 * bar + n, 0.9, others[each], each) for n in range(4) for each in instruments if each != PIANO]
    notes = np.array(
        [(960 * seconds_of(at), 960 * seconds_of(at + held), *rest, 80, 0, 0) for at, held, *rest in rows], NOTE
    )
    return parse_midi(edited(BLANK, notes, notes[:0]))


def as_written(beat):
    return beat / 2


def with_rubato(beat):
    return 1.3 + 0.63 * beat + 0.25 * np.sin(beat / 4)


BAND = played(as_written, (PIANO, BASS, GUITAR, DRUMS))


@pytest.fixture(scope="module")
def compose(midi_model):
    composer = Composer.from_pretrained(midi_model)

    def compose(prompt, file=None, options=None, **extent):
        draft = Draft.of(MidiRequest(prompt, options or Options(), **extent), file)
        content, notes = draft.completed(partial(composer, seed=0))
        return parse_midi(content), notes, draft.plan

    return compose


def misses(times, true_times):
    return np.abs(np.asarray(times)[:, None] - true_times).min(axis=1)


@settings(max_examples=30)
@given(st.floats(0.02, 3), st.sampled_from([120, 120, 71, 80, 90, 104]))
def test_the_beat_and_bars_are_found_at_any_shift_and_tempo(shift, bpm):
    score = played(lambda beat: shift + beat * 60 / bpm).score
    found = on_its_beat(score)
    times, positions = np.array(found.beats(score.duration)).T
    assert misses(shift + np.arange(4 * BARS - 1) * 60 / bpm, times).max() < 0.02
    assert misses(shift + np.arange(BARS) * 240 / bpm, times[positions == 1]).max() < 0.02
    np.testing.assert_allclose(found.seconds(found.notes["end"]), score.seconds(score.notes["end"]), atol=1e-4)


def test_sequenced_files_keep_their_own_grid(shared):
    scores = [read_midi(path).score for path in sorted((shared / "data/midi/openmsx").glob("*.mid"))]
    assert all(on_its_beat(score) is score for score in scores)


def test_real_shifted_files_get_their_labelled_beats(shared):
    for path in sorted((shared / "data/midi/pop909").glob("*.mid"))[::6]:
        for features in (midi_features(read_midi(path).score, 60), true_rhythm(path, 0, 60)):
            beats = [beat.time for beat in features.beats]
            assert np.median(misses(beats, np.loadtxt(path.with_suffix(".beats"))[:, 0])) < 0.02


@pytest.mark.parametrize("seconds_of", [lambda beat: 0.69 + beat / 2, with_rubato])
def test_a_bass_plays_the_roots_on_the_beat_that_is_played(compose, seconds_of):
    before = played(seconds_of)
    after, notes, _ = compose("Add a bass under my piano", before, accompany=True)
    assert after.tracks[:-1] == before.tracks
    starts = after.score.seconds(notes["start"])
    assert np.mean(misses(starts, seconds_of(np.arange(8 * BARS) / 2)) < 0.04) > 0.9
    firsts = [notes["pitch"][np.abs(starts - seconds_of(4 * bar)).argmin()] % 12 for bar in range(BARS)]
    assert np.mean(np.equal(firsts, [TRIADS[bar % 4][0] % 12 for bar in range(BARS)])) > 0.8


@pytest.mark.parametrize(
    ("prompt", "written", "removed"),
    [
        ("Replace the bass, keep the piano", {BASS}, {BASS}),
        ("leave the bass alone", {PIANO, GUITAR, DRUMS}, {PIANO, GUITAR, DRUMS}),
        ("Rewrite everything except the drums", {PIANO, GUITAR, BASS}, {PIANO, GUITAR, BASS}),
        ("Redo the bass but don't touch the piano or the drums", {BASS}, {BASS}),
        ("Keep the piano, bass and drums", {GUITAR}, {GUITAR}),
        ("The piano and drums stay as they are", {GUITAR, BASS}, {GUITAR, BASS}),
        ("A livelier bass for my piano", {BASS}, {BASS}),
        ("A solo for the guitar", {GUITAR}, {GUITAR}),
        ("Replace the bass with a cello", {CELLO}, {BASS}),
        ("The bass, no guitar", {BASS}, {BASS, GUITAR}),
        ("Add a flute", {FLUTE}, set()),
        ("Keep the melody", {GUITAR, BASS, DRUMS}, {GUITAR, BASS, DRUMS}),
    ],
)
def test_an_infill_rewrites_only_what_it_is_told_to(prompt, written, removed):
    plan = Draft.of(MidiRequest(prompt, Options(), infill=(4, 8)), BAND).plan
    assert (set(plan.passages[0].ensemble.wanted), set(plan.removed["instrument"].tolist())) == (written, removed)


@pytest.mark.parametrize(
    ("prompt", "added"),
    [
        ("Add a bass to my piano piece", {NEW_BASS}),
        ("Add a cello, keep the drums as they are", {CELLO}),
        ("My piano ballad needs a cello", {CELLO}),
        ("A flute over the piano and drums", {FLUTE}),
        ("Add a second piano and a flute", {PIANO, FLUTE}),
        ("Add something to my piano", set()),
    ],
)
def test_accompanying_doubles_no_instrument_unasked(prompt, added):
    draft = Draft.of(MidiRequest(prompt, Options(), accompany=True), played(as_written, (PIANO, DRUMS)))
    wanted, unwanted = draft.plan.passages[0].ensemble
    assert set(wanted) == added
    assert {PIANO, DRUMS} <= set(unwanted)


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("Keep the cello", "no cello to keep; it has piano"),
        ("Keep the piano", "every instrument in that range is kept"),
        ("Keep the melody", "piano plays both"),
    ],
)
def test_what_cannot_be_kept_is_named(prompt, message):
    with pytest.raises(InputError, match=message):
        Draft.of(MidiRequest(prompt, Options(), infill=(4, 8)), played(as_written))


def test_numerals_are_read_in_the_files_key():
    plan = Draft.of(MidiRequest("Add a flute. I IV V vi", Options(), accompany=True), BAND).plan
    assert [str(span.chord) for span in plan.chords[:4]] == ["D", "G", "A", "Bm"]


def test_an_infill_past_the_end_keeps_the_files_length_and_says_so(midi_model, tmp_path):
    (tmp_path / "a.mid").write_bytes(edited(BAND, BAND.score.notes[:0], BAND.score.notes[:0]))
    record = midi_api.generate("Bass", midi_model, tmp_path / "b.mid", midi=tmp_path / "a.mid", infill=(29, 90), seed=0)
    assert read_midi(tmp_path / "b.mid").score.duration <= BAND.score.duration
    assert "The file ends at 31.95 s" in record["warnings"][0]


def test_a_new_piece_follows_a_planned_progression_with_dynamics(compose):
    file, notes, plan = compose("Piano and bass", duration=12)
    starts = file.score.seconds(notes["start"]) + 1e-3
    chords = [next(span.chord for span in plan.chords if span.end > start) for start in starts]
    assert len(set(chords)) >= 3
    assert (
        np.mean([pitch % 12 in chord.pitch_classes for pitch, chord in zip(notes["pitch"], chords, strict=True)]) > 0.75
    )
    is_downbeat = notes["start"] % 1920 == 0
    assert notes["velocity"][is_downbeat].mean() > notes["velocity"][~is_downbeat].mean() + 4
    assert len(set(notes["velocity"].tolist())) > 10


def test_six_eight_is_written_as_such_with_its_beats_in_three(compose):
    file, notes, _ = compose("A jig for flute in 6/8 at 100 BPM", duration=12)
    assert file.score.signatures == {0: (6, 8)}
    assert file.score.beats(2)[1].time == pytest.approx(0.6)
    assert set(range(0, 720 * 19, 720)) <= set(notes["start"].tolist())
    assert np.mean(notes["start"] % 240 == 0) > 0.9


@pytest.mark.parametrize(
    ("prompt", "key"), [("A minor blues for guitar", "A minor"), ("piano, Bb, 80 BPM", "Bb major")]
)
def test_the_key_is_read_as_it_is_for_audio(prompt, key):
    assert str(Draft.of(MidiRequest(prompt, Options())).plan.passages[0].key) == key


def test_sections_have_their_own_instruments_and_one_that_returns_has_the_same_notes(compose):
    chart = "Piano and bass, 120 BPM. Verse: C G, 2 bars, just piano. Chorus: F G, 2 bars, with drums. Verse. Chorus."
    file, notes, plan = compose(chart)
    sections = [notes[notes["start"] // 3840 == number] for number in range(4)]
    assert [set(each["instrument"].tolist()) for each in sections] == [{PIANO}, {PIANO, NEW_BASS, DRUMS}] * 2
    assert sections[1]["pitch"].tolist() == sections[3]["pitch"].tolist()
    assert sections[1]["velocity"].mean() > sections[0]["velocity"].mean()
    assert (plan.span.end, file.tracks[0].count(b"Chorus")) == (16, 2)


def test_a_new_piece_has_the_plans_tempo_changes_and_a_loop_its_exact_length():
    draft = Draft.of(MidiRequest("Piano, accelerando from 80 to 120 bpm, 8 bars", Options()))
    planned = [beat.time for beat in make_plan("Piano, accelerando from 80 to 120 bpm, 8 bars", None).features.beats]
    assert [beat.time for beat in draft.score.beats(draft.plan.span.end - 0.1)] == pytest.approx(planned, abs=2e-3)
    assert len(draft.score.tempi) > 8
    assert Draft.of(MidiRequest("Drums", Options(bpm=100, bar_count=4, loop=True))).file.seconds == pytest.approx(9.6)


def test_a_continuation_carries_on_the_files_chords_for_the_bars_asked():
    plan = Draft.of(MidiRequest("4 bars more", Options()), BAND).plan
    assert plan.span.end == pytest.approx(40)
    assert [str(next(each.chord for each in plan.chords if each.end > time)) for time in (33, 35, 37, 39)] == [*"DGAD"]


def test_a_lone_triad_in_an_infill_is_its_chord():
    plan = Draft.of(MidiRequest("Gm", Options(), infill=(4, 8)), BAND).plan
    assert {str(each.chord) for each in plan.chords} == {"Gm"}


def test_chords_go_on_past_the_longest_plan():
    plan = Draft.of(MidiRequest("15 minutes of C G Am F at 120 BPM", Options())).plan
    assert [str(each.chord) for each in plan.chords] == (["C", "G", "Am", "F"] * 113)[:450]


def test_a_section_adds_to_the_one_before_when_the_song_names_no_instrument():
    chart = "Verse: C G, guitar. Chorus: F G, drums and bass come in. Bridge: Am G, no drums. Verse."
    casts = [set(each.ensemble.wanted) for each in Draft.of(MidiRequest(chart, Options())).plan.passages]
    assert casts == [{25}, {25, DRUMS, NEW_BASS}, {25, NEW_BASS}, {25}]


@pytest.mark.parametrize(("program", "lowest", "highest"), [(FLUTE, 59, 98), (CELLO, 36, 84), (PIANO, 0, 127)])
def test_a_note_out_of_reach_moves_by_octaves_unless_the_files_own_part_goes_there(program, lowest, highest):
    notes = np.zeros(128, NOTE)
    notes["instrument"], notes["pitch"] = program, range(128)
    moved = within_compass(notes, notes[:0])["pitch"]
    assert (moved.min(), moved.max()) == (lowest, highest)
    assert np.array_equal(moved % 12, notes["pitch"] % 12)
    assert moved[lowest : highest + 1].tolist() == [*range(lowest, highest + 1)]
    assert within_compass(notes, notes[20:21])["pitch"][20] == 20


def test_a_piccolo_and_a_violin_are_written_within_their_reach(midi_model, tmp_path):
    midi_api.generate("Piccolo and violin", midi_model, out=tmp_path / "a.mid", duration=6, seed=1)
    notes = read_midi(tmp_path / "a.mid").score.notes
    assert notes["pitch"][notes["instrument"] == 72].min() >= 74
    assert notes["pitch"][notes["instrument"] == 40].min() >= 55

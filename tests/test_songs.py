"""Songs, loops and edits: how they are planned, shown as charts, and sketched."""

import io
import json
import tarfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import mido
import numpy as np
import pretty_midi
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from intempo.app import api
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.modes import MODES, melody_scale, mode_scale
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.sources import Span
from intempo.model.planning.charts import chart_text
from intempo.model.planning.extent import Extent
from intempo.model.planning.options import Options
from intempo.model.planning.planner import make_plan
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.arranging.chart import chart_of
from intempo.tasks.arranging.genres import GENRES
from intempo.tasks.arranging.sketch import arrangement_of, sketch_audio, sketch_midi
from intempo.tasks.evaluation.control import chord_accuracy
from tests import strategies
from tests.helpers import run

SONG = "A rock song at 120 bpm. Verse: C G Am F, 8 bars, just piano. Chorus: F G C C."
signatures = st.sampled_from(
    ["2/4", "3/4", "4/4", "5/4", "2/2", "3/8", "6/8", "7/8", "9/8", "12/8", "13/16", "3+2+2/8", "2+2+2+3/8", "2+3/4"]
)
styles = st.sampled_from([genre.style.name for genre in GENRES])


def changes(plan):
    return " ".join(f"{span.chord}@{span.start:g}" for span in plan.features.chords)


def outline(plan):
    return [(each.name, round(each.start, 3), round(each.end, 3), each.repeats) for each in plan.sections]


def periods(plan):
    return [after.time - before.time for before, after in pairwise(plan.features.beats)]


def notes_between(arrangement, first, end):
    """Return each part's pitches, and their places to a twelfth of a beat, counted from `first`."""
    return {
        (part.role, part.instrument): notes
        for part in arrangement.parts
        if (notes := [(round(12 * (n.start - first)), n.pitch) for n in part.notes if first <= n.start < end])
    }


@st.composite
def songs(draw):
    def bars():
        written = draw(st.lists(st.lists(strategies.chords, min_size=1, max_size=3), min_size=2, max_size=5))
        return "| " + " | ".join(" ".join(map(str, bar)) for bar in written) + " |"

    def some(*choices):
        return [choice for choice in choices if draw(st.integers(0, 3)) == 0]

    lines = [f"A {draw(styles)} in {draw(strategies.keys)} at {draw(st.integers(70, 200))} bpm in {draw(signatures)}"]
    names = draw(st.lists(st.sampled_from(["Intro", "Verse", "Chorus", "Bridge", "Outro"]), max_size=4))
    changing = ["modulates up a tone at bar 2", "ritardando"]
    for name in names:
        own = [f"{draw(st.integers(70, 200))} bpm", f"in {draw(signatures)}", "6 bars", "just piano", *changing]
        lines.append(f"[{name}] {', '.join(some(*own))}\n{bars()}")
    return "\n".join(lines if names else [", ".join([*lines, "8 bars", *some(*changing)]), bars()])


def test_sections_are_laid_out_in_order_with_their_own_texts():
    plan = api.plan(f"{SONG} Verse. Chorus: up a tone")
    assert outline(plan) == [
        ("Verse", 0, 16, None),
        ("Chorus", 16, 24, None),
        ("Verse", 24, 40, 0),
        ("Chorus", 40, 48, 1),
    ]
    assert changes(plan).endswith("F@38 G@40 A@42 D@44")
    verse, chorus, _, last = (section.text for section in plan.sections)
    assert "just piano" in verse
    assert "just piano" not in chorus
    assert all(words in last for words in ("rock", "D major", "G, A, D"))


def test_a_song_goes_round_again_to_fill_its_length_between_one_intro_and_one_outro():
    plan = api.plan("120 bpm. Intro: C F. Verse: C G Am F. Chorus: F G C C. Outro: G C", duration=600)
    names = [section.name for section in plan.sections]
    assert names == ["Intro", *["Verse", "Chorus"] * 37, "Outro"]
    assert changes(plan).endswith("G@596 C@598")


def test_sections_of_no_stated_length_give_way_and_have_chords_of_their_own():
    plan = api.plan("A 32 second song at 120 bpm with an intro, verse, chorus and outro")
    assert [(name, end - start) for name, start, end, _ in outline(plan)] == [
        ("Intro", 4), ("Verse", 8), ("Chorus", 16), ("Outro", 4),
    ]  # fmt: skip
    verse, chorus = (
        [span.chord for span in plan.features.chords if start <= span.start < start + 8] for start in (4, 12)
    )
    assert verse != chorus


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        (SONG, {"duration": 10}, "the song's 12 bars do not fit in 10 s"),
        (SONG, {"bars": 8}, "the song's 12 bars do not fit in 8 bars"),
        (SONG, {"chords": "Dm G"}, "every section has its own chords"),
        ("60 bpm. Verse: C G Am F, 8 seconds. Chorus: F G", {}, "4 bars of chords, which do not fit in its 2"),
        ("Verse: C G, 400 bars. Chorus: F G", {}, "it must be from 1 to 600"),
        ("Rock", {"bars": 10**9}, "more than 600 s"),
        ("C G Am F", {"key": "E major"}, "C G Am F are in C major, but the key is E major, where they would be E B"),
        ("60 bpm", {"bars": 16, "duration": 30}, "16 bars last 64 s at this tempo, not 30 s"),
        ("100 bpm, then 140 bpm at bar 9", {"bars": 8}, "a change of tempo falls outside the piece"),
        ("280 bpm, speeding up", {}, "BPM is out of range"),
        ("It fades out", {"loop": True}, "cannot fade"),
        ("Rock", {"key": "D foo"}, "'D foo' is not a key"),
        ("Rock", {"chords": "Am foo"}, "'foo' is not a known chord"),
        ("Rock", {"meter": "4/5"}, "'4/5' is not a"),
    ],
)
def test_what_cannot_be_done_is_named(prompt, options, message):
    with pytest.raises(InputError, match=message):
        api.plan(prompt, **options)


@pytest.mark.parametrize(
    ("prompt", "options", "warning"),
    [
        ("C G Am F in E major", {}, "are in C major, but the key is E major"),
        ("12-bar blues in A at 120 bpm", {"duration": 10}, "cut short, at 5 of its 12 bars"),
        ("120 bpm", {"duration": 9, "loop": True}, "lasts 8 s, not 9 s"),
        ("C Eb F Ab", {"key": "C"}, None),
        ("Dm7 G7", {"key": "C"}, None),
    ],
)
def test_what_is_done_differently_is_said(prompt, options, warning):
    assert [warning in each for each in api.plan(prompt, **options).warnings] == [True] * bool(warning)


def test_options_take_the_prompts_own_wordings():
    plan = api.plan("Rock", key="D dorian", meter="6/8", bpm=60, chords="D-9 G13b9 | C6/9", bars=2)
    assert (str(plan.features.key), plan.mode, str(plan.signature), plan.features.meter) == (
        "D minor",
        "dorian",
        "6/8",
        2,
    )
    assert (changes(plan), plan.duration) == ("Dm9@0 G13b9@1 C6/9@2", 4)
    assert api.plan("Rock in 3/4", meter="6/8").text == "Rock in 6/8"
    assert changes(api.plan("In G at 120 bpm", chords="I V vi IV", bars=4)) == "G@0 D@2 Em@4 C@6"


def test_an_open_tempo_makes_the_bars_last_the_seconds():
    assert api.plan("16 bars, 30 seconds").features.bpm == 128


def test_tempo_and_key_change_where_they_are_asked_to():
    plan = api.plan("C G Am F, 8 bars, 120 bpm, then 60 bpm at bar 3, modulates up a tone at bar 5")
    assert changes(plan) == "C@0 G@2 Am@4 F@8 D@12 A@16 Bm@20 G@24"
    assert [(each.time, each.bpm, str(each.key)) for each in plan.markings] == [
        (0, 120, "C major"), (4, 60, "C major"), (12, 60, "D major"),
    ]  # fmt: skip


@pytest.mark.parametrize("length", [{"duration": 10}, {"duration": 600}, {"bars": 8}])
def test_an_accelerando_rises_steadily_and_arrives_at_the_end(length):
    plan = api.plan("Accelerando from 80 to 120 bpm", **length)
    tempi = 60 / np.array(periods(plan))
    assert tempi[:-2] == pytest.approx(np.linspace(80, tempi[-3], len(tempi) - 2), abs=0.1)
    assert (tempi[-1], plan.markings[0].glides_to) == (pytest.approx(120, abs=2.5), 120)


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode not in ("major", "minor")])
def test_a_modes_chords_and_tune_keep_to_its_notes(mode):
    plan = api.plan("A pop song", key=f"D {mode}", bars=8)
    key, notes = plan.features.key, {note for chord in plan.features.progression for note in chord.tones}
    tune = {note.pitch % 12 for note in arrangement_of(plan, 0).parts[0].notes}
    assert plan.features.progression[0].root == 2
    if len(melody_scale(key, mode)) == 7:
        assert set(mode_scale(key, mode)) - set(key.scale) <= notes <= set(mode_scale(key, mode))
    assert tune <= set(melody_scale(key, mode))


@settings(max_examples=25)
@given(songs())
def test_a_plan_reads_back_from_its_chart_and_its_record_and_its_midi_is_on_its_beats(text):
    try:
        plan = api.plan(text)
    except InputError as error:
        assume("duration" not in str(error))
        raise
    back = api.plan(chart_text(plan))
    assert (back.features, outline(back), back.signature) == (plan.features, outline(plan), plan.signature)
    assert Plan.from_record(json.loads(json.dumps(plan.to_record()))).to_record() == plan.to_record()
    midi = pretty_midi.PrettyMIDI(io.BytesIO(sketch_midi(plan, 0)))
    tick, downbeats = 0, [beat.time for beat in plan.features.beats if beat.position == 1]
    for time in downbeats:
        assert midi.tick_to_time(tick) == pytest.approx(time, abs=0.003)
        signature = [each for each in midi.time_signature_changes if each.time < time + 0.01][-1]
        marking = plan.marking_at(time)
        planned = marking.signature if marking else plan.signature
        assert (signature.numerator, signature.denominator) == (planned.count, planned.unit)
        tick += 4 * midi.resolution * signature.numerator // signature.denominator


def test_the_command_shows_a_chart_that_is_a_chart_file(tmp_path):
    shown = run("plan", f"{SONG} Verse.").stdout
    assert "[Verse] 8 bars, just piano\n| C | G | Am | F |\n" in shown
    (tmp_path / "song.txt").write_text(shown)
    assert run("plan", "--chart", tmp_path / "song.txt").stdout == shown


def test_a_plan_that_the_first_release_saved_opens_whole():
    with tarfile.open(Path(__file__).parent / "released/9de9fa6.tar.xz") as archive:
        record = json.load(archive.extractfile("waltz.wav.json"))
    plan = Plan.from_record(record)
    assert (str(plan.signature), plan.features.bpm, len(plan.features.chords)) == ("3/4", 140, 3)
    assert all(record[name] == value for name, value in plan.to_record().items() if name in record)


@pytest.mark.parametrize("is_saved", [True, False])
@pytest.mark.parametrize(
    ("length", "prompt", "fresh", "expected"),
    [
        (10, "C G Em F at 120 bpm", (4, 8), "C@0 G@2 Em@4 F@6"),
        (9, "C G Em F at 120 bpm", (9, 16), "C@0 G@2 Em@4 F@6 C@10 G@12 Em@14"),
        (15, "With a trumpet", (15, 20), "C@0 G@2 Em@4 F@6 C@8 G@10 Em@12 F@14 C@16 G@18"),
        (16, "C G Am F", (4, 8), "C@0 G@2 Am@4 F@6 C@8 G@10 Em@12 F@14"),
        (16, "Dm A7", (4, 8), "C@0 G@2 Dm@4 A7@6 C@8 G@10 Em@12 F@14"),
        (15, "Dm A7", (15, 20), "C@0 G@2 Em@4 F@6 C@8 G@10 Em@12 F@14 Dm@16 A7@18"),
        (15, "In D major", (15, 20), "C@0 G@2 Em@4 F@6 C@8 G@10 Em@12 F@14 D@16 A@18"),
    ],
)
def test_an_edit_keeps_the_beat_and_the_chords_unless_others_are_asked_for(length, prompt, fresh, expected, is_saved):
    piece = api.plan("C G Em F at 120 bpm", duration=length)
    duration = max(length, fresh[1])
    plan = make_plan(prompt, duration, reference=piece if is_saved else piece.features, fresh=Span(*fresh))
    assert changes(plan) == expected
    assert plan.features.beats == api.plan("120 bpm", duration=duration).features.beats


@pytest.mark.parametrize("prompt", ["Piano at 120 bpm", "Am F C G at 120 bpm", "Dm A7 in 3/4"])
def test_a_continuation_of_a_moment_with_no_chords_has_one_from_its_start(prompt):
    chords = Extent(8, kept=0.5).plan(prompt, Options(), Features()).features.chords
    assert (chords[0].start, chords[-1].end) == (0.5, 8)
    assert all(one.end == other.start for one, other in pairwise(chords))


def test_audio_with_no_beat_is_continued_at_the_prompts_pace_from_the_start():
    plan = Extent(6, kept=0.5).plan("Am F at 120 in 3/4", Options(), Features())
    assert plan.features.beats == api.plan("120 bpm in 3/4", duration=6).features.beats


def test_a_continuation_takes_one_length():
    with pytest.raises(InputError, match="not both"):
        Extent(20, kept=8).plan("Piano", Options.parse(bars=4), Features())


@pytest.mark.parametrize(
    ("prompt", "key", "words", "mode"),
    [
        *((prompt, "E dorian", "E dorian", "dorian") for prompt in ("Funk", "Funk in E minor", "Funk, 8A")),
        ("Funk in E dorian", "E minor", "Funk in E minor", None),
        ("Dorian funk", "E minor", "E dorian", "dorian"),
        ("Funk. Verse: Em A. Chorus: G A", "E dorian", "E dorian", "dorian"),
    ],
)
def test_a_models_text_names_the_mode_that_is_planned(prompt, key, words, mode):
    plan = api.plan(prompt, key=key)
    assert plan.mode == mode
    assert all(words in text for text in (plan.text, *(section.text for section in plan.sections)))


def test_a_continuation_keeps_the_signature_and_changes_pace_only_at_a_bar_line():
    piece = api.plan("Am F in 6/8 at 60 bpm", bars=3)
    plan = make_plan("Strings", 12, reference=piece, fresh=Span(6, 12))
    assert (str(plan.signature), {*periods(plan)}) == ("6/8", {1})
    plan = make_plan("120 bpm in 3/4", 9, reference=api.plan("60 bpm in 6/8", duration=5), fresh=Span(5, 9))
    assert plan.features.beats[4:10] == ((4, 1), (5, 2), (6, 1), (6.5, 2), (7, 3), (7.5, 1))


@pytest.mark.parametrize("prompt", ["12-bar blues in A at 120 bpm", "120 bpm. Verse: C G. Chorus: F G C C, 150 bpm"])
def test_continuing_with_the_same_prompt_gives_the_longer_piece(prompt):
    piece, longer = api.plan(prompt, duration=10.4), api.plan(prompt, duration=31.2)
    plan = make_plan(prompt, 31.2, reference=piece, fresh=Span(10.4, 31.2))
    assert (plan.features, outline(plan), plan.markings) == (longer.features, outline(longer), longer.markings)


@settings(max_examples=15)
@given(songs(), st.floats(0, 0.8), st.floats(0.1, 0.2))
def test_repainting_a_song_with_its_own_prompt_changes_nothing_in_its_plan(text, start, share):
    try:
        piece = api.plan(text)
    except InputError:
        assume(False)
    fresh = Span(start * piece.duration, (start + share) * piece.duration)
    plan = make_plan(text, piece.duration, reference=piece, fresh=fresh)
    assert (plan.features, outline(plan), plan.markings) == (piece.features, outline(piece), piece.markings)


def test_a_section_has_its_own_band_and_returns_as_it_was():
    arrangement = arrangement_of(
        api.plan(f"{SONG} Verse. Chorus. Bridge: Dm G, reggae, no bass. Outro: C, just drums"), 1
    )
    verse, chorus, *again, bridge, outro = (
        notes_between(arrangement, *edges) for edges in pairwise([0, 32, 48, 80, 96, 104, 108])
    )
    assert [verse, chorus] == again
    assert {instrument for _, instrument in verse} == {"piano"}
    assert {("chords", "overdriven electric guitar"), ("drums", "drums")} <= set(chorus)
    assert ("held chords", "organ") in bridge
    assert "bass" not in {role for role, _ in bridge}
    assert set(outro) == {("drums", "drums")}


def test_a_section_overrules_the_songs_instruments():
    plan = api.plan("Pop with a flute and no drums. Verse: C G, no flute. Chorus: F G, with drums")
    verse, chorus = (
        {name for _, name in notes_between(arrangement_of(plan, 0), *edges)} for edges in ((0, 8), (8, 16))
    )
    assert not verse & {"flute", "drums"}
    assert chorus >= {"flute", "drums"}


def test_a_song_with_more_parts_than_channels_takes_another_port():
    bands = [
        "harp, oboe, marimba",
        "banjo, flute, tuba",
        "sitar, koto, violin",
        "organ, trumpet, cello",
        "accordion, clarinet, viola",
    ]
    plan = api.plan("\n".join(f"Verse {number}: C G, {band} only" for number, band in enumerate(bands, 1)))
    places = [
        (
            next((each.port for each in track if each.type == "midi_port"), 0),
            track[-1].channel if not track[-1].is_meta else track[-2].channel,
        )
        for track in mido.MidiFile(file=io.BytesIO(sketch_midi(plan, 0))).tracks[1:]
    ]
    assert len(set(places)) == len(places) > 16


@pytest.mark.parametrize("genre", GENRES, ids=lambda genre: genre.style.name)
def test_compound_time_is_played_in_triplets(genre):
    arrangement = arrangement_of(api.plan(f"A {genre.style.name} in 6/8 at 60 bpm", bars=4, loop=True), 0)
    places = {round(6 * (note.start % 1) - 0.2) for part in arrangement.parts for note in part.notes}
    assert places == {0, 2, 4}


@pytest.mark.parametrize(
    ("signature", "kicks"),
    [("7/8", [0, 2, 4, 7, 9, 11]), ("3+2+2/8", [0, 3, 5, 7, 10, 12]), ("2+2+2+3/8", [0, 2, 4, 6, 9, 11, 13, 15])],
)
def test_quick_eighths_are_grouped_as_written_or_in_twos_and_a_three(signature, kicks):
    drums = arrangement_of(api.plan(f"House in {signature}", bars=2, loop=True), 0).parts[-1]
    assert [round(note.start) for note in drums.notes if note.pitch == 36] == kicks


@pytest.mark.parametrize(("signature", "strong"), [("5/4", {0, 3}), ("2+3/4", {0, 2}), ("2+3+2/8", {0, 2, 5})])
def test_slow_beats_are_stressed_as_they_are_grouped(signature, strong):
    assert chart_of(api.plan(f"Rock in {signature} at 100 bpm", bars=1, loop=True)).strong_beats == strong


def test_every_note_of_an_extended_chord_is_played():
    plan = api.plan("Jazz", chords="G13b9", bars=2)
    backing = {note.pitch % 12 for part in arrangement_of(plan, 0).parts[1:-1] for note in part.notes}
    assert backing >= {7, 11, 5, 8, 4}


def test_midi_marks_the_sections_and_the_keys():
    track = mido.MidiFile(file=io.BytesIO(sketch_midi(api.plan(f"{SONG} Chorus: up a tone"), 0))).tracks[0]
    ticks = np.cumsum([message.time for message in track]) // (4 * 480)
    marks = [
        (bar, getattr(each, "text", None) or each.key)
        for bar, each in zip(ticks, track, strict=True)
        if each.type in ("marker", "key_signature")
    ]
    assert marks == [(0, "C"), (0, "Verse"), (8, "Chorus"), (12, "D"), (12, "Chorus")]


def test_a_sections_fade_is_heard_in_it_alone():
    plain, faded = (
        sketch_audio(api.plan(f"120 bpm. Intro: C{words}. Verse: F"), 0, 16_000) for words in ("", ", fade in")
    )
    assert np.allclose(faded[:, :32_000], plain[:, :32_000] * np.linspace(0.25, 1, 32_000), atol=1e-3)
    assert np.allclose(faded[:, 32_400:], plain[:, 32_400:])


@pytest.mark.parametrize(("bpm", "meter", "rate"), [(133, "4/4", 44_100), (77.5, "6/8", 48_000)])
def test_a_loop_is_its_bars_to_the_sample_and_its_tails_wrap_round(bpm, meter, rate):
    plan = api.plan("A ballad for strings in C. G C", bpm=bpm, meter=meter, bars=2, loop=True)
    audio = sketch_audio(plan, 0, rate)
    assert audio.shape[1] == round(2 * plan.features.meter * 60 / bpm * rate)
    assert arrangement_of(plan, 0).chart.ending is None
    join = np.concatenate([audio[:, -400:], audio[:, :400]], axis=1)
    bends = np.abs(np.diff(join, 2))
    assert bends[:, 397:401].max() <= max(bends[:, :397].max(), bends[:, 401:].max())
    from_silence = sketch_audio(replace(plan, is_loop=False), 0, rate)
    assert np.abs(audio[:, :8]).max() > 0.01 > 10 * np.abs(from_silence[:, :8]).max()


def test_a_song_is_heard_with_its_chords_at_their_bars():
    plan = api.plan("A pop song at 140 bpm. Verse: C G Am F, just piano. Chorus: F G Em C")
    heard = extract_features(Audio(sketch_audio(plan, 0, 32_000).mean(0), 32_000), "paper")
    assert chord_accuracy(plan.features.chords, heard.chords) > 0.85

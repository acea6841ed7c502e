import io
import json
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler
from itertools import pairwise
from time import monotonic
from urllib.parse import parse_qs, urlsplit

import mido
import numpy as np
import pretty_midi
import pytest
from hypothesis import given
from hypothesis import strategies as st

from intempo.app import api, midi_api
from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.features import Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.midi import tokens
from intempo.data_contracts.midi.instruments import DRUMS, find_instruments, instrument_name
from intempo.data_contracts.midi.score import NOTE
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.prompts.stated import read_controls
from intempo.tasks.midi import wikipedia
from intempo.tasks.scores.reading import parse_midi, read_midi
from intempo.tasks.scores.writing import blank_file, edited
from intempo.tasks.storage.datasets import read_pieces
from tests.helpers import json_lines, rows_of, run, serving, write_table

BLANK = blank_file(Plan("", 10, Features(bpm=100, meter=3, key=Key.parse("Eb"))))
PLAYED = ["start", "end", "pitch", "instrument", "velocity"]


def test_tokens_equal_the_original_codes(shared):
    for case in json_lines(shared / "golden/amt-tokens.jsonl"):
        score = read_midi(shared / "data/midi" / case["file"]).score
        events = tokens.Frame(score, steady=False).events(score.notes)
        events = events[: len(case["events"]) // 3]
        assert tokens.to_tokens(events).tolist() == case["events"]
        chosen = events[:, 2] // 128 == case["control_instrument"]
        rested = tokens.with_rests(events[~chosen], 100 * case["seconds"])
        assert (
            tokens.to_tokens(np.concatenate(tokens.anticipate(rested, events[chosen]))).tolist() == case["anticipated"]
        )


def test_real_files_have_the_notes_that_mido_reads(shared):
    for path in sorted((shared / "data/midi").glob("[fo]*[mx]/*.mid"))[::12]:
        now, expected = 0, []
        for message in mido.MidiFile(path, clip=True):
            now += message.time
            expected += [(now, message.note)] if message.type == "note_on" and message.velocity else []
        score = read_midi(path).score
        np.testing.assert_allclose(
            np.column_stack([score.seconds(score.notes["start"]), score.notes["pitch"]]), expected, atol=1e-4
        )


def test_every_odd_file_is_read_or_has_no_notes(shared, tmp_path):
    summary = midi_api.build(shared / "data/midi/odd", tmp_path)
    assert (summary.sources, summary.rejected_by_reason) == (39, {"no_notes": 12})
    assert api.verify(tmp_path).ok


@given(
    st.lists(
        st.tuples(st.integers(1, 5000), st.integers(0, 127), st.integers(0, DRUMS), st.integers(1, 127)),
        min_size=1,
        max_size=60,
    )
)
def test_written_notes_are_read_back_with_any_number_of_instruments(drawn):
    notes = np.array([(7000 * n, 7000 * n + length, *rest, 0, 0) for n, (length, *rest) in enumerate(drawn)], NOTE)
    content = edited(BLANK, notes, notes[:0])
    assert parse_midi(content).score.notes[PLAYED].tolist() == notes[PLAYED].tolist()
    theirs = pretty_midi.PrettyMIDI(io.BytesIO(content)).instruments
    assert {DRUMS if each.is_drum else each.program for each in theirs} == set(notes["instrument"].tolist())


@given(st.data())
def test_a_file_that_is_cut_off_is_refused_with_a_reason(corpus, data):
    content = (corpus / "midi/starter-00000.mid").read_bytes()
    last_track = content.rindex(b"MTrk") + 8
    with pytest.raises(UnusableAudioError, match="cut off or corrupt"):
        parse_midi(content[: data.draw(st.integers(last_track, len(content) - 1))])


@given(st.lists(st.tuples(st.integers(0, 3000), st.booleans()), min_size=1, max_size=80))
def test_anticipation_keeps_every_event_and_puts_controls_ahead(drawn):
    events = np.array([(time, 10, 60, 0) for time, _ in sorted(drawn)])
    chosen = np.array([is_control for _, is_control in sorted(drawn)])
    sequence, left = tokens.anticipate(tokens.with_rests(events[~chosen], 3000), events[chosen])
    assert np.array_equal(tokens.from_tokens(tokens.to_tokens(sequence)), sequence)
    assert (sequence[:, 2] == 60).sum() + len(left) == len(events)
    assert np.diff(sequence[sequence[:, 3] == 0, 0], prepend=0).max() <= 100
    for place in np.flatnonzero(sequence[:, 3]):
        assert sequence[:place][sequence[:place, 3] == 0, 0].max(initial=0) >= sequence[place, 0] - 500


@pytest.mark.parametrize(
    ("text", "wanted", "unwanted"),
    [
        ("Sad piano", ["piano"], []),
        ("add only a bass", ["electric bass"], []),
        (
            "Two cellos and a French horn, with no drums or guitar",
            ["cello", "French horn"],
            ["drums", "acoustic guitar"],
        ),
        ("The bass line comes from a tuba", ["tuba"], []),
        ("Piano without drums, bass or guitar", ["piano"], ["drums", "electric bass", "acoustic guitar"]),
        ("Piano without drums, bass and guitar", ["piano"], ["drums", "electric bass", "acoustic guitar"]),
        ("No drums, piano and bass", ["piano", "electric bass"], ["drums"]),
        ("Flute, no drums, soft strings", ["flute", "string section"], ["drums"]),
        ("Drum-free piano", ["piano"], ["drums"]),
        ("A drumless harp tune", ["harp"], ["drums"]),
        ("Piano. Don’t use drums", ["piano"], ["drums"]),
        ("No vocals or drums\nOrgan", ["organ"], ["drums"]),
        ("A song with no vocals featuring piano", ["piano"], []),
        ("Oboe; leave the drums out", ["oboe"], ["drums"]),
        ("keys, bass and drums", ["piano", "electric bass", "drums"], []),
        ("vibes", ["vibraphone"], []),
        ("Chill vibes in two minor keys", [], []),
        ("Bass trombone", ["trombone"], []),
    ],
)
def test_instruments_in_a_prompt(text, wanted, unwanted):
    assert [[*map(instrument_name, each)] for each in find_instruments(text)] == [wanted, unwanted]


def test_a_build_records_bad_files_captions_the_rest_and_splits_by_piece(corpus, tmp_path):
    folder = tmp_path / "midi"
    folder.mkdir()
    for path in (corpus / "midi").iterdir():
        for copy in ("a", "b"):
            (folder / f"{copy}-{path.name}").write_bytes(path.read_bytes())
    (folder / "empty.mid").touch()
    (folder / "silent.MID").write_bytes(edited(BLANK, BLANK.score.notes, BLANK.score.notes))
    table = write_table(
        tmp_path / "t.csv", [("a-starter-00001", "Grim."), ("a-starter-00001", "Loud.")], ("File", "Review")
    )
    summary = json.loads(run("midi", "build", folder, "--out", tmp_path / "out", "--texts", table, "--json").stdout)
    assert (summary["sources"], summary["rejected_by_reason"]) == (32, {"unreadable": 1, "no_notes": 1})

    pieces, truth = (
        {piece["id"]: piece for piece in read_pieces(tmp_path / "out")},
        json_lines(corpus / "labels.jsonl")[0],
    )
    assert pieces["a-starter-00001.mid"]["text"] == "Grim. Loud."
    caption = pieces["a-starter-00000.mid"]["text"]
    assert read_controls(caption).meter == truth["meter"]
    assert set(find_instruments(caption).wanted) == set(read_midi(folder / "a-starter-00000.mid").score.instruments)
    rows = rows_of(tmp_path / "out")
    assert Counter(row["subset"] for row in rows) == summary["rows"]
    assert len({(row["piece"][2:], row["subset"]) for row in rows}) == 16
    assert {row["anticipation"] for row in rows} >= {"none", "span", "random", "instrument"}


def test_wikipedia_gives_the_song_or_else_the_artist_slowly_and_once(corpus, tmp_path, monkeypatch):
    song, other, unknown = (f"{digit * 8}-0000-0000-0000-000000000000" for digit in "123")
    credit = {"artist-credit": [{"artist": {"id": "band"}}]}
    work = {"relations": [{"url": {"resource": "https://www.wikidata.org/wiki/Q1"}}]}
    answers = {
        f"/mb/recording/{song}": credit | {"relations": [{"work": work}]},
        f"/mb/recording/{other}": credit,
        "/mb/artist/band": {"relations": [{"url": {"resource": "https://en.wikipedia.org/wiki/The_Band"}}]},
        "/data": {"entities": {"Q1": {"sitelinks": {"enwiki": {"title": "The Song"}}}}},
    }
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            asked.append((address.path, monotonic(), self.headers["User-Agent"]))
            titles = parse_qs(address.query).get("titles")
            body = {"query": {"pages": [{"extract": f"About {titles[0]}."}]}} if titles else answers.get(address.path)
            self.send_response(503 if len(asked) == 1 else 200 if body else 404)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *arguments):
            pass

    monkeypatch.setattr(wikipedia, "cache_folder", lambda: tmp_path)
    rows = [(f"starter-0000{number}", mbid) for number, mbid in enumerate((song, other, unknown))]
    table = write_table(tmp_path / "t.csv", rows, ("file", "mbid"))
    with serving(Handler) as address:
        services = {"musicbrainz": f"{address}/mb", "wikidata": f"{address}/data", "wikipedia": f"{address}/wiki"}
        settings = services | {"contact": "me@example.org", "requests_per_second": 20}
        for out in ("first", "second"):
            midi_api.build(corpus / "midi", tmp_path / out, texts=table, wikipedia=settings)
            assert len(asked) == 8
    pieces = read_pieces(tmp_path / "second")
    assert [piece["text"] for piece in pieces[:2]] == ["About The Song.", "About The_Band."]
    assert [piece["text_from"] for piece in pieces[:3]] == ["wikipedia song", "wikipedia artist", "notes"]
    assert all("me@example.org" in agent for *_, agent in asked)
    assert all(b - a >= 0.05 for a, b in pairwise(time for path, time, _ in asked if path.startswith("/mb")))


def test_a_steady_frame_is_the_same_at_any_tempo(corpus):
    score = read_midi(corpus / "midi/starter-00000.mid").score
    slower = replace(score, tempi={0: 2 * score.tempi[0]})
    assert np.array_equal(*(tokens.Frame(each, True, each.key).events(each.notes) for each in (score, slower)))

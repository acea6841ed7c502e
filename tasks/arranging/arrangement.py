"""Give every player of the band its notes."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from intempo.data_contracts.midi.instruments import DRUMS, instrument_name, most_notes_at_once
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.seeding import rng_for
from intempo.tasks.arranging.backing import Backing
from intempo.tasks.arranging.band import Player, Role, band_for
from intempo.tasks.arranging.chart import Chart, chart_of
from intempo.tasks.arranging.form import Phrase, phrases_of
from intempo.tasks.arranging.genres import Genre, genre_of
from intempo.tasks.arranging.melody import melody
from intempo.tasks.arranging.notes import Note
from intempo.tasks.arranging.styles import Style

_STRUMS = {4: ("d-du-udu", "d-dud-du"), 3: ("d-dud-", "d-dudu")}
_ARPEGGIOS = {4: ("12343432", "13241324"), 3: ("123432", "132434")}
_GUITARS = range(24, 28)
_SECTION_FORCE = {"intro": 0.88, "verse": 0.96, "chorus": 1.08, "bridge": 0.86}
_SWELL = 0.08  # towards the end of each phrase
_MOOD_FORCE = {r"soft\w*|gentl[ey]|quiet\w*|calm|delicate|tender": 0.85, r"loud|aggressive|powerful|intense": 1.1}
_LATEST_SECONDS = 0.008  # by which a player lags


class Part(NamedTuple):
    role: Role
    program: int
    notes: list[Note]

    @property
    def instrument(self) -> str:
        return instrument_name(DRUMS if self.role == "drums" else self.program)


@dataclass(frozen=True)
class Arrangement:
    genre: Genre
    chart: Chart
    parts: tuple[Part, ...]
    left_out: tuple[int, ...]

    def to_record(self) -> dict[str, Any]:
        return {
            "method": "rule-based",
            "style": self.genre.style.name,
            "parts": [{"role": part.role, "instrument": part.instrument} for part in self.parts],
            "instruments_left_out": [instrument_name(program) for program in self.left_out],
        }


def arrangement_of(plan: Plan, seed: int) -> Arrangement:
    text, chart, rng = plan.text.lower(), chart_of(plan), rng_for(seed, plan.text, "arrangement")
    genre = genre_of(text, chart.bpm)
    style, band, phrases = genre.style, band_for(text, genre, rng), phrases_of(chart)
    swings = style.swings or bool(re.search(r"\b(?:swing\w*|swung|shuffl\w+|(?:6|9|12)/8)\b", text))
    backing = Backing(chart, phrases, style.meter, swings)
    lacks_bass = all(player.role != "bass" for player in band.players)
    force = next((force for words, force in _MOOD_FORCE.items() if re.search(rf"\b(?:{words})\b", text)), 1.0)

    def written(player: Player) -> Iterable[Note]:
        match player.role:
            case "melody":
                return melody(chart, phrases, player.centre, swings, rng.getrandbits(32))
            case "chords":
                return backing.chords(_two_of(_chord_patterns(text, style, player), rng), player.centre)
            case "arpeggios":
                return backing.chords(_two_of(_ARPEGGIOS[style.meter], rng), player.centre)
            case "held chords":
                return backing.held_chords(player.centre, lacks_bass)
            case "bass":
                return backing.bass(_two_of(style.bass_patterns, rng), player.centre)
            case "second line":
                return backing.second_line(player.centre)
            case "accents":
                return backing.accents(player.centre)
            case "drums":
                return backing.drums(band.drums, rng)

    parts = [
        Part(
            player.role,
            player.program,
            sorted(_performed(note, chart, phrases, force, rng) for note in written(player)),
        )
        for player in band.players
    ]
    return Arrangement(genre, chart, tuple(part for part in parts if part.notes), band.left_out)


def _chord_patterns(text: str, style: Style, player: Player) -> tuple[str, ...]:
    if re.search(r"arpeggi|finger[ -]?pick|broken chord", text) or most_notes_at_once(player.program) == 1:
        return _ARPEGGIOS[style.meter]
    return _STRUMS[style.meter] if "strum" in text and player.program in _GUITARS else style.chord_patterns


def _two_of(patterns: tuple[str, ...], rng: Random) -> list[str]:
    return rng.sample(patterns, min(2, len(patterns)))


def _performed(note: Note, chart: Chart, phrases: list[Phrase], force: float, rng: Random) -> Note:
    """Shape a note by its section and its place in the phrase, and play it a little unevenly."""
    phrase = phrases[max(0, bisect_right(phrases, note.start, key=lambda each: each.start) - 1)]
    through = (note.start - phrase.start) / (phrase.end - phrase.start)
    velocity = note.velocity * force * _SECTION_FORCE[phrase.section] * (1 + _SWELL * (through - 0.5))
    length = min(note.length, chart.end - note.start)
    lag = min(rng.uniform(0, _LATEST_SECONDS) * chart.bpm / 60, length / 8)
    return Note(note.start + lag, length - lag, note.pitch, min(127, round(velocity + rng.uniform(-4, 4))))

"""Give every player of the band its notes."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

from intempo.data_contracts.midi.instruments import DRUMS, instrument_name, most_notes_at_once
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.prompts.negation import affirmed
from intempo.data_contracts.seeding import rng_for
from intempo.tasks.arranging.backing import Backing
from intempo.tasks.arranging.band import Band, Player, Role, band_for
from intempo.tasks.arranging.chart import Chart, chart_of
from intempo.tasks.arranging.form import Passage, passages_of
from intempo.tasks.arranging.genres import Genre, genre_of
from intempo.tasks.arranging.melody import melody
from intempo.tasks.arranging.notes import Note
from intempo.tasks.arranging.styles import Style

_STRUMS = {4: ("d-du-udu", "d-dud-du"), 3: ("d-dud-", "d-dudu")}
_ARPEGGIOS = {4: ("12343432", "13241324"), 3: ("123432", "132434")}
_TRIPLET_CHORDS = ("X-xXxxX-xXxx", "XxxXxxXxxXxx")
_TRIPLET_STRUMS = ("d-uddud-uddu", "dduddudduddu")
_TRIPLET_ARPEGGIOS = ("123432123432", "132434132434")
_SWING = r"swing\w*|swung|shuffl\w+"
_GUITARS = range(24, 28)
_MANNER_FORCE = {"intro": 0.88, "verse": 0.96, "chorus": 1.08, "bridge": 0.86}
_SWELL = 0.08  # towards the end of each phrase
_MOOD_FORCE = {r"soft\w*|gentl[ey]|quiet\w*|calm|delicate|tender": 0.85, r"loud|aggressive|powerful|intense": 1.1}
_LATEST_SECONDS = 0.008  # by which a player lags


class Part(NamedTuple):
    role: Role
    program: int
    notes: list[Note]
    entries: tuple[float, ...] = ()  # the beat at which each passage that it plays in starts
    force: float = 1.0  # how hard it plays at its loudest, which the mix must not even out

    @property
    def instrument(self) -> str:
        return instrument_name(DRUMS if self.role == "drums" else self.program)


@dataclass(frozen=True)
class Arrangement:
    genre: Genre
    chart: Chart
    parts: tuple[Part, ...]
    left_out: tuple[int, ...]
    sections: tuple[tuple[float, str], ...] = ()  # the beat at which each starts, and its name

    def to_record(self) -> dict[str, Any]:
        return {
            "method": "rule-based",
            "style": self.genre.style.name,
            "parts": [{"role": part.role, "instrument": part.instrument} for part in self.parts],
            "instruments_left_out": [instrument_name(program) for program in self.left_out],
        }


def arrangement_of(plan: Plan, seed: int) -> Arrangement:
    words = (plan.description or plan.text) if plan.sections else plan.text
    text, chart = words.lower(), chart_of(plan)
    genre = genre_of(text, chart.bpm)
    rng = rng_for(seed, words, "arrangement")
    band = band_for(text, genre, rng)
    parts: dict[tuple[Role, int], Part] = {}
    left_out: list[int] = []
    for passage in passages_of(plan, chart):
        own, own_genre, own_band = passage.description.lower(), genre, band
        if own:
            own_genre = genre_of(f"{own}. {text}", chart.bpm)
            own_band = band_for(text, own_genre, rng_for(seed, words, "arrangement"), own, band)
        left_out += own_band.left_out
        force = next((force for each in (own, text) for mood, force in _MOOD_FORCE.items() if _says(each, mood)), 1.0)
        for player in own_band.players:
            # In a song, each player draws the same numbers in every section, so that one that returns is the same.
            own_rng = rng_for(seed, words, player.role) if plan.sections else rng
            written = _written(player, passage, f"{own}. {text}", own_genre.style, own_band, own_rng)
            notes = sorted(_performed(note, passage, force, own_rng) for note in written)
            part = parts.setdefault(player[:2], Part(player.role, player.program, [], force=0))
            if notes:
                loudness = force * (_MANNER_FORCE[passage.phrases[0].manner] if plan.sections else 1)
                part.notes.extend(notes)
                parts[player[:2]] = part._replace(
                    entries=(*part.entries, passage.chart.start), force=max(part.force, loudness)
                )
    playing = [part._replace(notes=sorted(part.notes)) for part in parts.values() if part.notes]
    sections = tuple((round(chart.beat(section.start), 2), section.name) for section in plan.sections)
    return Arrangement(genre, chart, tuple(playing), tuple(dict.fromkeys(left_out)), sections)


def _written(player: Player, passage: Passage, text: str, style: Style, band: Band, rng: Random) -> Iterable[Note]:
    chart, phrases = passage.chart, passage.phrases
    is_unsigned_compound = not chart.bars[0].signature and _says(text, "(?:6|9|12)/8")
    swings = is_unsigned_compound or _swings(text, style)
    backing = Backing(chart, phrases, style.meter, swings, passage.is_framed)
    match player.role:
        case "melody":
            sung = [phrase for phrase in phrases if phrase.manner != "intro" or band.has_its_own_tune]
            return melody(chart, sung, player.centre, swings, rng.getrandbits(32))
        case "chords":
            patterns = _chord_patterns(text, style, player, backing.is_compound)
            return backing.chords(_two_of(patterns, rng), player.centre)
        case "arpeggios":
            return backing.chords(_two_of(_arpeggios(style, backing.is_compound), rng), player.centre)
        case "held chords":
            return backing.held_chords(player.centre, all(each.role != "bass" for each in band.players))
        case "bass":
            return backing.bass(_two_of(style.bass_patterns, rng), player.centre)
        case "second line":
            return backing.second_line(player.centre)
        case "accents":
            return backing.accents(player.centre)
        case "drums":
            return backing.drums(band.drums, rng)


def _says(text: str, words: str) -> bool:
    return re.search(rf"\b(?:{words})\b", affirmed(text)) is not None


def _swings(text: str, style: Style) -> bool:
    """Return whether eighths are swung, by the first words that say so, or else by the style."""
    said = re.search(
        rf"\b(?:(straight(?![ -](?:ahead|forward|away|in))|(?:no|not|without) (?:{_SWING}))|{_SWING})\b", text
    )
    return not said[1] if said else style.swings


def _arpeggios(style: Style, is_compound: bool) -> tuple[str, ...]:
    return tuple(each[: 3 * style.meter] for each in _TRIPLET_ARPEGGIOS) if is_compound else _ARPEGGIOS[style.meter]


def _chord_patterns(text: str, style: Style, player: Player, is_compound: bool) -> tuple[str, ...]:
    is_broken = _says(text, r"arpeggi\w*|finger[ -]?pick\w*|broken chords?") or most_notes_at_once(player.program) == 1
    if is_broken or (is_compound and style.chord_patterns[0].isdigit()):
        return _arpeggios(style, is_compound)
    is_strummed = _says(text, r"strum\w*") and player.program in _GUITARS
    if is_compound:
        patterns = _TRIPLET_STRUMS if is_strummed or "d" in style.chord_patterns[0] else _TRIPLET_CHORDS
        return tuple(each[: 3 * style.meter] for each in patterns)
    return _STRUMS[style.meter] if is_strummed else style.chord_patterns


def _two_of(patterns: tuple[str, ...], rng: Random) -> list[str]:
    return rng.sample(patterns, min(2, len(patterns)))


def _performed(note: Note, passage: Passage, force: float, rng: Random) -> Note:
    """Shape a note by its section and its place in the phrase, and play it a little unevenly."""
    chart, phrases = passage.chart, passage.phrases
    phrase = phrases[max(0, bisect_right(phrases, note.start, key=lambda each: each.start) - 1)]
    through = (note.start - phrase.start) / (phrase.end - phrase.start)
    velocity = note.velocity * force * _MANNER_FORCE[phrase.manner] * (1 + _SWELL * (through - 0.5))
    length = min(note.length, chart.end - note.start)
    lag = min(rng.uniform(0, _LATEST_SECONDS) * chart.bpm / 60, length / 8)
    return Note(note.start + lag, length - lag, note.pitch, min(127, round(velocity + rng.uniform(-4, 4))))

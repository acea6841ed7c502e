"""Give new notes their dynamics, and lengths that can be played among the file's own."""

import re

import numpy as np

from intempo.data_contracts.midi.instruments import DRUMS
from intempo.data_contracts.midi.score import Floats, Notes, Score
from intempo.data_contracts.midi.tokens import Events
from intempo.model.midi.planning import MidiPlan

_VELOCITY = 76
# Each is a share of the level.
_DOWNBEAT, _BEAT, _OFF_BEAT = 0.12, 0.03, -0.08
_SWELL, _BARS_IN_A_PHRASE = 0.14, 4
_PER_OCTAVE = 0.08
_UNEVENNESS = 0.03
_SECTIONS = {"pre|intro|outro|break": -0.08, "chorus|refrain|drop|hook|climax": 0.14}


def with_dynamics(notes: Notes, score: Score, plan: MidiPlan, generator: np.random.Generator) -> Notes:
    """Set velocities: the level of nearby notes, shaped by the bar, the phrase, the line, the section and any fade."""
    notes, starts = notes.copy(), notes["start"]
    beats, positions = score.pulse(starts.max(initial=0) + 32 * score.ticks_per_quarter)
    lines = beats[positions == 1]
    shape = np.select([np.isin(starts, lines.round()), np.isin(starts, beats.round())], [_DOWNBEAT, _BEAT], _OFF_BEAT)
    phrases = np.interp(starts, lines, np.arange(len(lines))) / _BARS_IN_A_PHRASE
    shape += _SWELL * (np.sin(np.pi * (phrases % 1)) - 2 / np.pi) + generator.normal(0, _UNEVENNESS, len(notes))
    times = score.seconds(starts) + 1e-3
    for passage in plan.passages:
        lift = next((lift for names, lift in _SECTIONS.items() if re.match(names, passage.section.lower())), 0)
        shape[(times >= passage.span.start) & (times < passage.span.end)] += lift
    levels = np.zeros(len(notes))
    for program in np.unique(notes["instrument"]):
        own = notes["instrument"] == program
        levels[own] = _levels(score.notes, program, starts[own])
        if program != DRUMS:
            shape[own] += _PER_OCTAVE * np.clip((notes["pitch"][own] - notes["pitch"][own].mean()) / 12, -1.5, 1.5)
    for corners, gains in plan.gains:
        levels *= np.sqrt(np.interp(times, corners, gains))  # General MIDI's gain is the square of the velocity
    notes["velocity"] = np.clip(np.round(np.minimum(levels, 112) * (1 + shape)), 1, 127)
    return notes


def _levels(played: Notes, program: int, starts: Events) -> Floats:
    """Return the median velocity of the instrument's notes around each start, or of any pitched ones."""
    own = played[played["instrument"] == program]
    if not len(like := own if len(own) else played[played["instrument"] != DRUMS]):
        return np.full(len(starts), float(_VELOCITY))
    nearby = np.searchsorted(like["start"], starts)[:, None] + np.arange(-8, 8)
    return np.median(like["velocity"][nearby.clip(0, len(like) - 1)], axis=1)


def playable(new: Notes, kept: Notes) -> Notes:
    """Shorten or drop new notes that overlap another of the same pitch, which their note-off would end."""

    def place(notes: Notes, edge: str) -> Events:
        return (notes["instrument"] * 128 + notes["pitch"] << 40) + notes[edge]

    new, kept = new[place(new, "start").argsort(kind="stable")], kept[place(kept, "start").argsort()]
    lengths = new["end"] - new["start"]
    lengths[:-1] = np.minimum(lengths[:-1], np.diff(place(new, "start")))
    following = np.searchsorted(place(kept, "start"), place(new, "start"), side="right")
    held_until = np.r_[0, np.maximum.accumulate(place(kept, "end"))][following]
    room = np.r_[place(kept, "start"), np.iinfo(np.int64).max][following] - place(new, "start") - 1
    new["end"] = new["start"] + np.minimum(lengths, room)
    return np.sort(new[(held_until <= place(new, "start")) & (new["end"] > new["start"])], order="start", kind="stable")

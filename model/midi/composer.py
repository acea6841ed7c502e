"""Compose the notes that a plan adds to a score."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.midi import tokens
from intempo.data_contracts.midi.instruments import DRUMS
from intempo.data_contracts.midi.score import GRID_TWELFTHS, NOTE, Notes, Score
from intempo.data_contracts.midi.tokens import Events, Frame
from intempo.model.devices import pick_device
from intempo.model.midi.planning import TOP_P, MidiPlan
from intempo.model.midi.sampling import sample_events
from intempo.model.midi.steering import Steering, stand_ins
from intempo.model.midi.stored import MidiModel, load_midi_model

_VELOCITY, _ACCENT = 76, 12


class Composer:
    def __init__(self, model: MidiModel) -> None:
        self.model = model
        self._notes = model.network.candidates(2, only_seen=True).cpu().numpy() - tokens.SLOT_OFFSETS[2]
        programs = self._notes[self._notes != tokens.REST] // 128
        self._known = {each: float(np.mean(self._notes[: len(programs)][programs == each] % 128)) for each in programs}

    @classmethod
    def from_pretrained(cls, name: str | Path, device: str = "auto") -> Self:
        return cls(load_midi_model(name).to(pick_device(device)))

    def __call__(
        self,
        plan: MidiPlan,
        score: Score,
        seed: int,
        top_p: float = TOP_P,
        on_progress: Callable[[float], object] = lambda share: None,
    ) -> Notes:
        if not 0 < top_p <= 1 or seed < 0:
            raise InputError("top_p must be above 0 and at most 1, and the seed cannot be negative")
        config, network, key = self.model.config, self.model.network, plan.features.key
        frame = Frame(score, config.steady, key)
        first, last = score.ticks(plan.span)
        start, end = frame.steps([first, last]).tolist()
        start += int(frame.ticks(start) < first - 1)
        wanted, unwanted = plan.ensemble
        voices = stand_ins([*wanted, *score.instruments], self._known)
        # Two that share a stand-in take turns with it.
        parts = {voices[each]: [other for other in wanted if voices[other] == voices[each]] for each in wanted}
        banned = {*unwanted, *(voices.get(each) for each in unwanted)}
        chords = [
            (int(frame.steps(score.ticks(begins))), int(frame.steps(score.ticks(ends))), chord.transposed(frame.shift))
            for begins, ends, chord in plan.features.chords
        ]
        steering = Steering(
            self._notes,
            list(parts) or [each for each in self._known if each not in banned],
            must_play=bool(wanted),
            beats=frame.steps(score.pulse(last + 4 * score.ticks_per_quarter)[0]) if config.steady else None,
            grid=_grid(frame, first, last),
            key=key.transposed(frame.shift) if key else None,
            chords=chords,
        )
        sampled = sample_events(
            network,
            self.model.embed([plan.text])[0].to(network.seen.device),
            _voiced(frame, plan.before, voices),
            _voiced(frame, plan.around, voices),
            (start, end),
            steering,
            context=config.context_events,
            origins=frame.origins(end + tokens.LEAD),
            top_p=top_p,
            generator=np.random.default_rng(seed),
        )
        events: list[tuple[int, int, int, int]] = []
        for time, duration, note in sampled:
            players = parts.get(note // 128, [note // 128])
            events.append((time, time + duration, note % 128, players[len(events) % len(players)]))
            on_progress((time - start) / (end - start))
        notes = _performed(np.array(events, np.int64).reshape(-1, 4), frame, (int(np.ceil(first)), round(last)))
        return _giving_way(notes, np.concatenate([plan.before, plan.around]))


def _voiced(frame: Frame, notes: Notes, voices: dict[int, int]) -> Events:
    notes = notes.copy()
    notes["instrument"] = [voices[program] for program in notes["instrument"].tolist()]
    events = frame.events(notes)
    return events[np.lexsort((events[:, 2], events[:, 0]))] if frame.steady else events


def _grid(frame: Frame, first: float, last: float) -> Events | None:
    score = frame.score
    if score.is_played_freely:
        return None
    quarters = np.arange(first // score.ticks_per_quarter, last / score.ticks_per_quarter + 4)
    return frame.steps((quarters[:, None] + GRID_TWELFTHS / 12).ravel() * score.ticks_per_quarter)


def _performed(events: Events, frame: Frame, span: tuple[int, int]) -> Notes:
    """Turn events into notes in the score's ticks and key, with the velocity of nearby notes and accents on beats."""
    score, notes = frame.score, np.zeros(len(events), NOTE)
    notes["start"] = np.clip(frame.ticks(events[:, 0]), span[0], span[1] - 1)
    notes["end"] = np.clip(frame.ticks(events[:, 1]), notes["start"] + 1, span[1])
    notes["instrument"], notes["pitch"] = events[:, 3], tokens.moved(events[:, 2], events[:, 3], -frame.shift)
    beats, positions = score.pulse(span[1])
    weight = np.isin(notes["start"], beats.round()) * 0.5 + np.isin(notes["start"], beats[positions == 1].round()) * 0.5
    for program in np.unique(notes["instrument"]):
        own = score.notes[score.notes["instrument"] == program]
        like = own if len(own) else score.notes[score.notes["instrument"] != DRUMS]
        chosen = notes["instrument"] == program
        level: Any = _VELOCITY
        if len(like):
            nearby = np.searchsorted(like["start"], notes["start"][chosen])[:, None] + np.arange(-8, 8)
            level = np.median(like["velocity"][nearby.clip(0, len(like) - 1)], axis=1)
        notes["velocity"][chosen] = np.clip(level + _ACCENT * (2 * weight[chosen] - 0.5), 1, 127)
    # One key cannot sound twice at once: a note ends where the next of its pitch begins.
    notes = notes[np.lexsort((notes["start"], notes["pitch"], notes["instrument"]))]
    repeats = (np.diff(notes["pitch"]) == 0) & (np.diff(notes["instrument"]) == 0)
    notes["end"][:-1][repeats] = np.minimum(notes["end"][:-1], notes["start"][1:])[repeats]
    return np.sort(notes[notes["end"] > notes["start"]], order="start", kind="stable")


def _giving_way(new: Notes, kept: Notes) -> Notes:
    """Shorten or drop new notes that overlap a kept note of the same pitch, which their note-off would end."""
    if not len(kept):
        return new

    def place(notes: Notes, edge: str) -> Events:
        return (notes["instrument"] * 128 + notes["pitch"] << 40) + notes[edge]

    kept = kept[place(kept, "start").argsort()]
    following = np.searchsorted(place(kept, "start"), place(new, "start"), side="right")
    held_until = np.r_[0, np.maximum.accumulate(place(kept, "end"))][following]
    room = np.r_[place(kept, "start"), np.iinfo(np.int64).max][following] - place(new, "start") - 1
    new["end"] = new["start"] + np.minimum(new["end"] - new["start"], room)
    return new[(held_until <= place(new, "start")) & (new["end"] > new["start"])]

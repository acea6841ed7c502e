"""Compose the notes that a plan adds to a score."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import ChordSpan
from intempo.data_contracts.midi import tokens
from intempo.data_contracts.midi.instruments import BASSES, DRUMS, Ensemble
from intempo.data_contracts.midi.score import NOTE, Notes, Score
from intempo.data_contracts.midi.tokens import Events, Frame
from intempo.data_contracts.modes import melody_scale
from intempo.data_contracts.signatures import Signature
from intempo.model.devices import pick_device
from intempo.model.midi.compass import within_compass
from intempo.model.midi.groove import groove
from intempo.model.midi.performing import with_dynamics
from intempo.model.midi.planning import TOP_P, MidiPlan, Passage
from intempo.model.midi.sampling import Rules, sample_events
from intempo.model.midi.steering import Steering, Unsteered, stand_ins
from intempo.model.midi.stored import MidiModel, load_midi_model
from intempo.model.planning.timeline import within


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
        steered: bool = True,
    ) -> Notes:
        """Return the new notes, in the score's ticks. Unless `steered`, the network is left to itself."""
        if not 0 < top_p <= 1 or seed < 0:
            raise InputError("top_p must be above 0 and at most 1, and the seed cannot be negative")
        generator = np.random.default_rng(seed)
        sample = partial(self._sampled, score=score, top_p=top_p, generator=generator, steered=steered)
        written: list[Notes] = []
        chosen: dict[Ensemble, Ensemble] = {}  # the model chooses its instruments once
        for passage in plan.passages:
            notes = _repeat(passage, plan, score, written) if steered else None
            if notes is None:
                so_far = replace(plan, before=np.concatenate([plan.before, *written]))
                cast = replace(passage, ensemble=chosen.get(passage.ensemble, passage.ensemble))
                notes = sample(cast, so_far, on_progress=on_progress)
            if not passage.ensemble.wanted and len(notes):
                playing = tuple(np.unique(notes["instrument"]).tolist())
                chosen.setdefault(passage.ensemble, passage.ensemble._replace(wanted=playing))
            written.append(notes)
        notes = np.concatenate(written)
        return with_dynamics(within_compass(notes, score.notes) if steered else notes, score, plan, generator)

    def _sampled(
        self,
        passage: Passage,
        plan: MidiPlan,
        score: Score,
        top_p: float,
        generator: np.random.Generator,
        steered: bool,
        on_progress: Callable[[float], object],
    ) -> Notes:
        config, network = self.model.config, self.model.network
        frame = Frame(score, config.steady, passage.key)
        first, last = score.ticks(passage.span)
        start, end = frame.steps([first, last]).tolist()
        start += int(score.seconds(frame.ticks(start)) < passage.span.start - 2e-3)
        wanted = passage.ensemble.wanted if steered else ()
        voices = stand_ins([*wanted, *score.instruments, *plan.before["instrument"].tolist()], self._known)
        # Two that share a stand-in take turns with it.
        parts = {voices[each]: [other for other in wanted if voices[other] == voices[each]] for each in wanted}
        chords = within(plan.chords, *passage.span) if steered else ()
        rules: Rules = self._steering(frame, passage, chords, parts) if steered else Unsteered()
        sampled = sample_events(
            network,
            self.model.embed([passage.text])[0].to(network.seen.device),
            _voiced(frame, plan.before, voices),
            _voiced(frame, plan.around, voices),
            (start, end),
            rules,
            context=config.context_events,
            origins=frame.origins(end + tokens.LEAD),
            top_p=top_p,
            generator=generator,
        )
        events: list[tuple[int, int, int, int]] = []
        for time, duration, note in sampled:
            players = parts.get(note // 128, [note // 128])
            events.append((time, time + duration, note % 128, players[len(events) % len(players)]))
            on_progress(float(np.interp(score.seconds(frame.ticks(time)), plan.span, (0, 1))))
        notes = _notes(np.array(events, np.int64).reshape(-1, 4), frame, round(last))
        return _released_at_changes(notes, score, chords)

    def _steering(
        self, frame: Frame, passage: Passage, chords: tuple[ChordSpan, ...], parts: dict[int, list[int]]
    ) -> Steering:
        score, (wanted, unwanted) = frame.score, passage.ensemble
        first, last = score.ticks(passage.span)
        beats = score.pulse(last + 4 * score.ticks_per_quarter)[0]
        ticks, welcome = groove(score, first, last, wanted, passage.text)
        spans = [
            (int(frame.steps(score.ticks(begins))), int(frame.steps(score.ticks(ends))), chord.transposed(frame.shift))
            for begins, ends, chord in chords
        ]
        grid = dict(zip(frame.steps(ticks).tolist(), welcome.tolist(), strict=True))
        # A model reads 6/8 as it does 3/4, so each dotted beat is struck.
        is_compound = Signature(*score.signature_at(first + 1)).is_compound and not len(score.notes)
        cues = {start for start, _, _ in spans if start in grid} | set(frame.steps(beats).tolist() * is_compound)
        key = passage.key.transposed(frame.shift) if passage.key else None
        return Steering(
            self._notes,
            list(parts) or [each for each in self._known if each not in unwanted],
            must_play=bool(wanted),
            basses=[voice for voice, players in parts.items() if set(players) <= BASSES],
            beats=frame.steps(beats) if frame.steady else None,
            grid=grid,
            cues=sorted(cues),
            key=key,
            scale=melody_scale(key, passage.mode) if key and passage.mode else None,
            chords=spans,
        )


def _repeat(passage: Passage, plan: MidiPlan, score: Score, written: list[Notes]) -> Notes | None:
    """Return the notes of the passage that this one repeats, if they fit its length, instruments and chords."""
    if passage.repeats is None or len(plan.around):
        return None
    earlier = plan.passages[passage.repeats]
    semitones = (passage.key.tonic - earlier.key.tonic + 6) % 12 - 6 if passage.key and earlier.key else 0
    (start, end), (old_start, old_end) = score.ticks([passage.span, earlier.span]).round().astype(int)
    chords, old_chords = (
        [span.chord.transposed(shift) for span in within(plan.chords, each.span.start + 0.01, each.span.end - 0.01)]
        for each, shift in ((passage, 0), (earlier, semitones))
    )
    if abs(end - start - old_end + old_start) > 2 or passage.ensemble != earlier.ensemble or chords != old_chords:
        return None
    notes = written[passage.repeats].copy()
    notes["start"], notes["end"] = notes["start"] + start - old_start, notes["end"] + start - old_start
    notes["pitch"] = tokens.moved(notes["pitch"], notes["instrument"], semitones)
    return notes


def _voiced(frame: Frame, notes: Notes, voices: dict[int, int]) -> Events:
    notes = notes.copy()
    notes["instrument"] = [voices[program] for program in notes["instrument"].tolist()]
    events = frame.events(notes)
    return events[np.lexsort((events[:, 2], events[:, 0]))] if frame.steady else events


def _notes(events: Events, frame: Frame, last: int) -> Notes:
    """Turn events into notes in the score's ticks and key, which end by the tick `last`."""
    notes = np.zeros(len(events), NOTE)
    notes["start"], notes["end"] = frame.ticks(events[:, 0]), np.minimum(frame.ticks(events[:, 1]), last)
    notes["instrument"], notes["pitch"] = events[:, 3], tokens.moved(events[:, 2], events[:, 3], -frame.shift)
    return notes


def _released_at_changes(notes: Notes, score: Score, chords: tuple[ChordSpan, ...]) -> Notes:
    """End each note that is held into a chord that does not have it."""
    for start, _, chord in chords:
        tick = round(float(score.ticks(start)))
        is_held = (notes["start"] < tick - score.ticks_per_quarter / 8) & (notes["end"] > tick)
        is_foreign = ~np.isin(notes["pitch"] % 12, chord.pitch_classes) & (notes["instrument"] != DRUMS)
        notes["end"][is_held & is_foreign] = tick
    return notes

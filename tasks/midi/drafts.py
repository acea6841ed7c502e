"""A request that has been checked, with the file that it adds to."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from intempo.data_contracts.midi.score import Notes, Score
from intempo.model.midi.performing import playable
from intempo.model.midi.planning import MidiPlan, MidiRequest, plan_edit, plan_piece
from intempo.tasks.analysis.midi import midi_features
from intempo.tasks.scores.beat_finding import on_its_beat
from intempo.tasks.scores.reading import MidiFile
from intempo.tasks.scores.writing import blank_file, check_editable, edited


class Draft(NamedTuple):
    file: MidiFile
    score: Score  # the file's, counted from the beat that is played in it
    plan: MidiPlan

    @classmethod
    def of(cls, request: MidiRequest, file: MidiFile | None = None) -> Self:
        if file:
            check_editable(file)
            return cls(file, score := on_its_beat(file.score), plan_edit(request, score, midi_features))
        file = blank_file(plan := request.new_piece())
        return cls(file, file.score, plan_piece(request, plan, file.score))

    def completed(self, compose: Callable[[MidiPlan, Score], Notes]) -> tuple[bytes, Notes]:
        """Return the file's bytes with the notes that `compose` adds, and those notes in the file's own ticks."""
        own = self.file.score
        kept = own.notes[~np.isin(own.notes["on"], self.plan.removed["on"])]
        added = own.notes_from(self.score, compose(self.plan, self.score))
        first, last = own.ticks(self.plan.span)
        added["start"] = np.clip(added["start"], np.ceil(first - 1e-6), round(last) - 1)
        added["end"] = np.clip(added["end"], added["start"] + 1, round(last))
        added = playable(added, kept)
        return edited(self.file, added, self.plan.removed), added

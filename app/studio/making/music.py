"""What is known about the music of a piece: what was requested, what is heard, and its bars."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from intempo.app.studio.making.bars import Bar, bars_of, on_the_beat, with_edits
from intempo.app.studio.making.desk import named
from intempo.app.studio.making.library import Library, Piece, read_record
from intempo.app.studio.making.sound import kept_hearing, waveform
from intempo.data_contracts.errors import IntempoError
from intempo.data_contracts.features import Analysis, ChordSpan, Features
from intempo.data_contracts.midi.score import Score
from intempo.data_contracts.plan import Plan
from intempo.tasks.analysis.midi import midi_features
from intempo.tasks.scores.reading import read_midi

_LENGTH_SLACK = 0.1  # seconds by which a recording may differ from its plan


@dataclass(frozen=True)
class Music:
    seconds: float
    hearing: Analysis | None  # None until a recording has been listened to
    plan: Plan | None = None  # an upload has none, nor has what a MIDI model wrote
    asked: Features | None = None
    score: Score | None = None

    @property
    def heard(self) -> Features:
        """Return the best guess at each feature, or nothing for what is not music."""
        if not self.hearing:
            return Features()
        stated, estimates, _ = self.hearing
        return estimates if stated.beats or stated.chords else stated

    @cached_property
    def features(self) -> Features:
        """Return the features that a change follows: those that were requested, and elsewhere those heard."""
        if self.plan:
            return self.plan.features
        asked = self.asked or Features()
        return replace(self.heard, key=asked.key or self.heard.key, chords=with_edits(self.heard.chords, asked.chords))

    @cached_property
    def bars(self) -> list[Bar]:
        return bars_of(self.features.beats, self.seconds)

    @cached_property
    def chords(self) -> tuple[ChordSpan, ...]:
        return on_the_beat(self.features.chords, self.bars, halves=bool(self.asked))


def music_of(library: Library, piece: Piece) -> Music:
    path = library.path(piece)
    record, plan = read_record(path), None
    with suppress(LookupError, TypeError, ValueError):  # an upload or a MIDI model's piece has none
        plan = Plan.from_record(record)
    try:
        if piece.medium == "audio":
            seconds = waveform(library, piece)["seconds"]
            plan = plan if plan and abs(plan.duration - seconds) <= _LENGTH_SLACK else None
            return Music(seconds, kept_hearing(library, piece), plan, plan.features if plan else None)
        score, heard = _read_score(path, path.stat().st_mtime_ns)
    except IntempoError as error:
        raise named(error, path, piece.name) from None
    unasked = Features().to_record()
    asked = Features.from_record({name: record.get(name, unasked[name]) for name in unasked}) if record else None
    return Music(score.duration, Analysis(heard, heard, None), plan, asked, score)


@lru_cache(maxsize=8)
def _read_score(path: Path, version: int) -> tuple[Score, Features]:
    score = read_midi(path).score
    return score, midi_features(score, score.duration)

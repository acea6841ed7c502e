"""What a prompt or a chart asks for, as data."""

from dataclasses import dataclass, field
from typing import NamedTuple

from intempo.data_contracts.augmentation import Ramp
from intempo.data_contracts.chords import Bar, Chord
from intempo.data_contracts.keys import Key
from intempo.data_contracts.modes import key_in
from intempo.data_contracts.prompts.stated import Stated
from intempo.data_contracts.signatures import Signature


class When(NamedTuple):
    """A place in a piece or a section. Exactly one field is set, and a negative one counts back from the end."""

    seconds: float | None = None
    bars: int | None = None  # how many come before it: "at bar 9" is 8, and "the last 4 bars" is -4
    share: float | None = None  # of the whole length


@dataclass(frozen=True)
class TempoChange:
    when: When
    bpm: float | None = None  # None where only `ratio` is known, as for a bare "ritardando"
    ratio: float = 1.0
    is_gradual: bool = False  # it starts at `when`, and arrives at the next change or the end

    def after(self, bpm: float) -> float:
        return self.bpm or bpm * self.ratio


@dataclass(frozen=True)
class KeyChange:
    when: When
    key: Key | None = None  # None where only `semitones` is known, as for "modulates up a tone"
    semitones: int = 0
    mode: str | None = None

    def after(self, key: Key) -> Key:
        return self.key or key_in((key.tonic + self.semitones) % 12, self.mode or key.mode)


@dataclass(frozen=True)
class Section:
    """One part of a song. What it leaves as None or empty is the song's, or the planner's to choose."""

    name: str
    bars: int | None = None  # the length of one time through, if it is stated; the chords loop to fill it
    chords_by_bar: tuple[Bar, ...] = ()
    repeats: int = 1  # how many times in a row it is played
    description: str = ""
    returns_to: int | None = None  # the index of the earlier section that this one is again; it has that one's fields
    seconds: float | None = None
    key: Key | None = None
    mode: str | None = None
    bpm: float | None = None
    signature: Signature | None = None
    tempo_changes: tuple[TempoChange, ...] = ()  # placed within the section
    key_changes: tuple[KeyChange, ...] = ()
    ramp: Ramp | None = None


@dataclass(frozen=True)
class Request:
    """Everything that a prompt asks for. The tempo, key and metre in `stated` are those that the piece starts with."""

    stated: Stated = field(default_factory=Stated)  # its chords are all that are written, in order
    description: str = ""  # the text that is about the whole piece, without the sections
    signature: Signature | None = None
    mode: str | None = None  # one of MODES; "major" or "minor" only where the text gives no tonic
    tempo_range: tuple[float, float] | None = None  # `stated.bpm` is its middle
    tempo_changes: tuple[TempoChange, ...] = ()
    key_changes: tuple[KeyChange, ...] = ()
    seconds: float | None = None
    bars: int | None = None
    is_loop: bool = False  # as for "an 8-bar loop"
    chords_by_bar: tuple[Bar, ...] = ()  # without sections, where bar lines or a form place the chords
    form: str | None = None  # such as "12-bar blues" or "AABA"; a shorter length cuts it short, which is no error
    sections: tuple[Section, ...] = ()  # in the order of playing
    notes: tuple[str, ...] = ()  # sentences for the user, on what was understood and is not used
    beats: int | None = None  # a length that was written in beats; `bars` is exact only once the metre is decided
    lone_triad: Chord | None = None  # a symbol such as Gm that stands alone, and was taken as the key

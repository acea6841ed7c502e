"""Controls given as options, and the limits of any control."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from intempo.data_contracts.chords import Bar, Chord, unknown_chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.keys import Key
from intempo.data_contracts.modes import key_in
from intempo.data_contracts.plan import MAX_SECONDS
from intempo.data_contracts.prompts.asked import Request
from intempo.data_contracts.prompts.strict.passage import read_passage
from intempo.data_contracts.prompts.strict.solfege import with_letter_keys
from intempo.data_contracts.signatures import Signature

SLOWEST_BPM, FASTEST_BPM = 30, 290
MOST_BEATS_IN_A_BAR = 64
SHORTEST_SECONDS = 1.0

Bars = tuple[Bar, ...]


@dataclass(frozen=True)
class Options:
    """Controls given as options, each of which overrides the prompt."""

    bpm: float | None = None
    key: Key | None = None
    meter: int | None = None
    chords: tuple[Chord, ...] = ()
    chords_by_bar: Bars = ()  # the same chords, where they were written with bar lines
    bar_count: int | None = None  # the length
    loop: bool = False
    signature: Signature | None = None  # as `meter` was written
    mode: str | None = None  # as `key` was written
    written_chords: str = ""  # to read again in the prompt's key and metre, for numerals and slashes

    @classmethod
    def parse(
        cls,
        bpm: float | None = None,
        key: str | None = None,
        meter: int | str | None = None,
        chords: str | Sequence[str] | None = None,
        bars: int | None = None,
        loop: bool = False,
    ) -> "Options":
        home, mode = _key(key) if key else (None, None)
        signature = None if meter is None else _signature(str(meter))
        written = chords if isinstance(chords, str) else " ".join(chords or ())
        return cls(
            bpm,
            home,
            signature.beats if signature else None,
            *_chords(written, home, signature),
            bars,
            loop,
            signature,
            mode,
            written,
        )

    def over(self, request: Request, duration: float | None) -> Request:
        """Return the request with these options, and any `duration`, in place of what its text says."""
        stated = request.stated
        if self.bpm is not None:
            stated, request = replace(stated, bpm=self.bpm, tempo_term=None), replace(request, tempo_range=None)
        if self.meter is not None:
            request = replace(request, signature=self.signature or Signature(self.meter))
        if self.key:
            # "Dorian funk" names no key, so E minor only gives it a tonic.
            suits = request.mode and not stated.key and key_in(self.key.tonic, request.mode) == self.key
            mode = self.mode or (request.mode if suits else None)
            stated, request = replace(stated, key=self.key), replace(request, mode=mode)
        if self.chords:
            if request.sections and all(section.chords_by_bar for section in request.sections):
                raise InputError("every section has its own chords, so none would play those that are given apart")
            chords, by_bar = self.chords, self.chords_by_bar
            if self.written_chords:
                chords, by_bar = _chords(self.written_chords, stated.key, request.signature)
            by_bar = by_bar or tuple((chord,) for chord in chords if request.sections)
            form = request.form if request.sections else None
            stated, request = replace(stated, chords=chords), replace(request, chords_by_bar=by_bar, form=form)
        if duration is not None or self.bar_count is not None:
            if self.bar_count is not None and self.bar_count < 1:
                raise InputError(f"a piece must have at least one bar, not {self.bar_count}")
            request = replace(request, seconds=duration, bars=self.bar_count, beats=None)
        return replace(request, stated=stated, is_loop=request.is_loop or self.loop)


def _chords(text: str, key: Key | None, signature: Signature | None) -> tuple[tuple[Chord, ...], Bars]:
    """Return the chords, and their bars if the text places them."""
    if not text.strip():
        return (), ()
    passage = read_passage(f"{f'In {signature}. ' if signature else ''}Chords: {text}", key)
    if passage.description or not passage.bars:
        raise unknown_chord((passage.description or text).split(", ")[0])
    bars = passage.bars * passage.repeats
    return passage.chords * passage.repeats, tuple(bars) if passage.is_placed else ()


def _key(text: str) -> tuple[Key, str | None]:
    with suppress(InputError):
        return Key.parse(text), None
    with suppress(InputError):
        passage = read_passage(with_letter_keys(f"Key: {text[:1].upper()}{text[1:]}"))
        if passage.tonality.key and not (passage.tonality.changes or passage.description or passage.bars):
            return passage.tonality.key, passage.tonality.mode
    raise InputError(f"{text!r} is not a key; write it like 'A minor', 'F# major', 'D dorian' or '8A'")


def _signature(text: str) -> Signature:
    with suppress(InputError):
        return Signature.parse(text)
    if not (signature := read_passage(text).signature):
        raise InputError(f"{text!r} is not a metre; give the beats in a bar, such as 3, or a time signature")
    return signature


def check_limits(bpm: float | None = None, meter: int | None = None, duration: float | None = None) -> None:
    if bpm is not None and not SLOWEST_BPM <= bpm <= FASTEST_BPM:
        raise InputError(f"a tempo of {bpm:g} BPM is out of range; it must be from {SLOWEST_BPM} to {FASTEST_BPM}")
    if meter is not None and not 2 <= meter <= MOST_BEATS_IN_A_BAR:
        raise InputError(f"a bar of {meter} beats is out of range; it must have from 2 to {MOST_BEATS_IN_A_BAR}")
    if duration is not None and not SHORTEST_SECONDS <= duration <= MAX_SECONDS:
        raise InputError(
            f"a duration of {duration:g} s is out of range; it must be from {SHORTEST_SECONDS:g} to {MAX_SECONDS:g}"
        )

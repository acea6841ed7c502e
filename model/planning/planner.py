"""Decide every control. Options come first, then the prompt, a reference, the predictors, and defaults."""

import re
from dataclasses import replace
from typing import Protocol

from intempo.data_contracts.augmentation import Ramp
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.plan import DEFAULT_SECONDS, Plan
from intempo.data_contracts.prompts.harmony import check_chord_lists
from intempo.data_contracts.prompts.numerals import numeral_chords
from intempo.data_contracts.prompts.stated import Stated, read_controls
from intempo.data_contracts.seeding import rng_for
from intempo.data_contracts.sources import MAX_CAPTION_CHARACTERS, Span
from intempo.model.planning import defaults
from intempo.model.planning.options import Options, check_limits
from intempo.model.planning.timeline import bar_starts, extend_beats, lay_chords, within
from intempo.model.planning.wording import agreeing_text

_PLAUSIBLE_PREDICTED_BPM = (40, 240)
_LEAST_FIT_OF_PREDICTED_CHORDS = 0.85


class Predictors(Protocol):
    def rhythm(self, text: str) -> Features: ...
    def harmony(self, text: str, rhythm: Features) -> tuple[ChordSpan, ...]: ...


def make_plan(
    prompt: str,
    duration: float | None,
    options: Options | None = None,
    reference: Features | Plan | None = None,
    fresh: Span | None = None,
    predictors: Predictors | None = None,
) -> Plan:
    """Plan a piece. With no `duration`, it is as long as the options or the prompt say.

    If the reference's audio is kept, `fresh` is the range of it to generate. Give the piece's saved plan, whole,
    where there is one: it also has the time signature, the mode and the sections.
    """
    duration = DEFAULT_SECONDS if duration is None else duration
    reference = reference.features if isinstance(reference, Plan) else reference
    if len(prompt) > MAX_CAPTION_CHARACTERS:
        raise InputError(f"the prompt is over {MAX_CAPTION_CHARACTERS:,} characters long")
    options, reference = options or Options(), reference or Features()
    if not options.chords:
        check_chord_lists(prompt)
    stated = read_controls(prompt)
    bpm = stated.tempo if options.bpm is None else options.bpm
    meter = stated.meter if options.meter is None else options.meter
    key = options.key or stated.key
    chords = asked_chords(prompt, stated, options, key or reference.key)
    check_limits(bpm, meter, duration)
    if not fresh:
        reference = _adapted(reference, bpm, key)
    overrides = Stated(
        bpm=options.bpm or (None if bpm or not reference.bpm else round(reference.bpm)),
        meter=options.meter or (None if meter else reference.meter),
        key=options.key or (None if key or chords else reference.key),
        chords=options.chords,
    )
    text = agreeing_text(prompt, overrides)

    rhythm = _rhythm(text, duration, bpm, meter, reference, fresh, predictors)
    span = fresh or Span(0.0, duration)
    if chords:
        new = lay_chords(chords, options.chords_by_bar, rhythm.beats, span)
    elif reference.chords and (not fresh or key in (None, reference.key)):
        new = _carried_on(reference, rhythm.beats, span)
    else:
        key, chords = _open_harmony(text, key or reference.key, rhythm, predictors)
        new = _as_far_as_fits(chords, rhythm.beats, span)
    key = key or (None if chords else reference.key) or defaults.key_of([each.chord for each in new])
    spans = (*within(reference.chords, 0, span.start), *new, *within(reference.chords, span.end, duration))
    return Plan(text, duration, replace(rhythm, key=key, chords=spans), _ramp(stated.ramp, duration), stated=stated)


def asked_chords(prompt: str, stated: Stated, options: Options, key: Key | None) -> tuple[Chord, ...]:
    """Return the chords that the options or the prompt ask for, reading Roman numerals in `key`."""
    home = key or Key(0, "minor" if re.search(r"\bi7?\b", prompt) else "major")
    if not options.chords and stated.chords in ((), numeral_chords(prompt, stated.key or home)):
        return numeral_chords(prompt, home)
    return options.chords or stated.chords


def names_chords(text: str) -> bool:
    """Return whether a plan's text names chords, as it does when the prompt or the options ask for them."""
    return bool(asked_chords(text, read_controls(text), Options(), None))


def _adapted(reference: Features, bpm: float | None, key: Key | None) -> Features:
    """Stretch and transpose a reference's controls to the tempo and key that are asked for."""
    if bpm and reference.bpm:
        reference = reference.stretched(bpm / reference.bpm)
    if key and reference.key:
        relative = 0 if key.mode == reference.key.mode else 3 if key.mode == "minor" else -3
        reference = reference.transposed(key.tonic + relative - reference.key.tonic)
    return reference


def _rhythm(
    text: str,
    duration: float,
    bpm: float | None,
    meter: int | None,
    reference: Features,
    fresh: Span | None,
    predictors: Predictors | None,
) -> Features:
    beats, changes_tempo = reference.beats, bpm is not None
    bpm, meter = bpm or reference.bpm, meter or reference.meter
    if predictors and not (bpm and meter):
        guess = predictors.rhythm(text)
        slowest, fastest = _PLAUSIBLE_PREDICTED_BPM
        bpm = bpm or (guess.bpm if guess.bpm and slowest <= guess.bpm <= fastest else None)
        meter = meter or (guess.meter if guess.meter != 1 else None)
    bpm, meter = float(bpm or defaults.usual_tempo(text)), meter or defaults.usual_meter(text)
    if fresh and (changes_tempo or meter != reference.meter):
        before = extend_beats([beat for beat in beats if beat.time < fresh.start], bpm, meter, fresh.end)
        beats = (*before, *(beat for beat in beats if beat.time >= fresh.end))
    elif meter != reference.meter:
        beats = tuple(Beat(beat.time, index % meter + 1) for index, beat in enumerate(beats))
    return Features(bpm=bpm, meter=meter, beats=extend_beats(beats, bpm, meter, duration))


def _carried_on(reference: Features, beats: tuple[Beat, ...], span: Span) -> tuple[ChordSpan, ...]:
    """Return the reference's chords in `span`, repeating its progression after they end."""
    known = within(reference.chords, *span)
    start = known[-1].end if known else span.start
    if span.end - start < 1:
        return known or _as_far_as_fits(reference.progression[-1:], beats, span)
    return known + _as_far_as_fits(reference.progression, beats, Span(start, span.end))


def _as_far_as_fits(chords: tuple[Chord, ...], beats: tuple[Beat, ...], span: Span) -> tuple[ChordSpan, ...]:
    """Give each chord a bar, looping the list or cutting it short to fill `span`."""
    chords = chords[: len(bar_starts(beats, span))]
    return lay_chords(chords, tuple((chord,) for chord in chords), beats, span)


def _open_harmony(
    text: str, key: Key | None, rhythm: Features, predictors: Predictors | None
) -> tuple[Key, tuple[Chord, ...]]:
    predicted = Features(chords=predictors.harmony(text, rhythm)).progression if predictors else ()
    if predicted and (not key or defaults.fit_to_key(predicted, key) >= _LEAST_FIT_OF_PREDICTED_CHORDS):
        return key or defaults.key_of(predicted), predicted
    rng = rng_for(0, text, "plan")  # not the run's seed, so that `plan` shows what `generate` will do
    key = key or defaults.usual_key(text, rng)
    return key, defaults.usual_chords(text, key, rng)


def _ramp(ramp: Ramp | None, duration: float) -> Ramp | None:
    if ramp and ramp.start >= duration:
        raise InputError(f"the prompt's volume change starts at {ramp.start:g} s, but the music lasts {duration:g} s")
    return replace(ramp, start=max(0.0, duration + ramp.start)) if ramp and ramp.start < 0 else ramp

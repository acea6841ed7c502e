"""Settle the tempo, signature and key that a piece starts with, and choose any chords that are left open."""

from collections.abc import Sequence
from functools import cache
from typing import Protocol

from intempo.data_contracts.chords import Bar, Chord
from intempo.data_contracts.features import ChordSpan, Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.modes import key_in
from intempo.data_contracts.plan import DEFAULT_SECONDS, Marking, Plan
from intempo.data_contracts.prompts.asked import Request
from intempo.data_contracts.seeding import rng_for
from intempo.data_contracts.signatures import Signature
from intempo.model.planning import defaults
from intempo.model.planning.form import kind_of_section
from intempo.model.planning.harmony import Chooser
from intempo.model.planning.layout import changes_pace
from intempo.model.planning.options import FASTEST_BPM, SLOWEST_BPM
from intempo.model.planning.timeline import extend_beats

_PLAUSIBLE_PREDICTED_BPM = (40, 240)
_LEAST_FIT_OF_PREDICTED_CHORDS = 0.85


class Predictors(Protocol):
    def rhythm(self, text: str) -> Features: ...
    def harmony(self, text: str, rhythm: Features) -> tuple[ChordSpan, ...]: ...


def opening_of(request: Request, text: str, lent: Plan, predictors: Predictors | None) -> tuple[Marking, Chooser]:
    """Return the tempo, signature and key to start with, and how to choose any chords that are left open."""
    bpm, signature = _pace(request, text, lent, predictors)
    rng = rng_for(0, text, "plan")  # not the run's seed, so that `plan` shows what `generate` will do
    own = [chord for each in request.sections if not each.key for bar in each.chords_by_bar for chord in bar if chord]
    chords = [*dict.fromkeys(own)] if request.sections else request.stated.chords
    key, mode = request.stated.key, request.mode
    if not key and chords:
        key = defaults.key_of(chords, mode)
    elif not key and (known := lent.features.key or next((each.key for each in request.sections if each.key), None)):
        key, mode = key_in(known.tonic, mode or known.mode), mode or lent.mode
    elif not key and lent.features.chords:
        key = defaults.key_of(lent.features.progression, mode)
    predicted: Sequence[Chord] = ()
    if predictors and not (request.stated.chords or lent.features.chords or defaults.own_mode(mode)):
        beats = extend_beats((), bpm, signature.beats, request.seconds or DEFAULT_SECONDS)
        predicted = Features(chords=predictors.harmony(text, Features(bpm, signature.beats, beats=beats))).progression
        guess = key or (defaults.key_of(predicted, mode) if predicted else None)
        if (
            guess
            and predicted
            and (not (key or mode) or defaults.fit_to_key(predicted, guess) >= _LEAST_FIT_OF_PREDICTED_CHORDS)
        ):
            key = guess
        else:
            predicted = ()
    home, state = key or defaults.usual_key(text, rng, mode), rng.getstate()
    kinds: dict[str, int] = {}

    @cache
    def choose(name: str, key: Key, mode: str | None) -> list[Bar]:
        turn = kinds.setdefault(kind_of_section(name), len(kinds))
        rng.setstate(state)
        is_predicted = predicted and not turn and (key, mode) == (home, None)
        return [
            (chord,) for chord in (predicted if is_predicted else defaults.usual_chords(text, key, rng, mode, turn))
        ]

    return Marking(0.0, bpm, signature, home, defaults.own_mode(mode)), choose


def _pace(request: Request, text: str, lent: Plan, predictors: Predictors | None) -> tuple[float, Signature]:
    known = lent.features
    bpm = request.stated.tempo or known.bpm
    signature = request.signature or lent.signature or (Signature(known.meter) if known.meter else None)
    is_free = not bpm
    if predictors and not (bpm and signature):
        guess = predictors.rhythm(text)
        least, most = _PLAUSIBLE_PREDICTED_BPM
        bpm = bpm or (guess.bpm if guess.bpm and least <= guess.bpm <= most else None)
        signature = signature or (Signature(guess.meter) if guess.meter and guess.meter > 1 else None)
    signature = signature or Signature(defaults.usual_meter(text))
    bpm = float(bpm or defaults.usual_tempo(text, signature))
    if request.seconds and (request.bars or request.is_loop) and not changes_pace(request):
        # A tempo that is left open makes the bars last as long as was asked.
        slowest, fastest = request.tempo_range or ((SLOWEST_BPM, FASTEST_BPM) if is_free else (bpm, bpm))
        bars = request.bars or max(1, round(request.seconds * bpm / 60 / signature.beats))
        fitting = bars * signature.beats * 60 / request.seconds
        bpm = fitting if slowest <= fitting <= fastest else bpm
    return bpm, signature

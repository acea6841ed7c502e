"""Decide what is to be added to a score. Nothing here needs a model."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.midi.instruments import Ensemble, find_instruments, kind_of, parse_instruments
from intempo.data_contracts.midi.score import Notes, Score
from intempo.data_contracts.plan import DEFAULT_SECONDS, Plan
from intempo.data_contracts.prompts.stated import read_controls
from intempo.data_contracts.sources import Span
from intempo.data_contracts.tempo import tempo_bin
from intempo.model.planning.options import Options
from intempo.model.planning.planner import asked_chords, make_plan
from intempo.model.planning.timeline import lay_chords

MIDI_SECONDS, MAX_MIDI_SECONDS = 30.0, 1200.0
TOP_P = 0.95
_MOST_INSTRUMENTS = 24
_RECENT_SECONDS = 15


@dataclass(frozen=True)
class MidiRequest:
    prompt: str
    options: Options
    instruments: str | None = None
    duration: float | None = None
    infill: tuple[float, float] | None = None
    accompany: bool = False

    def controls(self) -> Plan:
        return make_plan(self.prompt, 18 * DEFAULT_SECONDS, self.options)


@dataclass(frozen=True)
class MidiPlan:
    text: str
    span: Span  # where notes are added
    ensemble: Ensemble
    features: Features  # the key, and any chords, to follow
    before: Notes  # that the new notes go on from
    around: Notes  # that they are to fit
    removed: Notes


def plan_midi(request: MidiRequest, score: Score, heard: Features) -> MidiPlan:
    """Plan what to add to `score`, which may be empty. `heard` holds its own tempo and chords."""
    controls, notes, options = request.controls(), score.notes, request.options
    ensemble = find_instruments(request.prompt)
    if request.instruments:
        ensemble = Ensemble(parse_instruments(request.instruments))
    if len(ensemble.wanted) > _MOST_INSTRUMENTS:
        raise InputError(f"{len(ensemble.wanted)} instruments are too many; the most is {_MOST_INSTRUMENTS}")
    _check_tempo(options.bpm or controls.stated.bpm, controls.stated.tempo, score, heard)
    wanted = ensemble.wanted
    if not request.accompany:  # "the bass" is the one that the file has
        own = ([each for each in score.instruments if each in kind_of(program)] or [program] for program in wanted)
        wanted = tuple(dict.fromkeys(program for programs in own for program in programs))
    ensemble = Ensemble(wanted, tuple(each for program in ensemble.unwanted for each in kind_of(program)))
    span = _span(request, score)
    starts = score.seconds(notes["start"]) + 1e-6
    inside = (starts >= span.start) & (starts < span.end)
    named = np.isin(notes["instrument"], ensemble.wanted)
    removed = inside & (named if ensemble.wanted else True) & (request.infill is not None and not request.accompany)
    if request.accompany:
        if not ensemble.wanted:
            ensemble = Ensemble((), (*ensemble.unwanted, *score.instruments))
    elif len(notes) and not ensemble.wanted:
        nearby = notes[removed if removed.any() else np.abs(starts - span.start) < _RECENT_SECONDS]
        playing = replace(score, notes=nearby if len(nearby) else notes).instruments[:_MOST_INSTRUMENTS]
        ensemble = Ensemble(tuple(each for each in playing if each not in ensemble.unwanted), ensemble.unwanted)

    goes_on = (starts < span.start) & np.isin(notes["instrument"], ensemble.wanted) & (not request.accompany)
    if not request.accompany and not request.infill:
        goes_on[:] = True
    is_told = options.key or options.chords or controls.stated.key or controls.stated.chords
    features = Features(key=controls.features.key if is_told or not len(notes) else score.key)
    if chords := asked_chords(request.prompt, read_controls(request.prompt), options, features.key):
        features = replace(features, chords=lay_chords(chords, options.bars, score.beats(span.end), span))
    elif not is_told and (request.accompany or request.infill):
        features = replace(features, chords=heard.chords)
    return MidiPlan(controls.text, span, ensemble, features, notes[goes_on], notes[~goes_on & ~removed], notes[removed])


def _check_tempo(number: float | None, any_tempo: float | None, score: Score, heard: Features) -> None:
    if not (bpm := number or any_tempo) or not len(score.notes) or not heard.bpm or score.is_played_freely:
        return
    if abs(bpm / heard.bpm - 1) > 0.04 if number else tempo_bin(bpm) != tempo_bin(heard.bpm):
        raise InputError(f"the file keeps its own tempo, {heard.bpm:g} BPM, so it cannot go at {bpm:g}")


def _span(request: MidiRequest, score: Score) -> Span:
    length = score.duration
    if request.infill or request.accompany:
        if not len(score.notes):
            raise InputError("infilling and accompanying need a MIDI file (--midi)")
        if request.duration is not None:
            raise InputError("infilling and accompanying keep the file's length, so they take no duration")
        span = Span(*request.infill) if request.infill else Span(0, length)
        if not 0 <= span.start < span.end or span.start >= length:
            raise InputError(f"cannot fill {span.start:g} to {span.end:g} s of a piece that lasts {length:.2f} s")
    else:
        end = length + MIDI_SECONDS if request.duration is None else request.duration
        if not end >= length + 1:
            raise InputError(f"a duration of {end:g} s is too short; it must be at least {ceil(length + 1)} s")
        last_onset = score.notes["start"].max(initial=-score.ticks_per_quarter) + score.ticks_per_quarter / 8
        span = Span(float(score.seconds(last_onset)), end)
    if span.end - span.start > MAX_MIDI_SECONDS:
        raise InputError(f"at most {MAX_MIDI_SECONDS:g} s can be written at a time")
    return span

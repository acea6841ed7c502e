"""Analyse one MIDI piece, caption it, and cut it into windows of tokens."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.features import Features
from intempo.data_contracts.midi import tokens
from intempo.data_contracts.midi.instruments import instrument_name
from intempo.data_contracts.midi.score import Score
from intempo.data_contracts.midi.tokens import Events, Frame
from intempo.data_contracts.prompts.sentences import control_sentences, controls_of, listed
from intempo.data_contracts.settings.build import Recipe
from intempo.data_contracts.tempo import pace_word
from intempo.tasks.analysis.midi import written_rhythm
from intempo.tasks.inputs.audio_folder import check_track
from intempo.tasks.midi.judging import heard_features, is_playing
from intempo.tasks.recordings.midi_fingerprint import fingerprint
from intempo.tasks.runtime.watchdog import still_working
from intempo.tasks.scores.beat_finding import on_its_beat
from intempo.tasks.scores.reading import read_midi

# A piece is tokenised once for each of these. The paper's ten are the Anticipatory Music Transformer's.
_ANTICIPATIONS: dict[str, tuple[str, ...]] = {
    "paper": ("none", "span", *["random"] * 4, *["instrument"] * 4),
    "default": ("none", "subset", "span", "random", "instrument"),
}
_MEAN_STEPS_BETWEEN_SPANS = 20 * tokens.STEPS_PER_SECOND
_MOST_NAMED = 6


def study_piece(path: Path) -> dict[str, Any]:
    """Return a piece's labels and digests, or the `reason` and `detail` of its rejection."""
    still_working()
    try:
        check_track(path)
        score = read_midi(path).score
    except UnusableAudioError as error:
        return {"reason": error.reason, "detail": error.detail}
    rhythm, heard = written_rhythm(on_its_beat(score), score.duration), heard_features(score)
    controls = {"bpm": rhythm.bpm, "meter": rhythm.meter, "key": score.key and str(score.key)}
    tune = np.diff(score.notes["pitch"][np.lexsort((score.notes["pitch"], score.notes["start"]))])
    return (
        controls
        | {
            "md5": hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest(),  # MetaMIDI's name for a file
            "tune": hashlib.sha256(tune.tobytes()).hexdigest()[:16],  # the same at any tempo and with any instruments
            "fingerprint": fingerprint(score).hex(),
            "seconds": round(score.duration, 2),
            "instruments": score.instruments,
            "playing": [program for program in score.instruments if is_playing(score, program)],
            "heard_bpm": heard.bpm,
        }
    )


def own_caption(study: dict[str, Any], rng: Random) -> str:
    pace = f"{pace_word(study['bpm'])} " if study["bpm"] else ""
    names = [instrument_name(program) for program in study["instruments"][:_MOST_NAMED]]
    return " ".join([f"A {pace}piece for {listed(names)}.", *stated_controls(study, rng)])


def stated_controls(study: dict[str, Any], rng: Random) -> list[str]:
    features = Features.from_record(study | {"beats": [], "chords": []})
    return list(control_sentences(controls_of(features, None, rng), rng).values())


def piece_windows(score: Score, recipe: Recipe, rng: Random) -> Iterator[dict[str, Any]]:
    score = on_its_beat(score) if recipe == "default" else score
    frame = Frame(score, recipe == "default", score.key)
    events = frame.events(score.notes)
    if frame.steady:  # one order for simultaneous notes is less to learn
        events = events[np.lexsort((events[:, 2], events[:, 0]))]
    end = int(events[-1, 0])
    origins = frame.origins(end + tokens.DURATIONS)
    generator = np.random.default_rng(rng.getrandbits(64))
    for kind in _ANTICIPATIONS[recipe]:
        chosen = _chosen(events, kind, generator)
        if kind != "none" and (chosen.all() or not chosen.any()):
            continue
        controls = events[chosen & (kind != "subset")]
        sequence, _ = tokens.anticipate(tokens.with_rests(events[~chosen], end), controls)
        for window, origin in tokens.windows(sequence, origins):
            if (window[:, 3] == 0).any() and window[0, 0] - origin < tokens.TIMES:
                flag = tokens.ANTICIPATE if len(controls) else tokens.AUTOREGRESS
                yield {
                    "anticipation": kind,
                    "bar": _bar_after(origin, origins),
                    "tokens": np.r_[flag, tokens.to_tokens(window, origin)],
                }


def _bar_after(origin: int, origins: Events | None) -> int:
    if origins is None:
        return 1
    later = origins[origins > origin]
    return int(later[0]) - origin if len(later) else tokens.STEADY_QUARTER


def _chosen(events: Events, kind: str, generator: np.random.Generator) -> np.ndarray:
    """Return a mask of the events to anticipate. `subset` drops them instead, to teach solos and small groups."""
    if kind == "random":
        return generator.random(len(events)) < generator.integers(1, 10) / 10
    if kind == "span":
        times = events[:, 0]
        gaps = generator.exponential(_MEAN_STEPS_BETWEEN_SPANS, times[-1] // tokens.LEAD + 1)
        starts = (gaps + tokens.LEAD).cumsum() - tokens.LEAD
        return np.searchsorted(starts, times, side="right") > np.searchsorted(starts + tokens.LEAD, times, side="right")
    instruments = np.unique(events[:, 2] // 128)
    if kind == "none" or len(instruments) < 2:
        return np.zeros(len(events), bool)
    return np.isin(events[:, 2] // 128, generator.choice(instruments, generator.integers(1, len(instruments)), False))

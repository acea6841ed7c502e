"""All the features of one clip, by recipe."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.features import Analysis, Features
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.settings.build import Recipe
from intempo.tasks.analysis import beatnet, chordino, key
from intempo.tasks.analysis.bar_pointer import best_tracks
from intempo.tasks.analysis.confidence import Evidence, judged, weigh
from intempo.tasks.analysis.downloads import BEATNET_WEIGHTS
from intempo.tasks.analysis.rhythm import hear_rhythm
from intempo.tasks.analysis.tonality import hear_pitches, key_evidence
from intempo.tasks.audio.decoding import read_audio

_SHORTEST_SECONDS = 1.0


def fetch_extractors() -> None:
    """Download what is missing now, so that workers never race for it or fail one by one."""
    BEATNET_WEIGHTS.path()
    chordino.locate_plugin()


def analyze_file(path: Path, recipe: Recipe) -> dict[str, Any]:
    """The path with the file's features, or with the `error` that kept it from being read."""
    try:
        audio = read_audio(path)
        return {"path": str(path), **analyse(audio, recipe, true_rhythm(path, 0, audio.duration)).to_record()}
    except UnusableAudioError as error:
        return {"path": str(path), "error": error.detail}


def true_rhythm(path: Path, start: float, seconds: float) -> Features | None:
    """Of a MIDI file, whose beats are written down."""
    if path.suffix.lower() not in MIDI_SUFFIXES:
        return None
    from intempo.tasks.analysis.midi import written_rhythm
    from intempo.tasks.scores.reading import read_midi

    return written_rhythm(read_midi(path).score, start + seconds, start)


def extract_features(audio: Audio, recipe: Recipe) -> Features:
    """The best guess at each feature, however unsure, or nothing for what is not music."""
    stated, estimates, _ = analyse(audio, recipe)
    return estimates if stated.beats or stated.chords else stated


def analyse(audio: Audio, recipe: Recipe, rhythm: Features | None = None) -> Analysis:
    """A `rhythm` that is known takes the place of the one that is heard."""
    if audio.is_silent or audio.duration < _SHORTEST_SECONDS:
        return Analysis(Features(), Features(), None)
    if recipe == "paper":
        features = _with_rhythm(_as_in_the_paper(audio), rhythm)
        return Analysis(features, features, None)
    analysis = weigh(gather_evidence(audio))
    if not rhythm or not analysis.confidence:
        return analysis
    certain = {name: float(bool(getattr(rhythm, name))) for name in ("bpm", "meter", "beats")}
    return judged(_with_rhythm(analysis.estimates, rhythm), analysis.confidence | certain)


def gather_evidence(audio: Audio) -> Evidence:
    samples = audio.at_rate(beatnet.SAMPLE_RATE)  # Chordino's rate too
    chords, (tonality, chroma) = chordino.extract_chords(samples), hear_pitches(samples)
    heard_key, strength = key.extract_key(audio.at_rate(key.SAMPLE_RATE))
    keys = key_evidence(heard_key, strength or 0, chroma, chords, audio.duration)
    return Evidence(hear_rhythm(samples), chords, tonality, keys, strength)


def _as_in_the_paper(audio: Audio) -> Features:
    samples = audio.at_rate(beatnet.SAMPLE_RATE)
    heard_key, strength = key.extract_key(audio.at_rate(key.SAMPLE_RATE))
    features = Features(key=heard_key, key_strength=strength, chords=chordino.extract_chords(samples))
    tracks = best_tracks(beatnet.activations(beatnet.log_spectrum(samples)), (2, 3, 4))
    beats = max(tracks.values(), key=lambda track: track.score).beats if tracks else ()
    if len(beats) < 2:
        return features
    bpm = round(float(np.mean(60 / np.diff([beat.time for beat in beats]))), 2)
    return replace(features, bpm=bpm, meter=max(beat.position for beat in beats), beats=beats)


def _with_rhythm(features: Features, rhythm: Features | None) -> Features:
    return replace(features, bpm=rhythm.bpm, meter=rhythm.meter, beats=rhythm.beats) if rhythm else features

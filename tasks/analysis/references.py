"""The controls that a MIDI or audio file lends to a request."""

from pathlib import Path

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.plan import MAX_SECONDS
from intempo.data_contracts.sources import Span
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.analysis.midi import midi_features
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.scores.reading import read_midi


def reference_features(path: Path) -> Features:
    if path.suffix.lower() in MIDI_SUFFIXES:
        features = midi_features(read_midi(path).score, MAX_SECONDS)
    else:
        features = extract_features(read_audio(path, Span(0, MAX_SECONDS)), "default")
    if not features.beats and not features.chords:
        raise InputError(f"no beats or chords were heard in {path}")
    return features

"""All the features of one clip, by recipe."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.features import Analysis, Features
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.settings.build import Recipe
from intempo.tasks.analysis import chordino
from intempo.tasks.analysis.downloads import BEATNET_WEIGHTS
from intempo.tasks.analysis.hearing import hear_track
from intempo.tasks.analysis.known import Known
from intempo.tasks.analysis.paper import hear_clip, hear_in_parts
from intempo.tasks.audio.decoding import read_audio, read_windows


def fetch_extractors() -> None:
    """Download what is missing now, so that workers never race for it or fail one by one."""
    BEATNET_WEIGHTS.path()
    chordino.locate_plugin()


def analyze_file(path: Path, recipe: Recipe) -> dict[str, Any]:
    """Return the path with the file's features, or with the `error` that kept it from being read."""
    damage: list[str] = []
    try:
        if path.suffix.lower() in MIDI_SUFFIXES:
            audio = read_audio(path)
            analysis = analyse(audio, recipe, true_rhythm(path, 0, audio.duration))
        elif recipe == "paper":
            features = hear_in_parts(read_windows(path, on_damage=damage.append))
            analysis = Analysis(features, features, None)
        else:
            analysis = _as_one_clip(read_windows(path, on_damage=damage.append))
    except UnusableAudioError as error:
        return {"path": str(path), "error": error.detail}
    return {"path": str(path), **analysis.to_record()} | ({"damage": damage[0]} if damage else {})


def true_rhythm(path: Path, start: float, seconds: float) -> Features | None:
    """Return the beats, tempo and metre that a MIDI file plays to, or None for audio."""
    if path.suffix.lower() not in MIDI_SUFFIXES:
        return None
    from intempo.tasks.analysis.midi import written_rhythm
    from intempo.tasks.scores.beat_finding import on_its_beat
    from intempo.tasks.scores.reading import read_midi

    return written_rhythm(on_its_beat(read_midi(path).score), start + seconds, start)


def extract_features(audio: Audio, recipe: Recipe) -> Features:
    """Return the best guess at each feature, however unsure, or nothing for what is not music."""
    stated, estimates, _ = analyse(audio, recipe)
    return estimates if stated.beats or stated.chords else stated


def analyse(audio: Audio, recipe: Recipe, rhythm: Features | None = None) -> Analysis:
    """Label one clip. A `rhythm` that is known takes the place of the one that is heard."""
    if recipe != "paper":
        return _as_one_clip([audio], rhythm)
    features = hear_clip(audio)
    if rhythm and features != Features():
        features = replace(features, bpm=rhythm.bpm, meter=rhythm.meter, beats=rhythm.beats)
    return Analysis(features, features, None)


def _as_one_clip(windows: Iterable[Audio], rhythm: Features | None = None) -> Analysis:
    track = hear_track(windows, Known.of(rhythm or Features()))
    return track.clip(0, track.duration)

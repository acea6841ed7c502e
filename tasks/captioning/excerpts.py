"""A random ten seconds of a track, and what can be measured of it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.seeding import rng_for
from intempo.data_contracts.sources import Span
from intempo.tasks.analysis.extract import analyse
from intempo.tasks.audio.decoding import encode, read_audio, read_tags, read_windows
from intempo.tasks.inputs.audio_folder import check_track

_SECONDS = 10.0
_SHORTEST_SECONDS = 1.0
_TRIES = 5
_FILE_TAGS = ("genre", "mood", "instrument")
_RATE = 16_000


def study_track(path: Path, name: str, seed: int) -> tuple[dict[str, Any], bytes | None]:
    """Return an excerpt's features, traits and file tags, and its FLAC. An unusable file has a `reason` instead."""
    try:
        check_track(path)
        start, audio = _excerpt(path, name, seed)
    except UnusableAudioError as error:
        return {"reason": error.reason, "detail": error.detail}, None
    features = analyse(audio, "default").stated.to_record()
    tags = _file_tags(path)
    return {"start": start, "features": features, "traits": _traits(audio), "file_tags": tags}, encode(*audio)


def _excerpt(path: Path, name: str, seed: int) -> tuple[float, Audio]:
    windows = [(window.duration, window.is_silent) for window in read_windows(path, None, _SECONDS)]
    length = sum(duration for duration, _ in windows)
    if length < _SHORTEST_SECONDS:
        raise UnusableAudioError("too_short", f"{length:.2f} s long; the least is {_SHORTEST_SECONDS:g} s")
    rng = rng_for(seed, name, "excerpt")
    audible = [number * _SECONDS for number, (_, is_silent) in enumerate(windows) if not is_silent]
    for start in [*(rng.uniform(0, length - _SECONDS) for _ in range(_TRIES)), *audible[:1]]:
        start = round(max(0.0, min(start, length - _SECONDS)), 2)
        if not (audio := read_audio(path, Span(start, start + _SECONDS))).is_silent:
            return start, audio
    raise UnusableAudioError("silent", "the audio is silent")


def _traits(audio: Audio) -> list[str]:
    frames = sliding_window_view(audio.at_rate(_RATE), 1024)[::512]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(1024)))
    hertz, power = np.fft.rfftfreq(1024, 1 / _RATE), np.square(magnitudes).mean(axis=0)
    centroid = (hertz * magnitudes.mean(axis=0)).sum() / magnitudes.mean(axis=0).sum()
    bass_share = power[hertz < 150].sum() / power.sum()
    rises = np.maximum(np.diff(magnitudes, axis=0), 0).sum(axis=1) / magnitudes.sum(axis=1).mean()
    sharpness = np.percentile(rises, 95)
    found = {
        "a bright tone": centroid > 1900,
        "a mellow tone": centroid < 950,
        "a strong bass": bass_share > 0.5,
        "little bass": bass_share < 0.03,
        "sharp attacks": sharpness > 0.65,
        "smooth, sustained sounds": sharpness < 0.3,
    }
    return [trait for trait, is_so in found.items() if is_so]


def _file_tags(path: Path) -> list[str]:
    tags = read_tags(path)
    return [" ".join(tags[name].split())[:60].lower() for name in _FILE_TAGS if tags.get(name, "").strip()]

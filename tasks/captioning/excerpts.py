"""A random ten seconds of a track, and what can be measured of it."""

from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.seeding import rng_for
from intempo.data_contracts.sources import Span
from intempo.tasks.analysis.extract import analyse
from intempo.tasks.audio.decoding import read_audio, read_tags, read_windows
from intempo.tasks.audio.encoding import encode
from intempo.tasks.captioning.writing import clip_tags
from intempo.tasks.inputs.audio_folder import check_track
from intempo.tasks.inputs.owner_labels import useful_tags

_SECONDS = 10.0
_SHORTEST_SECONDS = 1.0
_TRIES = 5


def study_track(path: Path, name: str, seed: int, tagger: str | None) -> tuple[dict[str, Any], bytes | None]:
    """Return an excerpt's features and tags, and its FLAC. An unusable file has a `reason` instead."""
    try:
        check_track(path)
        start, audio = _excerpt(path, name, seed)
    except UnusableAudioError as error:
        return {"reason": error.reason, "detail": error.detail}, None
    features = analyse(audio, "default").stated.to_record()
    tags = clip_tags(audio, None, useful_tags(read_tags(path)), tagger)
    return {"start": start, "features": features, "tags": tags}, encode(*audio)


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

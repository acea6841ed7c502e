"""Decode each source once before splitting, to learn whether it is usable and what it duplicates."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import av

from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.sources import Clip, Rejection, Source, Span
from intempo.tasks.audio.decoding import read_windows
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.recordings.audio_fingerprint import Fingerprinter

Probe = dict[str, Any]  # JSON, for the memo

_REVISION = 2  # raise when a probe of the same file would differ
_CUT_SLACK_SECONDS, _ROUNDING_SECONDS = 1.5, 0.1


def locate(source: Source, folder: AudioFolder) -> Source | Rejection:
    try:
        path = folder.find(source.file, source.span)
    except UnusableAudioError as error:
        return source.rejected(error.reason, error.detail)
    if not folder.holds(path):
        return source.rejected("missing", f"{source.file} is a broken link, or is not a file")
    return replace(source, path=path, identity=digest(folder.identity(path)))


def probe_key(source: Source, settings: BuildSettings) -> str:
    return digest(_REVISION, av.__version__, source.identity, source.span, settings.clip_seconds, settings.min_seconds)


def apply_probe(source: Source, probe: Probe) -> Source | Rejection:
    if "reason" in probe:
        return source.rejected(probe["reason"], probe["detail"])
    span = Span(*probe["span"]) if probe["span"] else None
    clips, fingerprint = tuple(Clip(*clip) for clip in probe["clips"]), bytes.fromhex(probe["fingerprint"])
    signature = digest([clip.samples_digest for clip in clips])
    return replace(source, span=span, clips=clips, signature=signature, fingerprint=fingerprint, damage=probe["damage"])


def source_windows(
    source: Source, settings: BuildSettings, on_damage: Callable[[str], None] | None = None
) -> Iterator[tuple[int, Audio]]:
    assert source.path
    return enumerate(read_windows(source.path, source.span, settings.clip_seconds, settings.min_seconds, on_damage))


def samples_digest(audio: Audio) -> str:
    return digest(hashlib.sha256(audio.samples.tobytes()).hexdigest(), audio.rate)


def probe(settings: BuildSettings, source: Source) -> Probe:
    assert source.path
    damage: list[str] = []
    try:
        if source.span and _is_already_cut(source.path, source.span):
            source = replace(source, span=None)
        clips, fingerprinter = [], Fingerprinter()
        for number, audio in source_windows(source, settings, damage.append):
            fingerprinter.add(audio)
            if audio.duration < settings.min_seconds:
                detail = f"{audio.duration:.2f} s long; the least is {settings.min_seconds:g} s"
                raise UnusableAudioError("too_short", detail)
            if not audio.is_silent:
                start = (source.span.start if source.span else 0) + number * settings.clip_seconds
                clips.append(Clip(number, start, audio.duration, samples_digest(audio)))
        if not clips:
            raise UnusableAudioError("silent", "the audio is silent")
    except UnusableAudioError as error:
        return {"reason": error.reason, "detail": "; ".join([error.detail, *damage])}
    fingerprint = fingerprinter.finish().hex()
    return {"span": source.span, "clips": clips, "fingerprint": fingerprint, "damage": damage[0] if damage else None}


def _is_already_cut(path: Path, span: Span) -> bool:
    """MusicCaps' times are offsets in a video, but most people's files hold just the excerpt."""
    longest = span.end - span.start + _CUT_SLACK_SECONDS
    length = sum(window.duration for window in read_windows(path, Span(0, longest + 1)))
    return length <= longest and length < span.end - _ROUNDING_SECONDS

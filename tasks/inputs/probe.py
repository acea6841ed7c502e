"""Decode each source once before splitting, to learn whether it is usable and what it duplicates."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import av

from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.sources import CREDITS, Rejection, Sound, Source, Span
from intempo.tasks.audio.decoding import downmix, read_channel_windows, read_tags, read_windows
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.inputs.owner_labels import useful_tags
from intempo.tasks.recordings.audio_fingerprint import Fingerprinter

Probe = dict[str, Any]  # JSON, for the memo

_REVISION = 3  # raise when a probe of the same file would differ
_DIGESTED_SECONDS = 10, 2  # a window, and the least remainder; changing them would change every signature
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
    return digest(_REVISION, av.__version__, source.identity, source.span, settings.min_seconds)


def probe(settings: BuildSettings, source: Source) -> Probe:
    assert source.path
    fingerprinter, stereo = Fingerprinter(), hashlib.sha256()
    digests, length, audible, energy = [], 0, 0, 0.0
    damage: list[str] = []
    try:
        span = None if source.span and _is_already_cut(source.path, source.span) else source.span
        for channels, rate in read_channel_windows(source.path, span, *_DIGESTED_SECONDS, damage.append):
            fingerprinter.add(audio := Audio(downmix(channels), rate))
            stereo.update(channels[1:].tobytes())
            length += len(audio.samples)
            if not audio.is_silent:
                digests.append(digest(hashlib.sha256(audio.samples.tobytes()).hexdigest(), rate))
                audible, energy = audible + len(audio.samples), energy + len(audio.samples) * float(audio.samples.var())
        if length / rate < settings.min_seconds:
            raise UnusableAudioError(
                "too_short", f"{length / rate:.2f} s long; the least is {settings.min_seconds:g} s"
            )
        if not audible:
            raise UnusableAudioError("silent", "the audio is silent")
        tags = useful_tags(read_tags(source.path))
    except UnusableAudioError as error:
        return {"reason": error.reason, "detail": "; ".join([error.detail, *damage])}
    sound = Sound(
        rate,
        length,
        audible / rate,
        energy / audible,
        tuple(digests),
        stereo.hexdigest()[:32],
        tags,
        "".join(damage) or None,
    )
    return {"span": span, "sound": sound, "fingerprint": fingerprinter.finish().hex()}


def apply_probe(source: Source, probe: Probe) -> Source | Rejection:
    if "reason" in probe:
        return source.rejected(probe["reason"], probe["detail"])
    sound = Sound(*probe["sound"])
    return replace(
        source,
        span=Span(*probe["span"]) if probe["span"] else None,
        sound=sound,
        signature=digest(sound.digests),
        fingerprint=bytes.fromhex(probe["fingerprint"]),
        credits={name: sound.tags[name] for name in CREDITS if name in sound.tags} | dict(source.credits),
    )


def _is_already_cut(path: Path, span: Span) -> bool:
    """MusicCaps' times are offsets in a video, but most people's files hold just the excerpt."""
    longest = span.end - span.start + _CUT_SLACK_SECONDS
    length = sum(window.duration for window in read_windows(path, Span(0, longest + 1)))
    return length <= longest and length < span.end - _ROUNDING_SECONDS

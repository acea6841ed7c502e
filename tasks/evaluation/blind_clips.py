"""The clips of a listening test, checked and made alike in everything but their music."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePath

import numpy as np

from intempo.data_contracts.errors import InputError, UnusableAudioError
from intempo.data_contracts.samples import Samples, below_ceiling
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.sources import Span
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.audio.encoding import encode
from intempo.tasks.evaluation.cases import Systems, Take
from intempo.tasks.storage.files import sha256_of

_RATE, _LEVEL = 16_000, 0.07
_SHORTEST_SECONDS, _LONGEST_SECONDS, _FADE_SECONDS = 1, 60, 0.25
_MOST_CLIPS = 2_000  # all are held in memory, so that no later change to a file reaches a listener


@dataclass(frozen=True, eq=False)
class BlindClip:
    system: str
    take: Take
    digest: str  # of the prompt and the file, which is how a rating names its clip
    copy: int  # counts the earlier clips with the same digest
    seconds: float
    uncut_seconds: float
    wav: bytes = field(repr=False)  # not FLAC, whose size tells noise from music


def blind_clips(systems: Systems, prompts: int) -> list[BlindClip]:
    """Return each system's clips for the same prompts. Those of one prompt have one length, rate, level and format."""
    names = sorted(systems, key=lambda name: PurePath(name).parts[::-1])  # whatever order they were given in
    playable = [{take.id: take for take in systems[name] if take.path} for name in names]
    shared = sorted(set.intersection(*map(set, playable)), key=digest)[: max(0, prompts)]
    if not shared:
        raise InputError("there is no prompt that every system has answered")
    if len(shared) * len(names) > _MOST_CLIPS:
        raise InputError(f"a listening test has at most {_MOST_CLIPS:,} clips; lower --listen-to")
    clips = []
    copies: Counter[str] = Counter()
    for id_ in shared:
        takes = [each[id_] for each in playable]
        sounds = [*map(_checked, takes)]
        length = min(map(len, sounds))
        for name, take, samples in zip(names, takes, sounds, strict=True):
            assert take.path
            own = digest(take.prompt, sha256_of(take.path))[:16]
            lengths = length / _RATE, len(samples) / _RATE
            clips.append(BlindClip(name, take, own, copies[own], *lengths, _evened(samples[:length])))
            copies[own] += 1
    return clips


def _checked(take: Take) -> Samples:
    assert take.path
    faults: list[str] = []
    try:
        audio = read_audio(take.path, Span(0, _LONGEST_SECONDS), faults.append)
        if audio.duration < _SHORTEST_SECONDS:
            faults.append(f"it lasts {audio.duration:.2f} s, and the least is {_SHORTEST_SECONDS} s")
    except UnusableAudioError as error:
        faults.append(error.detail)
    if faults:
        raise InputError(f"the listening test cannot play {take.path}: {faults[0]}")
    return audio.at_rate(_RATE)


def _evened(samples: Samples) -> bytes:
    """Return a WAV file at a fixed level. Every clip fades out, or those that were cut would stand out."""
    fade = np.minimum(np.arange(len(samples))[::-1] / (_FADE_SECONDS * _RATE), 1).astype(np.float32)
    return encode(below_ceiling(samples * fade * np.float32(_LEVEL / max(float(samples.std()), 1e-3))), _RATE, "WAV")

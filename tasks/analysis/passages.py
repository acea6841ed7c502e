"""Cuts a stream of audio into overlapping passages, free of its level, its offset and its leading silence."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from intempo.data_contracts.samples import Audio, Samples, resampled
from intempo.tasks.analysis.beatnet import FRAME_RATE, SAMPLE_RATE

SILENCE = 0.003  # 50 dB below the music
_SECONDS, _LONGEST_SECONDS = 30, 45
_LEAD_SECONDS, _TAIL_SECONDS = 3, 1  # the network needs a few beats to settle, and the chords' window some of each side
_STANDARD_LEVEL = 0.1  # about that of a commercial recording, which the network was trained on


class Passage(NamedTuple):
    start: float  # of its own part, in seconds from the start of the recording
    seconds: float
    lead: int  # seconds of `samples` that come before its own part
    samples: Samples  # at the network's rate and the standard level
    levels: Samples  # of each frame of its own part, as recorded


def passages(windows: Iterable[Audio]) -> Iterator[Passage]:
    """Yield one or more passages, from the first sound to the end. The windows' sizes make no difference."""
    pending: list[Samples] = []
    count = position = lead = 0
    rate = SAMPLE_RATE
    has_begun = False
    for window in windows:
        rate = window.rate
        pending.append(window.samples)
        count += len(window.samples)
        while count >= (size := (lead + _LONGEST_SECONDS) * rate):
            samples = pending[0] if len(pending) == 1 else np.concatenate(pending)
            if has_begun:
                yield _passage(
                    samples[: (lead + _SECONDS + _TAIL_SECONDS) * rate], rate, position, lead, _TAIL_SECONDS * rate
                )
                used, lead = (lead + _SECONDS - _LEAD_SECONDS) * rate, _LEAD_SECONDS
            else:
                used = _first_sound(Audio(samples[:size], rate))
                has_begun = used < size - 1
            pending, count, position = [samples[used:]], count - used, position + used
    samples = np.concatenate(pending) if count else np.zeros(1, np.float32)
    used = 0 if has_begun else _first_sound(Audio(samples, rate))
    yield _passage(samples[used:], rate, position + used, lead, 0)


def _first_sound(audio: Audio) -> int:
    """Return the index of the sample before the first sound, or of the last sample if all is silent."""
    if audio.is_silent:
        return len(audio.samples) - 1
    samples, least = audio.samples, SILENCE * np.ptp(audio.samples)
    opening = samples[: np.argmax(np.abs(samples - samples[0]) > least) + 1]  # accumulating it all is slow
    return int(np.argmax(np.maximum.accumulate(opening) - np.minimum.accumulate(opening) > least)) - 1


def _passage(samples: Samples, rate: int, position: int, lead: int, tail: int) -> Passage:
    seconds = (len(samples) - tail) / rate - lead
    is_silent = Audio(samples, rate).is_silent
    samples = resampled(samples - samples.mean(), rate, SAMPLE_RATE)
    hop = SAMPLE_RATE // FRAME_RATE
    levels = np.pad(samples, (0, hop - len(samples) % hop)).reshape(-1, hop).std(axis=1)
    if is_silent:
        levels[:] = gain = 0
    else:
        gain = _STANDARD_LEVEL / np.sqrt(np.square(levels[levels >= SILENCE * levels.max()]).mean() + 1e-20)
    own = levels[lead * FRAME_RATE :][: int(seconds * FRAME_RATE)]
    return Passage(position / rate + lead, seconds, lead, samples * np.float32(gain), own)

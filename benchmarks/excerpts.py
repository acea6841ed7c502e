"""Ten-second excerpts from a folder of music."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.samples import Audio, below_ceiling
from intempo.data_contracts.sources import Span
from intempo.tasks.audio.decoding import downmix, read_channels, to_stereo
from intempo.tasks.inputs.audio_folder import AudioFolder

SECONDS = 10


def excerpts(music: Path, count: int, rate: int, channels: int) -> list[Audio]:
    """Return `count` audible excerpts as channels by samples: one from each track, then another from each."""
    found = list(islice(_in_rounds([music / name for name in AudioFolder(music).audio_files]), count))
    if len(found) < count:
        raise SystemExit(f"{music} has only {len(found)} excerpts of {SECONDS} s")
    mixes = (to_stereo(each.samples) if channels == 2 else downmix(each.samples)[None] for each in found)
    return [
        Audio(below_ceiling(Audio(mix, each.rate).at_rate(rate)), rate) for mix, each in zip(mixes, found, strict=True)
    ]


def _in_rounds(paths: list[Path]) -> Iterator[Audio]:
    start = 0
    while paths:
        for path in paths.copy():
            try:
                excerpt = read_channels(path, Span(start, start + SECONDS))
            except UnusableAudioError:
                excerpt = None
            if not excerpt or excerpt.duration < 0.99 * SECONDS:
                paths.remove(path)
            elif not excerpt.is_silent:
                yield excerpt
        start += SECONDS

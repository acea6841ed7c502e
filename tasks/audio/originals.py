"""A file that is continued or repainted: read without loss, and written back as it came."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.samples import Audio, Samples
from intempo.data_contracts.sources import Span
from intempo.tasks.audio.decoding import read_channel_windows
from intempo.tasks.audio.encoding import LOSSY, MP3_RATES, encode_unchanged
from intempo.tasks.audio.riff import chunks_of, wave_of
from intempo.tasks.audio.tags import Tags

LONGEST_SECONDS = 30 * 60
_MOST_CHANNELS = 8
_FINER_THAN_FLOAT32 = ("PCM_32", "DOUBLE")
_WAV_SUBTYPES = {"PCM_S8": "PCM_U8"} | {
    name: name for name in ("PCM_U8", "PCM_16", "PCM_24", "FLOAT", *_FINER_THAN_FLOAT32)
}
_FLAC_SUBTYPES = {"PCM_U8": "PCM_S8", "PCM_16": "PCM_16", "PCM_24": "PCM_24"}
_LEAST_COMPRESSION = 0.0


@dataclass(frozen=True)
class Original:
    path: Path
    audio: Audio  # channels by samples, in float64 if float32 would round them
    subtype: str  # libsndfile's name for the depth of a WAV file that holds them
    tags: Tags

    @classmethod
    def read(cls, path: Path, on_damage: Callable[[str], None]) -> Self:
        seconds = LONGEST_SECONDS + 1
        samples, rate = next(read_channel_windows(path, Span(0, seconds), seconds, 1, on_damage))
        if samples.shape[1] > LONGEST_SECONDS * rate:
            raise InputError(f"{path} is over {LONGEST_SECONDS // 60} minutes long; cut out the part to work on")
        if len(samples) > _MOST_CHANNELS:
            raise InputError(f"{path} has {len(samples)} channels, and at most {_MOST_CHANNELS} can be edited")
        if not np.isfinite(samples).all():
            raise InputError(f"{path} holds NaN or infinite samples")
        subtype = _stated_subtype(path) or _least_subtype(samples)
        if subtype in _FINER_THAN_FLOAT32:
            with path.open("rb") as file:
                samples = soundfile.read(file, dtype="float64", always_2d=True)[0].T
        return cls(path, Audio(samples, rate), subtype, Tags.of_file(path))

    def check_fits(self, container: str) -> None:
        """Refuse a kind of file that would change the channels or the rate."""
        samples, rate = self.audio
        if container in LOSSY and len(samples) > 2:
            raise InputError(f"{self.path.name} has {len(samples)} channels; write a .wav or .flac file to keep them")
        if (container == "MP3" and rate not in MP3_RATES) or (container == "OGG" and rate > 192_000):
            raise InputError(f"{self.path.name} is at {rate:,} Hz; write a .wav or .flac file to keep that rate")

    def loss_in(self, container: str) -> str | None:
        """Return what this kind of file does to the samples that are kept, or None if it holds them exactly."""
        if container in LOSSY:
            return "encoded again, at the highest quality"
        if container == "FLAC" and self.subtype not in _FLAC_SUBTYPES:
            is_over = max(self.audio.samples.max(), -self.audio.samples.min()) > 1
            return "rounded to 24 bits" + ", and clipped where they pass full scale" * bool(is_over)
        return None

    def encoded(self, edited: Samples, container: str) -> bytes:
        """Return an edit of this audio as a file with its depth and tags. Nothing is turned down."""
        rate, length = self.audio.rate, edited.shape[-1]
        if container in LOSSY:
            content = encode_unchanged(edited, rate, container, compression=_LEAST_COMPRESSION)
        elif container == "FLAC":
            content = encode_unchanged(edited, rate, container, _FLAC_SUBTYPES.get(self.subtype, "PCM_24"))
        else:
            content = self._with_own_format(encode_unchanged(edited, rate, container, self.subtype))
        tags = self.tags.lengthened(length / rate) if length > self.audio.samples.shape[-1] else self.tags
        return tags.written_into(content, container)

    def _with_own_format(self, wave: bytes) -> bytes:
        """Put back a WAV file's own format chunk, which may say which speaker each channel is for."""
        with self.path.open("rb") as file:
            own = dict(chunks_of(file.read(1 << 16))).get(b"fmt ")
        if own is None or _stated_subtype(self.path) != self.subtype:
            return wave
        return wave_of(chunk._replace(content=own) if chunk.name == b"fmt " else chunk for chunk in chunks_of(wave))


def _stated_subtype(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return _WAV_SUBTYPES.get(soundfile.info(file).subtype)
    except soundfile.LibsndfileError:  # M4A and the like
        return None


def _least_subtype(samples: Samples) -> str:
    """Return the least depth that holds the samples. What a lossy file decodes to needs floats, and may pass 1."""
    for bits in (16, 24):
        steps = samples * np.float32(2 ** (bits - 1))
        if (steps == steps.round().clip(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)).all():
            return f"PCM_{bits}"
    return "FLOAT"

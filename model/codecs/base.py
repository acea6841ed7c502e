"""The codec interface, and the level and shapes that codecs share."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from intempo.data_contracts.model_configs import FRAME_RATE, FRAME_SAMPLES, SAMPLE_RATE
from intempo.data_contracts.samples import Samples, below_ceiling, resampled

TRAINING_PEAK = 0.5
IMAGE_BANDS = 16


class Codec(nn.Module, ABC):
    """A wave has the shape (samples,) if the codec is mono, and (audio_channels, samples) if not."""

    channels: int  # of the latents
    sample_rate = SAMPLE_RATE
    audio_channels = 1

    @property
    def frame_samples(self) -> int:
        return self.sample_rate // FRAME_RATE

    def use_less_memory(self) -> None:
        """Work in smaller pieces, if the codec can."""

    def prepared(self, samples: Samples, rate: int) -> tuple[Tensor, float]:
        """Return any audio as a wave to encode, and the gain that was applied to it."""
        return self.levelled(torch.from_numpy(self.converted(samples, rate)).float())

    def converted(self, samples: Samples, rate: int) -> Samples:
        """Return any audio with the codec's channels and rate."""
        return resampled(with_channels(samples, self.audio_channels), rate, self.sample_rate)

    def levelled(self, wave: Tensor) -> tuple[Tensor, float]:
        """Return the wave at the level that the codec works at, in whole frames, and the gain applied."""
        return at_training_level(wave)

    def mastered(self, samples: Samples) -> Samples:
        """Return a decoded piece at the level that it is delivered at."""
        return below_ceiling(samples)

    @abstractmethod
    def encode(self, waves: Tensor) -> Tensor:
        """Turn a batch of waves into (batch, channels, frames). The samples must fill whole frames."""

    @abstractmethod
    def decode(self, latents: Tensor) -> Tensor: ...


def at_training_level(wave: Tensor) -> tuple[Tensor, float]:
    """Return the wave centred, scaled to the training peak and padded to whole frames, and the gain applied."""
    wave = wave - wave.mean()
    gain = TRAINING_PEAK / max(float(wave.abs().max()), 1e-4)
    return functional.pad(wave * gain, (0, -len(wave) % FRAME_SAMPLES)), gain


def with_channels(samples: Samples, count: int) -> Samples:
    """Return (samples,) or (channels, samples) audio with `count` channels. Any other number is mixed down first."""
    rows = np.atleast_2d(samples)
    if len(rows) != count:
        rows = np.tile(rows.mean(axis=0), (count, 1))
    return rows[0] if count == 1 else rows


def as_image(latents: Tensor) -> Tensor:
    """Reshape (batch, channels, frames) to the (batch, planes, frames, 16 bands) that 2-D networks take."""
    return latents.unflatten(1, (IMAGE_BANDS, -1)).permute(0, 2, 3, 1)


def as_sequence(image: Tensor) -> Tensor:
    return image.permute(0, 3, 1, 2).flatten(1, 2)

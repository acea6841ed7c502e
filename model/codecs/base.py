"""The codec interface, and the level and shapes that codecs share."""

from abc import ABC, abstractmethod

from torch import Tensor, nn
from torch.nn import functional

from intempo.data_contracts.model_configs import FRAME_SAMPLES

TRAINING_PEAK = 0.5
IMAGE_BANDS = 16


class Codec(nn.Module, ABC):
    channels: int

    @abstractmethod
    def encode(self, waves: Tensor) -> Tensor:
        """Turn (batch, samples) into (batch, channels, frames). The samples must fill whole frames."""

    @abstractmethod
    def decode(self, latents: Tensor) -> Tensor: ...


def at_training_level(wave: Tensor) -> tuple[Tensor, float]:
    """Return the wave centred, scaled to the training peak and padded to whole frames, and the gain applied."""
    wave = wave - wave.mean()
    gain = TRAINING_PEAK / max(float(wave.abs().max()), 1e-4)
    return functional.pad(wave * gain, (0, -len(wave) % FRAME_SAMPLES)), gain


def as_image(latents: Tensor) -> Tensor:
    """Reshape (batch, channels, frames) to the (batch, planes, frames, 16 bands) that 2-D networks take."""
    return latents.unflatten(1, (IMAGE_BANDS, -1)).permute(0, 2, 3, 1)


def as_sequence(image: Tensor) -> Tensor:
    return image.permute(0, 3, 1, 2).flatten(1, 2)

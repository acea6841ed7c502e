"""ACE-Step's waveform VAE, which is diffusers' AutoencoderOobleck."""

import warnings
from collections.abc import Callable
from itertools import accumulate, pairwise
from math import ceil
from operator import mul
from typing import Any

import numpy as np
import torch
from diffusers import AutoencoderOobleck
from torch import Tensor
from torch.nn import functional

from intempo.data_contracts.model_configs import OobleckConfig
from intempo.data_contracts.samples import Samples
from intempo.model.codecs.base import Codec

_DELIVERED_PEAK = 10 ** (-1 / 20)  # as its makers deliver it
_OUTER_REACH, _LEVEL_REACH = 3, 3 * (1 + 3 + 9)  # of convolutions of width 7, which each level dilates

warnings.filterwarnings("ignore", "`torch.nn.utils.weight_norm` is deprecated", FutureWarning)  # diffusers calls it


class OobleckCodec(Codec):
    def __init__(self, config: OobleckConfig, vae: Any = None) -> None:
        super().__init__()
        self.vae = vae or AutoencoderOobleck(**config.model_dump(mode="json", exclude={"kind"}))
        self.vae.enable_tiling()  # without it, memory grows with the length
        self.vae.enable_slicing()
        self.channels, self.sample_rate = config.decoder_input_channels, config.sampling_rate
        self.audio_channels = config.audio_channels
        # The stock overlap is several times what is needed, and adds a third to the work.
        self.vae.tile_latent_overlap = reach = _reach_in_frames(config.downsampling_ratios)
        self.vae.tile_sample_overlap = reach * self.frame_samples
        self.decodes_in_bfloat16: Callable[[], bool] = lambda: False

    def use_less_memory(self) -> None:
        self.vae.tile_sample_min_length, self.vae.tile_latent_min_length = 8 * self.sample_rate, 192

    def levelled(self, wave: Tensor) -> tuple[Tensor, float]:
        return functional.pad(wave, (0, -wave.shape[-1] % self.frame_samples)), 1.0

    def mastered(self, samples: Samples) -> Samples:
        return samples * np.float32(_DELIVERED_PEAK / max(float(np.abs(samples).max()), 1e-6))

    def encode(self, waves: Tensor) -> Tensor:
        return self.vae.encode(waves.reshape(len(waves), self.audio_channels, -1)).latent_dist.mode()

    def decode(self, latents: Tensor) -> Tensor:
        dtype = torch.bfloat16 if self.decodes_in_bfloat16() else torch.float32
        self.vae.decoder.to(dtype)
        return self.vae.decode(latents.to(dtype)).sample.squeeze(1).float()


def _reach_in_frames(ratios: tuple[int, ...]) -> int:
    """Return how far to each side a frame's sound can depend on other frames, or a frame on other frames' sound."""
    rates = [1, *accumulate(reversed(ratios), mul)]  # each level's steps in a frame
    return ceil(_OUTER_REACH + sum(1 / coarse + _LEVEL_REACH / fine for coarse, fine in pairwise(rates))) + 1

"""The built-in codec, which has no weights.

One spectrogram cannot hold both a bass note's pitch and a drum's attack, so each frame has two: 192 narrow bands
from a 128 ms window, and four slices of 16 wide bands from a 20 ms one. Decoding looks for a sound that has both,
by Griffin and Lim's alternating projections with Perraudin's momentum. Only the bands' energies are imposed, so
the detail inside a band is free to settle where the phases agree.
"""

from bisect import bisect_left

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from intempo.data_contracts.model_configs import FRAME_SAMPLES, SAMPLE_RATE
from intempo.model.codecs.base import Codec

TONE_BANDS, _ATTACK_BANDS, _ATTACK_SLICES = 192, 16, 4
_COMPRESSION = 0.3  # of magnitudes: near to loudness as heard
_LATENT_SCALE = 10.0
_ITERATIONS = 32
_MOMENTUM = 0.9


class _Bands(nn.Module):
    """An STFT whose frames are centred on their hops, and triangular bands that share out its bins."""

    window: Tensor
    shares: Tensor

    def __init__(self, size: int, hop: int, centres: np.ndarray) -> None:
        super().__init__()
        self.size, self.hop = size, hop
        bins = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
        shares = np.array([np.interp(bins, centres, peak) for peak in np.eye(len(centres))], np.float32)
        window = torch.hann_window(size)
        self.register_buffer("window", window / window.sum(), persistent=False)
        self.register_buffer("shares", torch.from_numpy(shares), persistent=False)

    def analyse(self, waves: Tensor) -> Tensor:
        margin = (self.size - self.hop) // 2
        return torch.fft.rfft(functional.pad(waves, (margin, margin)).unfold(-1, self.size, self.hop) * self.window)

    def powers(self, spectra: Tensor) -> Tensor:
        return (spectra.real.square() + spectra.imag.square()) @ self.shares.T

    def impose(self, waves: Tensor, powers: Tensor, coverage: Tensor) -> Tensor:
        spectra = self.analyse(waves)
        gains = (powers / (self.powers(spectra) + 1e-14)).sqrt() @ self.shares
        return self._overlap_add(torch.fft.irfft(spectra * gains, self.size) * self.window) / coverage

    def coverage(self, frames: int) -> Tensor:
        return self._overlap_add(self.window.square().expand(1, frames, -1))

    def _overlap_add(self, frames: Tensor) -> Tensor:
        batch, count, _ = frames.shape
        parts = frames.split(self.hop, dim=-1)
        total = frames.new_zeros(batch, count + len(parts), self.hop)
        for index, part in enumerate(parts):
            total[:, index : index + count, : part.shape[-1]] += part
        margin = (self.size - self.hop) // 2
        return total.flatten(1)[:, margin : margin + count * self.hop]


def _centres(count: int, lowest: float, finest: float) -> np.ndarray:
    """Return band centres that start `finest` Hz apart, then rise by a constant ratio to near the Nyquist limit."""

    def rising_by(growth: float) -> list[float]:
        centres = [lowest]
        while len(centres) < count:
            centres.append(centres[-1] + max(finest, growth * centres[-1]))
        return centres

    growths = np.arange(0.01, 1, 1e-4)
    least = bisect_left(growths, 0.97 * SAMPLE_RATE / 2, key=lambda growth: rising_by(growth)[-1])
    return np.array(rising_by(growths[least]))


class SpectralCodec(Codec):
    channels = TONE_BANDS + _ATTACK_BANDS * _ATTACK_SLICES

    def __init__(self) -> None:
        super().__init__()
        self.tones = _Bands(2048, FRAME_SAMPLES, _centres(TONE_BANDS, 31.25, SAMPLE_RATE / 2048))
        self.attacks = _Bands(320, FRAME_SAMPLES // _ATTACK_SLICES, _centres(_ATTACK_BANDS, 50, 150))

    def encode(self, waves: Tensor) -> Tensor:
        tones, attacks = (bands.powers(bands.analyse(waves)) for bands in (self.tones, self.attacks))
        attacks = attacks.unflatten(1, (-1, _ATTACK_SLICES)).transpose(2, 3).flatten(2)
        return torch.cat([tones, attacks], dim=2).pow(_COMPRESSION / 2).mT * _LATENT_SCALE

    def decode(self, latents: Tensor) -> Tensor:
        powers = (latents.float().mT / _LATENT_SCALE).clamp(min=0).pow(2 / _COMPRESSION)
        tones, attacks = powers.split([TONE_BANDS, _ATTACK_BANDS * _ATTACK_SLICES], dim=2)
        attacks = attacks.unflatten(2, (-1, _ATTACK_SLICES)).transpose(2, 3).flatten(1, 2)
        tone_coverage, attack_coverage = self.tones.coverage(tones.shape[1]), self.attacks.coverage(attacks.shape[1])
        # Always the same starting noise, so that a latent has one sound.
        noise = torch.randn(1, latents.shape[-1] * FRAME_SAMPLES, generator=torch.Generator().manual_seed(0))
        waves = previous = self.tones.impose(noise.to(latents.device).expand(len(latents), -1), tones, tone_coverage)
        for _ in range(_ITERATIONS):
            pushed = waves + _MOMENTUM * (waves - previous)
            sharpened = self.attacks.impose(pushed, attacks, attack_coverage)
            previous, waves = waves, self.tones.impose(sharpened, tones, tone_coverage)
        return waves

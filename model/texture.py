"""Give sampled latents the texture of real music.

A small denoiser averages: its pieces share one dull spectrum, and flicker alike whether they are drums or strings.
So a model keeps about a hundred statistics of each of some training clips: its broad spectrum, and how strongly each
kind of spectral shape varies at each speed. A piece is filtered to have those of the clip that it is most like. No
notes or audio are kept. Speech synthesis does much the same with its modulation-spectrum post-filter.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from intempo.data_contracts.model_configs import FRAME_RATE
from intempo.model.codecs.spectral import TONE_BANDS

TEXTURE_CLIPS, TEXTURE_FRAMES = 512, 256  # the most that are measured
_FLOOR = 0.3  # added before the logarithm, so that near silence does not dominate
_BROAD_SHAPES = 8
_SHAPE_EDGES = (1, 2, 3, 5, 8, 12, 17, 24, 36, 48, 64, 96, 128, 192)
_SPEED_EDGES = (0.12, 0.45, 1.2, 3.1, 6.2)  # Hz
_MOST_LOG_GAIN = 1.4
_LEAST_POWER = 1e-6
_NEIGHBOURING_BANDS = 13


class Textures(NamedTuple):
    """Statistics of the built-in codec's latents. Each clip or piece is (channels, frames)."""

    shapes: Tensor  # (channels, shapes): the principal components, strongest first
    spectra: Tensor  # (clips, broad shapes): the mean of each over the clip
    variations: Tensor  # (clips, groups of shapes, speeds): log amplitudes

    @classmethod
    def measured(cls, clips: Sequence[Tensor]) -> Self:
        logs = [_log(clip) for clip in clips]
        shapes = torch.linalg.eigh(torch.cat(logs, dim=1).cov()).eigenvectors.flip(1)
        spectra, variations = zip(*(_statistics(_modulations(shapes.T @ each)) for each in logs), strict=True)
        return cls(shapes, torch.stack(spectra), torch.stack(variations))

    def impose(self, piece: Tensor) -> Tensor:
        logs = _log(piece.cpu())
        modulations = _modulations(self.shapes.T @ logs)
        spectrum, variation = _statistics(modulations)
        nearest = self._nearest(spectrum, variation)
        log_gains = (self.variations[nearest] - variation).clamp(-_MOST_LOG_GAIN, _MOST_LOG_GAIN)
        log_gains[:, 0] = 0  # the slowest changes hold any crescendo
        groups, speeds = _cells(modulations)
        changes = modulations * (groups @ log_gains @ speeds.T).expm1()
        changes[:_BROAD_SHAPES, 0] = self.spectra[nearest] - spectrum
        change = self.shapes @ torch.fft.irfft(changes, norm="forward")[:, : piece.shape[1]]
        filtered = ((logs + change).exp() - _FLOOR).clamp(min=0)
        # The filter also shifts the balance between neighbouring notes, which would lose the key and chords.
        filtered[:TONE_BANDS] *= (_prominence(piece.cpu()) - _prominence(filtered)).exp()[:, None]
        return filtered.to(piece)

    def _nearest(self, spectrum: Tensor, variation: Tensor) -> Tensor:
        """Return the clip that departs from the average in the most similar direction, whatever its level."""
        spectra = torch.cat([spectrum[None], self.spectra])[:, 1:]
        variations = torch.cat([variation[None], self.variations])[..., 1:].flatten(1)
        scaled = spectra / spectra[1:].std(dim=0, correction=0).clamp(min=1e-6)
        traits = torch.cat([scaled, variations - variations.mean(dim=1, keepdim=True)], dim=1)
        traits -= traits[1:].mean(dim=0)
        return functional.cosine_similarity(traits[:1], traits[1:]).argmax()


def _log(latents: Tensor) -> Tensor:
    return (latents.float().clamp(min=0) + _FLOOR).log()


def _modulations(weights: Tensor) -> Tensor:
    """Return each shape's spectrum over time. The clip is mirrored, so that its end does not leak into its start."""
    return torch.fft.rfft(torch.cat([weights, weights.flip(1)], dim=1), norm="forward")


def _statistics(modulations: Tensor) -> tuple[Tensor, Tensor]:
    groups, speeds = _cells(modulations)
    powers = groups.T @ modulations.abs().square() @ speeds
    return modulations[:_BROAD_SHAPES, 0].real, (powers + _LEAST_POWER).log() / 2


def _cells(modulations: Tensor) -> tuple[Tensor, Tensor]:
    """Return one-hot matrices of the group of each shape, and of the speed of each frequency."""

    def one_hot(values: Tensor, edges: Sequence[float]) -> Tensor:
        return torch.eye(len(edges) + 1)[torch.bucketize(values, torch.tensor(edges), right=True)]

    shapes, frequencies = modulations.shape
    hertz = torch.linspace(0, FRAME_RATE / 2, frequencies)
    return one_hot(torch.arange(shapes), _SHAPE_EDGES), one_hot(hertz, _SPEED_EDGES)


def _prominence(latents: Tensor) -> Tensor:
    """Return how far each tone band stands above its neighbours over the whole piece, as a logarithm."""
    energies = latents[:TONE_BANDS].float().clamp(min=0).pow(3)  # cubes undo most of the codec's compression
    levels, size = (energies.mean(dim=1) + 1e-3).log() / 3, _NEIGHBOURING_BANDS
    return levels - functional.avg_pool1d(levels[None], size, 1, size // 2, count_include_pad=False)[0]

"""A clip's texture: its broad spectrum, and how fast and how finely each part of that spectrum changes.

A small denoiser that knows only a caption averages over all the music that fits it, and sounds dull. So it is told
each training clip's texture, and keeps some of them to draw from when it generates. A texture is about a hundred
numbers. It holds no notes, which would stand in for the key and chords.
"""

from collections.abc import Sequence
from math import log2

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from intempo.data_contracts.plan import Plan

TEXTURE_FRAMES = 192  # those that are measured
_LEVELS, _REGIONS, _SPEEDS = 16, 8, 5
_MEASURES = _LEVELS + _REGIONS * (2 * _SPEEDS + 1)
TEXTURE_WIDTH = _MEASURES + 1  # the last is 1, as all zeros is an unknown texture
_KEPT = 512
_FLOOR = 0.3  # latents are compressed above it, so that near silence does not dominate
_RIDGE = 0.05
_CONTEXT_WEIGHT = 0.25
_CUE_WEIGHT = 0.5  # cues say less of new requests than of those that they were fitted to
_EXAGGERATION = 1.3  # a small network plays each texture nearer to the average than it is told


def measure(latents: Tensor) -> Tensor:
    """Return the unscaled textures of a batch of latents. Clips that are too short are repeated."""
    _, channels, frames = latents.shape
    padding = (0, 0), (0, -channels % (2 * _LEVELS)), (0, max(0, TEXTURE_FRAMES - frames))
    filled = np.pad(latents[..., :TEXTURE_FRAMES].float().contiguous().numpy(), padding, "wrap")
    values = torch.from_numpy(np.arcsinh(filled / _FLOOR)).unflatten(1, (_LEVELS, -1))  # PyTorch's is not vectorised
    broad = values.mean(dim=2, keepdim=True)
    powers = []
    for part in (broad, values - broad):
        part = part.reshape(len(part), _REGIONS, -1, TEXTURE_FRAMES)
        for _ in range(_SPEEDS):  # each half as fast as the last
            earlier, later = part[..., ::2], part[..., 1::2]
            powers.append((later - earlier).square().mean(dim=(2, 3)))
            part = (earlier + later) / 2
    powers.append(part.diff(n=2, dim=2).square().mean(dim=(2, 3)))  # how far held notes stand out
    return torch.cat([broad.mean(dim=(2, 3)), (torch.cat(powers, dim=1) + 1e-4).log() / 2], dim=1)


def cues(plan: Plan, text: Tensor) -> Tensor:
    """Return what a request tells of its texture: the gist of its text, and whether it has a beat, and how fast."""
    bpm = plan.features.bpm if plan.features.beats else None
    pulse = torch.tensor([1.0, log2(bpm / 120)] if bpm else [0.0, 0.0])
    return torch.cat([functional.layer_norm(text.float().cpu(), text.shape[1:]).mean(dim=0), 3 * pulse])


class Textures(nn.Module):
    """Textures of training clips, and how well each suits a request. Before `fit`, all are unknown.

    Its tensors are not buffers, so they stay on the CPU, where forked loaders can read them, and in float32.
    """

    def __init__(self, text_width: int) -> None:
        super().__init__()
        self.mean, self.deviation = torch.zeros(_MEASURES), torch.ones(_MEASURES)
        self.kept, self.biases = torch.zeros(_KEPT, TEXTURE_WIDTH), torch.zeros(_KEPT)
        self.affinities = torch.zeros(_KEPT, text_width + 2)

    def get_extra_state(self) -> Tensor:
        return nn.utils.parameters_to_vector(self._tensors())

    def set_extra_state(self, state: Tensor) -> None:
        nn.utils.vector_to_parameters(state.to("cpu", torch.float32, copy=True), self._tensors())

    def _tensors(self) -> list[Tensor]:
        return [self.mean, self.deviation, self.kept, self.affinities, self.biases]

    def scaled(self, measured: Tensor) -> Tensor:
        return functional.pad((measured - self.mean) / self.deviation, (0, 1), value=1.0)

    def fit(self, measured: Tensor, cued: Tensor) -> None:
        """Keep the first of some clips' textures, and learn by ridge regression which of them go with which cues."""
        if not self.kept.any():  # a fine-tuned network goes on with the scale that it learnt
            self.mean.copy_(measured.mean(dim=0))
            self.deviation.copy_(measured.std(dim=0, correction=0).clamp(min=0.1))
        scaled = self.scaled(measured)
        textures, usual_cues = scaled - scaled.mean(dim=0), cued.mean(dim=0)
        cued = cued - usual_cues
        slopes = _precision(cued) @ cued.T @ textures / len(cued)
        given_cues, given_nothing = _precision(textures - cued @ slopes), _precision(textures)
        places = torch.arange(_KEPT) % len(textures)
        # By Bayes' rule with Gaussians: how much likelier each texture is given the cues than given nothing.
        affinities = textures[places] @ given_cues @ slopes.T
        surprises = (textures[places] @ (given_cues - given_nothing) * textures[places]).sum(dim=1) / 2
        self.kept.copy_(scaled[places])
        self.affinities.copy_(affinities)
        self.biases.copy_(-affinities @ usual_cues - surprises)

    def draw(self, cued: Sequence[Tensor], generator: torch.Generator, context: Tensor | None) -> tuple[Tensor, ...]:
        """Draw a texture for each section of a piece, near that of any latents of `context`. Like cues draw alike."""
        scores = _CUE_WEIGHT * self.biases - torch.empty(_KEPT).exponential_(generator=generator).log()  # Gumbel noise
        if context is not None and context.shape[1]:
            scores -= _CONTEXT_WEIGHT * (self.kept - self.scaled(measure(context[None].cpu()))).square().sum(dim=1)
        drawn = self.kept[[int((scores + _CUE_WEIGHT * self.affinities @ each).argmax()) for each in cued]]
        return tuple(torch.cat([_EXAGGERATION * drawn[:, :-1], drawn[:, -1:]], dim=1))


def _precision(centred: Tensor) -> Tensor:
    return (centred.T @ centred / len(centred) + _RIDGE * torch.eye(centred.shape[1])).inverse()

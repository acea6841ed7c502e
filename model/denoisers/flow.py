"""Flow matching: a straight path from clean latents (level 0) to noise (level 1)."""

import torch
from torch import Tensor

from intempo.model.denoisers.base import Solver

# Neighbouring bands and frames are so alike that little noise hides nothing, so levels lean to the noisy end.
_SHIFT = 4.0


def noise_level(quantiles: Tensor) -> Tensor:
    return _SHIFT * quantiles / (1 + (_SHIFT - 1) * quantiles)


def noised(clean: Tensor, noise: Tensor, level: Tensor) -> Tensor:
    return torch.lerp(clean, noise, level.reshape(-1, 1, 1).to(clean))


def euler_solver(steps: int) -> Solver:
    """Return an Euler solver for a network that predicts the clean latents."""
    levels = noise_level(torch.linspace(1, 0, steps + 1))
    following = iter(levels[1:])

    def step(clean: Tensor, level: Tensor, latents: Tensor, _generators: object) -> Tensor:
        return torch.lerp(clean, latents, float(next(following) / level))

    return Solver(levels[:-1], step, noised)

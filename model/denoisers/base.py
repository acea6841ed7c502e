"""The denoiser interface that the trainer and the pipeline use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from intempo.model.conditions import Condition
from intempo.model.frame_controls import frame_controls, stressed
from intempo.model.texture import Textures

Inputs = dict[str, Tensor]
Guide = Callable[[Tensor, Tensor], Tensor]  # the predictions for the negative and for the prompt, at each step in turn


class Sampling(NamedTuple):
    sampler: str
    steps: int
    guidance: float
    guided_share: float  # guidance doubles a step's cost, so only this share of the steps, the first, has it


class Solver(NamedTuple):
    timesteps: Tensor
    step: Callable[[Tensor, Tensor, Tensor, list[torch.Generator]], Tensor]  # prediction, timestep, latents, generators
    noised: Callable[[Tensor, Tensor, Tensor], Tensor]  # clean, noise, timestep
    counts_steps: bool = True  # `step` must see every timestep, even those that a sketch stands in for


class Denoiser(nn.Module, ABC):
    """Latents are (batch, channels, frames). `forward` returns what the denoiser's solvers expect."""

    sampling: Sampling
    sketch_strength = 0.0  # the default
    has_controls = True  # without them, the sketch is the default only when chords are asked for
    window_frames: int
    needs_whole_windows = False
    is_large = False
    masks_padding = False  # a training batch is then only as long as its longest clip
    overflows_in_float16 = False
    takes_guidance = True
    drops_only_text = False
    unconditioned_share = 0.05  # of training examples
    chordless_share = 0.05  # of the rest
    mean: Tensor
    deviation: Tensor
    textures: Textures | None  # if it takes them

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels, 1))
        self.register_buffer("deviation", torch.ones(()))
        self.textures = None

    @abstractmethod
    def collate(self, conditions: Sequence[Condition], frames: int) -> Inputs: ...

    @abstractmethod
    def errors(self, clean: Tensor, noise: Tensor, quantiles: Tensor, inputs: Inputs) -> Tensor:
        """Return weighted squared errors. `quantiles`, in (0, 1), choose each item's noise level."""

    @abstractmethod
    def solver(self, sampler: str, steps: int) -> Solver: ...

    def for_sampling(self, condition: Condition, generator: torch.Generator, context: Tensor | None) -> Condition:
        """Return a piece's condition with what the denoiser adds to it. `context` is the latents that an edit keeps."""
        return condition

    def guide(self, guidance: float) -> Guide:
        return lambda negative, positive: torch.lerp(negative, positive, guidance)

    def hidden_matrices(self) -> list[Tensor]:
        """Return the weights that Muon suits."""
        return []

    def saved_weights(self) -> dict[str, Tensor]:
        return self.state_dict()

    def offload(self, device: torch.device) -> None:
        """Run on a GPU that may be too small. A denoiser that can do so brings its blocks there one at a time."""
        self.to(device)

    def gains_from_half_precision(self, device: torch.device) -> bool:
        """Return whether half precision is faster. On a CPU, a small network loses more time converting."""
        return device.type == "cuda" or self.is_large

    def check(self, condition: Condition, frames: int) -> None:
        """Refuse controls that cannot be expressed."""


def frame_batch(conditions: Sequence[Condition], frames: int) -> Tensor:
    def controls(condition: Condition) -> np.ndarray:
        plain = frame_controls(condition.plan, condition.first_frame, frames)
        return stressed(plain, condition.stress) if condition.stress else plain

    return torch.from_numpy(np.stack([*map(controls, conditions)]))


def sinusoid(values: Tensor, width: int, base: float) -> Tensor:
    """Embed each value as `width` interleaved sines and cosines."""
    angles = values[..., None] / base ** (torch.arange(0, width, 2, device=values.device) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)


def zeroed(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer

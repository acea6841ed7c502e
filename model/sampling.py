"""Turn noise into latents, with classifier-free guidance, at any length."""

from collections.abc import Callable, Iterator
from math import ceil
from typing import NamedTuple

import torch
from torch import Tensor

from intempo.model.conditions import Condition
from intempo.model.denoisers.base import Denoiser, Inputs, Sampling, Solver
from intempo.model.windows import blend, window_starts


class Known(NamedTuple):
    """Latents to keep, where `mask` (one value for each frame) is true."""

    latents: Tensor
    mask: Tensor


class Sketch(NamedTuple):
    """Latents to start from. Sampling begins at the first step where they are `strength` of the mix with noise."""

    latents: Tensor
    strength: float


@torch.no_grad()
def sample(
    denoiser: Denoiser,
    noise: Tensor,
    conditions: list[Condition],
    negatives: list[Condition],
    sampling: Sampling,
    generators: list[torch.Generator],
    known: Known | None = None,
    on_step: Callable[[], object] = lambda: None,
    sketch: Sketch | None = None,
) -> Tensor:
    """Denoise into latents. Overlapping windows are blended at every step, so long music has no seams."""
    frames = noise.shape[-1]
    size = min(frames, denoiser.window_frames)
    windows = {
        start: _window_inputs(denoiser, negatives, conditions, start, size, noise.device)
        for start in window_starts(frames, size, size // 4)
    }
    if known:  # a denoiser that was trained to repaint also reads what is kept
        for start, inputs in windows.items():
            part = slice(start, start + size)
            inputs |= {"kept": known.latents[..., part], "is_kept": known.mask[None, None, part]}
    guides = {start: denoiser.guide(sampling.guidance) for start in windows}
    solver = denoiser.solver(sampling.sampler, sampling.steps)
    guided_steps = 0 if sampling.guidance == 1 else ceil(sampling.steps * sampling.guided_share)
    dtype, batch = next(denoiser.parameters()).dtype, len(noise)

    def predictions(latents: Tensor, timestep: Tensor, guided: bool) -> Iterator[tuple[int, Tensor]]:
        for start, inputs in windows.items():
            window = latents[..., start : start + size].to(dtype).repeat(1 + guided, 1, 1)
            inputs = {name: value[-len(window) :] for name, value in inputs.items()}
            predicted = denoiser(window, timestep.expand(len(window)).to(window.device), inputs).float()
            yield start, guides[start](predicted[:batch], predicted[batch:]) if guided else predicted

    skipped = sum(_signal_share(solver, each) < sketch.strength - 1e-4 for each in solver.timesteps) if sketch else 0
    latents = sketch.latents if sketch else noise
    for step, timestep in enumerate(solver.timesteps):
        if sketch and step <= skipped:
            started = solver.noised(sketch.latents, noise, timestep)
            if step < skipped:
                if solver.counts_steps:
                    solver.step(sketch.latents, timestep, started, generators)
                on_step()
                continue
            latents = started
        if known:
            latents = torch.where(known.mask, solver.noised(known.latents, noise, timestep), latents)
        predicted = blend(predictions(latents, timestep, step < guided_steps), frames)
        latents = solver.step(predicted, timestep, latents, generators)
        on_step()
    return torch.where(known.mask, known.latents, latents) if known else latents


def _signal_share(solver: Solver, timestep: Tensor) -> float:
    """Return the clean latents' weight in the mix at a timestep, as a share of theirs and the noise's together."""
    one, zero = torch.ones(1, 1, 1), torch.zeros(1, 1, 1)
    return float(solver.noised(one, zero, timestep) / solver.noised(one, one, timestep))


def _window_inputs(
    denoiser: Denoiser,
    negatives: list[Condition],
    conditions: list[Condition],
    start: int,
    size: int,
    device: torch.device,
) -> Inputs:
    placed = [condition._replace(first_frame=start) for condition in (*negatives, *conditions)]
    for condition in placed:
        denoiser.check(condition, size)
    return {name: value.to(device) for name, value in denoiser.collate(placed, size).items()}

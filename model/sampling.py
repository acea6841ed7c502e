"""Turn noise into latents, with classifier-free guidance, at any length."""

from collections.abc import Callable, Iterator
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from intempo.model.canvas import Canvas
from intempo.model.conditions import Condition
from intempo.model.denoisers.base import Denoiser, Guide, Inputs, Sampling, Solver
from intempo.model.windows import edge_fade


class Known(NamedTuple):
    """Latents to keep, where `mask` (one value for each frame) is true."""

    latents: Tensor
    mask: Tensor


class Sketch(NamedTuple):
    """Latents to start from. Sampling begins at the first step where they are `strength` of the mix with noise."""

    latents: Tensor
    strength: float


class _View(NamedTuple):
    """One window of the canvas, ready for the denoiser."""

    latents: Tensor  # the place of each of its frames among the latents
    weights: Tensor
    inputs: Inputs
    guide: Guide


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
    canvas: Canvas | None = None,
) -> Tensor:
    """Denoise into latents. Overlapping windows are blended at every step, so long music has no seams."""
    canvas = canvas or Canvas.of_frames(noise.shape[-1])
    views = list(_views(denoiser, canvas, conditions, negatives, sampling.guidance, known, noise.device))
    weights = noise.new_zeros(noise.shape[-1])
    for view in views:
        weights.index_add_(0, view.latents, view.weights)
    solver = denoiser.solver(sampling.sampler, sampling.steps)
    guided_steps = 0 if sampling.guidance == 1 else ceil(sampling.steps * sampling.guided_share)
    dtype, batch = next(denoiser.parameters()).dtype, len(noise)

    def prediction(latents: Tensor, timestep: Tensor, guided: bool) -> Tensor:
        total = torch.zeros_like(noise)
        for view in views:
            window = latents[..., view.latents].to(dtype).repeat(1 + guided, 1, 1)
            inputs = {name: value[-len(window) :] for name, value in view.inputs.items()}
            predicted = denoiser(window, timestep.expand(len(window)).to(window.device), inputs).float()
            predicted = view.guide(predicted[:batch], predicted[batch:]) if guided else predicted
            total.index_add_(2, view.latents, predicted * view.weights)
        return total / weights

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
        latents = solver.step(prediction(latents, timestep, step < guided_steps), timestep, latents, generators)
        on_step()
    return torch.where(known.mask, known.latents, latents) if known else latents


def _signal_share(solver: Solver, timestep: Tensor) -> float:
    """Return the clean latents' weight in the mix at a timestep, as a share of theirs and the noise's together."""
    one, zero = torch.ones(1, 1, 1), torch.zeros(1, 1, 1)
    return float(solver.noised(one, zero, timestep) / solver.noised(one, one, timestep))


def _views(
    denoiser: Denoiser,
    canvas: Canvas,
    conditions: list[Condition],
    negatives: list[Condition],
    guidance: float,
    known: Known | None,
    device: torch.device,
) -> Iterator[_View]:
    # Sections that read the same texts can share windows. The pipeline embeds each text once, so they are one object.
    texts = [tuple(map(id, each)) for each in zip(*(each.section_texts for each in conditions), strict=True)] or [()]
    sections = np.array([*map(texts.index, texts)])[canvas.sections_of(conditions[0].plan, canvas.denoised)]
    for start, section, decides in canvas.windows(sections, denoiser.window_frames, denoiser.needs_whole_windows):
        frames = canvas.denoised[start : start + len(decides)]
        placed = [each.in_window(frames.start, section) for each in (*negatives, *conditions)]
        for condition in placed:
            denoiser.check(condition, len(frames))
        inputs = {name: value.to(device) for name, value in denoiser.collate(placed, len(frames)).items()}
        latents = torch.from_numpy(canvas.latents_of(frames)).to(device)
        if known:  # a denoiser that was trained to repaint also reads what is kept
            inputs |= {"kept": known.latents[..., latents], "is_kept": known.mask[None, None, latents]}
        weights = edge_fade(len(frames)) * torch.from_numpy(decides)
        yield _View(latents, weights.to(device), inputs, denoiser.guide(guidance))

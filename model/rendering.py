"""From plans to sound: a whole piece, a loop, or the new part of an edit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from math import ceil, floor

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from intempo.data_contracts.model_configs import FRAME_RATE
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio, Samples
from intempo.model.canvas import Canvas
from intempo.model.conditions import INPUTS, Condition
from intempo.model.denoisers.base import Sampling
from intempo.model.editing import Edit
from intempo.model.excerpts import excerpt, repeating, section_plan
from intempo.model.sampling import Known, Sketch, sample
from intempo.model.splicing import closed_loop
from intempo.model.stored import Model
from intempo.model.text_encoder import Lyrics

Sketcher = Callable[[Plan, int, int], Samples]  # plays a plan, given a seed and a sample rate

_CONTEXT_FRAMES = 5 * FRAME_RATE, 30 * FRAME_RATE  # the least and the most, on each side of an edit


@dataclass(frozen=True)
class Renderer:
    model: Model
    sampling: Sampling
    negative_prompt: str
    lyrics: Lyrics | None
    sketcher: Sketcher
    on_step: Callable[[], object]

    @torch.no_grad()
    def render(self, plans: list[Plan], seeds: list[int], strength: float, edit: Edit | None) -> list[Samples]:
        """Make plans that share a length and sections' times, starting from their sketches at `strength`."""
        denoiser, canvas = self.model.denoiser, self._canvas(plans[0], edit)
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        noise = torch.stack([self._noise(plan, canvas, each) for plan, each in zip(plans, generators, strict=True)])
        sketch = Sketch(self._sketches(plans, seeds, canvas), strength) if strength else None
        known = self._known(edit, canvas) if edit else None
        conditions, negatives = self._conditions(plans, canvas, keeps_audio=edit is not None)
        context = known.latents[0][:, known.mask] if known else None
        conditions = [denoiser.for_sampling(*each, context) for each in zip(conditions, generators, strict=True)]
        latents = sample(
            denoiser,
            noise.to(denoiser.mean.device),
            conditions,
            negatives,
            self.sampling,
            generators,
            known,
            self.on_step,
            sketch,
            canvas,
        )
        latents = latents * denoiser.deviation.float() + denoiser.mean.float()
        return [self._sound(each, plan, canvas, edit) for each, plan in zip(latents, plans, strict=True)]

    def _canvas(self, plan: Plan, edit: Edit | None) -> Canvas:
        denoiser = self.model.denoiser
        if edit:
            # Lyrics have no times, so only the whole song tells the model which words the range has.
            context = (
                denoiser.window_frames if self.lyrics else int(np.clip(denoiser.window_frames // 8, *_CONTEXT_FRAMES))
            )
            canvas = Canvas.of_edit(plan, edit.fresh, context)
        else:
            canvas = Canvas.of_piece(plan)
        return canvas.at_least(denoiser.window_frames) if denoiser.needs_whole_windows else canvas

    def _noise(self, plan: Plan, canvas: Canvas, generator: torch.Generator) -> Tensor:
        """Draw the noise. A section that returns starts from the same noise as before, and so takes the same course."""
        frames = canvas.latent_frames
        noise = torch.randn(len(frames), self.model.codec.channels, generator=generator).T
        places = [
            np.searchsorted(frames, np.round(np.array([each.start, each.end]) * FRAME_RATE)) for each in plan.sections
        ]
        for section, (start, end) in zip(plan.sections, places, strict=True):
            if section.repeats is not None:
                earlier = noise[:, slice(*places[section.repeats])][:, : end - start]
                noise[:, start : start + earlier.shape[1]] = earlier
        return noise

    def _conditions(self, plans: list[Plan], canvas: Canvas, keeps_audio: bool) -> tuple[list[Condition], ...]:
        """Return each plan's condition, and its negative."""
        encoder, embed = self.model.text_encoder, cache(self.model.text_encoder.embed)
        conditions, negatives = [], []
        for plan in plans:
            span = canvas.span(plan)
            told = replace(plan, duration=span.end - span.start)
            parts = [section_plan(told, section) for section in plan.sections]
            texts = tuple(embed(encoder.script(each, self.lyrics, keeps_audio)) for each in parts or [told])
            timed = repeating(plan, canvas.period / FRAME_RATE, span) if canvas.period else plan
            conditions.append(Condition(timed, texts[0], section_texts=texts if parts else ()))
            unwanted = replace(told, text=self.negative_prompt)
            negative = embed(self.negative_prompt and encoder.script(unwanted, self.lyrics, keeps_audio))
            negatives.append(conditions[-1].without(INPUTS, negative))
        return conditions, negatives

    def _sketches(self, plans: list[Plan], seeds: list[int], canvas: Canvas) -> Tensor:
        rate = self.model.codec.sample_rate
        parts = plans if canvas.period else [excerpt(plan, canvas.span(plan)) for plan in plans]
        played = (Audio(self.sketcher(plan, seed, rate), rate) for plan, seed in zip(parts, seeds, strict=True))
        return torch.cat([self._encoded(each, canvas) for each in played])

    def _known(self, edit: Edit, canvas: Canvas) -> Known:
        heard = edit.part(canvas.denoised.start / FRAME_RATE, canvas.denoised.stop / FRAME_RATE)
        frames, (start, end) = canvas.latent_frames, edit.fresh
        # The frames at the seam also heard what lay beyond it.
        is_new = (frames >= floor(start * FRAME_RATE) - 2) & (frames < ceil(end * FRAME_RATE) + 1)
        is_kept = ~is_new & (frames < ceil(edit.original.duration * FRAME_RATE))
        latents = self._encoded(heard, canvas)
        return Known(latents, torch.from_numpy(is_kept).to(latents.device))

    def _encoded(self, audio: Audio, canvas: Canvas) -> Tensor:
        """Return audio's latents as the denoiser takes them, padded or cut to the canvas."""
        codec, denoiser = self.model.codec, self.model.denoiser
        wave, _ = codec.prepared(*audio)
        latents = (codec.encode(wave[None].to(denoiser.mean.device)) - denoiser.mean) / denoiser.deviation
        return functional.pad(latents, (0, len(canvas.latent_frames) - latents.shape[-1]))

    def _sound(self, latents: Tensor, plan: Plan, canvas: Canvas, edit: Edit | None) -> Samples:
        codec, latents = self.model.codec, latents[:, canvas.latents_of(canvas.decoded)]
        wave, rate = codec.decode(latents[None])[0].cpu().numpy(), codec.sample_rate
        if edit:
            return edit.applied(Audio(wave, rate), canvas.decoded.start / FRAME_RATE, plan.is_loop)
        length = round(plan.duration * rate)
        if canvas.period:
            wave = closed_loop(wave, -canvas.decoded.start * codec.frame_samples, length, rate)
        return codec.mastered(wave[..., :length])

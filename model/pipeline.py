"""Text to music, in the manner of a diffusers pipeline."""

import secrets
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, floor
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.model_configs import FRAME_RATE, FRAME_SAMPLES, MODEL_CONFIG_NAME, SAMPLE_RATE
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Samples, below_ceiling, resampled
from intempo.data_contracts.sources import Span
from intempo.model.codecs.base import at_training_level
from intempo.model.conditions import INPUTS, Condition
from intempo.model.denoisers.base import Sampling
from intempo.model.devices import fast_dtype, pick_device
from intempo.model.layout import TRAINED_ON_NAME, find_model
from intempo.model.planning.extent import extent
from intempo.model.planning.options import Options
from intempo.model.planning.planner import make_plan
from intempo.model.predictors.stored import StoredPredictors, copy_predictors
from intempo.model.sampling import Known, sample
from intempo.model.saving import staged
from intempo.model.splicing import splice
from intempo.model.stored import Model, load_model, save_model

_MOST_STEPS = 1000


@dataclass(frozen=True)
class Music:
    audios: list[Samples]  # mono
    plans: list[Plan]
    seeds: list[int]
    sampling: Sampling
    sample_rate: int = SAMPLE_RATE


class MusicPipeline:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.predictors = StoredPredictors(model.folder) if model.folder else None
        self._rounded_unasked = False

    @classmethod
    def from_pretrained(cls, name: str | Path, device: str = "auto", dtype: torch.dtype | None = None) -> Self:
        """Load a folder or a hub id. By default the denoiser runs in half precision where that is fast."""
        where = pick_device(device)
        model = load_model(find_model(name))
        is_faster = model.denoiser.gains_from_half_precision(where)
        pipeline = cls(model).to(where, dtype or (fast_dtype(where) if is_faster else torch.float32))
        pipeline._rounded_unasked = dtype is None and model.denoiser.mean.dtype != torch.float32
        return pipeline

    def save_pretrained(self, folder: str | Path) -> None:
        """Save the model with its predictors and its record of what it was trained on."""
        model, folder = self.model, Path(folder)
        has_record = model.folder and (model.folder / TRAINED_ON_NAME).is_file()
        with staged(folder, last=MODEL_CONFIG_NAME) as staging:
            if model.folder:
                copy_predictors(model.folder, staging)
                if has_record:
                    shutil.copyfile(model.folder / TRAINED_ON_NAME, staging / TRAINED_ON_NAME)
                if self._rounded_unasked:  # half precision was our choice for speed, and must not reach the files
                    model = load_model(model.folder)
            save_model(model, staging)
        if not has_record:  # any record there describes the model that was replaced
            (folder / TRAINED_ON_NAME).unlink(missing_ok=True)

    def to(self, device: torch.device | str, dtype: torch.dtype | None = None) -> Self:
        """Move every part to `device`. Only the denoiser takes `dtype`, as T5 overflows in float16."""
        self.model.text_encoder.to(device)
        self.model.codec.to(device)
        self.model.denoiser.to(device, dtype)
        if self.predictors:
            self.predictors.to(device)
        return self

    def __call__(
        self,
        prompt: str | Plan | Sequence[str | Plan],
        *,
        bpm: float | None = None,
        key: str | None = None,
        meter: int | str | None = None,
        chords: str | Sequence[str] | None = None,
        duration: float | None = None,
        seed: int | Sequence[int] | None = None,
        count: int = 1,
        negative_prompt: str = "",
        reference: Features | None = None,
        audio: Samples | None = None,
        audio_rate: int = SAMPLE_RATE,
        repaint: tuple[float, float] | None = None,
        sampler: str | None = None,
        steps: int | None = None,
        guidance: float | None = None,
        guided_share: float | None = None,
        on_step: Callable[[], object] = lambda: None,
    ) -> Music:
        """Make `count` pieces for each prompt, with seeds that count up from `seed`. A Plan is taken as it is.

        Given `audio` (mono), its `repaint` range is made anew, or else it is continued to `duration`, at its rate.
        `reference` holds features to follow: those of `audio`, or of any other music.
        """
        sampling = self.sampling(sampler, steps, guidance, guided_share)
        if audio is not None and (audio.ndim != 1 or not len(audio)):
            raise InputError(f"the audio must be mono samples, not an array of shape {audio.shape}")
        duration, fresh = extent(duration, None if audio is None else len(audio) / audio_rate, repaint)
        options = Options.parse(bpm, key, meter, chords)
        prompts = [prompt] if isinstance(prompt, str | Plan) else prompt
        planned = (
            each if isinstance(each, Plan) else make_plan(each, duration, options, reference, fresh, self.predictors)
            for each in prompts
        )
        plans = [plan for plan in planned for _ in range(count)]
        seeds = _seeds(seed, len(plans))

        original, gain = None, 1.0
        if audio is not None:
            original, gain = at_training_level(torch.from_numpy(resampled(audio, audio_rate, SAMPLE_RATE)).float())
        with torch.no_grad():
            waves = self._generate(plans, seeds, negative_prompt, sampling, original, fresh, on_step)
        audios = [wave[: round(plan.duration * SAMPLE_RATE)].numpy() for wave, plan in zip(waves, plans, strict=True)]
        if audio is not None and fresh:
            joined = [
                splice(audio, resampled(new / gain, SAMPLE_RATE, audio_rate), fresh, audio_rate) for new in audios
            ]
            return Music(joined, plans, seeds, sampling, audio_rate)
        return Music([below_ceiling(each) for each in audios], plans, seeds, sampling)

    def sampling(
        self, sampler: str | None, steps: int | None, guidance: float | None, guided_share: float | None = None
    ) -> Sampling:
        """Return the given sampling settings, filled in with the model's own, or for 'ddpm' the paper's."""
        usual = self.model.denoiser.sampling
        if sampler == "ddpm":
            usual = usual._replace(steps=200, guided_share=1.0)
        given: dict[str, Any] = {"sampler": sampler, "steps": steps, "guidance": guidance, "guided_share": guided_share}
        chosen = Sampling(**usual._asdict() | {name: value for name, value in given.items() if value is not None})
        if not 1 <= chosen.steps < _MOST_STEPS or not 0 <= chosen.guidance <= 100:
            raise InputError(f"{chosen.steps} steps at guidance {chosen.guidance:g} is out of range")
        return chosen

    def _generate(
        self,
        plans: list[Plan],
        seeds: list[int],
        negative_prompt: str,
        sampling: Sampling,
        original: Tensor | None,
        fresh: Span | None,
        on_step: Callable[[], object],
    ) -> Tensor:
        denoiser, codec = self.model.denoiser, self.model.codec
        device = denoiser.mean.device
        needed = ceil(max(plan.duration for plan in plans) * FRAME_RATE)
        frames = max(needed, denoiser.window_frames if denoiser.needs_whole_windows else 0)
        texts = {text: self.model.text_encoder.embed(text) for text in {negative_prompt, *(p.text for p in plans)}}
        conditions = [Condition(plan, texts[plan.text]) for plan in plans]
        negatives = [condition.without(INPUTS, texts[negative_prompt]) for condition in conditions]
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        noise = torch.stack([torch.randn(frames, codec.channels, generator=each).T for each in generators])
        known = None
        if original is not None and fresh:
            kept = codec.encode(original[None].to(device))
            kept = functional.pad((kept - denoiser.mean) / denoiser.deviation, (0, frames - kept.shape[-1]))
            numbers = torch.arange(frames, device=device)
            # The frames at the seam also heard what lay beyond it.
            is_new = (numbers >= floor(fresh.start * FRAME_RATE) - 2) & (numbers < ceil(fresh.end * FRAME_RATE) + 1)
            known = Known(kept, ~is_new & (numbers < len(original) // FRAME_SAMPLES))
        latents = sample(denoiser, noise.to(device), conditions, negatives, sampling, generators, known, on_step)
        latents = latents * denoiser.deviation.float() + denoiser.mean.float()
        return torch.cat([codec.decode(each[None, :, :needed]).cpu() for each in latents])


def _seeds(seed: int | Sequence[int] | None, count: int) -> list[int]:
    first = secrets.randbelow(2**31) if seed is None else seed
    seeds = list(first) if isinstance(first, Sequence) else list(range(first, first + count))
    if not count:
        raise InputError("there is nothing to generate: no prompt, or a count under 1")
    if len(seeds) != count or not all(0 <= each < 2**63 for each in seeds):
        raise InputError(f"seed {seed} will not do: each piece needs one, from 0 to 2**63")
    return seeds

"""Text to music, in the manner of a diffusers pipeline."""

import secrets
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import torch

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.model_configs import MODEL_CONFIG_NAME
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio, Samples
from intempo.model.denoisers.base import Sampling
from intempo.model.devices import fast_dtype, fits, pick_device
from intempo.model.editing import Edit, check_audio
from intempo.model.layout import TRAINED_ON_NAME, find_model
from intempo.model.planning.extent import Extent
from intempo.model.planning.options import Options
from intempo.model.planning.planner import names_chords
from intempo.model.predictors.stored import StoredPredictors, copy_predictors
from intempo.model.rendering import Renderer, Sketcher
from intempo.model.saving import staged
from intempo.model.stored import Model, load_model, save_model
from intempo.model.text_encoder import Lyrics

_MOST_STEPS = 1000


@dataclass(frozen=True)
class Music:
    audios: list[Samples]  # (samples,) from a mono codec and (channels, samples) from others; an edit keeps its shape
    plans: list[Plan]
    seeds: list[int]
    sampling: Sampling
    sample_rate: int
    sketch_strengths: list[float]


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
        is_safe = fast_dtype(where) != torch.float16 or not model.denoiser.overflows_in_float16
        pipeline = cls(model).to(where, dtype or (fast_dtype(where) if is_faster and is_safe else torch.float32))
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
        """Move the parts to `device`. Only the denoiser takes `dtype`, as T5 overflows in float16.

        On a GPU that is too small, the text encoder stays behind, and then the denoiser's blocks do too.
        """
        model, device = self.model, torch.device(device)
        model.denoiser.to(dtype=dtype)
        if fits(device, model.text_encoder, model.codec, model.denoiser):
            model.text_encoder.to(device)
        if fits(device, model.codec, model.denoiser):
            model.denoiser.to(device)
        else:
            model.denoiser.offload(device)
            model.codec.use_less_memory()
        model.codec.to(device)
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
        bars: int | None = None,
        loop: bool = False,
        seed: int | Sequence[int] | None = None,
        count: int = 1,
        negative_prompt: str = "",
        lyrics: str | None = None,
        language: str | None = None,
        reference: Features | Plan | None = None,
        audio: Samples | None = None,
        audio_rate: int | None = None,
        repaint: tuple[float, float] | None = None,
        sketch: float | None = None,
        sketcher: Sketcher | None = None,
        sampler: str | None = None,
        steps: int | None = None,
        guidance: float | None = None,
        guided_share: float | None = None,
        on_step: Callable[[], object] = lambda: None,
    ) -> Music:
        """Make `count` pieces for each prompt, with seeds that count up from `seed`. A Plan is taken as it is.

        Audio has the shape (samples,) or (channels, samples). Given `audio`, its `repaint` range is made anew, or
        else it is continued to `duration`; the result keeps its shape and rate. `reference` is the plan or features
        to follow: those of `audio`, or of any other music. Sampling starts from what `sketcher` plays, by default the
        arranger, at strength `sketch`.
        """
        codec, sampling = self.model.codec, self.sampling(sampler, steps, guidance, guided_share)
        if negative_prompt and not self.model.denoiser.takes_guidance:
            raise InputError("a turbo model has no guidance, so it takes no negative prompt")
        if lyrics and not self.model.text_encoder.reads_lyrics:
            raise InputError("this model cannot sing; only ACE-Step takes lyrics")
        if language and not lyrics:
            raise InputError("a language is that of the lyrics, and there are none")
        if audio is not None:
            check_audio(audio)
        original = None if audio is None else Audio(audio, audio_rate or codec.sample_rate)
        extent = Extent(duration, original.duration if original else None, repaint)
        options = Options.parse(bpm, key, meter, chords, bars, loop)
        prompts = [prompt] if isinstance(prompt, str | Plan) else prompt
        planned = (
            each if isinstance(each, Plan) else extent.plan(each, options, reference, self.predictors)
            for each in prompts
        )
        plans = [plan for plan in planned for _ in range(count)]
        seeds = _seeds(seed, len(plans))
        strengths = [self.sketch_strength(plan, sketch, None if original else reference) for plan in plans]

        sung = Lyrics(lyrics, language) if lyrics else None
        renderer = Renderer(self.model, sampling, negative_prompt, sung, sketcher or _arranger, on_step)
        made: dict[int, Samples] = {}
        kinds = [
            (strength, plan.duration, plan.is_loop, *(section.start for section in plan.sections))
            for strength, plan in zip(strengths, plans, strict=True)
        ]
        for kind in dict.fromkeys(kinds):  # a batch has one first step and one canvas
            places = [place for place, each in enumerate(kinds) if each == kind]
            fresh = extent.fresh(plans[places[0]].duration)
            batch = [plans[place] for place in places], [seeds[place] for place in places]
            edit = Edit(original, fresh) if original and fresh else None
            made.update(zip(places, renderer.render(*batch, strengths[places[0]], edit), strict=True))
        audios = [made[place] for place in range(len(plans))]
        return Music(audios, plans, seeds, sampling, original.rate if original else codec.sample_rate, strengths)

    def sketch_strength(
        self, plan: Plan, given: float | None = None, reference: Features | Plan | None = None
    ) -> float:
        """Return the given strength, or else the model's own for this plan and any music that lent it controls."""
        if given is not None:
            if not 0 <= given <= 1:
                raise InputError(f"a sketch's strength must be from 0 to 1, not {given:g}")
            return given
        denoiser = self.model.denoiser
        lent = reference.features if isinstance(reference, Plan) else reference
        # Without controls, only the sketch can put a loop's or a section's bar lines in their places.
        needs_bars = plan.is_loop or plan.sections or (lent and lent.chords) or names_chords(plan.text)
        is_wanted = denoiser.has_controls or needs_bars
        return denoiser.sketch_strength if is_wanted else 0.0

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
        if chosen.guidance != 1 and not self.model.denoiser.takes_guidance:
            raise InputError("a turbo model has its guidance built in, so it takes no other")
        return chosen


def _arranger(plan: Plan, seed: int, rate: int) -> Samples:
    """Play the default sketch. The arranger is a plug-in, found by name, so that this package loads without it."""
    return resolve_name("intempo.tasks.arranging.sketch:sketch_audio")(plan, seed, rate)


def _seeds(seed: int | Sequence[int] | None, count: int) -> list[int]:
    first = secrets.randbelow(2**31) if seed is None else seed
    seeds = list(first) if isinstance(first, Sequence) else list(range(first, first + count))
    if not count:
        raise InputError("there is nothing to generate: no prompt, or a count under 1")
    if len(seeds) != count or not all(0 <= each < 2**63 for each in seeds):
        raise InputError(f"seed {seed} will not do: each piece needs one, from 0 to 2**63")
    return seeds

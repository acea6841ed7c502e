"""The paper's MuNet, as a stock diffusers UNet whose attention sites each run three transformers."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from diffusers import DDPMScheduler, DPMSolverMultistepScheduler, UNet2DConditionModel
from torch import Tensor, nn
from torch.nn import functional

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.model_configs import FRAME_RATE, MuNetConfig
from intempo.model.codecs.base import IMAGE_BANDS, as_image, as_sequence
from intempo.model.conditions import Condition, text_batch
from intempo.model.denoisers import music_events
from intempo.model.denoisers.base import Denoiser, Inputs, Sampling, Solver, frame_batch, zeroed
from intempo.model.denoisers.music_events import MOST_BEATS, MOST_CHORDS, Event, MusicEncoder
from intempo.model.frame_controls import CONTROL_CHANNELS

_TIMESTEPS = 1000
_SCHEDULE = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
_PROCESS: dict[str, Any] = {"num_train_timesteps": _TIMESTEPS, "prediction_type": "v_prediction", **_SCHEDULE}


class _MusicSite(nn.Module):
    """Attends to text, then beats, then chords. The UNet passes one context, so the three are concatenated."""

    def __init__(self, text: Any) -> None:
        super().__init__()
        self.text, self.beats, self.chords = text, deepcopy(text), deepcopy(text)
        # They start by changing nothing, so a MuNet made from Tango's weights starts as Tango.
        zeroed(self.beats.proj_out)
        zeroed(self.chords.proj_out)

    def forward(
        self, hidden: Tensor, encoder_hidden_states: Tensor, encoder_attention_mask: Tensor, **_: Any
    ) -> tuple[Tensor]:
        cuts = [-MOST_BEATS - MOST_CHORDS, -MOST_CHORDS]
        contexts = encoder_hidden_states.tensor_split(cuts, dim=1)
        biases = encoder_attention_mask.tensor_split(cuts, dim=2)
        for transformer, context, bias in zip((self.text, self.beats, self.chords), contexts, biases, strict=True):
            hidden = transformer(hidden, context, encoder_attention_mask=bias.contiguous(), return_dict=False)[0]
        return (hidden,)


class MuNet(Denoiser):
    sampling = Sampling("dpm++", steps=12, guidance=3.0, guided_share=0.5)
    needs_whole_windows = is_large = True

    def __init__(self, config: MuNetConfig, channels: int, text_width: int) -> None:
        super().__init__(channels)
        self.window_frames, self.snr_gamma = config.window_frames, config.snr_gamma
        self.first_chord_time = config.first_chord_time
        # The sketch wins back the chords that few steps lose. The paper's own network is left as the paper has it.
        self.sketch_strength = 0.3 if config.frame_controls else 0.0
        attends = [config.first_attention_level <= level < 3 for level in range(4)]
        self.drops_only_text = not (config.music_attention or config.frame_controls)
        self.unet: Any = UNet2DConditionModel(
            in_channels=channels // IMAGE_BANDS,
            out_channels=channels // IMAGE_BANDS,
            down_block_types=["CrossAttnDownBlock2D" if each else "DownBlock2D" for each in attends],
            up_block_types=["CrossAttnUpBlock2D" if each else "UpBlock2D" for each in reversed(attends)],
            block_out_channels=config.block_out_channels,
            attention_head_dim=config.attention_head_dim,
            layers_per_block=config.layers_per_block,
            norm_num_groups=config.norm_num_groups,
            cross_attention_dim=text_width,
            use_linear_projection=True,
        )
        self.music = MusicEncoder(text_width, config.root_base) if config.music_attention else None
        if config.music_attention:
            for block in (*self.unet.down_blocks, self.unet.mid_block, *self.unet.up_blocks):
                if hasattr(block, "attentions"):
                    block.attentions = nn.ModuleList(map(_MusicSite, block.attentions))
        # One addition for each level of the UNet, from the controls of the frames that it pools.
        # A level without attention takes its addition after it has halved the size.
        self.poolings = [2 ** (level + (level < config.first_attention_level)) for level in range(4)]
        self.from_controls = nn.ModuleList(
            zeroed(nn.Linear(CONTROL_CHANNELS * pooling, width * IMAGE_BANDS // pooling))
            for pooling, width in zip(self.poolings, config.block_out_channels, strict=True)
            if config.frame_controls
        )

    def forward(self, noisy: Tensor, timesteps: Tensor, inputs: Inputs) -> Tensor:
        """Predict the velocity."""
        contexts, masks = [inputs["text"].to(noisy)], [inputs["text_mask"]]
        if self.music:
            contexts += [self.music.embed_beats(inputs["beats"]), self.music.embed_chords(inputs["chords"])]
            masks += [inputs["beats"][..., 0] > 0, inputs["chords"][..., 0] > 0]
        additions = [
            layer(inputs["controls"].unflatten(1, (-1, pooling)).flatten(2).to(noisy))
            .unflatten(2, (-1, IMAGE_BANDS // pooling))
            .transpose(1, 2)
            for pooling, layer in zip(self.poolings, self.from_controls, strict=False)
        ]
        velocity = self.unet(
            as_image(noisy),
            timesteps,
            torch.cat(contexts, dim=1),
            encoder_attention_mask=torch.cat(masks, dim=1),
            down_intrablock_additional_residuals=additions or None,
        )
        return as_sequence(velocity.sample)

    def collate(self, conditions: Sequence[Condition], frames: int) -> Inputs:
        beats, chords = zip(*(self._events(condition, frames) for condition in conditions), strict=True)
        return text_batch(conditions) | {
            "beats": music_events.padded(beats, MOST_BEATS, ids=1),
            "chords": music_events.padded(chords, MOST_CHORDS, ids=3),
            "controls": frame_batch(conditions, frames),
        }

    def check(self, condition: Condition, frames: int) -> None:
        beats, chords = self._events(condition, frames)
        for name, count, most in (("beats", len(beats), MOST_BEATS), ("chords", len(chords), MOST_CHORDS)):
            if self.music and count > most:
                raise InputError(f"MuNet takes at most {most} {name} in {frames / FRAME_RATE:g} s, not {count}")

    def _events(self, condition: Condition, frames: int) -> tuple[list[Event], list[Event]]:
        features, start = condition.plan.features, condition.first_frame / FRAME_RATE
        end = start + frames / FRAME_RATE
        return (
            music_events.beat_events(features, start, end),
            music_events.chord_events(features, start, end, self.first_chord_time),
        )

    def errors(self, clean: Tensor, noise: Tensor, quantiles: Tensor, inputs: Inputs) -> Tensor:
        process: Any = DDPMScheduler(**_PROCESS)
        timesteps = (quantiles * _TIMESTEPS).long().clamp(max=_TIMESTEPS - 1)
        predicted = self(process.add_noise(clean, noise, timesteps), timesteps, inputs)
        errors = functional.mse_loss(predicted.float(), process.get_velocity(clean, noise, timesteps), reduction="none")
        if self.snr_gamma is None:
            return errors
        signal = process.alphas_cumprod.to(clean.device)[timesteps]
        return errors * min_snr_weight(signal / (1 - signal), self.snr_gamma)[:, None, None]

    def solver(self, sampler: str, steps: int) -> Solver:
        process: Any = DDPMScheduler(**_PROCESS, clip_sample=False)
        if sampler not in ("dpm++", "ddpm"):
            raise InputError(f"MuNet's samplers are 'dpm++' and 'ddpm', not {sampler!r}")
        scheduler: Any = process if sampler == "ddpm" else DPMSolverMultistepScheduler(**_PROCESS)
        scheduler.set_timesteps(steps)

        def step(velocity: Tensor, timestep: Tensor, latents: Tensor, generators: list[torch.Generator]) -> Tensor:
            return as_sequence(scheduler.step(as_image(velocity), timestep, as_image(latents), generator=generators)[0])

        def noised(clean: Tensor, noise: Tensor, timestep: Tensor) -> Tensor:
            return process.add_noise(clean, noise, timestep[None])

        return Solver(scheduler.timesteps, step, noised, counts_steps=False)


def min_snr_weight(snr: Tensor, gamma: float) -> Tensor:
    """Return the Min-SNR loss weight for a velocity target (Hang et al. 2023), which divides by SNR + 1."""
    return snr.clamp(max=gamma) / (snr + 1)

"""ACE-Step's stock transformer as a denoiser. An adapter adds LoRA, and controls on each frame at every block."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from diffusers.guiders.adaptive_projected_guidance import MomentumBuffer, normalized_guidance
from torch import Tensor, nn
from torch.nn import functional

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.model_configs import FRAME_RATE, AdapterConfig
from intempo.data_contracts.plan import MAX_SECONDS
from intempo.model.conditions import Condition, text_batch
from intempo.model.denoisers.base import Denoiser, Guide, Inputs, Sampling, Solver, frame_batch, zeroed
from intempo.model.frame_controls import CONTROL_CHANNELS

_SHIFT = 3.0
_TURBO = Sampling("euler", steps=8, guidance=1.0, guided_share=1.0)
_GUIDED = Sampling("euler", steps=50, guidance=7.0, guided_share=1.0)
_LORA_TARGETS = ["to_q", "to_k", "to_v", "to_out.0"]
_LEAST_WEIGHTS_TO_CHECKPOINT = 10**8


class _Controls(nn.Module):
    def __init__(self, patch: int, width: int, block_width: int, blocks: int) -> None:
        super().__init__()
        self.patch = patch
        self.shared = nn.Sequential(nn.Linear(patch * CONTROL_CHANNELS, width), nn.LayerNorm(width), nn.SiLU())
        self.to_blocks = nn.ModuleList(zeroed(nn.Linear(width, block_width)) for _ in range(blocks))

    def forward(self, controls: Tensor) -> Tensor:
        controls = functional.pad(controls, (0, 0, 0, -controls.shape[1] % self.patch))
        return self.shared(controls.unflatten(1, (-1, self.patch)).flatten(2).to(next(self.parameters())))


class AceStepDenoiser(Denoiser):
    window_frames = round(MAX_SECONDS * FRAME_RATE)
    is_large = masks_padding = True
    overflows_in_float16 = True  # or may: its makers use bfloat16
    has_controls = False
    sketch_strength = 0.25  # one of turbo's own eight times
    unconditioned_share = 0.15
    silence: Tensor

    def __init__(self, transformer: Any, silence: Tensor) -> None:
        config = transformer.config
        super().__init__(config.audio_acoustic_hidden_dim)
        self.transformer = transformer.requires_grad_(False)
        self.register_buffer("silence", silence[:, : self.window_frames].clone(), persistent=False)
        self.takes_guidance = not (config.is_turbo or config.model_version == "turbo")
        self.sampling = _GUIDED if self.takes_guidance else _TURBO
        self.controls: _Controls | None = None
        # What the blocks need beside the stock arguments. It outlives `forward`, as checkpointing runs them again.
        self._extras: dict[str, Tensor] = {}
        for index, block in enumerate(transformer.layers):
            block.register_forward_pre_hook(partial(self._before_block, index), with_kwargs=True)

    @property
    def dtype(self) -> torch.dtype:
        return self.transformer.proj_in_conv.weight.dtype

    def add_adapter(self, adapter: AdapterConfig) -> None:
        """Add the only weights that train. They are float32, and start by changing nothing."""
        from peft import LoraConfig

        transformer, rank = self.transformer, adapter.lora_rank
        transformer.add_adapter(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=_LORA_TARGETS))
        sizes = transformer.config
        self.controls = _Controls(sizes.patch_size, adapter.control_width, sizes.hidden_size, len(transformer.layers))
        for weight in self.saved_weights().values():
            weight.data = weight.data.float()
        self.has_controls, self.sketch_strength = True, 0.0
        if transformer.num_parameters() >= _LEAST_WEIGHTS_TO_CHECKPOINT:
            transformer.enable_gradient_checkpointing()

    def saved_weights(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def offload(self, device: torch.device) -> None:
        transformer, self.transformer = self.transformer, None
        self.to(device)
        self.transformer = transformer
        transformer.enable_group_offload(device, offload_type="block_level", num_blocks_per_group=1)

    def forward(self, noisy: Tensor, levels: Tensor, inputs: Inputs) -> Tensor:
        """Predict the noise minus the clean latents."""
        dtype, noisy = self.dtype, noisy.mT
        source, is_new = self.silence[:, : noisy.shape[1]].expand_as(noisy), torch.ones_like(noisy)
        if "kept" in inputs:
            is_new = is_new * ~inputs["is_kept"].mT
            source = torch.where(inputs["is_kept"].mT, inputs["kept"].mT, source)
        # The stock transformer masks no padding, so that a prompt's music would depend on the rest of its batch.
        masks = {"text": inputs["text_mask"]}
        if "present" in inputs:
            masks["frames"] = inputs["present"][:, 0, :: self.transformer.config.patch_size]
        self._extras = {name: mask[:, None, None] for name, mask in masks.items() if not mask.all()}
        if self.controls:
            self._extras["controls"] = self.controls(inputs["controls"])
        context, levels = torch.cat([source, is_new], dim=2).to(dtype), levels.to(dtype)
        return self.transformer(noisy.to(dtype), levels, levels, inputs["text"].to(dtype), context).sample.mT

    def _before_block(self, index: int, _: nn.Module, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        names = ("hidden_states", "position_embeddings", "temb", "attention_mask", "encoder_hidden_states")
        named, extras = dict(zip(names, args, strict=False)) | named, self._extras  # checkpointing passes by position
        # The stream arrives transposed, and then PyTorch copies a frozen layer's weights for every product.
        hidden = named["hidden_states"] = named["hidden_states"].contiguous()
        window = named["attention_mask"]
        if self.controls:
            # In units of the stream's own size, one learning rate suits every block of any model.
            size = hidden.detach().float().square().mean(dim=2, keepdim=True).sqrt()
            named["hidden_states"] = hidden + (size * self.controls.to_blocks[index](extras["controls"])).to(hidden)
        if "frames" in extras:
            window = hidden.new_zeros(()) if window is None else window
            named["attention_mask"] = torch.where(extras["frames"], window, torch.finfo(window.dtype).min)
        return (), named | {"encoder_attention_mask": extras.get("text")}

    def collate(self, conditions: Sequence[Condition], frames: int) -> Inputs:
        # The null condition is one token. Repeating it changes nothing, and spares a mask, which slows attention.
        longest = max(len(each.text) for each in conditions)
        filled = [
            each._replace(text=each.text.expand(longest, -1)) if len(each.text) == 1 else each for each in conditions
        ]
        return text_batch(filled) | ({"controls": frame_batch(conditions, frames)} if self.controls else {})

    def errors(self, clean: Tensor, noise: Tensor, quantiles: Tensor, inputs: Inputs) -> Tensor:
        levels = self.training_levels(quantiles)
        return (self(_noised(clean, noise, levels), levels, inputs).float() - (noise - clean)).square()

    def training_levels(self, quantiles: Tensor) -> Tensor:
        """Return its makers' noise levels: the larger of two logit-normal draws, or one of turbo's eight."""
        if self.takes_guidance:
            return torch.sigmoid(torch.distributions.Normal(-0.4, 1.0).icdf(quantiles.sqrt()))
        return _levels(_TURBO.steps).to(quantiles)[((1 - quantiles) * _TURBO.steps).long()]

    def solver(self, sampler: str, steps: int) -> Solver:
        if sampler != "euler":
            raise InputError(f"ACE-Step's only sampler is 'euler', not {sampler!r}")
        levels = _levels(steps)

        def step(velocity: Tensor, level: Tensor, latents: Tensor, _generators: object) -> Tensor:
            return latents + float(levels[levels < level][0] - level) * velocity

        return Solver(levels[:-1], step, _noised, counts_steps=False)

    def guide(self, guidance: float) -> Guide:
        """Return adaptive projected guidance (Sadat et al. 2024), with the stock pipeline's constants."""
        momentum = MomentumBuffer(-0.75)
        options: dict[str, Any] = {"eta": 0.0, "norm_threshold": 2.5, "use_original_formulation": True, "norm_dim": 2}
        return lambda negative, positive: normalized_guidance(positive, negative, guidance - 1, momentum, **options)


def _levels(steps: int) -> Tensor:
    even = torch.linspace(1, 0, steps + 1)
    return _SHIFT * even / (1 + (_SHIFT - 1) * even)


def _noised(clean: Tensor, noise: Tensor, level: Tensor) -> Tensor:
    return torch.lerp(clean, noise, level.reshape(-1, 1, 1).to(clean))

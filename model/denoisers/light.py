"""The default denoiser: gated, dilated 1-D convolutions, with the controls added at every depth."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.model_configs import LightConfig
from intempo.model.conditions import Condition, text_batch
from intempo.model.denoisers import flow
from intempo.model.denoisers.base import Denoiser, Inputs, Sampling, Solver, frame_batch, sinusoid, zeroed
from intempo.model.frame_controls import CONTROL_CHANNELS

_TEXT_QUERIES = 8
_LEVEL_WIDTH = 64
_LEAST_WEIGHED_LEVEL = 0.5


class _TextSummary(nn.Module):
    """Learned queries pick what matters out of the caption's tokens."""

    def __init__(self, text_width: int, width: int) -> None:
        super().__init__()
        self.scores = nn.Linear(text_width, _TEXT_QUERIES)
        self.values = nn.Linear(text_width, width)
        self.out = nn.Linear(width, width)

    def forward(self, text: Tensor, mask: Tensor) -> Tensor:
        weights = self.scores(text).masked_fill(~mask[..., None], -torch.inf).softmax(dim=1)
        values = functional.gelu(self.values(text)).unflatten(2, (_TEXT_QUERIES, -1))
        summary = (weights[..., None] * values).sum(dim=1).flatten(1)
        return self.out(functional.layer_norm(summary, summary.shape[1:]))


class _ConvolutionBlock(nn.Module):
    def __init__(self, width: int, hidden: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.modulation = zeroed(nn.Linear(width, 2 * width))
        self.from_controls = nn.Linear(width // 2, width, bias=False)
        self.taps = nn.Linear(3 * width, 2 * hidden)  # as one matrix product, faster than Conv1d on a CPU
        self.out = zeroed(nn.Linear(hidden, width))

    def forward(self, hidden: Tensor, controls: Tensor, summary: Tensor) -> Tensor:
        scale, shift = self.modulation(summary)[:, None].chunk(2, dim=2)
        mixed = functional.layer_norm(hidden, hidden.shape[2:]) + self.from_controls(controls)
        mixed = torch.addcmul(shift, mixed, 1 + scale)
        padded, frames = functional.pad(mixed, (0, 0, self.dilation, self.dilation)), hidden.shape[1]
        value, gate = self.taps(torch.cat([padded[:, :frames], mixed, padded[:, -frames:]], dim=2)).chunk(2, dim=2)
        return hidden + self.out(value * functional.silu(gate))


class _AttentionBlock(nn.Module):
    """Frames attend to each other and to the caption's tokens. The convolutions tell them their order."""

    def __init__(self, width: int, text_width: int) -> None:
        super().__init__()
        self.heads = max(1, width // 64)
        self.from_frames = nn.Linear(width, 3 * width)
        self.from_text = nn.Linear(text_width, 2 * width)
        self.out = zeroed(nn.Linear(width, width))

    def forward(self, hidden: Tensor, text: Tensor, text_mask: Tensor) -> Tensor:
        projected = self.from_frames(functional.layer_norm(hidden, hidden.shape[2:]))
        queries, context = projected.tensor_split([hidden.shape[2]], dim=2)
        keys, values = torch.cat([context, self.from_text(text)], dim=1).chunk(2, dim=2)
        mask = functional.pad(text_mask, (hidden.shape[1], 0), value=True)[:, None, None]
        queries, keys, values = (
            each.unflatten(2, (self.heads, -1)).transpose(1, 2) for each in (queries, keys, values)
        )
        attended = functional.scaled_dot_product_attention(queries, keys, values, mask)
        return hidden + self.out(attended.transpose(1, 2).flatten(2))


class LightDenoiser(Denoiser):
    sampling = Sampling("euler", steps=12, guidance=2.0, guided_share=1.0)

    def __init__(self, config: LightConfig, channels: int, text_width: int) -> None:
        super().__init__(channels)
        width = config.width
        self.window_frames = config.window_frames
        self.from_latents = nn.Linear(channels, width)
        self.from_controls = nn.Linear(CONTROL_CHANNELS, width + width // 2)
        self.from_level = nn.Sequential(nn.Linear(_LEVEL_WIDTH, width), nn.SiLU(), nn.Linear(width, width))
        self.from_text = _TextSummary(text_width, width)
        self.blocks = nn.ModuleList(_ConvolutionBlock(width, config.hidden, each) for each in config.dilations)
        self.attentions = nn.ModuleDict(
            {
                str(index): _AttentionBlock(width, text_width)
                for index in range(len(self.blocks))
                if config.attention_every and (index + 1) % config.attention_every == 0
            }
        )
        self.to_latents = zeroed(nn.Linear(width, channels))
        self.to_skip = zeroed(nn.Linear(width, channels))

    def forward(self, noisy: Tensor, levels: Tensor, inputs: Inputs) -> Tensor:
        """Predict the clean latents."""
        noisy, text, text_mask = noisy.mT, inputs["text"], inputs["text_mask"]
        text = functional.layer_norm(text, text.shape[2:]).to(noisy)
        level = self.from_level(sinusoid(levels * 30, _LEVEL_WIDTH, 100).to(noisy))
        summary = functional.silu(level + self.from_text(text, text_mask))
        hidden = self.from_latents(noisy)
        direct, controls = self.from_controls(inputs["controls"].to(noisy)).tensor_split([hidden.shape[2]], dim=2)
        hidden, controls = hidden + direct, functional.silu(2 * controls)
        for index, block in enumerate(self.blocks):
            hidden = block(hidden, controls, summary)
            if str(index) in self.attentions:
                hidden = self.attentions[str(index)](hidden, text, text_mask)
        hidden = functional.layer_norm(hidden, hidden.shape[2:])
        # The best linear guess needs no learning; the network scales it bin by bin and adds the rest.
        signal = (1 - levels).reshape(-1, 1, 1).to(noisy)
        guess = noisy * signal / (signal.square() + 8 * (1 - signal).square())
        return (self.to_latents(hidden) + guess * (1 + (1 - signal) * self.to_skip(hidden))).mT

    def collate(self, conditions: Sequence[Condition], frames: int) -> Inputs:
        return text_batch(conditions) | {"controls": frame_batch(conditions, frames)}

    def errors(self, clean: Tensor, noise: Tensor, quantiles: Tensor, inputs: Inputs) -> Tensor:
        levels = flow.noise_level(quantiles)
        predicted = self(flow.noised(clean, noise, levels), levels, inputs)
        return ((predicted - clean) / levels.clamp(min=_LEAST_WEIGHED_LEVEL)[:, None, None]).square()

    def solver(self, sampler: str, steps: int) -> Solver:
        if sampler != "euler":
            raise InputError(f"this model's only sampler is 'euler', not {sampler!r}")
        return flow.euler_solver(steps)

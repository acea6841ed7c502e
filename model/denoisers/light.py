"""The default denoiser: gated, dilated 1-D convolutions, with the controls added at every depth."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.model_configs import LightConfig
from intempo.data_contracts.prompts.harmony import find_harmony
from intempo.model.conditions import Condition, text_batch
from intempo.model.denoisers import flow
from intempo.model.denoisers.base import Denoiser, Inputs, Sampling, Solver, frame_batch, sinusoid, zeroed
from intempo.model.frame_controls import CONTROL_CHANNELS, ON_CHORDS, ON_KEY
from intempo.model.texture import TEXTURE_WIDTH, Textures, cues

_TEXT_QUERIES = 8
_LEVEL_WIDTH = 64
_LEAST_WEIGHED_LEVEL = 0.5
NEW_IN_FORMAT_2 = ("textures.", "from_texture.", "from_controls_directly.")  # as they start, they change nothing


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
    textures: Textures
    chordless_share = 0.15  # chords explain so much that the key is learnt mostly without them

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
        self.textures = Textures(text_width)
        self.from_texture = zeroed(nn.Linear(TEXTURE_WIDTH, 2 * width, bias=False))
        self.from_controls_directly = zeroed(nn.Linear(CONTROL_CHANNELS, channels, bias=False))

    def forward(self, noisy: Tensor, levels: Tensor, inputs: Inputs) -> Tensor:
        """Predict the clean latents."""
        noisy, text, text_mask = noisy.mT, inputs["text"], inputs["text_mask"]
        text = functional.layer_norm(text, text.shape[2:]).to(noisy)
        level = self.from_level(sinusoid(levels * 30, _LEVEL_WIDTH, 100).to(noisy))
        to_summary, to_frames = self.from_texture(inputs["texture"].to(noisy)).chunk(2, dim=1)
        summary = functional.silu(level + self.from_text(text, text_mask) + to_summary)
        hidden, given = self.from_latents(noisy) + to_frames[:, None], inputs["controls"].to(noisy)
        direct, controls = self.from_controls(given).tensor_split([hidden.shape[2]], dim=2)
        hidden, controls = hidden + direct, functional.silu(2 * controls)
        for index, block in enumerate(self.blocks):
            hidden = block(hidden, controls, summary)
            if str(index) in self.attentions:
                hidden = self.attentions[str(index)](hidden, text, text_mask)
        hidden = functional.layer_norm(hidden, hidden.shape[2:])
        # The best linear guess needs no learning; the network scales it bin by bin and adds the rest.
        signal = (1 - levels).reshape(-1, 1, 1).to(noisy)
        guess = noisy * signal / (signal.square() + 8 * (1 - signal).square())
        scaled = guess * (1 + (1 - signal) * self.to_skip(hidden))
        return (self.to_latents(hidden) + scaled + (1 - signal) * self.from_controls_directly(given)).mT

    def collate(self, conditions: Sequence[Condition], frames: int) -> Inputs:
        textures = [each.textures[0] if each.textures else torch.zeros(TEXTURE_WIDTH) for each in conditions]
        return text_batch(conditions) | {"controls": frame_batch(conditions, frames), "texture": torch.stack(textures)}

    def for_sampling(self, condition: Condition, generator: torch.Generator, context: Tensor | None) -> Condition:
        cued = [cues(condition.plan, text) for text in condition.section_texts or [condition.text]]
        textures = self.textures.draw(
            cued, generator, None if context is None else context * self.deviation + self.mean
        )
        # A key that was given as an option is in the plan's text alone.
        stress = ON_KEY if condition.plan.stated.key or find_harmony(condition.plan.text).keys else ON_CHORDS
        # A network that was trained with no textures also learnt too little of the key to be pressed on it.
        return condition._replace(textures=textures, stress=stress if self.from_texture.weight.any() else None)

    def hidden_matrices(self) -> list[Tensor]:
        parts = [self.from_latents, self.from_controls, self.blocks, self.attentions, self.to_latents, self.to_skip]
        weights = nn.ModuleList(parts).named_parameters()
        return [weight for name, weight in weights if weight.ndim == 2 and "modulation" not in name]

    def errors(self, clean: Tensor, noise: Tensor, quantiles: Tensor, inputs: Inputs) -> Tensor:
        levels = flow.noise_level(quantiles)
        predicted = self(flow.noised(clean, noise, levels), levels, inputs)
        return ((predicted - clean) / levels.clamp(min=_LEAST_WEIGHED_LEVEL)[:, None, None]).square()

    def solver(self, sampler: str, steps: int) -> Solver:
        if sampler != "euler":
            raise InputError(f"this model's only sampler is 'euler', not {sampler!r}")
        return flow.euler_solver(steps)

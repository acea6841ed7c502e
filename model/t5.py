"""T5's frozen encoder, over transformers' weights. Importing transformers takes longer than generating a piece."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from intempo.data_contracts.errors import InputError
from intempo.model.weights import check_shapes

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_new": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}
_DISTANCE_BIAS = "encoder.block.0.layer.0.SelfAttention.relative_attention_bias"


class T5Encoder(nn.Module):
    def __init__(self, config: Mapping[str, Any], tensors: Mapping[str, Tensor], source: object) -> None:
        super().__init__()
        if config["dense_act_fn"] not in _ACTIVATIONS:
            raise InputError(f"{source} has the activation {config['dense_act_fn']!r}, which no released T5 has")
        self.config, self._shapes = config, _shapes(config)
        check_shapes(self._shapes, {name: tensors[name] for name in self._shapes if name in tensors}, source)
        self.weights = nn.ParameterList(nn.Parameter(tensors[name].float(), False) for name in self._shapes)

    def named_weights(self) -> dict[str, Tensor]:
        return dict(zip(self._shapes, self.weights, strict=True))

    def forward(self, ids: Tensor) -> Tensor:
        """Embed a batch of token ids that has no padding."""
        config = self.config
        weights = {name.removesuffix(".weight"): weight for name, weight in self.named_weights().items()}

        def normed(hidden: Tensor, name: str) -> Tensor:
            return functional.rms_norm(hidden, hidden.shape[2:], weights[name], config["layer_norm_epsilon"])

        hidden = functional.embedding(ids.to(weights["shared"].device), weights["shared"])
        bias = weights[_DISTANCE_BIAS][self._distance_buckets(ids.shape[1])].permute(2, 0, 1)[None].contiguous()
        for block in range(config["num_layers"]):
            attention, dense = _layer_names(block)
            given = normed(hidden, f"encoder.block.{block}.layer.0.layer_norm")
            query, key, value = (
                (given @ weights[f"{attention}.{name}"].T).unflatten(2, (config["num_heads"], -1)).transpose(1, 2)
                for name in "qkv"
            )
            attended = functional.scaled_dot_product_attention(query, key, value, bias, scale=1.0)
            hidden = hidden + attended.transpose(1, 2).flatten(2) @ weights[f"{attention}.o"].T
            given = normed(hidden, f"encoder.block.{block}.layer.1.layer_norm")
            first, *gated = (given @ weights[f"{dense}.{name}"].T for name in _dense_inputs(config))
            inner = _ACTIVATIONS[config["dense_act_fn"]](first)
            hidden = hidden + (inner * gated[0] if gated else inner) @ weights[f"{dense}.wo"].T
        return normed(hidden, "encoder.final_layer_norm")

    def _distance_buckets(self, length: int) -> Tensor:
        """Return the bucket of each pair of tokens: one for each near distance, then wider ones, on each side."""
        side, farthest = (
            self.config["relative_attention_num_buckets"] // 2,
            self.config["relative_attention_max_distance"],
        )
        offsets, near = torch.arange(length) - torch.arange(length)[:, None], side // 2
        distances = offsets.abs()
        far = near + (torch.log(distances.clamp(min=near) / near) / math.log(farthest / near) * (side - near)).long()
        return (offsets > 0) * side + torch.where(distances < near, distances, far.clamp(max=side - 1))


def _layer_names(block: int) -> tuple[str, str]:
    return f"encoder.block.{block}.layer.0.SelfAttention", f"encoder.block.{block}.layer.1.DenseReluDense"


def _dense_inputs(config: Mapping[str, Any]) -> list[str]:
    return ["wi_0", "wi_1"] if config["is_gated_act"] else ["wi"]


def _shapes(config: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    width, heads, inner = config["d_model"], config["num_heads"] * config["d_kv"], config["d_ff"]
    shapes: dict[str, tuple[int, ...]] = {"shared": (config["vocab_size"], width), "encoder.final_layer_norm": (width,)}
    shapes[_DISTANCE_BIAS] = (config["relative_attention_num_buckets"], config["num_heads"])
    for block in range(config["num_layers"]):
        attention, dense = _layer_names(block)
        shapes |= {f"{attention}.{name}": (heads, width) for name in "qkv"} | {f"{attention}.o": (width, heads)}
        shapes |= {f"{dense}.{name}": (inner, width) for name in _dense_inputs(config)} | {
            f"{dense}.wo": (width, inner)
        }
        shapes |= {f"encoder.block.{block}.layer.{layer}.layer_norm": (width,) for layer in (0, 1)}
    return {f"{name}.weight": shape for name, shape in shapes.items()}

"""Muon (Jordan and others, 2024): momentum, made orthogonal, so that every direction of a matrix learns alike.

PyTorch's own always works in bfloat16, which a CPU that lacks it emulates many times more slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_QUINTIC = 3.4445, -4.775, 2.0315  # each round takes every singular value nearer to 1
_ROUNDS = 4
_LEAST_ROWS_TO_HALVE = 256  # a wide matrix's two halves cost under half as much as the whole
_STEP_SIZE = 1 / 3  # of each weight, at a learning rate of 1, which lets AdamW's rate serve


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        # Matrices of one shape go together, as a GPU would spend longer starting each one's work than doing it.
        for shape in dict.fromkeys(each.shape for each in group["params"]):
            alike = [each for each in group["params"] if each.shape == shape]
            parts = 2 if _LEAST_ROWS_TO_HALVE <= shape[0] < shape[1] and shape[0] % 2 == 0 else 1
            stacked = torch.stack([*map(self._with_momentum, alike)])
            directions = orthogonalised(stacked.view(parts * len(alike), -1, shape[1])).reshape_as(stacked)
            for matrix, direction in zip(alike, directions, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(direction, alpha=group["lr"] * _STEP_SIZE * max(shape) ** 0.5)

    def _with_momentum(self, matrix: Any) -> Tensor:
        state = self.state[matrix]
        if not state:
            state["exp_avg"] = torch.zeros_like(matrix)
        return matrix.grad.lerp_(state["exp_avg"].lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM).to(self.dtype)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Return a batch of matrices with their singular values brought near to 1, by Newton and Schulz's iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True)
    matrices, (linear, cubic, quintic) = matrices / (norms + 1e-7), _QUINTIC
    for _ in range(_ROUNDS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices

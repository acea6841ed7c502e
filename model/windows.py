"""Work on something long in overlapping windows, and blend the results."""

from collections.abc import Iterable

import torch
from torch import Tensor


def window_starts(length: int, size: int, overlap: int) -> list[int]:
    if length <= size:
        return [0]
    count = -(-(length - overlap) // (size - overlap))
    return [round(index * (length - size) / (count - 1)) for index in range(count)]


def edge_fade(size: int) -> Tensor:
    """Return the weight of each place in a window, which is least at its edges."""
    steps = torch.arange(size)
    return (torch.minimum(steps + 1, size - steps) / size).square()


def blend(pieces: Iterable[tuple[int, Tensor]], length: int) -> Tensor:
    """Join overlapping pieces, each at its offset on the last axis, fading them at their edges."""
    total = weights = None
    for start, piece in pieces:
        size = piece.shape[-1]
        if total is None or weights is None:
            total, weights = piece.new_zeros(*piece.shape[:-1], length), piece.new_zeros(length)
        weight = edge_fade(size).to(piece)
        total[..., start : start + size] += piece * weight
        weights[start : start + size] += weight
    assert total is not None and weights is not None
    return total / weights

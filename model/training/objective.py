"""What the training loop needs to know about a task."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from random import Random

from torch import Tensor, nn

from intempo.model.training.rows import Rows

Batch = dict[str, Tensor]


class Objective(nn.Module, ABC):
    """A network with its data. `forward` takes a batch and returns its loss."""

    overflows_in_float16 = False

    def __init__(self, network: nn.Module, training_rows: Rows, validation_rows: Rows) -> None:
        super().__init__()
        self.network, self.training_rows, self.validation_rows = network, training_rows, validation_rows

    def hidden_matrices(self) -> list[Tensor]:
        """Return the weights that Muon suits."""
        return []

    @abstractmethod
    def batch(self, rows: Iterable[tuple[int, int]], rng: Random, training: bool) -> Batch:
        """Build a batch on the CPU, taking every random draw from `rng`."""

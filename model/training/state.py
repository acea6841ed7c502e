"""The state of a run. It is saved as one file, so a checkpoint never mixes two steps."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from intempo.data_contracts.errors import InputError
from intempo.model.weights import save_tensors


class TrainingState:
    def __init__(self, weights: dict[str, nn.Parameter], optimizers: list[torch.optim.Optimizer], scaler: Any) -> None:
        self.weights, self.optimizers, self.scaler = weights, optimizers, scaler
        self.average = {name: weight.detach().clone() for name, weight in weights.items()}
        self.step = 0
        self.log: list[dict[str, float]] = []

    @torch.no_grad()
    def update_average(self, decay: float) -> None:
        decay = min(decay, self.step / (self.step + 9))  # forget the starting weights quickly
        get_ema_multi_avg_fn(decay)(list(self.average.values()), [each.data for each in self.weights.values()], None)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        def swap() -> None:
            for name, weight in self.weights.items():
                weight.data, self.average[name] = self.average[name], weight.data

        swap()
        try:
            yield
        finally:
            swap()

    def save(self, path: Path) -> None:
        tensors: dict[str, Tensor] = {}
        for name, weight in self.weights.items():
            tensors |= {f"weight/{name}": weight, f"average/{name}": self.average[name]}
            for optimizer in self.optimizers:
                tensors |= {f"{kind}/{name}": value for kind, value in optimizer.state.get(weight, {}).items()}
        progress = {"step": self.step, "log": self.log, "scaler": self.scaler.state_dict()}
        save_tensors(tensors, path, {"progress": json.dumps(progress)})

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        moments: dict[Tensor, dict[str, Tensor]] = {}
        try:
            with safe_open(path, "pt") as file:
                progress = json.loads(file.metadata()["progress"])
                for key in file.keys():  # noqa: SIM118 (not a dict)
                    kind, _, name = key.partition("/")
                    if kind in ("weight", "average"):
                        (self.weights if kind == "weight" else self.average)[name].copy_(file.get_tensor(key))
                    else:
                        moments.setdefault(self.weights[name], {})[kind] = file.get_tensor(key).clone()
        except SafetensorError:
            raise InputError(f"the checkpoint {path} is damaged; delete it to train from the start") from None
        for optimizer in self.optimizers:
            weights = enumerate(optimizer.param_groups[0]["params"])
            own = {index: moments[weight] for index, weight in weights if weight in moments}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": own})
        self.step, self.log = progress["step"], progress["log"]
        if progress["scaler"]:
            self.scaler.load_state_dict(progress["scaler"])

"""The training loop that every model uses.

A step's rows and random draws follow from the seed and the step's number alone. So the checkpoint needs no
generator or data position, and a resumed run repeats an unbroken one bit for bit.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

from intempo.data_contracts.errors import DivergedError, InputError
from intempo.data_contracts.seeding import rng_for
from intempo.data_contracts.settings.training import LoopSettings
from intempo.model.devices import fast_dtype, pick_device, rank_and_count
from intempo.model.training.muon import Muon
from intempo.model.training.objective import Batch, Objective
from intempo.model.training.state import TrainingState
from intempo.model.weights import load_tensors, save_tensors

CHECKPOINT_NAME = "checkpoint.safetensors"
BEST_NAME = "best.safetensors"
_PRECISIONS = {"no": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_LOG_POINTS = 200
_LOADERS_FOR_A_GPU = 4

Log = list[dict[str, float]]


class Callbacks(NamedTuple):
    on_step: Callable[[int], object]  # in every process
    on_checkpoint: Callable[[Log], object]  # in the first process, while the network holds the averaged weights


class _Batches(Dataset[Batch]):
    """This process's batches, looked up by number. Each epoch shuffles the rows anew."""

    def __init__(self, objective: Objective, settings: LoopSettings, rank: int, processes: int) -> None:
        self.objective, self.settings, self.rank, self.processes = objective, settings, rank, processes

    def __getitem__(self, number: int) -> Batch:
        rows, seed, size = self.objective.training_rows, self.settings.seed, self.settings.batch_size
        number = number * self.processes + self.rank
        places = (divmod(place, len(rows)) for place in range(number * size, (number + 1) * size))
        chosen = [rows[_order(seed, epoch, len(rows))[index]].tolist() for epoch, index in places]
        return self.objective.batch(chosen, rng_for(seed, str(number), "train"), training=True)


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng(rng_for(seed, str(epoch), "order").getrandbits(64)).permutation(count)


def fit(objective: Objective, settings: LoopSettings, folder: Path, callbacks: Callbacks) -> Log | None:
    """Train, going on from any checkpoint in `folder`. The network ends with the weights to keep.

    Returns the log, or None in any process but the first.
    """
    device, (rank, processes) = pick_device(settings.device), rank_and_count()
    dtype = training_dtype(settings, device, objective)
    autocast = torch.autocast(device.type, dtype) if dtype != torch.float32 else nullcontext()
    scaler = torch.GradScaler(device.type, enabled=dtype == torch.float16)
    adapted = _add_lora(objective.network, settings.lora_rank) if settings.lora_rank else None
    objective.to(device)
    weights = {name: weight for name, weight in objective.network.named_parameters() if weight.requires_grad}
    optimizers = _optimizers(objective, [*weights.values()], settings, dtype)
    model: Any = DistributedDataParallel(objective) if processes > 1 else objective
    state = TrainingState(weights, optimizers, scaler)

    def loss_of(module: nn.Module, batch: Batch) -> torch.Tensor:
        with autocast:
            return module({name: value.to(device) for name, value in batch.items()}).float()

    if (folder / CHECKPOINT_NAME).exists():
        state.restore(folder / CHECKPOINT_NAME)
        if state.step > settings.steps:
            raise InputError(f"this run is already at step {state.step:,}; ask for more steps, or use another folder")
        if not rank:  # the last run may have ended just after it saved the checkpoint
            _after_checkpoint(objective, state, settings, folder, callbacks)
    elif not rank:
        _validate(objective, state, settings, loss_of)

    default_workers = _LOADERS_FOR_A_GPU if device.type == "cuda" else 0
    workers = default_workers if settings.loader_workers is None else settings.loader_workers
    batches = iter(
        DataLoader(
            _Batches(objective, settings, rank, processes),
            batch_size=None,
            sampler=range(state.step * settings.accumulation, settings.steps * settings.accumulation),
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,  # any other would copy the network to each
        )
    )
    losses = []
    while state.step < settings.steps:
        torch.manual_seed(rng_for(settings.seed, f"{state.step}/{rank}", "dropout").getrandbits(63))
        model.train()
        for remaining in reversed(range(settings.accumulation)):
            with model.no_sync() if remaining and processes > 1 else nullcontext():
                loss = loss_of(model, next(batches))
                scaler.scale(loss / settings.accumulation).backward()
            losses.append(loss.detach())
        for optimizer in optimizers:
            scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(weights.values(), 1.0)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate(settings, state.step)
            scaler.step(optimizer)
            optimizer.zero_grad()
        scaler.update()
        state.update_average(settings.ema_decay)
        state.step += 1

        is_checkpoint = state.step % settings.checkpoint_every == 0 or state.step == settings.steps
        if is_checkpoint or state.step % max(1, settings.steps // _LOG_POINTS) == 0:
            total = torch.stack(losses).mean()
            if processes > 1:
                distributed.all_reduce(total)
            if not math.isfinite(mean := float(total) / processes):
                raise DivergedError(f"the loss became {mean} by step {state.step}; lower learning_rate")
            state.log.append({"step": state.step, "loss": mean})
            losses.clear()
        if is_checkpoint and not rank:
            _validate(objective, state, settings, loss_of)
            state.save(folder / CHECKPOINT_NAME)
            _after_checkpoint(objective, state, settings, folder, callbacks)
        callbacks.on_step(state.step)

    if rank:
        return None
    kept = state.average if settings.keep == "last" else load_tensors(folder / BEST_NAME)
    objective.network.load_state_dict(kept, strict=False)
    if adapted:
        adapted.merge_and_unload()
    objective.eval()
    return state.log


def kept_loss(log: Log, settings: LoopSettings) -> float:
    """Return the validation loss of the checkpoint that is kept. Step 0 is only a reference, and is never kept."""
    losses = [entry["validation_loss"] for entry in log if entry["step"] and "validation_loss" in entry]
    return losses[-1] if settings.keep == "last" else min(losses, default=math.inf)


def learning_rate(settings: LoopSettings, step: int) -> float:
    """Return the rate, which rises over the warm-up, stays level, and falls to zero over the last 40% of the steps."""
    rise, fall = (step + 1) / (settings.warmup_steps + 1), (1 - step / settings.steps) / 0.4
    return settings.learning_rate * min(rise, 1, fall)


def training_dtype(settings: LoopSettings, device: torch.device, objective: Objective) -> torch.dtype:
    """Return the precision of the forward pass. A CPU never trains in float16."""
    dtype = _PRECISIONS.get(settings.precision) or fast_dtype(device)
    avoids_float16 = device.type == "cpu" or (settings.precision == "auto" and objective.overflows_in_float16)
    return torch.float32 if dtype == torch.float16 and avoids_float16 else dtype


def cast_frozen_weights(network: nn.Module, forward_dtype: torch.dtype) -> None:
    """Keep the weights that do not train in bfloat16 if the forward pass is, and otherwise in float32."""
    for weight in network.parameters():
        if not weight.requires_grad:
            weight.data = weight.data.to(torch.bfloat16 if forward_dtype == torch.bfloat16 else torch.float32)


def _optimizers(
    objective: Objective, weights: list[nn.Parameter], settings: LoopSettings, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    matrices = [each for each in objective.hidden_matrices() if each.requires_grad and settings.optimizer == "muon"]
    others = [each for each in weights if not any(each is matrix for matrix in matrices)]
    adamw = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=settings.weight_decay, fused=True)
    return [adamw, Muon(matrices, settings.weight_decay, dtype)] if matrices else [adamw]


def _add_lora(network: nn.Module, rank: int) -> Any:
    """Add adapters to the linear layers in place. Layers that are still all zero are new, and are trained whole."""
    from peft import LoraConfig, LoraModel

    linear = {name: layer for name, layer in network.named_modules() if isinstance(layer, nn.Linear)}
    targets = [name for name, layer in linear.items() if layer.weight.any()]
    adapted = LoraModel(network, LoraConfig(r=rank, lora_alpha=rank, target_modules=targets), "default")
    for name in linear.keys() - set(targets):
        linear[name].requires_grad_(True)
    return adapted


@torch.no_grad()
def _validate(
    objective: Objective, state: TrainingState, settings: LoopSettings, loss_of: Callable[[nn.Module, Batch], Any]
) -> None:
    """Log the validation loss of the averaged weights."""
    objective.eval()
    rng = rng_for(0, "", "validation")  # the same rows and noise each time, so that losses compare
    rows = objective.validation_rows.tolist()
    rows = rng.sample(rows, min(len(rows), settings.validation_rows))
    total = 0.0
    with state.averaged():
        for start in range(0, len(rows), settings.batch_size):
            chosen = rows[start : start + settings.batch_size]
            total += float(loss_of(objective, objective.batch(chosen, rng, training=False))) * len(chosen)
    if not math.isfinite(loss := total / len(rows)):
        raise DivergedError(f"the validation loss became {loss} by step {state.step}; lower learning_rate")
    state.log.append({"step": state.step, "validation_loss": loss})


def _after_checkpoint(
    objective: Objective, state: TrainingState, settings: LoopSettings, folder: Path, callbacks: Callbacks
) -> None:
    """Write what follows from a saved checkpoint. In this order, no file describes a step that was lost."""
    if settings.keep == "best" and state.log[-1]["validation_loss"] == kept_loss(state.log, settings):
        save_tensors(state.average, folder / BEST_NAME)
    objective.eval()
    with state.averaged():
        callbacks.on_checkpoint(state.log)

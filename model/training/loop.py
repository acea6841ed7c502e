"""The one training loop.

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
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState
from accelerate.utils import send_to_device
from torch import nn
from torch.utils.data import DataLoader, Dataset

from intempo.data_contracts.errors import DivergedError
from intempo.data_contracts.seeding import rng_for
from intempo.data_contracts.train_settings import LoopSettings
from intempo.model.devices import fast_dtype, pick_device
from intempo.model.training.objective import Batch, Objective
from intempo.model.training.state import TrainingState
from intempo.model.weights import load_tensors, save_tensors

CHECKPOINT_NAME = "checkpoint.safetensors"
BEST_NAME = "best.safetensors"
_LOG_POINTS = 200
_LOADERS_FOR_A_GPU = 4

Log = list[dict[str, float]]


class Listener(NamedTuple):
    """Called in the main process only. At a checkpoint, the network holds the averaged weights."""

    on_step: Callable[[int], object] = lambda step: None
    on_checkpoint: Callable[[Log], object] = lambda log: None
    on_saved: Callable[[], object] = lambda: None


class _Batches(Dataset[Batch]):
    """This process's batches by number. Epochs follow one another, each in its own order."""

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


def fit(objective: Objective, settings: LoopSettings, folder: Path, listener: Listener) -> Log | None:
    """Train, going on from any checkpoint in `folder`. The network ends with the weights to keep.

    Returns the log, or None in any process but the main one.
    """
    accelerator = _accelerator(settings)
    adapted = _add_lora(objective.network, settings.lora_rank) if settings.lora_rank else None
    objective.to(accelerator.device)
    weights = {name: weight for name, weight in objective.network.named_parameters() if weight.requires_grad}
    optimizer = torch.optim.AdamW(weights.values(), betas=(0.9, 0.98), weight_decay=settings.weight_decay, fused=True)
    model, stepper = accelerator.prepare(objective, optimizer)
    state = TrainingState(weights, optimizer, accelerator.scaler)
    if (folder / CHECKPOINT_NAME).exists():
        state.restore(folder / CHECKPOINT_NAME)
    elif accelerator.is_main_process:
        _checkpoint(objective, state, settings, folder, accelerator, Listener())

    batches = iter(
        DataLoader(
            _Batches(objective, settings, accelerator.process_index, accelerator.num_processes),
            batch_size=None,
            sampler=range(state.step * settings.accumulation, settings.steps * settings.accumulation),
            num_workers=_LOADERS_FOR_A_GPU if accelerator.device.type == "cuda" else 0,
        )
    )
    losses = []
    while state.step < settings.steps:
        torch.manual_seed(
            rng_for(settings.seed, f"{state.step}/{accelerator.process_index}", "dropout").getrandbits(63)
        )
        model.train()
        for remaining in reversed(range(settings.accumulation)):
            with accelerator.no_sync(model) if remaining else nullcontext():
                loss = model(send_to_device(next(batches), accelerator.device))
                accelerator.backward(loss / settings.accumulation)
            losses.append(loss.detach())
        accelerator.clip_grad_norm_(weights.values(), 1.0)
        optimizer.param_groups[0]["lr"] = learning_rate(settings, state.step)
        stepper.step()
        stepper.zero_grad()
        state.update_average(settings.ema_decay)
        state.step += 1

        is_checkpoint = state.step % settings.checkpoint_every == 0 or state.step == settings.steps
        if is_checkpoint or state.step % max(1, settings.steps // _LOG_POINTS) == 0:
            mean = float(accelerator.reduce(torch.stack(losses).mean(), "mean"))
            if not math.isfinite(mean):
                raise DivergedError(f"the loss became {mean} by step {state.step}; lower learning_rate")
            state.log.append({"step": state.step, "loss": mean})
            losses.clear()
        if accelerator.is_main_process:
            if is_checkpoint:
                _checkpoint(objective, state, settings, folder, accelerator, listener)
            listener.on_step(state.step)

    if not accelerator.is_main_process:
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
    """Up, level, then down over the last two fifths."""
    rise, fall = (step + 1) / (settings.warmup_steps + 1), (1 - step / settings.steps) / 0.4
    return settings.learning_rate * min(rise, 1, fall)


def _accelerator(settings: LoopSettings) -> Accelerator:
    device = pick_device(settings.device)
    fastest = {torch.bfloat16: "bf16", torch.float16: "fp16", torch.float32: "no"}[fast_dtype(device)]
    AcceleratorState._reset_state(reset_partial_state=True)  # else a process keeps its first run's device
    return Accelerator(
        cpu=device.type == "cpu",
        mixed_precision=fastest if settings.precision == "auto" else settings.precision,
        kwargs_handlers=[DistributedDataParallelKwargs(broadcast_buffers=False)],
    )


def _add_lora(network: nn.Module, rank: int) -> Any:
    """In place, on every linear layer. Layers that are still all zero are new, and are trained whole."""
    from peft import LoraConfig, LoraModel

    linear = {name: layer for name, layer in network.named_modules() if isinstance(layer, nn.Linear)}
    targets = [name for name, layer in linear.items() if layer.weight.any()]
    adapted = LoraModel(network, LoraConfig(r=rank, lora_alpha=rank, target_modules=targets), "default")
    for name in linear.keys() - set(targets):
        linear[name].requires_grad_(True)
    return adapted


@torch.no_grad()
def _checkpoint(
    objective: Objective,
    state: TrainingState,
    settings: LoopSettings,
    folder: Path,
    accelerator: Accelerator,
    listener: Listener,
) -> None:
    objective.eval()
    rng = rng_for(0, "", "validation")  # the same rows and noise each time, so that losses compare
    rows = objective.validation_rows.tolist()
    rows = rng.sample(rows, min(len(rows), settings.validation_rows))
    with state.averaged():
        total = 0.0
        for start in range(0, len(rows), settings.batch_size):
            chosen = rows[start : start + settings.batch_size]
            batch = send_to_device(objective.batch(chosen, rng, training=False), accelerator.device)
            total += float(objective(batch)) * len(chosen)
        loss = total / len(rows)
        if not math.isfinite(loss):
            raise DivergedError(f"the validation loss became {loss} by step {state.step}; lower learning_rate")
        if state.step and settings.keep == "best" and loss <= kept_loss(state.log, settings):
            save_tensors(state.weights, folder / BEST_NAME)
        state.log.append({"step": state.step, "validation_loss": loss})
        listener.on_checkpoint(state.log)
    if state.step:
        state.save(folder / CHECKPOINT_NAME)
        listener.on_saved()

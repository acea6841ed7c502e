"""Where to compute, and in what precision."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import distributed, nn

from intempo.data_contracts.errors import InputError
from intempo.model.cores import share_cores

_WORKING_BYTES = 5 * 2**30  # an estimate, of which a tile of ACE-Step's VAE takes most


def pick_device(name: str = "auto") -> torch.device:
    """Return the device to compute on. Whatever computes asks for one first, so this also starts `share_cores`."""
    share_cores()
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, is_there in available.items() if is_there)
    if not available.get(name.partition(":")[0]):
        raise InputError(f"there is no {name!r} device here")
    return torch.device(name)


def fast_dtype(device: torch.device) -> torch.dtype:
    """Return half precision where the hardware has it, and float32 elsewhere, as emulation is slower."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and sys.platform == "linux" and b"avx512_bf16" in Path("/proc/cpuinfo").read_bytes():
        return torch.bfloat16
    return torch.float32


def fits(device: torch.device, *modules: nn.Module) -> bool:
    """Return whether the device has room for the modules' weights, and for working with them."""
    if device.type != "cuda":
        return True
    arriving = sum(weight.nbytes for module in modules for weight in module.parameters() if not weight.is_cuda)
    return arriving + _WORKING_BYTES <= torch.cuda.mem_get_info(device)[0]


@contextmanager
def briefly_on(device: torch.device, *modules: nn.Module) -> Iterator[None]:
    """Move modules to `device`, then back to the CPU, freeing the memory that they took."""
    try:
        for module in modules:
            module.to(device)
        yield
    finally:
        for module in modules:
            module.to("cpu")
        torch.cuda.empty_cache()


def rank_and_count() -> tuple[int, int]:
    """Return this process's number among those that train together, and how many they are."""
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)

"""A clock for work that PyTorch does in this process."""

import time
from collections.abc import Callable

import torch


def now() -> float:
    """Return the time once any GPU has caught up. On one thread it is CPU time, which a busy machine leaves steady."""
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    elif torch.get_num_threads() == 1:
        return time.process_time()
    return time.perf_counter()


def steady_seconds(call: Callable[[], object]) -> float:
    started = now()
    call()
    return now() - started

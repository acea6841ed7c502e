"""Keep PyTorch's threads from spinning while another program needs their cores.

OpenMP's threads spin for milliseconds as they wait for each other. That is fastest on an idle machine, but on a busy
one they spin in place of the thread that they wait for, and work takes many times as long. The settings for this are
read only as PyTorch is imported. However, GNU's OpenMP all but stops spinning while it has more threads than there are
cores (see GOMP_SPINCOUNT in its manual), so sleeping threads are added for as long as the machine is busy. The work is
still split as before, so results are the same to the bit.
"""

import atexit
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from math import ceil
from pathlib import Path

import torch

_CORE_TIMES = Path("/proc/stat")
_USERS_SETTINGS = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT")
_POLL_SECONDS, _POLLS_AVERAGED = 0.1, 5
_NOTABLE_CORES = 0.25  # a program that competes with a spinning thread still gets half a core
_SHARED_ELEMENTS = 2**17  # PyTorch fills a smaller tensor on one thread


def share_cores() -> None:
    """From now on, stop this process's threads spinning whenever the machine is busy, unless the user has chosen."""
    has_chosen = any(name in os.environ for name in _USERS_SETTINGS)
    if torch.get_num_threads() > 1 and not has_chosen and os.access(_CORE_TIMES, os.R_OK):
        _watcher().threads = torch.get_num_threads()


class _Watcher(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="intempo-cores", daemon=True)
        self.threads, self._ending = torch.get_num_threads(), threading.Event()

    def run(self) -> None:
        cores, is_polite = os.sched_getaffinity(0), False
        readings = deque([(time.monotonic(), _others_seconds(cores))], maxlen=_POLLS_AVERAGED)
        with ExitStack() as politeness:
            while not self._ending.wait(_POLL_SECONDS):
                (then, earlier), now, used = readings[0], time.monotonic(), _others_seconds(cores)
                readings.append((now, used))
                is_busy = (used - earlier) / (now - then) > max(0, len(cores) - self.threads) + _NOTABLE_CORES
                if is_busy and not is_polite:
                    politeness.enter_context(_sleeping_teams(ceil(len(cores) / (self.threads - 1))))
                elif not is_busy:
                    politeness.close()
                is_polite = is_busy

    def end(self) -> None:
        self._ending.set()
        self.join()


@cache
def _watcher() -> _Watcher:
    (watcher := _Watcher()).start()
    atexit.register(watcher.end)  # Python aborts if it ends while a thread is inside PyTorch
    return watcher


def _others_seconds(cores: set[int]) -> float:
    """Return the time that other processes have spent on these cores, from an arbitrary start."""
    names = {f"cpu{core}" for core in cores}
    rows = (line.split(maxsplit=4) for line in _CORE_TIMES.read_text().splitlines())
    ticks = sum(int(count) for row in rows if row[0] in names for count in row[1:4])  # user, nice and system
    return ticks / os.sysconf("SC_CLK_TCK") - time.process_time()


@contextmanager
def _sleeping_teams(count: int) -> Iterator[None]:
    """Hold idle teams of OpenMP threads. Each thread that has shared out work keeps a team until it ends."""
    released = threading.Event()

    def hold_team() -> None:
        torch.ones(_SHARED_ELEMENTS, device="cpu")
        released.wait()

    holders = [threading.Thread(target=hold_team, name="intempo-idle", daemon=True) for _ in range(count)]
    for holder in holders:
        holder.start()
    try:
        yield
    finally:
        released.set()
        for holder in holders:
            holder.join()

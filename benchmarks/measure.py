"""Run a command as a user would, and measure it."""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psutil

INTEMPO = str(Path(sys.executable).with_name("intempo"))


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float  # of the largest single process
    total_megabytes: float  # of all together
    output: str
    cpu_seconds: float  # of all its processes


def measure(*command: object, cores: int | None = None) -> Measurement:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    started, peak, total, own = time.perf_counter(), 0, 0, psutil.Process().memory_info().rss
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(
            list(map(str, command)), stdout=output, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
        )
        for tick in count():
            has_ended, status, usage = os.wait4(process.pid, os.WNOHANG)
            if has_ended:
                break
            if not tick % 50:
                with suppress(psutil.NoSuchProcess):
                    sizes = [each.memory_info().rss for each in (process, *process.children(recursive=True))]
                    peak, total = max(peak, *sizes), max(total, sum(sizes))
            time.sleep(0.01)
        if status:
            raise SystemExit(f"{command} failed")
        seconds = time.perf_counter() - started
        if usage.ru_maxrss * 1024 > own:  # the exact peak, but a child starts from the size of its parent
            peak = usage.ru_maxrss * 1024
        output.seek(0)
        return Measurement(seconds, peak / 1e6, max(peak, total) / 1e6, output.read(), usage.ru_utime + usage.ru_stime)


def cpu_seconds() -> float:
    """Return the CPU time of this process and of those that it has waited for."""
    return sum(os.times()[:4])


def seconds_of(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started

"""Work for training processes, in a module that they can import quickly."""

import os
import signal
import time

from torch import distributed

from intempo.data_contracts.errors import DivergedError


def count_then_diverge(progress):
    with progress("count", 5, "step") as advance:
        advance(distributed.get_rank() + 1)
    distributed.barrier()
    if distributed.get_rank():
        time.sleep(0.5)
        raise DivergedError("the second one diverged")
    distributed.barrier()


def crash(progress):
    if distributed.get_rank():
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(600)


def idle(progress):
    os.write(1, f"{os.getpid()}\n".encode())
    time.sleep(600)

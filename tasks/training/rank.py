"""The program that each training process runs. It gets its work from its parent, and reports back, over a socket."""

import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any

import torch
from torch import distributed

SOCKET_NAME = "socket"
# The other ranks wait while the first validates, saves and uploads. NCCL's default allows ten minutes.
_TIMEOUT = timedelta(hours=12)


def join_group(device: str, index: int, **rendezvous: Any) -> None:
    """Make `index` this process's GPU, and wait for the other ranks."""
    if device == "cuda":
        torch.cuda.set_device(index % torch.cuda.device_count())
    if rendezvous.get("world_size") == 1:
        return
    if not distributed.is_initialized():
        distributed.init_process_group("nccl" if device == "cuda" else "gloo", timeout=_TIMEOUT, **rendezvous)
    distributed.barrier(device_ids=[torch.cuda.current_device()] if device == "cuda" else None)


def _main(scratch: Path, device: str, count: int, rank: int, index: int) -> None:
    parent = Client(str(scratch / SOCKET_NAME))
    train = parent.recv()

    def exit_with_parent() -> None:
        parent.poll(None)  # nothing more is sent, so this returns when the parent has gone
        os._exit(1)

    def send(kind: str, value: object) -> None:
        with suppress(OSError):  # the parent has gone, and this process is about to
            parent.send((rank, kind, value))

    @contextmanager
    def progress(stage: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
        send("begin", (stage, total, unit))
        yield partial(send, "advance")
        send("end", None)

    (watcher := threading.Thread(target=exit_with_parent, daemon=True)).start()
    try:
        join_group(device, index, init_method=(scratch / "rendezvous").as_uri(), rank=rank, world_size=count)
        send("result", train(progress))
    except Exception as error:
        error.add_note(f"In training process {rank + 1}:\n{traceback.format_exc()}")
        send("error", error)
    watcher.join()  # the parent stops all the ranks together; one that left early would break the others' connections


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))

"""Run training in one process for each device. PyTorch calls each such process a rank."""

import logging
import os
import socket
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from multiprocessing.connection import Connection, wait
from tempfile import TemporaryDirectory
from typing import Any, cast

import loky
import torch
from accelerate.utils import check_cuda_p2p_ib_support
from torch import distributed

from intempo.data_contracts.errors import InputError, IntempoError
from intempo.data_contracts.settings.training import LoopSettings
from intempo.model.devices import pick_device
from intempo.tasks.runtime.progress import Progress, no_progress, terminal_progress
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.training import rank as rank_program
from intempo.tasks.training.gpus import reserved_gpus

type Train[R] = Callable[[Progress], R | None]


def in_processes[R](train: Train[R], settings: LoopSettings, runner: Runner) -> R:
    """Call `train` in every rank, and return the first rank's result. An error in any rank is raised here."""
    device = pick_device(settings.device).type
    if "RANK" in os.environ:
        return _under_launcher(train, device, runner)
    most = {"cuda": torch.cuda.device_count(), "mps": 1, "cpu": loky.cpu_count()}[device]
    count = settings.processes or (most if device == "cuda" else 1)
    if count > max(most, 2 * (device == "cpu")):
        raise InputError(f"{count} processes are too many: this machine has room for {most} on {device}")
    if device == "cuda":
        # Even one GPU gets a process of its own, whose exit frees all the memory before the lock is released.
        with reserved_gpus(count, range(most), runner.note) as gpus:
            return _launch(train, device, gpus, runner.progress)
    return cast(R, train(runner.progress)) if count == 1 else _launch(train, device, [0] * count, runner.progress)


def _under_launcher[R](train: Train[R], device: str, runner: Runner) -> R:
    """Train as one of the ranks that torchrun or Accelerate started."""
    local_rank, local_count = int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    gpus = range(min(local_count, torch.cuda.device_count()) if device == "cuda" and not local_rank else 0)
    with reserved_gpus(len(gpus), gpus, runner.note):  # the first rank on each machine reserves for all of them
        rank_program.join_group(device, local_rank)
        shared = [train(_progress_of(distributed.get_rank(), distributed.get_world_size(), runner.progress))]
        distributed.broadcast_object_list(shared)
    return cast(R, shared[0])


def _progress_of(rank: int, count: int, progress: Progress) -> Progress:
    """Name each rank's stages after it. A terminal shows only the first rank's."""
    if progress is terminal_progress or count == 1:
        return no_progress if rank else progress
    return lambda stage, total, unit: progress(f"{stage}, process {rank + 1} of {count}", total, unit)


def _launch[R](train: Train[R], device: str, indices: list[int], progress: Progress) -> R:
    from torch.distributed.elastic.multiprocessing import DefaultLogsSpecs, start_processes

    logging.getLogger("torch.distributed.elastic.multiprocessing").setLevel(logging.CRITICAL)  # we report failures
    count, loopback = len(indices), "lo0" if sys.platform == "darwin" else "lo"
    # The ranks meet through a file and talk on loopback. torchrun would listen on every interface.
    shared = {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback, "PYTHONPATH": os.pathsep.join(sys.path)}
    shared["OMP_NUM_THREADS"] = str(max(1, loky.cpu_count() // count))
    if device == "cuda" and not check_cuda_p2p_ib_support():
        shared |= {"NCCL_P2P_DISABLE": "1", "NCCL_IB_DISABLE": "1"}
    with TemporaryDirectory() as scratch, socket.socket(socket.AF_UNIX) as server, ExitStack() as running:
        server.bind(f"{scratch}/{rank_program.SOCKET_NAME}")
        server.listen()
        # Running a module spares the user's script a `__main__` guard.
        command = ("-P", "-m", rank_program.__name__, scratch, device, count)
        arguments = {rank: (*command, rank, index) for rank, index in enumerate(indices)}
        environments = {rank: dict(shared) for rank in arguments}
        with ThreadPoolExecutor(1) as thread:  # on the main thread it would replace the caller's signal handlers
            options = (sys.executable, arguments, environments, DefaultLogsSpecs(scratch))
            ranks = thread.submit(start_processes, "train", *options).result()
        running.callback(ranks.close)
        return cast(R, _serve(train, ranks, server, progress, running))


def _serve(train: Train[Any], ranks: Any, server: socket.socket, progress: Progress, running: ExitStack) -> Any:
    """Send `train` to each rank that connects, and act on their messages until all have a result."""
    sources: list[Any] = [server]
    results: dict[int, Any] = {}
    bars, advances = {}, {}
    while len(results) < ranks.nprocs:
        ready: list[Any] = wait(sources, timeout=0.2)
        if (ended := ranks.wait(0)) and ended.is_failed():
            raise IntempoError("a training process crashed; if memory ran out, lower batch_size or processes")
        for source in ready:
            if source is server:
                sources.append(running.enter_context(Connection(server.accept()[0].detach())))
                sources[-1].send(train)
                continue
            try:
                rank, kind, value = source.recv()
            except (EOFError, OSError):
                sources.remove(source)
                continue
            match kind:
                case "begin":
                    bars[rank] = running.enter_context(ExitStack())
                    advances[rank] = bars[rank].enter_context(_progress_of(rank, ranks.nprocs, progress)(*value))
                case "advance":
                    advances[rank](value)
                case "end":
                    bars[rank].close()
                case "result":
                    results[rank] = value
                case "error":
                    raise value
    return results[0]

"""Reserve GPUs, so that two trainings on one machine never use the same one."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import torch
from filelock import FileLock, Timeout

# Not the cache or TMPDIR, which differ from one user or job to the next.
LOCK_FOLDER = Path("/tmp")
_RETRY_SECONDS = 1


@contextmanager
def reserved_gpus(count: int, among: Sequence[int], note: Callable[[str], object]) -> Iterator[list[int]]:
    """Wait until `count` of the CUDA devices `among` are free, and yield their indices."""
    # A GPU's index depends on CUDA_VISIBLE_DEVICES, and its UUID does not.
    paths = {i: LOCK_FOLDER / f"intempo-gpu-{torch.cuda.get_device_properties(i).uuid}.lock" for i in among}
    has_waited = False
    while True:
        with ExitStack() as locks:  # a run that waits holds none, so two cannot block each other
            taken: list[int] = []
            for index, path in paths.items():
                with suppress(Timeout):
                    if len(taken) < count:
                        locks.enter_context(FileLock(path, timeout=0, mode=0o666))
                        taken.append(index)
            if len(taken) == count:
                yield taken
                return
        if not has_waited:
            note(f"Waiting for another training to finish: this one needs {count} of the GPUs, with {len(taken)} free.")
        has_waited = True
        time.sleep(_RETRY_SECONDS)

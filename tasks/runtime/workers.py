"""Worker processes that fail alone: a native library that crashes or hangs takes only its own job with it."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import loky
from threadpoolctl import threadpool_limits

from intempo.data_contracts.errors import IntempoError
from intempo.tasks.runtime import watchdog

# By default loky takes 300 MB of growth for a leak, and loading the extractors comes close to that.
_ENVIRONMENT = {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}
_ENVIRONMENT |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Otherwise glibc gives each clip's arrays back to the system, and faults them in again for the next.
_ENVIRONMENT |= {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}


class WorkerLostError(IntempoError):
    """A job's worker process died. The `reason` is that it crashed, or hung."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"a worker {self.reason}; if memory ran out, run again with fewer workers"

    def rejection(self, name: str) -> dict[str, str]:
        return {"reason": self.reason, "detail": f"a worker {self.reason} on {name}, twice"}


class Workers:
    """Worker processes, each in a pool of its own, as a pool that loses a process fails every job in it."""

    def __init__(self) -> None:
        self._idle: list[Any] = []
        self._all: set[Any] = set()
        self._lock = threading.Lock()
        self._stopped = False

    def run[R](self, call: Callable[[], R], folder: str | None = None) -> R:
        """Run a call in an idle worker, with relative paths starting at `folder`. Many threads may do so at once."""
        with self._lock:
            if self._stopped:
                raise IntempoError("the run was stopped")
            # Unlike the standard pool, loky needs no `if __name__ == "__main__"` in the user's script.
            worker = self._idle.pop() if self._idle else _new_worker()
            self._all.add(worker)
        try:
            return worker.submit(_watched, call, folder).result()
        except loky.BrokenProcessPool as error:
            self._all.discard(worker)
            raise WorkerLostError("hung" if "SIGALRM" in str(error) else "crashed") from None
        finally:
            if worker in self._all:
                self._idle.append(worker)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        for worker in list(self._all):
            worker.shutdown(kill_workers=True)


def _new_worker() -> Any:
    return loky.ProcessPoolExecutor(1, initializer=_prepare, initargs=(os.getpid(),), env=_ENVIRONMENT)


def _watched[R](call: Callable[[], R], folder: str | None) -> R:
    with suppress(FileNotFoundError):  # another machine need not have it
        os.chdir(folder or ".")
    with watchdog.watching():
        return call()


def _prepare(parent: int) -> None:
    """Give a worker one thread, leave Ctrl-C to the parent, and exit when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()

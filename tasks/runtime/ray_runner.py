"""Run jobs on a Ray cluster that is already running."""

import logging
import os
import socket
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from intempo.data_contracts.errors import InputError, IntempoError
from intempo.tasks.runtime.runner import Job, Pending, R, Runner, terminal_progress
from intempo.tasks.runtime.workers import Loss, Workers


class Cluster:
    """A connection to a Ray cluster. Closing it leaves alone a connection that the caller had already made."""

    def __init__(self, address: str) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError:
            raise InputError("INTEMPO_RAY is set, which needs intempo's [ray] extra") from None
        self._is_ours = not ray.is_initialized()
        if self._is_ours:
            try:
                if address != "auto":  # Ray itself would keep trying for minutes
                    parts = urlsplit(address if "://" in address else f"//{address}")
                    socket.create_connection((parts.hostname, parts.port or 0), timeout=10).close()
                ray.init(address, namespace="prefect", log_to_driver=False, logging_level=logging.ERROR)
            except ray.exceptions.AuthenticationError:
                raise InputError(
                    f"the Ray cluster at {address!r} needs RAY_AUTH_MODE and RAY_AUTH_TOKEN set as they are on its head"
                ) from None
            except (OSError, ValueError):
                raise InputError(
                    f"no Ray cluster answers at {address!r}; INTEMPO_RAY takes HOST:PORT or auto"
                ) from None
        self.cores = max(1, int(ray.cluster_resources().get("CPU", 1)))

    def close(self) -> None:
        import ray

        if self._is_ours:
            ray.shutdown()


class RayResult:
    def __init__(self, future: Any) -> None:
        self._future = future

    def add_done_callback(self, fn: Callable[[Any], Any], /) -> None:
        self._future.add_done_callback(fn)

    def result(self) -> Any:
        from ray.exceptions import RayError, RayTaskError

        try:
            return self._future.result()
        except RayTaskError as error:
            raise error.cause from None
        except RayError as error:  # Ray has already retried it on other nodes
            raise IntempoError(f"the Ray cluster lost a job ({type(error).__name__}); run again to go on") from None


def on_node(call: Callable[[], R], folder: str) -> R | Loss:
    return _node_workers().run(call, folder)


@cache
def _node_workers() -> Workers:
    return Workers()


class RayRunner(Runner):
    """Runs jobs on Ray without Prefect, whose server the other machines could not reach on this one's loopback."""

    def __init__(self, address: str, workers: int | None = None) -> None:
        super().__init__(workers, terminal_progress)
        self._address, self._asked = address, workers

    def __enter__(self) -> Self:
        self._cluster = Cluster(self._address)
        self.workers = self._asked or self._cluster.cores
        return self

    def __exit__(self, *exception: Any) -> None:
        self._cluster.close()

    def _submit(self, stage: str, job: Job[R]) -> Pending[R]:
        return RayResult(_remote().options(name=stage).remote(job.call, str(Path.cwd())).future())


@cache
def _remote() -> Any:
    import ray

    return ray.remote(on_node)

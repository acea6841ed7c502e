"""Run jobs on a Ray cluster that is already up."""

import logging
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from intempo.data_contracts.errors import InputError, IntempoError
from intempo.tasks.runtime.runner import Job, Runner, tried_twice
from intempo.tasks.runtime.workers import Workers


def ray_address() -> str | None:
    return os.environ.get("INTEMPO_RAY") or None


@contextmanager
def connected(address: str) -> Iterator[int]:
    """Yield the cluster's number of cores. A connection that the caller had made stays open."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise InputError("INTEMPO_RAY is set, which needs intempo's [ray] extra") from None
    if is_ours := not ray.is_initialized():
        try:
            if address != "auto":  # Ray itself would keep trying for minutes
                parts = urlsplit(address if "://" in address else f"//{address}")
                socket.create_connection((parts.hostname, parts.port or 0), timeout=10).close()
            ray.init(address, namespace="prefect", log_to_driver=False, logging_level=logging.ERROR)
        except ray.exceptions.AuthenticationError:
            raise InputError(
                f"the Ray cluster at {address!r} needs its head's RAY_AUTH_MODE and RAY_AUTH_TOKEN"
            ) from None
        except (OSError, ValueError):
            raise InputError(f"no Ray cluster answers at {address!r}; INTEMPO_RAY takes HOST:PORT or auto") from None
    try:
        yield max(1, int(ray.cluster_resources().get("CPU", 1)))
    finally:
        if is_ours:
            ray.shutdown()


def ray_result(future: Any) -> Any:
    from ray.exceptions import RayError, RayTaskError

    try:
        return future.result()
    except RayTaskError as error:
        raise error.cause from None
    except RayError as error:  # Ray has already retried it on other nodes
        raise IntempoError(f"the Ray cluster lost a job ({type(error).__name__}); run again to go on") from None


def on_node[R](call: Callable[[], R], folder: str) -> R:
    return _node_workers().run(call, folder)


class RayRunner(Runner):
    """Runs jobs on Ray with no Prefect server, which other machines could not reach on this machine's loopback."""

    def __enter__(self) -> Self:
        super().__enter__()
        cores = self._held.enter_context(connected(ray_address() or "auto"))
        self.workers = self._asked_workers or cores
        return self

    def _submit(self, job: Job) -> Any:
        return _remote().options(name=job.stage).remote(job.call, str(Path.cwd())).future()

    def _result(self, pending: Any) -> Any:
        return ray_result(pending)


@cache
def _node_workers() -> Workers:
    return Workers()


def _twice_on_node[R](call: Callable[[], R], folder: str) -> R:
    return tried_twice(_node_workers(), call, print, folder)


@cache
def _remote() -> Any:
    import ray

    return ray.remote(_twice_on_node)

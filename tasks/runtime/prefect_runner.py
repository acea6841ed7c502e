"""Stages as named Prefect tasks, with their progress and summaries on the dashboard."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, Self, cast
from uuid import UUID

from prefect import Task, flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import ThreadPoolTaskRunner

from intempo.tasks.runtime.ray_runner import Cluster, RayResult, on_node
from intempo.tasks.runtime.runner import Job, Pending, R, Runner, ray_address
from intempo.tasks.runtime.workers import Workers

_PROGRESS_SECONDS = 2


# Stages cache in the output folder, by content, so Prefect need not hash or store anything.
@task(cache_policy=NO_CACHE, persist_result=False)
def stage_task(call: Callable[[], Any]) -> Any:
    result = call()
    if summary := getattr(result, "summary", None):
        get_run_logger().info(summary)
    return result


# Prefect pickles a flow and its parameters for the workers, and the call holds the workers' own pool.
_subflow_call: ContextVar[Callable[[], Any]] = ContextVar("subflow_call")


def _subflow() -> Any:
    return _subflow_call.get()()


def _named(stage: str, label: str | None) -> Task[Any, Any]:
    name = (label or stage).replace("{", "{{").replace("}", "}}")  # Prefect formats run names
    return stage_task.with_options(name=stage, task_run_name=name)


@contextmanager
def _dashboard_progress(stage: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    artifact = cast(UUID, create_progress_artifact(0.0, description=f"{stage}: {total} {unit}s"))
    done, shown_at = 0, time.monotonic()

    def advance(weight: int) -> None:
        nonlocal done, shown_at
        done += weight
        if done >= total or time.monotonic() - shown_at > _PROGRESS_SECONDS:
            shown_at = time.monotonic()
            update_progress_artifact(artifact, 100 * done / total)

    yield advance


class PrefectRunner(Runner):
    """For use inside a Prefect flow."""

    def __init__(self, workers: int | None = None) -> None:
        super().__init__(workers, _dashboard_progress)
        self._asked, self._address = workers, ray_address()

    def __enter__(self) -> Self:
        self._held, self._processes = ExitStack(), Workers()
        self._pool: Any
        if self._address:
            cluster = Cluster(self._address)
            self._held.callback(cluster.close)
            from prefect_ray import RayTaskRunner

            self.workers = self._asked or cluster.cores
            self._pool = self._held.enter_context(RayTaskRunner(self._address))
        else:
            self._pool = self._held.enter_context(ThreadPoolTaskRunner(self.workers))
        self._held.callback(self._processes.stop)
        return self

    def __exit__(self, *exception: Any) -> None:
        self._held.close()

    def run(self, stage: str, call: Callable[[], R], label: str | None = None) -> R:
        return _named(stage, label)(call)

    def _submit(self, stage: str, job: Job[R]) -> Pending[R]:
        call = partial(on_node if self._address else self._processes.run, job.call, str(Path.cwd()))
        future = self._pool.submit(_named(stage, job.label), {"call": call})
        return RayResult(future) if self._address else future

    def subflow(self, name: str, call: Callable[[], R]) -> R:
        _subflow_call.set(call)
        return flow(name=name, persist_result=False)(_subflow)()

    def note(self, message: str) -> None:
        get_run_logger().info(message)

    def artifact(self, key: str, markdown: str) -> None:
        create_markdown_artifact(markdown, key=key)

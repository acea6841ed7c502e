"""Run jobs as Prefect tasks, joined by edges, with their progress and summaries on the dashboard."""

import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from pprint import pformat
from typing import Any, Self, cast
from uuid import UUID

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import StateDetails
from prefect.deployments import run_deployment
from prefect.runtime import deployment
from prefect.states import Completed, State
from prefect.task_runners import ThreadPoolTaskRunner
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from intempo.data_contracts.errors import DivergedError, IntempoError
from intempo.data_contracts.settings.base import Parameters
from intempo.tasks.runtime.ray_runner import connected, on_node, ray_address, ray_result
from intempo.tasks.runtime.runner import Job, Runner
from intempo.tasks.runtime.workers import WorkerLostError

_PROGRESS_SECONDS = 2


class _Boxed:
    """Hides a result from Prefect, which tracks lists and dicts by address and draws false edges when one is reused."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _lost_its_worker(_task: Any, _run: Any, state: State) -> bool:
    return isinstance(state.result(raise_on_failure=False), WorkerLostError)


# Stages cache in the output folder, by content, so Prefect need not hash or store anything.
@task(cache_policy=NO_CACHE, persist_result=False, retries=1, retry_condition_fn=_lost_its_worker)
def stage_task(call: Callable[[], Any]) -> _Boxed:
    result = call()
    if summary := getattr(result, "summary", None):
        get_run_logger().info(summary)
    return _Boxed(result)


# Prefect pickles a flow and its parameters, and the call holds the workers' own pool.
_subflow_call: ContextVar[Callable[[], Any]] = ContextVar("subflow_call")


def _subflow() -> _Boxed:
    return _Boxed(_subflow_call.get()())


def run_name(*words: str) -> str:
    """Join words into a run's name. Paths under the current folder become relative, so that the name stays short."""
    return re.sub(rf"(?<!\S){re.escape(f'{Path.cwd()}/')}", "", " ".join(words)).strip()


@contextmanager
def _dashboard_progress(stage: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    artifact = cast(UUID, create_progress_artifact(0.0, description=f"{stage}: {total:,} {unit}{'s' * (total != 1)}"))
    done, shown_at = 0, time.monotonic()

    def advance(weight: int) -> None:
        nonlocal done, shown_at
        done += weight
        if done >= total or time.monotonic() - shown_at > _PROGRESS_SECONDS:
            shown_at = time.monotonic()
            update_progress_artifact(artifact, 100 * done / total)

    yield advance


class PrefectRunner(Runner):
    """The runner of a Prefect flow. Its tasks run in local workers, or on Ray."""

    def __init__(self, workers: int | None = None) -> None:
        super().__init__(workers, _dashboard_progress)
        self._address = ray_address()

    def __enter__(self) -> Self:
        super().__enter__()
        pool: Any = ThreadPoolTaskRunner(self.workers)
        if self._address:
            cores = self._held.enter_context(connected(self._address))
            from prefect_ray import RayTaskRunner

            self.workers, pool = self._asked_workers or cores, RayTaskRunner(self._address)
        self._pool = self._held.enter_context(pool)
        self._held.callback(self._processes.stop)  # before the pool waits for its tasks
        return self

    def logged[R](self, flow_function: Callable[[Runner, Any], R], parameters: Parameters) -> R:
        """Run a flow, and end its log with its result."""
        result = flow_function(self, parameters)
        self.note(_described(result))
        return result

    def subflow[R](self, name: str, flow_function: Callable[[Runner, Any], R], parameters: Parameters) -> R:
        after, self._last_step = self._last_step, []
        _subflow_call.set(partial(self.logged, flow_function, parameters))
        child = flow(name=name, flow_run_name=lambda: run_name(parameters.subject), persist_result=False)(_subflow)
        state = child(wait_for=after, return_state=True)
        # The dashboard's graph knows a subflow by its own id, and not by that of the task that stands for it.
        self._last_step = [_completed(state.state_details.flow_run_id)]
        return cast(R, state.result().value)

    def hand_over(self, name: str, flow_function: Callable[[Runner, Any], object], parameters: Parameters) -> None:
        if not deployment.id:
            self.subflow(name, flow_function, parameters)
            return
        job = Job("hand over", f"to {name}", partial(_run_deployment, name, parameters), stays_here=True)
        pending = self._start(job, self._last_step)
        self._last_step = [self._mark(pending)]  # even if it failed, as a flow may go on to refuse its model
        self._result(pending)

    def note(self, message: str) -> None:
        get_run_logger().info(message)

    def artifact(self, key: str, markdown: str) -> None:
        create_markdown_artifact(markdown, key=key)

    def _start(self, job: Job, after: list[Any]) -> Any:
        template = run_name(job.stage, job.subject).replace("{", "{{").replace("}", "}}")  # Prefect formats it
        named = stage_task.with_options(name=job.stage, task_run_name=template)
        if job.stays_here:
            future: Future[State] = Future()
            future.set_result(named(job.call, wait_for=after, return_state=True))
            return future
        call = partial(on_node if self._address else self._processes.run, job.call, str(Path.cwd()))
        return self._pool.submit(named, {"call": call}, wait_for=after)

    def _result(self, pending: Any) -> Any:
        if isinstance(pending, Future):
            return pending.result().result().value
        return (ray_result(pending) if self._address else pending.result()).value

    def _mark(self, pending: Any) -> State:
        return _completed(
            pending.result().state_details.task_run_id if isinstance(pending, Future) else pending.task_run_id
        )


def _described(result: Any) -> str:
    """Return a flow's result in its own words if it has any, or else its outermost values."""
    if not isinstance(result, BaseModel) and type(result).__str__ is not object.__str__:
        return str(result)
    if isinstance(result, dict) and "summary" in result:
        return str(result["summary"])
    values = pformat(to_jsonable_python(result, fallback=str), depth=2, width=120, compact=True, sort_dicts=False)
    return getattr(result, "markdown", f"Result: {values}")


def _completed(run_id: UUID | None) -> State:
    """Return a state that makes an edge from a finished run, without carrying its result along."""
    return Completed(data=True, state_details=StateDetails(task_run_id=run_id))  # Prefect refuses one with no data


def _run_deployment(name: str, parameters: Parameters) -> None:
    # Every field is sent, or the run would take the rest from parameters that a user has saved on the deployment.
    values = dict.fromkeys(type(parameters).model_fields) | parameters.given()
    run: Any = run_deployment(f"{name}/default", parameters=values, poll_interval=1)
    if not run.state.is_completed():
        cause = run.state.message or run.state.name
        if DivergedError.__name__ in cause:
            raise DivergedError(cause.partition(f"{DivergedError.__name__}: ")[2])
        raise IntempoError(f"{name} did not finish: {cause}")

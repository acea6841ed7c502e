"""Run a flow's stages as a graph of jobs. The stages themselves know nothing of where they run."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple, Self

import loky
from tqdm import tqdm

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.base import Parameters
from intempo.tasks.runtime.progress import Progress, terminal_progress
from intempo.tasks.runtime.workers import WorkerLostError, Workers


class Job(NamedTuple):
    """One stage's work on one subject, such as a batch of files or a shard."""

    stage: str
    subject: str
    call: Callable[[], Any]  # must pickle, unless it `stays_here`
    weight: int = 1  # its share of the progress, if no job follows it
    then: "Callable[[Any], Iterable[Job]] | None" = None  # gives the jobs that take its result
    if_lost: "Callable[[WorkerLostError], Sequence[Job]] | None" = None  # gives those to run in its place
    stays_here: bool = False  # in the flow's own process


class Runner:
    """Runs jobs in worker processes of this machine. Each step of a flow depends on the step before it."""

    def __init__(self, workers: int | None = None, progress: Progress = terminal_progress) -> None:
        if workers is not None and workers < 1:
            raise InputError(f"workers must be at least 1, not {workers}")
        self.workers: int = workers or loky.cpu_count()
        self.progress, self._asked_workers = progress, workers
        self._last_step: list[Any] = []  # the futures, or what stands for them, of the jobs that ended it

    def __enter__(self) -> Self:
        self._held, self._processes = ExitStack(), Workers()
        self._threads = ThreadPoolExecutor(self.workers)
        self._held.callback(self._threads.shutdown, cancel_futures=True)
        self._held.callback(self._processes.stop)
        return self

    def __exit__(self, *exception: Any) -> None:
        self._held.close()

    def run[R](self, stage: str, subject: object, call: Callable[..., R], *arguments: Any) -> R:
        """Run one step in this process."""
        pending = self._start(Job(stage, str(subject), partial(call, *arguments), stays_here=True), self._last_step)
        result = self._result(pending)
        self._last_step = [self._mark(pending)]
        return result

    def map(self, title: str, jobs: Iterable[Job], total: int, unit: str) -> Iterator[Any]:
        """Run jobs, and those that follow them, and yield the last results as they come. Few jobs exist at a time."""
        if not total:
            return
        finished: SimpleQueue[tuple[Any, Job, list[Any]]] = SimpleQueue()
        first, in_flight, ends = iter(jobs), 0, []
        ready: list[tuple[Job, list[Any]]] = []

        def start(job: Job, after: list[Any]) -> None:
            pending = self._start(job, after)
            pending.add_done_callback(lambda _: finished.put((pending, job, after)))

        with self.progress(title, total, unit) as advance:
            while True:
                while in_flight < 2 * self.workers and (ready or (job := next(first, None))):
                    start(*ready.pop()) if ready else start(job, self._last_step)  # type: ignore[arg-type]
                    in_flight += 1
                if not in_flight:
                    break
                pending, done, after = finished.get()
                in_flight -= 1
                try:
                    result = self._result(pending)
                except WorkerLostError as error:
                    if not done.if_lost:
                        raise
                    ready += [(each, after) for each in done.if_lost(error)]
                    continue
                if done.then:
                    ready += [(each, [self._mark(pending)]) for each in done.then(result)]
                else:
                    ends.append(self._mark(pending))
                    advance(done.weight)
                    yield result
        self._last_step = ends or self._last_step

    def subflow[R](self, name: str, flow: "Callable[[Runner, Any], R]", parameters: Parameters) -> R:
        """Run another flow as a step of this one."""
        return flow(self, parameters)

    def hand_over(self, name: str, flow: "Callable[[Runner, Any], object]", parameters: Parameters) -> None:
        """Run another flow on the work pool of its own deployment, if there is one. It leaves its results in files."""
        self.subflow(name, flow, parameters)

    def note(self, message: str) -> None:
        tqdm.write(message, file=sys.stderr)

    def artifact(self, key: str, markdown: str) -> None:
        """Show a summary on the dashboard, where there is one."""

    def _start(self, job: Job, after: list[Any]) -> Any:
        """Return a future of the job's result. `after` has the marks of the jobs that it depends on."""
        if not job.stays_here:
            return self._submit(job)
        future: Future[Any] = Future()
        future.set_result(job.call())
        return future

    def _submit(self, job: Job) -> Any:
        return self._threads.submit(tried_twice, self._processes, job.call, self.note)

    def _result(self, pending: Any) -> Any:
        return pending.result()

    def _mark(self, pending: Any) -> Any:
        """Return what later jobs name a finished one by, to depend on it."""


def tried_twice[R](
    workers: Workers, call: Callable[[], R], note: Callable[[str], None], folder: str | None = None
) -> R:
    try:
        return workers.run(call, folder)
    except WorkerLostError as error:
        note(f"A worker {error.reason}, so its job is run again.")
    return workers.run(call, folder)


def file_job[T](
    stage: str,
    work: Callable[[list[T]], Any],
    items: list[T],
    name: Callable[[T], str],
    reject: Callable[[T, WorkerLostError], object],
    weight: Callable[[T], int] = lambda _: 1,
    then: Callable[[Any], Iterable[Job]] | None = None,
) -> Job:
    """Return a job for a batch of files. If it keeps losing its worker, only the file to blame is rejected."""

    def if_lost(error: WorkerLostError) -> list[Job]:
        if len(items) > 1:
            return [file_job(stage, work, [item], name, reject, weight, then) for item in items]
        reject(items[0], error)
        return []

    subject = name(items[0]) + (f" and {len(items) - 1} more" if len(items) > 1 else "")
    return Job(stage, subject, partial(work, items), sum(map(weight, items)), then, if_lost)


def batches[T](items: list[T], weight: Callable[[T], int], workers: int, most: int, least: int = 1) -> list[list[T]]:
    """Return batches of about `most` weight, which shrink towards the end so that the workers finish together."""
    remaining = sum(map(weight, items))
    result: list[list[T]] = []
    room = 0.0
    for item in items:
        if room <= 0:
            result.append([])
            room = min(most, max(least, remaining / (2 * workers)))
        result[-1].append(item)
        room -= weight(item)
        remaining -= weight(item)
    return result

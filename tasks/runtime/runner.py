"""Where a flow's stages run. The stages themselves know nothing of it."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import loky
from tqdm import tqdm

from intempo.data_contracts.errors import InputError, IntempoError
from intempo.tasks.runtime.workers import Loss, Workers

T = TypeVar("T")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
# Given a stage, its total and their unit, it yields the function to call with each amount done.
Progress = Callable[[str, int, str], AbstractContextManager[Callable[[int], object]]]


class Job(NamedTuple, Generic[R]):
    label: str
    call: Callable[[], R]  # must pickle
    weight: int = 1  # its share of the stage's progress
    if_lost: Callable[[Loss], "list[Job[R]] | R"] | None = None  # by default it is run once more


class Pending(Protocol[R_co]):
    def add_done_callback(self, fn: Callable[[Any], Any], /) -> None: ...
    def result(self) -> R_co | Loss: ...


@contextmanager
def terminal_progress(stage: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    interval = 0.1 if sys.stderr.isatty() else 10
    with tqdm(desc=stage, total=total, unit=unit, mininterval=interval, smoothing=0.02) as bar:
        yield bar.update


@contextmanager
def no_progress(stage: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    yield lambda _: None


def counting_to(advance: Callable[[int], object]) -> Callable[[float], None]:
    """For work that knows how far it is, and not how much it has just done."""
    shown = 0

    def reach(done: float) -> None:
        nonlocal shown
        if int(done) > shown:
            advance(int(done) - shown)
            shown = int(done)

    return reach


class Runner(ABC):
    def __init__(self, workers: int | None, progress: Progress) -> None:
        self.progress = progress
        if workers is not None and workers < 1:
            raise InputError(f"workers must be at least 1, not {workers}")
        self.workers: int = workers or loky.cpu_count()

    def run(self, stage: str, call: Callable[[], R], label: str | None = None) -> R:
        """Run one step in this process."""
        return call()

    def map(self, stage: str, jobs: Iterable[Job[R]], total: int, unit: str | None) -> Iterator[R]:
        """Run jobs on the workers and yield results as they finish. Only a few jobs exist at a time.

        With no `unit`, no progress is shown.
        """
        if not total:
            return
        finished: SimpleQueue[tuple[Pending[R], Job[R]]] = SimpleQueue()
        waiting, in_flight = iter(jobs), 0
        again: list[Job[R]] = []

        def start(job: Job[R]) -> None:
            pending = self._submit(stage, job)
            pending.add_done_callback(lambda _: finished.put((pending, job)))

        with (self.progress if unit else no_progress)(stage, total, unit or "") as advance:
            while True:
                while in_flight < 2 * self.workers and (job := again.pop() if again else next(waiting, None)):
                    start(job)
                    in_flight += 1
                if not in_flight:
                    return
                pending, job = finished.get()
                in_flight -= 1
                result = pending.result()
                if isinstance(result, Loss):
                    self.note(f"A worker {result.reason} during '{job.label}'.")
                    outcome = (
                        job.if_lost(result) if job.if_lost else [job._replace(if_lost=partial(give_up, job.label))]
                    )
                    if isinstance(outcome, list):
                        again += outcome
                        continue
                    result = outcome
                advance(job.weight)
                yield result

    def map_files(
        self,
        stage: str,
        work: Callable[[list[T]], R],
        groups: list[list[T]],
        reject: Callable[[T, Loss], R],
        unit: str = "file",
        weight: Callable[[T], int] = lambda _: 1,
    ) -> Iterator[R]:
        """A group that loses its worker is run again a file at a time, and only a file that does so again is lost."""

        def job_of(label: str, items: list[T], if_lost: Callable[[Loss], list[Job[R]] | R]) -> Job[R]:
            return Job(label, partial(work, items), sum(map(weight, items)), if_lost)

        def singly(label: str, items: list[T], _: Loss) -> list[Job[R]]:
            return [job_of(f"{label}, {n}", [item], partial(reject, item)) for n, item in enumerate(items, 1)]

        labels = (f"{stage} {number} of {len(groups)}" for number in range(1, len(groups) + 1))
        jobs = (job_of(label, each, partial(singly, label, each)) for label, each in zip(labels, groups, strict=True))
        return self.map(stage, jobs, sum(weight(item) for group in groups for item in group), unit)

    @abstractmethod
    def _submit(self, stage: str, job: Job[R]) -> Pending[R]: ...

    def subflow(self, name: str, call: Callable[[], R]) -> R:
        """Run another flow as a step of this one."""
        return call()

    def note(self, message: str) -> None:
        tqdm.write(message, file=sys.stderr)

    def artifact(self, key: str, markdown: str) -> None:  # noqa: B027
        """Show a summary on the dashboard, where there is one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:  # noqa: B027
        pass


class LocalRunner(Runner):
    """Worker processes with no Prefect server behind them, which saves its start-up time."""

    def __init__(self, workers: int | None = None, progress: Progress = terminal_progress) -> None:
        super().__init__(workers, progress)
        self._processes, self._threads = Workers(), ThreadPoolExecutor(self.workers)

    def _submit(self, stage: str, job: Job[R]) -> Pending[R]:
        return self._threads.submit(self._processes.run, job.call)

    def __exit__(self, *exception: Any) -> None:
        self._processes.stop()
        self._threads.shutdown(cancel_futures=True)


def ray_address() -> str | None:
    return os.environ.get("INTEMPO_RAY") or None


def give_up(label: str, loss: Loss) -> Any:
    raise IntempoError(f"a worker {loss.reason} during '{label}'; if memory ran out, run again with fewer workers")


def batches(items: list[R], weight: Callable[[R], int], workers: int, most: int, least: int = 1) -> list[list[R]]:
    """Batches of about `most` weight, shrinking towards the end so that the workers finish together."""
    remaining = sum(map(weight, items))
    result: list[list[R]] = []
    room = 0.0
    for item in items:
        if room <= 0:
            result.append([])
            room = min(most, max(least, remaining / (2 * workers)))
        result[-1].append(item)
        room -= weight(item)
        remaining -= weight(item)
    return result

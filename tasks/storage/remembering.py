"""Study files in the workers, and remember the outcomes from run to run."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

from intempo.tasks.runtime.runner import Runner, batches, file_job
from intempo.tasks.runtime.workers import WorkerLostError
from intempo.tasks.storage.cache import Memo


def remembered[T](
    runner: Runner, memo: Memo, stage: str, files: dict[str, tuple[str, T]], work: Callable[[T], Any], most: int
) -> dict[str, Any]:
    """Return what `work` finds for each file, running it only on those whose key the memo lacks.

    `files` holds each one's key, and what `work` takes, by name. An outcome with a `reason` is a rejection.
    """
    outcomes = {name: memo.get(key) for name, (key, _) in files.items()}
    new = [(name, files[name][1]) for name, outcome in outcomes.items() if outcome is None]

    def reject(file: tuple[str, T], error: WorkerLostError) -> None:
        outcomes[file[0]] = error.rejection(file[0])

    groups = batches(new, lambda _: 1, runner.workers, most, least=max(1, most // 12))
    jobs = (file_job(stage, partial(_each, work), group, itemgetter(0), reject) for group in groups)
    for found in runner.map(stage, jobs, len(new), "file"):
        outcomes |= found
        for name, outcome in found.items():
            memo.put_unless_passing(files[name][0], outcome)
    return outcomes


def _each[T](work: Callable[[T], Any], files: list[tuple[str, T]]) -> dict[str, Any]:
    return {name: work(file) for name, file in files}

"""Long work that runs in the background, tells how far it is, and can be cancelled."""

import secrets
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from intempo.data_contracts.errors import InputError, IntempoError
from intempo.tasks.runtime.runner import Runner

Lane = Literal["model", "sketch", "hearing"]  # each runs one thing at a time, so none waits for another's

_MOST_FINISHED = 50


class CancelledError(Exception):
    """Raised inside work that was cancelled, when it next reports progress."""


@dataclass
class Work:
    title: str
    lane: Lane
    request: object  # work with an equal request is the same work
    do: "Callable[[Work], str]"  # returns the id of the piece that it made or heard
    sketch: Callable[[], bytes] | None = None  # audio to play meanwhile
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    state: Literal["waiting", "running", "done", "failed", "cancelled"] = "waiting"
    stage: str = ""
    share: float | None = None  # of the stage that is done, if it can be counted
    piece: str | None = None
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    asked_at: float = field(default_factory=time.monotonic)

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")

    def cancel(self) -> None:
        if self.is_active:
            self.state = "cancelled"

    def reach(self, stage: str, share: float | None = None) -> None:
        if self.state == "cancelled":
            raise CancelledError
        self.stage, self.share = stage, share

    @contextmanager
    def progress(self, stage: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
        done = 0

        def advance(amount: int) -> None:
            nonlocal done
            done += amount
            self.reach(stage, min(done / max(total, 1), 1))

        advance(0)
        yield advance

    def to_record(self) -> dict[str, Any]:
        shown = {
            name: getattr(self, name) for name in ("id", "title", "lane", "state", "stage", "share", "piece", "error")
        }
        return shown | {"has_sketch": bool(self.sketch), "seconds": int(time.monotonic() - self.asked_at)}


class WatchedRunner(Runner):
    """A runner that reports a flow's steps and notes to its work."""

    def __init__(self, work: Work) -> None:
        super().__init__(progress=work.progress)
        self._work = work

    def run[R](self, stage: str, subject: object, call: Callable[..., R], *arguments: Any) -> R:
        self._work.reach(stage, self._work.share if stage == self._work.stage else None)
        return super().run(stage, subject, call, *arguments)

    def note(self, message: str) -> None:
        self._work.notes.append(message)


class WorkQueue:
    def __init__(self) -> None:
        self._works: dict[str, Work] = {}
        self._lanes: dict[Lane, ThreadPoolExecutor] = {}
        self._lock = threading.Lock()

    def works(self) -> list[Work]:
        return list(self._works.values())

    def __getitem__(self, work_id: str) -> Work:
        if not (work := self._works.get(work_id)):
            raise InputError("that work is no longer running")
        return work

    def submit(self, work: Work) -> Work:
        """Queue the work and return it, or return the same work if that has not finished yet."""
        with self._lock:
            if same := next((each for each in self.works() if each.is_active and each.request == work.request), None):
                return same
            for old in [each for each in self.works() if not each.is_active][:-_MOST_FINISHED]:
                del self._works[old.id]
            self._works[work.id] = work
            self._lanes.setdefault(work.lane, ThreadPoolExecutor(1)).submit(_run, work)
            return work

    def stop(self) -> None:
        for work in self.works():
            work.cancel()


def _run(work: Work) -> None:
    if work.state != "waiting":
        return
    work.state = "running"
    try:
        work.piece, work.state = work.do(work), "done"
    except CancelledError:
        pass
    except (IntempoError, OSError) as error:
        work.error, work.state = str(error), "failed"
    except Exception as error:  # such as a GPU that ran out of memory, after which the studio can go on
        traceback.print_exc()
        work.error, work.state = f"{type(error).__name__}: {error}".splitlines()[0], "failed"

"""How a stage shows how far it is."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from tqdm import tqdm

# Given a stage, its total and their unit, it yields the function to call with each amount done.
Progress = Callable[[str, int, str], AbstractContextManager[Callable[[int], object]]]


@contextmanager
def terminal_progress(stage: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    interval = 0.1 if sys.stderr.isatty() else 10
    with tqdm(desc=stage, total=total, unit=unit, mininterval=interval, smoothing=0.02) as bar:
        yield bar.update


@contextmanager
def no_progress(stage: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    yield lambda _: None


def counting_to(advance: Callable[[int], object]) -> Callable[[float], None]:
    """Return a function that takes how much is done in all, and advances by the difference."""
    shown = 0

    def reach(done: float) -> None:
        nonlocal shown
        if int(done) > shown:
            advance(int(done) - shown)
            shown = int(done)

    return reach

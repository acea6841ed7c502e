"""End a worker that is stuck. The system's own alarm does it, as Python cannot interrupt native code."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

_seconds = 0


@contextmanager
def watching() -> Iterator[None]:
    global _seconds
    _seconds = int(os.environ.get("INTEMPO_HANG_SECONDS") or 300)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    try:
        yield
    finally:
        _seconds = 0
        signal.alarm(0)


def still_working() -> None:
    """Restart the timer that ends a hung worker. Outside a worker, this does nothing."""
    if _seconds:
        signal.alarm(_seconds)

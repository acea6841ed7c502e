"""Errors whose message is meant for the user."""

# Reasons for rejecting a file that may be the machine's fault, so that the next run tries it again.
PASSING_REASONS = ("inaccessible", "crashed", "hung")


class IntempoError(Exception):
    """The run cannot go on. The message is one line that names the cause."""


class DivergedError(IntempoError):
    """The loss stopped being a number."""


class InputError(IntempoError, ValueError):
    """A table, setting, label or path is wrong."""


class DamagedParquetError(InputError):
    """A Parquet file, such as a dataset's shard, is missing or cannot be read."""


class UnusableAudioError(InputError):
    """One audio file cannot be used. A build records it and goes on."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail

"""Save files so that a failure, such as a full disk, leaves the earlier ones usable."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from intempo.data_contracts.errors import IntempoError

PARTIAL_SUFFIX = ".partial"
_STAGING_NAME = f".saving{PARTIAL_SUFFIX}"


@contextmanager
def partial_file(folder: Path) -> Iterator[Path]:
    """Yield a hidden path in `folder`, to write and then `settle`. It is removed on exit."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".{uuid4().hex}{PARTIAL_SUFFIX}"
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def settle(partial: Path, final: Path) -> None:
    with partial.open("rb") as file:
        os.fsync(file.fileno())
    partial.replace(final)


@contextmanager
def saving(path: Path) -> Iterator[None]:
    """Turn a failure to write into a one-line error that names `path`."""
    try:
        yield
    except Exception as error:
        # safetensors and tokenizers pass on the system's errors as text, in exceptions of other types.
        if not isinstance(error, OSError) and "(os error" not in str(error):
            raise
        name = str(path).replace(f"/{_STAGING_NAME}", "")
        reason = getattr(error, "strerror", None) or str(error).rpartition(": ")[2].partition(" (os error")[0]
        raise IntempoError(f"cannot save {name}: {reason}; what was saved before is unchanged") from None


@contextmanager
def staged(folder: Path, last: str) -> Iterator[Path]:
    """Yield an empty folder, whose files move into `folder` once all are written.

    The file named `last` moves last, so a folder that has it is complete.
    """
    staging = folder / _STAGING_NAME
    shutil.rmtree(staging, ignore_errors=True)
    try:
        with saving(folder):
            staging.mkdir(parents=True)
            yield staging
            for path in sorted(filter(Path.is_file, staging.rglob("*")), key=lambda path: path.name == last):
                target = folder / path.relative_to(staging)
                target.parent.mkdir(parents=True, exist_ok=True)
                settle(path, target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)

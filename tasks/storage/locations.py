"""Paths on this machine, and addresses such as s3://bucket/folder."""

import os
import re
from pathlib import Path
from typing import Any, cast

from intempo.data_contracts.errors import InputError

Location = str | os.PathLike[str]
_ADDRESS = re.compile(r"(s3|gs|gcs|az|abfs)://?(.+)")  # a Path has lost one of the slashes


def location(name: Location) -> Path:
    """Return a Path, or for an address an fsspec path, which has the same methods."""
    if not (address := _ADDRESS.fullmatch(str(name))):
        return Path(name).expanduser().absolute() if str(name).startswith("~") else Path(name)
    try:
        from upath import UPath

        # Workers write where we read, so listings cannot be cached.
        options: dict[str, Any] = {"default_block_size": 5 << 20} if address[1] == "s3" else {}
        path = UPath(f"{address[1]}://{address[2].rstrip('/')}", use_listings_cache=False, **options)
        path.fs  # noqa: B018 (imports the store's library)
    except ImportError:
        raise InputError(
            f"{address[1]}:// needs fsspec's library for it; for S3, install intempo's [s3] extra"
        ) from None
    return cast(Path, path)


def optional_location(name: Location | None) -> Path | None:
    return location(name) if name else None


def is_remote(path: Path) -> bool:
    return not isinstance(path, Path)

"""Take the owner's folders out of settings that are to be shared."""

import re
from pathlib import Path
from typing import Any

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def without_local_paths(value: Any) -> Any:
    """Return JSON data with each path or address cut down to its last part. A hub id stays whole."""
    if isinstance(value, dict):
        return {name: without_local_paths(each) for name, each in value.items()}
    if isinstance(value, list):
        return [without_local_paths(each) for each in value]
    if isinstance(value, str) and (not _HUB_ID.fullmatch(value) or Path(value).exists()):
        return value.rstrip("/").rpartition("/")[2]
    return value

"""Load models from a folder or from the hub."""

import pickle
import re
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from intempo.data_contracts.errors import InputError

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_SNAPSHOT = re.compile(r".*/models--([^/]+)/snapshots/([0-9a-f]{40})")
_NOTABLE_BYTES = 10**6


class _NoBar(tqdm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["disable"] = True
        super().__init__(*arguments, **options)


def model_folder(name: str | Path, patterns: list[str], revision: str | None = None) -> Path:
    """Return a model's folder. For a hub id, download only the files that match `patterns`, saying their size."""
    path = Path(name).expanduser()
    if path.is_dir():
        return path
    if not _HUB_ID.fullmatch(str(name)) or path.parent.exists():
        raise InputError(f"there is no model folder {name}")
    from huggingface_hub import snapshot_download
    from huggingface_hub.constants import HF_HUB_CACHE
    from huggingface_hub.errors import HfHubHTTPError

    wanted: dict[str, Any] = {"allow_patterns": patterns, "revision": revision}
    with suppress(OSError, HfHubHTTPError):  # offline, the cache may still have it all
        quietly: dict[str, Any] = {"dry_run": True, "tqdm_class": _NoBar}
        files: Any = snapshot_download(str(name), **quietly, **wanted)
        if (size := sum(file.file_size or 0 for file in files if file.will_download)) >= _NOTABLE_BYTES:
            print(f"Downloading {tqdm.format_sizeof(size, 'B')} of {name} to {HF_HUB_CACHE}.", file=sys.stderr)
    try:
        return Path(snapshot_download(str(name), **wanted))
    except (OSError, HfHubHTTPError) as error:
        raise InputError(f"{name} is not a folder, and the hub did not give it: {_first_line(error)}") from None


def hub_origin(folder: Path) -> tuple[str, str] | None:
    """Return the hub id and commit of a folder in the hub's cache, or None for any other."""
    found = _SNAPSHOT.fullmatch(folder.absolute().as_posix())
    return (found[1].replace("--", "/"), found[2]) if found else None


def load_pretrained(kind: Any, source: str | Path | None, **options: Any) -> Any:
    """Call a transformers or diffusers class's from_pretrained quietly, and report a failure in one line."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return kind.from_pretrained(source, **options)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load {source}: {_first_line(error)}") from None


def read_weights(path: Path) -> dict[str, Any]:
    """Read a PyTorch checkpoint without running any code in it."""
    import numpy as np
    import torch

    if path.is_file() and not zipfile.is_zipfile(path):
        raise InputError(f"{path} is damaged, or in the format from before PyTorch 1.6, which cannot be read safely")
    # Training checkpoints keep plain NumPy arrays beside the weights.
    rebuild_array = np.empty(0).__reduce__()[0]
    arrays: list[Any] = [(rebuild_array, "numpy.core.multiarray._reconstruct"), rebuild_array, np.ndarray, np.dtype]
    arrays += [type(np.dtype(kind)) for kind in (np.int32, np.int64, np.float32, np.float64)]
    try:
        with torch.serialization.safe_globals(arrays):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError:
        raise InputError(f"{path} holds more than weights, so it is not loaded") from None
    except (OSError, RuntimeError) as error:
        raise InputError(f"cannot read {path}: {_first_line(error)}") from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]

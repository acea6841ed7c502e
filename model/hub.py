"""Load models from a folder or from the hub."""

import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def model_folder(name: str | Path, patterns: list[str]) -> Path:
    """Return a model's folder. For a hub id, download only the files that match `patterns`."""
    path = Path(name).expanduser()
    if path.is_dir():
        return path
    if not _HUB_ID.fullmatch(str(name)) or path.parent.exists():
        raise InputError(f"there is no model folder {name}")
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HfHubHTTPError

    try:
        return Path(snapshot_download(str(name), allow_patterns=patterns))
    except (OSError, HfHubHTTPError) as error:
        raise InputError(f"{name} is not a folder, and the hub did not give it: {_first_line(error)}") from None


def load_pretrained(kind: Any, source: str | Path | None, **options: Any) -> Any:
    """Call a transformers class's from_pretrained quietly, and report a failure in one line."""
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

    # Old training checkpoints keep plain NumPy arrays beside the weights.
    rebuild_array = np.empty(0).__reduce__()[0]
    arrays: list[Any] = [(rebuild_array, "numpy.core.multiarray._reconstruct"), rebuild_array, np.ndarray, np.dtype]
    arrays += [type(np.dtype(kind)) for kind in (np.int32, np.int64, np.float32, np.float64)]
    try:
        with torch.serialization.safe_globals(arrays):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError:
        raise InputError(f"{path} holds more than weights, so it is not loaded") from None
    except (OSError, RuntimeError) as error:
        raise InputError(f"cannot read {path}: {_first_line(error)}") from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]

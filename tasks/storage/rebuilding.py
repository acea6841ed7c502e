"""What a rebuild keeps of the dataset that is there: its settings, its table and its folder of inputs."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.manifest import Manifest
from intempo.tasks.storage.cache import local_side
from intempo.tasks.storage.files import open_parquet
from intempo.tasks.storage.locations import is_remote, location
from intempo.tasks.storage.shard_store import WORK_FOLDER

_WRITTEN_CAPTION = re.compile(r"A (?:\S+ )?piece of music")
Inputs = dict[str, Path | None]  # by the name of the option that gives each


def described_inputs(inputs: Inputs, dataset: Path) -> dict[str, str]:
    """Return the inputs as a manifest keeps them: relative to the dataset, so that the two can move together."""
    described = {}
    for name, path in inputs.items():
        if path and (is_remote(path) or is_remote(dataset)):
            described[name] = str(path.absolute())
        elif path:
            described[name] = os.path.relpath(path, dataset.resolve())
    return described


def kept_inputs(given: Inputs, described: Mapping[str, Any], dataset: Path) -> Inputs:
    """Return the inputs that were given, and the dataset's own in place of any that were not."""
    inputs = dict(given)
    for name in described:
        if not given[name]:
            path = location(described[name])
            is_relative = not is_remote(path) and not path.is_absolute()
            inputs[name] = path = Path(os.path.normpath(dataset.resolve() / path)) if is_relative else path
            if not path.exists():
                raise InputError(f"{dataset} was built from {path}, which is not there; say where it is with --{name}")
    return inputs


def had_table(dataset: Path, manifest: Manifest) -> bool:
    """Return whether a dataset was built from a table. Format 1 does not say, so its captions must tell."""
    if manifest.inputs is not None:
        return "captions" in manifest.inputs
    if (local_side(dataset) / WORK_FOLDER / "captions.sqlite").exists():
        return False
    with open_parquet(manifest.shard_paths(dataset)[0]) as file:
        return not all(map(_WRITTEN_CAPTION.match, file.read(["original_caption"])[0].to_pylist()))

"""The folders that the studio was given, and what it keeps loaded from them."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from intempo.data_contracts.manifest import MANIFEST_NAME
from intempo.data_contracts.model_configs import MODEL_CONFIG_NAME
from intempo.data_contracts.settings.midi import MIDI_MODEL_NAME
from intempo.data_contracts.settings.parameters import StudioParameters
from intempo.tasks.evaluation.report import CLIPS_NAME

# Where the demos and the deployments leave each thing, and the file that shows it is finished.
_USUAL = {
    "dataset": (MANIFEST_NAME, "demo/dataset", "dataset"),
    "model": (MODEL_CONFIG_NAME, "demo/model", "model", "retraining/current"),
    "midi_model": (MIDI_MODEL_NAME, "midi-demo/model", "midi/model"),
    "evaluation": (CLIPS_NAME, "demo/report", "evaluation"),
}


def with_usual_places(given: StudioParameters) -> StudioParameters:
    """Fill in whatever was not given with what the demos or the deployments left."""
    found: dict[str, Any] = {}
    for name, (marker, *places) in _USUAL.items():
        paths = [str(path) for place in places if ((path := Path("intempo-out", place)) / marker).is_file()]
        if paths and not (value := getattr(given, name)):
            found[name] = paths if isinstance(value, list) else paths[0]
    return given.model_copy(update=found)


class Workspace:
    def __init__(self, given: StudioParameters) -> None:
        self.given = given
        self.out = Path(given.out).expanduser().absolute()
        self._kept: dict[str, tuple[object, Any]] = {}
        self._loading: dict[str, threading.RLock] = {}

    def cached[Kept](self, name: str, version: object, load: Callable[[], Kept]) -> Kept:
        """Return what is kept under `name`, loading it first if it is new or its `version` has changed."""
        with self._loading.setdefault(name, threading.RLock()):
            if name not in self._kept or self._kept[name][0] != version:
                self._kept.pop(name, None)  # so that two models are never in memory at once
                self._kept[name] = version, load()
            return self._kept[name][1]

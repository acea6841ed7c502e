"""Chords from the Chordino plug-in (Mauch and Dixon 2010), with the settings of Mustango's authors."""

import os
import platform
import sys
import threading
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import vampyhost

from intempo.data_contracts.chords import NO_CHORD, Chord
from intempo.data_contracts.errors import IntempoError
from intempo.data_contracts.features import ChordSpan
from intempo.data_contracts.samples import Samples
from intempo.tasks.analysis.downloads import CHORDINO_PLUGIN
from intempo.tasks.analysis.spectrum import BLOCK, SAMPLE_RATE, STEP, spectra

PLUGIN = "nnls-chroma:chordino"
PARAMETERS = {"useNNLS": 1, "rollon": 1, "tuningmode": 0, "whitening": 1, "s": 0.7, "boostn": 0.1}
_CHORDS_OUTPUT = 0
# Times are block centres, and the first block is always "no chord", so none can start earlier than this.
_EARLIEST_CHANGE = (BLOCK / 2 + 1.5 * STEP) / SAMPLE_RATE

_in_use = threading.Lock()


def extract_chords(samples: Samples) -> tuple[ChordSpan, ...]:
    duration = len(samples) / SAMPLE_RATE
    with _in_use:
        plugin = load_plugin()
        plugin.reset()
        # The host's own Fourier transform is three times slower than SciPy's.
        for step, row in enumerate(chain.from_iterable(spectra(samples))):
            centre = vampyhost.frame_to_realtime(step * STEP + BLOCK // 2, SAMPLE_RATE)
            plugin.process_block(row.view(np.float32)[None], centre)
        results = plugin.get_remaining_features()[_CHORDS_OUTPUT]
    changes = [(float(result["timestamp"]), result["label"]) for result in results]
    times = [0.0 if time < _EARLIEST_CHANGE else min(round(time, 3), duration) for time, _ in changes]
    return tuple(
        ChordSpan(start, end, Chord.parse(label))
        for start, end, (_, label) in zip(times, [*times[1:], duration], changes, strict=True)
        if label != NO_CHORD and start < end
    )


@cache
def load_plugin() -> Any:
    """Return the process's one instance of the plug-in, whose set-up takes twice as long as analysing a clip."""
    locate_plugin()
    if PLUGIN not in vampyhost.list_plugins():
        raise IntempoError("Chordino is not installed: get the NNLS Chroma Vamp plug-in and set VAMP_PATH to it")
    plugin = vampyhost.load_plugin(PLUGIN, SAMPLE_RATE, vampyhost.ADAPT_NONE)
    plugin.set_parameter_values(PARAMETERS)
    plugin.initialise(1, STEP, BLOCK)
    return plugin


def locate_plugin() -> None:
    """Add the downloaded plug-in to VAMP_PATH, unless the user has a copy there. It runs on Linux x86-64 alone."""
    folders = [folder for folder in os.environ.get("VAMP_PATH", "").split(os.pathsep) if folder]
    has_own = any(any(Path(folder).glob("nnls-chroma.*")) for folder in folders)
    if not has_own and sys.platform == "linux" and platform.machine() == "x86_64":
        os.environ["VAMP_PATH"] = os.pathsep.join([*folders, str(CHORDINO_PLUGIN.path().parent)])

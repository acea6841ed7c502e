"""Chords from the Chordino plug-in (Mauch and Dixon 2010), with the settings of Mustango's authors."""

import os
import platform
import sys
import threading
from functools import cache
from itertools import chain
from pathlib import Path

from intempo.data_contracts.chords import NO_CHORD, Chord
from intempo.data_contracts.errors import IntempoError
from intempo.data_contracts.features import ChordSpan
from intempo.data_contracts.samples import Samples
from intempo.tasks.analysis.downloads import CHORDINO_PLUGIN
from intempo.tasks.analysis.spectrum import BLOCK, SAMPLE_RATE, STEP, spectra
from intempo.tasks.analysis.vamp import Plugin

PARAMETERS = {"useNNLS": 1, "rollon": 1, "tuningmode": 0, "whitening": 1, "s": 0.7, "boostn": 0.1}
# Times are block centres, and the first block is always "no chord", so none can start earlier than this.
_EARLIEST_CHANGE = (BLOCK / 2 + 1.5 * STEP) / SAMPLE_RATE

_in_use = threading.Lock()


def extract_chords(samples: Samples) -> tuple[ChordSpan, ...]:
    duration = len(samples) / SAMPLE_RATE
    with _in_use:
        changes = load_plugin().labels(chain.from_iterable(spectra(samples)))
    times = [0.0 if time < _EARLIEST_CHANGE else min(round(time, 3), duration) for time, _ in changes]
    return tuple(
        ChordSpan(start, end, Chord.parse(label))
        for start, end, (_, label) in zip(times, [*times[1:], duration], changes, strict=True)
        if label != NO_CHORD and start < end
    )


@cache
def load_plugin() -> Plugin:
    """Return the process's one instance of the plug-in, whose set-up takes twice as long as analysing a clip."""
    return Plugin(locate_plugin(), "chordino", PARAMETERS)


def locate_plugin() -> Path:
    """Return the user's copy of the plug-in in VAMP_PATH, or else the download, which runs on Linux x86-64 alone."""
    for folder in filter(None, os.environ.get("VAMP_PATH", "").split(os.pathsep)):
        if (own := Path(folder, "nnls-chroma.dylib" if sys.platform == "darwin" else "nnls-chroma.so")).is_file():
            return own
    if sys.platform == "linux" and platform.machine() == "x86_64":
        return CHORDINO_PLUGIN.path()
    raise IntempoError("Chordino is not installed: get the NNLS Chroma Vamp plug-in and set VAMP_PATH to it")

"""Open a dataset that may be of audio or of MIDI."""

import json
from contextlib import suppress
from pathlib import Path

from intempo.data_contracts.manifest import MANIFEST_NAME, Manifest, MidiManifest
from intempo.tasks.storage.datasets import load_manifest, load_midi_manifest


def load_any_manifest(dataset: Path) -> Manifest | MidiManifest:
    is_midi = False
    with suppress(OSError, ValueError, LookupError, TypeError):  # loading names the cause
        is_midi = "midi" in json.loads((dataset / MANIFEST_NAME).read_bytes())["format"]
    return load_midi_manifest(dataset) if is_midi else load_manifest(dataset)

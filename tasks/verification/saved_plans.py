"""The beats and chords of audio that is edited: the plan saved beside it, if that is still its plan, or those heard."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio
from intempo.tasks.audio.decoding import downmix
from intempo.tasks.storage.files import sha256_of
from intempo.tasks.storage.outputs import PieceOutputs

_LENGTH_SLACK = 0.1  # seconds, which an encoder may add
_LEAST_AGREEMENT = _SURE = 0.5


def controls_of(path: Path, audio: Audio, note: Callable[[str], None]) -> Plan | Features:
    """Return the saved plan or the heard features of a file, whose audio is given as channels by samples."""
    sidecar, plan, checksums = PieceOutputs(path).sidecar, None, None
    if sidecar.is_file():
        try:
            record = json.loads(sidecar.read_text(encoding="utf-8-sig"))
            plan, checksums = Plan.from_record(record), record.get("checksums")
            plan = plan if abs(plan.duration - audio.duration) <= _LENGTH_SLACK else None
            if plan and checksums and sha256_of(path) in checksums.values():
                return plan
        except (ValueError, LookupError, TypeError, AttributeError, InputError):
            plan = None

    from intempo.tasks.analysis.extract import analyse  # slow to import

    heard = analyse(Audio(downmix(audio.samples.astype(np.float32, copy=False)), audio.rate), "default")
    if plan:
        # A file that has changed, if only in its tags, must be heard to agree. The first release kept no checksum, so
        # its plan stands unless what is surely heard goes against it.
        scores = _agreements(heard.estimates, plan.features)
        counted = [scores[name] for name in scores if checksums or (heard.confidence or {})[name] >= _SURE]
        if min(counted, default=0 if checksums else 1) >= _LEAST_AGREEMENT:
            return plan
    if sidecar.is_file():
        note(f"{sidecar.name} is not a plan of the audio now in {path.name}, so its beat and chords were heard afresh.")
    return heard.estimates if heard.stated.beats or heard.stated.chords else heard.stated


def _agreements(heard: Features, planned: Features) -> dict[str, float]:
    from intempo.tasks.evaluation.control import beat_f_measure, chord_accuracy

    beats = {"beats": beat_f_measure(planned.beats, heard.beats)} if heard.beats and planned.beats else {}
    return beats | ({"chords": chord_accuracy(heard.chords, planned.chords)} if heard.chords else {})

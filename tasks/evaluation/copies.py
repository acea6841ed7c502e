"""Find generated clips that copy a model's training audio."""

from collections.abc import Sequence
from pathlib import Path

from intempo.data_contracts.samples import Audio
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.evaluation.cases import Take
from intempo.tasks.recordings.audio_fingerprint import Fingerprinter, matching_pairs
from intempo.tasks.recordings.lineage import trained_on


def copied_takes(model: Path, takes: Sequence[Take]) -> list[str] | None:
    """Return the ids of the takes that copy a training recording, or None if the model has no record of any."""
    trained = [edition.fingerprint for edition in trained_on(model) if edition.fingerprint]
    if not trained:
        return None
    made = {take.id: _fingerprint(read_audio(take.path)) for take in takes if take.path}
    pairs = matching_pairs([*trained, *made.values()], len(trained))
    copies = {later for earlier, later in pairs if earlier < len(trained)}
    return [id_ for index, id_ in enumerate(made, len(trained)) if index in copies]


def _fingerprint(audio: Audio) -> bytes:
    fingerprinter = Fingerprinter()
    fingerprinter.add(audio)
    return fingerprinter.finish()

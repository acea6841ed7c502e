"""From a captions table, or a bare folder, to sources that are known to be usable."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.recordings import Edition
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.sources import Rejection, Source
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.inputs.captions_table import read_sources
from intempo.tasks.inputs.corrected_sources import correct_sources
from intempo.tasks.inputs.corrections import Correction
from intempo.tasks.inputs.label_files import BEAT_SUFFIXES, CHORD_SUFFIXES
from intempo.tasks.inputs.owner_labels import with_owner_labels
from intempo.tasks.inputs.probe import apply_probe, locate, probe, probe_key
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.cache import Memo
from intempo.tasks.storage.remembering import remembered

_FILES_IN_A_PROBE = 100


class Listed(NamedTuple):
    sources: list[Source]
    rejections: list[Rejection]
    notes: list[str]

    @classmethod
    def of(cls, inputs: list[Source | Rejection], notes: list[str]) -> "Listed":
        """Sort the inputs into sources and rejections, and raise if none is usable."""
        rejections = [each for each in inputs if isinstance(each, Rejection)]
        if len(rejections) == len(inputs):
            reasons = ", ".join(f"{n} {reason}" for reason, n in Counter(each.reason for each in rejections).items())
            raise InputError(f"no row is usable ({reasons}); row {rejections[0].row}: {rejections[0].detail}")
        return cls([each for each in inputs if isinstance(each, Source)], rejections, notes)

    @property
    def summary(self) -> str:
        return " ".join([f"{len(self.sources):,} sources, {len(self.rejections):,} rejected.", *self.notes])


def list_sources(captions: Path | None, audio: Path | None, settings: BuildSettings) -> Listed:
    """Find each row's file, or with no table take each file as a source. This writes nothing."""
    if captions:
        unused: list[str] = []
        sources, rejections = read_sources(captions, unused, takes_labels=settings.recipe != "paper")
        notes = [f"These columns of {captions.name} are not used: {', '.join(unused)}"] if unused else []
        folder = AudioFolder(audio, named=(source.file for source in sources)) if audio else None
        return Listed.of([*(locate(source, folder) if folder else source for source in sources), *rejections], notes)
    assert audio
    if not (folder := AudioFolder(audio)).tracks:
        raise InputError(f"{audio} holds no audio files")
    others = [name for name in folder.passed_over if not name.lower().endswith(BEAT_SUFFIXES + CHORD_SUFFIXES)]
    notes = (
        [f"{len(others):,} files were passed over as hidden or not audio: {', '.join(others[:5])}"] if others else []
    )
    return Listed.of([locate(Source(name, row, name, ""), folder) for row, name in enumerate(folder.tracks, 1)], notes)


def decode_sources(runner: Runner, listed: Listed, settings: BuildSettings, memo: Memo) -> Listed:
    """Decode each new source once, to fingerprint it and to learn whether it is usable."""
    files = {source.id: (probe_key(source, settings), source) for source in listed.sources}
    probes = remembered(runner, memo, "decode", files, partial(probe, settings), _FILES_IN_A_PROBE)
    checked = [apply_probe(source, probes.pop(source.id)) for source in listed.sources]
    damage = [each.sound.damage for each in checked if isinstance(each, Source) and each.sound and each.sound.damage]
    return Listed.of([*checked, *listed.rejections], listed.notes + damage)


def apply_corrections(
    listed: Listed, corrections: list[Correction], earlier: list[Edition], settings: BuildSettings
) -> tuple[Listed, list[Edition]]:
    """Return the corrected sources, and the earlier editions without the sources that are now left out."""
    if not corrections:
        return listed, earlier
    inputs, earlier, notes = correct_sources(corrections, listed.sources, earlier, settings.recipe != "paper")
    return Listed.of([*inputs, *listed.rejections], listed.notes + notes), earlier


def gather_labels(listed: Listed, audio: Path) -> Listed:
    folder = AudioFolder(audio)
    notes: list[str] = []
    labelled = [with_owner_labels(source, folder, notes) for source in listed.sources]
    kinds = BEAT_SUFFIXES, CHORD_SUFFIXES
    taken = {folder.companion(source.path, kind) for source in listed.sources if source.path for kind in kinds}
    if strays := [n for n in folder.passed_over if n.lower().endswith(sum(kinds, ())) and folder.root / n not in taken]:
        notes.append(f"{len(strays):,} label files lie beside no usable source of their name: {', '.join(strays[:5])}")
    # A build's summary has room for only the last notes, and these may be thousands.
    return Listed.of([*labelled, *listed.rejections], notes + listed.notes)

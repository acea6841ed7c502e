"""From a captions table, or a bare folder, to sources that are known to be usable."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.settings.evaluation import CaptionSettings
from intempo.data_contracts.sources import Rejection, Source
from intempo.flows.captioning import caption_tracks
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.inputs.captions_table import read_sources
from intempo.tasks.inputs.probe import apply_probe, locate, probe, probe_key
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.cache import Memo, local_side
from intempo.tasks.storage.remembering import remembered
from intempo.tasks.storage.shard_store import WORK_FOLDER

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


def list_sources(captions: Path | None, audio: Path | None) -> Listed:
    """Find each row's file, or with no table take each file as a source. This writes nothing."""
    if captions:
        sources, rejections = read_sources(captions)
        folder = AudioFolder(audio, named=(source.file for source in sources)) if audio else None
        return Listed.of([*(locate(source, folder) if folder else source for source in sources), *rejections], [])
    assert audio
    if not (folder := AudioFolder(audio)).tracks:
        raise InputError(f"{audio} holds no audio files")
    others = folder.passed_over
    notes = (
        [f"{len(others):,} files were passed over as hidden or not audio: {', '.join(others[:5])}"] if others else []
    )
    return Listed.of(
        [locate(Source(name, row, name, "Music."), folder) for row, name in enumerate(folder.tracks, 1)], notes
    )


def with_written_captions(
    runner: Runner, listed: Listed, audio: Path, dataset: Path, settings: BuildSettings
) -> Listed:
    """Give each track a caption that is written from one excerpt of it."""
    captioning = CaptionSettings(seed=settings.seed, tagger=settings.tagger, llm=settings.llm)
    tracks, rejections = caption_tracks(runner, audio, local_side(dataset) / WORK_FOLDER, captioning)
    folder = AudioFolder(audio)
    sources = (locate(Source(each.name, row, each.name, each.caption), folder) for row, each in enumerate(tracks, 1))
    return Listed.of([*sources, *rejections], listed.notes)


def decode_sources(runner: Runner, listed: Listed, settings: BuildSettings, memo: Memo) -> Listed:
    """Decode each new source once, to fingerprint it and to learn whether it is usable."""
    files = {source.id: (probe_key(source, settings), source) for source in listed.sources}
    probes = remembered(runner, memo, "decode", files, partial(probe, settings), _FILES_IN_A_PROBE)
    checked = [apply_probe(source, probes.pop(source.id)) for source in listed.sources]
    damage = [each.damage for each in checked if isinstance(each, Source) and each.damage]
    return Listed.of([*checked, *listed.rejections], listed.notes + damage)

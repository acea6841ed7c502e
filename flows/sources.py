"""From a captions table to sources that are known to be usable, each in its split."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.evaluation import CaptionSettings
from intempo.data_contracts.recordings import Edition
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.sources import Rejection, Source
from intempo.flows.captioning import caption_tracks
from intempo.tasks.storage.cache import Memo, local_side
from intempo.tasks.storage.shard_store import WORK_FOLDER
from intempo.tasks.inputs.captions_table import read_sources
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.inputs.probe import Probe, apply_probe, locate, probe_batch, probe_key
from intempo.tasks.musicbench.filter import is_low_quality
from intempo.tasks.musicbench.split import split_sources
from intempo.tasks.recordings.splitter import Assignment
from intempo.tasks.runtime.runner import Runner, batches
from intempo.tasks.runtime.workers import Loss

Inputs = list[Source | Rejection]

_FILES_IN_A_PROBE = 100


def read_inputs(runner: Runner, captions: Path, audio: Path | None) -> Inputs:
    """Quick, and writes nothing: whatever is wrong with the table or the folder stops the run here."""
    sources, rejections = runner.run("read table", partial(read_sources, captions))
    folder = AudioFolder(audio, named=(source.file for source in sources)) if audio else None
    inputs = [*(locate(source, folder) if folder else source for source in sources), *rejections]
    _usable(inputs)
    return inputs


def uncaptioned_inputs(audio: Path | None) -> Inputs:
    """Each audio file as a source, before anything is known of it."""
    assert audio
    folder = AudioFolder(audio)
    if not folder.tracks:
        raise InputError(f"{audio} holds no audio files")
    return [locate(Source(name, row, name, "Music."), folder) for row, name in enumerate(folder.tracks, 1)]


def captioned_inputs(runner: Runner, audio: Path, dataset: Path, settings: BuildSettings) -> Inputs:
    """A track's caption is written from one excerpt of it."""
    captioning = CaptionSettings(seed=settings.seed, tagger=settings.tagger, llm=settings.llm)
    tracks, rejections = caption_tracks(runner, audio, local_side(dataset) / WORK_FOLDER, captioning)
    folder = AudioFolder(audio)
    sources = (locate(Source(each.name, row, each.name, each.caption), folder) for row, each in enumerate(tracks, 1))
    return [*sources, *rejections]


def passed_over(audio: Path) -> list[str]:
    """Return a note that names the files of a folder that were not taken for audio, if there are any."""
    names = AudioFolder(audio).passed_over
    return [f"{len(names):,} files were passed over as hidden or not audio: {', '.join(names[:5])}"] if names else []


def check_audio(runner: Runner, inputs: Inputs, settings: BuildSettings, memo: Memo) -> Inputs:
    def reject(source: Source, loss: Loss) -> dict[str, Probe]:
        return {probe_key(source, settings): {"reason": loss.reason, "detail": loss.detail(source.file)}}

    keys = {source.id: probe_key(source, settings) for source in _usable(inputs)}
    unknown = [source for source in _usable(inputs) if memo.get(keys[source.id]) is None]
    groups = batches(unknown, lambda _: 1, runner.workers, _FILES_IN_A_PROBE, least=8)
    failed = {}
    for probes in runner.map_files("check audio", partial(probe_batch, settings=settings), groups, reject):
        for key, probe in probes.items():
            memo.put_unless_passing(key, probe)
            if "reason" in probe:
                failed[key] = probe
    checked = (apply_probe(each, failed.get(keys[each.id]) or memo.get(keys[each.id])) for each in _usable(inputs))
    return [*checked, *_rejections(inputs)]


def split(runner: Runner, inputs: Inputs, settings: BuildSettings, earlier: list[Edition]) -> Assignment:
    sources = [
        replace(
            source,
            low_quality=is_low_quality(source.caption, settings.recipe),
            signature=source.signature or digest(source.file, source.span),  # a dry run may have no audio
        )
        for source in _usable(inputs)
    ]
    assignment = runner.run("split", partial(split_sources, sources, earlier, settings))
    return replace(assignment, rejections=_rejections(inputs) + assignment.rejections)


def _rejections(inputs: Inputs) -> list[Rejection]:
    return [each for each in inputs if isinstance(each, Rejection)]


def _usable(inputs: Inputs) -> list[Source]:
    sources = [each for each in inputs if isinstance(each, Source)]
    if not sources:
        rejections = _rejections(inputs)
        reasons = ", ".join(f"{n} {reason}" for reason, n in Counter(each.reason for each in rejections).items())
        raise InputError(f"no row is usable ({reasons}); row {rejections[0].row}: {rejections[0].detail}")
    return sources

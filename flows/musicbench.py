"""Figure 1 of the Mustango paper: split, extract and augment, add control sentences, rephrase, publish."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.settings.base import load_settings
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.recordings import RECORDINGS_NAME, Edition
from intempo.data_contracts.sources import Rejection
from intempo.flows.sources import captioned_inputs, check_audio, passed_over, read_inputs, split, uncaptioned_inputs
from intempo.flows.starter import make_starter
from intempo.tasks.analysis.extract import fetch_extractors
from intempo.tasks.musicbench.augment import BatchResult, process_audio_batch
from intempo.tasks.audio.stretching import check_stretcher
from intempo.tasks.storage.cache import Memo, cache_folder
from intempo.tasks.musicbench.clips import PlannedClip, PlannedShard, plan_clips, plan_shards
from intempo.tasks.storage.shard_store import DatasetFolder, previous_manifest
from intempo.tasks.musicbench.publish import check_publishable, publish
from intempo.tasks.storage.rebuilding import described_inputs, had_table, kept_inputs
from intempo.tasks.musicbench.write_shard import write_shard
from intempo.tasks.storage.shards import StoredFile
from intempo.tasks.musicbench.split import members_of, row_counts
from intempo.tasks.recordings.ledger import write_editions
from intempo.tasks.recordings.splitter import Assignment, check_losses
from intempo.tasks.recordings.stored import dataset_editions
from intempo.tasks.runtime.runner import Job, Runner, batches
from intempo.tasks.musicbench.control_sentences import CaptionedRow, caption_shard
from intempo.tasks.language.language_model import LanguageModel
from intempo.tasks.musicbench.rephrase import TokenEstimate, estimate_tokens, rephrase_shard
from intempo.tasks.runtime.workers import Loss

# An augmented clip takes about six times as long as one that is only analysed.
_AUGMENTED_WEIGHT = 6
_BATCH_CLIPS = 16
_MOST_PARTS = 8  # of one long source; each part decodes it from the start
_Captions = tuple[str, list[list[CaptionedRow]]]  # of the shard with those inputs


@dataclass(frozen=True)
class BuildSummary:
    sources: int
    rejected: int
    rows: dict[str, int]
    rejected_by_reason: dict[str, int]
    low_quality_sources: int
    augmented_sources: int
    out: str | None = None
    processed_clips: int = 0  # by this run; the rest were already there
    llm_estimate: TokenEstimate | None = None
    notes: list[str] = field(default_factory=list)


def build_musicbench(
    runner: Runner,
    captions: Path | None,
    audio: Path | None,
    out: Path | None,
    config: Path | None,
    overrides: dict[str, Any],
    dry_run: bool = False,
    starter_size: int | None = None,
    prune: bool = False,
    overwrite: bool = False,
) -> BuildSummary:
    """Build a dataset, or bring one up to date with its own inputs and settings where no others are given.

    Audio with no table gets captions written. With no inputs at all, `starter_size` clips are composed.
    """
    previous = previous_manifest(out, "build") if out else None
    settings = load_settings(BuildSettings, config, overrides, previous.settings if previous else None)
    given = {"captions": captions, "audio": audio}
    if out and previous:
        if previous.inputs is None and audio and not captions and had_table(out, previous):
            raise InputError(f"{out} was built from a captions table; name it with --captions, this once")
        given = kept_inputs(given, previous.inputs or {}, out)
    captions, audio = given.values()
    if not captions and not audio:
        if starter_size is None:
            raise InputError("a build needs a captions table (--captions), an audio folder (--audio), or both")
        folder = cache_folder() / f"starter-{settings.seed}-{starter_size}"
        captions, audio = make_starter(runner, folder, starter_size, settings.seed)
    if dry_run:
        earlier = dataset_editions(runner, out, previous) if out and previous and audio else []
        return _plan(runner, captions, audio, earlier, settings, prune)
    if audio is None or out is None:
        raise InputError("a build needs an audio folder (--audio) and an output folder (--out)")
    return _build(runner, captions, audio, out, settings, described_inputs(given, out), prune, overwrite)


def _plan(
    runner: Runner,
    captions: Path | None,
    audio: Path | None,
    earlier: list[Edition],
    settings: BuildSettings,
    prune: bool,
) -> BuildSummary:
    """Count what a build would make. With no audio folder, every row counts as one usable clip."""
    inputs = read_inputs(runner, captions, audio) if captions else uncaptioned_inputs(audio)
    if audio:
        with Memo(None) as memo:
            inputs = check_audio(runner, inputs, settings, memo)
    assignment = split(runner, inputs, settings, earlier)
    if not prune:
        check_losses(earlier, assignment)
    return _summary(assignment, settings, estimate=estimate_tokens(members_of(assignment, settings), settings))


def _build(
    runner: Runner,
    captions: Path | None,
    audio: Path,
    out: Path,
    settings: BuildSettings,
    described: dict[str, str],
    prune: bool,
    overwrite: bool,
) -> BuildSummary:
    inputs = read_inputs(runner, captions, audio) if captions else uncaptioned_inputs(audio)
    check_stretcher(settings)
    check_publishable(out, overwrite)
    with (
        LanguageModel(settings.llm) if settings.llm else nullcontext() as model,
        DatasetFolder(out, "build") as folder,
    ):
        if model:
            runner.note(f"Captions that are new will be sent to the language model {model.settings.model}.")
            model.check_key()
        fetch_extractors()
        if not captions:
            inputs = captioned_inputs(runner, audio, folder.root, settings)
        earlier = dataset_editions(runner, folder.root, folder.previous) if folder.previous else []
        assignment = split(runner, check_audio(runner, inputs, settings, folder.memo), settings, earlier)
        check_losses([] if prune else earlier, assignment)
        clips = {member.source.id: plan_clips(member, settings) for member in members_of(assignment, settings)}
        processed, lost = _extract_and_augment(runner, folder, list(clips.values()), settings)
        assignment = assignment.without(lost)
        check_losses([] if prune else earlier, assignment)
        usable = [clip for source in assignment.sources for clip in clips[source.id]]
        planned = plan_shards(usable, folder.published, settings)
        shards = _caption_and_write(runner, folder, planned, settings, model)
        write_editions(folder.root / RECORDINGS_NAME, assignment.editions)
        notes = [source.damage for source in assignment.sources if source.damage]
        notes += [] if captions else passed_over(audio)
        facts = {"settings": settings.model_dump(mode="json"), "inputs": described, "notes": notes}
        publication = runner.run(
            "publish", partial(publish, folder, shards, assignment.membership, assignment.rejections, facts, overwrite)
        )
    runner.artifact("dataset-report", publication.markdown)
    notes = notes + publication.notes
    if publication.unanswered:
        notes += [f"The language model left {publication.unanswered} rows unanswered; run again to retry them."]
    return replace(_summary(assignment, settings, out=str(folder.root), processed=processed), notes=notes)


def _extract_and_augment(
    runner: Runner, folder: DatasetFolder, sources: list[list[PlannedClip]], settings: BuildSettings
) -> tuple[int, list[Rejection]]:
    """The number of clips that were not there yet, and the sources that no worker survived."""

    def weight(clips: list[PlannedClip]) -> int:
        return len(clips) * (_AUGMENTED_WEIGHT if clips[0].member.augmented else 1)

    def reject(clips: list[PlannedClip], loss: Loss) -> BatchResult:
        source = clips[0].member.source
        return BatchResult(None, "", source.rejected(loss.reason, loss.detail(source.file)))

    parts = []
    for clips in sources:
        missing = [clip for clip in clips if not folder.has_clip(clip.key)]
        size = max(_BATCH_CLIPS, -(-len(missing) // _MOST_PARTS))
        parts += [missing[start : start + size] for start in range(0, len(missing), size)]
    parts.sort(key=lambda clips: -len(clips))  # a long track must not be the last to start
    groups = batches(parts, weight, runner.workers, _BATCH_CLIPS * _AUGMENTED_WEIGHT, least=_AUGMENTED_WEIGHT)
    work, lost = partial(process_audio_batch, settings=settings, store=folder.store), {}
    for result in runner.map_files("audio batch", work, groups, reject, "clip", len):
        if result.file:
            folder.add(result.file)
        if result.rejection:
            lost[result.rejection.source_id] = result.rejection
    return sum(map(len, parts)), list(lost.values())


def _caption_and_write(
    runner: Runner,
    folder: DatasetFolder,
    planned: list[PlannedShard],
    settings: BuildSettings,
    model: LanguageModel | None,
) -> list[StoredFile]:
    kept = [stored for shard in planned if (stored := folder.shard(shard.inputs))]
    stale = {shard.inputs: shard for shard in planned if not folder.shard(shard.inputs)}
    locations = {key: folder.locations(clip.key for clip in shard.clips) for key, shard in stale.items()}

    def step(stage: str, key: str, call: Callable[[], list[list[CaptionedRow]]]) -> Job[_Captions]:
        return Job(f"{stage} {stale[key].name}", partial(_keyed, key, call))

    jobs = (step("captions", key, partial(caption_shard, stale[key], locations[key], settings)) for key in stale)
    captioned = runner.map("captions", jobs, len(stale), None)
    jobs = (step("rephrase", key, partial(rephrase_shard, rows, settings, model)) for key, rows in captioned)
    # A language model is asked from this process, so that one rate limit holds and its key stays here.
    rephrased = (
        (runner.run("rephrase", job.call, job.label) for job in jobs)
        if model
        else runner.map("rephrase", jobs, len(stale), None)
    )
    writes = (
        Job(f"write {stale[key].name}", partial(write_shard, stale[key], rows, locations[key], folder.store))
        for key, rows in rephrased
    )
    return kept + list(runner.map("write shard", writes, len(stale), "shard"))


def _keyed(key: str, call: Callable[[], list[list[CaptionedRow]]]) -> _Captions:
    return key, call()


def _summary(
    assignment: Assignment,
    settings: BuildSettings,
    out: str | None = None,
    processed: int = 0,
    estimate: TokenEstimate | None = None,
) -> BuildSummary:
    members = members_of(assignment, settings)
    return BuildSummary(
        sources=len(members),
        rejected=len(assignment.rejections),
        rows=row_counts(members),
        rejected_by_reason=dict(Counter(rejection.reason for rejection in assignment.rejections)),
        low_quality_sources=sum(member.source.low_quality for member in members),
        augmented_sources=sum(member.augmented for member in members),
        out=out,
        processed_clips=processed,
        llm_estimate=estimate,
    )

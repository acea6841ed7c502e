"""Figure 1 of the Mustango paper: filter, split, features, augment, control sentences, rephrase, publish."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Analysis
from intempo.data_contracts.recordings import RECORDINGS_NAME, Edition
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.settings.parameters import BuildParameters
from intempo.data_contracts.sources import Rejection
from intempo.flows.sources import Listed, decode_sources, list_sources, with_written_captions
from intempo.flows.starter import make_starter
from intempo.tasks.analysis.extract import fetch_extractors
from intempo.tasks.audio.stretching import check_stretcher
from intempo.tasks.language.language_model import LanguageModel
from intempo.tasks.musicbench.augment import augment_clips
from intempo.tasks.musicbench.clips import PlannedClip, PlannedShard, clip_batches, plan_clips, plan_shards
from intempo.tasks.musicbench.control_sentences import CaptionedRow, caption_shard
from intempo.tasks.musicbench.features import analyse_clips
from intempo.tasks.musicbench.filter import filter_sources
from intempo.tasks.musicbench.publish import publish
from intempo.tasks.musicbench.rephrase import rephrase_shard
from intempo.tasks.musicbench.split import members_of, split_sources
from intempo.tasks.musicbench.summary import BuildSummary, summarise_build
from intempo.tasks.musicbench.write_shard import write_shard
from intempo.tasks.recordings.ledger import write_editions
from intempo.tasks.recordings.splitter import Assignment, check_losses
from intempo.tasks.recordings.stored import dataset_editions
from intempo.tasks.reports.rendering import render
from intempo.tasks.runtime.runner import Job, Runner, file_job
from intempo.tasks.runtime.workers import WorkerLostError
from intempo.tasks.storage.cache import Memo, cache_folder
from intempo.tasks.storage.locations import optional_location
from intempo.tasks.storage.rebuilding import described_inputs, had_table, kept_inputs
from intempo.tasks.storage.shard_store import ShardStore, previous_manifest
from intempo.tasks.storage.shards import StoredFile


def build_musicbench(runner: Runner, parameters: BuildParameters) -> BuildSummary:
    """Build a dataset, or bring one up to date with its own inputs and settings where no others are given."""
    out = optional_location(parameters.out)
    previous = previous_manifest(out, "build") if out else None
    settings = parameters.settings_of(BuildSettings, previous and previous.settings)
    inputs = {"captions": optional_location(parameters.captions), "audio": optional_location(parameters.audio)}
    if out and previous:
        if previous.inputs is None and inputs["audio"] and not inputs["captions"] and had_table(out, previous):
            raise InputError(f"{out} was built from a captions table; name it with --captions, this once")
        inputs = kept_inputs(inputs, previous.inputs or {}, out)
    captions, audio = inputs.values() if any(inputs.values()) else _starter(runner, parameters, settings.seed)
    listed = runner.run("list sources", captions or audio, list_sources, captions, audio)

    if parameters.dry_run:  # with no audio folder, every row counts as one usable clip
        earlier = dataset_editions(runner, out, previous) if out and previous and audio else []
        with Memo(None) as memo:
            listed = decode_sources(runner, listed, settings, memo) if audio else listed
        return summarise_build(_filter_and_split(runner, listed, earlier, settings, parameters.prune), settings)
    if not audio or not out:
        raise InputError("a build needs an audio folder (--audio) and an output folder (--out)")

    check_stretcher(settings)
    with (
        LanguageModel(settings.llm) if settings.llm else nullcontext() as model,
        ShardStore(out, "build", parameters.overwrite) as store,
    ):
        if model:
            runner.note(f"Captions that are new will be sent to the language model {model.settings.model}.")
            model.check_key()
        fetch_extractors()
        earlier = dataset_editions(runner, store.root, store.previous) if store.previous else []
        listed = listed if captions else with_written_captions(runner, listed, audio, store.root, settings)
        listed = decode_sources(runner, listed, settings, store.memo)
        assignment = _filter_and_split(runner, listed, earlier, settings, parameters.prune)

        clips = {member.source.id: plan_clips(member, settings) for member in members_of(assignment, settings)}
        missing = [[clip for clip in each if not store.has_clip(clip.key)] for each in clips.values()]
        assignment = assignment.without(_features_and_augment(runner, missing, store, settings))
        check_losses([] if parameters.prune else earlier, assignment)

        usable = [clip for source in assignment.sources for clip in clips[source.id]]
        planned = runner.run("plan shards", f"of {len(usable):,} clips", plan_shards, usable, store.published, settings)
        shards = _caption_and_write(runner, planned, store, settings, model)

        write_editions(store.root / RECORDINGS_NAME, assignment.editions)
        facts = {"settings": settings.model_dump(mode="json"), "inputs": described_inputs(inputs, out)}
        contents = shards, assignment.membership, assignment.rejections, facts | {"notes": listed.notes}
        publication = runner.run("publish", out, publish, store, *contents)
    runner.artifact("dataset-report", publication.markdown)
    if assignment.rejections:
        runner.artifact("rejected-files", render("rejections.md", rejections=assignment.rejections))
    summary, notes = summarise_build(assignment, settings, store.root), listed.notes + publication.notes
    return replace(summary, processed_clips=sum(map(len, missing)), notes=notes)


def _starter(runner: Runner, parameters: BuildParameters, seed: int) -> tuple[Path, Path]:
    if not (size := parameters.starter_size):
        raise InputError("a build needs a captions table (--captions), an audio folder (--audio), or both")
    return make_starter(runner, cache_folder() / f"starter-{seed}-{size}", size, seed)


def _filter_and_split(
    runner: Runner, listed: Listed, earlier: list[Edition], settings: BuildSettings, prune: bool
) -> Assignment:
    subject = f"{len(listed.sources):,} sources"
    sources = runner.run("filter", subject, filter_sources, listed.sources, settings.recipe)
    assignment = runner.run("split", subject, split_sources, sources, earlier, settings).without(listed.rejections)
    check_losses([] if prune else earlier, assignment)
    return assignment


def _features_and_augment(
    runner: Runner, sources: list[list[PlannedClip]], store: ShardStore, settings: BuildSettings
) -> list[Rejection]:
    """Store the clips with their variants, and return the sources that no worker survived."""
    lost = {}

    def reject(clips: list[PlannedClip], error: WorkerLostError) -> None:
        source = clips[0].member.source
        lost[source.id] = source.rejected(**error.rejection(source.file))

    job = partial(file_job, name=lambda clips: clips[0].member.source.id, reject=reject, weight=len)
    batches = clip_batches(sources, runner.workers)
    clips_by_key = {clips[0].key: clips for batch in batches for clips in batch}

    def augment(analyses: dict[str, Analysis]) -> Iterator[Job]:
        batch = [clips_by_key[key] for key in analyses if key in clips_by_key]
        yield job("augment", partial(augment_clips, settings, store.store, analyses), batch)

    jobs = (job("features", partial(analyse_clips, settings), batch, then=augment) for batch in batches)
    for file in runner.map("features and variants", jobs, sum(map(len, sources)), "clip"):
        store.add(file)
    return list(lost.values())


def _caption_and_write(
    runner: Runner, planned: list[PlannedShard], store: ShardStore, settings: BuildSettings, model: LanguageModel | None
) -> list[StoredFile]:
    """Return every shard, after writing those that the store lacks."""

    def chain(shard: PlannedShard) -> Job:
        clips = store.locations(clip.key for clip in shard.clips)

        def rephrase(rows: list[list[CaptionedRow]]) -> Iterator[Job]:
            # A language model is asked from this process, so that one rate limit holds and its key stays here.
            call = partial(rephrase_shard, settings, model, rows)
            yield Job("rephrase", shard.name, call, then=write, stays_here=bool(model))

        def write(rows: list[list[CaptionedRow]]) -> Iterator[Job]:
            yield Job("write shard", shard.name, partial(write_shard, shard, clips, store.store, rows))

        return Job("control sentences", shard.name, partial(caption_shard, shard, clips, settings), then=rephrase)

    stale = [shard for shard in planned if not store.shard(shard.inputs)]
    kept = [stored for shard in planned if (stored := store.shard(shard.inputs))]
    return kept + list(runner.map("captions and shards", map(chain, stale), len(stale), "shard"))

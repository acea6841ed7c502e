"""Figure 1 of the Mustango paper: filter, split, features, augment, control sentences, rephrase, publish."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.recordings import RECORDINGS_NAME, Edition
from intempo.data_contracts.settings.build import BuildSettings, chosen_settings
from intempo.data_contracts.settings.parameters import BuildParameters
from intempo.data_contracts.sources import Rejection, Source
from intempo.flows.sources import Listed, apply_corrections, decode_sources, gather_labels, list_sources
from intempo.flows.starter import make_starter
from intempo.tasks.analysis.downloads import MUSICNN_WEIGHTS
from intempo.tasks.analysis.extract import fetch_extractors
from intempo.tasks.audio.stretching import check_stretcher
from intempo.tasks.inputs.corrections import read_corrections
from intempo.tasks.language.language_model import LanguageModel
from intempo.tasks.musicbench.augment import augment_clips
from intempo.tasks.musicbench.clips import (
    Clip,
    PlannedClip,
    PlannedShard,
    clip_batches,
    hearing_key,
    plan_clips,
    plan_shards,
    seconds_of,
    source_batches,
)
from intempo.tasks.musicbench.control_sentences import CaptionedRow, caption_shard
from intempo.tasks.musicbench.features import hear_sources
from intempo.tasks.musicbench.filter import filter_sources
from intempo.tasks.musicbench.publish import publish
from intempo.tasks.musicbench.rephrase import rephrase_shard
from intempo.tasks.musicbench.split import Member, members_of, split_sources
from intempo.tasks.musicbench.summary import BuildSummary, summarise_build
from intempo.tasks.musicbench.write_shard import write_shard
from intempo.tasks.recordings.ledger import write_editions
from intempo.tasks.recordings.splitter import Assignment, check_captions_kept, check_losses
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
    settings = parameters.settings_of(BuildSettings, previous and chosen_settings(previous.settings))
    inputs = {"captions": optional_location(parameters.captions), "audio": optional_location(parameters.audio)}
    if out and previous:
        if previous.inputs is None and inputs["audio"] and not inputs["captions"] and had_table(out, previous):
            raise InputError(f"{out} was built from a captions table; name it with --captions, this once")
        inputs = kept_inputs(inputs, previous.inputs or {}, out)
    captions, audio = inputs.values() if any(inputs.values()) else _starter(runner, parameters, settings.seed)
    listed = runner.run("list sources", captions or audio, list_sources, captions, audio, settings)
    corrections = read_corrections(out) if out and audio else []

    if parameters.dry_run:  # with no audio folder, every row counts as one usable clip
        earlier = dataset_editions(runner, out, previous) if out and previous and audio else []
        with Memo(None) as memo:
            listed = decode_sources(runner, listed, settings, memo) if audio else listed
        listed, earlier = apply_corrections(listed, corrections, earlier, settings)
        assignment = _filter_and_split(runner, listed, earlier, settings, parameters.prune)
        return replace(summarise_build(assignment, settings), notes=listed.notes)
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
        earlier = dataset_editions(runner, store.root, store.previous)
        if not all(source.caption for source in listed.sources):
            MUSICNN_WEIGHTS.folder()
        listed = decode_sources(runner, listed, settings, store.memo)
        if captions and previous and not parameters.prune and had_table(out, previous):
            check_captions_kept(earlier, listed.sources, captions)
        listed, earlier = apply_corrections(listed, corrections, earlier, settings)
        if settings.recipe != "paper":
            listed = runner.run("owner's labels", f"of {len(listed.sources):,} sources", gather_labels, listed, audio)
        assignment = _filter_and_split(runner, listed, earlier, settings, parameters.prune)

        clips, lost, processed = _features_and_augment(runner, members_of(assignment, settings), store, settings)
        assignment = assignment.without(lost)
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
    return replace(summary, rows=publication.manifest.rows, processed_clips=processed, notes=notes)


def _starter(runner: Runner, parameters: BuildParameters, seed: int) -> tuple[Path, Path]:
    if not (size := parameters.starter_size):
        raise InputError("a build needs a captions table (--captions), an audio folder (--audio), or both")
    return make_starter(runner, cache_folder() / f"starter-{seed}-{size}", size, seed)


def _filter_and_split(
    runner: Runner, listed: Listed, earlier: list[Edition], settings: BuildSettings, prune: bool
) -> Assignment:
    subject = f"{len(listed.sources):,} sources"
    sources = runner.run("filter", subject, filter_sources, listed.sources, settings.recipe)
    assignment = runner.run("split", subject, split_sources, sources, earlier, settings, prune).without(
        listed.rejections
    )
    check_losses([] if prune else earlier, assignment)
    return assignment


def _features_and_augment(
    runner: Runner, members: list[Member], store: ShardStore, settings: BuildSettings
) -> tuple[dict[str, list[PlannedClip]], list[Rejection], int]:
    """Store what is missing. Return each source's clips, the sources that were lost, and the number of new clips."""
    by_id, lost = {member.source.id: member for member in members}, {}
    clips: dict[str, list[PlannedClip]] = {}

    def reject(source: Source, error: WorkerLostError) -> None:
        lost[source.id] = source.rejected(**error.rejection(source.file))

    def missing(name: str) -> list[PlannedClip]:
        return [clip for clip in clips[name] if not store.has_clip(clip.key)]

    def features(batch: list[Member]) -> Iterator[Job]:
        if unheard := [member.source for member in batch if member.source.id not in clips]:
            yield file_job("features", partial(hear_sources, settings), unheard, attrgetter("id"), reject, then=heard)
        yield from augment([member.source.id for member in batch if member.source not in unheard])

    def heard(found: dict[str, list[Clip]]) -> Iterator[Job]:
        for name, own in found.items():
            store.memo.put(hearing_key(by_id[name].source, settings), own)
            clips[name] = plan_clips(by_id[name], own, settings)
        return augment(list(found))

    def augment(names: list[str]) -> Iterator[Job]:
        for batch in clip_batches([*map(missing, names)], settings):
            yield file_job(
                "augment",
                partial(augment_clips, settings, store.store),
                batch,
                lambda part: part[0].member.source.id,
                lambda part, error: reject(part[0].member.source, error),
                lambda part: round(seconds_of(source := part[0].member.source) * len(part) / len(clips[source.id])),
            )

    for name, member in by_id.items():
        if (known := store.memo.get(hearing_key(member.source, settings))) is not None:
            clips[name] = plan_clips(member, [Clip(*each) for each in known], settings)
    todo = [member for name, member in by_id.items() if name not in clips or missing(name)]
    jobs = (job for batch in source_batches(todo, runner.workers) for job in features(batch))
    processed = 0
    for file in runner.map("features and variants", jobs, sum(seconds_of(each.source) for each in todo), "second"):
        store.add(file)
        processed += len(file.clips)
    silent = [by_id[name].source.rejected("silent", "no clip of it is audible") for name in clips if not clips[name]]
    return clips, [*lost.values(), *silent], processed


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

        writer = None if all(clip.member.source.caption for clip in shard.clips) else model
        call = partial(caption_shard, shard, clips, settings, writer)
        return Job("control sentences", shard.name, call, then=rephrase, stays_here=bool(writer))

    stale = [shard for shard in planned if not store.shard(shard.inputs)]
    kept = [stored for shard in planned if (stored := store.shard(shard.inputs))]
    return kept + list(runner.map("captions and shards", map(chain, stale), len(stale), "shard"))

"""Name each clip and shard by all that decides its content, so that a rerun can tell what it already has."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.sources import Clip, Split
from intempo.tasks.musicbench.split import Member
from intempo.tasks.runtime.runner import batches
from intempo.tasks.storage.buckets import hash_buckets

# Raise when the same inputs would give other audio or labels, or other captions.
_AUDIO_REVISION = 1
_TEXT_REVISION = 2

SHARD_CLIPS = 64
FILE_PREFIXES: dict[Split, tuple[str, ...]] = {
    "train": ("train",),
    "validation": ("validation",),
    "test": ("test_a", "test_b"),
}
_LONGEST_NAME = 180
_AUGMENTED_COST = 6  # times that of a clip with no variants
_BATCH_CLIPS = 16
_MOST_PARTS = 8  # of one long source; each part decodes it from the start


@dataclass(frozen=True)
class PlannedClip:
    member: Member
    clip: Clip
    name: str
    key: str


@dataclass(frozen=True)
class PlannedShard:
    prefix: str
    name: str
    clips: list[PlannedClip]
    inputs: str


def plan_clips(member: Member, settings: BuildSettings) -> list[PlannedClip]:
    variants = (settings.seed, settings.stretcher) if member.augmented else None
    # Its beats can be rewritten without changing its sound.
    score = member.source.identity if str(member.source.path).lower().endswith(MIDI_SUFFIXES) else None
    planned = []
    for clip in member.source.clips:
        name = f"{member.source.id}@{clip.number}"
        parts = (name, clip.start, clip.samples_digest, settings.recipe, settings.sample_rate, variants, score)
        planned.append(PlannedClip(member, clip, name, digest(_AUDIO_REVISION, *parts)))
    return planned


def plan_shards(clips: list[PlannedClip], published: list[list[str]], settings: BuildSettings) -> list[PlannedShard]:
    llm = settings.llm and (
        settings.llm.model,
        settings.llm.base_url,
        settings.llm.attempts,
        settings.llm.max_tokens,
    )
    text_settings = (_TEXT_REVISION, settings.seed, settings.sentence_weights, settings.rephrased_share, llm)
    shards = []
    for split, prefixes in FILE_PREFIXES.items():
        for members in _grouped([clip for clip in clips if clip.member.split == split], published):
            content = [(c.key, c.member.source.caption, c.member.source.is_audioset_eval) for c in members]
            shards += [
                PlannedShard(
                    prefix, f"{prefix}-{digest(members[0].name)[:8]}", members, digest(prefix, text_settings, content)
                )
                for prefix in prefixes
            ]
    return shards


def _grouped(clips: list[PlannedClip], published: list[list[str]]) -> list[list[PlannedClip]]:
    """Clips that share a published shard stay together, so new ones rewrite nothing but the scraps that they join."""
    new = {clip.key: clip for clip in clips}
    kept = list(filter(None, ([new.pop(key) for key in keys if key in new] for keys in published)))
    if not new:
        return kept
    scraps = [clip for group in kept if len(group) < SHARD_CLIPS // 4 for clip in group]
    kept = [group for group in kept if len(group) >= SHARD_CLIPS // 4]
    return kept + hash_buckets({clip.name: clip for clip in (*new.values(), *scraps)}, SHARD_CLIPS)


def audio_name(source_id: str, clip: int, variant: int) -> str:
    """Safe as a file name, and different for every audio of a dataset."""
    name = re.sub(r"^\.", "%2E", quote(source_id, safe=""))
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 40]}~{digest(source_id)}"
    return name + (f"@{clip}_{variant}" if variant else f"@{clip}")


def clip_batches(sources: list[list[PlannedClip]], workers: int) -> list[list[list[PlannedClip]]]:
    """Deal sources' clips into batches of similar cost. A long source is cut into parts."""
    parts = []
    for clips in sources:
        size = max(_BATCH_CLIPS, -(-len(clips) // _MOST_PARTS))
        parts += [clips[start : start + size] for start in range(0, len(clips), size)]
    parts.sort(key=lambda clips: -len(clips))  # a long track must not be the last to start

    def cost(clips: list[PlannedClip]) -> int:
        return len(clips) * (_AUGMENTED_COST if clips[0].member.augmented else 1)

    return batches(parts, cost, workers, _BATCH_CLIPS * _AUGMENTED_COST, least=_AUGMENTED_COST)

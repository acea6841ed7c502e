"""Name each clip and shard by all that decides its content, so that a rerun can tell what it already has."""

import json
import re
import zlib
from base64 import b85decode, b85encode
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

from intempo.data_contracts.features import Analysis, Features
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.sources import Source, Split
from intempo.tasks.captioning.writing import file_tags
from intempo.tasks.musicbench.split import Member
from intempo.tasks.runtime.runner import batches
from intempo.tasks.storage.dealing import hash_buckets

# Raise when the same inputs would give other labels, other audio or tags, or other captions.
_LABELS_REVISION = 2
_AUDIO_REVISION = 4
_TEXT_REVISION = 2

SHARD_CLIPS = 64
_SHARD_SAMPLES = 250e6  # about 300 MB of FLAC
FILE_PREFIXES: dict[Split, tuple[str, ...]] = {
    "train": ("train",),
    "validation": ("validation",),
    "test": ("test_a", "test_b"),
}
_LONGEST_NAME = 180
_AUGMENTED_COST = 6  # times that of a clip with no variants
_BATCH_SECONDS = 160
_MOST_PARTS = 8  # of one long source; each part decodes it from the start


class Clip(NamedTuple):
    """One audible part of a source. Its place is counted in the source's own samples."""

    number: int
    start: int
    length: int
    labels: str  # compressed, as a build holds those of every clip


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


def packed_labels(analysis: Analysis, label_sources: dict[str, str]) -> str:
    return b85encode(zlib.compress(json.dumps([analysis.to_record(), label_sources]).encode())).decode()


def unpacked_labels(clip: Clip) -> tuple[Analysis, dict[str, str]]:
    """Return a clip's analysis, and where each of its stated labels came from."""
    record, label_sources = json.loads(zlib.decompress(b85decode(clip.labels)))
    features = (Features.from_record(each) for each in (record, record["estimates"]))
    return Analysis(next(features), next(features), record["confidence"]), label_sources


def hearing_key(source: Source, settings: BuildSettings) -> str:
    """Return a digest of all that decides where a source is cut and what its labels are."""
    # A MIDI file's beats can be rewritten without changing its sound.
    score = source.identity if str(source.path).lower().endswith(MIDI_SUFFIXES) else None
    told = None if settings.recipe == "paper" else (repr(source.labels), source.caption)
    cutting = (settings.clip_seconds, settings.min_seconds, settings.cut_on_bars)
    return digest(
        _LABELS_REVISION, source.signature, source.sound and source.sound.length, source.span, score, told, cutting
    )


def plan_clips(member: Member, clips: list[Clip], settings: BuildSettings) -> list[PlannedClip]:
    source = member.source
    assert source.sound
    sound = (source.signature, source.span, settings.sample_rate, settings.channels > 1 and source.sound.stereo_digest)
    variants = (settings.seed, settings.stretcher, settings.recipe) if member.augmented else None
    tagging = None if source.caption else (settings.tagger, file_tags(source.sound.tags))
    return [
        PlannedClip(member, clip, name, digest(_AUDIO_REVISION, name, clip, sound, variants, tagging))
        for clip in clips
        if (name := f"{source.id}@{clip.number}")
    ]


def plan_shards(clips: list[PlannedClip], published: list[list[str]], settings: BuildSettings) -> list[PlannedShard]:
    llm = settings.llm and (
        settings.llm.model,
        settings.llm.base_url,
        settings.llm.attempts,
        settings.llm.max_tokens,
    )
    text_settings = (
        _TEXT_REVISION,
        settings.recipe,
        settings.seed,
        settings.sentence_weights,
        settings.rephrased_share,
        llm,
    )
    shards, size = [], max(1, min(SHARD_CLIPS, int(_SHARD_SAMPLES // settings.clip_samples)))
    for split, prefixes in FILE_PREFIXES.items():
        for members in _grouped([clip for clip in clips if clip.member.split == split], published, size):
            content = [(clip.key, _row_facts(clip.member.source)) for clip in members]
            shards += [
                PlannedShard(
                    prefix, f"{prefix}-{digest(members[0].name)[:8]}", members, digest(prefix, text_settings, content)
                )
                for prefix in prefixes
            ]
    return shards


def _row_facts(source: Source) -> tuple[Any, ...]:
    return source.caption, source.is_audioset_eval, source.credits, source.group


def _grouped(clips: list[PlannedClip], published: list[list[str]], size: int) -> list[list[PlannedClip]]:
    """Group clips into shards. Published groups stay together unless small, so new clips rewrite little."""
    new = {clip.key: clip for clip in clips}
    kept = list(filter(None, ([new.pop(key) for key in keys if key in new] for keys in published)))
    if not new:
        return kept
    scraps = [clip for group in kept if len(group) < size // 4 for clip in group]
    kept = [group for group in kept if len(group) >= size // 4]
    return kept + hash_buckets({clip.name: clip for clip in (*new.values(), *scraps)}, size)


def audio_name(source_id: str, clip: int, variant: int) -> str:
    """Return a name that is safe for a file, and differs for every audio of a dataset."""
    name = re.sub(r"^\.", "%2E", quote(source_id, safe=""))
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 40]}~{digest(source_id)}"
    return name + (f"@{clip}_{variant}" if variant else f"@{clip}")


def clip_batches(sources: list[list[PlannedClip]], settings: BuildSettings) -> list[list[list[PlannedClip]]]:
    """Deal sources' clips into batches of similar cost. A long source is cut into parts."""
    most, parts = max(1, int(_BATCH_SECONDS // settings.clip_seconds)), []
    for clips in sources:
        size = max(most, -(-len(clips) // _MOST_PARTS))
        parts += [clips[start : start + size] for start in range(0, len(clips), size)]
    return batches(parts, len, 1, most, least=most)


def source_batches(members: list[Member], workers: int) -> list[list[Member]]:
    """Deal sources into batches of similar cost, the longest first, so that the workers finish together."""

    def cost(member: Member) -> int:
        return seconds_of(member.source) * (_AUGMENTED_COST if member.augmented else 1)

    members = sorted(members, key=lambda member: -seconds_of(member.source))
    return batches(members, cost, workers, _BATCH_SECONDS * _AUGMENTED_COST, least=10 * _AUGMENTED_COST)


def seconds_of(source: Source) -> int:
    return round(source.sound.length / source.sound.rate) if source.sound else 0

"""The augment stage: each clip and its pitch, tempo and volume variants, as audio with labels."""

from pathlib import Path

import pyarrow as pa

from intempo.data_contracts.augmentation import Augmentation, draw_variants
from intempo.data_contracts.features import Analysis
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.schema import CLIP_SCHEMA
from intempo.data_contracts.seeding import rng_for
from intempo.data_contracts.settings.build import BuildSettings
from intempo.tasks.audio.decoding import encode
from intempo.tasks.audio.stretching import render_variant
from intempo.tasks.musicbench.clips import PlannedClip, audio_name
from intempo.tasks.musicbench.features import decoded
from intempo.tasks.storage.shards import StoredFile, StoreWriter


def augment_clips(
    settings: BuildSettings, store: Path, analyses: dict[str, Analysis], sources: list[list[PlannedClip]]
) -> StoredFile:
    """Store each source's clips with their variants, whose labels are the clip's own, transformed."""
    with StoreWriter(store, CLIP_SCHEMA) as writer:
        for clips in sources:
            for clip, audio in decoded(clips, settings):
                writer.add(clip.key, _clip_table(clip, audio, analyses[clip.key], settings))
        return writer.finish("clips")


def _clip_table(planned: PlannedClip, audio: Audio, analysis: Analysis, settings: BuildSettings) -> pa.Table:
    rng, plain = rng_for(settings.seed, planned.name, "augment"), audio.at_rate(settings.sample_rate)
    variants = [Augmentation(), *(draw_variants(audio.duration, rng) if planned.member.augmented else ())]
    renders = [(variant, render_variant(audio, variant, settings, plain)) for variant in variants]
    source_id = planned.member.source.id
    rows = [
        {
            "source_id": source_id,
            "clip": planned.clip.number,
            "variant": variant,
            "offset": planned.clip.start,
            "duration": len(samples) / settings.sample_rate,
            "sample_rate": settings.sample_rate,
            "audio": {
                "bytes": encode(samples, settings.sample_rate),
                "path": f"{audio_name(source_id, planned.clip.number, variant)}.flac",
            },
            **augmentation.to_record(),
            **analysis.changed(augmentation.relabel).to_record(),
        }
        for variant, (augmentation, samples) in enumerate(renders)
    ]
    return pa.Table.from_pylist(rows, CLIP_SCHEMA)

"""The augment stage: each clip and its pitch, tempo and volume variants, as audio with labels."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from intempo.data_contracts.augmentation import Augmentation, draw_mild_variants, draw_paired_variants, draw_variants
from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.schema import CLIP_SCHEMA
from intempo.data_contracts.seeding import digest, rng_for
from intempo.data_contracts.settings.build import BuildSettings
from intempo.tasks.audio.decoding import downmix, read_cuts, to_stereo
from intempo.tasks.audio.encoding import encode
from intempo.tasks.audio.stretching import render_variants
from intempo.tasks.captioning.writing import clip_tags
from intempo.tasks.musicbench.clips import PlannedClip, audio_name, unpacked_labels
from intempo.tasks.musicbench.features import unchanged
from intempo.tasks.runtime.watchdog import still_working
from intempo.tasks.storage.files import file_identity
from intempo.tasks.storage.locations import is_remote
from intempo.tasks.storage.shards import StoredFile, StoreWriter


def augment_clips(settings: BuildSettings, store: Path, sources: list[list[PlannedClip]]) -> StoredFile:
    """Store each source's clips with their variants, whose labels are the clip's own, transformed."""
    with StoreWriter(store, CLIP_SCHEMA) as writer:
        for clips in sources:
            source = clips[0].member.source
            assert source.path
            with unchanged(source):
                channels = read_cuts(source.path, source.span, [(each.clip.start, each.clip.length) for each in clips])
                for planned, audio in zip(clips, channels, strict=True):
                    writer.add(planned.key, _clip_table(planned, audio, settings))
                if not is_remote(source.path) and digest(file_identity(source.path)) != source.identity:
                    raise UnusableAudioError("changed", source.file)
        return writer.finish("clips")


def _clip_table(planned: PlannedClip, channels: Audio, settings: BuildSettings) -> pa.Table:
    source, clip = planned.member.source, planned.clip
    assert source.sound
    mono = Audio(downmix(channels.samples), channels.rate)
    is_stereo = settings.channels > 1 and len(channels.samples) > 1
    audio = Audio(to_stereo(channels.samples), channels.rate) if is_stereo else mono
    rng, variants = rng_for(settings.seed, planned.name, "augment"), [Augmentation()]
    if planned.member.augmented:
        draw = draw_variants if settings.recipe == "paper" else draw_paired_variants
        variants += draw_mild_variants(rng) if settings.recipe == "hifi" else draw(audio.duration, rng)
    analysis, label_sources = unpacked_labels(clip)
    shared = {
        "source_id": source.id,
        "clip": clip.number,
        "offset": (source.span.start if source.span else 0) + clip.start / audio.rate,
        "sample_rate": settings.sample_rate,
        "channels": settings.channels,
        "label_sources": label_sources,
        "tags": [] if source.caption else clip_tags(mono, source.sound.power, source.sound.tags, settings.tagger),
    }
    rows = {}
    for number, samples in render_variants(audio, variants, settings):
        still_working()
        variant = variants[number]
        flac = encode(np.broadcast_to(samples, (settings.channels, samples.shape[-1])), settings.sample_rate)
        own = {"variant": number, "duration": samples.shape[-1] / settings.sample_rate, **variant.to_record()}
        own["audio"] = {"bytes": flac, "path": f"{audio_name(source.id, clip.number, number)}.flac"}
        rows[number] = shared | own | analysis.changed(variant.relabel).to_record()
    return pa.Table.from_pylist([rows[number] for number in sorted(rows)], CLIP_SCHEMA)

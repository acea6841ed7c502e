"""Stages 2 and 3 for a batch of sources: analyse each clip once, and derive its variants from that."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from intempo.data_contracts.augmentation import Augmentation, draw_variants
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.errors import IntempoError, UnusableAudioError
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.schema import CLIP_SCHEMA
from intempo.data_contracts.seeding import rng_for
from intempo.data_contracts.sources import Rejection
from intempo.tasks.analysis.extract import analyse, true_rhythm
from intempo.tasks.audio.decoding import encode
from intempo.tasks.audio.stretching import render_variant
from intempo.tasks.musicbench.clips import PlannedClip, audio_name
from intempo.tasks.storage.shards import StoredFile, StoreWriter
from intempo.tasks.inputs.probe import samples_digest, source_windows


@dataclass(frozen=True)
class BatchResult:
    file: StoredFile | None
    summary: str
    rejection: Rejection | None = None


class _Stopwatch:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.seconds: dict[str, float] = {"analysed": 0.0, "rendered": 0.0}

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.counts[step] += 1
        self.seconds[step] += time.perf_counter() - started

    def __str__(self) -> str:
        return (
            f"Features: {self.counts['analysed']} clips in {self.seconds['analysed']:.2f} s. "
            f"Variants: {self.counts['rendered']} in {self.seconds['rendered']:.2f} s."
        )


def process_audio_batch(sources: list[list[PlannedClip]], settings: BuildSettings, store: Path) -> BatchResult:
    """`sources` holds, for each source, those of its clips that are not stored yet."""
    stopwatch = _Stopwatch()
    with StoreWriter(store, CLIP_SCHEMA) as writer:
        for clips in sources:
            for clip, audio in _decoded(clips, settings):
                writer.add(clip.key, _clip_table(clip, audio, settings, stopwatch))
        return BatchResult(writer.finish("clips"), str(stopwatch))


def _decoded(clips: list[PlannedClip], settings: BuildSettings) -> Iterator[tuple[PlannedClip, Audio]]:
    source = clips[0].member.source
    wanted = {planned.clip.number: planned for planned in clips}
    try:
        for number, audio in source_windows(source, settings):
            if number in wanted and samples_digest(audio) == wanted[number].clip.samples_digest:
                yield wanted.pop(number), audio
            if not wanted:
                return
    except UnusableAudioError as error:  # it decoded a moment ago, so any other fault is a change
        if error.reason == "inaccessible":
            raise IntempoError(f"{error}; run the build again to go on") from None
    raise IntempoError(f"{source.path} changed during the build; run it again to go on")


def _clip_table(planned: PlannedClip, audio: Audio, settings: BuildSettings, stopwatch: _Stopwatch) -> pa.Table:
    with stopwatch.timing("analysed"):
        assert planned.member.source.path
        rhythm = true_rhythm(planned.member.source.path, planned.clip.start, audio.duration)
        analysis = analyse(audio, settings.recipe, rhythm)
    plain = audio.at_rate(settings.sample_rate)
    renders = [(Augmentation(), render_variant(audio, Augmentation(), settings, plain))]
    if planned.member.augmented:
        for augmentation in draw_variants(audio.duration, rng_for(settings.seed, planned.name, "augment")):
            with stopwatch.timing("rendered"):
                renders.append((augmentation, render_variant(audio, augmentation, settings, plain)))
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

"""The control-sentence stage: the text of every row, from the labels alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from intempo.data_contracts.augmentation import Augmentation
from intempo.data_contracts.features import Features
from intempo.data_contracts.manifest import SUBSET_FILES
from intempo.data_contracts.prompts.correcting import corrected
from intempo.data_contracts.prompts.sentences import control_sentences, controls_of, draw_topics, full_stop
from intempo.data_contracts.prompts.stated import Stated, restate
from intempo.data_contracts.schema import CLIP_SCHEMA
from intempo.data_contracts.seeding import rng_for
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.sources import Source
from intempo.tasks.captioning.writing import ask_for_captions, plain_caption
from intempo.tasks.language.language_model import LanguageModel
from intempo.tasks.musicbench.clips import PlannedClip, PlannedShard
from intempo.tasks.musicbench.split import SPLIT_SUBSETS
from intempo.tasks.storage.shards import ClipLocation, read_clips

Rephraser = Literal["none", "rules", "llm", "unfaithful", "unanswered"]

_LABEL_COLUMNS = [name for name in CLIP_SCHEMA.names if name not in ("audio", "estimates", "confidence")]


@dataclass(frozen=True)
class CaptionedRow:
    id: str
    source: Source
    subset: str
    variant: int
    description: str  # the source's caption, made true of this variant
    controls: Stated
    sentences: Mapping[str, str]  # for every control, by topic
    topics: list[str]  # those that the caption states
    wants_rephrasing: bool
    rephrased: str | None = None
    rephraser: Rephraser = "none"

    @property
    def enriched(self) -> str:
        if not self.topics:
            return self.description
        return " ".join([full_stop(self.description), *(self.sentences[topic] for topic in self.topics)])

    def to_record(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "subset": self.subset,
            "caption": self.rephrased or self.enriched,
            "original_caption": self.source.caption,
            "enriched_caption": self.enriched,
            "rephraser": self.rephraser,
            "control_sentences": self.sentences,
            "low_quality": self.source.low_quality,
            "is_audioset_eval": self.source.is_audioset_eval,
            "group": self.source.group or None,
            **self.source.credits,
        }


def caption_shard(
    shard: PlannedShard, locations: list[ClipLocation], settings: BuildSettings, model: LanguageModel | None = None
) -> list[list[CaptionedRow]]:
    """Return the rows of each of the shard's clips. A `model` writes the captions of those that came without one."""
    variants = [table.to_pylist() for table in read_clips(locations, _LABEL_COLUMNS)]
    replies = ask_for_captions(model, [rows[0]["tags"] for rows in variants]) if model else [None] * len(variants)
    return [
        [row for row in _caption_clip(clip, rows, reply, settings) if SUBSET_FILES[row.subset] == shard.prefix]
        for clip, rows, reply in zip(shard.clips, variants, replies, strict=True)
    ]


def _caption_clip(
    clip: PlannedClip, variants: list[dict[str, Any]], reply: str | None, settings: BuildSettings
) -> list[CaptionedRow]:
    def written(features: Features) -> str:  # from the same draws for every variant
        return reply or plain_caption(variants[0]["tags"], features, rng_for(settings.seed, clip.name, "describe"))

    has_caption = bool((source := clip.member.source).caption)
    source = source if has_caption else replace(source, caption=written(Features.from_record(variants[0])))
    rows = []
    for variant, labels in enumerate(variants):
        rng = rng_for(settings.seed, f"{clip.name}/{variant}", "captions")
        augmentation = Augmentation.from_record(labels)
        controls = controls_of(features := Features.from_record(labels), augmentation.ramp, rng)
        sentences = control_sentences(controls, rng)
        description = restate(source.caption, augmentation) if has_caption else written(features)
        if settings.recipe != "paper":
            description = corrected(description, features)
        for subset in ("augmented",) if variant else SPLIT_SUBSETS[clip.member.split]:
            if variant:
                topics = draw_topics(list(sentences), settings.sentence_weights, rng)
                wants_rephrasing = rng.random() < settings.rephrased_share
            else:
                topics = [] if subset in ("train_a", "test_a") else list(sentences)
                wants_rephrasing = subset == "train_c"
            row_id = f"{clip.name}/{subset}" + (f"_{variant}" if variant else "")
            rows.append(
                CaptionedRow(
                    row_id,
                    source,
                    subset,
                    variant,
                    description,
                    controls,
                    sentences,
                    topics,
                    wants_rephrasing,
                )
            )
    return rows

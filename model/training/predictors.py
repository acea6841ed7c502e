"""Training the beat or the chord predictor."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

import torch
from transformers import AutoModel, AutoTokenizer, T5ForConditionalGeneration

from intempo.data_contracts.manifest import StoredDataset
from intempo.data_contracts.settings.training import PredictorSettings
from intempo.model.hub import load_pretrained
from intempo.model.predictors.beats import BeatObjective, BeatPredictor
from intempo.model.predictors.chords import ChordObjective, ChordPredictor
from intempo.model.predictors.examples import CaptionedLabels
from intempo.model.predictors.stored import save_predictor
from intempo.model.training.loop import Callbacks, Log, fit
from intempo.model.training.rows import split_rows, training_shards


def train_predictor(
    name: Literal["beats", "chords"],
    dataset: StoredDataset,
    validating: Collection[str],
    settings: PredictorSettings,
    out: Path,
    work: Path,
    callbacks: Callbacks,
) -> Log | None:
    labels = CaptionedLabels(map(dataset.open_shard, training_shards(dataset)))
    rows = split_rows(labels.source_ids(), validating, dataset.manifest)
    torch.manual_seed(settings.seed)
    objective: BeatObjective | ChordObjective
    if name == "beats":
        backbone = load_pretrained(AutoModel, settings.beat_backbone, dtype=torch.float32)
        if getattr(backbone, "pooler", None):
            backbone.pooler.requires_grad_(False)  # unused, and processes would wait for its gradients
        tokenizer = load_pretrained(AutoTokenizer, settings.beat_backbone)
        objective = BeatObjective(BeatPredictor(backbone, tokenizer), labels, rows)
    else:
        backbone = load_pretrained(T5ForConditionalGeneration, settings.chord_backbone, dtype=torch.float32)
        tokenizer = load_pretrained(AutoTokenizer, settings.chord_backbone)
        objective = ChordObjective(ChordPredictor(backbone, tokenizer), labels, rows)
    log = fit(objective, settings, work, callbacks)
    if log is not None:
        save_predictor(objective.network, out)
    return log

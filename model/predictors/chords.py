"""The chord predictor: FLAN-T5, from a caption and its beats to chords and their times."""

import re
from collections.abc import Iterable
from contextlib import suppress
from random import Random
from typing import Any

import torch
from torch import Tensor, nn

from intempo.data_contracts.chords import NO_CHORD, Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import ChordSpan, Features
from intempo.model.predictors.examples import HORIZON_SECONDS, MAX_TOKENS, CaptionedLabels
from intempo.model.training.objective import Batch, Objective
from intempo.model.training.rows import Rows

_MAX_ANSWER_TOKENS = 128
_ITEM = re.compile(r"(\S+) at (\d+(?:\.\d+)?)")


def question(caption: str, rhythm: Features) -> str:
    """Return the predictor's input. The released weights expect a backslash and an n, not a line break."""
    times = " , ".join(str(round(beat.time, 2)) for beat in rhythm.beats if beat.time < HORIZON_SECONDS)
    return f"Caption: {caption} \\n Timestamps: {times} \\n Max Beat: {rhythm.meter or 0}"


def answer(features: Features) -> str:
    items = [f"{span.chord} at {span.start:.2f}" for span in features.chords if span.start < HORIZON_SECONDS]
    return " n ".join(items) or f"{NO_CHORD} at 0.00"


def read_answer(text: str) -> tuple[ChordSpan, ...]:
    """Parse the predictor's output, skipping items that are not chords or are out of order."""
    changes: list[tuple[float, Chord]] = []
    for label, time in _ITEM.findall(text):
        if (changes[-1][0] if changes else -1) < float(time) < HORIZON_SECONDS:
            with suppress(InputError):
                changes.append((float(time), Chord.parse(label)))
    ends = [*(start for start, _ in changes[1:]), HORIZON_SECONDS]
    return tuple(ChordSpan(start, end, chord) for (start, chord), end in zip(changes, ends, strict=False))


class ChordPredictor(nn.Module):
    def __init__(self, t5: Any, tokenizer: Any) -> None:
        super().__init__()
        self.t5, self.tokenizer = t5, tokenizer

    def tokens(self, texts: list[str], limit: int = MAX_TOKENS) -> Any:
        return self.tokenizer(texts, padding=True, truncation=True, max_length=limit, return_tensors="pt")

    @torch.no_grad()
    def predict(self, caption: str, rhythm: Features) -> tuple[ChordSpan, ...]:
        asked = self.tokens([question(caption, rhythm)]).to(self.t5.device)
        ids = self.t5.generate(**asked, num_beams=5, min_length=8, max_length=_MAX_ANSWER_TOKENS, early_stopping=True)
        return read_answer(self.tokenizer.decode(ids[0], skip_special_tokens=True))


class ChordObjective(Objective):
    network: ChordPredictor
    overflows_in_float16 = True

    def __init__(self, network: ChordPredictor, labels: CaptionedLabels, rows: tuple[Rows, Rows]) -> None:
        super().__init__(network, *rows)
        self.labels = labels

    def batch(self, rows: Iterable[tuple[int, int]], rng: Random, training: bool) -> Batch:
        examples = [self.labels.get(*row) for row in rows]
        asked = self.network.tokens([question(*example) for example in examples])
        told = self.network.tokens([answer(features) for _, features in examples], _MAX_ANSWER_TOKENS)
        labels = told.input_ids.masked_fill(told.attention_mask == 0, -100)
        return {"input_ids": asked.input_ids, "attention_mask": asked.attention_mask, "labels": labels}

    def forward(self, batch: Batch) -> Tensor:
        return self.network.t5(**batch).loss

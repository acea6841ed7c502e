"""The beat predictor: an encoder (DeBERTa in the paper) that reads the metre at token 0 and an interval at each."""

from collections.abc import Iterable
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from intempo.data_contracts.features import Beat, Features
from intempo.model.predictors.examples import HORIZON_SECONDS, MAX_TOKENS, CaptionedLabels
from intempo.model.training.objective import Batch, Objective
from intempo.model.training.rows import Rows

_METERS = 4
_MOST_BEATS = 50
_IGNORED = -100


class BeatPredictor(nn.Module):
    """An encoder with a metre head and an interval head, named as in the released weights."""

    def __init__(self, backbone: Any, tokenizer: Any, head_widths: tuple[int, int] | None = None) -> None:
        super().__init__()
        width = backbone.config.hidden_size
        meter_width, interval_width = head_widths or (width, width)
        self.deberta, self.tokenizer = backbone, tokenizer
        self.hidden1, self.classifier = nn.Linear(width, meter_width), nn.Linear(meter_width, _METERS)
        self.hidden2, self.regressor = nn.Linear(width, interval_width), nn.Linear(interval_width, 1)

    def tokens(self, captions: list[str]) -> Batch:
        encoded = self.tokenizer(captions, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        return {"input_ids": encoded.input_ids, "attention_mask": encoded.attention_mask}

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.deberta(input_ids, attention_mask=attention_mask).last_hidden_state
        return self.classifier(self.hidden1(hidden[:, 0])), self.regressor(self.hidden2(hidden))[..., 0]

    @torch.no_grad()
    def predict(self, caption: str) -> Features:
        """Predict the metre, tempo and beats. There is one beat for each token, so a short caption gives few."""
        device = self.classifier.weight.device
        meters, intervals = self(**{name: value.to(device) for name, value in self.tokens([caption]).items()})
        meter = int(meters[0].argmax()) + 1
        times = intervals[0].cumsum(0).tolist()[:_MOST_BEATS]
        times = times[: next((index for index, time in enumerate(times) if time >= HORIZON_SECONDS), len(times))]
        period = float(np.median(np.diff(times))) if len(times) > 1 else 0
        beats = tuple(Beat(round(time, 2), index % meter + 1) for index, time in enumerate(times))
        return Features(bpm=round(60 / period, 1) if period > 0 else None, meter=meter, beats=beats)


class BeatObjective(Objective):
    network: BeatPredictor

    def __init__(self, network: BeatPredictor, labels: CaptionedLabels, rows: tuple[Rows, Rows]) -> None:
        super().__init__(network, *rows)
        self.labels = labels

    def batch(self, rows: Iterable[tuple[int, int]], rng: Random, training: bool) -> Batch:
        captions, features = zip(*(self.labels.get(*row) for row in rows), strict=True)
        batch = self.network.tokens(list(captions))
        intervals = torch.full(batch["input_ids"].shape, torch.nan)
        for row, each in zip(intervals, features, strict=True):
            gaps = np.diff([0, *(beat.time for beat in each.beats)])[: len(row)]
            row[: len(gaps)] = torch.from_numpy(gaps)
        meters = [each.meter - 1 if each.meter and each.meter <= _METERS else _IGNORED for each in features]
        return batch | {"intervals": intervals, "meters": torch.tensor(meters)}

    def forward(self, batch: Batch) -> Tensor:
        meters, intervals = self.network(batch["input_ids"], batch["attention_mask"])
        known = ~batch["intervals"].isnan() & batch["attention_mask"].bool()
        timing = (intervals[known] - batch["intervals"][known]).square().sum() / known.sum().clamp(min=1)
        return timing + functional.cross_entropy(meters, batch["meters"], reduction="sum") / len(meters)

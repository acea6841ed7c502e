"""The objective that trains a denoiser on encoded shards."""

from collections.abc import Iterable
from functools import lru_cache
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from intempo.model.conditions import Condition
from intempo.model.denoisers.base import Denoiser
from intempo.model.texture import TEXTURE_FRAMES, cues, measure
from intempo.model.training.cache import EncodedShard
from intempo.model.training.dropout import dropped_inputs, shortened, should_shorten
from intempo.model.training.objective import Batch, Objective
from intempo.model.training.rows import Rows

_ROWS_FOR_STATISTICS = 256
_ROWS_FOR_TEXTURES = 2048
_TEXTURE_STRIDE = TEXTURE_FRAMES // 3  # crops that start near each other share a texture, which is measured once
_REMEMBERED = 2**13  # rows, and textures
_LEAST_VALIDATION_ROWS = 32


class DiffusionObjective(Objective):
    network: Denoiser

    def __init__(
        self, denoiser: Denoiser, shards: list[EncodedShard], rows: tuple[Rows, Rows], crop: int, empty_text: Tensor
    ) -> None:
        training, validation = rows
        # A few clips still give a steady loss when each is tried at many noise levels.
        validation = np.tile(validation, (-(-_LEAST_VALIDATION_ROWS // len(validation)), 1))
        super().__init__(denoiser, training, validation)
        self.shards, self.crop, self.empty_text = shards, crop, empty_text
        self.overflows_in_float16 = denoiser.overflows_in_float16
        self.mean_sentences = float(np.concatenate([shard.sentence_counts() for shard in shards]).mean())
        self._example = lru_cache(_REMEMBERED)(EncodedShard.example)
        self._measured = lru_cache(_REMEMBERED)(lambda shard, frames: measure(shard.latents(frames)[None]))

    def fit_normalisation(self) -> None:
        rows = self.training_rows[:: max(1, len(self.training_rows) // _ROWS_FOR_STATISTICS)]
        latents = torch.cat([self.shards[s].latents(self.shards[s].example(row).frames) for s, row in rows], dim=1)
        self.network.mean.copy_(latents.mean(dim=1, keepdim=True))
        self.network.deviation.copy_((latents - latents.mean(dim=1, keepdim=True)).std())

    def fit_textures(self) -> None:
        if self.network.textures is None:
            return
        measured, cued = [], []
        for number, row in np.random.default_rng(0).permutation(self.training_rows)[:_ROWS_FOR_TEXTURES]:
            shard = self.shards[number]
            example = self._example(shard, row)
            measured.append(self._measured(shard, example.frames[:TEXTURE_FRAMES]))
            cued.append(cues(example.plan, shard.text(example.units)))
        self.network.textures.fit(torch.cat(measured), torch.stack(cued))

    def hidden_matrices(self) -> list[Tensor]:
        return self.network.hidden_matrices()

    def batch(self, rows: Iterable[tuple[int, int]], rng: Random, training: bool) -> Batch:
        latents, conditions = zip(*(self._item(self.shards[s], row, rng, training) for s, row in rows), strict=True)
        frames = max(each.shape[1] for each in latents) if self.network.masks_padding else self.crop
        clean = torch.stack([functional.pad(each, (0, frames - each.shape[1])) for each in latents])
        count = len(clean)
        return self.network.collate(conditions, frames) | {
            "clean": clean,
            "present": torch.arange(frames) < torch.tensor([each.shape[1] for each in latents])[:, None, None],
            "noise": torch.randn(clean.shape, generator=torch.Generator().manual_seed(rng.getrandbits(63))),
            # Evenly spread noise levels steady the loss.
            "quantiles": (torch.arange(count) + rng.uniform(0.001, 0.999)) / count,
        }

    def _item(self, shard: EncodedShard, row: int, rng: Random, training: bool) -> tuple[Tensor, Condition]:
        plan, frames, units, short_units, is_sung = self._example(shard, row)
        crop = self.network.window_frames if is_sung else self.crop
        first = rng.randrange(max(1, len(frames) - crop + 1))
        if training and should_shorten(int(shard.sentence_counts()[row]), self.mean_sentences, rng):
            units = short_units or shortened(units, rng)
        shares = self.network.unconditioned_share, self.network.chordless_share
        dropped = dropped_inputs(rng, self.network.drops_only_text, *shares) if training else ()
        condition = Condition(plan, shard.text(units), first)
        if self.network.textures is not None:
            start = min(first, max(0, len(frames) - TEXTURE_FRAMES)) // _TEXTURE_STRIDE * _TEXTURE_STRIDE
            texture = self.network.textures.scaled(self._measured(shard, frames[start:][:TEXTURE_FRAMES]))
            condition = condition._replace(textures=tuple(texture))
        return shard.latents(frames[first : first + crop]), condition.without(dropped, self.empty_text)

    def forward(self, batch: Batch) -> Tensor:
        network = self.network
        clean = (batch["clean"] - network.mean) / network.deviation * batch["present"]
        errors = network.errors(clean, batch["noise"], batch["quantiles"], batch)
        return (errors * batch["present"]).sum() / (batch["present"].sum() * clean.shape[1])

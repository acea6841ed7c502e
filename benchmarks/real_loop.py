"""Time the real training loop, with its loader, optimizer and averaged weights, on a shard of encoded noise."""

import io
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile
import torch
from torch import Tensor

from benchmarks.clock import now
from intempo.data_contracts.settings.training import TrainSettings
from intempo.model.devices import briefly_on, pick_device
from intempo.model.planning.planner import make_plan
from intempo.model.stored import Model
from intempo.model.text_encoder import BaseTextEncoder
from intempo.model.training.cache import EncodedShard, ShardEncoder
from intempo.model.training.diffusion import DiffusionObjective
from intempo.model.training.loop import Callbacks, fit

PLAN = make_plan("A folk song in D major at 126 BPM.", 10)
WARM_UP_STEPS = 2


class RandomText(BaseTextEncoder):
    """Stands in for T5, which would have to be downloaded."""

    by_sentence = False

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def embed_units(self, units: Sequence[str]) -> list[Tensor]:
        return [torch.randn(60 if unit else 1, self.width) for unit in units]


def encoded_noise(model: Model, path: Path) -> EncodedShard:
    rate, flac, table = model.codec.sample_rate, io.BytesIO(), io.BytesIO()
    soundfile.write(flac, np.random.default_rng(0).uniform(-0.5, 0.5, round(PLAN.duration * rate)), rate, format="FLAC")
    row = PLAN.to_record() | {"id": "noise", "source_id": "noise", "caption": PLAN.text, "augmentation": None}
    pq.write_table(pa.Table.from_pylist([row | {"audio": {"path": "noise", "bytes": flac.getvalue()}}]), table)
    with briefly_on(device := pick_device(), model.codec, model.text_encoder):
        ShardEncoder(model.codec, model.text_encoder, device).encode(pq.ParquetFile(table), path)
    return EncodedShard(path)


def clips_a_second(model: Model, settings: TrainSettings, steps: int) -> float:
    """Return the rate of training over `steps`. The run stops before its first checkpoint, which can be 20 GB."""
    settings = settings.model_copy(update={"steps": 10**5, "checkpoint_every": 10**5, "validation_rows": 1})
    denoiser, times = model.denoiser, []

    def on_step(step: int) -> None:
        if step in (WARM_UP_STEPS, WARM_UP_STEPS + steps):
            times.append(now())
        if len(times) == 2:
            raise StopIteration

    with tempfile.TemporaryDirectory() as scratch, suppress(StopIteration):
        shard, rows = encoded_noise(model, Path(scratch, "shard")), np.zeros((1, 2), np.int64)
        crop = denoiser.window_frames if denoiser.needs_whole_windows else settings.crop_frames
        objective = DiffusionObjective(denoiser, [shard], (rows, rows), crop, model.text_encoder.embed(""))
        objective.fit_normalisation()
        fit(objective, settings, Path(scratch), Callbacks(on_step, lambda _: None))
    return steps * settings.batch_size * settings.accumulation / (times[1] - times[0])

"""One run of diffusion training: encode the shards, fit the denoiser, save the model."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from intempo.data_contracts.manifest import Manifest
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.train_settings import TrainSettings
from intempo.model.devices import pick_device
from intempo.model.predictors.stored import copy_predictors
from intempo.model.stored import save_model
from intempo.model.training import cache
from intempo.model.training.diffusion import DiffusionObjective
from intempo.model.training.loop import Listener, Log, fit, kept_loss
from intempo.model.training.rows import split_rows, training_shards
from intempo.model.training.start import starting_model


class DiffusionRun:
    def __init__(self, dataset: Path, settings: TrainSettings, cache_root: Path) -> None:
        self.settings, self.manifest = settings, Manifest.load(dataset)
        shards = training_shards(dataset, self.manifest)
        self.model = model = starting_model(settings)
        encoders = digest(cache.REVISION, model.config.by_sentence, *map(_signature, (model.codec, model.text_encoder)))
        # A shard's name holds its checksum.
        self.encoded = {shard: cache_root / encoders / f"{shard.stem}.safetensors" for shard in shards}

    @property
    def unencoded(self) -> list[Path]:
        return [shard for shard, target in self.encoded.items() if not cache.is_encoded(target)]

    def encode(self, on_shard: Callable[[], object]) -> None:
        device = pick_device(self.settings.device)
        encoder = cache.ShardEncoder(self.model.codec.to(device), self.model.text_encoder.to(device), device)
        for shard in self.unencoded:
            encoder.encode(shard, self.encoded[shard])
            on_shard()
        self.model.codec.cpu()
        self.model.text_encoder.cpu()

    def train(self, out: Path, work: Path, listener: Listener) -> Log | None:
        model, settings = self.model, self.settings
        shards = [cache.EncodedShard(path) for path in self.encoded.values()]
        rows = split_rows([shard.source_ids() for shard in shards], self.manifest)
        denoiser = model.denoiser
        crop = denoiser.window_frames if denoiser.needs_whole_windows else settings.crop_frames
        objective = DiffusionObjective(denoiser, shards, rows, crop, model.text_encoder.embed(""))
        if not settings.init_from:
            objective.fit_normalisation()
        self.sample_plans: list[Plan] = [shards[shard].example(row).plan for shard, row in rows[1][[0, -1]]]
        log = fit(objective, settings, work, listener)
        if log is not None:
            provenance: dict[str, Any] = {
                "dataset_version": self.manifest.dataset_version,
                "settings": settings.model_dump(mode="json", exclude={"denoiser"}),
                "validation_loss": kept_loss(log, settings),
            }
            model.config = model.config.model_copy(update={"provenance": provenance})
            if model.folder:
                copy_predictors(model.folder, out, overwrite=False)
            save_model(model, out)
        return log


def _signature(module: nn.Module) -> str:
    """Tells weights apart by a sample of each tensor, whatever name or folder they came from."""
    hashed = hashlib.sha256(type(module).__name__.encode())
    for value in module.state_dict().values():
        hashed.update(value.flatten()[:: max(1, value.numel() // 64)].to("cpu", torch.float32).numpy().tobytes())
    return hashed.hexdigest()

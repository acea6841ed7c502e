"""One run of diffusion training: encode the shards, fit the denoiser, save the model."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import distributed, nn

from intempo.data_contracts.manifest import StoredDataset
from intempo.data_contracts.model_configs import AceStepConfig
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.training import TrainSettings
from intempo.model.devices import briefly_on, pick_device, rank_and_count
from intempo.model.predictors.stored import copy_predictors
from intempo.model.stored import save_model
from intempo.model.training import cache
from intempo.model.training.diffusion import DiffusionObjective
from intempo.model.training.loop import Callbacks, Log, cast_frozen_weights, fit, kept_loss, training_dtype
from intempo.model.training.rows import split_rows, training_shards
from intempo.model.training.start import starting_model


class DiffusionRun:
    def __init__(
        self, dataset: StoredDataset, settings: TrainSettings, cache_root: Path, sung: Mapping[str, str] | None = None
    ) -> None:
        self._sung = sung or {}
        self.settings, self.manifest, self._open_shard = settings, dataset.manifest, dataset.open_shard
        shards = training_shards(dataset)
        self.model = model = starting_model(settings)
        encoders = digest(cache.REVISION, model.config.by_sentence, *map(_signature, (model.codec, model.text_encoder)))
        # A shard's name holds its checksum.
        self.encoded = {shard: cache_root / encoders / f"{shard.stem}.safetensors" for shard in shards}

    def unencoded(self) -> list[Path]:
        """Return this process's share of the shards that are not in the cache yet."""
        rank, processes = rank_and_count()
        return [shard for shard in list(self.encoded)[rank::processes] if not cache.is_encoded(self.encoded[shard])]

    def encode(self, shards: list[Path], on_shard: Callable[[], object]) -> None:
        model, device = self.model, pick_device(self.settings.device)
        with briefly_on(device, model.codec, model.text_encoder):
            encoder = cache.ShardEncoder(model.codec, model.text_encoder, device)
            for shard in shards:
                encoder.encode(self._open_shard(shard), self.encoded[shard], self._sung)
                on_shard()

    def train(self, validating: Collection[str], out: Path, work: Path, callbacks: Callbacks) -> Log | None:
        model, settings = self.model, self.settings
        if distributed.is_initialized():
            distributed.barrier()  # the other processes may still be encoding
        shards = [cache.EncodedShard(path) for path in self.encoded.values()]
        rows = split_rows([shard.source_ids() for shard in shards], validating, self.manifest)
        denoiser = model.denoiser
        crop = denoiser.window_frames if denoiser.needs_whole_windows else settings.crop_frames
        objective = DiffusionObjective(denoiser, shards, rows, crop, model.text_encoder.embed(""))
        if not settings.init_from:
            objective.fit_normalisation()
        objective.fit_textures()
        self.sample_plans: list[Plan] = [shards[shard].example(row).plan for shard, row in rows[1][[0, -1]]]
        looping = settings
        if isinstance(model.config.denoiser, AceStepConfig):
            looping = settings.model_copy(update={"lora_rank": None})  # it has its own, which is never merged
            cast_frozen_weights(denoiser, training_dtype(settings, pick_device(settings.device), objective))
        log = fit(objective, looping, work, callbacks)
        if log is not None:
            provenance: dict[str, Any] = {
                "dataset_version": self.manifest.dataset_version,
                "settings": settings.model_dump(mode="json", exclude={"denoiser"}),
                "validation_loss": kept_loss(log, settings),
            }
            model.config = model.config.model_copy(update={"provenance": provenance})
            if model.folder:
                copy_predictors(model.folder, out)
            save_model(model, out)
        return log


def _signature(module: nn.Module) -> str:
    """Hash a sample of each tensor, which identifies the weights whatever folder they came from."""
    hashed = hashlib.sha256(type(module).__name__.encode())
    for value in module.state_dict().values():
        hashed.update(value.flatten()[:: max(1, value.numel() // 64)].to("cpu", torch.float32).numpy().tobytes())
    return hashed.hexdigest()

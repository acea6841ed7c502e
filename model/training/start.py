"""The model that a run starts from."""

from pathlib import Path
from typing import TYPE_CHECKING, cast

import torch

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.model_configs import (
    MODEL_CONFIG_NAME,
    AceStepConfig,
    AdapterConfig,
    CodecConfig,
    ModelConfig,
    MuNetConfig,
    SpectralConfig,
)
from intempo.data_contracts.settings.training import BUILT_IN_CODEC, TrainSettings
from intempo.model.codecs.base import Codec
from intempo.model.hub import model_folder, read_weights
from intempo.model.layout import find_model, is_ace_step, read_config, read_vae_config, tango_weights
from intempo.model.parts import make_codec, make_denoiser
from intempo.model.stored import Model, load_codec, load_model
from intempo.model.text_encoder import TextEncoder
from intempo.model.weights import load_into

if TYPE_CHECKING:
    from intempo.model.ace_step.denoiser import AceStepDenoiser

_CODEC_FILES = [
    MODEL_CONFIG_NAME,
    "codec.safetensors",
    "model_index.json",
    "vae/*",
    "*vae_config.json",
    "*pytorch_model_vae.bin",
]


def starting_model(settings: TrainSettings) -> Model:
    torch.manual_seed(settings.seed)
    if not settings.init_from:
        return _new_model(settings, settings.codec)
    if weights := tango_weights(settings.init_from):
        return _from_tango(settings, weights)
    model = load_model(find_model(settings.init_from))
    config = model.config.denoiser
    if isinstance(config, AceStepConfig):
        return _with_adapter(model, config, settings)
    if isinstance(config, MuNetConfig) and settings.add_frame_controls and not config.frame_controls:
        config = config.model_copy(update={"frame_controls": True})
        denoiser = make_denoiser(config, model.codec.channels, model.text_encoder.width)
        load_into(denoiser, model.denoiser.state_dict(), settings.init_from, may_lack=("from_controls",))
        model.config, model.denoiser = model.config.model_copy(update={"denoiser": config}), denoiser
    return model


def _with_adapter(model: Model, config: AceStepConfig, settings: TrainSettings) -> Model:
    """Give ACE-Step an adapter to train, unless it has one to go on with."""
    if not config.adapter:
        adapter = AdapterConfig(lora_rank=settings.lora_rank) if settings.lora_rank else AdapterConfig()
        cast("AceStepDenoiser", model.denoiser).add_adapter(adapter)
        model.config = model.config.model_copy(update={"denoiser": config.model_copy(update={"adapter": adapter})})
    elif settings.lora_rank not in (None, rank := config.adapter.lora_rank):
        raise InputError(f"the adapter in {settings.init_from} has rank {rank}, which cannot be changed")
    return model


def _new_model(settings: TrainSettings, codec_name: str) -> Model:
    codec_config, codec = _named_codec(codec_name)
    text_encoder = TextEncoder(settings.text_encoder, settings.by_sentence)
    config = ModelConfig(
        denoiser=settings.denoiser,
        codec=codec_config,
        text_encoder=settings.text_encoder,
        by_sentence=settings.by_sentence,
    )
    return Model(config, text_encoder, make_denoiser(settings.denoiser, codec.channels, text_encoder.width), codec)


def _from_tango(settings: TrainSettings, weights: Path) -> Model:
    from intempo.model.released import munet_weights

    if not isinstance(settings.denoiser, MuNetConfig):
        raise InputError("Tango's weights fit only the 'mustango' and 'tango' presets")
    model = _new_model(settings, str(settings.init_from))
    renamed = munet_weights(read_weights(weights), settings.denoiser.music_attention)
    load_into(model.denoiser, renamed, weights, may_lack=(".beats.", ".chords.", "music.", "from_controls"))
    return model


def _named_codec(name: str) -> tuple[CodecConfig, Codec]:
    if name == BUILT_IN_CODEC:
        return SpectralConfig(), make_codec(SpectralConfig())
    folder = model_folder(name, _CODEC_FILES)
    if (folder / MODEL_CONFIG_NAME).is_file():
        config = read_config(folder)
        return config.codec, load_codec(folder, config)
    if is_ace_step(folder):
        from intempo.model.ace_step.loading import load_vae

        return read_vae_config(folder), load_vae(folder)
    from intempo.model.released import load_audioldm

    return load_audioldm(folder)

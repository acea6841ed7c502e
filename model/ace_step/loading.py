"""Load ACE-Step from the layout that diffusers' pipeline saves."""

import hashlib
import os
from math import prod
from pathlib import Path
from typing import Any

import torch
from diffusers import AceStepConditionEncoder, AceStepTransformer1DModel, AutoencoderOobleck
from safetensors import SafetensorError, safe_open
from transformers import AutoModel, AutoTokenizer

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.model_configs import FRAME_RATE, AceStepConfig, ModelConfig
from intempo.model.ace_step.denoiser import AceStepDenoiser
from intempo.model.ace_step.text_encoder import AceStepTextEncoder
from intempo.model.codecs.base import Codec
from intempo.model.codecs.oobleck import OobleckCodec
from intempo.model.hub import hub_origin, load_pretrained, model_folder
from intempo.model.layout import ACE_STEP_FILES, read_vae_config

_HASHED_BYTES = 2**20


def load_ace_step(folder: Path) -> tuple[ModelConfig, AceStepTextEncoder, AceStepDenoiser, Codec]:
    """Load a checkpoint, with its large parts in the precision that they were saved in."""
    conditions = _load(AceStepConditionEncoder, folder / "condition_encoder")
    tokenizer = load_pretrained(AutoTokenizer, folder / "tokenizer")
    text_encoder = AceStepTextEncoder(tokenizer, _load(AutoModel, folder / "text_encoder"), conditions)
    denoiser = AceStepDenoiser(_load(AceStepTransformer1DModel, folder / "transformer"), conditions.silence_latent)
    base, revision = hub_origin(folder) or (str(folder.absolute()), _fingerprint(folder))
    config = ModelConfig(
        denoiser=AceStepConfig(base=base, revision=revision),
        codec=read_vae_config(folder),
        text_encoder=base,
        by_sentence=False,
    )
    codec = load_vae(folder)
    codec.decodes_in_bfloat16 = lambda: denoiser.dtype == torch.bfloat16  # one precision, as the stock pipeline has
    return config, text_encoder, denoiser.eval(), codec


def find_base(config: AceStepConfig, adapter: Path) -> Path:
    """Return the folder of the very weights that an adapter was trained on."""
    if not (folder := Path(config.base)).is_absolute():
        return model_folder(config.base, ACE_STEP_FILES, config.revision)
    if _fingerprint(folder) != config.revision:
        problem = "has changed" if folder.is_dir() else "is gone"
        raise InputError(
            f"{adapter} adapts {folder}, which {problem}; if it moved, set 'base' in the model's JSON file"
        )
    return folder


def load_vae(folder: Path) -> OobleckCodec:
    config = read_vae_config(folder)
    if config.sampling_rate != FRAME_RATE * prod(config.downsampling_ratios):
        raise InputError(f"the VAE of {folder} does not have {FRAME_RATE} frames a second")
    return OobleckCodec(config, _load(AutoencoderOobleck, folder / "vae").float()).eval().requires_grad_(False)


def _load(kind: Any, folder: Path) -> Any:
    try:
        with safe_open(min(folder.glob("*.safetensors")), "pt") as file:
            is_half = file.get_slice(file.keys()[0]).get_dtype() == "BF16"
    except (ValueError, SafetensorError):
        raise InputError(f"the weights in {folder} are missing or damaged") from None
    return load_pretrained(kind, folder, dtype=torch.bfloat16 if is_half else torch.float32)


def _fingerprint(folder: Path) -> str:
    """Hash the end of each file of weights, which tells checkpoints apart without reading gigabytes."""
    hashed = hashlib.sha256()
    for path in sorted(folder.glob("*/*.safetensors")):
        with path.open("rb") as file:
            file.seek(-min(_HASHED_BYTES, path.stat().st_size), os.SEEK_END)
            hashed.update(file.read())
    return hashed.hexdigest()[:40]

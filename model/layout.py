"""Find a model's folder and read its config, without loading PyTorch."""

import json
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.model_configs import MODEL_CONFIG_NAME, AceStepConfig, ModelConfig, OobleckConfig
from intempo.data_contracts.settings.base import validated
from intempo.data_contracts.versioned import parse_versioned
from intempo.model.hub import model_folder

TRAINED_ON_NAME = "trained_on.parquet"  # the recordings that a model and its ancestors were trained on
_TANGO_WEIGHTS = "pytorch_model_main.bin"
_PIPELINE_INDEX = "model_index.json"
_MARKERS = [MODEL_CONFIG_NAME, _PIPELINE_INDEX, "configs/main_config.json"]  # ours, ACE-Step's and Mustango's
_PREDICTOR_FILES = ["predictors/*", "beats/*", "chords/*"]
_OUR_FILES = [TRAINED_ON_NAME, "denoiser.safetensors", "codec.safetensors", "text_encoder/*"]
_MUSTANGO_FILES = ["configs/*", "ldm/*", "vae/*"]
ACE_STEP_FILES = [_PIPELINE_INDEX, "transformer/*", "condition_encoder/*", "text_encoder/*", "tokenizer/*", "vae/*"]
_LEAST_SHARE_OF_THE_RATE = 0.9  # 44.1 kHz holds all that is heard at 48


def find_model(name: str | Path, only_predictors: bool = False) -> Path:
    weights = [] if only_predictors else [*_OUR_FILES, *_MUSTANGO_FILES, *ACE_STEP_FILES]
    folder = model_folder(name, [*_MARKERS, *_PREDICTOR_FILES, *weights])
    if not any((folder / marker).is_file() for marker in _MARKERS):
        hint = "; its training has not finished" if (folder / "training").is_dir() else ""
        if not hint and "acestep" in str(name).lower().replace("-", ""):
            hint = "; ACE-Step must be in diffusers' layout, as ACE-Step/acestep-v15-xl-turbo-diffusers is"
        raise InputError(f"{name} is not a model: it has no {MODEL_CONFIG_NAME}{hint}")
    return folder


def is_ace_step(folder: Path) -> bool:
    """Return whether a folder holds the stock ACE-Step pipeline. Any other diffusers pipeline is refused."""
    if not (index := folder / _PIPELINE_INDEX).is_file():
        return False
    if (kind := read_json(index).get("_class_name")) != "AceStepPipeline":
        raise InputError(f"{folder} holds a {kind}; the only diffusers pipeline that intempo runs is ACE-Step 1.5")
    return True


def takes_lyrics(name: str) -> bool:
    """Return whether a model is ACE-Step or an adapter of it. No weights are downloaded."""
    folder = model_folder(name, _MARKERS)
    is_ours = (folder / MODEL_CONFIG_NAME).is_file()
    return isinstance(read_config(folder).denoiser, AceStepConfig) if is_ours else is_ace_step(folder)


def read_vae_config(folder: Path) -> OobleckConfig:
    stored = read_json(folder / "vae/config.json")
    return validated(OobleckConfig, {name: stored[name] for name in OobleckConfig.model_fields if name in stored})


def check_training_rate(name: str, rate: int) -> None:
    """Refuse to fine-tune a full-band model on audio that lacks its highs. No weights are downloaded."""
    folder, codec = model_folder(name, [*_MARKERS, "vae/config.json"]), None
    if (folder / MODEL_CONFIG_NAME).is_file():
        codec = read_config(folder).codec
    elif is_ace_step(folder):
        codec = read_vae_config(folder)
    if isinstance(codec, OobleckConfig) and rate < _LEAST_SHARE_OF_THE_RATE * codec.sampling_rate:
        raise InputError(
            f"the dataset is at {rate:,} Hz, which would dull a model of {codec.sampling_rate:,} Hz; "
            "build one with --recipe hifi"
        )


def read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{path} is missing or damaged") from None


def read_config(folder: Path) -> ModelConfig:
    return parse_versioned(ModelConfig, path := folder / MODEL_CONFIG_NAME, path.read_bytes)


def tango_weights(name: str) -> Path | None:
    """Return the file of Tango's weights that a folder or hub id holds, if it is not a whole model."""
    weights = model_folder(name, [_TANGO_WEIGHTS]) / _TANGO_WEIGHTS
    return weights if weights.is_file() else None

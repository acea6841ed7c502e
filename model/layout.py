"""Find a model's folder and read its config, without loading PyTorch."""

from pathlib import Path

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.model_configs import MODEL_CONFIG_NAME, ModelConfig
from intempo.data_contracts.versioned import parse_versioned
from intempo.model.hub import model_folder

TRAINED_ON_NAME = "trained_on.parquet"  # the recordings that a model and its ancestors were trained on
_TANGO_WEIGHTS = "pytorch_model_main.bin"
_OUR_FILES = [MODEL_CONFIG_NAME, "denoiser.safetensors", "codec.safetensors", "text_encoder/*", "predictors/*"]
_RELEASED_FILES = ["configs/*", "ldm/*", "vae/*", "beats/*", "chords/*"]


def find_model(name: str | Path) -> Path:
    folder = model_folder(name, [TRAINED_ON_NAME, *_OUR_FILES, *_RELEASED_FILES])
    if not (folder / MODEL_CONFIG_NAME).is_file() and not (folder / "ldm").is_dir():
        unfinished = "; its training has not finished" if (folder / "training").is_dir() else ""
        raise InputError(f"{name} is not a model: it has no {MODEL_CONFIG_NAME}{unfinished}")
    return folder


def read_config(folder: Path) -> ModelConfig:
    return parse_versioned(ModelConfig, path := folder / MODEL_CONFIG_NAME, path.read_bytes)


def tango_weights(name: str) -> Path | None:
    """Return the file of Tango's weights that a folder or hub id holds, if it is not a whole model."""
    weights = model_folder(name, [_TANGO_WEIGHTS]) / _TANGO_WEIGHTS
    return weights if weights.is_file() else None

"""A model's folder: ours, or the layout that Mustango was released in."""

from dataclasses import dataclass
from pathlib import Path

from intempo.data_contracts.model_configs import MODEL_CONFIG_NAME, ModelConfig
from intempo.model.codecs.base import Codec
from intempo.model.denoisers.base import Denoiser
from intempo.model.layout import read_config
from intempo.model.parts import make_codec, make_denoiser
from intempo.model.saving import staged
from intempo.model.text_encoder import TextEncoder
from intempo.model.weights import load_into, load_tensors, save_tensors


@dataclass
class Model:
    config: ModelConfig
    text_encoder: TextEncoder
    denoiser: Denoiser
    codec: Codec
    folder: Path | None = None  # where it was loaded from, and where any predictors are


def load_model(folder: Path) -> Model:
    if not (folder / MODEL_CONFIG_NAME).is_file():
        from intempo.model import released

        return Model(*released.load_mustango(folder), folder)
    config = read_config(folder)
    text_encoder, codec = TextEncoder(folder / "text_encoder", config.by_sentence), load_codec(folder, config)
    denoiser = make_denoiser(config.denoiser, codec.channels, text_encoder.width)
    load_into(denoiser, load_tensors(folder / "denoiser.safetensors"), folder)
    return Model(config, text_encoder, denoiser.eval(), codec, folder)


def load_codec(folder: Path, config: ModelConfig) -> Codec:
    codec = make_codec(config.codec)
    if codec.state_dict():
        load_into(codec, load_tensors(folder / "codec.safetensors"), folder)
    return codec


def save_model(model: Model, folder: Path) -> None:
    with staged(folder, last=MODEL_CONFIG_NAME) as staging:
        model.text_encoder.save(staging / "text_encoder")
        if weights := model.codec.state_dict():
            save_tensors(weights, staging / "codec.safetensors")
        save_tensors(model.denoiser.state_dict(), staging / "denoiser.safetensors")
        (staging / MODEL_CONFIG_NAME).write_text(model.config.model_dump_json(indent=1) + "\n")

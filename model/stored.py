"""A model's folder: ours, or the layout that Mustango or ACE-Step was released in."""

from dataclasses import dataclass
from pathlib import Path

from intempo.data_contracts.model_configs import MODEL_CONFIG_NAME, MODEL_FORMAT_VERSION, AceStepConfig, ModelConfig
from intempo.model.codecs.base import Codec
from intempo.model.denoisers.base import Denoiser
from intempo.model.denoisers.light import NEW_IN_FORMAT_2
from intempo.model.layout import is_ace_step, read_config
from intempo.model.parts import make_codec, make_denoiser
from intempo.model.saving import staged
from intempo.model.text_encoder import BaseTextEncoder, TextEncoder
from intempo.model.weights import load_into, load_tensors, save_tensors


@dataclass
class Model:
    config: ModelConfig
    text_encoder: BaseTextEncoder
    denoiser: Denoiser
    codec: Codec
    folder: Path | None = None  # where it was loaded from, and where any predictors are


def load_model(folder: Path) -> Model:
    if not (folder / MODEL_CONFIG_NAME).is_file():
        if is_ace_step(folder):
            from intempo.model.ace_step.loading import load_ace_step

            return Model(*load_ace_step(folder), folder)
        from intempo.model import released

        return Model(*released.load_mustango(folder), folder)
    config = read_config(folder)
    if isinstance(config.denoiser, AceStepConfig):
        return Model(config, *_load_adapted(config.denoiser, folder), folder)
    text_encoder = TextEncoder(folder / "text_encoder", config.by_sentence, is_saved=True)
    codec = load_codec(folder, config)
    denoiser = make_denoiser(config.denoiser, codec.channels, text_encoder.width)
    may_lack = NEW_IN_FORMAT_2 if config.format_version < 2 else ()
    load_into(denoiser, load_tensors(folder / "denoiser.safetensors"), folder, may_lack)
    return Model(config, text_encoder, denoiser.eval(), codec, folder)


def _load_adapted(config: AceStepConfig, folder: Path) -> tuple[BaseTextEncoder, Denoiser, Codec]:
    from intempo.model.ace_step.loading import find_base, load_ace_step

    _, text_encoder, denoiser, codec = load_ace_step(find_base(config, folder))
    if config.adapter:
        denoiser.add_adapter(config.adapter)
        frozen = tuple(denoiser.state_dict().keys() - denoiser.saved_weights().keys())
        load_into(denoiser, load_tensors(folder / "denoiser.safetensors"), folder, may_lack=frozen)
    return text_encoder, denoiser.eval(), codec


def load_codec(folder: Path, config: ModelConfig) -> Codec:
    if isinstance(config.denoiser, AceStepConfig):
        from intempo.model.ace_step.loading import find_base, load_vae

        return load_vae(find_base(config.denoiser, folder))
    codec = make_codec(config.codec)
    if codec.state_dict():
        load_into(codec, load_tensors(folder / "codec.safetensors"), folder)
    return codec


def save_model(model: Model, folder: Path) -> None:
    """Save a model. Of ACE-Step, only the adapter is saved, and the config names the rest."""
    config = model.config.model_copy(update={"format_version": MODEL_FORMAT_VERSION})
    with staged(folder, last=MODEL_CONFIG_NAME) as staging:
        if isinstance(model.text_encoder, TextEncoder):
            model.text_encoder.save(staging / "text_encoder")
        if not isinstance(config.denoiser, AceStepConfig) and (weights := model.codec.state_dict()):
            save_tensors(weights, staging / "codec.safetensors")
        save_tensors(model.denoiser.saved_weights(), staging / "denoiser.safetensors")
        (staging / MODEL_CONFIG_NAME).write_text(config.model_dump_json(indent=1) + "\n")

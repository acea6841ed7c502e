"""The released Mustango and Tango checkpoints: their configs, and their names for our tensors."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers.initialization import no_init_weights

from intempo.data_contracts.model_configs import AudioLdmConfig, ModelConfig, MuNetConfig
from intempo.model.codecs.audioldm import AudioLdmCodec
from intempo.model.denoisers.munet import MuNet
from intempo.model.hub import read_weights
from intempo.model.layout import read_json
from intempo.model.text_encoder import TextEncoder
from intempo.model.weights import load_into

Weights = Mapping[str, Tensor]

_BRANCHES = {"": "text", "2": "beats", "3": "chords"}
_MUSIC_NAMES = {
    "FME.translation_bias": "music.root_bias",
    "beat_embedding_layer.beat_ffn.": "music.beats.",
    "chord_embedding_layer.chord_ffn.": "music.chords.",
}
_VAE_NAMES = [
    (r"down\.(\d+)\.block", r"down_blocks.\1.resnets"),
    (r"down\.(\d+)\.downsample", r"down_blocks.\1.downsamplers.0"),
    (r"up\.(\d+)\.block", r"up_blocks.\1.resnets"),
    (r"up\.(\d+)\.upsample", r"up_blocks.\1.upsamplers.0"),
    (r"mid\.block_1", "mid_block.resnets.0"),
    (r"mid\.block_2", "mid_block.resnets.1"),
    (r"attn_1\.([qkv])\.", r"attn_1.to_\1."),
    (r"attn_1\.proj_out", "attn_1.to_out.0"),
    (r"attn_1\.norm", "attn_1.group_norm"),
    (r"mid\.attn_1", "mid_block.attentions.0"),
    ("nin_shortcut", "conv_shortcut"),
    ("norm_out", "conv_norm_out"),
]


def munet_weights(released: Weights, music_attention: bool = True) -> dict[str, Tensor]:
    """Rename Mustango's or Tango's tensors to MuNet's, leaving out unused tables and the text encoder."""
    weights = {"mean": torch.zeros(released["unet.conv_in.weight"].shape[1] * 16, 1), "deviation": torch.ones(())}
    for name, value in released.items():
        if name.startswith("unet."):
            if music_attention:
                name = re.sub(r"attentions(\d?)\.(\d+)\.", lambda m: f"attentions.{m[2]}.{_BRANCHES[m[1]]}.", name)
            weights[name] = value
        elif theirs := next((prefix for prefix in _MUSIC_NAMES if name.startswith(prefix)), None):
            weights[name.replace(theirs, _MUSIC_NAMES[theirs])] = value
    return weights


def codec_weights(released: Weights, levels: int) -> dict[str, Tensor]:
    weights = {}
    for name, value in released.items():
        if name.startswith("vocoder."):
            weights[name.replace("vocoder.ups.", "vocoder.upsampler.")] = value
            continue
        name = re.sub(r"\.up\.(\d+)", lambda match: f".up.{levels - 1 - int(match[1])}", name)  # they count upwards
        for theirs, ours in _VAE_NAMES:
            name = re.sub(theirs, ours, name)
        weights[f"vae.{name}"] = value.flatten(1) if ".to_" in name and value.ndim == 4 else value
    return weights


def munet_config(unet: Mapping[str, Any]) -> MuNetConfig:
    sizes = ("block_out_channels", "attention_head_dim", "layers_per_block", "norm_num_groups")
    return MuNetConfig(**{name: unet[name] for name in sizes}, root_base=1, first_chord_time=0.46)


def load_audioldm(folder: Path) -> tuple[AudioLdmConfig, AudioLdmCodec]:
    """Load AudioLDM's codec from a Mustango or a Tango folder."""
    nested = (folder / "vae").is_dir()
    vae = read_json(folder / ("configs/vae_config.json" if nested else "vae_config.json"))
    weights = read_weights(folder / ("vae/pytorch_model_vae.bin" if nested else "pytorch_model_vae.bin"))
    layout = vae["ddconfig"]
    config = AudioLdmConfig(
        block_out_channels=tuple(layout["ch"] * factor for factor in layout["ch_mult"]),
        layers_per_block=layout["num_res_blocks"],
        latent_channels=vae["embed_dim"],
        scale_factor=vae["scale_factor"],
        vocoder_channels=len(weights["vocoder.conv_pre.bias"]),
    )
    codec = AudioLdmCodec(config)
    renamed = codec_weights(weights, len(config.block_out_channels))
    load_into(codec, renamed, folder, may_lack=("vocoder.mean", "vocoder.scale"))
    return config, codec.eval().requires_grad_(False)


def load_mustango(folder: Path) -> tuple[ModelConfig, TextEncoder, MuNet, AudioLdmCodec]:
    """Load the released Mustango. The scheduler that it names has left the hub, so MuNet holds those values."""
    text_name = read_json(folder / "configs/main_config.json")["text_encoder_name"]
    denoiser_config = munet_config(read_json(folder / "configs/music_diffusion_model_config.json"))
    codec_config, codec = load_audioldm(folder)
    weights = read_weights(folder / "ldm/pytorch_model_ldm.bin")
    text_weights = {
        name.partition(".")[2]: value for name, value in weights.items() if name.startswith("text_encoder.")
    }
    text_encoder = TextEncoder(text_name, by_sentence=False, weights=text_weights)
    with no_init_weights():
        denoiser = MuNet(denoiser_config, codec.channels, text_encoder.width)
    load_into(denoiser, munet_weights(weights), folder)
    config = ModelConfig(denoiser=denoiser_config, codec=codec_config, text_encoder=text_name, by_sentence=False)
    return config, text_encoder, denoiser.eval(), codec

"""Build a network from its config. Only the paper's parts need diffusers, so only they import it."""

from intempo.data_contracts.model_configs import AudioLdmConfig, LightConfig, MuNetConfig, SpectralConfig
from intempo.model.codecs.base import Codec
from intempo.model.codecs.spectral import SpectralCodec
from intempo.model.denoisers.base import Denoiser
from intempo.model.denoisers.light import LightDenoiser


def make_codec(config: SpectralConfig | AudioLdmConfig) -> Codec:
    if isinstance(config, SpectralConfig):
        return SpectralCodec()
    from intempo.model.codecs.audioldm import AudioLdmCodec

    return AudioLdmCodec(config).eval().requires_grad_(False)


def make_denoiser(config: LightConfig | MuNetConfig, channels: int, text_width: int) -> Denoiser:
    if isinstance(config, LightConfig):
        return LightDenoiser(config, channels, text_width)
    from intempo.model.denoisers.munet import MuNet

    return MuNet(config, channels, text_width)

"""Build a network from its config. diffusers is slow to import, so only the parts that need it do."""

from intempo.data_contracts.model_configs import CodecConfig, LightConfig, MuNetConfig, OobleckConfig, SpectralConfig
from intempo.model.codecs.base import Codec
from intempo.model.codecs.spectral import SpectralCodec
from intempo.model.denoisers.base import Denoiser
from intempo.model.denoisers.light import LightDenoiser


def make_codec(config: CodecConfig) -> Codec:
    if isinstance(config, SpectralConfig):
        return SpectralCodec()
    if isinstance(config, OobleckConfig):
        from intempo.model.codecs.oobleck import OobleckCodec

        return OobleckCodec(config).eval().requires_grad_(False)
    from intempo.model.codecs.audioldm import AudioLdmCodec

    return AudioLdmCodec(config).eval().requires_grad_(False)


def make_denoiser(config: LightConfig | MuNetConfig, channels: int, text_width: int) -> Denoiser:
    if isinstance(config, LightConfig):
        return LightDenoiser(config, channels, text_width)
    from intempo.model.denoisers.munet import MuNet

    return MuNet(config, channels, text_width)

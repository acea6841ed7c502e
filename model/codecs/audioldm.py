"""AudioLDM's mel spectrogram, VAE and HiFi-GAN, from stock diffusers and transformers classes."""

import torch
from diffusers import AutoencoderKL
from torch import Tensor
from transformers import SpeechT5HifiGan, SpeechT5HifiGanConfig
from transformers.audio_utils import mel_filter_bank

from intempo.data_contracts.model_configs import FRAME_SAMPLES, SAMPLE_RATE, AudioLdmConfig
from intempo.model.codecs.base import IMAGE_BANDS, Codec, as_image, as_sequence
from intempo.model.windows import blend, window_starts

_FFT, _HOP, _MELS = 1024, 160, 64
_MELS_IN_A_FRAME = FRAME_SAMPLES // _HOP
_WINDOW_FRAMES, _OVERLAP_FRAMES = 256, 32  # the VAE was trained on 10.24 s, and attends over all that it is given
_VOCODER_WINDOW, _VOCODER_OVERLAP = 2048, 128


class AudioLdmCodec(Codec):
    filters: Tensor

    def __init__(self, config: AudioLdmConfig) -> None:
        super().__init__()
        self.scale_factor = config.scale_factor
        self.channels = config.latent_channels * IMAGE_BANDS
        levels = len(config.block_out_channels)
        self.vae = AutoencoderKL(
            in_channels=1,
            out_channels=1,
            down_block_types=("DownEncoderBlock2D",) * levels,
            up_block_types=("UpDecoderBlock2D",) * levels,
            block_out_channels=config.block_out_channels,
            layers_per_block=config.layers_per_block,
            latent_channels=config.latent_channels,
        )
        self.vocoder = SpeechT5HifiGan(
            SpeechT5HifiGanConfig(
                model_in_dim=_MELS,
                upsample_initial_channel=config.vocoder_channels,
                upsample_rates=[5, 4, 2, 2, 2],
                upsample_kernel_sizes=[16, 16, 8, 4, 4],
                normalize_before=False,
            )
        )
        filters = mel_filter_bank(_FFT // 2 + 1, _MELS, 0, SAMPLE_RATE / 2, SAMPLE_RATE, "slaney", "slaney")
        self.register_buffer("filters", torch.from_numpy(filters).float(), persistent=False)

    def mel(self, waves: Tensor) -> Tensor:
        """Return log-mel spectrograms of shape (batch, 1, time, mels)."""
        window = torch.hann_window(_FFT, device=waves.device)
        magnitudes = torch.stft(waves, _FFT, _HOP, window=window, return_complex=True).abs()[..., :-1]
        return (magnitudes.mT @ self.filters).clamp(min=1e-5).log()[:, None]

    def encode(self, waves: Tensor) -> Tensor:
        mel = self.mel(waves)
        frames = mel.shape[2] // _MELS_IN_A_FRAME

        def encoded(start: int) -> Tensor:
            window = mel[:, :, start * _MELS_IN_A_FRAME :][:, :, : _WINDOW_FRAMES * _MELS_IN_A_FRAME]
            return as_sequence(self.vae.encode(window).latent_dist.mode() * self.scale_factor)

        return blend(((s, encoded(s)) for s in window_starts(frames, _WINDOW_FRAMES, _OVERLAP_FRAMES)), frames)

    def decode_mel(self, latents: Tensor) -> Tensor:
        """Return log-mel spectrograms of shape (batch, mels, time)."""
        frames = latents.shape[-1]

        def decoded(start: int) -> Tensor:
            return self.vae.decode(as_image(latents[..., start : start + _WINDOW_FRAMES]) / self.scale_factor).sample

        starts = window_starts(frames, _WINDOW_FRAMES, _OVERLAP_FRAMES)
        return blend(((s * _MELS_IN_A_FRAME, decoded(s)[:, 0].mT) for s in starts), frames * _MELS_IN_A_FRAME)

    def decode(self, latents: Tensor) -> Tensor:
        mel = self.decode_mel(latents)
        length = mel.shape[-1]

        def voiced(start: int) -> Tensor:
            window = mel[..., start : start + _VOCODER_WINDOW]
            return self.vocoder(window.mT)[:, : window.shape[-1] * _HOP]

        starts = window_starts(length, _VOCODER_WINDOW, _VOCODER_OVERLAP)
        return blend(((start * _HOP, voiced(start)) for start in starts), length * _HOP)

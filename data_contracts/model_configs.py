"""What a model is made of. A saved model carries these, so loading it takes only its folder."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from intempo.data_contracts.settings.base import Settings

MODEL_FORMAT = "intempo-model"
MODEL_FORMAT_VERSION = 2
MODEL_CONFIG_NAME = "intempo_model.json"

SAMPLE_RATE = 16_000  # of the built-in codec and of AudioLDM's
FRAME_RATE = 25
FRAME_SAMPLES = SAMPLE_RATE // FRAME_RATE


class LightConfig(Settings):
    kind: Literal["light"] = "light"
    width: int = Field(256, ge=16, multiple_of=16)
    hidden: PositiveInt = 192
    dilations: tuple[PositiveInt, ...] = Field((1, 2, 4, 8, 1, 3), min_length=1)
    attention_every: int = Field(0, ge=0)  # blocks; 0 is none
    window_frames: int = Field(1024, ge=32)  # longer music is denoised in overlapping windows


class MuNetConfig(Settings):
    """The defaults are the paper's size."""

    kind: Literal["munet"] = "munet"
    block_out_channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (320, 640, 1280, 1280)
    attention_head_dim: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (5, 10, 20, 20)
    layers_per_block: PositiveInt = 2
    norm_num_groups: PositiveInt = 32
    first_attention_level: int = Field(0, ge=0, le=2)  # attention at the finest level is most of the cost
    music_attention: bool = True  # without it, this is Tango
    frame_controls: bool = False
    root_base: float = Field(100.0, gt=0)  # the released weights have 1
    first_chord_time: float = 0.0  # the released weights never saw a chord before 0.46 s
    snr_gamma: float | None = 5.0
    window_frames: int = Field(256, ge=8, multiple_of=8)


class AdapterConfig(Settings):
    lora_rank: PositiveInt = 8
    control_width: PositiveInt = 256


class AceStepConfig(Settings):
    """A pretrained model, which is named and never copied, and the sizes of any adapter that was trained on it."""

    kind: Literal["ace-step"] = "ace-step"
    base: str  # a hub id, or an absolute path
    revision: str  # the hub's commit, or a fingerprint of the folder's weights
    adapter: AdapterConfig | None = None


class SpectralConfig(Settings):
    kind: Literal["spectral"] = "spectral"


class AudioLdmConfig(Settings):
    kind: Literal["audioldm"] = "audioldm"
    block_out_channels: tuple[int, ...] = (128, 256, 512)
    layers_per_block: int = 2
    latent_channels: int = 8
    scale_factor: float = 0.9227914214134216
    vocoder_channels: int = 1024


class OobleckConfig(Settings):
    """The arguments of diffusers' AutoencoderOobleck."""

    kind: Literal["oobleck"] = "oobleck"
    encoder_hidden_size: int
    downsampling_ratios: tuple[int, ...]
    channel_multiples: tuple[int, ...]
    decoder_channels: int
    decoder_input_channels: int
    audio_channels: int
    sampling_rate: int


DenoiserConfig = Annotated[LightConfig | MuNetConfig, Field(discriminator="kind")]
CodecConfig = Annotated[SpectralConfig | AudioLdmConfig | OobleckConfig, Field(discriminator="kind")]


class ModelConfig(Settings):
    format: Literal["intempo-model"] = "intempo-model"
    format_version: int = MODEL_FORMAT_VERSION
    denoiser: LightConfig | MuNetConfig | AceStepConfig = Field(discriminator="kind")
    codec: CodecConfig
    text_encoder: str
    by_sentence: bool  # each sentence is encoded on its own
    provenance: dict[str, Any] = Field(default_factory=dict)  # the dataset, settings and scores that it came from

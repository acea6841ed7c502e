"""Training settings, and the presets that fill them."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from intempo.data_contracts.model_configs import DenoiserConfig, LightConfig
from intempo.data_contracts.settings.base import Settings, merged

RELEASED_MUSTANGO = "declare-lab/mustango"
BUILT_IN_CODEC = "built-in"


class LoopSettings(Settings):
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {}

    preset: str = Field("tiny", description="The size and schedule to start from.")
    seed: int = Field(0, description="Decides every random draw.")
    steps: PositiveInt = Field(1000, description="Default: the preset's.")
    batch_size: PositiveInt = 16  # for each process and each accumulated pass
    accumulation: PositiveInt = 1
    learning_rate: float = Field(1e-4, gt=0)
    optimizer: Literal["adamw", "muon"] = "adamw"  # Muon takes the light denoiser's matrices, and AdamW all else
    weight_decay: float = Field(0.01, ge=0)
    warmup_steps: int = Field(50, ge=0)
    ema_decay: float = Field(0.999, ge=0, lt=1)
    checkpoint_every: PositiveInt = 500  # steps; validation and samples come with each checkpoint
    validation_rows: PositiveInt = 64
    keep: Literal["best", "last"] = "best"  # the checkpoint that is saved; with "last", validation picks nothing
    lora_rank: PositiveInt | None = Field(None, description="Fine-tune only adapters of this rank.")
    precision: Literal["auto", "no", "bf16", "fp16"] = "auto"
    device: Literal["auto", "cpu", "cuda", "mps"] = Field("auto", description="Where to train.")
    processes: PositiveInt | None = Field(None, description="Default: one for each GPU.")
    loader_workers: int | None = Field(None, ge=0)  # for each process; by default 4 on CUDA, and none elsewhere

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, values: dict[str, Any]) -> dict[str, Any]:
        preset = str(values.get("preset") or ("fine-tune" if values.get("init_from") else "tiny")).lower()
        if preset not in cls.PRESETS:
            raise ValueError(f"there is no preset {preset!r}; choose from {', '.join(cls.PRESETS)}")
        return merged(cls.PRESETS[preset], values) | {"preset": preset}


_PAPER = {
    "codec": RELEASED_MUSTANGO,
    "text_encoder": "google/flan-t5-large",
    "by_sentence": False,
    "crop_frames": 256,
    "steps": 200_000,
    "batch_size": 4,
    "accumulation": 8,
    "learning_rate": 4.5e-5,
    "warmup_steps": 0,
    "ema_decay": 0.9999,
    "checkpoint_every": 2000,
}


class TrainSettings(LoopSettings):
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {
        "tiny": {
            "denoiser": {"kind": "light"},
            "optimizer": "muon",
            "steps": 1200,
            "batch_size": 28,
            "crop_frames": 48,
            "checkpoint_every": 400,
            "learning_rate": 3e-3,
            "ema_decay": 0.99,
        },
        "small": {
            "denoiser": {"kind": "light", "width": 512, "hidden": 512, "dilations": (1, 2, 4, 8) * 3}
            | {"attention_every": 4, "window_frames": 256},
            "text_encoder": "google/flan-t5-base",
            "crop_frames": 256,
            "steps": 50_000,
            "batch_size": 32,
            "learning_rate": 5e-4,
            "warmup_steps": 500,
            "checkpoint_every": 2000,
        },
        "base": _PAPER
        | {
            "denoiser": {"kind": "light", "width": 1024, "hidden": 1024, "dilations": (1, 2, 4) * 6}
            | {"attention_every": 2, "window_frames": 256},
            "batch_size": 64,
            "accumulation": 1,
            "learning_rate": 2e-4,
            "warmup_steps": 1000,
        },
        "mustango": _PAPER | {"denoiser": {"kind": "munet"}},
        "tango": _PAPER | {"denoiser": {"kind": "munet", "music_attention": False}},
        "mustango-tiny": {
            "denoiser": {"kind": "munet", "block_out_channels": (32, 32, 64, 64), "attention_head_dim": (1, 1, 2, 2)}
            | {"layers_per_block": 1, "norm_num_groups": 8, "first_attention_level": 1, "window_frames": 128},
            "crop_frames": 128,
            "steps": 640,
            "batch_size": 4,
            "checkpoint_every": 640,
            "learning_rate": 1e-3,
            "ema_decay": 0.98,
        },
        "fine-tune": {"crop_frames": 256, "batch_size": 4, "ema_decay": 0.99, "checkpoint_every": 250},
    }

    denoiser: DenoiserConfig = LightConfig()
    codec: str = Field(BUILT_IN_CODEC, description="A model whose codec to use. Default: the preset's.")
    text_encoder: str = "google/flan-t5-small"
    by_sentence: bool = True
    crop_frames: int = Field(96, ge=8, multiple_of=8)
    init_from: str | None = Field(None, description="A model to fine-tune: a folder or a hub id.")
    add_frame_controls: bool = True  # when fine-tuning a MuNet that has none

    @model_validator(mode="after")
    def _adapters_have_a_base(self) -> Self:
        if self.lora_rank and not self.init_from:
            raise ValueError("lora_rank needs a model to fine-tune (init_from)")
        return self


class PredictorSettings(LoopSettings):
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {
        "tiny": {"steps": 200, "batch_size": 4, "learning_rate": 3e-4, "ema_decay": 0.9, "checkpoint_every": 100},
        "mustango": {
            "beat_backbone": "microsoft/deberta-v3-large",
            "chord_backbone": "google/flan-t5-large",
            "steps": 20_000,
            "batch_size": 8,
            "learning_rate": 2e-5,
            "checkpoint_every": 2000,
        },
    }

    beat_backbone: str = "sentence-transformers/all-MiniLM-L6-v2"
    chord_backbone: str = "google/flan-t5-small"

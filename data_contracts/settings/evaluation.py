"""Settings for evaluating, captioning and retraining."""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from intempo.data_contracts.settings.build import LanguageModelSettings
from intempo.data_contracts.settings.base import Settings

NO_MODEL = "none"


class EvaluationSettings(Settings):
    split: Literal["test_b", "test_a", "validation"] = "test_b"
    max_clips: PositiveInt | None = None
    seed: int = 0
    device: str = "auto"
    # Each is 'panns', 'vggish', a hub id or folder, or 'none'.
    fd_model: str = "panns"
    fad_model: str = "vggish"
    kl_model: str = "panns"
    clap_model: str = "laion/clap-htsat-unfused"


CONTROL_ONLY = dict.fromkeys(("fd_model", "fad_model", "kl_model", "clap_model"), NO_MODEL)


class CaptionSettings(Settings):
    seed: int = 0
    tagger: str | None = None  # an audio classifier: a hub id or folder
    llm: LanguageModelSettings | None = None


class RetrainSettings(Settings):
    captions: str | None = None
    audio: str
    out: str = "intempo-out/retraining"
    build: dict[str, Any] = Field(default_factory=dict)
    train: dict[str, Any] = Field(default_factory=dict)  # for the first model
    fine_tune: dict[str, Any] = Field(default_factory=dict)  # for each later one
    evaluation_clips: PositiveInt = 100
    prune: bool = False  # let a round drop held-out sources, or more than a tenth of them all
    overwrite: bool = False

"""Settings for evaluating, captioning and retraining."""

from typing import Literal

from pydantic import Field, PositiveInt

from intempo.data_contracts.settings.base import Settings
from intempo.data_contracts.settings.build import LanguageModelSettings

NO_MODEL = "none"


class EvaluationSettings(Settings):
    split: Literal["test_b", "test_a", "validation"] = Field(
        "test_b", description="The rows whose captions are answered."
    )
    max_clips: PositiveInt | None = Field(None, description="Default: all.")
    seed: int = Field(0, description="Decides every random draw.")
    device: str = Field("auto", description="cuda, mps or cpu.")
    sketch: float | None = Field(None, ge=0, le=1, description="The sketch's strength. Default: each model's own.")
    fd_model: str = Field("panns", description="musicnn, panns, vggish, a hub id or folder, or none.")
    fad_model: str = Field("vggish", description="musicnn, panns, vggish, a hub id or folder, or none.")
    kl_model: str = Field("panns", description="musicnn, panns, an audio classifier, or none.")
    clap_model: str = Field("laion/clap-htsat-unfused", description="A CLAP model, or none.")


CONTROL_ONLY = dict.fromkeys(("fd_model", "fad_model", "kl_model", "clap_model"), NO_MODEL)


class CaptionSettings(Settings):
    seed: int = Field(0, description="Decides every random draw.")
    tagger: str | None = Field(None, description="An audio classifier whose tags go into written captions.")
    llm: LanguageModelSettings | None = None

"""Everything that decides a dataset's rows."""

from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from intempo.data_contracts.augmentation import MILD_VARIANTS, PAPER_VARIANTS
from intempo.data_contracts.settings.base import Settings

Recipe = Literal["default", "paper", "hifi"]
RECIPE_DEFAULTS: dict[str, dict[str, Any]] = {
    "paper": {"cut_on_bars": False},
    "hifi": {"sample_rate": 48_000, "channels": 2, "clip_seconds": 30},
}
_LONGEST_CLIP_SECONDS = 900
_MOST_CLIP_BYTES = 2e9  # a clip's rows are one Arrow array


class LanguageModelSettings(Settings):
    """A server that speaks OpenAI's chat API. Keys come from the environment, never from settings."""

    model: str = Field(min_length=1)
    base_url: str | None = None
    concurrency: int = Field(8, ge=1, le=256)
    requests_per_minute: float = Field(300, gt=0)
    attempts: int = Field(3, ge=1, le=10)  # replies asked for, until one keeps the controls
    network_retries: int = Field(4, ge=0, le=20)
    timeout_seconds: float = Field(120, gt=0)
    max_tokens: int = Field(1024, ge=16)

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError("must be an address such as http://127.0.0.1:8080/v1")
            if parts.username or parts.password or parts.query:
                raise ValueError("must hold no credentials or query; put the key in INTEMPO_LLM_API_KEY")
        return url


class BuildSettings(Settings):
    recipe: Recipe = Field(
        "default",
        description="'paper' follows the Mustango paper to the letter; 'hifi' is 48 kHz stereo in clips of about 30 s.",
    )
    seed: int = Field(0, description="Decides every random draw.")

    test_size: int | None = Field(None, ge=0, description="Sources in the test set. Default: a tenth, at most 400.")
    validation_size: int | None = Field(None, ge=0)

    sample_rate: int = Field(
        16_000, ge=8_000, le=96_000, description="Of the dataset's audio, in Hz. Default: the recipe's."
    )
    channels: int = Field(1, ge=1, le=2, description="1 for mono, 2 for stereo. Default: the recipe's.")
    clip_seconds: float = Field(
        10.0,
        ge=2,
        le=_LONGEST_CLIP_SECONDS,
        description="A clip's length, or 'whole' for uncut tracks. Default: the recipe's.",
    )
    cut_on_bars: bool = True
    min_seconds: float = Field(2.0, ge=1)
    augment: bool = True
    stretcher: Literal["in-process", "pyrubberband"] = "in-process"

    sentence_weights: tuple[NonNegativeFloat, ...] = Field((25.0, 30.0, 20.0, 15.0, 10.0), min_length=5, max_length=5)
    rephrased_share: float = Field(0.85, ge=0, le=1)
    tagger: str | None = Field(None, description="An audio classifier whose tags go into written captions.")
    llm: LanguageModelSettings | None = None

    @field_validator("clip_seconds", mode="before")
    @classmethod
    def _whole_tracks(cls, seconds: Any) -> Any:
        return _LONGEST_CLIP_SECONDS if str(seconds).lower() == "whole" else seconds

    @model_validator(mode="before")
    @classmethod
    def _fill_from_recipe(cls, values: dict[str, Any]) -> dict[str, Any]:
        # A flow's parameters are not filled, as a rebuild must know which settings were given.
        return RECIPE_DEFAULTS.get(str(values.get("recipe")), {}) | values if cls is BuildSettings else values

    @property
    def variants(self) -> int:
        """Return how many variants an augmented clip has."""
        return MILD_VARIANTS if self.recipe == "hifi" else PAPER_VARIANTS

    @property
    def clip_samples(self) -> float:
        """Return about how many samples a clip and its variants hold."""
        return self.clip_seconds * self.sample_rate * self.channels * (1 + self.variants * self.augment)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if type(self) is not BuildSettings:
            return self
        if 2 * 2 * self.clip_samples > _MOST_CLIP_BYTES:  # of 16 bits, with room for TrainB, TrainC and slow variants
            raise ValueError("clips this long, at this rate, are too large; shorten them, or set augment to false")
        if self.min_seconds > self.clip_seconds:
            raise ValueError("min_seconds cannot be above clip_seconds")
        if not any(self.sentence_weights):
            raise ValueError("sentence_weights cannot all be zero")
        return self


def chosen_settings(stored: dict[str, Any]) -> dict[str, Any]:
    """Return those of a dataset's settings that differ from its recipe's, so that another recipe brings its own."""
    defaults = BuildSettings(recipe=stored["recipe"]).model_dump(mode="json")
    stored = {"cut_on_bars": False} | stored  # format 1 cut at fixed times, and its test clips must stay the same
    return {name: value for name, value in stored.items() if value != defaults[name] or name == "recipe"}

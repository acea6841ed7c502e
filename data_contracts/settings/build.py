"""Everything that decides a dataset's rows."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from intempo.data_contracts.settings.base import Settings

Recipe = Literal["default", "paper"]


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
    recipe: Recipe = Field("default", description="'paper' follows the Mustango paper to the letter.")
    seed: int = Field(0, description="Decides every random draw.")

    test_size: int | None = Field(None, ge=0, description="Sources in the test set. Default: a tenth, at most 400.")
    validation_size: int | None = Field(None, ge=0)

    sample_rate: int = Field(16_000, ge=8_000, le=96_000, description="Of the dataset's audio, in Hz.")
    clip_seconds: float = Field(10.0, ge=2, le=60)
    min_seconds: float = Field(2.0, ge=1)
    augment: bool = True
    stretcher: Literal["in-process", "pyrubberband"] = "in-process"

    sentence_weights: tuple[NonNegativeFloat, ...] = Field((25, 30, 20, 15, 10), min_length=5, max_length=5)
    rephrased_share: float = Field(0.85, ge=0, le=1)
    tagger: str | None = Field(None, description="An audio classifier whose tags go into written captions.")
    llm: LanguageModelSettings | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min_seconds > self.clip_seconds:
            raise ValueError("min_seconds cannot be above clip_seconds")
        if not any(self.sentence_weights):
            raise ValueError("sentence_weights cannot all be zero")
        return self

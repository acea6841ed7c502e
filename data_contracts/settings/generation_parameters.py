"""The parameters of planning, sketching and generating audio."""

from typing import Self

from pydantic import Field, model_validator

from intempo.data_contracts.settings.base import WritingParameters
from intempo.data_contracts.settings.parameters import ControlParameters, SamplingParameters

_SOUNDFONT = "A General MIDI SoundFont for the sketch. Default: the built-in one."


class PlanParameters(ControlParameters):
    prompt: str = Field("", description=ControlParameters.model_fields["prompt"].description)
    chart: str | None = Field(None, description="A text file of sections and chords, read after the prompt.")
    model: str | None = Field(None, description="A model whose predictors fill in what is left open.")
    duration: float | None = Field(None, description="Seconds, up to 600. Default: the prompt's length, or 10.")
    bars: int | None = Field(None, ge=1, description="The length in bars, in place of --duration.")
    loop: bool = Field(False, description="Make whole bars whose end runs on into their start.")
    controls_from: str | None = Field(None, description="A MIDI or audio file that supplies what is left open.")

    @model_validator(mode="after")
    def _asks_for_something(self) -> Self:
        if "prompt" not in self.model_fields_set and not self.chart:
            raise ValueError("give a prompt, or --chart")
        return self


class SketchParameters(PlanParameters, WritingParameters):
    out: str = Field(description="A .wav, .flac, .ogg, .mp3 or .mid file. Its controls and seed go beside it.")
    seed: int | None = Field(None, ge=0, description="Default: a new one each time.")
    soundfont: str | None = Field(None, description=_SOUNDFONT)


class GenerateParameters(PlanParameters, SamplingParameters):
    model: str = Field(description="A model's folder, or a hub id such as declare-lab/mustango.")
    out: str = Field(description="A .wav, .flac, .ogg or .mp3 file. Its controls and seed go beside it.")
    count: int = Field(1, description="Pieces to make, numbered from 1, with seeds that count up.")
    negative_prompt: str = Field("", description="What the music should not be.")
    lyrics: str | None = Field(None, description="For ACE-Step: words to sing, or a .txt file of them.")
    language: str | None = Field(None, description="The lyrics' language, such as en or ja.")
    audio: str | None = Field(None, description="Audio to continue to --duration, or to --repaint.")
    repaint: tuple[float, float] | None = Field(None, description="The start and end, in seconds, to make anew.")
    sampler: str | None = Field(None, description="For MuNet: dpm++, or the paper's slower ddpm.")
    steps: int | None = Field(None, description="Denoising steps.")
    guidance: float | None = Field(None, description="How hard to follow the prompt.")
    sketch: float | None = Field(
        None, ge=0, le=1, description="How much of a rule-based sketch to start from, 0 to 1. Default: the model's."
    )
    soundfont: str | None = Field(None, description=_SOUNDFONT)
    best_of: int = Field(1, ge=1, le=100, description="Takes to make of each piece. The closest to the plan is kept.")

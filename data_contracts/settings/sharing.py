"""The parameters of the flows that check a dataset, and that hand it on or take it in."""

from typing import Literal

from pydantic import Field

from intempo.data_contracts.settings.base import Parameters, WritingParameters
from intempo.data_contracts.settings.parameters import DatasetParameters

ExportFormat = Literal["musicbench", "audiofolder", "ace-step", "audiocraft"]


class VerifyParameters(DatasetParameters):
    variants: int = Field(100, description="How many variants to analyse again.")


class ExportParameters(DatasetParameters, WritingParameters):
    out: str = Field(description="A new folder for the audio and its labels.")
    format: ExportFormat = Field("musicbench", description="Whose layout to write.")


class ImportParameters(WritingParameters):
    ARGUMENTS = ("folder",)
    folder: str = Field(description="The folder that holds MusicBench_train.json and its siblings.")
    out: str = Field(description="The dataset's folder.")
    audio: str | None = Field(None, description="Where the audio is, if not under that folder.")
    sample_rate: int | None = Field(None, ge=8_000, le=96_000, description="Default: the dataset's, or the audio's.")


class PushParameters(Parameters):
    ARGUMENTS = ("folder", "repo_id")
    folder: str = Field(description="A dataset's or a model's folder.")
    repo_id: str = Field(description="The repository on the Hugging Face Hub, such as you/my-music.")
    public: bool = Field(False, description="Make a new repository public, or push into one that is.")
    overwrite: bool = Field(False, description="Also push into a repository that holds something else.")

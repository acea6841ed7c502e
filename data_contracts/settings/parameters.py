"""The parameters of each audio flow."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt

from intempo.data_contracts.settings.base import Parameters, WritingParameters
from intempo.data_contracts.settings.build import BuildSettings, Recipe
from intempo.data_contracts.settings.evaluation import CaptionSettings, EvaluationSettings
from intempo.data_contracts.settings.training import PredictorSettings, TrainSettings


class RebuildingParameters(WritingParameters):
    prune: bool = Field(False, description="Let a rebuild drop held-out sources, or over a tenth of them all.")


class CatalogueParameters(RebuildingParameters):
    captions: str | None = Field(None, description="A table of files and captions. With none, captions are written.")
    audio: str | None = Field(None, description="The folder of audio files.")
    starter_size: PositiveInt | None = None  # clips to compose, if there is neither


class BuildParameters(BuildSettings, CatalogueParameters):
    out: str | None = Field(None, description="The dataset's folder.")
    dry_run: bool = Field(False, description="Count rows and tokens; write nothing.")


class BuildAndTrainParameters(CatalogueParameters):
    out: str = Field("intempo-out", description="For dataset/, model/ and evaluation/.")
    build: dict[str, Any] = Field(default_factory=dict)
    train: dict[str, Any] = Field(default_factory=dict)
    evaluate: dict[str, Any] = Field(default_factory=dict)


class RetrainParameters(CatalogueParameters):
    audio: str = Field(description="The folder of audio files.")
    out: str = Field("intempo-out/retraining", description="For the dataset and the models.")
    build: dict[str, Any] = Field(default_factory=dict)
    train: dict[str, Any] = Field(default_factory=dict)  # for the first model
    fine_tune: dict[str, Any] = Field(default_factory=dict)  # for each later one
    evaluation_clips: PositiveInt = 100


class RollbackParameters(Parameters):
    ARGUMENTS = ("folder",)
    folder: str = Field("intempo-out/retraining", description="Retraining's folder.")
    to: str | None = Field(None, description="A model's name or number. Default: the one before the current.")


class DatasetParameters(Parameters):
    ARGUMENTS = ("dataset",)
    dataset: str = Field(description="A dataset's folder.")


class AnalyzeParameters(Parameters):
    ARGUMENTS = ("files",)
    files: list[str] = Field(description="Audio files.")
    recipe: Recipe = Field("default", description="'paper' uses the Mustango paper's extractors as they are.")


class FetchParameters(Parameters):
    captions: str = Field(description="MusicCaps' CSV, or a table with its columns.")
    out: str = Field(description="The folder for the clips.")
    url: str | None = Field(None, description="An address with {id} in it, to use in place of YouTube.")
    workers: int = Field(4, description="Downloads at a time from --url. YouTube gets one.")
    timeout: float = Field(30, ge=0.1, description="Seconds of silence before a download is given up.")
    retry_gone: bool = Field(False, description="Try the clips that were gone again.")
    cookies: str | None = Field(None, description="A cookies.txt, if YouTube asks you to sign in.")


class StarterParameters(WritingParameters):
    out: str = Field(description="The corpus's folder.")
    size: int = Field(96, description="Clips of 10 s.")
    seed: int = Field(0, description="Decides the music.")


class CaptionParameters(CaptionSettings, WritingParameters):
    ARGUMENTS = ("audio",)
    audio: str = Field(description="A folder of music.")
    out: str = Field(description="For the excerpts and the three tables of prompts.")


class TrainingParameters(DatasetParameters):
    out: str = Field(description="The model's folder. Run again to resume.")


class TrainParameters(TrainSettings, TrainingParameters):
    pass


class PredictorParameters(PredictorSettings, TrainingParameters):
    pass


class ControlParameters(Parameters):
    ARGUMENTS = ("prompt",)
    prompt: str = Field(description="What the music should be. Any tempo, key, metre and chords in it are obeyed.")
    bpm: float | None = Field(None, description="Overrides the prompt, as do --key, --meter and --chords.")
    key: str | None = Field(None, description="Such as 'A minor' or F#.")
    meter: int | str | None = Field(None, description="Beats in a bar, or a time signature.")
    chords: str | list[str] | None = Field(None, description="Such as 'Am F C G', or with bar lines, 'Am F | C'.")

    @property
    def controls(self) -> dict[str, Any]:
        return self.model_dump(include={"bpm", "key", "meter", "chords"})


class SamplingParameters(WritingParameters):
    seed: int | None = Field(None, description="Default: a new one each time.")
    device: str = Field("auto", description="cuda, mps or cpu.")


class EvaluateParameters(EvaluationSettings, WritingParameters):
    model: list[str] | str = Field([], description="A folder or hub id. Repeat it to compare models.")
    dataset: str | None = Field(None, description="The dataset whose prompts the models answer.")
    generated: str | None = Field(None, description="A folder of audio from any system.")
    prompts: str | None = Field(None, description="For --generated: a table with 'file' and 'prompt'.")
    reference: str | None = Field(None, description="For --generated: the real clips, under the same names.")
    out: str = Field("intempo-out/evaluation", description="For the results, and the audio that a rerun reuses.")
    control_only: bool = Field(False, description="Skip FD, FAD, KL and CLAP, and their downloads. musicnn still runs.")
    settings: dict[str, Any] = Field(default_factory=dict)  # any of the evaluation's settings, as one object


class DemoParameters(WritingParameters):
    out: str = Field("intempo-out/demo", description="Where everything goes.")
    clips: int = Field(400, description="Clips in the starter corpus.")
    steps: int | None = Field(1600, description="Training steps.")


class ServeParameters(Parameters):
    port: int = Field(4200, description="On 127.0.0.1.")


Several = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class StudioParameters(Parameters):
    dataset: str | None = Field(None, description="The dataset to browse. Default: the demo's.")
    model: Several = Field([], description="A folder or hub id. Repeat it to have a choice. Default: the demo's.")
    midi_model: Several = Field([], description="The same for MIDI. Default: the MIDI demo's.")
    evaluation: str | None = Field(None, description="An evaluation whose systems a listening test compares.")
    compare: list[str] = Field([], description="Or a folder of audio. Repeat it for each system.")
    prompts: str | None = Field(None, description="For --compare: a table with 'file' and 'prompt'.")
    listen_to: PositiveInt = Field(10, description="How many prompts a listener hears from each system.")
    out: str = Field("intempo-out/studio", description="For pieces and ratings.")
    port: int = Field(7860, description="On 127.0.0.1.")

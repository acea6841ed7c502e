"""The parameters of each MIDI flow."""

from pydantic import Field

from intempo.data_contracts.settings.base import WritingParameters
from intempo.data_contracts.settings.generation_parameters import PlanParameters
from intempo.data_contracts.settings.midi import ClusterSettings, MidiBuildSettings, MidiTrainSettings
from intempo.data_contracts.settings.parameters import (
    DatasetParameters,
    RebuildingParameters,
    SamplingParameters,
    TrainingParameters,
)

_MODEL = "A model's folder, or a hub id such as stanford-crfm/music-small-800k."


class MidiBuildParameters(MidiBuildSettings, RebuildingParameters):
    ARGUMENTS = ("midi",)
    midi: str | None = Field(None, description="A folder of MIDI files.")
    out: str = Field(description="The dataset's folder.")
    texts: str | None = Field(None, description="A table of files, with a 'text' or an 'mbid' for each.")
    starter_size: int | None = None  # pieces to compose, if there is no folder


class ClusterParameters(ClusterSettings, DatasetParameters):
    pass


class MidiTrainParameters(MidiTrainSettings, TrainingParameters):
    pass


class MidiGenerateParameters(PlanParameters, SamplingParameters):
    model: str = Field(description=_MODEL)
    out: str = Field(description="A .mid file. Its seed goes beside it.")
    midi: str | None = Field(None, description="A file to continue, or to --infill or --accompany.")
    infill: tuple[float, float] | None = Field(None, description="The start and end, in seconds, to write anew.")
    accompany: bool = Field(False, description="Add instruments; with --infill, only there.")
    instruments: str | None = Field(None, description="Such as 'piano, cello'. Overrides the prompt.")
    duration: float | None = Field(
        None, description="The result's length in seconds. Default: the prompt's, or 30 more."
    )
    controls_from: None = None
    render: str | None = Field(None, description="Also write it as a .wav, .flac, .ogg or .mp3 file.")
    top_p: float | None = Field(None, description="For nucleus sampling. Default: 0.95.")


class MidiEvaluateParameters(SamplingParameters):
    model: str = Field(description=_MODEL)
    dataset: str = Field(description="The dataset whose test pieces are used.")
    out: str = Field("intempo-out/midi/evaluation", description="For the results and the report.")
    prompts: int = Field(100, description="How many of their texts to answer.")
    seed: int = Field(0, description="Decides the answers.")


class MidiDemoParameters(WritingParameters):
    out: str = Field("intempo-out/midi-demo", description="Where everything goes.")
    pieces: int = Field(1200, description="Pieces in the starter corpus.")
    steps: int | None = Field(None, description="Training steps. Default: the tiny preset's.")

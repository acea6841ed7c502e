"""The MIDI flows as Prefect flows."""

from intempo.data_contracts.settings import midi_parameters as p
from intempo.flows.deploying import deployed

_DATASET, _MODEL = "intempo-out/midi/dataset", "intempo-out/midi/model"

build_midi = deployed(
    "build-midi",
    "midi.dataset:build_midi",
    p.MidiBuildParameters,
    midi=None,
    texts=None,
    out=_DATASET,
    starter_size=1200,
)
train_midi = deployed(
    "train-midi", "midi.training:train_midi_model", p.MidiTrainParameters, dataset=_DATASET, out=_MODEL
)
generate_midi = deployed(
    "generate-midi",
    "midi.generation:generate_midi",
    p.MidiGenerateParameters,
    prompt=None,
    model=_MODEL,
    out="intempo-out/midi/piece.mid",
)
evaluate_midi = deployed(
    "evaluate-midi",
    "midi.evaluation:evaluate_midi",
    p.MidiEvaluateParameters,
    model=_MODEL,
    dataset=_DATASET,
    out="intempo-out/midi/evaluation",
)

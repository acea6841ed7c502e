"""The MIDI system on the starter corpus: compose, build, train, generate, evaluate."""

from typing import Any

from intempo.data_contracts.settings.midi_parameters import (
    MidiBuildParameters,
    MidiDemoParameters,
    MidiEvaluateParameters,
    MidiGenerateParameters,
    MidiTrainParameters,
)
from intempo.flows.midi.dataset import build_midi
from intempo.flows.midi.generation import generate_midi
from intempo.flows.starter import make_starter
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.config_files import load_settings
from intempo.tasks.storage.locations import location
from intempo.tasks.storage.locks import check_claim
from intempo.tasks.storage.outputs import FolderOutputs, PieceOutputs
from intempo.tasks.storage.shard_store import check_publishable


def run_midi_demo(runner: Runner, parameters: MidiDemoParameters) -> dict[str, Any]:
    out, overwrite = location(parameters.out).absolute(), parameters.overwrite
    folder, dataset, model, report = (out / name for name in ("samples", "dataset", "model", "report"))
    requests: dict[str, dict[str, Any]] = {
        "sad-piano": {"prompt": "Sad piano"},
        "melody": {"prompt": "A folk song for a flute, in D major at 104 BPM."},
        "accompanied": {
            "prompt": "Add an acoustic guitar and a double bass.",
            "accompany": True,
            "midi": folder / "melody.mid",
        },
        "infilled": {"prompt": "A folk song", "infill": (10, 18), "midi": folder / "accompanied.mid"},
    }
    for name in requests:
        PieceOutputs(folder / f"{name}.mid", folder / f"{name}.ogg", overwrite).check()
    check_publishable(dataset, "midi build", overwrite)
    check_claim(report, ".intempo-midi-evaluation", "an intempo MIDI evaluation folder", overwrite)
    (outputs := FolderOutputs(report, overwrite)).check(outputs.checksums())

    texts, midi = make_starter(runner, out / "corpus", parameters.pieces, 0, "midi", overwrite)
    building = {"midi": midi, "texts": texts, "out": dataset, "prune": overwrite, "overwrite": overwrite}
    build_midi(runner, load_settings(MidiBuildParameters, building))
    from intempo.flows.midi.evaluation import evaluate_midi  # slow to import, so not before the first progress shows
    from intempo.flows.midi.training import train_midi_model

    train_midi_model(
        runner, load_settings(MidiTrainParameters, {"dataset": dataset, "out": model, "steps": parameters.steps})
    )
    shared, samples = {"model": model, "seed": 0, "overwrite": overwrite}, []
    for name, request in requests.items():
        files = {"out": folder / f"{name}.mid", "render": folder / f"{name}.ogg"}
        samples.append(generate_midi(runner, load_settings(MidiGenerateParameters, request | files | shared))["path"])
    results = evaluate_midi(runner, load_settings(MidiEvaluateParameters, shared | {"dataset": dataset, "out": report}))
    return {"dataset": str(dataset), "model": str(model), "samples": samples} | results

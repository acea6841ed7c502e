"""The MIDI system on the starter corpus: compose, build, train, generate, evaluate."""

from functools import partial
from pathlib import Path
from typing import Any

from intempo.flows.midi.dataset import build_midi_dataset
from intempo.flows.midi.generation import generate_midi
from intempo.flows.starter import make_midi_starter
from intempo.model.midi.planning import MidiRequest
from intempo.model.planning.options import Options
from intempo.tasks.storage.locks import check_claim
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.outputs import FolderOutputs, PieceOutputs

DEMO_PIECES = 1200


def run_midi_demo(
    runner: Runner, out: Path, pieces: int | None, steps: int | None, overwrite: bool = False
) -> dict[str, Any]:
    folder, ask = out.absolute() / "samples", partial(MidiRequest, options=Options())
    requests = {
        "sad-piano": (ask("Sad piano"), None),
        "melody": (ask("A folk song for a flute, in D major at 104 BPM."), None),
        "accompanied": (ask("Add an acoustic guitar and a double bass.", accompany=True), folder / "melody.mid"),
        "infilled": (ask("A folk song", infill=(10, 18)), folder / "accompanied.mid"),
    }
    for name in requests:
        PieceOutputs(folder / f"{name}.mid", folder / f"{name}.ogg", overwrite).check()
    check_claim(out / "dataset", ".intempo-midi", "an intempo MIDI dataset folder")
    check_claim(out / "report", ".intempo-midi-evaluation", "an intempo MIDI evaluation folder", overwrite)
    for outputs in (FolderOutputs(out / "dataset", overwrite), FolderOutputs(out / "report", overwrite)):
        outputs.check(outputs.checksums())

    texts, midi = make_midi_starter(runner, out / "corpus", pieces or DEMO_PIECES, overwrite)
    build_midi_dataset(runner, midi, texts, out / "dataset", None, {}, prune=overwrite, overwrite=overwrite)
    from intempo.flows.midi.evaluation import evaluate_midi  # slow to import, so not before the first progress shows
    from intempo.flows.midi.training import train_midi_model

    model = train_midi_model(runner, out / "dataset", out / "model", None, {"steps": steps}).out
    generate = partial(generate_midi, runner, seed=0, overwrite=overwrite)
    samples = [
        generate(request, model, folder / f"{name}.mid", source, folder / f"{name}.ogg")["path"]
        for name, (request, source) in requests.items()
    ]
    results, markdown = evaluate_midi(runner, model, out / "dataset", out / "report", None, 0, "auto", overwrite)
    return {
        "dataset": str(out.absolute() / "dataset"),
        "model": model,
        "samples": samples,
        "summary": markdown,
    } | results

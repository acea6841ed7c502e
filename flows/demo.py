"""The whole product on the starter corpus: compose, build, train, generate, evaluate."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from intempo.data_contracts.settings.evaluation import CONTROL_ONLY, EvaluationSettings
from intempo.flows.evaluation import check_evaluation_folder, evaluate_models
from intempo.flows.generation import Request, generate_files
from intempo.flows.musicbench import BuildSummary, build_musicbench
from intempo.flows.starter import make_starter
from intempo.model.planning.options import Options
from intempo.tasks.storage.shard_store import previous_manifest
from intempo.tasks.musicbench.publish import check_publishable
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.outputs import PieceOutputs

DEMO_CLIPS = 400
_WITHOUT_DOWNLOADS = EvaluationSettings.model_validate(CONTROL_ONLY)
_PROMPTS = {
    "pop": "A pop song. A saxophone plays the melody over a piano, with a steady drum beat. 112 BPM, C G Am F.",
    "waltz": "A classical waltz. A violin plays the melody while a piano plays chords. It is in D minor, at 150 BPM.",
    "house": "A house track with a square-wave synth and a pounding electronic kick. 126 BPM, in F# minor.",
    "jazz": "A jazz tune with a trumpet, a double bass and a swinging ride cymbal. The chords are Gm7, C7, Fmaj7.",
    "ballad": "A slow ballad. An oboe plays the melody while a harp plays arpeggios. There is a crescendo.",
}


@dataclass(frozen=True)
class DemoSummary:
    build: BuildSummary
    model: str
    training_report: str
    samples: list[str]
    control: dict[str, float | None]
    report: str


def run_demo(runner: Runner, out: Path, clips: int | None, steps: int | None, overwrite: bool = False) -> DemoSummary:
    paths = {name: out.absolute() / "samples" / f"{name}.wav" for name in _PROMPTS}
    for path in paths.values():
        PieceOutputs(path, overwrite=overwrite).check()
    previous_manifest(out / "dataset", "build")
    check_publishable(out / "dataset", overwrite)
    check_evaluation_folder(out / "report", overwrite)

    captions, audio = make_starter(runner, out / "corpus", clips or DEMO_CLIPS, seed=0, overwrite=overwrite)
    build = build_musicbench(runner, captions, audio, out / "dataset", None, {}, prune=overwrite, overwrite=overwrite)

    from intempo.flows.training import train_model  # slow to import, so not before the first progress shows

    training = train_model(runner, out / "dataset", out / "model", None, {"steps": steps})
    generate = partial(generate_files, runner, model=training.out, device="auto", overwrite=overwrite)
    samples = [
        generate(Request(prompt, Options(), seed=0), out=paths[name])[0]["path"] for name, prompt in _PROMPTS.items()
    ]
    results = evaluate_models(
        runner, [training.out], out / "dataset", out / "report", _WITHOUT_DOWNLOADS, overwrite
    ).results
    return DemoSummary(build, training.out, training.report, samples, results["control"], results["report"])

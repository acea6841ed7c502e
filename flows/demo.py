"""The whole product on the starter corpus: compose, build, train, generate, evaluate."""

from dataclasses import dataclass

from intempo.data_contracts.settings.generation_parameters import GenerateParameters
from intempo.data_contracts.settings.parameters import (
    BuildParameters,
    DemoParameters,
    EvaluateParameters,
    TrainParameters,
)
from intempo.flows.evaluation import check_evaluation_folder, evaluate_model
from intempo.flows.generation import generate_music
from intempo.flows.musicbench import build_musicbench
from intempo.flows.starter import make_starter
from intempo.tasks.evaluation.cases import REAL
from intempo.tasks.evaluation.names import METRIC_NAMES
from intempo.tasks.evaluation.sound import DISTANCE
from intempo.tasks.musicbench.summary import BuildSummary
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.config_files import load_settings
from intempo.tasks.storage.locations import location
from intempo.tasks.storage.outputs import PieceOutputs
from intempo.tasks.storage.shard_store import check_publishable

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
    sound: dict[str, float | None]  # the distances from the corpus of the model, and of as many test clips

    def __str__(self) -> str:
        lines = [str(self.build), f"Model:   {self.model}", f"Curves:  {self.training_report}", "Samples:"]
        lines += [*(f"  {path}" for path in self.samples), "On the test set:"]
        lines += [f"  {METRIC_NAMES[name]}: {score:.0f}%" for name, score in self.control.items() if score is not None]
        model, real = self.sound["model"], self.sound["real"]
        if model is not None and real is not None:
            lines.append(f"  Distance from the corpus: {model:.1f}, where its test clips have {real:.1f}")
        lines.append(f"Evaluation: {self.report}")
        return "\n".join([*lines, f"To hear it all: intempo studio --dataset {self.build.out} --model {self.model}"])


def run_demo(runner: Runner, parameters: DemoParameters) -> DemoSummary:
    out, overwrite = location(parameters.out).absolute(), parameters.overwrite
    paths = {name: out / "samples" / f"{name}.wav" for name in _PROMPTS}
    for path in paths.values():
        PieceOutputs(path, overwrite=overwrite).check()
    check_publishable(out / "dataset", "build", overwrite)
    check_evaluation_folder(out / "report", overwrite)

    dataset, model = str(out / "dataset"), str(out / "model")
    captions, audio = map(str, make_starter(runner, out / "corpus", parameters.clips, seed=0, overwrite=overwrite))
    building = BuildParameters(captions=captions, audio=audio, out=dataset, prune=overwrite, overwrite=overwrite)
    build = build_musicbench(runner, building)
    from intempo.flows.training import train_model  # slow to import, so not before the first progress shows

    training = train_model(
        runner, load_settings(TrainParameters, {"dataset": dataset, "out": model, "steps": parameters.steps})
    )
    for name, prompt in _PROMPTS.items():
        request = GenerateParameters(prompt=prompt, model=model, out=str(paths[name]), seed=0, overwrite=overwrite)
        generate_music(runner, request)
    scoring = EvaluateParameters(
        model=model, dataset=dataset, out=str(out / "report"), control_only=True, overwrite=overwrite
    )
    results = evaluate_model(runner, scoring).results
    quality = {"model": results["systems"][model]["quality"], "real": results["systems"][REAL]["quality"]}
    sound = {name: scores[DISTANCE]["value"] for name, scores in quality.items()}
    samples = [*map(str, paths.values())]
    return DemoSummary(build, model, training.report, samples, results["control"], results["report"], sound)

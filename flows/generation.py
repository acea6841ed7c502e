"""From a prompt to audio files, each with its controls and seed beside it."""

import secrets
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.model_configs import SAMPLE_RATE
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.settings.parameters import GenerateParameters
from intempo.model.layout import find_model
from intempo.model.planning.extent import extent
from intempo.model.planning.options import Options
from intempo.model.planning.planner import make_plan
from intempo.model.predictors.stored import StoredPredictors
from intempo.tasks.audio.decoding import CONTAINERS, encode
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.locations import location
from intempo.tasks.storage.mirrors import local_model
from intempo.tasks.storage.outputs import PieceOutputs

if TYPE_CHECKING:
    from intempo.model.pipeline import MusicPipeline

_MOST_PIECES = 1000
_SECONDS_IN_A_BATCH = 60


def load_pipeline(folder: Path, device: str) -> "MusicPipeline":
    from intempo.model.pipeline import MusicPipeline  # PyTorch

    return MusicPipeline.from_pretrained(folder, device)


def generate_music(
    runner: Runner, parameters: GenerateParameters, load: Callable[[Path, str], "MusicPipeline"] = load_pipeline
) -> list[dict[str, Any]]:
    """Write the pieces and return their records. The request is checked before the model is loaded."""
    pieces = [
        PieceOutputs(path, overwrite=parameters.overwrite)
        for path in _output_paths(parameters, location(parameters.out))
    ]
    for piece in pieces:
        piece.check()
    plan, original, folder = runner.run("plan", parameters.prompt[:60], _plan, parameters)
    pipeline = runner.run("load model", parameters.model, load, folder, parameters.device)
    return runner.run(
        "generate", parameters.out, list, _write_pieces(runner, pipeline, plan, parameters, original, pieces)
    )


def _plan(parameters: GenerateParameters) -> tuple[Plan, Audio | None, Path]:
    """Return the plan, any audio to continue or repaint, and the model's folder."""
    original = reference = None
    if parameters.audio or parameters.controls_from:
        from intempo.tasks.analysis.references import read_original, reference_features

        if parameters.audio and parameters.controls_from:
            raise InputError("audio to continue or repaint brings its own controls, so it takes no other file's")
        if parameters.audio:
            original, reference = read_original(location(parameters.audio))
        elif parameters.controls_from:
            reference = reference_features(location(parameters.controls_from))
    duration, fresh = extent(parameters.duration, original.duration if original else None, parameters.repaint)
    plan = partial(make_plan, parameters.prompt, duration, Options.parse(**parameters.controls), reference, fresh)
    plan()  # so that a mistake does not wait for a download
    folder = find_model(local_model(parameters.model))
    return plan(StoredPredictors(folder, parameters.device)), original, folder


def _write_pieces(
    runner: Runner,
    pipeline: "MusicPipeline",
    plan: Plan,
    parameters: GenerateParameters,
    original: Audio | None,
    pieces: list[PieceOutputs],
) -> Iterator[dict[str, Any]]:
    sampling = pipeline.sampling(parameters.sampler, parameters.steps, parameters.guidance)
    first_seed = secrets.randbelow(2**31) if parameters.seed is None else parameters.seed
    size = max(1, int(_SECONDS_IN_A_BATCH // plan.duration))
    starts = range(0, len(pieces), size)
    with runner.progress("generate", len(starts) * sampling.steps, "step") as advance:
        for start in starts:
            music = pipeline(
                [plan] * len(pieces[start : start + size]),
                duration=plan.duration,
                seed=first_seed + start,
                negative_prompt=parameters.negative_prompt,
                audio=original.samples if original else None,
                audio_rate=original.rate if original else SAMPLE_RATE,
                repaint=parameters.repaint,
                **sampling._asdict(),
                on_step=lambda: advance(1),
            )
            for piece, audio, seed in zip(pieces[start:], music.audios, music.seeds, strict=False):
                record = {"path": str(piece.path), "prompt": parameters.prompt, "model": parameters.model, "seed": seed}
                record |= {"negative_prompt": parameters.negative_prompt, **sampling._asdict(), **plan.to_record()}
                content = encode(audio, music.sample_rate, CONTAINERS[piece.path.suffix.lower()])
                record, written = piece.write(record, content)
                written.report(runner.note)
                yield record


def _output_paths(parameters: GenerateParameters, out: Path) -> list[Path]:
    if out.suffix.lower() not in CONTAINERS or out.is_dir():
        raise InputError(f"the output must be a file ending in {', '.join(CONTAINERS)}, not {out}")
    if not 1 <= parameters.count <= _MOST_PIECES:
        raise InputError(f"the count must be from 1 to {_MOST_PIECES}, not {parameters.count}")
    paths = (
        [out.with_stem(f"{out.stem}-{n}") for n in range(1, parameters.count + 1)] if parameters.count > 1 else [out]
    )
    for source in filter(None, (parameters.audio, parameters.controls_from)):
        if any(path.resolve() == location(source).resolve() for path in paths):
            raise InputError(f"the output would overwrite {source}; choose another name")
    return paths

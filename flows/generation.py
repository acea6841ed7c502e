"""From a prompt to audio files, each with its controls and seed beside it."""

import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.model_configs import SAMPLE_RATE
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio
from intempo.model.layout import find_model
from intempo.model.planning.extent import extent
from intempo.model.planning.options import Options
from intempo.model.planning.planner import make_plan
from intempo.model.predictors.stored import StoredPredictors
from intempo.tasks.audio.decoding import CONTAINERS, encode
from intempo.tasks.storage.mirrors import local_model
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.outputs import PieceOutputs

if TYPE_CHECKING:
    from intempo.model.pipeline import MusicPipeline

_MOST_PIECES = 1000
_SECONDS_IN_A_BATCH = 60


@dataclass(frozen=True)
class Request:
    prompt: str
    options: Options
    duration: float | None = None
    seed: int | None = None
    count: int = 1
    negative_prompt: str = ""
    controls_from: Path | None = None
    audio: Path | None = None
    repaint: tuple[float, float] | None = None
    sampler: str | None = None
    steps: int | None = None
    guidance: float | None = None


def load_pipeline(folder: Path, device: str) -> "MusicPipeline":
    from intempo.model.pipeline import MusicPipeline  # PyTorch

    return MusicPipeline.from_pretrained(folder, device)


def generate_files(
    runner: Runner,
    request: Request,
    model: str,
    out: Path,
    device: str,
    load: Callable[[Path, str], "MusicPipeline"] = load_pipeline,
    overwrite: bool = False,
) -> list[dict[str, Any]]:
    """Write the pieces and return their records. The request is checked before the model is loaded."""
    pieces = [PieceOutputs(path, overwrite=overwrite) for path in _output_paths(request, out)]
    for piece in pieces:
        piece.check()
    original = reference = None
    if request.audio or request.controls_from:
        from intempo.tasks.analysis.references import read_original, reference_features

        if request.audio and request.controls_from:
            raise InputError("audio to continue or repaint brings its own controls, so it takes no other file's")
        if request.audio:
            original, reference = read_original(request.audio)
        elif request.controls_from:
            reference = reference_features(request.controls_from)
    duration, fresh = extent(request.duration, original.duration if original else None, request.repaint)
    make_plan(request.prompt, duration, request.options, reference, fresh)
    folder = find_model(local_model(model))
    plan = make_plan(request.prompt, duration, request.options, reference, fresh, StoredPredictors(folder, device))

    return list(_write_pieces(runner, load(folder, device), plan, request, original, pieces, model))


def _write_pieces(
    runner: Runner,
    pipeline: "MusicPipeline",
    plan: Plan,
    request: Request,
    original: Audio | None,
    pieces: list[PieceOutputs],
    model: str,
) -> Iterator[dict[str, Any]]:
    sampling = pipeline.sampling(request.sampler, request.steps, request.guidance)
    first_seed = secrets.randbelow(2**31) if request.seed is None else request.seed
    size = max(1, int(_SECONDS_IN_A_BATCH // plan.duration))
    starts = range(0, len(pieces), size)
    with runner.progress("generate", len(starts) * sampling.steps, "step") as advance:
        for start in starts:
            music = pipeline(
                [plan] * len(pieces[start : start + size]),
                duration=plan.duration,
                seed=first_seed + start,
                negative_prompt=request.negative_prompt,
                audio=original.samples if original else None,
                audio_rate=original.rate if original else SAMPLE_RATE,
                repaint=request.repaint,
                **sampling._asdict(),
                on_step=lambda: advance(1),
            )
            for piece, audio, seed in zip(pieces[start:], music.audios, music.seeds, strict=False):
                record = {"path": str(piece.path), "prompt": request.prompt, "model": model, "seed": seed}
                record |= {"negative_prompt": request.negative_prompt, **sampling._asdict(), **plan.to_record()}
                content = encode(audio, music.sample_rate, CONTAINERS[piece.path.suffix.lower()])
                record, written = piece.write(record, content)
                written.report(runner.note)
                yield record


def _output_paths(request: Request, out: Path) -> list[Path]:
    if out.suffix.lower() not in CONTAINERS or out.is_dir():
        raise InputError(f"the output must be a file ending in {', '.join(CONTAINERS)}, not {out}")
    if not 1 <= request.count <= _MOST_PIECES:
        raise InputError(f"the count must be from 1 to {_MOST_PIECES}, not {request.count}")
    paths = [out.with_stem(f"{out.stem}-{n}") for n in range(1, request.count + 1)] if request.count > 1 else [out]
    for source in filter(None, (request.audio, request.controls_from)):
        if any(path.resolve() == source.resolve() for path in paths):
            raise InputError(f"the output would overwrite {source}; choose another name")
    return paths

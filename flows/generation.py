"""From a prompt to audio files, each with its controls and seed beside it."""

import secrets
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.settings.generation_parameters import GenerateParameters
from intempo.data_contracts.sources import Span
from intempo.flows.prompting import read_lyrics, whole_prompt
from intempo.flows.sketching import check_output, note_limits
from intempo.model.excerpts import excerpt
from intempo.model.layout import find_model
from intempo.model.planning.extent import Extent
from intempo.model.planning.options import Options
from intempo.model.predictors.stored import StoredPredictors
from intempo.tasks.arranging.sketch import sketch_audio
from intempo.tasks.audio.encoding import CONTAINERS, encode
from intempo.tasks.audio.originals import Original
from intempo.tasks.audio.tags import Tags
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.locations import location, optional_location
from intempo.tasks.storage.mirrors import local_model
from intempo.tasks.storage.outputs import PieceOutputs
from intempo.tasks.verification.saved_plans import controls_of

if TYPE_CHECKING:
    from intempo.model.pipeline import MusicPipeline

_MOST_PIECES = 1000
_SECONDS_IN_A_BATCH = 60
_JUDGED_MARGIN_SECONDS = 3.0


def load_pipeline(folder: Path, device: str) -> "MusicPipeline":
    from intempo.model.pipeline import MusicPipeline  # PyTorch

    return MusicPipeline.from_pretrained(folder, device)


class _Request(NamedTuple):
    plan: Plan
    reference: Plan | Features | None  # of the audio that is kept, or of the file that lends its controls
    original: Original | None  # to continue or repaint
    fresh: Span | None  # the range of it that is new
    lyrics: str | None
    folder: Path  # the model's


class _Take(NamedTuple):
    audio: Audio
    settings: dict[str, Any]  # those that make it again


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
    request = runner.run("plan", parameters.prompt[:60], _plan, runner, parameters, _container(pieces[0].path))
    pipeline = runner.run("load model", parameters.model, load, request.folder, parameters.device)
    return runner.run("generate", parameters.out, list, _write_pieces(runner, pipeline, request, parameters, pieces))


def _plan(runner: Runner, parameters: GenerateParameters, container: str) -> _Request:
    prompt, lyrics = whole_prompt(parameters), parameters.lyrics and read_lyrics(parameters.lyrics)
    options = Options.parse(**parameters.controls, bars=parameters.bars, loop=parameters.loop)
    if parameters.audio and parameters.controls_from:
        raise InputError("audio to continue or repaint brings its own controls, so it takes no other file's")
    original = Original.read(location(parameters.audio), runner.note) if parameters.audio else None
    extent = Extent(parameters.duration, original.audio.duration if original else None, parameters.repaint)
    reference: Plan | Features | None = None
    if original:
        original.check_fits(container)
        reference = controls_of(original.path, original.audio, runner.note)
    elif parameters.controls_from:
        from intempo.tasks.analysis.references import reference_features  # the extractors are slow to import

        reference = reference_features(location(parameters.controls_from))
    extent.plan(prompt, options, reference)  # so that a mistake does not wait for a download
    folder = find_model(local_model(parameters.model))
    plan = extent.plan(prompt, options, reference, StoredPredictors(folder, parameters.device))
    return _Request(plan, reference, original, extent.fresh(plan.duration), lyrics, folder)


def _write_pieces(
    runner: Runner,
    pipeline: "MusicPipeline",
    request: _Request,
    parameters: GenerateParameters,
    pieces: list[PieceOutputs],
) -> Iterator[dict[str, Any]]:
    plan, original, container = request.plan, request.original, _container(pieces[0].path)
    given: dict[str, Any] = {"prompt": parameters.prompt, "chart": parameters.chart, "model": parameters.model}
    note_limits(runner, plan, container)
    if original and request.fresh:
        loss = original.loss_in(container)
        edit = {"of": parameters.audio, **request.fresh._asdict(), "keeps_samples": not loss}
        given["edit"] = edit | {"follows": "saved plan" if isinstance(request.reference, Plan) else "what was heard"}
        if loss:
            runner.note(f"The samples outside the new range are {loss}; a .wav file would keep them exactly.")
    with closing(_takes(runner, pipeline, request, parameters)) as takes:
        for piece in pieces:
            take = next(takes) if parameters.best_of == 1 else _best(islice(takes, parameters.best_of), request)
            if original:
                content = original.encoded(take.audio.samples, container)
            else:
                content = Tags.of_plan(plan).written_into(encode(*take.audio, container), container)
            record, written = piece.write({"path": str(piece.path)} | given | take.settings | plan.to_record(), content)
            written.report(runner.note)
            yield record


def _takes(
    runner: Runner, pipeline: "MusicPipeline", request: _Request, parameters: GenerateParameters
) -> Generator[_Take, None, None]:
    """Yield every take of every piece, with seeds that count up."""
    plan, reference, original, _, lyrics, _ = request
    sampling = pipeline.sampling(parameters.sampler, parameters.steps, parameters.guidance)
    strength = pipeline.sketch_strength(plan, parameters.sketch, None if original else reference)
    if parameters.soundfont and not strength:
        raise InputError("a SoundFont only plays the sketch, which is off; give --sketch a strength, such as 0.3")
    settings: dict[str, Any] = {"negative_prompt": parameters.negative_prompt, **sampling._asdict(), "sketch": strength}
    if lyrics or parameters.language:
        settings |= {"lyrics": lyrics, "language": parameters.language}
    first_seed = secrets.randbelow(2**31) if parameters.seed is None else parameters.seed
    seeds = range(first_seed, first_seed + parameters.count * parameters.best_of)
    size = max(1, int(_SECONDS_IN_A_BATCH // plan.duration))
    batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    with runner.progress("generate", len(batches) * sampling.steps, "step") as advance:
        for batch in batches:
            music = pipeline(
                [plan] * len(batch),
                seed=batch,
                audio=original.audio.samples if original else None,
                audio_rate=original.audio.rate if original else None,
                repaint=parameters.repaint,
                sketcher=partial(sketch_audio, soundfont=optional_location(parameters.soundfont)),
                **settings,
                on_step=lambda: advance(1),
            )
            for samples, seed in zip(music.audios, batch, strict=True):
                yield _Take(
                    Audio(samples, music.sample_rate), {"seed": seed, **settings, "soundfont": parameters.soundfont}
                )


def _best(takes: Iterable[_Take], request: _Request) -> _Take:
    """Return the first of the takes that are heard closest to the plan, with every take's scores."""
    from intempo.tasks.evaluation.closeness import closeness  # the extractors are slow to import

    start, end = request.fresh or (0, request.plan.duration)  # the rest of an edit is the same in every take
    span = Span(max(0, start - _JUDGED_MARGIN_SECONDS), min(request.plan.duration, end + _JUDGED_MARGIN_SECONDS))
    planned = excerpt(request.plan, span).features
    scores: list[dict[str, Any]] = []

    def score_of(take: _Take) -> float:
        samples, rate = take.audio
        judged = samples[..., round(span.start * rate) : round(span.end * rate)].astype("float32")
        scores.append({"seed": take.settings["seed"], **closeness(planned, judged, rate)})
        return scores[-1]["score"]

    best = max(takes, key=score_of)
    return best._replace(settings=best.settings | {"takes": scores})


def _container(path: Path) -> str:
    return CONTAINERS[path.suffix.lower()]


def _output_paths(parameters: GenerateParameters, out: Path) -> list[Path]:
    check_output(out, [*CONTAINERS], ())
    if not 1 <= parameters.count <= _MOST_PIECES:
        raise InputError(f"the count must be from 1 to {_MOST_PIECES}, not {parameters.count}")
    paths = (
        [out.with_stem(f"{out.stem}-{n}") for n in range(1, parameters.count + 1)] if parameters.count > 1 else [out]
    )
    for path in paths:
        check_output(path, [*CONTAINERS], (parameters.audio, parameters.controls_from))
    return paths

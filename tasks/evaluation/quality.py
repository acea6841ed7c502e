"""FD, FAD, KL and the CLAP score. A metric whose model cannot be had is missing, never measured with another."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from intempo.data_contracts.errors import InputError, UnusableAudioError
from intempo.data_contracts.settings.evaluation import NO_MODEL, EvaluationSettings
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.evaluation.cases import REAL, Systems, Take
from intempo.tasks.evaluation.distances import Vectors, frechet_estimate, mean_estimate, paired_divergence
from intempo.tasks.evaluation.results import Estimate
from intempo.tasks.runtime.progress import Progress


def quality_scores(
    systems: Systems, settings: EvaluationSettings, progress: Progress
) -> dict[str, dict[str, Estimate]]:
    """Return estimates by system and metric. The real audio is scored half against half, as a floor for its size."""
    systems = {name: [take for take in takes if take.path] for name, takes in systems.items()}
    models = {"FD": settings.fd_model, "FAD": settings.fad_model, "KL": settings.kl_model, "CLAP": settings.clap_model}
    results: dict[str, dict[str, Estimate]] = {name: {} for name in systems}
    for metric, model in models.items():
        try:
            if model == NO_MODEL:
                raise InputError("it was not asked for")
            if metric != "CLAP" and REAL not in systems:
                raise InputError("it needs real audio to compare with")
            estimates = _measure(metric, model, systems, settings.device, progress)
        except UnusableAudioError:
            raise
        except InputError as error:
            estimates = dict.fromkeys(systems, Estimate(model=None if model == NO_MODEL else model, missing=str(error)))
        for name, estimate in estimates.items():
            results[name][metric] = estimate
    return results


def _measure(metric: str, model: str, systems: Systems, device: str, progress: Progress) -> dict[str, Estimate]:
    from intempo.tasks.audio_models.loading import load_audio_model  # PyTorch

    audio_model = load_audio_model(model, "logits" if metric == "KL" else "embeddings", device)
    if metric == "CLAP" and not audio_model.embed_text:
        raise InputError(f"{model} is not a CLAP model")
    heard: dict[str, dict[str, Vectors]] = {name: {} for name in systems}
    with progress(metric, sum(map(len, systems.values())), "clip") as advance:
        for name, takes in systems.items():
            for take in takes:
                assert isinstance(take.path, Path)
                heard[name][take.id] = audio_model.listen(read_audio(take.path).at_rate(audio_model.rate))
                advance(1)
    if audio_model.embed_text and metric == "CLAP":
        return {name: _text_match(takes, heard[name], audio_model.embed_text, model) for name, takes in systems.items()}
    real = heard[REAL]
    if metric == "KL":
        return {name: paired_divergence(real, clips, model) for name, clips in heard.items()}
    reference = list(real.values())
    sides = {name: (list(clips.values()), reference) for name, clips in heard.items()}
    sides[REAL] = (reference[::2], reference[1::2])
    return {name: frechet_estimate(*pair, model) for name, pair in sides.items()}


def _text_match(
    takes: list[Take], heard: dict[str, Vectors], embed_text: Callable[[str], Vectors], model: str
) -> Estimate:
    pairs = ((heard[take.id].mean(axis=0), embed_text(take.prompt)) for take in takes)
    return mean_estimate([float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b))) for a, b in pairs], model)

"""A model's answers to the prompts, kept on disk so that an interrupted run goes on."""

import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.seeding import digest, rng_for
from intempo.data_contracts.settings.evaluation import EvaluationSettings
from intempo.model.pipeline import MusicPipeline
from intempo.model.predictors.stored import StoredPredictors
from intempo.tasks.audio.encoding import encode
from intempo.tasks.evaluation.cases import Take
from intempo.tasks.evaluation.control import Scores, control_scores
from intempo.tasks.runtime.progress import Progress
from intempo.tasks.storage.files import file_identity, write_atomically

_REVISION = 3  # raise when a model would answer the same prompt otherwise
_PREDICTED = ("TB", "BM", "PCM", "ECM", "CMO", "CMOT")


class ModelUnderTest:
    def __init__(self, folder: Path, settings: EvaluationSettings, cache: Path) -> None:
        self._folder, self._settings = folder, settings
        weights = [
            path for path in sorted(self._folder.rglob("*.*")) if "training" not in path.relative_to(self._folder).parts
        ]
        identity = [file_identity(path) for path in weights if path.suffix in (".safetensors", ".bin", ".pt")]
        self._cache = cache / digest(_REVISION, identity, settings.seed, settings.sketch)

    @cached_property
    def _pipeline(self) -> MusicPipeline:
        return MusicPipeline.from_pretrained(self._folder, self._settings.device)

    def answer(self, real: list[Take], progress: Progress) -> list[Take]:
        """Return the model's take for each prompt. It gets the text alone, as a user would give it."""
        takes = []
        with progress("generate", len(real), "clip") as advance:
            for take in real:
                takes.append(self._answer(take))
                advance(1)
        return takes

    def _answer(self, real: Take) -> Take:
        path = self._cache / f"{digest(real.id, real.prompt, real.duration)}.flac"
        record = path.with_suffix(".json")
        if not (path.exists() and record.exists()):
            pipeline, seed = self._pipeline, rng_for(self._settings.seed, real.id, "evaluate").getrandbits(31)
            try:
                music = pipeline(real.prompt, duration=real.duration, seed=seed, sketch=self._settings.sketch)
            except InputError as error:
                return replace(real, path=None, error=str(error))
            write_atomically(path, encode(music.audios[0], music.sample_rate))
            write_atomically(record, json.dumps({"seed": seed, **music.plans[0].to_record()}))
        return replace(real, path=path, timing=Features.from_record(json.loads(record.read_bytes())))

    def predictor_scores(self, real: list[Take]) -> list[Scores]:
        """Score the predictors' own guesses against the real clips' labels. A model without any has no scores."""
        predictors = StoredPredictors(self._folder, self._settings.device)
        if not predictors.beats:
            return []
        scores = []
        for take in real:
            rhythm = predictors.rhythm(take.prompt)
            guess = replace(rhythm, chords=predictors.harmony(take.prompt, rhythm))
            scored = control_scores(take.timing or Features(), guess)
            scores.append({name: scored[name] for name in _PREDICTED})
        return scores

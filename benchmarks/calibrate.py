"""Fit the weights of tasks/analysis/confidence.py, and score them on pieces that the fit has not seen.

    python -m benchmarks.calibrate DATA [--speech FOLDER...]

DATA holds gtzan/ and midi/{nottingham,openmsx}/. Needs espeak-ng.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from benchmarks import labelled
from benchmarks.labels import is_right, print_like_with_like, print_scores
from intempo.data_contracts.features import Features
from intempo.data_contracts.keys import KEYS
from intempo.tasks.analysis import confidence
from intempo.tasks.analysis.extract import analyse, gather_evidence
from intempo.tasks.evaluation.control import beat_f_measure, chord_accuracy

FOLDS = 5
REAL_MUSIC_WEIGHT = 3


class Case(NamedTuple):
    collection: str
    piece: str
    truth: Features
    evidence: confidence.Evidence
    paper: Features

    @property
    def weight(self) -> float:
        return REAL_MUSIC_WEIGHT if self.collection == "GTZAN" else 1


def fit_logistic(name: str, rows: list[tuple[list[float], float, float]]) -> None:
    """Each row is evidence, how right the estimate was from 0 to 1, and a weight."""
    evidence, right, weights = map(np.array, zip(*rows, strict=True))
    scale = evidence.std(axis=0)
    fitted = LogisticRegression().fit(
        np.tile(evidence / scale, (2, 1)), np.repeat([1, 0], len(rows)), np.r_[weights * right, weights * (1 - right)]
    )
    confidence.WEIGHTS[name] = tuple(np.r_[fitted.coef_[0] / scale, fitted.intercept_].round(2).tolist())


def fit_key(cases: list[Case]) -> None:
    """Major and minor count the same in GTZAN, of whose clips here most are minor."""
    evidence = np.array([case.evidence.keys for case in cases])
    truth = np.array([KEYS.index(case.truth.key) for case in cases])
    real, minor = (
        np.array([case.weight > 1 for case in cases]),
        np.array([case.truth.key.mode == "minor" for case in cases]),
    )
    weights = np.where(real, REAL_MUSIC_WEIGHT / 2 / np.where(minor, minor[real].mean(), 1 - minor[real].mean()), 0.7)

    def loss(fitted: np.ndarray) -> float:
        return 0.02 * fitted @ fitted - weights @ log_softmax(evidence @ fitted, axis=1)[np.arange(len(cases)), truth]

    confidence.WEIGHTS["key"] = tuple(minimize(loss, np.zeros(evidence.shape[2])).x.round(2).tolist())


def fit(cases: list[Case]) -> None:
    pulsing = [case for case in cases if case.evidence.rhythm]
    timed = [case for case in pulsing if case.truth.meter in (3, 4)]
    # Three-beat music is rare here, so it counts double.
    fit_logistic(
        "triple",
        [
            (c.evidence.rhythm.triple_evidence, c.truth.meter == 3, c.weight * (2 if c.truth.meter == 3 else 1))
            for c in timed
        ],
    )
    heard = [(case, confidence.weigh(case.evidence).estimates) for case in pulsing]
    for name, rightness in (
        ("bpm", lambda truth, estimates: is_right("bpm", truth, estimates)),
        ("beats", lambda truth, estimates: beat_f_measure(truth.beats, estimates.beats) if truth.beats else 0),
    ):
        fit_logistic(
            name, [(c.evidence.rhythm.pulse_evidence, rightness(c.truth, each), c.weight) for c, each in heard]
        )
    fit_logistic(
        "meter",
        [
            (confidence.meter_evidence(case.evidence.rhythm), case.truth.meter == each.meter, case.weight)
            for case, each in heard
            if case.truth.meter in (3, 4, None)
        ],
    )
    fit_logistic(
        "chords",
        [
            (c.evidence.for_chords, chord_accuracy(c.truth.chords, c.evidence.chords) if c.truth.chords else 0, 1)
            for c in cases
            if c.truth.chords or c.truth == Features()
        ],
    )
    fit_key([case for case in cases if case.truth.key])


def cross_validate(cases: list[Case]) -> None:
    folds = np.unique([case.piece for case in cases], return_inverse=True)[1] % FOLDS
    results = {}
    for fold in range(FOLDS):
        fit([case for case, own in zip(cases, folds, strict=True) if own != fold])
        for case in (case for case, own in zip(cases, folds, strict=True) if own == fold):
            for name in (case.collection, "three beats") if case.truth.meter == 3 else (case.collection,):
                results.setdefault(name, []).append((case, confidence.weigh(case.evidence)))
    for name, heard in results.items():
        pairs = [(case.truth, analysis) for case, analysis in heard]
        print_scores(f"{name}, held out", pairs)
        print_like_with_like(pairs, [case.paper for case, _ in heard])
    fit(cases)
    print(confidence.WEIGHTS)


def gather(data: Path, speech: list[Path]) -> list[Case]:
    collections = {
        "GTZAN": labelled.gtzan(data / "gtzan"),
        "Nottingham": labelled.rendered(data / "midi/nottingham"),
        "OpenMSX": labelled.rendered(data / "midi/openmsx"),
        "starter": labelled.starter(160, seed=3),
        "noise": labelled.noises(),
        "speech": [*labelled.synthetic_speech(), *(each for folder in speech for each in labelled.unlabelled(folder))],
    }
    return [
        Case(name, window.piece, window.truth, gather_evidence(window.audio), analyse(window.audio, "paper").stated)
        for name, windows in collections.items()
        for window in windows
        if not window.audio.is_silent
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--speech", type=Path, nargs="*", default=[], help="folders of WAV files")
    arguments = parser.parse_args()
    cross_validate(gather(arguments.data, arguments.speech))

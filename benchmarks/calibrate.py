"""Fit the weights of tasks/analysis/confidence.py, and score them on pieces that the fit has not seen.

    python -m benchmarks.calibrate DATA [--speech FOLDER...]

DATA holds gtzan/ and midi/{nottingham,openmsx}/. Needs espeak-ng.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from benchmarks import labelled
from benchmarks.labels import is_right, print_curves, print_like_with_like, print_scores
from intempo.data_contracts.features import Analysis, Features
from intempo.data_contracts.keys import KEYS
from intempo.tasks.analysis import bars, hearing, tempo, tonality
from intempo.tasks.analysis.beatnet import FRAME_RATE
from intempo.tasks.analysis.confidence import WEIGHTS
from intempo.tasks.analysis.evidence import Evidence, gather_evidence
from intempo.tasks.analysis.extract import analyse
from intempo.tasks.analysis.known import Known
from intempo.tasks.analysis.rhythm import Pulse, find_bars, find_pulse
from intempo.tasks.analysis.track import CELL_SECONDS
from intempo.tasks.evaluation.control import beat_f_measure, chord_accuracy

FOLDS = 5
# Of a piece. Real music counts most, and the many pieces of one synthetic kind least.
WEIGHT = {"GTZAN": 2, "OpenMSX": 0.7, "Nottingham": 0.2, "starter": 0.15, "chimes": 1, "noise": 1, "speech": 1}
TRIPLE_WEIGHT = 3  # three-beat music is rare here
NOT_MUSIC_WEIGHT = 0.1  # for the tempo, as it is the beats and chords that tell music from the rest
Rows = list[tuple[np.ndarray, np.ndarray | float, float]]  # evidence, the right answer, and a weight


@dataclass
class Case:
    """One piece, with the true labels and the paper's recipe's for each of its windows."""

    collection: str
    truths: list[Features]
    papers: list[Features]
    evidence: Evidence
    pulse: Pulse = field(init=False)  # heard with tempo weights that were not fitted on this piece

    @property
    def rhythm_weight(self) -> float:
        return WEIGHT[self.collection] * (TRIPLE_WEIGHT if self.truths[0].meter == 3 else 1)

    @cached_property
    def tempo_evidence(self) -> np.ndarray:
        return tempo.hear_pulses(self.evidence).evidence.mean(axis=0)

    @cached_property
    def key_evidence(self) -> np.ndarray:
        return tonality.pooled(
            tonality.key_evidence(self.evidence), self.evidence.by_cell(self.evidence.sounding, FRAME_RATE)
        )

    @cached_property
    def accents(self) -> bars.Accents:
        return bars.hear_accents(self.evidence, self.pulse.frames)

    @cached_property
    def true_positions(self) -> np.ndarray | None:
        """Return the true place in the bar of each beat that was heard, or None if too many of them are wrong."""
        beats = [(n * labelled.SECONDS + t, place) for n, each in enumerate(self.truths) for t, place in each.beats]
        if not beats or not 0.9 < len(self.pulse.times) / len(beats) < 1.1:
            return None
        times, positions = np.array(beats).T
        errors = np.abs(np.subtract.outer(self.pulse.times, times))
        return positions[errors.argmin(axis=1)] if np.mean(errors.min(axis=1) < 0.07) > 0.8 else None

    def heard(self) -> list[Analysis]:
        track = hearing.label_track(self.evidence, self.pulse, Known())
        return [track.clip(number * labelled.SECONDS, labelled.SECONDS) for number in range(len(self.truths))]

    def by_window(self, by_cell: np.ndarray) -> list[np.ndarray]:
        middles = self.evidence.origin + CELL_SECONDS * (np.arange(len(by_cell)) + 0.5)
        nearest = np.abs(middles - labelled.SECONDS * (np.arange(len(self.truths)) + 0.5)[:, None]).argsort(axis=1)
        return list(by_cell[nearest[:, : round(labelled.SECONDS / CELL_SECONDS)]].mean(axis=1))


def fit_softmax(name: str, rows: Rows, prior: np.ndarray | float = 0) -> None:
    evidence, right, weights = map(np.array, zip(*rows, strict=True))
    scale = evidence.std(axis=1).mean(axis=0)
    evidence, right = evidence / scale, right / right.sum(axis=1, keepdims=True)

    def loss_and_slope(fitted: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(evidence @ fitted + prior, axis=1)
        slope = np.tensordot(weights[:, None] * (np.exp(logs) - right), evidence)
        return 0.25 * fitted @ fitted - weights @ (right * logs).sum(axis=1), 0.5 * fitted + slope

    WEIGHTS[name] = tuple((minimize(loss_and_slope, np.zeros(len(scale)), jac=True).x / scale).round(2).tolist())


def fit_logistic(name: str, rows: Rows) -> None:
    evidence, right, weights = map(np.array, zip(*rows, strict=True))
    scale = evidence.std(axis=0)
    fitted = LogisticRegression().fit(
        np.tile(evidence / scale, (2, 1)), np.repeat([1, 0], len(rows)), np.r_[weights * right, weights * (1 - right)]
    )
    WEIGHTS[name] = tuple(np.r_[fitted.coef_[0] / scale, fitted.intercept_].round(2).tolist())


def fit_tempo(cases: list[Case]) -> None:
    rows: Rows = []
    for case in cases:
        first = case.truths[0]
        if first.bpm and 50 < first.bpm < 220 and all(is_right("bpm", first, each) for each in case.truths):
            nearness = np.exp(-0.5 * np.square(np.log(tempo.TEMPI / first.bpm) / 0.012))
            rows.append((case.tempo_evidence, nearness, case.rhythm_weight))
    fit_softmax("tempo", rows)


def fit_bars(cases: list[Case]) -> None:
    meters: Rows = []
    downbeats: Rows = []
    for case in cases:
        meter, positions, weight = case.truths[0].meter, case.true_positions, case.rhythm_weight
        if positions is not None and meter in (3, 4) and all(each.meter == meter for each in case.truths):
            meters.append((bars.pooled(case.accents.meter), meter == bars.HEARD_METERS, weight))
            if set(positions) == {1, 2, 3, 4}:
                by_place = [case.accents.downbeat[positions == place].mean(axis=0) for place in (1, 2, 3, 4)]
                downbeats.append((np.array(by_place), np.eye(4)[0], weight))
    fit_softmax("bars", meters, bars.ODD_METER_PRIOR)
    fit_softmax("downbeat", downbeats)


def fit_key(cases: list[Case]) -> None:
    """Fit the key's weights. Major and minor count the same in GTZAN, of whose pieces here most are minor."""
    keyed = [(case, key) for case in cases if (key := case.truths[0].key)]
    modes = [key.mode for case, key in keyed if case.collection == "GTZAN"]
    rows: Rows = []
    for case, key in keyed:
        balance = len(modes) / 2 / modes.count(key.mode) if case.collection == "GTZAN" else 1
        rows.append((case.key_evidence, np.eye(len(KEYS))[KEYS.index(key)], balance * WEIGHT[case.collection]))
    fit_softmax("key", rows)


def is_a_multiple(truth: Features, heard: Features) -> bool:
    return any(is_right("bpm", truth, heard.stretched(rate)) for rate in (1 / 3, 1 / 2, 1, 2, 3))


def fit_confidences(cases: list[Case]) -> None:
    heard = [(case, case.heard()) for case in cases]

    def fit(name: str, evidence: Callable[[Case], np.ndarray], score: Callable[[Features, Features], float]) -> None:
        """Fit on the windows whose label is known, and on those where any such label is wrong."""
        rows: Rows = []
        for case, analyses in heard:
            for truth, analysis, row in zip(case.truths, analyses, case.by_window(evidence(case)), strict=True):
                if case.collection in ("noise", "speech"):
                    rows.append((row, 0, NOT_MUSIC_WEIGHT if name == "bpm" else WEIGHT[case.collection]))
                elif case.collection == "chimes" and name != "chords":
                    rows.append((row, 0, WEIGHT[case.collection]))
                elif getattr(truth, name) and (name != "meter" or truth.meter != 2):  # two is not told from four
                    rows.append((row, score(truth, analysis.estimates), WEIGHT[case.collection]))
        fit_logistic(name, rows)

    def for_meter(case: Case) -> np.ndarray:
        _, chances = hearing.meters_by_cell(case.pulse, find_bars(case.evidence, case.pulse, Known()))
        return hearing.meter_evidence(case.pulse, chances)

    fit("bpm", lambda case: case.pulse.beat_evidence[:, :1], is_a_multiple)
    fit("beats", lambda case: case.pulse.beat_evidence, lambda truth, got: beat_f_measure(truth.beats, got.beats))
    fit("meter", for_meter, lambda truth, got: truth.meter == got.meter)
    fit("chords", lambda case: hearing.chord_evidence(case.evidence), lambda a, b: chord_accuracy(a.chords, b.chords))


def fit_all(cases: list[Case]) -> None:
    for fit in (fit_tempo, fit_bars, fit_key, fit_confidences):
        fit(cases)


def cross_validate(cases: list[Case]) -> None:
    folds = [(cases[fold::FOLDS], [c for n, c in enumerate(cases) if n % FOLDS != fold]) for fold in range(FOLDS)]
    for held_out, others in folds:
        fit_tempo(others)
        for case in held_out:
            case.pulse = find_pulse(case.evidence, Known())
    results: dict[str, list[tuple[Features, Analysis, Features]]] = {}
    for held_out, others in folds:
        fit_all(others)
        for case in held_out:
            for window in zip(case.truths, case.heard(), case.papers, strict=True):
                for name in (case.collection, "three beats") if window[0].meter == 3 else (case.collection,):
                    results.setdefault(name, []).append(window)
    for name, windows in results.items():
        pairs = [(truth, analysis) for truth, analysis, _ in windows]
        print_scores(f"{name}, held out", pairs)
        print_like_with_like(pairs, [paper for *_, paper in windows])
        if name == "GTZAN":
            print_curves(pairs)
    fit_all(cases)
    print(WEIGHTS)


def gather(data: Path, speech: list[Path]) -> list[Case]:
    collections = {
        "GTZAN": labelled.gtzan(data / "gtzan"),
        "Nottingham": labelled.rendered(data / "midi/nottingham"),
        "OpenMSX": labelled.rendered(data / "midi/openmsx"),
        "starter": labelled.starter(160, seed=3),
        "chimes": labelled.chimes(),
        "noise": labelled.noises(),
        "speech": [*labelled.synthetic_speech(), *(each for folder in speech for each in labelled.unlabelled(folder))],
    }
    return [
        Case(
            name,
            [window.truth for window in piece],
            [analyse(window.audio, "paper").stated for window in piece],
            gather_evidence(window.audio for window in piece),
        )
        for name, windows in collections.items()
        for piece in labelled.pieces(windows)
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--speech", type=Path, nargs="*", default=[], help="folders of WAV files")
    arguments = parser.parse_args()
    cross_validate(gather(arguments.data, arguments.speech))

"""Both recipes' labels against known ones, on 10 s windows of pieces that the default recipe hears whole.

    python -m benchmarks.labels DATA [--speech FOLDER...]

DATA holds gtzan/, guitarset/ and midi/{nottingham,freedoom}/. Needs espeak-ng.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks import labelled
from intempo.data_contracts.features import Analysis, Features
from intempo.data_contracts.samples import Audio
from intempo.tasks.analysis.extract import analyse
from intempo.tasks.analysis.hearing import hear_track
from intempo.tasks.evaluation.control import beat_f_measure
from intempo.tasks.verification.relisten import TEMPO_TOLERANCE

LABELS = ("bpm", "meter", "key")
Pairs = list[tuple[Features, Analysis]]


def is_right(name: str, truth: Features, heard: Features) -> bool:
    true, got = getattr(truth, name), getattr(heard, name)
    return bool(true and got) and (abs(got / true - 1) <= TEMPO_TOLERANCE if name == "bpm" else got == true)


def hear_pieces(windows: Iterable[labelled.Window]) -> Pairs:
    """Return each window's true labels, and its part of what the default recipe hears in its whole piece."""
    pairs = []
    for piece in labelled.pieces(windows):
        track = hear_track(window.audio for window in piece)
        pairs += [(each.truth, track.clip(n * labelled.SECONDS, labelled.SECONDS)) for n, each in enumerate(piece)]
    return pairs


def downbeat_f_measure(truth: Features, heard: Features) -> float:
    return beat_f_measure(*([beat for beat in each.beats if beat.position == 1] for each in (truth, heard)))


def print_scores(title: str, pairs: Pairs) -> None:
    """Print each label's accuracy where it is stated, and how often it is. Unstated beats score 0."""
    cells = []
    for name in LABELS:
        known = [(truth, each.stated) for truth, each in pairs if getattr(truth, name)]
        if right := [is_right(name, truth, heard) for truth, heard in known if getattr(heard, name)]:
            cells.append(f"{name} {np.mean(right):.0%} of {len(right) / len(known):.0%}")
    if beats := [beat_f_measure(truth.beats, each.stated.beats) for truth, each in pairs if truth.beats]:
        cells.append(f"beat F {100 * np.mean(beats):.1f}")
        if bars := [
            downbeat_f_measure(truth, each.stated) for truth, each in pairs if truth.meter and each.stated.meter
        ]:
            cells.append(f"downbeat F {100 * np.mean(bars):.1f} where a metre is stated")
    else:
        cells = [
            f"{name} in {sum(bool(getattr(each.stated, name)) for _, each in pairs)}" for name in (*LABELS, "chords")
        ]
    print(f"{title} ({len(pairs)} windows): {', '.join(cells)}", flush=True)


def print_like_with_like(pairs: Pairs, papers: list[Features]) -> None:
    """Print each label's accuracy where it is stated, beside the paper's recipe's on those same windows."""
    for name in LABELS:
        known = [(*pair, paper) for pair, paper in zip(pairs, papers, strict=True) if getattr(pair[0], name)]
        stated = [(truth, each.stated, paper) for truth, each, paper in known if getattr(each.stated, name)]
        if not stated:
            continue
        ours, theirs, fours = np.mean(
            [[is_right(name, truth, each) for each in (*heard, Features(meter=4))] for truth, *heard in stated], axis=0
        )
        print(
            f"  {name}: stated for {len(stated)} of {len(known)} ({len(stated) / len(known):.0%}), right in {ours:.0%};"
            f" on those, the paper's recipe {theirs:.0%}" + (f", always four {fours:.0%}" if name == "meter" else "")
        )


def print_curves(pairs: Pairs) -> None:
    for name in LABELS:
        known = [
            (each.confidence[name], is_right(name, true, each.estimates)) for true, each in pairs if getattr(true, name)
        ]
        ranked = np.array(sorted(known, key=lambda pair: -pair[0]))
        means = {share: ranked[: round(share * len(ranked))].mean(axis=0) for share in (0.25, 0.5, 0.75, 1)}
        cells = (f"{share:.0%}: {right:.0%} (expected {said:.0%})" for share, (said, right) in means.items())
        print(f"  {name}, right in the surest {', '.join(cells)}")


def print_invariance(windows: list[labelled.Window]) -> None:
    """Print how many pieces' stated labels change, or come or go, under changes that should not matter."""
    changes = {
        "40 dB less": lambda samples, _: samples / 100,
        "an offset": lambda samples, _: samples / 2 + 0.4,
        "leading silence": lambda samples, rate: np.pad(samples, (round(3.21 * rate), 0)),
        "432 Hz": lambda samples, rate: Audio(samples, rate).at_rate(rate * 440 / 432),
    }
    pieces = [Audio(np.concatenate([w.audio.samples for w in p]), p[0].audio.rate) for p in labelled.pieces(windows)]
    plain = [analyse(audio, "default").stated for audio in pieces]
    for title, change in changes.items():
        heard = [analyse(Audio(change(*audio), audio.rate), "default").stated for audio in pieces]
        cells = []
        for name in LABELS:
            pairs = [(a, b) for a, b in zip(plain, heard, strict=True) if getattr(a, name) or getattr(b, name)]
            both = [is_right(name, a, b) for a, b in pairs if getattr(a, name) and getattr(b, name)]
            cells.append(f"{name} changes in {both.count(False)} and comes or goes in {len(pairs) - len(both)}")
        print(f"  With {title}, of {len(pieces)} pieces: {', '.join(cells)}", flush=True)


def main(data: Path, speech: list[Path]) -> None:
    collections = {
        "GTZAN": labelled.gtzan(data / "gtzan"),
        "GuitarSet": labelled.guitarset(data / "guitarset"),
        "Nottingham": labelled.rendered(data / "midi/nottingham"),
        "Freedoom": labelled.rendered(data / "midi/freedoom"),
        "starter": labelled.starter(96, seed=11),
        "noise": labelled.noises(seed=1),
        "chimes": labelled.chimes(seed=1),
        "clocks": labelled.clocks(),
        "speech": [*labelled.synthetic_speech(), *(each for folder in speech for each in labelled.unlabelled(folder))],
    }
    in_three: dict[str, Pairs] = {}
    for name, windows in collections.items():
        windows = list(windows)
        heard = {
            "paper": [(window.truth, analyse(window.audio, "paper")) for window in windows],
            "each window alone": [(window.truth, analyse(window.audio, "default")) for window in windows],
            "default": hear_pieces(windows),
        }
        for recipe, pairs in heard.items():
            in_three.setdefault(recipe, []).extend(pair for pair in pairs if pair[0].meter == 3)
            print_scores(f"{name}, {recipe}", pairs)
        print_like_with_like(heard["default"], [each.stated for _, each in heard["paper"]])
        if name == "GTZAN":
            print_curves(heard["default"])
            print_invariance(windows)
    for recipe, pairs in in_three.items():
        print_scores(f"All in three, {recipe}", pairs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--speech", type=Path, nargs="*", default=[], help="folders of WAV files")
    main(**vars(parser.parse_args()))

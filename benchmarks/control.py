"""How well a model follows text requests that it has never seen, as heard by the paper's extractors.

    python -m benchmarks.control MODEL [--requests N] [--sampler ddpm] [--keep FOLDER]

Each request is the caption and true controls of a new starter clip. That clip itself is scored beside the result.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch

from intempo.app import api
from intempo.data_contracts.features import Features
from intempo.data_contracts.prompts.sentences import control_sentences, controls_of
from intempo.model.codecs.base import at_training_level
from intempo.model.codecs.spectral import SpectralCodec
from intempo.model.pipeline import MusicPipeline
from intempo.tasks.audio.encoding import encode
from intempo.tasks.evaluation.control import control_scores
from intempo.tasks.starter.corpus import read_labels

UNSEEN_SEED = 77
SHOWN = ("TB", "beat_F", "CK", "CMO", "CMOT", "BM")
TEXTS = {
    "rock": "A fast instrumental rock song. A distorted lead guitar plays the melody, with driving drums.",
    "house": "A house track with a square-wave synth, a synth bass, and a pounding electronic kick and claps.",
    "ballad": "A ballad. A violin plays the melody while a harp plays arpeggios. There are no drums.",
    "jazz": "A jazz tune. A saxophone plays the melody over a piano, a double bass and a swinging ride cymbal.",
}
LEADS = {name: f"A ballad. {name} plays the melody. There are no drums." for name in ("A violin", "An oboe", "A piano")}


def request(clip: dict[str, Any]) -> str:
    rng = Random(clip["number"])
    return " ".join(
        [clip["caption"], *control_sentences(controls_of(Features.from_record(clip), None, rng), rng).values()]
    )


def print_scores(name: str, asked: list[Features], files: list[Path]) -> None:
    heard = map(Features.from_record, api.analyze(files, "paper"))
    scores = np.array([[each[metric] for metric in SHOWN] for each in map(control_scores, asked, heard)])
    errors = scores.std(axis=0, ddof=1) / np.sqrt(len(scores))
    cells = (
        f"{metric} {mean:.1f} ±{error:.1f}" for metric, mean, error in zip(SHOWN, scores.mean(0), errors, strict=True)
    )
    print(f"{name} ({len(scores)} clips, ± one standard error): {', '.join(cells)}", flush=True)


def timbre(samples: np.ndarray) -> np.ndarray:
    """Return the mean and the restlessness of the spectrum, in bands too wide to show notes."""
    bands = (
        SpectralCodec().encode(at_training_level(torch.from_numpy(samples))[0][None])[0].unflatten(0, (-1, 8)).mean(1)
    )
    return torch.cat([bands.mean(1) - bands.mean(), bands.diff().abs().mean(1)]).numpy()


def print_text_effect(generate: Any, name: str, texts: dict[str, str]) -> None:
    """Print how many pieces sound most like those made from the same text with other controls."""
    controls = [
        {"bpm": 90 + 8 * n, "key": key, "meter": 4} for n, key in enumerate(("C", "Am", "E", "Gm", "Bb", "F#m"))
    ]
    music = [
        generate(list(texts.values()), seed=[n] * len(texts), chords=each["key"], **each)
        for n, each in enumerate(controls)
    ]
    timbres = np.array([[timbre(audio) for audio in each.audios] for each in music])
    timbres /= timbres.std(axis=(0, 1))
    right = 0
    for index, pieces in enumerate(timbres):
        centres = np.delete(timbres, index, axis=0).mean(axis=0)
        right += (np.linalg.norm(pieces[:, None] - centres, axis=2).argmin(axis=1) == np.arange(len(texts))).sum()
    print(f"{name} told apart: {right} of {len(controls) * len(texts)} (chance {len(controls)})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--requests", type=int, default=112)
    parser.add_argument("--sampler")
    parser.add_argument("--duration", type=float)
    parser.add_argument("--keep", type=Path, help="a folder to keep the requests and the music in")
    parser.add_argument("--scores-only", action="store_true")
    arguments = parser.parse_args()
    generate = partial(
        MusicPipeline.from_pretrained(arguments.model), sampler=arguments.sampler, duration=arguments.duration
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        api.starter(folder / "real", arguments.requests, seed=UNSEEN_SEED)
        clips = read_labels(folder / "real")
        asked, files = [], []
        for start in range(0, len(clips), 4):
            music = generate([request(clip) for clip in clips[start : start + 4]], seed=start)
            for plan, audio in zip(music.plans, music.audios, strict=True):
                asked.append(plan.features)
                files.append(folder / f"{len(files)}.flac")
                files[-1].write_bytes(encode(audio, music.sample_rate))
        print_scores("generated", asked, files)
        if not arguments.scores_only:
            real = [folder / "real/audio" / clip["file"] for clip in clips]
            print_scores("real", [Features.from_record(clip) for clip in clips], real)
            print_text_effect(generate, "styles", TEXTS)
            print_text_effect(generate, "lead instruments", LEADS)


if __name__ == "__main__":
    main()

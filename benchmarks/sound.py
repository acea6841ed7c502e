"""How near a model comes to real music, by musicnn, and how well it follows its prompts.

    python -m benchmarks.sound corpus MUSIC OUT
    intempo build --captions OUT/captions.csv --audio OUT/audio --out DATASET --config OUT/build.json
    intempo train DATASET --out MODEL
    python -m benchmarks.sound score DATASET [MODEL] [--split validation] [--sketch 0] [--picture FILE]

MUSIC holds Ogg files at any depth, such as Debian's wesnoth-1.16-music, nexuiz-music, hyperrogue-music,
planetblupi-music-ogg, singularity-music and drascula-music. Each track gives four clips, which stay in one split.
With no model, the sketch alone is scored. Choose settings on the validation split, and report the test split.
"""

import argparse
import csv
import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import soundfile
from matplotlib.figure import Figure

from intempo.data_contracts.features import Features
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio, Samples, resampled
from intempo.data_contracts.settings.evaluation import EvaluationSettings
from intempo.model.pipeline import MusicPipeline
from intempo.model.planning.planner import make_plan
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.arranging.sketch import sketch_audio
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.audio_models.judge import JUDGE, impression
from intempo.tasks.captioning.prose import write_caption
from intempo.tasks.captioning.tags import describe_clip
from intempo.tasks.evaluation.cases import REAL, Take, real_takes, reference_clips
from intempo.tasks.evaluation.distances import excess_estimates
from intempo.tasks.evaluation.results import Estimate, score_take, summarise

RATE = 16_000
SECONDS = 10
CLIPS_IN_A_TRACK = 4
HELD_OUT = {"test_size": 112, "validation_size": 80}
SHOWN = ("TB", "CK", "CMO", "beat_F")
SAMPLING: dict[str, Callable[[str], Any]] = {"sketch": float, "sampler": str, "steps": int, "guidance": float}


def track_clips(path: Path) -> list[Samples]:
    """Return evenly spaced clips, or none if the track is short or any of them is near silence."""
    with soundfile.SoundFile(path) as file:
        rate, clips = file.samplerate, []
        if (length := file.frames / rate) < CLIPS_IN_A_TRACK * SECONDS + 15:
            return []
        for start in np.linspace(5, length - 20, CLIPS_IN_A_TRACK):
            file.seek(int(start * rate))
            clips.append(resampled(file.read(SECONDS * rate, "float32", always_2d=True).mean(axis=1), rate, RATE))
    return clips if all(clip.std() > 0.003 and len(clip) == SECONDS * RATE for clip in clips) else []


def write_corpus(music: Path, out: Path) -> None:
    (out / "audio").mkdir(parents=True)
    rows: list[tuple[object, ...]] = [("id", "file", "start_s", "end_s", "caption")]
    for path in sorted(music.rglob("*.ogg")):
        if not path.is_symlink() and (clips := track_clips(path)):
            name = f"{path.relative_to(music).parts[0]}-{path.stem}".replace(" ", "_")
            soundfile.write(out / "audio" / f"{name}.flac", np.concatenate(clips).clip(-1, 1), RATE)
            for n, clip in enumerate(clips):
                caption = write_caption(describe_clip(Audio(clip, RATE)), Features(), [], Random(f"{name}.flac{n}"))
                rows.append((f"{name}-{n}", f"{name}.flac", n * SECONDS, (n + 1) * SECONDS, caption))
    with (out / "captions.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    (out / "build.json").write_text(json.dumps(HELD_OUT))


def answer(take: Take, seed: int, pipeline: MusicPipeline | None, sampling: dict[str, Any]) -> tuple[Plan, Audio]:
    if not pipeline:
        plan = make_plan(take.prompt, take.duration)
        return plan, Audio(sketch_audio(plan, seed, RATE).mean(axis=0), RATE)
    music = pipeline(take.prompt, duration=take.duration, seed=seed, **sampling)
    return music.plans[0], Audio(np.atleast_2d(music.audios[0]).mean(axis=0), music.sample_rate)


def draw_spectrograms(sets: dict[str, list[Audio]], path: Path) -> None:
    figure = Figure(figsize=(18, 7), layout="tight")
    for row, (name, clips) in zip(figure.subplots(len(sets), 4), sets.items(), strict=True):
        for axes, clip in zip(row, clips, strict=False):
            samples = clip.at_rate(RATE)
            axes.specgram(samples / samples.std(), NFFT=1024, Fs=RATE, noverlap=768, cmap="magma", vmin=-75, vmax=-15)
            axes.set(title=name, ylim=(0, 4000))
    figure.savefig(path)


def described(name: str, estimate: Estimate) -> str:
    return f"{name} {estimate.value:.1f} ({estimate.low:.1f} to {estimate.high:.1f}; {estimate.clips} clips)"


def print_scores(arguments: argparse.Namespace, scratch: Path) -> None:
    real = real_takes(arguments.dataset, EvaluationSettings(split=arguments.split, max_clips=arguments.clips), scratch)
    pipeline = MusicPipeline.from_pretrained(arguments.model) if arguments.model else None
    sampling = {name: getattr(arguments, name) for name in SAMPLING}
    answers = [answer(take, seed, pipeline, sampling) for seed, take in enumerate(real)]
    sets = {"generated": [audio for _, audio in answers], REAL: [read_audio(take.path) for take in real if take.path]}
    if arguments.picture:
        draw_spectrograms(sets, arguments.picture)

    embeddings = {name: [impression(clip.at_rate(RATE)).embeddings for clip in clips] for name, clips in sets.items()}
    reference = [impression(clip.at_rate(RATE)).embeddings for clip in reference_clips(arguments.dataset)]
    distances = excess_estimates(embeddings, REAL, reference, JUDGE)
    print(described("real clips' distance", distances[REAL][0]))
    print(*map(described, ("distance", "excess"), distances["generated"]), sep="\n", flush=True)
    scored = [
        score_take(replace(take, timing=plan.features), extract_features(audio, arguments.listener)).scores
        for take, (plan, audio) in zip(real, answers, strict=True)
    ]
    print(
        *(described(name, each) for name, each in summarise(scored).items() if name in SHOWN and each.clips), sep="\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    corpus, score = commands.add_parser("corpus"), commands.add_parser("score")
    corpus.add_argument("music", type=Path)
    corpus.add_argument("out", type=Path)
    score.add_argument("dataset", type=Path)
    score.add_argument("model", nargs="?")
    score.add_argument("--split", default="test_b")
    score.add_argument("--clips", type=int)
    score.add_argument("--listener", choices=("paper", "default"), default="paper")
    score.add_argument("--picture", type=Path, help="where to draw a few spectrograms")
    for name, kind in SAMPLING.items():
        score.add_argument(f"--{name}", type=kind)
    arguments = parser.parse_args()
    if arguments.command == "corpus":
        write_corpus(arguments.music, arguments.out)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            print_scores(arguments, Path(scratch))


if __name__ == "__main__":
    main()

"""MuNet's default sampling against the paper's 200 guided DDPM steps: how fast, and how many chords are played.

    python -m benchmarks.munet MODEL DATASET [--requests 40] [--keep FILE]
    python -m benchmarks.munet --full-size

A request is the caption and labels of a test clip, cut to one of the model's windows. Both samplers get the same seeds
and precision, and are heard by the paper's extractors. `--keep` saves the paper sampler's scores for the next run.
`--full-size` is the paper's network, which takes no sketch. It has random weights, so it gives only the speed, scaled
from one guided and one unguided step.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import torch
from transformers.initialization import no_init_weights

from benchmarks.clock import steady_seconds
from intempo.data_contracts.model_configs import FRAME_RATE, MuNetConfig
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio
from intempo.model.conditions import Condition
from intempo.model.denoisers.munet import MuNet
from intempo.model.devices import fast_dtype, pick_device
from intempo.model.pipeline import MusicPipeline
from intempo.model.planning.planner import make_plan
from intempo.model.sampling import sample
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.evaluation.control import Scores, control_scores

PAPER_STEPS, BATCH = 200, 8
SHOWN = {"CMO": "chords, any order", "chord_accuracy": "time on the right chord", "TB": "tempo bin", "CK": "key"}
SHOWN |= {"beat_F": "beat F"}


def requests(dataset: Path, split: str, seconds: float) -> list[Plan]:
    plans = []
    for shard in sorted(dataset.glob(f"data/{split}-*.parquet")):
        for plan in map(Plan.from_row, pq.read_table(shard).drop_columns("audio").to_pylist()):
            features, end = plan.features, min(seconds, plan.duration)
            beats = tuple(beat for beat in features.beats if beat.time < end)
            chords = tuple(span._replace(end=min(span.end, end)) for span in features.chords if span.start < end)
            plans.append(replace(plan, duration=end, features=replace(features, beats=beats, chords=chords)))
    return [plan for plan in plans if plan.features.chords]


def scores_of(pipeline: MusicPipeline, plans: Sequence[Plan], **options: Any) -> list[Scores]:
    scores = []
    for start in range(0, len(plans), BATCH):
        music = pipeline(plans[start : start + BATCH], seed=start, **options)
        heard = (extract_features(Audio(audio, music.sample_rate), "paper") for audio in music.audios)
        scores += map(control_scores, (plan.features for plan in music.plans), heard)
    return scores


def column(scores: list[Scores], metric: str) -> np.ndarray:
    return np.array([each[metric] for each in scores if each[metric] is not None])


def mean_and_error(values: np.ndarray) -> str:
    return f"{values.mean():.0f} ±{values.std(ddof=1) / len(values) ** 0.5:.0f}"


def trained(model: str, dataset: Path, count: int, keep: Path | None) -> None:
    pipeline = MusicPipeline.from_pretrained(model)
    plans = requests(dataset, "test_b", pipeline.model.denoiser.window_frames / FRAME_RATE)[:count]
    if not (keep and keep.exists() and len(paper := json.loads(keep.read_text())) == len(plans)):
        paper = scores_of(pipeline, plans, sampler="ddpm", sketch=0)
        if keep:
            keep.write_text(json.dumps(paper))
    ours = [scores_of(pipeline, plans), scores_of(pipeline, plans, sketch=0)]
    print(f"{len(plans)} requests, in percent with one standard error\n")
    print("| | paper | default | less the paper's | with no sketch | less the paper's |\n| --- |" + " ---: |" * 5)
    for metric, name in SHOWN.items():
        before, *afters = (column(each, metric) for each in (paper, *ours))
        cells = [before, *(each for after in afters for each in (after, after - before))]
        print(f"| {name} | {' | '.join(map(mean_and_error, cells))} |")
    seconds = [steady_seconds(partial(pipeline, plans[0], **each)) for each in ({"sampler": "ddpm", "sketch": 0}, {})]
    print(f"\nOne piece, with its text and codec: {seconds[0] / seconds[1]:.1f} times as fast")


def full_size() -> None:
    with no_init_weights():
        munet = MuNet(MuNetConfig(), 128, 1024).eval()
    for weight in munet.parameters():
        weight.data.uniform_(-0.02, 0.02)
    munet.to(device := pick_device(), dtype := fast_dtype(device))
    conditions = [Condition(make_plan("A folk song in D major at 126 BPM.", 10), torch.randn(60, 1024))]
    noise, usual = torch.randn(1, 128, 256, device=device), munet.sampling

    def step(guided: bool) -> float:
        sampling = usual._replace(steps=1, guided_share=float(guided))
        return steady_seconds(lambda: sample(munet, noise, conditions, conditions, sampling, [torch.Generator()]).cpu())

    _, unguided, guided = step(False), step(False), step(True)  # the first warms up
    count = ceil(usual.steps * usual.guided_share)
    paper, ours = PAPER_STEPS * guided, count * guided + (usual.steps - count) * unguided
    print(f"Both in {dtype} on {device}: paper {paper:.0f} s, default {ours:.0f} s; {paper / ours:.1f} times as fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?")
    parser.add_argument("dataset", nargs="?", type=Path)
    parser.add_argument("--requests", type=int, default=40)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--full-size", action="store_true")
    given = parser.parse_args()
    full_size() if given.full_size else trained(given.model, given.dataset, given.requests, given.keep)

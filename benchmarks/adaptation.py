"""Does adapting teach ACE-Step's architecture to follow beats and chords, and what does the sketch do for it?

    python -m benchmarks.adaptation FOLDER

A small transformer of that architecture is trained with no controls on the synthetic starter corpus. `intempo train`
then freezes and adapts it. In place of the VAE, the code is 64 principal components of the built-in codec's.
A rerun reuses what is in FOLDER.
"""

import argparse
import shutil
from pathlib import Path
from random import Random
from unittest.mock import patch

import numpy as np
import torch
from transformers import AutoTokenizer

from intempo.app import api
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.settings.training import TrainSettings
from intempo.model.codecs.spectral import SpectralCodec
from intempo.model.pipeline import MusicPipeline
from intempo.model.stored import load_model
from intempo.model.training.cache import EncodedShard
from intempo.model.training.diffusion import DiffusionObjective
from intempo.model.training.loop import Callbacks, fit
from intempo.model.training.rows import split_rows
from intempo.model.training.run import DiffusionRun
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.evaluation.control import control_scores
from intempo.tasks.storage.cache import cache_folder
from intempo.tasks.storage.datasets import open_dataset
from tests.ace_miniature import write_ace_step

CLIPS, REQUESTS, CHANNELS, SAMPLING_STEPS = 128, 24, 64, 16
NETWORK = {"hidden_size": 192, "intermediate_size": 384, "num_attention_heads": 4, "head_dim": 32}
NETWORK |= {"num_hidden_layers": 4, "sliding_window": 12, "layer_types": ["sliding_attention"] * 4}
TRAINING = {"batch_size": 8, "crop_frames": 96, "learning_rate": 2e-3, "ema_decay": 0.98, "keep": "last"}
TRAINING |= {"checkpoint_every": 10_000, "device": "cpu"}
BASE_STEPS, ADAPTER_STEPS = 1200, 800
STYLES = ("A rock song with guitars and drums.", "A pop song with a piano.", "A house track.", "A folk song.")


class NarrowCodec(SpectralCodec):
    channels = CHANNELS

    def __init__(self, files: list[Path]) -> None:
        super().__init__()
        waves = (self.prepared(*read_audio(path))[0] for path in files)
        frames = torch.cat([SpectralCodec.encode(self, wave[None])[0] for wave in waves], dim=1).double()
        variances, axes = torch.linalg.eigh(frames.cov())
        self.register_buffer("centre", frames.mean(dim=1, keepdim=True).float())
        self.register_buffer("axes", axes[:, -CHANNELS:].float())
        self.scale = float(variances[-CHANNELS:].mean().sqrt())

    def encode(self, waves: torch.Tensor) -> torch.Tensor:
        return self.axes.T @ (super().encode(waves) - self.centre) / self.scale

    def decode(self, latents: torch.Tensor) -> torch.Tensor:
        return super().decode(self.axes @ latents * self.scale + self.centre)


def pretrain(dataset: Path, start: Path, out: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained("google/flan-t5-small")
    write_ace_step(start, tokenizer, (10, 8, 8), CHANNELS, **NETWORK)
    settings, stored = TrainSettings(init_from=str(start), steps=BASE_STEPS, **TRAINING), open_dataset(dataset)
    run = DiffusionRun(stored, settings, cache_folder() / "encoded")
    run.encode(run.unencoded(), lambda: None)
    shards, model = [*map(EncodedShard, run.encoded.values())], load_model(start)
    rows = split_rows([each.source_ids() for each in shards], stored.manifest.membership["train"][:4], stored.manifest)
    network = model.denoiser.requires_grad_(True)
    objective = DiffusionObjective(network, shards, rows, settings.crop_frames, model.text_encoder.embed(""))
    log = fit(objective, settings, start.with_name("pretraining"), Callbacks(lambda _: None, lambda _: None))
    print(f"The base's validation loss went from {log[0]['validation_loss']:.3f} to {log[-1]['validation_loss']:.3f}.")
    network.transformer.save_pretrained(start / "transformer")
    shutil.move(start, out)


def requests() -> list[Plan]:
    rng, plans = Random(0), []
    for number in range(REQUESTS):
        key = f"{rng.choice('C C# D Eb E F F# G Ab A Bb B'.split())} {rng.choice(('major', 'minor'))}"  # noqa: SIM905
        style, bpm = STYLES[number % len(STYLES)], rng.randrange(80, 140)
        chords = api.plan(style, key=key, bpm=bpm).features.progression[:4]
        plans.append(api.plan(style, key=key, bpm=bpm, chords=[*map(str, chords)]))
    return plans


def print_scores(name: str, pipeline: MusicPipeline, plans: list[Plan], sketch: float) -> None:
    music = pipeline(plans, seed=0, steps=SAMPLING_STEPS, sketch=sketch)
    heard = (extract_features(Audio(each, music.sample_rate), "paper") for each in music.audios)
    scores = [control_scores(plan.features, each) for plan, each in zip(plans, heard, strict=True)]
    cells = []
    for metric in ("beat_F", "chord_accuracy"):
        values = np.array([each[metric] for each in scores])
        cells.append(f"{metric} {values.mean():.0f} ±{values.std(ddof=1) / len(values) ** 0.5:.0f}")
    print(f"{name}, sketch {sketch:g}: {', '.join(cells)}", flush=True)


def main(folder: Path) -> None:
    dataset, base, adapted = folder / "dataset", folder / "base", folder / "adapted"
    if not (dataset / "manifest.json").exists():
        api.build(*api.starter(folder / "corpus", CLIPS), dataset, sample_rate=16_000)
    codec = NarrowCodec(sorted(folder.glob("corpus/audio/*"))[:64])
    with patch("intempo.model.ace_step.loading.load_vae", return_value=codec):
        if not base.exists():
            pretrain(dataset, folder / "start", base)
        print(api.train(dataset, adapted, init_from=base, steps=ADAPTER_STEPS, **TRAINING))
        plans = requests()
        print(f"{len(plans)} unseen requests of 10 s, in percent, ± one standard error. Sketch 1 is the codec alone.")
        for model, strengths in ((base, (0, 0.25, 0.5, 1)), (adapted, (0, 0.25))):
            pipeline = MusicPipeline.from_pretrained(model, "cpu", torch.float32)
            for strength in strengths:
                print_scores(model.name, pipeline, plans, strength)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder.absolute())

"""Training and generation on the best device here, for the light denoiser, MuNet and ACE-Step.

    python -m benchmarks.gpu [--light base] [--munet mustango] [--ace-step full] [--steps 10]

Weights are random, and nothing is downloaded. On a CPU the defaults are miniatures. Training is the real loop, beside
the same loop in float32. Generation is 10 s of audio through the pipeline and the codec, without T5. It is set beside
200 guided steps in float32, as the paper has, which are scaled from `--steps` of them; for ACE-Step, beside the stock
pipeline.
"""

import argparse
import gc
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from benchmarks.ace_step import load_stock, stock_music, write_full_width
from benchmarks.clock import steady_seconds
from benchmarks.real_loop import PLAN, RandomText, clips_a_second
from intempo.data_contracts.model_configs import AudioLdmConfig, ModelConfig, SpectralConfig
from intempo.data_contracts.settings.training import BUILT_IN_CODEC, TrainSettings
from intempo.model.devices import fast_dtype, pick_device
from intempo.model.parts import make_codec, make_denoiser
from intempo.model.pipeline import MusicPipeline
from intempo.model.stored import Model
from intempo.model.training.loop import cast_frozen_weights
from intempo.model.training.start import starting_model
from tests.ace_miniature import write_ace_step

PAPER_STEPS = 200
TEXT_WIDTHS = {"small": 512, "base": 768, "large": 1024}
DEVICE = pick_device()


def warm_seconds(call: Callable[[], object]) -> float:
    """Return the shortest time that `call` takes, after one run to warm up."""
    return min([steady_seconds(call) for _ in range(2 if DEVICE.type == "cpu" else 4)][1:])


def random_model(settings: TrainSettings) -> Model:
    codec_config = SpectralConfig() if settings.codec == BUILT_IN_CODEC else AudioLdmConfig()
    config = ModelConfig(denoiser=settings.denoiser, codec=codec_config, text_encoder="random", by_sentence=False)
    text, codec = RandomText(TEXT_WIDTHS[settings.text_encoder.rpartition("-")[2]]), make_codec(codec_config)
    return Model(config, text, make_denoiser(settings.denoiser, codec.channels, text.width), codec)


def print_training(name: str, settings: TrainSettings, new_model: Callable[[str], Model], steps: int) -> None:
    rates = []
    for precision in ("no", "auto"):
        rates.append(clips_a_second(new_model(precision), settings.model_copy(update={"precision": precision}), steps))
        gc.collect()  # the model and its optimizer make room for the next
    plain, ours = rates
    print(f"{name}, training: {ours:.1f} clips a second, against {plain:.1f} in float32; {ours / plain:.1f} times")


def print_generation(name: str, ours: float, other: float) -> None:
    print(f"{name}, 10 s of audio: {ours:.3f} s, against {other:.3f} s; {other / ours:.2f} times as fast")


def preset(name: str, steps: int) -> None:
    settings = TrainSettings(preset=name)
    print_training(name, settings, lambda _: random_model(settings), steps)
    pipeline = MusicPipeline(random_model(settings)).to(DEVICE)
    denoiser = pipeline.model.denoiser.eval()
    sampler = "ddpm" if settings.denoiser.kind == "munet" else None
    paper = partial(pipeline, PLAN, sampler=sampler, guided_share=1, sketch=0)
    one, more = (warm_seconds(partial(paper, steps=count)) for count in (1, 1 + steps))
    pipeline.to(DEVICE, fast_dtype(DEVICE) if denoiser.gains_from_half_precision(DEVICE) else torch.float32)
    print_generation(name, warm_seconds(partial(pipeline, PLAN)), one + (more - one) * (PAPER_STEPS - 1) / steps)


def ace_step(size: str, steps: int) -> None:
    def adapted(precision: str) -> Model:
        model = starting_model(settings)
        cast_frozen_weights(model.denoiser, fast_dtype(DEVICE) if precision == "auto" else torch.float32)
        return model

    with tempfile.TemporaryDirectory() as scratch:
        if size == "miniature":
            folder = write_ace_step(Path(scratch), is_turbo=True)
        else:
            folder = write_full_width(Path(scratch), is_turbo=True, is_shallow=size == "shallow")
        settings = TrainSettings(init_from=scratch)
        print_training(f"ACE-Step ({size})", settings, adapted, steps)
        pipeline = MusicPipeline.from_pretrained(folder)
        stock = partial(stock_music, load_stock(folder, pipeline), PLAN, pipeline.model.denoiser.sampling.steps)
        print_generation(f"ACE-Step ({size})", warm_seconds(partial(pipeline, PLAN, sketch=0)), warm_seconds(stock))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    on_cpu = DEVICE.type == "cpu"
    parser.add_argument("--light", default="tiny" if on_cpu else "base")
    parser.add_argument("--munet", default="mustango-tiny" if on_cpu else "mustango")
    parser.add_argument(
        "--ace-step", choices=["miniature", "shallow", "full"], default="miniature" if on_cpu else "full"
    )
    parser.add_argument("--steps", type=int, default=10, help="how many to time")
    arguments = parser.parse_args()
    print(torch.cuda.get_device_name() if DEVICE.type == "cuda" else DEVICE, "with", fast_dtype(DEVICE))
    for each in (arguments.light, arguments.munet):
        preset(each, arguments.steps)
    ace_step(arguments.ace_step, arguments.steps)

"""ACE-Step through intempo's pipeline and through the stock one, at full width with random weights.

    python -m benchmarks.ace_step [--seconds 24] [--guided] [--repeats N]

The VAE is whole. Each transformer has one or two layers, whose time is scaled to the 2B model's depth. Both pipelines
run in the precision that intempo picks here, and take turns. Past 20 s, intempo decodes in tiles. It keeps the
encoded timbre of silence from the call that warms it up.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch
from diffusers import (
    AceStepConditionEncoder,
    AceStepPipeline,
    AceStepTransformer1DModel,
    AutoencoderOobleck,
    FlowMatchEulerDiscreteScheduler,
)
from diffusers.utils import logging
from transformers import Qwen3Config, Qwen3Model

from benchmarks.clock import now
from intempo.data_contracts.plan import Plan
from intempo.model.pipeline import MusicPipeline
from intempo.model.planning.planner import make_plan
from tests.ace_miniature import byte_tokenizer

PROMPT = "Warm soul with an electric piano and brushed drums."
DEPTHS = {"transformer": 24, "caption": 28, "lyrics": 8, "timbre": 4}
TIMED_GUIDED_STEPS = 4


def write_full_width(folder: Path, is_turbo: bool, is_shallow: bool) -> Path:
    """Save the 2B model with random weights, in bfloat16 as it is released."""
    depths = dict.fromkeys(DEPTHS, 1) | {"transformer": 2} if is_shallow else DEPTHS  # blocks alternate in kind
    tokenizer = byte_tokenizer()
    logging.set_verbosity_error()
    qwen = {"hidden_size": 1024, "intermediate_size": 3072, "num_attention_heads": 16, "num_key_value_heads": 8}
    AceStepPipeline(
        vae=AutoencoderOobleck(downsampling_ratios=[2, 4, 4, 6, 10], sampling_rate=48_000),
        text_encoder=Qwen3Model(Qwen3Config(**qwen, num_hidden_layers=depths["caption"], vocab_size=len(tokenizer))),
        tokenizer=tokenizer,
        transformer=AceStepTransformer1DModel(num_hidden_layers=depths["transformer"], is_turbo=is_turbo),
        condition_encoder=AceStepConditionEncoder(
            num_lyric_encoder_hidden_layers=depths["lyrics"], num_timbre_encoder_hidden_layers=depths["timbre"]
        ),
        scheduler=FlowMatchEulerDiscreteScheduler(num_train_timesteps=1, shift=1.0),
    ).to(torch.bfloat16).save_pretrained(folder)
    return folder


def load_stock(folder: Path, ours: MusicPipeline) -> AceStepPipeline:
    """Load the stock pipeline where ours runs, and in its precision."""
    like = ours.model.denoiser.mean
    stock = AceStepPipeline.from_pretrained(folder, dtype=like.dtype).to(like.device)
    stock.set_progress_bar_config(disable=True)
    return stock


def stock_music(stock: AceStepPipeline, plan: Plan, steps: int) -> Any:
    features = plan.features
    controls = {"bpm": round(features.bpm), "keyscale": str(features.key), "timesignature": str(features.meter)}
    sampling = {"num_inference_steps": steps, "guidance_scale": 1 if stock.is_turbo else 7}
    # The tokenizer here has a token for each byte, so the stock pipeline would cut the caption.
    return stock(plan.text, "[Instrumental]", plan.duration, **controls, **sampling, max_text_length=1024).audios.cpu()


def scaled_seconds(call: Callable[[], object], parts: list[Any], step_scale: float) -> Counter[str]:
    """Time a call, by part, as if `parts` (the transformer, the two encoders and the VAE) had their whole depth."""
    transformer, caption, conditions, vae = parts
    stacks = [transformer, caption, conditions.lyric_encoder, conditions.timbre_encoder]
    layers = {name: stack.layers for name, stack in zip(DEPTHS, stacks, strict=True)}
    seconds: Counter[str] = Counter()

    def note(name: str, sign: int, *_: object) -> None:
        seconds[name] += sign * now()

    with ExitStack() as hooks:
        for name, modules in (layers | {"steps": [transformer], "vae": [vae.decoder]}).items():
            for module in modules:
                hooks.enter_context(module.register_forward_pre_hook(partial(note, name, -1), prepend=True))
                hooks.enter_context(module.register_forward_hook(partial(note, name, 1)))
        note("all", -1)
        call()
        note("all", 1)
    added = {name: seconds[name] * (depth / len(layers[name]) - 1) for name, depth in DEPTHS.items()}
    steps = (seconds["steps"] + added.pop("transformer")) * step_scale
    rest = seconds["all"] - seconds["steps"] - seconds["vae"] + sum(added.values())
    return Counter({"steps": steps, "VAE": seconds["vae"], "text and the rest": rest})


def main(seconds: float, guided: bool, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        ours = MusicPipeline.from_pretrained(folder := write_full_width(Path(scratch), not guided, is_shallow=True))
        stock, model = load_stock(folder, ours), ours.model
    usual, encoder = model.denoiser.sampling.steps, model.text_encoder
    steps = TIMED_GUIDED_STEPS if guided else usual
    calls = {"stock": partial(stock_music, stock), "intempo": lambda plan, steps: ours(plan, steps=steps, sketch=0)}
    parts = {
        "stock": [stock.transformer, stock.text_encoder, stock.condition_encoder, stock.vae],
        "intempo": [model.denoiser.transformer, encoder.encoder, encoder.condition_encoder, model.codec.vae],
    }
    for call in calls.values():
        call(make_plan(PROMPT, 1), 1)  # warm up
    runs: dict[str, list[Counter[str]]] = {name: [] for name in calls}
    for name in [*calls] * repeats:
        runs[name].append(
            scaled_seconds(partial(calls[name], make_plan(PROMPT, seconds), steps), parts[name], usual / steps)
        )
    best = {name: min(each, key=Counter.total) for name, each in runs.items()}
    for name, times in best.items():
        print(f"{name}: {times.total():.1f} s ({', '.join(f'{part} {each:.1f}' for part, each in times.items())})")
    ratio = best["stock"].total() / best["intempo"].total()
    print(f"{seconds:g} s of music in {usual} steps, in {stock.transformer.dtype}: {ratio:.2f} times as fast as stock")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=24)
    parser.add_argument("--guided", action="store_true", help="a base or SFT checkpoint, in place of a turbo one")
    parser.add_argument("--repeats", type=int, default=1)
    main(**vars(parser.parse_args()))

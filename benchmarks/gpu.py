"""Training and generation on the best device here, each beside plain float32 eager code with the paper's sampler.

    python -m benchmarks.gpu [--light base] [--munet mustango]

It needs only `model/` and its libraries: weights are random, and nothing is downloaded. Generation is 10 s of audio
from an encoded prompt, through the codec. The paper's 200 steps are scaled from `--timed-steps` of them.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import torch

from intempo.data_contracts.model_configs import AudioLdmConfig, SpectralConfig
from intempo.data_contracts.settings.training import BUILT_IN_CODEC, TrainSettings
from intempo.model.conditions import Condition
from intempo.model.denoisers.base import Denoiser
from intempo.model.devices import fast_dtype, pick_device
from intempo.model.parts import make_codec, make_denoiser
from intempo.model.planning.planner import make_plan
from intempo.model.sampling import sample

PAPER_STEPS, FRAMES = 200, 256
TEXT_WIDTHS = {"small": 512, "base": 768, "large": 1024}
DEVICE = pick_device()


def seconds_of(call: Callable[[], object]) -> float:
    """Return the shortest time that `call` takes, after one run to warm up."""
    times = []
    for _ in range(2 if DEVICE.type == "cpu" else 4):
        started = time.perf_counter()
        call()
        if DEVICE.type != "cpu":
            torch.accelerator.synchronize()
        times.append(time.perf_counter() - started)
    return min(times[1:])


def training(denoiser: Denoiser, condition: Condition, channels: int, batch: int, dtype: torch.dtype) -> float:
    """Return clips trained a second. Half precision uses autocast and a fused optimizer, as the trainer does."""
    is_plain = dtype == torch.float32
    optimizer = torch.optim.AdamW(denoiser.parameters(), 1e-6, fused=not is_plain)
    inputs = {name: value.to(DEVICE) for name, value in denoiser.collate([condition] * batch, FRAMES).items()}
    clean, noise = torch.randn(2, batch, channels, FRAMES, device=DEVICE)

    def step() -> None:
        with torch.autocast(DEVICE.type, dtype, enabled=not is_plain):
            loss = denoiser.errors(clean, noise, torch.rand(batch, device=DEVICE), inputs).mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return batch / seconds_of(step)


def measure(preset: str, timed_steps: int) -> None:
    settings, dtype = TrainSettings(preset=preset), fast_dtype(DEVICE)
    codec = make_codec(SpectralConfig() if settings.codec == BUILT_IN_CODEC else AudioLdmConfig()).to(DEVICE)
    width = TEXT_WIDTHS[settings.text_encoder.rpartition("-")[2]]
    denoiser = make_denoiser(settings.denoiser, codec.channels, width).to(DEVICE)
    condition = Condition(make_plan("A folk song in D major at 126 BPM.", 10), torch.randn(60, width))

    plain, ours = (
        training(denoiser, condition, codec.channels, settings.batch_size, each) for each in (torch.float32, dtype)
    )
    print(f"{preset}, training in {dtype}: {ours:.1f} clips a second, against {plain:.1f}; {ours / plain:.1f} times")

    noise, usual = torch.randn(1, codec.channels, FRAMES, device=DEVICE), denoiser.sampling
    run = partial(sample, denoiser.eval(), noise, [condition], [condition], generators=[torch.Generator()])
    with torch.no_grad():
        decoding = seconds_of(partial(codec.decode, noise))
    paper = usual._replace(
        sampler="ddpm" if usual.sampler == "dpm++" else usual.sampler, steps=timed_steps, guided_share=1
    )
    plain = seconds_of(partial(run, paper)) * PAPER_STEPS / timed_steps + decoding
    denoiser.to(dtype if denoiser.gains_from_half_precision(DEVICE) else torch.float32)
    ours = seconds_of(partial(run, usual)) + decoding
    print(f"{preset}, 10 s of audio: {ours:.3f} s, against {plain:.2f} s; {plain / ours:.1f} times as fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    on_cpu = DEVICE.type == "cpu"
    parser.add_argument("--light", default="tiny" if on_cpu else "base")
    parser.add_argument("--munet", default="mustango-tiny" if on_cpu else "mustango")
    parser.add_argument("--timed-steps", type=int, default=10)
    arguments = parser.parse_args()
    print(torch.cuda.get_device_name() if DEVICE.type == "cuda" else DEVICE)
    for name in (arguments.light, arguments.munet):
        measure(name, arguments.timed_steps)

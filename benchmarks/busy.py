"""How much slower sampling and training are on two cores while another program uses one.

    python -m benchmarks.busy MODEL [--repeats 5]

It needs an idle machine. Each row is a program that imports PyTorch before intempo, or the command. "Spinning" sets
GOMP_SPINCOUNT to its usual value, which intempo respects as the user's choice, and so shows PyTorch left to itself.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.measure import INTEMPO, seconds_of

PROMPT = "A lively folk song with a violin and a tambourine, in D major at 126 BPM."
TRAINING_STEPS = 8


@contextmanager
def another_program() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            time.sleep(0.5)
            yield
        finally:
            process.kill()


def compare(model: str, repeats: int, is_spinning: bool) -> None:
    import torch

    from benchmarks.real_loop import clips_a_second
    from intempo.data_contracts.settings.training import TrainSettings
    from intempo.model.pipeline import MusicPipeline

    sampling, training = (MusicPipeline.from_pretrained(model, "cpu", torch.float32) for _ in range(2))
    with tempfile.TemporaryDirectory() as scratch:
        command = [INTEMPO, "generate", PROMPT, "--model", model, "--out", Path(scratch, "a.wav"), "--overwrite"]
        settings = TrainSettings(device="cpu")
        work: dict[str, Callable[[], float]] = {
            "sampling": partial(seconds_of, partial(sampling, PROMPT)),
            "training step": lambda: settings.batch_size / clips_a_second(training.model, settings, TRAINING_STEPS),
            "`generate`": partial(seconds_of, partial(subprocess.run, command, check=True, capture_output=True)),
        }
        for name, timed in work.items():
            time.sleep(1)  # the other program of the last row has gone
            idle = median(timed() for _ in range(repeats))
            with another_program():
                busy = median(timed() for _ in range(1 if is_spinning else repeats))
            print(f"| {name}{', spinning' * is_spinning} | {idle:.3f} | {busy:.3f} | {busy / idle:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--here", action="store_true", help="measure in this process, with its own settings")
    given = parser.parse_args()
    if given.here:
        compare(given.model, given.repeats, "GOMP_SPINCOUNT" in os.environ)
    else:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        usual = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_"))}
        usual = {name: value for name, value in usual.items() if not name.endswith("_NUM_THREADS")}
        print("| | idle, s | busy, s | times as long |\n| --- | ---: | ---: | ---: |", flush=True)
        for environment in (usual, usual | {"GOMP_SPINCOUNT": "300000"}):
            subprocess.run([sys.executable, "-m", __spec__.name, *sys.argv[1:], "--here"], env=environment, check=True)

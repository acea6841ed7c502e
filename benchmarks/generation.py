"""Generation speed with a trained model: the whole command against `import torch`, and a loaded one against real time.

    python -m benchmarks.generation MODEL [--repeats 5]

The command and the import take turns, and each figure is a median.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.clock import steady_seconds
from benchmarks.measure import INTEMPO, measure, seconds_of
from intempo.model.pipeline import MusicPipeline

PROMPT = "A lively folk song with a violin and a tambourine, in D major at 126 BPM."


def wall_and_cpu_seconds(*command: object) -> tuple[float, float]:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    return seconds_of(partial(subprocess.run, [*map(str, command)], check=True, capture_output=True)), used() - before


def main(model: str, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        generate = [INTEMPO, "generate", PROMPT, "--model", model, "--out", Path(scratch, "a.wav"), "--overwrite"]
        commands = ([sys.executable, "-c", "import torch"], generate)
        times = np.median([[wall_and_cpu_seconds(*each) for each in commands] for _ in range(repeats)], axis=0)
        for clock, (importing, whole) in zip(("wall", "CPU"), times.T, strict=True):
            print(
                f"{clock} time: import torch {importing:.2f} s, generate {whole:.2f} s; {whole / importing:.2f} times"
            )
        run = measure(*generate, "--duration", 180)
        print(f"180 s of music, whole command: {run.seconds:.1f} s, {run.peak_megabytes:.0f} MB")
    (pipeline := MusicPipeline.from_pretrained(model))(PROMPT)
    seconds = steady_seconds(partial(pipeline, PROMPT))
    print(f"10 s of music, loaded model: {seconds:.2f} s, {10 / seconds:.1f} times real time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--repeats", type=int, default=5)
    main(**vars(parser.parse_args()))

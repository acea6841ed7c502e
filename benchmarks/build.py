"""`intempo build` against the paper's recipe, in CPU time on one core, for 10 s sources with eleven variants each.

The sources are 44.1 kHz mono, or with --stereo 48 kHz stereo. The baseline keeps their rate and channels, so the
first ratio is like with like. The default build writes 16 kHz, which is less work. Its start-up is counted.

python -m benchmarks.build [--audio FOLDER_OF_MUSIC] [--sources N] [--stereo] [--all-cores]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import soundfile

from benchmarks.excerpts import excerpts
from benchmarks.measure import INTEMPO, measure
from intempo.app import api

BASELINE_SOURCES = 8


def write_sources(music: Path, folder: Path, count: int, rate: int, channels: int) -> list[Path]:
    paths = [folder / f"{number}.wav" for number in range(count)]
    folder.mkdir()
    for path, excerpt in zip(paths, excerpts(music, count, rate, channels), strict=True):
        soundfile.write(path, excerpt.samples.T, rate)
    (folder / "captions.csv").write_text("file,caption\n" + "".join(f"{path.name},Music plays.\n" for path in paths))
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audio", type=Path, help="default: the synthetic starter corpus")
    parser.add_argument("--sources", type=int, default=80)
    parser.add_argument("--stereo", action="store_true")
    parser.add_argument("--all-cores", action="store_true", help="also time the default build on every core")
    arguments = parser.parse_args()
    count, (rate, channels) = arguments.sources, (48_000, 2) if arguments.stereo else (44_100, 1)
    builds = {f"{rate} Hz, like with like": ["--sample-rate", rate, "--channels", channels]}
    builds |= {} if arguments.stereo else {"the default, 16000 Hz": []}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        music, audio = arguments.audio or api.starter(scratch / "starter", count)[1], scratch / "audio"
        sample = write_sources(music, audio, count, rate, channels)[:: max(1, count // BASELINE_SOURCES)]
        baseline = float(measure(sys.executable, "-m", "benchmarks.paper_recipe", *sample, cores=1).output)
        print(f"The paper's recipe: {baseline:.2f} s a source ({len(sample)} sources)", flush=True)
        (config := scratch / "config.yaml").write_text("test_size: 0\nvalidation_size: 0\n")
        build = [INTEMPO, "build", "--captions", audio / "captions.csv", "--audio", audio, "--config", config]
        for title, options in builds.items():
            run = measure(*build, *options, "--out", scratch / title, cores=1)
            print(
                f"intempo, {title}: {run.cpu_seconds / count:.3f} s a source ({count} sources), "
                f"{baseline * count / run.cpu_seconds:.2f} times as fast, at most {run.peak_megabytes:.0f} MB",
                flush=True,
            )
        if arguments.all_cores:
            seconds = measure(*build, "--out", scratch / "all cores").seconds
            print(f"intempo, the default, on every core: {seconds / count:.3f} s a source by the clock")


if __name__ == "__main__":
    main()

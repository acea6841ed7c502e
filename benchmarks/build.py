"""`intempo build` against the paper's recipe, on 10 s mono sources at 44.1 kHz that are all augmented.

The baseline keeps the sources' rate, so only a build at 44.1 kHz compares with it.

python -m benchmarks.build [--audio FOLDER_OF_MUSIC] [--sources N]
"""

import argparse
import sys
import tempfile
from itertools import islice
from pathlib import Path

import soundfile

from benchmarks.measure import INTEMPO, measure
from intempo.app import api
from intempo.data_contracts.samples import below_ceiling
from intempo.tasks.audio.decoding import read_windows
from intempo.tasks.inputs.audio_folder import AudioFolder

BASELINE_SOURCES = 10


def write_sources(music: Path, folder: Path, count: int) -> list[Path]:
    windows = (window for name in AudioFolder(music).audio_files for window in read_windows(music / name, None, 10))
    paths = []
    folder.mkdir()
    for number, window in enumerate(islice((each for each in windows if each.duration >= 10), count)):
        paths.append(folder / f"{number}.wav")
        soundfile.write(paths[-1], below_ceiling(window.at_rate(44_100)), 44_100)
    (folder / "captions.csv").write_text("file,caption\n" + "".join(f"{path.name},Music plays.\n" for path in paths))
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audio", type=Path, help="default: the synthetic starter corpus")
    parser.add_argument("--sources", type=int, default=240)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        music = arguments.audio or api.starter(scratch / "starter", arguments.sources)[1]
        paths = write_sources(music, scratch / "audio", arguments.sources)
        sample = paths[:: max(1, len(paths) // BASELINE_SOURCES)]
        baseline = float(measure(sys.executable, "-m", "benchmarks.paper_recipe", *sample, cores=1).output)
        print(f"paper's recipe, 1 core: {baseline:.2f} s a source ({len(sample)} sources)")
        (scratch / "config.yaml").write_text("test_size: 0\nvalidation_size: 0\n")
        build = [INTEMPO, "build", "--captions", scratch / "audio/captions.csv", "--audio", scratch / "audio"]
        for cores, rate in ((1, 44_100), (1, 16_000), (2, 16_000)):
            options = [
                "--config",
                scratch / "config.yaml",
                "--sample-rate",
                str(rate),
                "--out",
                scratch / f"{cores}-{rate}",
            ]
            run = measure(*build, *options, cores=cores)
            each = run.seconds / len(paths)
            print(
                f"intempo, {cores} core(s), {rate} Hz: {each:.3f} s a source ({len(paths)} sources), "
                f"at most {run.peak_megabytes:.0f} MB a process"
                + f", {baseline / each:.2f} times the baseline"
                * (rate == 44_100)
            )


if __name__ == "__main__":
    main()

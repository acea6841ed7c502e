"""The CPU time and memory of a dry run of a long table, and of analysing a long file.

    python -m benchmarks.large_inputs dry-run MUSICCAPS_CSV [--rows N] [--baseline COMMAND]
    python -m benchmarks.large_inputs analyze FOLDER_OF_MUSIC [--minutes N] [--baseline COMMAND]

The baseline is the `intempo` command of another installation. The inputs repeat real captions and real music.
"""

import argparse
import csv
import shlex
import tempfile
from itertools import cycle, islice
from pathlib import Path

import soundfile

from benchmarks.excerpts import SECONDS, excerpts
from benchmarks.measure import INTEMPO, measure

RATE = 48_000


def dry_runs(arguments: argparse.Namespace, scratch: Path) -> dict[str, list[object]]:
    captions = [row["caption"] for row in csv.DictReader(arguments.input.read_text().splitlines())]
    with (scratch / "table.csv").open("w", newline="") as file:
        rows = enumerate(islice(cycle(captions), arguments.rows))
        csv.writer(file).writerow(["file", "caption"])
        csv.writer(file).writerows((f"{n // 1000}/{n}.wav", f"{n}: {text[: arguments.characters]}") for n, text in rows)
    return {f"{arguments.rows:,} rows": ["build", "--captions", scratch / "table.csv", "--dry-run"]}


def analyses(arguments: argparse.Namespace, scratch: Path) -> dict[str, list[object]]:
    with soundfile.SoundFile(scratch / "long.wav", "w", RATE, 2) as file:
        for excerpt in islice(cycle(excerpts(arguments.input, 12, RATE, 2)), arguments.minutes * 60 // SECONDS):
            file.write(excerpt.samples.T)
    title = f"{arguments.minutes} minutes of 48 kHz stereo"
    return {f"{title}, {each}": ["analyze", scratch / "long.wav", "--recipe", each] for each in ("default", "paper")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["dry-run", "analyze"])
    parser.add_argument("input", type=Path)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--characters", type=int, help="cut each caption to this length")
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--baseline", type=shlex.split)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for title, words in (dry_runs if arguments.what == "dry-run" else analyses)(arguments, Path(scratch)).items():
            ours = measure(INTEMPO, *words)
            print(f"{title}: {ours.cpu_seconds:.1f} s, {ours.peak_megabytes:.0f} MB", flush=True)
            if arguments.baseline:
                theirs = measure(*arguments.baseline, *words)
                print(
                    f"  The baseline: {theirs.cpu_seconds:.1f} s, {theirs.peak_megabytes:.0f} MB, which is "
                    f"{theirs.cpu_seconds / ours.cpu_seconds:.2f} times the time and "
                    f"{theirs.peak_megabytes / ours.peak_megabytes:.2f} times the memory"
                )


if __name__ == "__main__":
    main()

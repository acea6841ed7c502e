"""A build the size of MusicBench, one a tenth of that, their reruns, and builds that are killed at random.

    python -m benchmarks.scale MUSICCAPS_CSV --work FOLDER [--kills N]

The captions are MusicCaps'. The audio is synthetic: starter clips, each played at several speeds.
"""

import argparse
import csv
import os
import shutil
import signal
import subprocess
import time
from functools import partial
from pathlib import Path
from random import Random

import pyarrow.parquet as pq
import soundfile

from benchmarks.measure import INTEMPO, measure
from intempo.app import api
from intempo.data_contracts.samples import below_ceiling, resampled
from intempo.tasks.runtime.runner import Job, Runner
from intempo.tasks.storage.datasets import load_manifest

SPEEDS = 20


def write_speeds(clip: Path, folder: Path, first: int) -> None:
    samples, rate = soundfile.read(clip, dtype="float32")
    for step in range(SPEEDS):
        slowed = resampled(samples, rate, rate * 1.02**step)[step * 3000 :][: len(samples)]
        soundfile.write(folder / f"{first + step}.flac", below_ceiling(slowed), rate)


def write_corpus(work: Path, count: int) -> None:
    (work / "audio").mkdir(parents=True)
    clips = sorted(api.starter(work / "starter", -(-count // SPEEDS))[1].iterdir())
    jobs = (
        Job("write sources", clip.name, partial(write_speeds, clip, work / "audio", n * SPEEDS))
        for n, clip in enumerate(clips)
    )
    with Runner() as runner:
        list(runner.map("write sources", jobs, len(clips), "clip"))


def build_command(work: Path, name: str, captions: list[str]) -> list[object]:
    with (work / f"{name}.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("file", "caption"), *enumerate(captions)])
    table = ["--captions", work / f"{name}.csv", "--audio", work / "audio"]
    return [INTEMPO, "build", *table, "--out", work / name, "--json"]


def report(title: str, command: list[object]) -> None:
    run = measure(*command)
    memory = f"{run.peak_megabytes:.0f} MB in one process, {run.total_megabytes:.0f} MB in all"
    print(f"{title}: {run.seconds:.1f} s, {memory}; {run.output.strip()}", flush=True)


def rows(dataset: Path) -> list[dict[str, object]]:
    return pq.read_table(load_manifest(dataset).shard_paths(dataset)).sort_by("id").to_pylist()


def kill_at_random(work: Path, captions: list[str], kills: int) -> None:
    """A build that gets to its end is compared and started anew, so that the kills fall in every stage."""
    unbroken = measure(*build_command(work, "unbroken", captions)).seconds
    command, rng = [*map(str, build_command(work, "broken", captions))], Random(0)
    killed, same, started = 0, [], time.perf_counter()
    while killed < kills or (work / "broken").exists():
        with subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL) as process:
            try:
                process.wait(rng.uniform(0.3, 0.7 * unbroken) if killed < kills else None)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                killed += 1
                continue
        same.append(not process.returncode and rows(work / "broken") == rows(work / "unbroken"))
        shutil.rmtree(work / "broken")
    lost = (time.perf_counter() - started - unbroken * len(same)) / killed
    print(f"{killed} kills: {sum(same)} of {len(same)} builds equal the unbroken one, of {unbroken:.0f} s")
    print(f"A kill cost {lost:.1f} s, with the restart")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--kills", type=int, help="only do this")
    arguments = parser.parse_args()
    work = arguments.work
    captions = [row["caption"] for row in csv.DictReader(arguments.table.read_text().splitlines())]
    grown = captions + captions[: len(captions) // 100]
    if not (work / "audio").exists():
        write_corpus(work, len(grown))
    if arguments.kills:
        return kill_at_random(work, captions[:80], arguments.kills)
    report("A tenth", build_command(work, "tenth", captions[: len(captions) // 10]))
    report("Full size", build_command(work, "full", captions))
    report("Unchanged rerun", build_command(work, "full", captions))
    report("1% more", build_command(work, "full", grown))
    (work / "captions.yaml").write_text("rephrased_share: 0.5\n")
    report("New caption settings", [*build_command(work, "full", grown), "--config", work / "captions.yaml"])


if __name__ == "__main__":
    main()

"""Build a folder of whole tracks with no table, and report its memory, labels, cuts and captions.

python -m benchmarks.catalogue MUSIC_FOLDER --work DIR
"""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

_COLUMNS = ["source_id", "subset", "offset", "duration", "bpm", "meter", "key", "beats", "original_caption"]


def build(music: Path, out: Path, recipe: str) -> None:
    command = [Path(sys.executable).with_name("intempo"), "build", "--audio", music, "--out", out, "--recipe", recipe]
    megabytes = []
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [root := psutil.Process(process.pid), *root.children(recursive=True)]
                megabytes.append(sum(each.memory_info().rss for each in family) >> 20)
            time.sleep(0.5)
    print(
        "Peak MB of all processes, in each fifth of the run:", [int(max(part)) for part in np.array_split(megabytes, 5)]
    )


def report(out: Path, captions: int) -> None:
    rows = pd.read_parquet(out / "data", columns=_COLUMNS)
    clips = rows[rows["subset"].isin(["train_a", "validation", "test_a"])].sort_values(["source_id", "offset"])
    stated = clips[["bpm", "meter", "key"]].notna().mean()
    print(
        f"{len(clips)} clips of {clips['source_id'].nunique()} tracks, {clips['duration'].median():.1f} s at the median"
    )
    print("Stated:", ", ".join(f"{name} {share:.0%}" for name, share in stated.items()))
    firsts = [beats[0] for beats in clips.dropna(subset="meter")["beats"]]
    on_downbeats = sum(beat["position"] == 1 and beat["time"] < 0.07 for beat in firsts)
    print(f"{on_downbeats} of {len(firsts)} clips with a metre start on a downbeat")
    for name, tempi in clips.dropna(subset="bpm").groupby("source_id")["bpm"]:
        octaves = np.log2(np.divide.outer(tempi.to_numpy(), tempi.to_numpy()))
        if (np.abs(octaves - 1) < 0.1).any():
            print(f"Clips an octave apart in {name}: {tempi.round().tolist()}")
    for clip in clips.sample(min(captions, len(clips)), random_state=0).itertuples():
        print(f"{clip.source_id} at {clip.offset:.0f} s: {clip.original_caption}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("music", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--recipe", default="hifi")
    parser.add_argument("--captions", type=int, default=30, help="How many to print.")
    options = parser.parse_args()
    build(options.music, options.work, options.recipe)
    report(options.work, options.captions)


if __name__ == "__main__":
    main()

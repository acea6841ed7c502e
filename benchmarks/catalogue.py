"""How many clips of an unlabelled catalogue get each label, and whether a track's clips agree on its tempo.

python -m benchmarks.catalogue FILE...
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np

from intempo.tasks.analysis.hearing import hear_track
from intempo.tasks.audio.decoding import read_windows

LABELS = ("bpm", "meter", "key", "chords")


def main(files: list[Path]) -> None:
    counts: dict[int, Counter[str]] = {10: Counter(), 30: Counter()}
    duration, started = 0.0, time.process_time()
    for path in files:
        track = hear_track(read_windows(path))
        duration += track.duration
        for seconds, count in counts.items():
            clips = [track.clip(start, seconds).stated for start in np.arange(0, track.duration - seconds / 2, seconds)]
            tempi = [clip.bpm for clip in clips if clip.bpm]
            count.update(name for clip in clips for name in LABELS if getattr(clip, name))
            count.update(clips=len(clips), split=any(abs(one / other - 2) < 0.08 for one in tempi for other in tempi))
        print(f"{path.stem}: {len(tempi)} of {len(clips)} clips have a tempo:", *map(round, tempi), flush=True)
    for seconds, count in counts.items():
        shares = ", ".join(f"{name} {count[name] / count['clips']:.0%}" for name in LABELS)
        print(f"{count['clips']} clips of {seconds} s: {shares}; {count['split']} tracks have clips an octave apart")
    print(f"{1000 * (time.process_time() - started) / duration:.1f} ms of one core for each second, with decoding")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    main(**vars(parser.parse_args()))

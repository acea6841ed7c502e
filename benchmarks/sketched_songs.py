"""Whether sketched songs and loops are heard with their chords at the right bars, and what a long one costs.

    python -m benchmarks.sketched_songs [--seed N]          # three-minute songs and loops
    python -m benchmarks.sketched_songs --cost [SECONDS]    # the time and memory of one long song

A bar is right if the chord that the paper's extractor hears for most of it has the plan's root and third.
"""

import argparse
import resource
import time
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from intempo.app import api
from intempo.data_contracts.features import ChordSpan
from intempo.data_contracts.plan import MAX_SECONDS, Plan
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.sources import Span
from intempo.model.planning.carrying import triad
from intempo.model.planning.timeline import bar_starts, within
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.arranging.sketch import sketch_audio

RATE = 44_100
SONGS = (
    "A pop song at 104 BPM. Intro: C F, just piano. Verse: C G Am F, 8 bars, just piano. Chorus: F G C C, 8 bars.",
    "A folk ballad in 6/8 at 60 BPM. Verse: Em C G D, 8 bars, no drums. Chorus: G D Em C, 8 bars, with strings.",
    "Rock, 140 BPM. Verse: Am F C G, 16 bars. Chorus: F G Am Em, 8 bars. Bridge: Dm E, 4 bars, reggae, 80 BPM.",
)
LOOPS = (
    "House at 124 BPM. Fm Db Ab Eb",
    "Lo-fi hip-hop at 83 BPM. Dm7 G7 Cmaj7 Am7",
    "Funk in D dorian at 101 BPM",
    "Rock in 7/8. E A D A",
)
LOOP_BARS, LOOP_TURNS = 8, 2


def right_bars(plan: Plan, audio: Audio, turns: int = 1) -> list[bool]:
    def main_triad(chords: Sequence[ChordSpan], start: float, end: float) -> object:
        seconds = Counter[object]()
        for span in within(chords, start, end):
            seconds[triad(span.chord)] += round(1000 * (span.end - span.start))
        return max(seconds, key=seconds.__getitem__, default=None)

    heard = extract_features(audio, "paper").chords
    bars = list(pairwise([*bar_starts(plan.features.beats, Span(0, plan.duration)), plan.duration]))
    return [
        main_triad(heard, start + later, end + later) == main_triad(plan.features.chords, start, end)
        for later in np.arange(turns) * plan.duration
        for start, end in bars
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cost", type=float, nargs="?", const=MAX_SECONDS)
    arguments = parser.parse_args()
    if arguments.cost:
        started = time.process_time()
        plan = api.plan(SONGS[0], duration=arguments.cost)
        planned = time.process_time()
        sketch_audio(plan, arguments.seed, RATE)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{planned - started:.1f} core-seconds to plan, {time.process_time() - planned:.1f} to play; {peak:.2f} GB"
        )
        return
    for prompt in (*SONGS, *LOOPS):
        plan = api.plan(prompt, bars=LOOP_BARS, loop=True) if prompt in LOOPS else api.plan(prompt, duration=180)
        turns = LOOP_TURNS if plan.is_loop else 1
        samples = np.tile(sketch_audio(plan, arguments.seed, RATE).mean(0), turns)
        right = right_bars(plan, Audio(samples, RATE), turns)
        print(f"{sum(right):4} of {len(right):3} bars  {prompt}")


if __name__ == "__main__":
    main()

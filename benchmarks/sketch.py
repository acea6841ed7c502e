"""How well the paper's extractors hear a sketch's controls, and how long a sketch takes.

    python -m benchmarks.sketch [PROMPTS] [--seeds N] [--soundfont FILE] [--each]

PROMPTS is a text file with one prompt on each line. Without it, the prompts are those below, on which the arranger
was developed. A line may begin with a number and a tab, as the rows of the Mustango paper's Table 7 do.
"""

import argparse
import re
import time
from pathlib import Path

import numpy as np

from intempo.app import api
from intempo.data_contracts.samples import Audio
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.arranging.sketch import arrangement_of, sketch_audio
from intempo.tasks.evaluation.control import control_scores

RATE = 44_100
SHOWN = ("CMO", "CMOT", "PCM", "chord_accuracy", "TB", "CK", "BM", "beat_F")
DEVELOPMENT_PROMPTS = (
    "A pop song with piano and drums. The chords are D, A, Bm, G. 112 BPM.",
    "A rock song with an electric guitar, bass and loud drums. The chords are E, D, A, E. 150 BPM.",
    "A jazz tune with a saxophone over a piano and a double bass. The chords are Gm7, C7, Fmaj7, D7. 132 BPM.",
    "A slow blues with a harmonica and a strummed acoustic guitar. The chords are A7, D7, E7. 72 BPM.",
    "A sad solo piano piece. The chords are Cm, Ab, Eb, G. 66 BPM.",
    "A techno track with a synth lead and a heavy kick. The chords are F#m, D, A, E. 128 BPM.",
    "A waltz for violin and strings. The chords are Bb, Eb, F7, Bb. 144 BPM.",
    "A folk song with a flute and a strumming guitar, no drums. The chords are G, Em, C, D, G. 96 BPM.",
    "A metal song with distorted guitars and fast drums. The chords are Dm, Bb, C, A. 176 BPM.",
    "A reggae song with an organ and a trumpet. The chords are Bm, Em, F#m. 78 BPM.",
    "A bossa nova with a nylon guitar. The chords are Dmaj7, Bm7, Em7, A7. 120 BPM.",
    "An epic orchestral piece with horns and timpani. The chords are Em, C, Am, B7, Em. 90 BPM.",
    "A hip-hop beat with an electric piano and sub bass. The chords are Fm7, Dbmaj7, C7. 86 BPM.",
    "A funk groove with slap bass and brass. The chords are Em7, A7, Cmaj7, B7. 104 BPM.",
    "A calm ambient piece with a pad and bells. The chords are Ab, Db, Fm, Eb. 70 BPM.",
    "A country song with a banjo and a fiddle. The chords are A, D, F#m, E, D, A. 138 BPM.",
    "A classical piece for cello and piano in 3/4. The chords are Gm, Cm, F#dim, D7, Gm. 100 BPM.",
    "A happy tune on a marimba with a shaker. The key is E major. 118 BPM.",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--soundfont", type=Path)
    parser.add_argument("--each", action="store_true", help="show what was heard in every sketch")
    arguments = parser.parse_args()
    lines = arguments.prompts.read_text().splitlines() if arguments.prompts else DEVELOPMENT_PROMPTS
    plans = [api.plan(re.sub(r"^\d+\t", "", line)) for line in lines if line.strip()]

    scores, seconds = np.full((arguments.seeds, len(plans), len(SHOWN)), np.nan), []
    for seed in range(arguments.seeds):
        for index, plan in enumerate(plans):
            started = time.process_time()
            stereo = sketch_audio(plan, seed, RATE, arguments.soundfont)
            seconds.append(time.process_time() - started)
            heard = extract_features(Audio(stereo.mean(0), RATE), "paper")
            scored = control_scores(plan.features, heard)
            scores[seed, index] = [scored[name] for name in SHOWN]
            if arguments.each:
                style = arrangement_of(plan, seed).genre.style.name
                print(style, "|", *plan.features.progression, "|", *heard.progression, "|", scores[seed, index].round())

    print(f"{len(plans)} prompts, {arguments.seeds} seeds; a median of {np.median(seconds):.2f} core-seconds a sketch")
    for name, by_seed in zip(SHOWN, scores.mean(1).T, strict=True):
        print(f"{name:15}{by_seed.mean():6.1f}   ({by_seed.min():.1f} to {by_seed.max():.1f} by seed)")
    if any(stated := [bool(plan.stated.chords) for plan in plans]):
        print(f"CMO of the {sum(stated)} prompts that state chords: {scores[:, stated, 0].mean():.1f}")


if __name__ == "__main__":
    main()

"""What the strict reading finds in musicians' prose, and how its time grows with the text.

    python -m benchmarks.prompts MUSICCAPS_CSV [--show]

With --show, it prints each text that is refused or gives more than a metre, a mode or a change of volume.
"""

import argparse
import ast
import csv
import time
from collections import Counter
from contextlib import suppress

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.prompts.request import read_request

REPEATED = (
    "C ",
    "C G | ",
    "| ",
    "-",
    "A-",
    "(",
    "[C]la ",
    "C\nla la\n",
    "verse, ",
    "120 bpm ",
    "in C major ",
    "no ",
    "1",
)


def controls_in(text: str) -> list[str]:
    try:
        request = read_request(text)
    except InputError:
        return ["refused"]
    found = vars(request) | vars(request.stated)
    names = ("chords", "key", "mode", "bpm", "meter", "ramp", "seconds", "bars", "is_loop", "sections")
    return [name for name in (*names, "tempo_changes", "key_changes") if found[name]]


def cpu_seconds_to_read(text: str) -> float:
    started = time.process_time()
    with suppress(InputError):
        read_request(text)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=argparse.FileType(encoding="utf-8"))
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()
    rows = list(csv.DictReader(arguments.table))
    kinds = {
        "captions": [row["caption"] for row in rows],
        "aspect lists": [", ".join(ast.literal_eval(row["aspect_list"])) for row in rows],
    }
    for kind, texts in kinds.items():
        started = time.process_time()
        found = [controls_in(text) for text in texts]
        milliseconds = 1000 * (time.process_time() - started) / len(texts)
        print(f"{len(texts)} {kind}, {milliseconds:.1f} ms each: {dict(Counter(n for names in found for n in names))}")
        for text, names in zip(texts, found, strict=True):
            if arguments.show and set(names) - {"meter", "mode", "ramp"}:
                print(f"  {names} {text}")
    for length in (2_500, 10_000, 40_000):
        slowest = max(cpu_seconds_to_read((unit * length)[:length]) for unit in REPEATED)
        print(f"The slowest of {len(REPEATED)} repetitive texts of {length:,} characters: {slowest:.2f} s")


if __name__ == "__main__":
    main()

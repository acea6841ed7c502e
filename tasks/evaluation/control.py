"""Score how well music follows its controls. Each metric compares the asked with the heard, in percent.

The first nine are those of section 4.4 of the Mustango paper. A metric is None when nothing was asked of it, and
such a clip is left out of its mean. When something was asked but nothing was heard, that is a miss.
"""

from collections.abc import Sequence

import mir_eval
import numpy as np

from intempo.data_contracts.chords import INTERVALS, Chord
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.tempo import tempo_bin

PAPER_METRICS = ("TB", "TBT", "CK", "CKD", "PCM", "ECM", "CMO", "CMOT", "BM")
TIMED_METRICS = ("beat_F", "downbeat_F", "chord_accuracy")

Symbol = tuple[int, str]
Scores = dict[str, float | None]


def control_scores(asked: Features, heard: Features) -> Scores:
    shares: dict[str, float] = {}
    if asked.bpm:
        distance = abs(tempo_bin(asked.bpm) - tempo_bin(heard.bpm)) if heard.bpm else np.inf
        shares |= {"TB": distance == 0, "TBT": distance <= 1}
    if asked.key:
        shares |= {"CK": heard.key == asked.key, "CKD": heard.key in (asked.key, relative_key(asked.key))}
    if asked.chords:
        wanted, got = symbols(asked.progression), symbols(heard.progression)
        shares |= {
            "PCM": wanted == got,
            "ECM": longest_common_subsequence(wanted, got) / len(wanted),
            "CMO": share_found(wanted, got),
            "CMOT": share_found([*map(major_or_minor, wanted)], [*map(major_or_minor, got)]),
        }
    if asked.meter:
        shares["BM"] = heard.meter == asked.meter
    if asked.beats:
        shares["beat_F"] = beat_f_measure(asked.beats, heard.beats)
        if downbeats := [beat for beat in asked.beats if beat.position == 1]:
            shares["downbeat_F"] = beat_f_measure(downbeats, [beat for beat in heard.beats if beat.position == 1])
        if asked.chords:
            shares["chord_accuracy"] = chord_accuracy(asked.chords, heard.chords)
    return {name: 100 * float(shares[name]) if name in shares else None for name in PAPER_METRICS + TIMED_METRICS}


def relative_key(key: Key) -> Key:
    return Key((key.tonic - 3) % 12, "minor") if key.mode == "major" else Key((key.tonic + 3) % 12, "major")


def symbols(chords: Sequence[Chord]) -> list[Symbol]:
    """Return each chord's root and type, without repeats. Inversions do not count, so C then C/E is one chord."""
    plain = [(chord.root, chord.quality) for chord in chords]
    return [symbol for index, symbol in enumerate(plain) if not index or symbol != plain[index - 1]]


def major_or_minor(symbol: Symbol) -> Symbol:
    root, quality = symbol
    return root, "m" if INTERVALS[quality][1] == 3 else ""


def share_found(wanted: Sequence[Symbol], got: Sequence[Symbol]) -> float:
    return sum(symbol in got for symbol in wanted) / len(wanted)


def longest_common_subsequence(wanted: Sequence[Symbol], got: Sequence[Symbol]) -> int:
    lengths = [0] * (len(got) + 1)
    for symbol in wanted:
        previous = lengths.copy()
        for index, other in enumerate(got):
            lengths[index + 1] = previous[index] + 1 if symbol == other else max(lengths[index], previous[index + 1])
    return lengths[-1]


def beat_f_measure(asked: Sequence[Beat], heard: Sequence[Beat]) -> float:
    """Return the F-measure of the heard beats, within 70 ms, over the whole clip."""
    if not heard:
        return 0.0
    return mir_eval.beat.f_measure(*(np.array([beat.time for beat in beats]) for beats in (asked, heard)))


def chord_accuracy(asked: Sequence[ChordSpan], heard: Sequence[ChordSpan]) -> float:
    """Return the share of the asked chords' time in which the root and the third are right: mir_eval's `thirds`."""
    right = sum(
        max(0.0, min(wanted.end, got.end) - max(wanted.start, got.start))
        for wanted in asked
        for got in heard
        if major_or_minor(*symbols([wanted.chord])) == major_or_minor(*symbols([got.chord]))
    )
    return right / sum(span.end - span.start for span in asked)

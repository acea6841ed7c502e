"""Our labels and MusicBench's, each in the other's form."""

from collections.abc import Mapping
from typing import Any

from intempo.data_contracts.chords import NO_CHORD, Chord
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.keys import Key

# By shard prefix. MusicBench itself has no validation file.
FILE_NAMES = {
    "train": "MusicBench_train.json",
    "validation": "MusicBench_validation.json",
    "test_a": "MusicBench_test_A.json",
    "test_b": "MusicBench_test_B.json",
}
SENTENCE_FIELDS = {
    "volume": "prompt_aug",
    "chords": "prompt_ch",
    "meter": "prompt_bt",
    "tempo": "prompt_bpm",
    "key": "prompt_key",
}


def to_fields(features: Features, duration: float) -> dict[str, Any]:
    """Return labels as MusicBench's fields. It has only the times of changes, so a gap becomes a no-chord."""
    changes = []
    next_starts = [*(span.start for span in features.chords[1:]), duration]
    for span, next_start in zip(features.chords, next_starts, strict=False):
        changes.append((span.start, str(span.chord)))
        if next_start - span.end > 0.001:
            changes.append((span.end, NO_CHORD))
    return {
        "beats": [[beat.time for beat in features.beats], [float(beat.position) for beat in features.beats]],
        "bpm": features.bpm,
        "chords": [label for _, label in changes],
        "chords_time": [time for time, _ in changes],
        "key": [features.key.tonic_name, features.key.mode] if features.key else [],
        "keyprob": [] if features.key_strength is None else [features.key_strength],
    }


def from_fields(record: Mapping[str, Any], duration: float) -> Features:
    times, positions = record.get("beats") or ([], [])
    beats = tuple(Beat(float(time), int(place)) for time, place in zip(times, positions, strict=True))
    starts = [min(float(time), duration) for time in record.get("chords_time") or []]
    changes = list(zip(starts, record.get("chords") or [], strict=True))
    key = [part for part in record.get("key") or [] if part]
    if key and key[-1] in ("major", "minor"):
        key = [" ".join(key)]  # otherwise it is the authors' earlier form: the key, then a second guess
    return Features(
        bpm=float(record["bpm"]) if record.get("bpm") else None,
        # There is no field for the metre, but an empty sentence shows that it was in doubt.
        meter=None if record.get("prompt_bt") == "" else max((beat.position for beat in beats), default=None),
        key=Key.parse(key[0]) if key else None,
        key_strength=next(map(float, record.get("keyprob") or []), None),
        beats=tuple(beat for beat in beats if beat.time <= duration),
        chords=tuple(
            ChordSpan(start, end, Chord.parse(label))
            for (start, label), end in zip(changes, [*starts[1:], duration], strict=False)
            if label != NO_CHORD and start < end
        ),
    )

"""Gather what a source's owner says of it: in the table, a file beside the audio, the caption and the tags."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.prompts.contradictions import contradictions
from intempo.data_contracts.prompts.harmony import find_harmony
from intempo.data_contracts.prompts.rhythm import find_bpm_numbers, find_meters
from intempo.data_contracts.prompts.stated import read_controls
from intempo.data_contracts.sources import LABELS, OwnerLabels, Rejection, Source
from intempo.data_contracts.tempo import pace_word
from intempo.tasks.analysis.known import FASTEST_BPM, METERS, SLOWEST_BPM, Known
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.inputs.label_files import BEAT_SUFFIXES, CHORD_SUFFIXES, read_beats, read_chords
from intempo.tasks.inputs.label_values import BLANKS, READERS

# FFmpeg's names for the tags of ID3, Vorbis and MP4 files, without their punctuation.
_TAG_NAMES = {
    "bpm": r"t?bpm|tmpo|tempo",
    "key": r"t?key|initialkey",
    "meter": r"timesignature|meter",
    "artist": r"artist",
    "title": r"title",
    "license": r"licen[cs]e",
    "lyrics": r"(?:unsynced)?lyrics\w{0,3}",
    "genre": r"genre",
    "mood": r"mood|tmoo",
    "instrument": r"instruments?",
}
_PACE = re.compile(
    r"\b(slow|fast|up|down)[ -]?(?:tempo|paced)|\btempo is (?:very )?(slow|fast)\b"
    r"|\b(slow|fast)\b[^.]{0,30}?\b(?:song|track|piece|tune|ballad|music|waltz|blues)\b",
    re.IGNORECASE,
)
_CHORD_CUE = re.compile("chord|progression|harmon|changes", re.IGNORECASE)
_SAME_TEMPO = 0.04


def useful_tags(tags: dict[str, str]) -> dict[str, str]:
    """Return the file tags that a build uses, under our names for them."""
    return {
        name: value.strip()
        for theirs, value in tags.items()
        for name, pattern in _TAG_NAMES.items()
        if re.fullmatch(pattern, re.sub(r"[\W_]", "", theirs)) and value.strip().lower() not in BLANKS
    }


def with_owner_labels(source: Source, folder: AudioFolder, notes: list[str]) -> Source | Rejection:
    """Return the source with each label from the first place that gives it. What is passed over goes to `notes`."""
    assert source.sound
    table = vars(source.labels.features) | {"chords": source.labels.progression}
    try:
        places = {
            "table": table,
            "file": dict(_beside(source, folder)),
            "caption": _in_caption(source.caption),
            "tags": {},
        }
    except InputError as error:
        return source.rejected("bad_labels", str(error))
    for name in sorted(READERS.keys() & source.sound.tags.keys()):
        try:
            places["tags"][name] = READERS[name](source.sound.tags[name])
        except InputError as error:
            notes.append(f"A tag of {source.file} was not used: {error}")
    for name, value in sorted(places["tags"].items()):
        if not places["caption"][name] and (denials := contradictions(source.caption, Features(**{name: value}))):
            notes.append(f"A tag of {source.file} was not used: the caption {denials[0]} in the tag")
            del places["tags"][name]

    if beats := places["file"].get("beats"):
        bpm, meter = 60 / np.median(np.diff([beat.time for beat in beats])), max(beat.position for beat in beats)
        if abs((table["bpm"] or bpm) / bpm - 1) > _SAME_TEMPO:
            other = source.labels.origins.get("bpm", "table")
            notes.append(
                f"The beats beside {source.file} were not used: they are at {bpm:.0f} BPM, unlike the {other}."
            )
            del places["file"]["beats"]
        else:  # they decide the tempo, and the metre too if they have bars and the table gives no other
            places["file"]["bpm"] = places["file"]["meter"] = None
            if table["meter"] not in (None, meter) or not meter:
                places["file"] |= {"beats": tuple(Beat(time, 0) for time, _ in beats)}
                del places["file"]["meter"]
    origins = {}
    for name in LABELS:
        given = (place for place, labels in places.items() if labels.get(name) or (place == "file" and name in labels))
        if origin := next(given, None):
            origins[name] = origin
    values = {name: places[origin][name] for name, origin in origins.items()}
    progression = values.pop("chords") if origins.get("chords", "file") != "file" else ()
    origins |= source.labels.origins  # a correction stands in the table's place
    return replace(source, labels=OwnerLabels(Features(**values), progression, _pace(source.caption), origins))


def _beside(source: Source, folder: AudioFolder) -> Iterator[tuple[str, Any]]:
    """Yield the beats and the chords of the files beside a source, as far as they lie within it."""
    assert source.path and source.sound
    start, seconds = source.span.start if source.span else 0, source.sound.length / source.sound.rate
    if path := folder.companion(source.path, BEAT_SUFFIXES):
        beats = tuple(Beat(time - start, place) for time, place in read_beats(path) if 0 <= time - start < seconds)
        try:
            Known(beats=beats)
        except InputError as error:
            raise InputError(f"{path.name}: {error}") from None
        yield from [("beats", beats)] if len(beats) > 1 else ()
    if path := folder.companion(source.path, CHORD_SUFFIXES):
        spans = (ChordSpan(max(a - start, 0), min(b - start, seconds), chord) for a, b, chord in read_chords(path))
        yield from [("chords", chords)] if (chords := tuple(each for each in spans if each.start < each.end)) else ()


def _in_caption(caption: str) -> dict[str, Any]:
    """Return the labels that a caption gives one value for. A range or a change is left for us to follow."""

    def only(mentions: list[Any]) -> Any:
        return mentions[0].value if len({mention.value for mention in mentions}) == 1 else None

    bpm, meter, chords = only(find_bpm_numbers(caption)), only(find_meters(caption)), read_controls(caption).chords
    is_a_form = all(len(str(chord)) == 1 for chord in chords) and not _CHORD_CUE.search(caption)  # such as A-B-A
    return {
        "bpm": bpm if SLOWEST_BPM <= (bpm or 0) <= FASTEST_BPM else None,
        "meter": meter if meter in METERS else None,
        "key": only(find_harmony(caption).keys),
        "chords": chords if len(chords) > 1 and not is_a_form else (),
    }


def _pace(caption: str) -> Literal["slow", "fast"] | None:
    words = {word.lower() for groups in _PACE.findall(caption) for word in groups if word}
    if tempo := read_controls(caption).tempo:
        words.add(pace_word(tempo))
    return "slow" if words and words <= {"slow", "down"} else "fast" if words and words <= {"fast", "up"} else None

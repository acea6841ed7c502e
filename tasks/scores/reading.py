"""Parse Standard MIDI files into scores.

symusic is faster, but drops notes that are never released, reorders some simultaneous notes, ignores a program that
another track sets, and gives no channels, which editing needs. mido is too slow for a corpus, and refuses chunks that
the standard says to skip.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.midi.instruments import DRUMS
from intempo.data_contracts.midi.score import NEVER, NOTE, Notes, Score
from intempo.data_contracts.midi.tokens import Events

MAX_BYTES = 16 << 20
MAX_SECONDS = 2 * 3600
DRUM_CHANNEL = 9
_MOST_QUARTERS = 100_000
_END, _PORT, _TEMPO, _SIGNATURE = 0x2F, 0x21, 0x51, 0x58
_NOTE_ON, _PROGRAM = 9, 12
_DELTA = re.compile(rb"[\x80-\xff]{0,3}+[\0-\x7f]")
# By the number of data bytes. A status may be left out while it stays the same.
_MESSAGES = {
    1: re.compile(_DELTA.pattern + rb"[\xc0-\xdf]?[\0-\x7f]"),
    2: re.compile(rb"(?:" + _DELTA.pattern + rb"[\x80-\xbf\xe0-\xef]?+[\0-\x7f][\0-\x7f])++"),
}


class MidiFile(NamedTuple):
    header: bytes
    tracks: list[bytes]
    score: Score
    ports: list[int]  # one for each track
    seconds: float  # until the last track ends


class _Meta(NamedTuple):
    message: int
    track: int
    kind: int
    value: bytes


def read_midi(path: Path) -> MidiFile:
    """Read a MIDI file, and refuse one that is too large or has no notes."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UnusableAudioError("too_large", f"{path.name} is over {MAX_BYTES >> 20} MB")
        file = parse_midi(path.read_bytes(), path.name)
    except OSError as error:
        raise UnusableAudioError("inaccessible", f"cannot read {path}: {error.strerror or error}") from None
    if not len(file.score.notes):
        raise UnusableAudioError("no_notes", f"{path.name} has no notes")
    return file


def parse_midi(data: bytes, name: str = "the file") -> MidiFile:
    if data.startswith(b"RIFF"):
        data = data[max(0, data.find(b"MThd")) :]
    if not data.startswith(b"MThd"):
        raise UnusableAudioError("unreadable", f"{name} is {'not a MIDI file' if data else 'empty'}")
    try:
        tracks = list(track_chunks(data))
        file = _assembled(data[8:14], tracks)
    except (LookupError, ValueError):
        raise UnusableAudioError("unreadable", f"{name} is cut off or corrupt") from None
    if file.score.duration > MAX_SECONDS or file.score.last_tick > _MOST_QUARTERS * file.score.ticks_per_quarter:
        raise UnusableAudioError("too_long", f"{name} is over {MAX_SECONDS // 3600} hours long")
    return file


def track_chunks(data: bytes) -> Iterator[bytes]:
    position = 0
    while position + 8 <= len(data):
        end = position + 8 + int.from_bytes(data[position + 4 : position + 8])
        if data.startswith(b"MTrk", position):
            if end > len(data) and not data.endswith(b"\xff\x2f\x00"):
                raise ValueError
            yield data[position + 8 : end]
        position = end


def _uniform_messages(tracks: list[bytes]) -> tuple[bytes, list[int], list[_Meta]]:
    """Return the tracks as one stream of messages with two data bytes each, the tracks' ends, and the meta events.

    Runs of two-byte messages are copied whole, and the few others are padded or replaced. Positions are in bytes.
    """
    stream, ends, metas = bytearray(), [], []
    for number, data in enumerate(tracks):
        stream += b"\0\xf0\0\0"
        at, data_bytes = 0, 0
        while at < len(data):
            body = _matched(_DELTA, data, at)
            first = data[body]
            if first >= 0xF0:
                kind, start = (data[body + 1], body + 2) if first == 0xFF else (None, body + 1)
                stream += data[at:body] + b"\xf0\0\0"
                if kind == _END:
                    break
                length, start = _quantity(data, start)
                at = start + length
                if kind in (_PORT, _TEMPO, _SIGNATURE) and length:
                    metas.append(_Meta(len(stream) - 1, number, kind, data[start:at]))
                continue
            if first > 127:
                data_bytes = 1 if 0xC0 <= first < 0xE0 else 2
            start, at = at, _matched(_MESSAGES[data_bytes], data, at)
            stream += data[start:at] + b"\0" * (2 - data_bytes)
        ends.append(len(stream))
    return bytes(stream), ends, metas


def messages_of(track: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield each message's delta and bytes, with running status written out. This is slow, so it is for editing."""
    at, status = 0, b""
    while at < len(track):
        delta, start = _quantity(track, at)
        if track[start] >= 0xF0:
            length, value = _quantity(track, start + 1 + (track[start] == 0xFF))
            yield delta, track[start : (at := value + length)]
            if track.startswith(bytes([0xFF, _END]), start):
                return
            continue
        if track[start] > 127:
            status, start = track[start : start + 1], start + 1
        at = start + (1 if 0xC0 <= status[0] < 0xE0 else 2)
        yield delta, status + track[start:at]


def _quantity(data: bytes, at: int) -> tuple[int, int]:
    value, end = 0, _matched(_DELTA, data, at)
    for byte in data[at:end]:
        value = value << 7 | byte & 127
    return value, end


def _matched(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    if not (match := pattern.match(data, at)):
        raise ValueError
    return match.end()


def _assembled(header: bytes, tracks: list[bytes]) -> MidiFile:
    in_frames = header[4] > 127  # such a file has no tempo, so it is read as if at 120 BPM
    per_quarter = (256 - header[4]) * header[5] // 2 if in_frames else int.from_bytes(header[4:6])
    if not per_quarter or not tracks:
        raise ValueError
    stream, ends, metas = _uniform_messages(tracks)
    data = np.frombuffer(stream, np.uint8).astype(np.int64)
    # Each message has just three bytes under 128: the last of its delta, and its data.
    delta_ends, firsts, seconds = np.flatnonzero(data < 128).reshape(-1, 3).T
    deltas, widths = data[delta_ends], delta_ends - np.concatenate([[-1], seconds[:-1]])
    for place in range(1, int(widths.max())):
        deltas += (widths > place) * (data[delta_ends - place] & 127) << 7 * place
    own = data[delta_ends + 1]
    is_status = (own > 127) & (own < 0xF0)
    statuses = np.where(own > 127, own, own[np.maximum.accumulate(is_status * np.arange(len(own)))])
    track_of, ticks = np.searchsorted(ends, seconds, side="right"), deltas.cumsum()
    if header[1] != 2:  # the tracks of a type 2 file follow one another
        ticks -= ticks[np.searchsorted(seconds, [0, *ends[:-1]])][track_of]

    tempi, signatures, ports = {0: 0.5}, {0: (4, 4)}, [0] * len(tracks)
    meta_ticks = ticks[np.searchsorted(seconds, [meta.message for meta in metas])].tolist()
    for tick, (_, track, kind, value) in sorted(zip(meta_ticks, metas, strict=True)):
        if kind == _TEMPO and not in_frames and any(value[:3]):
            tempi[tick] = int.from_bytes(value[:3]) / 1e6
        elif kind == _SIGNATURE and 0 < value[0] <= 32 and value[1] <= 5:
            signatures[tick] = (value[0], 2 ** value[1])
        elif kind == _PORT:
            ports[track] = value[0]
    channels = (statuses & 15) + 16 * np.array(ports)[track_of]
    messages = np.stack([ticks, statuses >> 4, channels, data[firsts], data[seconds]])
    notes, played = _notes(messages[:, (statuses < 0xA0) | (statuses >> 4 == _PROGRAM)], per_quarter)
    score = Score(notes, per_quarter, tempi, signatures, played)
    return MidiFile(header, tracks, score, ports, float(score.seconds(ticks.max())))


def _notes(messages: Events, per_quarter: int) -> tuple[Notes, dict[int, set[int]]]:
    numbers = np.argsort(messages[0], kind="stable")
    ticks, kinds, channels, pitches, velocities = messages[:, numbers]
    is_program, is_on = kinds == _PROGRAM, (kinds == _NOTE_ON) & (velocities > 0)
    # Sorted by channel, each message takes the latest program before it, or 0 where its channel starts.
    order = np.argsort(channels.astype(np.uint16), kind="stable")
    decides = is_program[order] | _changes(channels[order])
    instruments = np.empty_like(ticks)
    instruments[order] = (pitches * is_program)[order[np.maximum.accumulate(decides * np.arange(len(order)))]]
    instruments[channels % 16 == DRUM_CHANNEL] = DRUMS

    ons, offs = np.flatnonzero(is_on), _releases(channels * 128 + pitches, is_on, ~is_program)
    notes = np.empty(len(ons), NOTE)
    notes["start"], notes["pitch"], notes["velocity"] = ticks[ons], pitches[ons], velocities[ons]
    notes["instrument"], notes["on"] = instruments[ons], numbers[ons]
    notes["end"] = np.where(offs == NEVER, ticks[ons] + per_quarter // 2, ticks[offs])
    notes["off"] = np.where(offs == NEVER, NEVER, numbers[offs])
    played: dict[int, set[int]] = {}
    for pair in np.flatnonzero(np.bincount((channels * 256 + instruments)[is_on | is_program])).tolist():
        played.setdefault(pair // 256, set()).add(pair % 256)
    return notes, played


def _changes(values: Events) -> np.ndarray:
    return values != np.concatenate([[-1], values[:-1]])


def _releases(keys: Events, is_on: np.ndarray, is_note: np.ndarray) -> Events:
    """Return the message that ends each note-on, or NEVER. Held notes of one pitch end in the order they began."""
    order = np.flatnonzero(is_note)
    order = order[np.argsort(keys[order], kind="stable")]
    starts = _changes(keys[order])
    # A running count of held notes, dropped far at each new key. A stray release takes it to a new low.
    steps = np.where(is_on[order], 1, -1)
    held = (steps - starts * (len(order) + 1)).cumsum()
    ends = order[(steps < 0) & (held >= np.minimum.accumulate(held - steps))]
    ons = order[steps > 0]
    places = np.searchsorted(keys[ons], keys[ends]) + np.arange(len(ends)) - np.searchsorted(keys[ends], keys[ends])
    releases = np.full(len(keys), NEVER)
    releases[ons[places]] = ends
    return releases[is_on]

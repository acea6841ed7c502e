"""Add notes to a MIDI file. Its own tracks are copied byte for byte, except those that lose notes."""

import io
from bisect import bisect_left
from itertools import chain, count, zip_longest

import mido
from mido.midifiles.meta import encode_variable_int

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.midi.instruments import DRUMS, instrument_name
from intempo.data_contracts.midi.score import Notes
from intempo.data_contracts.plan import Marking, Plan
from intempo.data_contracts.signatures import Signature
from intempo.tasks.scores.reading import DRUM_CHANNEL, MidiFile, messages_of, parse_midi, track_chunks

_TICKS_PER_QUARTER, _CLOCKS_PER_QUARTER = 480, 24
_SLOWEST_TEMPO = 2**24 - 1
_VOLUME, _RESET_CONTROLLERS = 7, 121


def blank_file(plan: Plan) -> MidiFile:
    """Return a MIDI file with a plan's tempi, time signatures, keys and sections, and no notes."""
    features, meta = plan.features, mido.MetaMessage
    assert features.bpm and features.meter and features.key
    opening = Marking(0, features.bpm, plan.signature or Signature(features.meter), features.key)
    times = [beat.time for beat in features.beats] or [0.0]
    timed: list[tuple[int, mido.Message]] = []
    written: dict[str, list[int]] = {}
    ticks = [0]
    for time, following in zip_longest(times, times[1:]):
        marking = plan.marking_at(time) or opening
        signature, key = marking.signature, marking.key
        length = 4 * _TICKS_PER_QUARTER * signature.count // signature.unit // signature.beats
        seconds = following - time if marking.glides_to and following else 60 / (marking.glides_to or marking.bpm)
        for message in (
            meta("set_tempo", tempo=min(round(1e6 * seconds * _TICKS_PER_QUARTER / length), _SLOWEST_TEMPO)),
            meta(
                "time_signature",
                numerator=signature.count,
                denominator=signature.unit,
                clocks_per_click=_CLOCKS_PER_QUARTER * length // _TICKS_PER_QUARTER,
            ),
            meta("key_signature", key=key.tonic_name + "m" * (key.mode == "minor")),
        ):
            if written.get(message.type) != message.bytes():
                timed.append((ticks[-1], message))
                written[message.type] = message.bytes()
        ticks.append(ticks[-1] + length)
    for section in plan.sections:
        name = section.name.encode().decode("latin-1")  # mido writes Latin-1, and players read UTF-8
        timed.append((ticks[bisect_left(times, section.start - 0.01)], meta("marker", text=name)))
    if plan.is_loop:
        timed.append((ticks[-1], meta("end_of_track")))
    return parse_midi(joined(_TICKS_PER_QUARTER.to_bytes(2), [_encoded(timed)]))


def check_editable(file: MidiFile) -> None:
    if file.header[1] == 2:
        raise InputError("this is a type 2 MIDI file, whose tracks are separate pieces; export one of them")


def edited(file: MidiFile, added: Notes, removed: Notes) -> bytes:
    """Return the file's bytes with notes added and removed. Each added instrument gets a track of its own."""
    check_editable(file)
    tracks = _without(file, {*removed["on"].tolist(), *removed["off"].tolist()}) if len(removed) else list(file.tracks)
    channels = dict(file.score.channels)
    for instrument in sorted(set(added["instrument"].tolist())):
        channel, notes = _channel_for(instrument, channels), added[added["instrument"] == instrument]
        timed = _note_messages(notes, channel % 16)
        if channel in channels and notes["start"].max() >= (end := file.score.last_tick):
            timed = [(end, message) for message in _undoing_the_ending(file, channel)] + timed
        elif channel not in channels and instrument != DRUMS:
            timed.insert(0, (0, mido.Message("program_change", channel=channel % 16, program=instrument)))
        tracks.append(_track(instrument_name(instrument), channel // 16, timed))
        channels[channel] = {instrument}
    return joined(file.header[4:6], tracks)


def joined(division: bytes, tracks: list[bytes]) -> bytes:
    header = b"MThd" + (6).to_bytes(4) + (1).to_bytes(2) + len(tracks).to_bytes(2) + division
    return header + b"".join(b"MTrk" + len(track).to_bytes(4) + track for track in tracks)


def _channel_for(instrument: int, channels: dict[int, set[int]]) -> int:
    """Choose the instrument's own channel, to keep its volume and pan, or else a free one.

    Further ports come last, as some players ignore them.
    """
    own = [each for each, played in channels.items() if played == {instrument}]
    unshared = [each for each in range(16) if all(each != used % 16 for used in channels)]
    free = (each for each in count() if each not in channels)
    return next(each for each in chain(own, unshared, free) if (each % 16 == DRUM_CHANNEL) == (instrument == DRUMS))


def _note_messages(notes: Notes, channel: int) -> list[tuple[int, mido.Message]]:
    changes = [(start, velocity, pitch) for start, _, pitch, _, velocity, *_ in notes.tolist()]
    return [
        (tick, mido.Message("note_on" if velocity else "note_off", channel=channel, note=pitch, velocity=velocity))
        for tick, velocity, pitch in sorted(changes + [(end, 0, pitch) for _, end, pitch, *_ in notes.tolist()])
    ]


def _track(name: str, port: int, timed: list[tuple[int, mido.Message]]) -> bytes:
    ports = [(0, mido.MetaMessage("midi_port", port=port))] if port else []
    return _encoded([(0, mido.MetaMessage("track_name", name=name)), *ports, *timed])


def _without(file: MidiFile, numbers: set[int]) -> list[bytes]:
    tracks, number = [], count()
    for track in file.tracks:
        kept, waited, is_changed = bytearray(), 0, False
        for delta, message in messages_of(track):
            waited += delta
            if (message[0] < 0xA0 or message[0] >> 4 == 0xC) and next(number) in numbers:
                is_changed = True
            else:
                kept += bytes(encode_variable_int(waited)) + message
                waited = 0
        tracks.append(bytes(kept) if is_changed else track)
    return tracks


def _undoing_the_ending(file: MidiFile, channel: int) -> list[mido.Message]:
    """Return messages that reset a channel's controllers and volume, as a piece may end faded out or pedalled."""
    port, channel = divmod(channel, 16)
    volumes = [
        message[2]
        for track, own in zip(file.tracks, file.ports, strict=True)
        for _, message in messages_of(track)
        if own == port and message[:2] == bytes([0xB0 + channel, _VOLUME])
    ]
    values = {_RESET_CONTROLLERS: 0} | ({_VOLUME: max(volumes)} if volumes else {})
    return [mido.Message("control_change", channel=channel, control=each, value=values[each]) for each in values]


def _encoded(timed: list[tuple[int, mido.Message]]) -> bytes:
    buffer, messages, now = io.BytesIO(), [], 0
    for tick, message in sorted(timed, key=lambda pair: pair[0]):
        message.time, now = tick - now, tick
        messages.append(message)
    mido.MidiFile(tracks=[mido.MidiTrack(messages)]).save(file=buffer)
    return next(track_chunks(buffer.getvalue()))

"""Write an arrangement as the tracks of a standard MIDI file, one quarter note to a beat."""

import io
from collections.abc import Iterable, Sequence
from math import ceil

import mido

from intempo.tasks.arranging.arrangement import Arrangement, Part
from intempo.tasks.arranging.chart import Chart
from intempo.tasks.arranging.mixing import Seat
from intempo.tasks.scores.reading import DRUM_CHANNEL

Timed = list[tuple[int, mido.Message]]

NOTICE = "A rule-based sketch by intempo. No model made it."
_TICKS = 480  # in a beat
_VOLUME, _PAN, _EXPRESSION, _REVERB = 7, 10, 11, 91
_TEMPO_SLACK = 1000  # microseconds by which a beat may be off before the tempo changes
_CHANNELS = [channel for channel in range(16) if channel != DRUM_CHANNEL]


def midi_file(tracks: Iterable[mido.MidiTrack]) -> bytes:
    buffer = io.BytesIO()
    mido.MidiFile(ticks_per_beat=_TICKS, tracks=list(tracks)).save(file=buffer)
    return buffer.getvalue()


def conductor_track(arrangement: Arrangement) -> mido.MidiTrack:
    chart, meta = arrangement.chart, mido.MetaMessage
    timed = [
        (0, meta("track_name", name=arrangement.genre.style.name)),
        (0, meta("text", text=NOTICE)),
        (0, meta("key_signature", key=chart.key.tonic_name + "m" * (chart.key.mode == "minor"))),
    ]
    if lead_in := _tick(chart, 0):
        timed.append((0, meta("time_signature", numerator=lead_in * 4 // _TICKS, denominator=16)))
        timed.append((0, meta("set_tempo", tempo=round(1e6 * chart.seconds(0) * _TICKS / lead_in))))
    signature = None
    for bar in chart.bars:
        if (beats := bar.beats + min(bar.start, 0)) != signature:
            timed.append((_tick(chart, max(bar.start, 0)), meta("time_signature", numerator=(signature := beats))))
    last = max(ceil(chart.end) - 1, 1)
    now = 1e6 * chart.seconds(0)
    tempo, written = round((1e6 * chart.seconds(last) - now) / last), None
    for beat in range(ceil(chart.end)):
        if abs(now + tempo - 1e6 * chart.seconds(beat + 1)) > _TEMPO_SLACK:
            tempo = round(1e6 * chart.seconds(beat + 1) - now)
        if tempo != written:
            timed.append((_tick(chart, beat), meta("set_tempo", tempo=(written := tempo))))
        now += tempo
    timed += [(_tick(chart, span.start), meta("marker", text=str(span.chord))) for span in chart.chords]
    return _track([*timed, (_tick(chart, chart.end), meta("end_of_track"))])


def part_track(
    arrangement: Arrangement, index: int, seat: Seat, gains: Sequence[tuple[float, float]] = ()
) -> mido.MidiTrack:
    """Return the track of one part. `gains` are beats, each with the gain from there on."""
    chart, part = arrangement.chart, arrangement.parts[index]
    channel = DRUM_CHANNEL if part.role == "drums" else _CHANNELS[index]
    # General MIDI's gain is the square of a controller's value.
    controls = [
        (0, _VOLUME, round(100 * 10 ** (seat.decibels / 40))),
        (0, _PAN, 64 + seat.pan),
        (0, _REVERB, min(127, round(arrangement.genre.reverb * seat.reverb))),
        *((_tick(chart, beat), _EXPRESSION, round(127 * gain**0.5)) for beat, gain in gains),
    ]
    return _track(
        [
            (0, mido.MetaMessage("track_name", name=f"{part.instrument} ({part.role})".replace(" (drums)", ""))),
            (0, mido.Message("program_change", channel=channel, program=part.program)),
            *(
                (tick, mido.Message("control_change", channel=channel, control=control, value=value))
                for tick, control, value in controls
            ),
            *_note_messages(chart, part, channel),
        ]
    )


def _note_messages(chart: Chart, part: Part, channel: int) -> Timed:
    """Return the notes' messages. A note ends when its pitch is struck again, since one note-off would end both."""
    changes, struck = [], dict[int, int]()
    for note in reversed(part.notes):
        start, end = _tick(chart, note.start), _tick(chart, note.start + note.length)
        end = min(end, struck.get(note.pitch, end))
        if start < end:
            changes += [(start, note.velocity, note.pitch), (end, 0, note.pitch)]
            struck[note.pitch] = start
    return [
        (tick, mido.Message("note_on" if velocity else "note_off", channel=channel, note=pitch, velocity=velocity))
        for tick, velocity, pitch in sorted(changes)
    ]


def _tick(chart: Chart, beat: float) -> int:
    """Return a beat's tick. The time before beat 0 is a short bar of sixteenths, so that bar lines stay true."""
    lead_in = max(1, round(-4 * chart.start)) * _TICKS // 4 if chart.start else 0
    return round(lead_in + beat * _TICKS if beat >= 0 else lead_in * (1 - beat / chart.start))


def _track(timed: Timed) -> mido.MidiTrack:
    track, now = mido.MidiTrack(), 0
    for tick, message in sorted(timed, key=lambda pair: pair[0]):
        message.time, now = tick - now, tick
        track.append(message)
    return track

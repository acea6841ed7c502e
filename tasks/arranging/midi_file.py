"""Write an arrangement as the tracks of a standard MIDI file."""

import io
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, groupby
from math import ceil

import mido

from intempo.data_contracts.signatures import Signature
from intempo.tasks.arranging.arrangement import Arrangement, Part
from intempo.tasks.arranging.chart import Bar, Chart
from intempo.tasks.arranging.mixing import Seat
from intempo.tasks.scores.reading import DRUM_CHANNEL

Timed = list[tuple[int, mido.Message]]

NOTICE = "A rule-based sketch by intempo. No model made it."
_TICKS = 480  # in a quarter note
_VOLUME, _PAN, _EXPRESSION, _REVERB = 7, 10, 11, 91
_TEMPO_SLACK = 1000  # microseconds by which a beat may be off before the tempo changes
_TIMING_SECONDS = 2.5e-4  # even beats differ by less, as each is timed to a tenth of a millisecond
_CLOCKS = 24  # in a quarter note
_CHANNELS = [channel for channel in range(16) if channel != DRUM_CHANNEL]


def midi_file(tracks: Iterable[mido.MidiTrack]) -> bytes:
    buffer = io.BytesIO()
    mido.MidiFile(ticks_per_beat=_TICKS, tracks=list(tracks)).save(file=buffer)
    return buffer.getvalue()


def conductor_track(arrangement: Arrangement, tail_seconds: float = 0) -> mido.MidiTrack:
    """Return the track of tempi, signatures and markers. It runs on for `tail_seconds` after the music."""
    chart, meta, tick = arrangement.chart, mido.MetaMessage, _ticker(arrangement.chart)
    timed = [(0, meta("track_name", name=arrangement.genre.style.name)), (0, meta("text", text=NOTICE))]
    for key, marks in groupby(chart.keys, lambda mark: mark.key):
        name = key.tonic_name + "m" * (key.mode == "minor")
        timed.append((tick(next(marks).beat) if timed[2:] else 0, meta("key_signature", key=name)))
    if lead_in := tick(0):
        timed.append((0, meta("time_signature", numerator=lead_in * 4 // _TICKS, denominator=16)))
        timed.append((0, meta("set_tempo", tempo=round(1e6 * chart.seconds(0) * _TICKS / lead_in))))
    for signature, bars in groupby(chart.bars, _signature):
        clocks = round(_CLOCKS * _quarters(first := next(bars)))
        message = meta("time_signature", numerator=signature.count, denominator=signature.unit, clocks_per_click=clocks)
        timed.append((tick(max(first.start, 0)), message))
    last = max(ceil(chart.end) - 1, 1)
    now = 1e6 * chart.seconds(0)
    length, written = (1e6 * chart.seconds(last) - now) / last, 0  # of a beat, in microseconds
    for beat in range(ceil(chart.end)):
        if abs(now + length - 1e6 * chart.seconds(beat + 1)) > _TEMPO_SLACK:
            length = _steady_length(chart, beat, now)
        quarters = (tick(beat + 1) - tick(beat)) / _TICKS
        if (tempo := round(length / quarters)) != written:
            timed.append((tick(beat), meta("set_tempo", tempo=(written := tempo))))
        now += tempo * quarters
    # MIDI's text is Latin-1 for most programs.
    timed += [
        (tick(beat), meta("marker", text=name.encode("latin-1", "replace").decode("latin-1")))
        for beat, name in arrangement.sections
    ]
    kind = "text" if arrangement.sections else "marker"  # a sequencer shows every marker in one lane
    timed += [(tick(span.start), meta(kind, text=str(span.chord))) for span in chart.chords]
    tail = round(1e6 * tail_seconds / written * _TICKS)
    return _track([*timed, (tick(chart.end) + tail, meta("end_of_track"))])


def _steady_length(chart: Chart, first: int, now: float) -> float:
    """Return the mean length of the beats from `first` for as long as they stay even, so that one tempo serves them."""
    length, after = chart.seconds(first + 1) - chart.seconds(first), first + 1
    while after < chart.end - 1 and abs(chart.seconds(after + 1) - chart.seconds(after) - length) < _TIMING_SECONDS:
        after += 1
    return (1e6 * chart.seconds(after) - now) / (after - first)


def _signature(bar: Bar) -> Signature:
    beats, unit = bar.beats + min(bar.start, 0), bar.signature.unit if bar.signature else 4
    return Signature(beats * 3 if bar.is_compound else beats, unit)


def _quarters(bar: Bar) -> float:
    """Return the quarter notes in one of a bar's beats."""
    return (3 if bar.is_compound else 1) * 4 / (bar.signature.unit if bar.signature else 4)


def part_track(
    arrangement: Arrangement, part: Part, seat: Seat, place: int = 0, gains: Sequence[tuple[float, float]] = ()
) -> mido.MidiTrack:
    """Return the track of a part, the pitched ones of which have a `place` each. `gains` are beats, each with a gain.

    A song can have more parts than there are channels, and then the rest are on further ports.
    """
    tick, (port, index) = _ticker(arrangement.chart), divmod(place, len(_CHANNELS))
    channel = DRUM_CHANNEL if part.role == "drums" else _CHANNELS[index]
    shares_its_channel = part.role == "drums" and sum(each.role == "drums" for each in arrangement.parts) > 1
    # General MIDI's gain is the square of a controller's value.
    controls = [
        (0, _VOLUME, round(100 * 10 ** (seat.decibels / 40))),
        (0, _PAN, 64 + seat.pan),
        (0, _REVERB, min(127, round(arrangement.genre.reverb * seat.reverb))),
        *((tick(beat), _EXPRESSION, round(127 * gain**0.5)) for beat, gain in gains),
    ]
    return _track(
        [
            (0, mido.MetaMessage("track_name", name=f"{part.instrument} ({part.role})".replace(" (drums)", ""))),
            *([(0, mido.MetaMessage("midi_port", port=port))] if port else []),
            *(
                (when, mido.Message("program_change", channel=channel, program=part.program))
                for when in (map(tick, part.entries) if shares_its_channel else [0])
            ),
            *(
                (when, mido.Message("control_change", channel=channel, control=control, value=value))
                for when, control, value in controls
            ),
            *_note_messages(tick, part, channel),
        ]
    )


def _note_messages(tick: Callable[[float], int], part: Part, channel: int) -> Timed:
    """Return the notes' messages. A note ends when its pitch is struck again, since one note-off would end both."""
    changes, struck = [], dict[int, int]()
    for note in reversed(part.notes):
        start, end = tick(note.start), tick(note.start + note.length)
        end = min(end, struck.get(note.pitch, end))
        if start < end:
            changes += [(start, note.velocity, note.pitch), (end, 0, note.pitch)]
            struck[note.pitch] = start
    return [
        (when, mido.Message("note_on" if velocity else "note_off", channel=channel, note=pitch, velocity=velocity))
        for when, velocity, pitch in sorted(changes)
    ]


def _ticker(chart: Chart) -> Callable[[float], int]:
    """Return what gives a beat's tick. The time before beat 0 is a short bar of sixteenths, so bar lines stay true."""
    lead_in = max(1, round(-4 * chart.start)) * _TICKS // 4 if chart.start else 0
    sizes = [_TICKS * _quarters(bar) for bar in chart.bars for _ in range(bar.beats + min(bar.start, 0))] or [_TICKS]
    starts = list(accumulate(sizes, initial=lead_in))

    def tick(beat: float) -> int:
        if beat < 0:
            return round(lead_in * (1 - beat / chart.start)) if chart.start else 0
        whole = min(int(beat), len(sizes) - 1)
        return round(starts[whole] + (beat - whole) * sizes[whole])

    return tick


def _track(timed: Timed) -> mido.MidiTrack:
    track, now = mido.MidiTrack(), 0
    for tick, message in sorted(timed, key=lambda pair: pair[0]):
        message.time, now = tick - now, tick
        track.append(message)
    return track

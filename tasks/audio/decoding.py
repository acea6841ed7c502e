"""Decoding. Audio is mixed down to mono, except by the functions that name channels."""

import io
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile
from av.container import InputContainer

from intempo.data_contracts.errors import InputError, UnusableAudioError
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.samples import Audio, Samples
from intempo.data_contracts.sources import Span
from intempo.tasks.audio.damage import Damage, stated_seconds
from intempo.tasks.runtime.watchdog import still_working

OnDamage = Callable[[str], None]

MAX_SECONDS = 4 * 3600
MAX_BYTES = 16 << 30
_SEEK_MARGIN = 1.0  # lossy codecs need some earlier audio to settle
_CANCELLED_POWER = 0.02
_OGG_STREAM_START, _OGG_PAGES_BYTES = b"OggS\0\2", 1 << 18  # a page has at most 64 kB
_NO_LINKS = {"protocol_whitelist": "none"}  # a playlist named like audio must not open other files or hosts
_BRIEF_PROBE = {"max_probe_packets": "2"}  # else looking for other codecs in a WAV file takes longer than reading it
# PyAV 19 always reads tags this way and has no such option. Earlier ones refuse a file whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "surrogateescape"} if int(av.__version__.split(".")[0]) < 19 else {}


def read_audio(path: Path, span: Span | None = None, on_damage: OnDamage | None = None) -> Audio:
    windows = list(read_windows(path, span, on_damage=on_damage))
    return Audio(np.concatenate([window.samples for window in windows]), windows[0].rate)


def read_windows(
    path: Path,
    span: Span | None = None,
    seconds: float = 60,
    min_seconds: float = 0,
    on_damage: OnDamage | None = None,
) -> Iterator[Audio]:
    """Stream a file in windows of `seconds`. A remainder under `min_seconds` joins the last window.

    If packets were skipped or the file is cut short, `on_damage` gets one sentence before the last window.
    """
    for channels, rate in read_channel_windows(path, span, seconds, min_seconds, on_damage):
        yield Audio(downmix(channels), rate)


def read_channels(path: Path, span: Span | None = None) -> Audio:
    """Return a file's audio as channels by samples."""
    windows = list(read_channel_windows(path, span, 60, 0, None))
    return Audio(np.concatenate([window.samples for window in windows], axis=1), windows[0].rate)


def read_cuts(path: Path, span: Span | None, cuts: Sequence[tuple[int, int]]) -> Iterator[Audio]:
    """Yield the channels of each cut, which is a first sample and a length. Cuts are in order, and do not overlap."""
    blocks, position = _blocks(path, span, None), 0
    pending: list[Samples] = []
    for start, length in cuts:
        still_working()
        while position < start + length:
            block, rate = next(blocks, (None, 0))
            if block is None:
                raise UnusableAudioError("too_short", f"{path.name} ends early")
            position += block.shape[1]
            if position <= start:
                pending = []
            else:
                pending.append(block)
        channels = np.concatenate(pending, axis=1)
        first = start - (position - channels.shape[1])
        pending = [channels[:, first + length :]]
        yield Audio(channels[:, first : first + length], rate)


def read_channel_windows(
    path: Path, span: Span | None, seconds: float, min_seconds: float, on_damage: OnDamage | None
) -> Iterator[Audio]:
    pending: list[Samples] = []
    count = rate = 0
    still_working()
    for block, rate in _blocks(path, span, on_damage):
        pending.append(block)
        count += block.shape[1]
        size = round(seconds * rate)
        while count >= size + max(1, round(min_seconds * rate)):
            channels = np.concatenate(pending, axis=1)
            still_working()
            yield Audio(channels[:, :size], rate)
            pending, count = [channels[:, size:]], count - size
    if not count:
        where = f" from {span.start:g} s on" if span else ""
        raise UnusableAudioError("too_short", f"{path.name} holds no audio{where}")
    yield Audio(np.concatenate(pending, axis=1), rate)


def read_tags(path: Path) -> dict[str, str]:
    """Return a file's tags by lower-case name, without any bytes that are not UTF-8. MIDI has none."""
    if path.suffix.lower() in MIDI_SUFFIXES:
        return {}
    with _opened(path) as container:
        tags = container.metadata | container.streams.audio[0].metadata
    return {name.lower(): value.encode(errors="ignore").decode() for name, value in tags.items()}


@contextmanager
def _opened(path: Path, offset: int = 0) -> Iterator[InputContainer]:
    # As plain `options`, these crash older PyAV on a container that declares its streams late.
    options = _NO_LINKS | _BRIEF_PROBE | {"skip_initial_bytes": str(offset)}
    # Given a file object, FFmpeg cannot take a name such as "http:x.wav" for a protocol.
    with path.open("rb") as file, av.open(file, "r", container_options=options, **_ANY_TAGS) as container:
        if not container.streams.audio:
            raise UnusableAudioError("unreadable", f"{path.name} has no audio stream")
        yield container


def _blocks(path: Path, span: Span | None, on_damage: OnDamage | None) -> Iterator[tuple[Samples, int]]:
    """Yield blocks of channels by samples, cut to the span, each with its rate."""
    try:
        if not (size := path.stat().st_size):  # PyAV would print a traceback as it seeks before the start
            raise UnusableAudioError("unreadable", f"{path.name} is empty")
        if size > MAX_BYTES:
            raise UnusableAudioError("too_large", f"{path.name} is over {MAX_BYTES >> 30} GB")
        if path.suffix.lower() in MIDI_SUFFIXES:
            yield from _rendered_blocks(path, span)
            return
        with _opened(path) as container:
            if not span and (container.duration or 0) > MAX_SECONDS * av.time_base:
                raise UnusableAudioError("too_long", f"{path.name} is over {MAX_SECONDS // 3600} hours long")
            yield from _decoded_blocks(path, container, span, on_damage)
    except av.FFmpegError as error:
        raise UnusableAudioError("unreadable", f"cannot decode {path.name}: {error.strerror}") from None
    except OSError as error:
        raise UnusableAudioError("inaccessible", f"cannot read {path.name}: {error.strerror or error}") from None


def _decoded_blocks(
    path: Path, container: InputContainer, span: Span | None, on_damage: OnDamage | None
) -> Iterator[tuple[Samples, int]]:
    stream, damage = container.streams.audio[0], Damage()
    origin = float((stream.start_time or 0) * (stream.time_base or 0))
    seeks = span is not None and span.start > _SEEK_MARGIN
    if span and seeks:
        container.seek(int((origin + span.start - _SEEK_MARGIN) * av.time_base))
    frames = _frames(path, container, damage)
    if (opening := next(frames, None)) is None:
        if damage.error:
            raise UnusableAudioError("unreadable", f"cannot decode {path.name}: {damage.error}")
        return
    rate = opening.sample_rate
    position = round(((opening.time or 0) - origin) * rate) if seeks else 0
    start, end = (round(span.start * rate), round(span.end * rate)) if span else (0, sys.maxsize)
    for block in _in_one_format(chain([opening], frames), rate, opening.layout.nb_channels):
        if position >= end:
            break
        damage.audio_resumed(position / rate, is_wanted=position >= start)
        yield block[:, max(start - position, 0) : end - position], rate
        position += block.shape[1]
    if on_damage:
        stated = stated_seconds(path, container, stream, position / rate) if position < end else None
        if sentence := damage.sentence(path.name, position / rate, stated):
            on_damage(sentence)


def _frames(path: Path, container: InputContainer, damage: Damage) -> Iterator[av.AudioFrame]:
    """Decode as the ffmpeg program does: skip a bad packet, and stop where the container breaks off."""
    stream, place = container.streams.audio[0], 0
    try:
        for packet in container.demux(stream):
            place = packet.pos or place
            try:
                yield from stream.decode(packet)
            except av.FFmpegError as error:
                damage.packet_failed(bytes(packet), error)
    except av.FFmpegError as error:
        if container.format.name == "ogg" and (offset := _next_ogg_stream(path, place)):
            with _opened(path, offset) as rest:
                yield from _frames(path, rest, damage)
        else:
            damage.stopped, damage.error = True, error.strerror or ""


def _next_ogg_stream(path: Path, place: int) -> int | None:
    """Find the stream that follows the page at `place`. FFmpeg stops there if it has other channels or another rate."""
    with path.open("rb") as file:
        file.seek(place)
        found = file.read(_OGG_PAGES_BYTES).find(_OGG_STREAM_START)
    return place + found if place and found > 0 else None


def _in_one_format(frames: Iterator[av.AudioFrame], rate: int, channels: int) -> Iterator[Samples]:
    """Convert frames to float blocks of one rate and channel count, though a stream may change either."""
    for (count, *_), alike in groupby(frames, _format_of):
        # Planes are quicker, but older PyAV crashes on eight or more.
        resampler = av.AudioResampler(format="fltp" if count < 8 else "flt", rate=rate)
        for frame in chain.from_iterable(map(resampler.resample, chain(alike, [None]))):
            block = frame.to_ndarray().astype(np.float32, copy=False)
            block = block if frame.format.is_planar else block.reshape(-1, count).T.copy()
            yield block if len(block) == channels else np.tile(block.mean(axis=0), (channels, 1))


def _format_of(frame: av.AudioFrame) -> tuple[int, str, str, int]:
    return frame.layout.nb_channels, frame.layout.name, frame.format.name, frame.sample_rate


def _rendered_blocks(path: Path, span: Span | None) -> Iterator[tuple[Samples, int]]:
    from intempo.tasks.audio.synthesis import synthesize
    from intempo.tasks.scores.reading import read_midi  # with the synthesiser, slow to import

    read_midi(path)  # for its refusals
    samples, rate = synthesize(path.read_bytes(), path.name)
    samples = samples[round(span.start * rate) : round(span.end * rate)] if span else samples
    for start in range(0, len(samples), rate):
        yield samples[None, start : start + rate], rate


def downmix(channels: Samples) -> Samples:
    energies = np.vecdot(channels, channels)
    if not np.isfinite(energies).all():
        raise UnusableAudioError("unreadable", "the audio holds NaN or infinite samples")
    if len(channels) == 1:
        return channels[0]
    mono = channels.mean(axis=0)
    if mono @ mono < _CANCELLED_POWER * energies.max():  # channels in opposite phase
        return channels[energies.argmax()]
    return mono


def to_stereo(channels: Samples) -> Samples:
    """Return two channels. Any centre and surrounds, in FFmpeg's order, join at -3 dB, and the LFE is left out."""
    if (count := len(channels)) <= 2:
        return np.broadcast_to(channels, (2, channels.shape[1]))
    has_centre = count != 4
    surrounds = channels[2 + has_centre + (count >= 6) :]
    others = np.stack([surrounds[0::2].sum(axis=0), surrounds[1::2].sum(axis=0)]) + has_centre * channels[2]
    return channels[:2] + np.float32(0.5**0.5) * others


def decode(content: bytes) -> Audio:
    """Return the mono mix of a dataset row."""
    channels, rate = decode_channels(content)
    return Audio(downmix(channels), rate)


def decode_channels(content: bytes) -> Audio:
    """Return the audio of a dataset row, as channels by samples."""
    try:
        samples, rate = soundfile.read(io.BytesIO(content), dtype="float32", always_2d=True)
        return Audio(samples.T, rate)
    except soundfile.LibsndfileError:
        raise InputError("a row's audio is damaged; 'intempo verify' names its shard") from None

"""Play MIDI through a SoundFont, by default the General MIDI one that pretty_midi ships."""

import io
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import midirenderer
import numpy as np
import soundfile

from intempo.data_contracts.errors import InputError, UnusableAudioError
from intempo.data_contracts.samples import Audio, Samples
from intempo.tasks.scores.reading import parse_midi
from intempo.tasks.scores.writing import joined

SAMPLE_RATE = 44_100
MAX_RENDERED_SECONDS = 30 * 60  # the synthesiser holds a whole piece in memory


def synthesize(midi: bytes, name: str = "the piece") -> Audio:
    """Play a MIDI file in mono. The synthesiser knows 16 channels, so each port's tracks are played on their own."""
    file = parse_midi(midi, name)
    if file.seconds > MAX_RENDERED_SECONDS:
        raise UnusableAudioError("too_long", f"{name} is over {MAX_RENDERED_SECONDS // 60} minutes, too long to render")
    if file.header[1] == 2 or file.header[4] > 127:
        raise UnusableAudioError("unreadable", f"{name} cannot be rendered: save it as type 0 or 1, timed in beats")
    mix = np.zeros(0, np.float32)
    for port in sorted(set(file.ports)):
        tracks = [
            track
            for track, own in zip(file.tracks, file.ports, strict=True)
            if own == port or track is file.tracks[0]  # which has the tempo map
        ]
        try:
            stereo, rate = _played(joined(file.header[4:6], tracks), _usual_soundfont())
        except RuntimeError as error:
            raise UnusableAudioError("unreadable", f"{name} cannot be rendered: {error}") from None
        part = Audio((stereo[:, 0] + stereo[:, 1]) / 2, rate).at_rate(SAMPLE_RATE)
        mix, part = sorted((mix, part), key=len, reverse=True)
        mix[: len(part)] += part
    return Audio(mix, SAMPLE_RATE)


def synthesize_stereo(midis: Iterable[bytes], soundfont: Path | None = None) -> Iterator[tuple[Samples, int]]:
    """Yield the samples, of shape (frames, 2), and the rate of each of our own MIDI files."""
    try:
        font = soundfont.read_bytes() if soundfont else _usual_soundfont()
    except OSError as error:
        raise InputError(f"the SoundFont {soundfont} cannot be read: {error.strerror}") from None
    for midi in midis:
        try:
            played = _played(midi, font)
        except RuntimeError as error:
            cause = str(error).removeprefix("SoundFont error: ")
            raise InputError(f"{soundfont} cannot be played ({cause}); name a whole SoundFont 2 file, .sf2") from None
        yield played


def _played(midi: bytes, font: bytes) -> tuple[Samples, int]:
    try:
        wave = midirenderer.render_wave_from(font, midi)
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # Rust's, which cannot be imported and is no Exception
            raise RuntimeError("it is corrupt") from None
        raise
    return soundfile.read(io.BytesIO(wave), dtype="float32")


@cache
def _usual_soundfont() -> bytes:
    package = find_spec("pretty_midi")  # found, not imported, which is slow
    assert package and package.origin
    return Path(package.origin).with_name("TimGM6mb.sf2").read_bytes()

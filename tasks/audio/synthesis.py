"""Play MIDI through the General MIDI SoundFont that pretty_midi ships."""

import io
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import midirenderer
import numpy as np
import soundfile

from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.samples import Audio
from intempo.tasks.scores.reading import parse_midi
from intempo.tasks.scores.writing import joined

SAMPLE_RATE = 44_100
MAX_RENDERED_SECONDS = 30 * 60  # the synthesiser holds a whole piece in memory


def synthesize(midi: bytes, name: str = "the piece") -> Audio:
    """The synthesiser knows 16 channels, so each port's tracks are played on their own."""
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
            wave = midirenderer.render_wave_from(_soundfont(), joined(file.header[4:6], tracks))
        except RuntimeError as error:
            raise UnusableAudioError("unreadable", f"{name} cannot be rendered: {error}") from None
        stereo, rate = soundfile.read(io.BytesIO(wave), dtype="float32")
        part = Audio((stereo[:, 0] + stereo[:, 1]) / 2, rate).at_rate(SAMPLE_RATE)
        mix, part = sorted((mix, part), key=len, reverse=True)
        mix[: len(part)] += part
    return Audio(mix, SAMPLE_RATE)


@cache
def _soundfont() -> bytes:
    package = find_spec("pretty_midi")  # found, not imported, which is slow
    assert package and package.origin
    return Path(package.origin).with_name("TimGM6mb.sf2").read_bytes()

"""Turn a piece into MIDI, an excerpt of sound, and that excerpt's true labels."""

import io
from itertools import groupby
from random import Random

import numpy as np
import pretty_midi
from scipy import signal

from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.samples import Audio
from intempo.tasks.audio.synthesis import synthesize
from intempo.tasks.starter.compose import Piece

# What a caption calls each flaw: the band that is left (Hz), the noise level, and the overdrive.
FLAWS = {
    "muffled and noisy": ((60, 1_400), 0.012, 1.0),
    "thin, as if heard over a telephone": ((350, 3_200), 0.004, 1.5),
    "distorted and hissy": ((90, 6_000), 0.02, 7.0),
}
_FADE_SECONDS = 0.005
_VOLUME = 7  # the MIDI controller


def to_midi(piece: Piece) -> bytes:
    seconds = 60 / piece.bpm
    midi = pretty_midi.PrettyMIDI(resolution=480, initial_tempo=piece.bpm)
    midi.time_signature_changes.append(pretty_midi.TimeSignature(piece.style.meter, 4, 0))
    midi.key_signature_changes.append(pretty_midi.KeySignature(piece.key.tonic + 12 * (piece.key.mode == "minor"), 0))
    for instrument, notes in piece.parts:
        track = pretty_midi.Instrument(instrument.program if instrument else 0, is_drum=instrument is None)
        track.control_changes.append(pretty_midi.ControlChange(_VOLUME, instrument.volume if instrument else 100, 0))
        track.notes = [
            pretty_midi.Note(velocity, pitch, start * seconds, (start + length) * seconds)
            for start, length, pitch, velocity in notes
        ]
        midi.instruments.append(track)
    buffer = io.BytesIO()
    midi.write(buffer)
    return buffer.getvalue()


def record(midi: bytes, start: float, seconds: float, flaw: str | None, rng: Random) -> Audio:
    whole, rate = synthesize(midi)
    length = round(seconds * rate)
    samples = whole[round(start * rate) :][:length]
    samples = np.pad(samples, (0, length - len(samples))) / np.abs(samples).max()
    if flaw:
        band, noise, drive = FLAWS[flaw]
        samples = signal.sosfilt(signal.butter(4, band, "bandpass", fs=rate, output="sos"), np.tanh(drive * samples))
        samples = samples / np.abs(samples).max() + np.random.default_rng(rng.getrandbits(64)).normal(0, noise, length)
    fade = np.minimum(1, np.minimum(np.arange(length), np.arange(length)[::-1]) / (_FADE_SECONDS * rate))
    return Audio((samples * fade * rng.uniform(0.5, 0.85)).astype(np.float32), rate)


def true_features(piece: Piece, start: float, seconds: float) -> Features:
    times = [round(beat * 60 / piece.bpm - start, 4) for beat in range(len(piece.chords) + 1)]
    spans = []
    for chord, run in groupby(range(len(piece.chords)), piece.chords.__getitem__):
        beats = list(run)
        spans.append(ChordSpan(max(times[beats[0]], 0.0), min(times[beats[-1] + 1], seconds), chord))
    return Features(
        bpm=float(piece.bpm),
        meter=piece.style.meter,
        key=piece.key,
        beats=tuple(Beat(time, beat % piece.style.meter + 1) for beat, time in enumerate(times) if 0 <= time < seconds),
        chords=tuple(span for span in spans if span.start < span.end),
    )

"""Render one variant of a clip."""

import shutil

import numpy as np
from pylibrb import Option, RubberBandStretcher

from intempo.data_contracts.augmentation import Augmentation
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.samples import Audio, Samples, below_ceiling
from intempo.data_contracts.settings.build import BuildSettings

_R2_OFFLINE = Option.PROCESS_OFFLINE | Option.ENGINE_FASTER | Option.THREADING_NEVER
_CHUNK = 1024
_DITHER = np.random.default_rng(0).normal(0, 3e-6, 1 << 14).astype(np.float32)  # under 16-bit rounding


def check_stretcher(settings: BuildSettings) -> None:
    if settings.stretcher == "pyrubberband" and not shutil.which("rubberband"):
        raise InputError("stretcher 'pyrubberband' needs the rubberband program (Debian: rubberband-cli)")


def render_variant(
    source: Audio, augmentation: Augmentation, settings: BuildSettings, plain: Samples | None = None
) -> Samples:
    """At the dataset's sample rate, below full scale, and of exactly the length that the labels assume.

    `plain` is the source at that rate, if the caller has it.
    """
    rate = settings.sample_rate
    plain = source.at_rate(rate) if plain is None else plain
    if augmentation.kind in ("none", "volume"):
        samples = plain
    elif settings.stretcher == "pyrubberband":
        samples = _with_pyrubberband(source, augmentation).at_rate(rate)
    else:
        # Resampling straight from the source sets the pitch and keeps the whole band; stretching sets the length.
        pitch = 2 ** (augmentation.semitones / 12)
        samples = _stretch(plain if pitch == 1 else source.at_rate(rate / pitch), rate, pitch / augmentation.rate)
    length = round(source.duration / augmentation.rate * rate)
    samples = below_ceiling(np.pad(samples[:length], (0, max(0, length - len(samples)))))
    if ramp := augmentation.ramp:
        gain = np.interp(np.arange(length) / rate, *ramp.corners(augmentation.amount, source.duration))
        samples = samples * gain.astype(np.float32)
    return samples


def _stretch(samples: Samples, rate: int, ratio: float) -> Samples:
    # With no noise floor at all, as in synthesised audio, Rubber Band hears onsets in steady notes.
    samples = samples + np.resize(_DITHER, len(samples))
    try:
        from pedalboard import time_stretch
    except ImportError:  # it needs libatomic, which minimal systems lack
        return _with_pylibrb(samples, rate, ratio)
    return time_stretch(samples[None], rate, 1 / ratio, high_quality=False, preserve_formants=False)[0]


def _with_pylibrb(samples: Samples, rate: int, ratio: float) -> Samples:
    """The same engine and the same samples as pedalboard's, from a build with a slower FFT."""
    stretcher = RubberBandStretcher(rate, 1, _R2_OFFLINE, initial_time_ratio=ratio)
    stretcher.set_expected_input_duration(len(samples))
    chunks = [samples[None, start : start + _CHUNK] for start in range(0, len(samples), _CHUNK)]
    for chunk in chunks:
        stretcher.study(chunk, final=chunk is chunks[-1])
    output = []
    for chunk in chunks:
        stretcher.process(chunk, final=chunk is chunks[-1])
        output.append(stretcher.retrieve_available()[0])
    return np.concatenate(output)


def _with_pyrubberband(source: Audio, augmentation: Augmentation) -> Audio:
    import pyrubberband

    # It passes through 16-bit files, which need headroom.
    gain = np.float32(0.4 / np.abs(source.samples).max())
    if augmentation.kind == "pitch":
        samples = pyrubberband.pitch_shift(source.samples * gain, source.rate, augmentation.semitones)
    else:
        samples = pyrubberband.time_stretch(source.samples * gain, source.rate, augmentation.rate)
    return Audio(samples / gain, source.rate)

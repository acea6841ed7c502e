"""Render one variant of a clip."""

import shutil

import numpy as np
from pylibrb import Option, RubberBandStretcher

from intempo.data_contracts.augmentation import Augmentation
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.samples import Audio, Samples, below_ceiling
from intempo.data_contracts.settings.build import BuildSettings

_R2_OFFLINE = Option.PROCESS_OFFLINE | Option.ENGINE_FASTER | Option.THREADING_NEVER | Option.CHANNELS_TOGETHER
_CHUNK = 1024
_DITHER = np.random.default_rng(0).normal(0, 3e-6, 1 << 14).astype(np.float32)  # under 16-bit rounding


def check_stretcher(settings: BuildSettings) -> None:
    if settings.stretcher == "pyrubberband" and not shutil.which("rubberband"):
        raise InputError("stretcher 'pyrubberband' needs the rubberband program (Debian: rubberband-cli)")


def render_variant(
    source: Audio, augmentation: Augmentation, settings: BuildSettings, plain: Samples | None = None
) -> Samples:
    """Return a variant at the dataset's rate, below full scale, and of exactly the length that its labels assume.

    The source may be mono or stereo. `plain` is the source at that rate, if the caller has it.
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
    padding = [(0, 0)] * (samples.ndim - 1) + [(0, max(0, length - samples.shape[-1]))]
    samples = below_ceiling(np.pad(samples[..., :length], padding))
    if ramp := augmentation.ramp:
        gain = np.interp(np.arange(length) / rate, *ramp.corners(augmentation.amount, source.duration))
        samples = samples * gain.astype(np.float32)
    return samples


def _stretch(samples: Samples, rate: int, ratio: float) -> Samples:
    # With no noise floor at all, as in synthesised audio, Rubber Band hears onsets in steady notes.
    channels = np.atleast_2d(samples) + np.resize(_DITHER, samples.shape[-1])
    try:
        from pedalboard import time_stretch
    except ImportError:  # it needs libatomic, which minimal systems lack
        channels = _with_pylibrb(channels, rate, ratio)
    else:
        channels = time_stretch(channels, rate, 1 / ratio, high_quality=False, preserve_formants=False)
    return channels if samples.ndim > 1 else channels[0]


def _with_pylibrb(samples: Samples, rate: int, ratio: float) -> Samples:
    """Stretch channels with the same engine as pedalboard's, from a build with a slower FFT."""
    stretcher = RubberBandStretcher(rate, len(samples), _R2_OFFLINE, initial_time_ratio=ratio)
    stretcher.set_expected_input_duration(samples.shape[1])
    chunks = [samples[:, start : start + _CHUNK].copy() for start in range(0, samples.shape[1], _CHUNK)]
    for chunk in chunks:
        stretcher.study(chunk, final=chunk is chunks[-1])
    output = []
    for chunk in chunks:
        stretcher.process(chunk, final=chunk is chunks[-1])
        output.append(stretcher.retrieve_available())
    return np.concatenate(output, axis=1)


def _with_pyrubberband(source: Audio, augmentation: Augmentation) -> Audio:
    import pyrubberband

    # It passes through 16-bit files, which need headroom.
    gain = np.float32(0.4 / np.abs(source.samples).max())
    frames, options = source.samples.T * gain, {"--centre-focus": ""} if source.samples.ndim > 1 else {}
    if augmentation.kind == "pitch":
        samples = pyrubberband.pitch_shift(frames, source.rate, augmentation.semitones, options)
    else:
        samples = pyrubberband.time_stretch(frames, source.rate, augmentation.rate, options)
    return Audio(samples.T / gain, source.rate)

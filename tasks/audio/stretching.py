"""Render the variants of a clip."""

import shutil
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from intempo.data_contracts.augmentation import Augmentation
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.samples import Audio, Samples, below_ceiling, resampled
from intempo.data_contracts.settings.build import BuildSettings

Stretcher = Callable[[Samples, int, float], Samples]  # of channels, their rate, and what multiplies their length

_BLOCK_SECONDS, _OVERLAP = 0.08, 3  # longer blocks blur attacks, and shorter ones blur chords
_CHUNK = 1024
_DITHER = np.random.default_rng(0).normal(0, 3e-6, 1 << 14).astype(np.float32)  # under 16-bit rounding


def check_stretcher(settings: BuildSettings) -> None:
    if settings.stretcher == "pyrubberband" and not shutil.which("rubberband"):
        raise InputError("stretcher 'pyrubberband' needs the rubberband program (Debian: rubberband-cli)")


def signalsmith(channels: Samples, rate: int, stretch: float) -> Samples:
    from python_stretch import Signalsmith

    stretcher, block = Signalsmith.Stretch(0), round(_BLOCK_SECONDS * rate)  # the seed of its random phases
    stretcher.configure(len(channels), block, round(block / _OVERLAP))
    stretcher.timeFactor = 1 / stretch
    return np.asarray(stretcher.process(channels.copy()))  # it reads memory as if contiguous, and must be able to write


def rubber_band(channels: Samples, rate: int, stretch: float) -> Samples:
    from pylibrb import Option, RubberBandStretcher  # as globals, they are reported as leaks when Python exits

    options = Option.PROCESS_OFFLINE | Option.ENGINE_FASTER | Option.THREADING_NEVER | Option.CHANNELS_TOGETHER
    # With no noise floor at all, as in synthesised audio, Rubber Band hears onsets in steady notes.
    channels = channels + np.resize(_DITHER, channels.shape[1])
    stretcher = RubberBandStretcher(rate, len(channels), options, initial_time_ratio=stretch)
    stretcher.set_expected_input_duration(channels.shape[1])
    chunks = [channels[:, start : start + _CHUNK].copy() for start in range(0, channels.shape[1], _CHUNK)]
    for chunk in chunks:
        stretcher.study(chunk, final=chunk is chunks[-1])
    output = []
    for chunk in chunks:
        stretcher.process(chunk, final=chunk is chunks[-1])
        output.append(stretcher.retrieve_available())
    return np.concatenate(output, axis=1)


def render_variants(
    source: Audio, variants: Sequence[Augmentation], settings: BuildSettings, stretcher: Stretcher | None = None
) -> Iterator[tuple[int, Samples]]:
    """Yield each variant's index and audio, for a mono or stereo source. Variants of one stretch share it.

    The audio is at the dataset's rate, below full scale, and of exactly the length that its labels assume.
    """
    rate, stretcher = settings.sample_rate, stretcher or (rubber_band if settings.recipe == "paper" else signalsmith)
    plain = source.at_rate(rate)
    for stretch in dict.fromkeys(variant.stretch for variant in variants):
        indices = [index for index, variant in enumerate(variants) if variant.stretch == stretch]
        alike = [variants[index] for index in indices]
        if stretch == 1:
            rendered = (plain for _ in alike)
        elif settings.stretcher == "pyrubberband":
            rendered = (_with_pyrubberband(source, variant).at_rate(rate) for variant in alike)
        else:
            # The lowest rate that holds all that will be heard: a shift down brings more of the source into the band.
            least = min(source.rate, max(rate / variant.pitch for variant in alike))
            channels = np.atleast_2d(plain if least == rate else source.at_rate(least))
            stretched = stretcher(channels, round(least), stretch).reshape(*plain.shape[:-1], -1)
            rendered = (resampled(stretched, least, rate / variant.pitch) for variant in alike)
        for index, samples in zip(indices, rendered, strict=True):
            yield index, _finished(samples, variants[index], source.duration, rate)


def _finished(samples: Samples, variant: Augmentation, source_seconds: float, rate: int) -> Samples:
    length = round(source_seconds / variant.rate * rate)
    padding = [(0, 0)] * (samples.ndim - 1) + [(0, max(0, length - samples.shape[-1]))]
    samples = below_ceiling(np.pad(samples[..., :length], padding))
    if ramp := variant.ramp:
        gain = np.interp(np.arange(length) / rate, *ramp.corners(variant.amount, source_seconds))
        samples = samples * gain.astype(np.float32)
    return samples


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

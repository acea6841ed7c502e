"""Give new sound the stereo image and the level of the audio around it. All audio here is channels by samples."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from intempo.data_contracts.samples import PEAK_CEILING, Audio, Samples

_BAND_EDGES = np.array([30, 120, 250, 500, 1000, 2000, 4000, 8000])  # Hz
_SPREAD_SECONDS = 0.0023
_BLOCK_SECONDS, _NEAR_BLOCKS, _HEARD_BLOCKS = 0.5, 8, 20
_PAUSE, _ABSENT, _SILENT = 10 ** (-15 / 20), 10 ** (-25 / 20), 10 ** (-80 / 20)
_MOST_GAIN = 10 ** (40 / 20)
_LIMITER_SECONDS, _LIMITER_ROUNDS = 0.01, 4


def with_image(new: Audio, around: Audio) -> Samples:
    """Return `new` in the channels of `around`, with their balance and width in each octave."""
    count, (samples, rate) = len(around.samples), new
    middle = samples.mean(axis=0)
    if count == 1 or level_of(around) < _SILENT:
        return np.tile(middle, (count, 1))
    size = fft.next_fast_len(len(middle) + rate // 10, real=True)
    hertz = fft.rfftfreq(size, 1 / rate)
    # A quarter turn of phase is unrelated to the middle at every frequency, so it adds width and no lean to one side.
    turns = [np.ones(len(hertz)), *(1j * np.sin(2 * np.pi * hertz * _SPREAD_SECONDS * n) for n in range(1, count))]
    sources = np.array(turns, np.complex64) * fft.rfft(middle, size)
    if len(samples) == 2:  # a stereo model's own width comes first
        sources[1] = fft.rfft(samples[0] - samples[1], size) + 0.05 * sources[1]
    edges = np.r_[_BAND_EDGES[min(rate, around.rate) / 3 > _BAND_EDGES], rate / 2]
    wanted = _covariances(fft.rfft(around.samples), fft.rfftfreq(around.samples.shape[-1], 1 / around.rate), edges)
    mixes = np.array([*map(_mix, _covariances(sources, hertz, edges), wanted)])
    centres = np.sqrt(edges[:-1] * edges[1:])
    spectra = (
        sum(np.interp(hertz, centres, mixes[:, channel, n]).astype(np.float32) * sources[n] for n in range(count))
        for channel in range(count)
    )
    imaged = np.stack([fft.irfft(spectrum, size)[: len(middle)] for spectrum in spectra])
    # New sound with less bass, which is mostly in the middle, would still be wider as a whole.
    return (_image(around.samples, 0.5) @ _image(imaged, -0.5)).astype(np.float32) @ imaged


def _image(samples: Samples, exponent: float) -> NDArray[np.float64]:
    """Return a power of the channels' covariance, whatever their level."""
    powers, directions = np.linalg.eigh(np.cov(samples))
    return directions * (powers / max(powers.sum(), 1e-30) + 1e-4) ** exponent @ directions.T


def _covariances(
    spectra: NDArray[np.complexfloating], hertz: NDArray[np.floating], edges: NDArray[np.floating]
) -> list[NDArray[np.float64]]:
    """Return the rows' covariance in each band. An empty band takes that of the whole."""
    bands = (spectra[:, low:high] for low, high in pairwise(np.searchsorted(hertz, edges)))
    each = [(band @ band.conj().T).real.astype(np.float64) for band in bands]
    return [covariance + 1e-7 * sum(each) for covariance in each]


def _mix(given: NDArray[np.float64], wanted: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the matrix that gives sources the wanted covariance, at the power of the first, which leads the mix."""
    unrelated = np.linalg.inv(np.linalg.cholesky(given + (1e-5 * np.trace(given) + 1e-30) * np.eye(len(given))))
    powers, directions = np.linalg.eigh(wanted / max(np.trace(wanted), 1e-30))
    powers, directions = powers[::-1].clip(0), directions[:, ::-1]
    signs = np.where(directions[0] < 0, -1, 1)  # the same in every band, or neighbours would cancel
    signs[0] = -1 if directions[:, 0].sum() + directions[0, 0] / 2 < 0 else 1
    return directions * signs * np.sqrt(powers * len(given) * given[0, 0]) @ unrelated


def at_levels(new: Audio, first: float, last: float) -> Samples:
    """Return `new` with these levels at its start and its end, and its peaks held down. A level of 0 is unknown."""
    ends = [
        (level, step) for level, step in ((first, 1), (last, -1)) if level > max(_SILENT, _ABSENT * max(first, last))
    ]
    samples, gains = _limited(new), np.ones(len(ends))
    for _ in range(_LIMITER_ROUNDS if ends else 0):  # limiting takes some of the gain back
        gains *= [level / max(level_of(Audio(samples[:, ::step], new.rate)), 1e-9) for level, step in ends]
        gains = gains.clip(max=_MOST_GAIN)
        ramp = np.geomspace(gains[0], gains[-1], samples.shape[-1], dtype=np.float32)
        samples = _limited(Audio(new.samples * ramp, new.rate))
    return samples


def level_of(audio: Audio) -> float:
    """Return the RMS of the first few seconds of sound, passing over pauses and the quiet end of a fade."""
    size = min(round(_BLOCK_SECONDS * audio.rate), audio.samples.shape[-1])
    if not size:
        return 0.0
    count = min(_HEARD_BLOCKS, audio.samples.shape[-1] // size)
    powers = audio.samples[:, : count * size].reshape(-1, count, size).var(axis=2).mean(axis=0)
    return float(np.sqrt(powers[powers >= _PAUSE**2 * powers.max()][:_NEAR_BLOCKS].mean()))


def _limited(audio: Audio) -> Samples:
    peaks = np.abs(audio.samples).max(axis=0)
    if peaks.max() <= PEAK_CEILING:
        return audio.samples
    size = round(_LIMITER_SECONDS * audio.rate) | 1
    allowed = ndimage.minimum_filter1d(PEAK_CEILING / peaks.clip(min=PEAK_CEILING), size)
    return audio.samples * ndimage.uniform_filter1d(allowed, size)

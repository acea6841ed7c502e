"""The musicnn taggers (Pons and Serra 2019), run in NumPy."""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, special

from intempo.data_contracts.samples import Samples
from intempo.tasks.analysis.downloads import MUSICNN_WEIGHTS
from intempo.tasks.audio_models.checkpoint import read_checkpoint

Model = Literal["MSD", "MTT"]  # trained on the Million Song Dataset, or on MagnaTagATune

SAMPLE_RATE = 16_000
_HOP = 256
_WINDOW = 512
_BANDS = 96
_PATCH_FRAMES = 187
PATCH_SAMPLES = _PATCH_FRAMES * _HOP
_STANDARD_RMS = 0.1
_LEAST_FILTER_GAIN = 1e-3

_MSD_TAGS = """rock, pop, alternative, indie, electronic, female vocalists, dance, 00s, alternative rock, jazz,
beautiful, metal, chillout, male vocalists, classic rock, soul, indie rock, Mellow, electronica, 80s, folk, 90s, chill,
instrumental, punk, oldies, blues, hard rock, ambient, acoustic, experimental, female vocalist, guitar, Hip-Hop, 70s,
party, country, easy listening, sexy, catchy, funk, electro, heavy metal, Progressive rock, 60s, rnb, indie pop, sad,
House, happy"""
_MTT_TAGS = """guitar, classical, slow, techno, strings, drums, electronic, rock, fast, piano, ambient, beat, violin,
vocal, synth, female, indian, opera, male, singing, vocals, no vocals, harpsichord, loud, quiet, flute, woman,
male vocal, no vocal, pop, soft, sitar, solo, man, classic, choir, voice, new age, dance, male voice, female vocal,
beats, harp, cello, no voice, weird, country, metal, female voice, choral"""
TAGS: dict[Model, list[str]] = {
    "MSD": [tag.strip() for tag in _MSD_TAGS.split(",")],
    "MTT": [tag.strip() for tag in _MTT_TAGS.split(",")],
}


class Prediction(NamedTuple):
    probabilities: Samples  # patches by 50, in the order of TAGS
    embeddings: Samples  # patches by 200


class _Norm(NamedTuple):
    scale: Samples
    shift: Samples

    def __call__(self, values: Samples) -> Samples:
        return values * self.scale + self.shift


class _Layer(NamedTuple):
    kernel: Samples
    bias: Samples
    norm: _Norm

    def activate(self, products: Samples) -> Samples:
        return self.norm(np.maximum(products + self.bias, 0))


class _Network(NamedTuple):
    input_norm: _Norm
    front: list[_Layer]
    middle: list[_Layer]
    pooled_norm: _Norm
    dense: _Layer
    head: Samples
    head_bias: Samples


def at_standard_level(samples: Samples) -> Samples:
    """Remove any offset and bring audio to one level, as the networks take loudness for a sign of genre."""
    centred = samples - samples.mean()
    return centred * np.float32(_STANDARD_RMS / (centred.std() or 1))


def mel_patches(samples: Samples) -> Samples:
    """Cut 16 kHz audio into whole 3 s patches of log-mel frames. Shorter audio is repeated, as in training."""
    if len(samples) < PATCH_SAMPLES:
        samples = np.resize(samples, PATCH_SAMPLES)
    frames = sliding_window_view(np.pad(samples, _WINDOW // 2), _WINDOW)[::_HOP]
    frames = frames[: len(frames) - len(frames) % _PATCH_FRAMES]
    power = np.square(np.abs(fft.rfft(frames * np.hanning(_WINDOW + 1)[:-1].astype(np.float32)))) @ _filterbank()
    rounded = np.minimum(power, np.finfo(np.float16).max).astype(np.float16).astype(np.float32)  # as stock musicnn does
    return np.log10(10_000 * rounded + 1).reshape(-1, _PATCH_FRAMES, _BANDS)


def predict(patches: Samples, model: Model) -> Prediction:
    network = _network(model)
    pooled = np.array([_pooled_features(patch, network) for patch in network.input_norm(patches)])
    embeddings = network.dense.activate(network.pooled_norm(pooled) @ network.dense.kernel)
    return Prediction(special.expit(embeddings @ network.head + network.head_bias), embeddings)


@cache
def _filterbank() -> Samples:
    """Return Slaney's mel triangles of unit area. His scale is linear up to 1 kHz, which is mel 15."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / step, _BANDS + 2)
    corners = 1000 * np.where(mels < 15, mels / 15, np.exp(step * (mels - 15)))
    hertz = fft.rfftfreq(_WINDOW, 1 / SAMPLE_RATE)
    triangles = [np.interp(hertz, three, (0, 2 / np.ptp(three), 0)) for three in sliding_window_view(corners, 3)]
    return np.array(triangles, np.float32).T


def _pooled_features(patch: Samples, network: _Network) -> Samples:
    maps = [np.hstack([_strongest_over_bands(patch, layer) for layer in network.front])]
    for number, layer in enumerate(network.middle):
        padded = _padded(maps[-1], len(layer.kernel))
        products = np.sum([padded[lag : lag + len(patch)] @ taps[:, 0] for lag, taps in enumerate(layer.kernel)], 0)
        maps.append(layer.activate(products) + (maps[-1] if number else 0))
    features = np.hstack(maps)
    return np.column_stack([features.max(axis=0), features.mean(axis=0)]).ravel()


def _strongest_over_bands(patch: Samples, layer: _Layer) -> Samples:
    """Convolve over time and frequency, and keep each filter's highest output in each frame."""
    frames, bands, _, filters = layer.kernel.shape
    kernel = layer.kernel.reshape(-1, filters)
    # Weight decay left most filters at nothing, so their outputs are constants and need no products.
    live = np.abs(kernel).sum(axis=0) * np.abs(layer.norm.scale) > _LEAST_FILTER_GAIN
    # The activation is monotonic, so it can follow the pooling. Where it falls, the lowest input wins.
    signs = np.sign(layer.norm.scale[live])
    windows = sliding_window_view(_padded(patch, frames), (frames, bands)).swapaxes(0, 1)
    products = windows.reshape(-1, frames * bands) @ (kernel[:, live] * signs)
    strongest = np.zeros((len(patch), filters), np.float32)
    strongest[:, live] = products.reshape(len(windows), len(patch), -1).max(axis=0) * signs
    return layer.activate(strongest)


def _padded(frames: Samples, kernel_frames: int) -> Samples:
    return np.pad(frames, (((kernel_frames - 1) // 2, kernel_frames // 2), (0, 0)))


@cache
def _network(model: Model) -> _Network:
    stored = read_checkpoint(MUSICNN_WEIGHTS.folder() / f"{model}_musicnn")

    def tensor(kind: str, number: int, name: str) -> Samples:
        values = stored[f"{kind}_{number}/{name}" if number else f"{kind}/{name}"]
        return np.where(np.abs(values) < 1e-15, 0, values)  # subnormal products are slow

    def norm(number: int) -> _Norm:
        gamma, beta, mean, variance = (
            tensor("batch_normalization", number, name) for name in ("gamma", "beta", "moving_mean", "moving_variance")
        )
        scale = (gamma / np.sqrt(variance + 1e-3)).astype(np.float32)
        return _Norm(scale, beta - mean * scale)

    convolutions = [_Layer(tensor("conv2d", n, "kernel"), tensor("conv2d", n, "bias"), norm(n + 1)) for n in range(8)]
    dense = _Layer(tensor("dense", 0, "kernel"), tensor("dense", 0, "bias"), norm(10))
    head = tensor("dense", 1, "kernel"), tensor("dense", 1, "bias")
    return _Network(norm(0), convolutions[:5], convolutions[5:], norm(9), dense, *head)

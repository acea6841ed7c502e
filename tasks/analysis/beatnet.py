"""BeatNet's network (Heydari et al. 2021, weight set 1), run in NumPy from a fresh state each time."""

import zipfile
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from intempo.data_contracts.samples import Samples
from intempo.tasks.analysis.downloads import BEATNET_WEIGHTS

SAMPLE_RATE = 22_050
FRAME_RATE = 50
_HOP = SAMPLE_RATE // FRAME_RATE
_WINDOW = 1411  # 64 ms
_BINS = _WINDOW // 2
_CELLS = 150
_KERNEL = 10
_FRAMES_AT_ONCE = 1024  # bounds memory on long tracks


class _Lstm(NamedTuple):
    from_input: Samples
    from_hidden: Samples
    bias: Samples


class _Weights(NamedTuple):
    kernels: Samples
    kernel_bias: Samples
    projection: Samples
    projection_bias: Samples
    layers: tuple[_Lstm, ...]
    head: Samples
    head_bias: Samples


def activations(spectrum: Samples) -> Samples:
    """Return for each 20 ms frame the probabilities of a beat that is not a downbeat, and of a downbeat."""
    weights = _weights()
    features = np.hstack([spectrum, rises(spectrum)])
    hidden = np.concatenate([_embed(block, weights) for block in _in_blocks(features)])
    for layer in weights.layers:
        hidden = _run_lstm(hidden, layer)
    logits = hidden @ weights.head.T + weights.head_bias
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return (odds[:, :2] / odds.sum(axis=1, keepdims=True)).astype(np.float32)


def _in_blocks(frames: Samples) -> list[Samples]:
    return [frames[start : start + _FRAMES_AT_ONCE] for start in range(0, len(frames), _FRAMES_AT_ONCE)]


def rises(spectrum: Samples) -> Samples:
    return np.maximum(np.diff(spectrum, axis=0, prepend=spectrum[:1]), 0)


def log_spectrum(samples: Samples) -> Samples:
    count = -(-len(samples) // _HOP)
    frames = sliding_window_view(np.pad(samples, (_WINDOW // 2, _WINDOW)), _WINDOW)[::_HOP][:count]
    window = np.hanning(_WINDOW).astype(np.float32)
    bands = [np.abs(fft.rfft(block * window)[:, :_BINS]) @ _filterbank() for block in _in_blocks(frames)]
    return np.log10(1 + np.concatenate(bands))


@cache
def _filterbank() -> Samples:
    """Return triangles of unit area, 24 to the octave from 30 Hz, merged where they share an FFT bin."""
    centres = 440 * 2 ** (np.arange(-100, 130) / 24)
    centres = centres[(centres >= 30) & (centres <= 17_000)]
    corners = np.unique(np.minimum(np.round(centres * 2 * _BINS / SAMPLE_RATE), _BINS - 1))
    triangles = np.array([np.interp(np.arange(_BINS), three, (0, 1, 0)) for three in sliding_window_view(corners, 3)])
    return (triangles / triangles.sum(axis=1, keepdims=True)).T.astype(np.float32)


def _embed(features: Samples, weights: _Weights) -> Samples:
    """Convolve along frequency, pool in pairs, and project."""
    patches = np.ascontiguousarray(sliding_window_view(features, _KERNEL, axis=1)[:, :-1])
    maps = (patches.reshape(-1, _KERNEL) @ weights.kernels.T + weights.kernel_bias).reshape(len(features), -1, 2)
    pooled = np.maximum(np.maximum(maps[:, ::2], maps[:, 1::2]), 0)
    return pooled.transpose(0, 2, 1).reshape(len(features), -1) @ weights.projection.T + weights.projection_bias


def _run_lstm(inputs: Samples, layer: _Lstm) -> Samples:
    # sigmoid(x) = (1 + tanh(x / 2)) / 2, so one tanh serves all four gates.
    scale = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), _CELLS)
    offset = 1 - scale
    driven = (inputs @ layer.from_input.T + layer.bias) * scale
    recurrent = np.ascontiguousarray(layer.from_hidden.T * scale)
    gates = np.empty(4 * _CELLS, np.float32)
    admit, keep, candidate, emit = gates.reshape(4, _CELLS)
    hidden, cell = np.zeros((2, _CELLS), np.float32)
    outputs = np.empty_like(inputs)
    for drive, output in zip(driven, outputs, strict=True):
        np.tanh(hidden @ recurrent + drive, out=gates)
        gates *= scale
        gates += offset
        cell = keep * cell + admit * candidate
        hidden = np.multiply(emit, np.tanh(cell), out=output)
    return outputs


@cache
def _weights() -> _Weights:
    """Read the checkpoint's raw storages. Its hash is pinned, so the layout is known and no pickle is run."""
    with zipfile.ZipFile(BEATNET_WEIGHTS.path()) as archive:
        kernels, kernel_bias, projection, projection_bias, lstm, head, head_bias = (
            np.frombuffer(archive.read(f"archive/data/{number}"), "<f4") for number in range(7)
        )
    matrices = lstm[: 16 * _CELLS * _CELLS].reshape(2, 2, 4 * _CELLS, _CELLS)
    biases = lstm[16 * _CELLS * _CELLS :].reshape(2, 2, 4 * _CELLS).sum(axis=1)
    return _Weights(
        kernels.reshape(2, _KERNEL),
        kernel_bias,
        projection.reshape(_CELLS, -1),
        projection_bias,
        tuple(_Lstm(pair[0], pair[1], bias) for pair, bias in zip(matrices, biases, strict=True)),
        head.reshape(3, _CELLS),
        head_bias,
    )

"""Join two sounds without a click: new sound into audio that is kept, and a loop's end to its start."""

import numpy as np

from intempo.data_contracts.samples import Samples

_CROSSFADE_SECONDS = 0.04
_LOOP_SETTLED_SECONDS = 0.025  # over half a frame, by which the decoded loop's own next downbeat may be early
_PREDICTION_ORDER = 32


def splice(original: Samples, new: Samples, start: int, rate: int, is_loop: bool = False) -> Samples:
    """Return the original with `new` in it from sample `start` on. Both are channels by samples.

    Every fade lies inside the new range. A loop keeps its own first and last moments, so that they still join.
    """
    length, end = original.shape[-1], start + new.shape[-1]
    fade = min(round(_CROSSFADE_SECONDS * rate), new.shape[-1] // 2)
    result = np.zeros((len(original), max(end, length)), np.result_type(original, new))
    result[:, :length] = original
    result[:, start:end] = new
    if start or is_loop:
        leaving = original[:, start : start + fade] if start < length else _predicted(original[:, -2 * fade :], fade)
        result[:, start : start + fade] = crossfade(leaving, new[:, :fade])
    if end < length or is_loop:
        result[:, end - fade : end] = crossfade(new[:, -fade:], original[:, end - fade : end])
    return result


def closed_loop(wave: Samples, start: int, length: int, rate: int) -> Samples:
    """Return `length` samples from `start` on. They end with what came before `start`, and so run on into it."""
    fade, settled = round(_CROSSFADE_SECONDS * rate), round(_LOOP_SETTLED_SECONDS * rate)
    body, lead = wave[..., start : start + length - settled], wave[..., start - settled - fade : start]
    return np.concatenate(
        [body[..., :-fade], crossfade(body[..., -fade:], lead[..., :fade]), lead[..., fade:]], axis=-1
    )


def crossfade(leaving: Samples, entering: Samples) -> Samples:
    """Fade from one sound to another at a steady level, whether their phases agree or are unrelated."""
    rise = np.sin((np.arange(leaving.shape[-1]) + 0.5) / leaving.shape[-1] * np.pi / 2) ** 2
    likeness = np.sum(leaving * entering) / max(np.linalg.norm(leaving) * np.linalg.norm(entering), 1e-12)
    power = rise**2 + (1 - rise) ** 2 + 2 * max(likeness, 0) * rise * (1 - rise)
    peak = max(1.0, np.abs(leaving).max(), np.abs(entering).max())
    return ((rise * entering + (1 - rise) * leaving) / np.sqrt(power)).clip(-peak, peak).astype(entering.dtype)


def _predicted(past: Samples, count: int) -> Samples:
    """Return the likeliest next samples of each channel, by Burg's linear prediction, to fade out from."""
    order = min(_PREDICTION_ORDER, past.shape[-1] - 1)
    forward = backward = past.astype(np.float64)
    weights = np.ones(1)
    for _ in range(order):
        forward, backward = forward[:, 1:], backward[:, :-1]
        reflection = -2 * np.sum(forward * backward) / (np.sum(forward**2 + backward**2) + 1e-12)
        forward, backward = forward + reflection * backward, backward + reflection * forward
        weights = np.r_[weights, 0] + reflection * np.r_[0, weights[::-1]]
    samples = np.pad(past[:, past.shape[-1] - order :].astype(np.float64), [(0, 0), (0, count)])
    for place in range(count):
        samples[:, order + place] = -samples[:, place : order + place] @ weights[:0:-1]
    peak = np.abs(past).max()
    return samples[:, order:].clip(-peak, peak).astype(past.dtype)

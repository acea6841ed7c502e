"""Know a recording again after it is converted, padded or cut, by its Chromaprint.

A fingerprint is a run of 32-bit words, 16 to the second, each of which describes 1.4 s of sound.
"""

import base64
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from intempo.data_contracts.samples import Audio, Samples, resampled
from intempo.tasks.recordings.index import Places, places_sharing_a_key

Words = NDArray[np.uint32]

_WORD = np.dtype("<u4")
_CHROMAPRINT_RATE, _CHROMAPRINT_HOP = 11_025, 1_365
_RATE = 7_350  # leaves only what an 8 kHz copy has too
_SLOWED = 2  # at half speed, Chromaprint hears single notes, and so tells songs with the same chords apart
_UPSAMPLING = _CHROMAPRINT_RATE * _SLOWED // _RATE
_HOP = _CHROMAPRINT_HOP // _UPSAMPLING
_HOPS_IN_WORD = 22
_BLOCK_WORDS = 512
_SILENT_POWER = 1e-5  # of the loudest hop

_STRETCH = 128  # words that must agree; 10 s gives 140
_SLACK = 6  # words by which a codec may move the ends of a short file
_LAG = 8  # words: half a second
_MOST_ERRORS = 0.35  # bits that differ between two copies, for each that changes within the lag
_LEAST_MOVEMENT = 3  # bits that change within the lag; silence and drones have fewer
_GLANCES = (-24, -16, -8, 8, 16, 24)
_MOST_BITS_AT_A_GLANCE = 5
_OFFSETS_TRIED = 4


class Fingerprinter:
    """Takes the consecutive windows of one recording, and keeps only half a minute of their sound."""

    def __init__(self) -> None:
        self._rate = _RATE
        self._resampler = soxr.ResampleStream(_RATE, _RATE, 1)
        self._pending: Samples = np.zeros(0, np.float32)
        self._words: list[Words] = []
        self._powers: list[Samples] = []

    def add(self, audio: Audio) -> None:
        if audio.rate != self._rate:
            self._flush()
            self._rate, self._resampler = audio.rate, soxr.ResampleStream(audio.rate, _RATE, 1)
        self._pending = np.r_[self._pending, self._resampler.resample_chunk(audio.samples)]
        while len(self._pending) > (_BLOCK_WORDS + _HOPS_IN_WORD) * _HOP:
            self._take(_BLOCK_WORDS)

    def finish(self) -> bytes:
        """Return the fingerprint, without the silence at either end. It is empty for under 1.5 s of sound."""
        self._flush()
        self._pending = np.pad(self._pending, (0, (_HOPS_IN_WORD + 1) * _HOP))  # so that the last hops are measured
        self._take(len(self._pending) // _HOP - _HOPS_IN_WORD)
        powers = np.concatenate(self._powers)
        sounding = np.flatnonzero(powers > _SILENT_POWER * powers.max())
        if not len(sounding):
            return b""
        return np.concatenate(self._words)[sounding[0] : sounding[-1] + 1][:-_HOPS_IN_WORD].astype(_WORD).tobytes()

    def _flush(self) -> None:
        self._pending = np.r_[self._pending, self._resampler.resample_chunk(np.zeros(0, np.float32), last=True)]

    def _take(self, count: int) -> None:
        block = resampled(self._pending[: (count + _HOPS_IN_WORD) * _HOP], 1, _UPSAMPLING)
        block = block - block.mean()
        block *= 0.9 / max(np.abs(block).max(), 1e-12)  # Chromaprint takes 16-bit samples
        self._words.append(_unpacked(_chromaprinter()(block))[:count])
        self._powers.append(self._pending[: count * _HOP].reshape(count, _HOP).var(axis=1))
        self._pending = self._pending[count * _HOP :]


@cache
def _chromaprinter() -> Any:
    import essentia

    essentia.log.infoActive = essentia.log.warningActive = False
    from essentia.standard import Chromaprinter

    return Chromaprinter(sampleRate=_CHROMAPRINT_RATE)


def _unpacked(text: str) -> Words:
    """Undo Chromaprint's packing: for each word, the gaps between the bits that changed, and then a zero."""
    data = base64.urlsafe_b64decode(text + "==")
    count, bits = int.from_bytes(data[1:4]), np.unpackbits(np.frombuffer(data[4:], np.uint8), bitorder="little")
    gaps = bits[: len(bits) // 3 * 3].reshape(-1, 3) @ np.array([1, 2, 4])
    ends = np.flatnonzero(gaps == 0)[:count]
    gaps = gaps[: ends[-1] + 1]
    # A gap of 7 or more has its remainder in 5 bits, from the next whole byte on.
    remainders = bits[-(-3 * len(gaps) // 8) * 8 :][: 5 * np.count_nonzero(gaps == 7)]
    gaps[gaps == 7] += remainders.reshape(-1, 5) @ [1, 2, 4, 8, 16]
    totals = gaps.cumsum()
    changed = totals - np.maximum.accumulate(totals * (gaps == 0))
    return np.bitwise_xor.accumulate(1 << changed >> 1)[ends].astype(np.uint32)


def matching_pairs(fingerprints: Sequence[bytes], first_new: int = 0) -> Iterator[tuple[int, int]]:
    """Yield the indices of fingerprints of one recording, the earlier first. The later is `first_new` or above."""
    if not any(fingerprints[first_new:]):
        return
    words = np.frombuffer(b"".join(fingerprints), _WORD)
    starts = np.cumsum([0, *map(len, fingerprints)]) // _WORD.itemsize
    keys = words.copy()
    keys[1:][words[1:] == words[:-1]] = 0  # else a held sound would crowd the others out
    reach = int(np.diff(starts).max())
    shape = len(fingerprints), len(fingerprints), 2 * reach
    votes = []
    for places in places_sharing_a_key(keys, starts[first_new]):
        firsts, seconds, offsets = _votes(words, starts, *places)
        votes.append(np.ravel_multi_index((firsts, seconds, offsets + reach), shape))
    alignments, counts = np.unique(np.concatenate(votes), return_counts=True)
    alignments = alignments[np.argsort(-counts, kind="stable")]
    tries: Counter[tuple[int, int]] = Counter()
    for first, second, offset in np.transpose(np.unravel_index(alignments, shape)).tolist():
        pair = first, second
        tries[pair] += 1
        if tries[pair] <= _OFFSETS_TRIED and _agree(fingerprints[first], fingerprints[second], offset - reach):
            tries[pair] = _OFFSETS_TRIED
            yield pair


def _votes(words: Words, starts: Places, earlier: Places, later: Places) -> Places:
    """Return two fingerprints' indices and their offset, for each pair of places that is alike nearby too."""
    first, second = np.searchsorted(starts, [earlier, later], side="right") - 1
    before = np.minimum(earlier - starts[first], later - starts[second])
    after = np.minimum(starts[first + 1] - earlier, starts[second + 1] - later) - 1
    errors = np.zeros(len(earlier), np.uint8)
    for glance in _GLANCES:
        step = np.clip(glance, -before, after)
        errors += np.bitwise_count(words[earlier + step] ^ words[later + step])
    votes = np.stack([first, second, earlier - starts[first] - later + starts[second]])
    return votes[:, (first != second) & (errors <= _MOST_BITS_AT_A_GLANCE * len(_GLANCES))]


def _agree(one: bytes, other: bytes, offset: int) -> bool:
    """Say whether, over some stretch, the two differ far less from each other than from themselves a moment later."""
    first, second = np.frombuffer(one, _WORD), np.frombuffer(other, _WORD)
    shorter, longer = sorted([len(first), len(second)])
    first, second = first[max(offset, 0) :], second[max(-offset, 0) :]
    overlap = min(len(first), len(second))
    # An excerpt may run on into a fade that the whole counts as silence. Under 5 s, the lengths must agree too.
    if overlap < max(min(shorter, _STRETCH) * 3 // 4, min(longer, _STRETCH // 2) - _SLACK):
        return False
    both = np.stack([first[:overlap], second[:overlap]])
    moved = np.bitwise_count(both ^ np.roll(both, min(_LAG, overlap // 2), axis=1)).min(axis=0)
    stretch = np.ones(min(overlap, _STRETCH)) / min(overlap, _STRETCH)
    errors, movement = (np.convolve(bits, stretch, "valid") for bits in (np.bitwise_count(both[0] ^ both[1]), moved))
    return bool(((errors <= _MOST_ERRORS * movement) & (movement >= _LEAST_MOVEMENT)).any())

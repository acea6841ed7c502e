"""What is kept of a recording while it streams past: 8 MB an hour, from which every label is found."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_opening

from intempo.data_contracts.features import ChordSpan
from intempo.data_contracts.samples import Audio, Samples
from intempo.tasks.analysis import beatnet, chordino, pitches
from intempo.tasks.analysis.beatnet import FRAME_RATE
from intempo.tasks.analysis.passages import SILENCE, Passage, passages
from intempo.tasks.analysis.track import CELL_SECONDS

Compact = NDArray[np.float16]

SHORTEST_SECONDS = 1.0
CELL_FRAMES = round(CELL_SECONDS * FRAME_RATE)
_WINDOW_FRAMES = 10 * FRAME_RATE
_BANDS_IN_A_GROUP = 8
_LONGEST_REST_FRAMES = 61  # a beat at 50 BPM


class Evidence(NamedTuple):
    """All times and rows count from `origin`, the first sound."""

    origin: float
    seconds: float
    sounding: NDArray[np.bool_]  # by frame, as are the next two
    activations: Compact  # of a beat that is not a downbeat, and of a downbeat
    onsets: Compact  # by band
    chroma: Compact  # at PITCH_RATE, as is the next
    tonality: Compact
    chords: tuple[ChordSpan, ...]

    @property
    def windows(self) -> list[slice]:
        """Return the ten seconds of frames around each cell, moved inwards at the ends."""
        count = len(self.sounding)
        starts = np.arange(0, count, CELL_FRAMES) + (CELL_FRAMES - _WINDOW_FRAMES) // 2
        starts = starts.clip(0, max(count - _WINDOW_FRAMES, 0))
        return [slice(start, min(start + _WINDOW_FRAMES, count)) for start in starts.tolist()]

    def by_cell(self, rows: np.ndarray, rate: int) -> np.ndarray:
        """Average rows that come at `rate` a second over each cell."""
        starts = np.arange(0, len(self.sounding), CELL_FRAMES) * rate // FRAME_RATE
        return np.array([part.mean(axis=0, dtype=float) for part in np.split(rows, starts[1:])])


def gather_evidence(windows: Iterable[Audio]) -> Evidence:
    origin = end = 0.0
    rows: list[tuple[Samples, Compact, Compact, Compact, Compact]] = []
    chords: list[ChordSpan] = []
    for passage in passages(windows):
        origin, end = origin if rows else passage.start, passage.start + passage.seconds
        if not rows and passage.seconds < SHORTEST_SECONDS:  # too little to label, so it counts as a frame of silence
            passage = passage._replace(samples=np.zeros(1, np.float32), levels=np.zeros(1, np.float32))
        rows.append((passage.levels, *_rhythm_rows(passage), *_pitch_rows(passage)))
        for span in _chords(passage, round(passage.start - origin)):
            goes_on = chords and (chords[-1].end, chords[-1].chord) == (span.start, span.chord)
            chords.append(chords.pop()._replace(end=span.end) if goes_on else span)
    levels, activations, onsets, chroma, tonality = map(np.concatenate, zip(*rows, strict=True))
    sounding = _sounding(levels)
    return Evidence(origin, end - origin, sounding, activations, onsets, chroma, tonality, _audible(chords, sounding))


def _rhythm_rows(passage: Passage) -> tuple[Compact, Compact]:
    spectrum = beatnet.log_spectrum(passage.samples)
    onsets = np.add.reduceat(beatnet.rises(spectrum), np.arange(0, spectrum.shape[1], _BANDS_IN_A_GROUP), axis=1)
    own = slice(passage.lead * FRAME_RATE, passage.lead * FRAME_RATE + len(passage.levels))
    return beatnet.activations(spectrum)[own].astype(np.float16), onsets[own].astype(np.float16)


def _pitch_rows(passage: Passage) -> tuple[Compact, Compact]:
    count = -(-len(passage.levels) * pitches.PITCH_RATE // FRAME_RATE)
    rows = pitches.magnitudes(passage.samples[passage.lead * beatnet.SAMPLE_RATE :])[:count]
    return pitches.chroma(rows).astype(np.float16), pitches.tonality(rows).astype(np.float16)


def _chords(passage: Passage, start: int) -> list[ChordSpan]:
    if not passage.levels.any():
        return []
    shift, end = start - passage.lead, start + passage.seconds
    spans = (
        ChordSpan(max(span.start + shift, start), min(span.end + shift, end), span.chord)
        for span in chordino.extract_chords(passage.samples)
    )
    return [span for span in spans if span.start < span.end]


def _sounding(levels: Samples) -> NDArray[np.bool_]:
    """Mark the frames that are not silence. A rest between two notes is not silence, unless it is long."""
    quiet = levels <= SILENCE * np.percentile(levels[levels > 0], 95) if levels.any() else levels == 0
    padded = np.pad(quiet, _LONGEST_REST_FRAMES, constant_values=True)
    return ~binary_opening(padded, np.ones(_LONGEST_REST_FRAMES))[_LONGEST_REST_FRAMES:-_LONGEST_REST_FRAMES]


def _audible(chords: list[ChordSpan], sounding: NDArray[np.bool_]) -> tuple[ChordSpan, ...]:
    """Cut the silences out of the chords."""
    sounds = np.flatnonzero(np.diff(sounding, prepend=False, append=False)).reshape(-1, 2) / FRAME_RATE
    return tuple(
        ChordSpan(max(span.start, start), min(span.end, end), span.chord)
        for span in chords
        for start, end in sounds[(sounds[:, 0] < span.end) & (sounds[:, 1] > span.start)].tolist()
    )

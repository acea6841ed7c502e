"""Judge a piece's tempo, key and instruments from its notes, whatever its header says."""

import numpy as np

from intempo.data_contracts.features import Features
from intempo.data_contracts.midi.instruments import DRUMS
from intempo.data_contracts.midi.score import Score

_RATE = 200
_HEARD_SECONDS = 60
_TEMPI = np.geomspace(50, 220, 600)
_USUAL_TEMPO, _OCTAVES_OF_DOUBT = 115, 1.0
_LEAST_NOTES, _LEAST_SHARE_OF_TIME = 8, 0.5
_STRETCH_SECONDS = 4


def heard_features(score: Score) -> Features:
    return Features(bpm=heard_tempo(score), key=score.key)


def heard_tempo(score: Score) -> float | None:
    """Return the BPM whose beats fall on the most accents, favouring moderate ones, or None for too few notes."""
    starts, ends = score.seconds(score.notes["start"]), score.seconds(score.notes["end"])
    early = starts < starts.min(initial=np.inf) + _HEARD_SECONDS
    if len(np.unique(starts[early])) < _LEAST_NOTES:
        return None
    notes, places = score.notes[early], np.round((starts[early] - starts[0]) * _RATE).astype(int)
    lengths = np.where(notes["instrument"] == DRUMS, 0.25, np.minimum(ends - starts, 1)[early])
    accents = np.convolve(np.bincount(places, np.sqrt(lengths), 12 * _RATE), np.hanning(13), "same")
    similarity = np.fft.irfft(np.abs(np.fft.rfft(accents, 2 * len(accents))) ** 2)[: len(accents)]
    periods = 60 * _RATE / _TEMPI

    def at(*multiples: float) -> np.ndarray:
        return np.mean([np.interp(periods * each, np.arange(len(similarity)), similarity) for each in multiples], 0)

    # A beat recurs, and is stronger than what lies halfway to the next.
    strength = at(1, 2, 3, 4) + 0.25 * np.maximum(at(0.5, 1.5), at(1 / 3, 2 / 3))
    leaning = np.exp(-0.5 * (np.log2(_TEMPI / _USUAL_TEMPO) / _OCTAVES_OF_DOUBT) ** 2)
    return round(float(_TEMPI[(strength * leaning).argmax()]), 1)


def is_playing(score: Score, instrument: int) -> bool:
    """Return whether an instrument has at least eight notes, spread over half of the four-second stretches."""
    starts = score.seconds(score.notes["start"][score.notes["instrument"] == instrument])
    stretches = len(np.unique(starts // _STRETCH_SECONDS))
    return len(starts) >= _LEAST_NOTES and stretches >= _LEAST_SHARE_OF_TIME * score.duration / _STRETCH_SECONDS

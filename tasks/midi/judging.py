"""Judge a piece's tempo, key and instruments from its notes, whatever its header says."""

import numpy as np

from intempo.data_contracts.features import Features
from intempo.data_contracts.midi.score import Score
from intempo.tasks.scores.accents import heard_tempo

_LEAST_NOTES, _LEAST_SHARE_OF_TIME = 8, 0.5
_STRETCH_SECONDS = 4


def heard_features(score: Score) -> Features:
    return Features(bpm=heard_tempo(score), key=score.key)


def is_playing(score: Score, instrument: int) -> bool:
    """Return whether an instrument has at least eight notes, spread over half of the four-second stretches."""
    starts = score.seconds(score.notes["start"][score.notes["instrument"] == instrument])
    stretches = len(np.unique(starts // _STRETCH_SECONDS))
    return len(starts) >= _LEAST_NOTES and stretches >= _LEAST_SHARE_OF_TIME * score.duration / _STRETCH_SECONDS

"""How musicnn hears a clip when it judges sound."""

from typing import NamedTuple

import numpy as np
from scipy import special

from intempo.data_contracts.samples import Samples
from intempo.tasks.audio_models import musicnn

JUDGE = "musicnn"
_PATCHES = 3


class Impression(NamedTuple):
    embeddings: Samples  # patches by 200
    logits: Samples  # patches by MSD's 50 tags


def impression(samples: Samples) -> Impression:
    """Hear three 3 s patches from across a 16 kHz clip, at one level, so that neither length nor loudness counts."""
    patches = musicnn.mel_patches(musicnn.at_standard_level(samples))
    chosen = (2 * np.arange(_PATCHES) + 1) * len(patches) // (2 * _PATCHES)
    probabilities, embeddings = musicnn.predict(patches[chosen], "MSD")
    return Impression(embeddings, special.logit(probabilities.clip(1e-30, 1 - 1e-7)))

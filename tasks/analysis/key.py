"""The paper's key, from Essentia's KeyExtractor with its default settings."""

import numpy as np

from intempo.data_contracts.keys import Key
from intempo.data_contracts.samples import Samples

SAMPLE_RATE = 44_100


def extract_key(samples: Samples) -> tuple[Key | None, float | None]:
    """Return the key, and how well the clip correlates with that key's profile."""
    import essentia

    essentia.log.infoActive = essentia.log.warningActive = False
    from essentia.standard import KeyExtractor  # takes half a second, which only the paper's recipe should pay

    tonic, mode, strength = KeyExtractor(sampleRate=SAMPLE_RATE)(np.ascontiguousarray(samples, np.float32))
    if not strength > 0:  # no pitched sound at all
        return None, None
    return Key.parse(f"{tonic} {mode}"), round(strength, 4)

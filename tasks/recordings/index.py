"""Find the places that share a key, with work that grows with their count and not its square."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint32]
Places = NDArray[np.int64]

_PARTS = 17  # sorted one at a time, to save memory; a prime, so that they are of like size
_PARTNERS = 4


def places_sharing_a_key(keys: Keys, first_new: int) -> Iterator[tuple[Places, Places]]:
    """Yield arrays of earlier and later places with equal keys. Later ones are `first_new` or above; 0 is no key.

    Each place is paired with the first few that have its key and the few just before it.
    """
    parts = np.empty(len(keys), np.uint8)
    np.remainder(keys, _PARTS, out=parts, casting="unsafe")
    for part in range(_PARTS):
        places = np.flatnonzero(parts == part)
        places = places[keys[places] != 0]
        places = places[np.argsort(keys[places], kind="stable")]
        ranks = np.arange(len(places))
        firsts = np.maximum.accumulate(ranks * (np.diff(keys[places], prepend=0) != 0))
        new = ranks[places >= first_new]
        for step in range(2 * _PARTNERS):
            new = new[new - firsts[new] > step]
            partners = firsts[new] + step if step < _PARTNERS else new - 1 - (step - _PARTNERS)
            yield places[partners], places[new]

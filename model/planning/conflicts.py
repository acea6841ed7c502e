"""Find chords that are not in the key that is asked for."""

from collections.abc import Sequence

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.keys import Key
from intempo.model.planning.defaults import fit_to_key, is_tonic, key_of
from intempo.model.planning.harmony import semitones_between

_CLEARLY_BETTER = 0.2  # as a share of the chords' notes
_MOST_NAMED = 8


def key_conflict(chords: Sequence[Chord], key: Key, mode: str | None) -> str | None:
    """Return words that name the conflict, if the chords lack the key's tonic and clearly fit another key better."""
    chords = list(dict.fromkeys(chords))
    if not chords or any(is_tonic(chord, key) for chord in chords):
        return None
    own = key_of(chords)
    if fit_to_key(chords, own) - fit_to_key(chords, key, mode) < _CLEARLY_BETTER:
        return None
    name = f"{key.tonic_name} {mode or key.mode}"
    moved = [chord.transposed(semitones_between(own, key), key) for chord in chords]
    return f"chords {_listed(chords)} are in {own}, but the key is {name}, where they would be {_listed(moved)}"


def _listed(chords: Sequence[Chord]) -> str:
    return " ".join(map(str, chords[:_MOST_NAMED])) + " …" * (len(chords) > _MOST_NAMED)

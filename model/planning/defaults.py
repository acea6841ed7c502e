"""Musical guesses for what nothing else decides."""

import re
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from statistics import fmean

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.keys import Key, Mode
from intempo.data_contracts.modes import key_in, mode_scale
from intempo.data_contracts.prompts.negation import affirmed
from intempo.data_contracts.signatures import Signature

# The first that fits wins, so words of pace come before genres.
_TEMPI = {
    "very slow": 58,
    "very fast": 172,
    "slow|slowly|unhurried": 72,
    "fast|brisk|rapid|frantic": 152,
    "medium|moderate|mid-?tempo": 102,
    "lively|upbeat|up-?tempo": 128,
    "ballad|lullaby|ambient|reggae": 76,
    "hip[ -]?hop|rap|lo-?fi|blues": 88,
    "house|techno|trance|disco|dance|edm|bossa": 124,
    "punk|metal|drum (?:and|&|n) bass": 168,
    "rock|jazz|swing|waltz": 136,
    "calm|relax\\w*|sad|gentle": 82,
    "energetic|happy": 126,
}
_USUAL_TEMPO = 108
_IN_THREE = "waltz|minuet|mazurka|lullaby"
_MINOR = "minor|sad|dark|melanchol\\w+|tense|dramatic|ominous|eerie|mournful|somb(?:er|re)|haunting|metal"
_USUAL_TONICS: dict[Mode, tuple[int, ...]] = {"major": (0, 2, 4, 5, 7, 9), "minor": (0, 2, 4, 7, 9, 11)}
# On C.
_PROGRESSIONS: dict[tuple[str, Mode], tuple[str, ...]] = {
    ("blues", "major"): ("C7 F7 C7 G7",),
    ("blues", "minor"): ("Cm7 Fm7 Cm7 G7",),
    ("jazz|bossa|swing", "major"): ("Cmaj7 Am7 Dm7 G7", "Cmaj7 Dm7 G7 Cmaj7"),
    ("jazz|bossa|swing", "minor"): ("Cm7 Dm7b5 G7 Cm7", "Cm7 Fm7 G7 Cm7"),
    ("", "major"): ("C G Am F", "C Am F G", "C F G C"),
    ("", "minor"): ("Cm Fm G Cm", "Cm Ab Bb Cm", "Cm Fm Ab G"),
}
# Each keeps returning to the tonic, from the chords that hold the mode's own note.
_MODAL_PROGRESSIONS = {
    "dorian": ("Cm7 F7 Cm7 F7", "Cm F Cm Bb", "Cm Dm F Cm"),
    "phrygian": ("Cm Db Cm Bbm", "Cm Db Eb Db"),
    "lydian": ("C D C D", "C D Bm C"),
    "mixolydian": ("C Bb F C", "C Gm Bb C"),
    "locrian": ("Cdim Db Cdim Gb", "Cm7b5 Bbm Cm7b5 Db"),
    "harmonic minor": ("Cm Fm G Cm", "Cm Ab G7 Cm"),
    "melodic minor": ("Cm F G Cm", "Cm6 Dm G7 Cm6"),
    "hungarian minor": ("Cm Ab7 G Cm", "Cm Bm Cm G"),
    "harmonic major": ("C Fm G C", "C Ddim G7 C"),
    "double harmonic": ("C Db Fm C", "C Em Db C"),
    "phrygian dominant": ("C Db Bbm C", "C Db C Bbm"),
    "lydian dominant": ("C7 D7 C7 D7", "C D Gm C7"),
}
_FASTEST_USUAL_TEMPO = 280


_affirmed = lru_cache(maxsize=8)(affirmed)


def _mentions(prompt: str, words: str) -> bool:
    return not words or re.search(rf"\b(?:{words})\b", _affirmed(prompt), re.IGNORECASE) is not None


def usual_tempo(prompt: str, signature: Signature | None = None) -> float:
    bpm = next((bpm for words, bpm in _TEMPI.items() if _mentions(prompt, words)), _USUAL_TEMPO)
    counts_eighths = signature and signature.unit >= 8 and not signature.is_compound and signature.beats > 3
    return min(2 * bpm, _FASTEST_USUAL_TEMPO) if counts_eighths else bpm


def usual_meter(prompt: str) -> int:
    return 3 if _mentions(prompt, _IN_THREE) else 4


def usual_key(prompt: str, rng: Random, mode: str | None = None) -> Key:
    is_minor = _mentions(prompt, _MINOR) and not _mentions(prompt, "major key")
    third = key_in(0, mode or ("minor" if is_minor else "major")).mode
    return Key(rng.choice(_USUAL_TONICS[third]), third)


def usual_chords(prompt: str, key: Key, rng: Random, mode: str | None = None, turn: int = 0) -> tuple[Chord, ...]:
    """Return a progression that suits the prompt. Each further `turn` gives the next, as far as there are others."""
    choices = _MODAL_PROGRESSIONS.get(mode or "") or next(
        each for (words, third), each in _PROGRESSIONS.items() if third == key.mode and _mentions(prompt, words)
    )
    labels = choices[(rng.randrange(len(choices)) + turn) % len(choices)].split()
    return tuple(Chord.parse(label).transposed(key.tonic, key) for label in labels)


def fit_to_key(chords: Sequence[Chord], key: Key, mode: str | None = None) -> float:
    """Return the share of the chords' notes that are in the mode, or in the key with its leading note."""
    scale = set(mode_scale(key, mode)) if mode else {*key.scale, (key.tonic + 11) % 12}
    return fmean(len(scale.intersection(chord.pitch_classes)) / len(chord.pitch_classes) for chord in chords)


def is_tonic(chord: Chord, key: Key) -> bool:
    return chord.root == key.tonic and key.scale[2] in chord.pitch_classes


def key_of(chords: Sequence[Chord], mode: str | None = None) -> Key:
    """Return the key that fits the chords best, preferring one whose tonic chord opens, closes or fills them."""

    def score(key: Key) -> float:
        at_home = [is_tonic(chord, key) for chord in chords]
        fit = fit_to_key(chords, key, own_mode(mode))
        return 8 * fit + 0.8 * at_home[0] + 0.5 * at_home[-1] + sum(at_home) / len(chords)

    return max((key_in(tonic, each) for tonic in range(12) for each in ([mode] if mode else _USUAL_TONICS)), key=score)


def own_mode(mode: str | None) -> str | None:
    """Return a mode, unless it is one that a key already says."""
    return None if mode in _USUAL_TONICS else mode

"""Musical guesses for what nothing else decides."""

import re
from collections.abc import Sequence
from random import Random

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.keys import Key, Mode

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


def _mentions(prompt: str, words: str) -> bool:
    return not words or re.search(rf"\b(?:{words})\b", prompt, re.IGNORECASE) is not None


def usual_tempo(prompt: str) -> float:
    return next((bpm for words, bpm in _TEMPI.items() if _mentions(prompt, words)), _USUAL_TEMPO)


def usual_meter(prompt: str) -> int:
    return 3 if _mentions(prompt, _IN_THREE) else 4


def usual_key(prompt: str, rng: Random) -> Key:
    mode: Mode = "minor" if _mentions(prompt, _MINOR) and not _mentions(prompt, "major key") else "major"
    return Key(rng.choice(_USUAL_TONICS[mode]), mode)


def usual_chords(prompt: str, key: Key, rng: Random) -> tuple[Chord, ...]:
    choices = next(
        each for (words, mode), each in _PROGRESSIONS.items() if mode == key.mode and _mentions(prompt, words)
    )
    return tuple(Chord.parse(label).transposed(key.tonic, key) for label in rng.choice(choices).split())


def fit_to_key(chords: Sequence[Chord], key: Key) -> float:
    """Return the share of the chords' notes that are in the key, counting a minor key's leading note."""
    scale = {*key.scale, (key.tonic + 11) % 12}
    return sum(len(scale.intersection(chord.pitch_classes)) / len(chord.pitch_classes) for chord in chords) / len(
        chords
    )


def key_of(chords: Sequence[Chord]) -> Key:
    """Return the key that fits the chords best, preferring one whose tonic chord opens, closes or fills them."""

    def score(key: Key) -> float:
        at_home = [chord.root == key.tonic and key.scale[2] in chord.pitch_classes for chord in chords]
        return 8 * fit_to_key(chords, key) + 0.8 * at_home[0] + 0.5 * at_home[-1] + sum(at_home) / len(chords)

    return max((Key(tonic, mode) for tonic in range(12) for mode in _USUAL_TONICS), key=score)

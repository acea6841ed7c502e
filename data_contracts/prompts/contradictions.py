"""Find where a caption disagrees with its row's labels."""

import re
from collections.abc import Iterator

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.features import Features
from intempo.data_contracts.prompts.harmony import find_harmony
from intempo.data_contracts.prompts.rhythm import find_bpm_numbers, find_meters, find_tempo_terms
from intempo.data_contracts.prompts.stated import read_controls
from intempo.data_contracts.tempo import TERM_BPM, tempo_bin

_TEMPO_TOLERANCE = 0.04
SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|\n")
MODE = re.compile(r"\b(major|minor)(?=[ -](?:or (?:major|minor) )?(?:keys?|mode|tonality)\b)", re.IGNORECASE)


def contradictions(caption: str, features: Features) -> list[str]:
    """Return a phrase for each claim that the labels deny, such as "says 90 BPM, but the tempo is 120".

    An unknown label denies nothing. A sentence that names several tempi, keys or metres is right if one of them is,
    and a caption may list only some of the chords.
    """
    found = [
        phrase
        for sentence in SENTENCE_BREAK.split(caption)
        for check in (_tempo, _meter, _key)
        for phrase in check(sentence, features)
    ]
    return list(dict.fromkeys([*found, *_chords(caption, features)]))


def _tempo(sentence: str, features: Features) -> Iterator[str]:
    if not (bpm := features.bpm):
        return
    slowest, fastest = bpm * (1 - _TEMPO_TOLERANCE), bpm * (1 + _TEMPO_TOLERANCE)
    numbers = [mention.value for mention in find_bpm_numbers(sentence)]
    if numbers and (max(numbers) < slowest or min(numbers) > fastest):
        yield f"says {numbers[-1]:g} BPM, but the tempo is {round(bpm)}"
    terms = [mention.value for mention in find_tempo_terms(sentence)]
    if terms and not any(tempo_bin(slowest) <= tempo_bin(TERM_BPM[term]) <= tempo_bin(fastest) for term in terms):
        yield f"says {terms[-1]}, but the tempo is {round(bpm)}"


def _meter(sentence: str, features: Features) -> Iterator[str]:
    meters = [mention.value for mention in find_meters(sentence)]
    if features.meter and meters and features.meter not in meters:
        yield f"says {meters[-1]} beats to the bar, but the metre is {features.meter}"


def _key(sentence: str, features: Features) -> Iterator[str]:
    if not (key := features.key):
        return
    keys = [mention.value for mention in find_harmony(sentence).keys]
    modes = [mode.lower() for mode in MODE.findall(sentence)]
    if keys and key not in keys:
        yield f"says {keys[-1]}, but the key is {key}"
    elif modes and key.mode not in modes and not any(each.mode != key.mode for each in keys):
        yield f"says a {modes[-1]} key, but the key is {key}"


def _chords(caption: str, features: Features) -> Iterator[str]:
    played = set(features.progression)
    listed = [mention.value for mentions in find_harmony(caption).progressions for mention in mentions]
    named = dict.fromkeys(listed or read_controls(caption).chords)  # the latter may be Roman numerals
    if played and (absent := [str(chord) for chord in named if not any(_stands_for(chord, each) for each in played)]):
        yield f"says {', '.join(absent)}, but the chords do not include {'it' if len(absent) == 1 else 'them'}"


def _stands_for(named: Chord, played: Chord) -> bool:
    """Return whether a name fits a chord, as C fits Cmaj7 and C/E."""
    return named.root == played.root and set(named.pitch_classes) <= set(played.pitch_classes)

"""Modes and scales. Each is a colour of a major or a minor key, which is all that a model is told."""

from intempo.data_contracts.keys import Key

_STEPS: dict[str, tuple[int, ...]] = {
    "major": (0, 2, 4, 5, 7, 9, 11),
    "minor": (0, 2, 3, 5, 7, 8, 10),
    "dorian": (0, 2, 3, 5, 7, 9, 10),
    "phrygian": (0, 1, 3, 5, 7, 8, 10),
    "lydian": (0, 2, 4, 6, 7, 9, 11),
    "mixolydian": (0, 2, 4, 5, 7, 9, 10),
    "locrian": (0, 1, 3, 5, 6, 8, 10),
    "harmonic minor": (0, 2, 3, 5, 7, 8, 11),
    "melodic minor": (0, 2, 3, 5, 7, 9, 11),
    "hungarian minor": (0, 2, 3, 6, 7, 8, 11),
    "harmonic major": (0, 2, 4, 5, 7, 8, 11),
    "double harmonic": (0, 1, 4, 5, 7, 8, 11),
    "phrygian dominant": (0, 1, 4, 5, 7, 8, 10),
    "lydian dominant": (0, 2, 4, 6, 7, 9, 10),
    "major pentatonic": (0, 2, 4, 7, 9),
    "minor pentatonic": (0, 3, 5, 7, 10),
    "blues scale": (0, 3, 5, 6, 7, 10),
}
MODES = tuple(_STEPS)
_OTHER_NAMES = {
    **{"ionian": "major", "aeolian": "minor", "natural minor": "minor", "jazz minor": "melodic minor"},
    **{"pentatonic": "major pentatonic", "pentatonic major": "major pentatonic", "hijaz": "phrygian dominant"},
    **{"pentatonic minor": "minor pentatonic", "minor blues scale": "blues scale", "minor harmonic": "harmonic minor"},
    **{
        "dorian minor": "dorian",
        "double harmonic major": "double harmonic",
        "double harmonic minor": "hungarian minor",
    },
}
_NAMES = sorted({*MODES, *_OTHER_NAMES} - {"major", "minor"}, key=lambda name: (-len(name), name))
MODE_PATTERN = rf"(?ai:{'|'.join(name.replace(' ', '[ -]') for name in _NAMES)})\b"  # all but plain major and minor


def parse_mode(written: str) -> str:
    name = written.casefold().replace("-", " ")
    return _OTHER_NAMES.get(name, name)


def key_in(tonic: int, mode: str) -> Key:
    """Return the major or minor key that has the mode's tonic and third."""
    return Key(tonic, "major" if 4 in _STEPS[mode] else "minor")


def mode_scale(key: Key, mode: str | None) -> tuple[int, ...]:
    """Return the seven pitch classes that chords are built from. A scale of fewer notes has its key's."""
    scale = melody_scale(key, mode)
    return scale if len(scale) == len(key.scale) else key.scale


def melody_scale(key: Key, mode: str | None) -> tuple[int, ...]:
    """Return the mode's own pitch classes, from the tonic up."""
    return tuple((key.tonic + step) % 12 for step in _STEPS[mode or key.mode])

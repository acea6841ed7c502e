"""Control sentences. The templates are those of Table 5 in the Mustango paper (Melechovsky et al. 2024)."""

from dataclasses import replace
from random import Random
from typing import Any

from intempo.data_contracts.augmentation import Ramp
from intempo.data_contracts.features import Features
from intempo.data_contracts.prompts.stated import Stated
from intempo.data_contracts.tempo import tempo_term

BPM_TEMPLATES = (
    "The bpm is {bpm}.",
    "The tempo of this song is {bpm} beats per minute.",
    "This song goes at {bpm} beats per minute.",
)
TERM_TEMPLATES = (
    "This song is in {term}.",
    "The tempo of this song is {term}.",
    "This song is played in {term}.",
    "The song is played at the pace of {term}.",
)
METER_TEMPLATES = ("The time signature is {meter}/4.", "The beat is {meter}.", "The beat counts to {meter}.")
CHORD_TEMPLATES = ("The chord sequence is {chords}.", "The chord progression in this song is {chords}.")
KEY_TEMPLATES = ("The key is {key}.", "The key of this song is {key}.", "This song is in the key of {key}.")
OPENING_RAMP_TEMPLATES = (
    "There is a {ramp} from start until {seconds} seconds.",
    "The song starts with a {ramp}.",
    "{Change} the volume progressively!",
)
LATE_RAMP_TEMPLATES = (
    "There is a {ramp} from {seconds} seconds on.",
    "At seconds {seconds}, the song starts to gradually {change} in volume.",
    "Midway through the song, a {ramp} starts.",
)

FEATURE_TOPICS = ("chords", "meter", "tempo", "key")


def controls_of(features: Features, ramp: Ramp | None, rng: Random) -> Stated:
    """Return the controls to state. Tempo is a number or an Italian term, in proportion to their templates."""
    controls = Stated(meter=features.meter, key=features.key, chords=features.progression, ramp=ramp)
    if features.bpm is None:
        return controls
    if rng.choice(BPM_TEMPLATES + TERM_TEMPLATES) in BPM_TEMPLATES:
        return replace(controls, bpm=round(features.bpm))
    return replace(controls, tempo_term=tempo_term(features.bpm))


def blanks(controls: Stated) -> dict[str, Any]:
    """Return the values that fill the templates."""
    rising = bool(controls.ramp and controls.ramp.rising)
    change = "increase" if rising else "decrease"
    return {
        "bpm": controls.bpm and f"{controls.bpm:g}",
        "term": controls.tempo_term,
        "meter": controls.meter,
        "key": controls.key,
        "chords": ", ".join(map(str, controls.chords)),
        "ramp": "crescendo" if rising else "decrescendo",
        "change": change,
        "Change": change.capitalize(),
        "seconds": controls.ramp and (controls.ramp.end or controls.ramp.start),
    }


def forms(controls: Stated) -> dict[str, str]:
    """Return, for each topic that has a value, the kind of sentence that states it."""
    candidates = {
        "chords": controls.chords and "chords",
        "meter": controls.meter and "meter",
        "tempo": (controls.bpm and "bpm") or (controls.tempo_term and "term"),
        "key": controls.key and "key",
        "volume": controls.ramp and ("opening ramp" if controls.ramp.end else "late ramp"),
    }
    return {topic: form for topic, form in candidates.items() if isinstance(form, str)}


_TEMPLATES = {
    "chords": CHORD_TEMPLATES,
    "meter": METER_TEMPLATES,
    "bpm": BPM_TEMPLATES,
    "term": TERM_TEMPLATES,
    "key": KEY_TEMPLATES,
    "opening ramp": OPENING_RAMP_TEMPLATES,
    "late ramp": LATE_RAMP_TEMPLATES,
}


def control_sentences(controls: Stated, rng: Random) -> dict[str, str]:
    values = blanks(controls)
    return {topic: rng.choice(_TEMPLATES[form]).format(**values) for topic, form in forms(controls).items()}


def draw_topics(available: list[str], weights: tuple[float, ...], rng: Random) -> list[str]:
    """Draw 0 to 4 topics to state. Volume is always kept, as nothing else tells that variant from its source."""
    features = [topic for topic in available if topic in FEATURE_TOPICS]
    count = rng.choices(range(len(weights)), weights)[0]
    chosen = rng.sample(features, min(count, len(features)))
    return [topic for topic in available if topic in chosen or topic not in FEATURE_TOPICS]


def full_stop(text: str) -> str:
    return text if text.rstrip("\"'”)").endswith((".", "!", "?")) else f"{text.rstrip(',;:')}."


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))

"""Rewording with no language model: other words, another order, and the controls folded into prose."""

import re
from random import Random

from intempo.data_contracts.prompts.sentences import blanks, forms, full_stop
from intempo.data_contracts.prompts.stated import Stated, apply_edits

_START = r"(?:^|(?<=[.!?]) +)"
_VERB = r"(?= (?:is|has|may|can|could|would|might|contains|features|consists|sounds|starts|feels)\b)"
_SUBJECT = rf"{_START}(?:It|This|Th(?:e|is) (?:low quality )?(?:song|music|piece|track|recording|audio|clip|excerpt))"
_MUSICAL_PART = r"(?:melody|groove|rhythm|beat|chords|bassline|harmony|accompaniment)"

# In each pattern, the one group gives way to a synonym, and the rest is the context in which that is safe. A synonym
# keeps the phrase's part of speech, number and preposition, as later words may lean on any of them.
_SYNONYMS = {
    rf"{_START}Th(?:e|is) (song){_VERB}": ("track", "piece", "tune"),
    rf"{_START}This (music){_VERB}": ("piece", "track"),
    rf"{_START}This (piece){_VERB}": ("track", "tune"),
    rf"{_START}This (audio){_VERB}": ("clip", "recording"),
    rf"{_START}This (clip){_VERB}": ("excerpt", "recording"),
    rf"{_START}The (recording) is (?:noisy|mono|in mono)\b": ("audio", "clip"),
    rf"{_START}The (mood) is\b": ("atmosphere", "feeling"),
    rf"{_START}The (atmosphere) is\b": ("mood", "feeling"),
    rf"{_START}The (tempo) is (?:slow|medium|fast)\b": ("pace",),
    rf"{_SUBJECT} (features) an? ": ("has", "presents", "showcases"),
    rf"{_SUBJECT} (contains) ": ("includes", "features"),
    rf"{_SUBJECT} (may|can|could) (?:also )?be (?:playing|played|used)\b": ("could", "might"),
    rf"(?:{_SUBJECT}|\bthat|\band it) (consists) of ": ("is made up", "is composed"),
    r"\b(?:is|are) (accompanied) by ": ("backed", "supported", "joined"),
    rf"\b{_MUSICAL_PART},? (along) with ": ("together",),
    rf"{_SUBJECT} (sounds like something) you would hear\b": ("is the kind of thing", "is the sort of thing"),
    rf"{_START}(There (?:is|are)) no (?:other )?(?:voices?|vocals?|percussion|instruments)(?: in this \w+)?\.": (
        "You hear",
        "One hears",
    ),
    r"\bthe (main) melody\b": ("lead", "principal"),
    r"\b(?:fe)?male (vocalist) (?:sings|singing)\b": ("singer",),
    r"\b(?:fe)?male (singer) (?:sings|singing)\b": ("vocalist",),
}
_RULES = [(re.compile(pattern), synonyms) for pattern, synonyms in _SYNONYMS.items()]
_QUOTATION = re.compile(r"\"[^\"]*\"|“[^”]*”|(?<!\w)['‘].*?['’](?!\w)")

# Each completes "It ...".
_PREDICATES = {
    "bpm": ("moves at {bpm} BPM", "runs at {bpm} beats per minute", "keeps a tempo of {bpm} bpm"),
    "term": ("is marked {term}", "moves at a pace of {term}", "keeps a tempo of {term}"),
    "meter": ("is in {meter}/4 time", "has {meter} beats to the bar", "keeps a {meter}/4 metre"),
    "key": ("is in {key}", "is set in the key of {key}", "is written in {key}"),
    "chords": ("follows the chords {chords}", "uses the progression {chords}", "is built on the chords {chords}"),
    "one chord": ("stays on the chord {chords}", "is built on the chord {chords}"),
    "opening ramp": ("opens with a {ramp} until {seconds} seconds", "has a {ramp} for the first {seconds} seconds"),
    "late ramp": ("has a {ramp} from {seconds} seconds on", "begins a {ramp} at {seconds} seconds"),
}
_SUBJECTS = ("The music", "This piece", "The track", "The tune")
_CONTROLS_FIRST = 0.25


def swap_synonyms(text: str, rng: Random) -> str:
    """Return the text with synonyms wherever a rule is safe. Quoted lyrics and titles stay as they are."""
    quotations = [range(*match.span()) for match in _QUOTATION.finditer(text)]
    edits = [
        (*match.span(1), rng.choice(synonyms))
        for pattern, synonyms in _RULES
        for match in pattern.finditer(text)
        if not any(match.start(1) in quotation for quotation in quotations)
    ]
    return apply_edits(text, edits)


def reword(description: str, controls: Stated, topics: list[str], rng: Random) -> str:
    reworded = full_stop(swap_synonyms(description, rng))
    values, form = blanks(controls), forms(controls)
    if len(controls.chords) == 1:
        form["chords"] = "one chord"
    predicates = [rng.choice(_PREDICATES[form[topic]]).format(**values) for topic in topics]
    rng.shuffle(predicates)
    sentences: list[str] = []
    while predicates:
        count = rng.choice((1, 2, 2))
        subject = "It" if sentences else rng.choice(_SUBJECTS)
        sentences.append(f"{subject} {' and '.join(predicates[:count])}.")
        del predicates[:count]
    return " ".join([*sentences, reworded] if rng.random() < _CONTROLS_FIRST else [reworded, *sentences])

"""Make a prompt agree with the controls that override it, for a model that reads them in the text too."""

import re
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.modes import MODE_PATTERN, parse_mode
from intempo.data_contracts.prompts.harmony import find_harmony
from intempo.data_contracts.prompts.negation import is_negated
from intempo.data_contracts.prompts.rhythm import find_bpms, find_meters, find_tempo_terms
from intempo.data_contracts.prompts.sentences import control_sentences, full_stop
from intempo.data_contracts.prompts.stated import Stated, apply_edits, read_controls
from intempo.data_contracts.prompts.strict.passage import read_passage
from intempo.data_contracts.prompts.strict.solfege import with_letter_keys
from intempo.data_contracts.tempo import tempo_term
from intempo.model.planning.defaults import own_mode

_NAMES_A_TONIC = re.compile(r"\d+[ABab]|[A-Ga-g][#b♯♭]?(?:m|[ -](?i:m[ai]|flat|sharp|\w+ian|harm|melod).*)?")


def agreeing_text(prompt: str, wanted: Stated, mode: str | None = None) -> str:
    """Rewrite the prompt to state the wanted controls, adding a sentence for any that it does not mention."""
    if wanted == Stated():
        return prompt
    prompt = with_letter_keys(prompt)
    harmony = find_harmony(prompt)
    key_name = f"{wanted.key.tonic_name} {mode}" if wanted.key and mode else str(wanted.key)
    edits: list[tuple[int, int, str]] = []
    if wanted.bpm:
        edits += [(start, end, f"{wanted.bpm:g}") for start, end, _ in find_bpms(prompt)]
        edits += [(start, end, tempo_term(wanted.bpm)) for start, end, _ in find_tempo_terms(prompt)]
    if wanted.key:
        edits += [
            (start, end, key_name)
            for start, end, key in harmony.keys
            if (key, _written_mode(prompt[start:end])) != (wanted.key, mode)
        ]
    if wanted.meter:
        mentions = [mention for mention in find_meters(prompt) if mention.value != wanted.meter]
        edits += [(start, end, f"{wanted.meter}/4") for start, end, _ in mentions]
    if wanted.chords:
        edits += [(each[0].start, each[-1].end, ", ".join(map(str, wanted.chords))) for each in harmony.progressions]
    text = apply_edits(prompt, edits)
    text = apply_edits(text, _shorthand_edits(text, wanted, key_name))
    said = read_controls(text)
    unsaid = replace(wanted, **{name: value for name, value in vars(Stated()).items() if getattr(said, name)})
    sentences = control_sentences(unsaid, Random(0))
    if "key" in sentences:
        sentences["key"] = sentences["key"].replace(str(wanted.key), key_name)
    return " ".join([full_stop(text), *sentences.values()]).lstrip(". ") if sentences else text


def _written_mode(key: str) -> str | None:
    named = re.search(MODE_PATTERN, key)
    return own_mode(parse_mode(named[0])) if named else None


def _shorthand_edits(text: str, wanted: Stated, key_name: str) -> Iterator[tuple[int, int, str]]:
    """Yield edits for the controls that only the strict reading knows, such as "at 72", "8A" or "am f c g"."""
    try:
        passage = read_passage(text)
    except InputError:  # a whole song, whose sections differ
        return
    said, signature, spans = read_controls(text), passage.signature, passage.spans
    if wanted.bpm and passage.tempo.bpm != wanted.bpm and not said.bpm:
        yield from ((start, end, f"{wanted.bpm:g} BPM") for start, end in spans["tempo"][:1])
    if wanted.meter and signature and signature.beats != wanted.meter:
        stated = [span for span in spans["metre"] if not is_negated(text, span[0])]
        yield from ((start, end, "in " * text.startswith("in ", start) + f"{wanted.meter}/4") for start, end in stated)
    if wanted.key and passage.tonality.key != wanted.key and not said.key:
        yield from ((*span, key_name) for span in spans["key"] if _NAMES_A_TONIC.fullmatch(text, *span))
    if wanted.chords and passage.chords != wanted.chords and not said.chords:
        yield from ((start, end, ", ".join(map(str, wanted.chords))) for start, end in spans["chords"])

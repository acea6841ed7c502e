"""Make a prompt agree with the controls that override it, for a model that reads them in the text too."""

from dataclasses import replace
from random import Random

from intempo.data_contracts.prompts.harmony import find_harmony
from intempo.data_contracts.prompts.rhythm import find_bpms, find_meters, find_tempo_terms
from intempo.data_contracts.prompts.sentences import control_sentences, full_stop
from intempo.data_contracts.prompts.stated import Stated, apply_edits, read_controls
from intempo.data_contracts.tempo import tempo_term


def agreeing_text(prompt: str, wanted: Stated) -> str:
    """Rewrite the prompt to state the wanted controls, adding a sentence for any that it does not mention."""
    harmony = find_harmony(prompt)
    edits: list[tuple[int, int, str]] = []
    if wanted.bpm:
        edits += [(start, end, f"{wanted.bpm:g}") for start, end, _ in find_bpms(prompt)]
        edits += [(start, end, tempo_term(wanted.bpm)) for start, end, _ in find_tempo_terms(prompt)]
    if wanted.key:
        edits += [(start, end, str(wanted.key)) for start, end, _ in harmony.keys]
    if wanted.meter:
        mentions = [mention for mention in find_meters(prompt) if mention.value != wanted.meter]
        edits += [(start, end, f"{wanted.meter}/4") for start, end, _ in mentions]
    if wanted.chords:
        edits += [(each[0].start, each[-1].end, ", ".join(map(str, wanted.chords))) for each in harmony.progressions]
    text = apply_edits(prompt, edits)
    said = read_controls(text)
    unsaid = replace(wanted, **{name: value for name, value in vars(Stated()).items() if getattr(said, name)})
    sentences = control_sentences(unsaid, Random(0)).values()
    return " ".join([full_stop(text), *sentences]).lstrip(". ") if sentences else text

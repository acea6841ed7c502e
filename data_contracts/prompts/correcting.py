"""Make a caption agree with its row's labels."""

from intempo.data_contracts.features import Features
from intempo.data_contracts.prompts.contradictions import MODE, SENTENCE_BREAK, contradictions
from intempo.data_contracts.prompts.harmony import find_harmony
from intempo.data_contracts.prompts.rhythm import find_bpms, find_meters, find_tempo_terms
from intempo.data_contracts.prompts.stated import apply_edits
from intempo.data_contracts.tempo import tempo_term


def corrected(caption: str, features: Features) -> str:
    """Put the row's own value in place of each that contradicts it, or else leave that sentence out."""
    if not contradictions(caption, features):
        return caption
    kept: list[str] = []
    for sentence in SENTENCE_BREAK.split(caption):
        if not contradictions(" ".join([*kept, mended := _mended(sentence, features)]), features):
            kept.append(mended)
    return " ".join(kept) or "A piece of music."


def _mended(sentence: str, features: Features) -> str:
    harmony, edits = find_harmony(sentence), []
    if (bpm := features.bpm) and contradictions(sentence, Features(bpm=bpm)):
        edits += [(start, end, str(round(bpm))) for start, end, _ in find_bpms(sentence)]
        edits += [(start, end, tempo_term(bpm)) for start, end, _ in find_tempo_terms(sentence)]
    if (key := features.key) and contradictions(sentence, Features(key=key)):
        edits += [(start, end, str(key)) for start, end, _ in harmony.keys]
        edits += [] if harmony.keys else [(*match.span(), key.mode) for match in MODE.finditer(sentence)]
    if contradictions(sentence, Features(meter=features.meter)):
        signatures = [each for each in find_meters(sentence) if "/" in sentence[each.start : each.end]]
        edits += [(start, end, f"{features.meter}/4") for start, end, _ in signatures]
    if contradictions(sentence, Features(chords=features.chords)):
        played = ", ".join(map(str, features.progression))
        edits += [(chords[0].start, chords[-1].end, played) for chords in harmony.progressions if len(chords) > 1]
    return apply_edits(sentence, edits)

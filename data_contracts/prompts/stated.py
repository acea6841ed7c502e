"""Read the controls that a text states, compare two texts, and reword a text for its audio's variants."""

from dataclasses import dataclass
from functools import lru_cache

from intempo.data_contracts.augmentation import Augmentation, Ramp
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.keys import Key
from intempo.data_contracts.prompts.dynamics import find_ramps
from intempo.data_contracts.prompts.harmony import find_harmony, rekeyed
from intempo.data_contracts.prompts.mention import apply_edits
from intempo.data_contracts.prompts.numerals import numeral_chords
from intempo.data_contracts.prompts.rhythm import find_bpm_numbers, find_bpms, find_meters, find_tempo_terms
from intempo.data_contracts.tempo import TERM_BPM, tempo_term


@dataclass(frozen=True)
class Stated:
    """The controls that a text states. Those that it leaves out are None or empty."""

    bpm: float | None = None
    tempo_term: str | None = None
    meter: int | None = None
    key: Key | None = None
    chords: tuple[Chord, ...] = ()
    ramp: Ramp | None = None

    @property
    def tempo(self) -> float | None:
        """The stated BPM, or else a typical one for the stated Italian term."""
        return TERM_BPM.get(self.tempo_term or "") if self.bpm is None else self.bpm


def read_controls(text: str) -> Stated:
    """Return the controls that a text states. Of several values the last wins, as control sentences come last.

    The exceptions are "A minor or C major", where the first wins, and chords, where the longest list wins.
    """
    harmony = find_harmony(text)
    keys = [key for key in harmony.keys if not text.endswith(" or ", 0, key.start)] or harmony.keys
    bpms, terms, meters, ramps = find_bpms(text), find_tempo_terms(text), find_meters(text), find_ramps(text)
    progression = max(reversed(harmony.progressions), key=len, default=[])
    key = keys[-1].value if keys else None
    return Stated(
        bpm=bpms[-1].value if bpms else None,
        tempo_term=terms[-1].value if terms else None,
        meter=meters[-1].value if meters else None,
        key=key,
        chords=tuple(mention.value for mention in progression) or (numeral_chords(text, key) if key else ()),
        ramp=ramps[-1] if ramps else None,
    )


def changed_controls(original: str, rewritten: str) -> list[str]:
    """Return the names of the controls that `rewritten` drops, alters or invents."""
    before, after = _claims(original), _claims(rewritten)
    return [name for name in before if before[name] != after[name]]


@lru_cache(maxsize=64)
def _claims(text: str) -> dict[str, object]:
    harmony = find_harmony(text)
    bpms = {mention.value for mention in find_bpm_numbers(text)}
    # A term that only names the bin of a stated number adds no claim.
    terms = {mention.value for mention in find_tempo_terms(text)} - {tempo_term(bpm) for bpm in bpms}
    progressions = [tuple(mention.value for mention in mentions) for mentions in harmony.progressions]
    longest = max(map(len, progressions), default=0)
    return {
        "tempo": (bpms, terms),
        "metre": {mention.value for mention in find_meters(text)},
        "key": {mention.value for mention in harmony.keys},
        "chords": (
            {chords for chords in progressions if len(chords) == longest},
            {chord for chords in progressions for chord in chords},
        ),
        "volume": {ramp.rising for ramp in find_ramps(text)},
    }


def restate(text: str, augmentation: Augmentation) -> str:
    """Rewrite each key, chord and tempo that `text` names so that it holds for the variant."""
    edits: list[tuple[int, int, str]] = []
    if semitones := augmentation.semitones:
        harmony = find_harmony(text)
        keys = [(start, end, key.transposed(semitones)) for start, end, key in harmony.keys]
        home = keys[0][2] if keys else None
        edits += [(start, end, rekeyed(text[start:end], key)) for start, end, key in keys]
        for mentions in harmony.progressions:
            edits += [(start, end, str(chord.transposed(semitones, home))) for start, end, chord in mentions]
    if (rate := augmentation.rate) != 1:
        edits += [(start, end, str(round(bpm * rate))) for start, end, bpm in find_bpm_numbers(text)]
        edits += [(start, end, tempo_term(TERM_BPM[term] * rate)) for start, end, term in find_tempo_terms(text)]
    return apply_edits(text, edits)

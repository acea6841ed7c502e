"""Apply a dataset's corrections to the sources of a build, and say what became of each."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from intempo.data_contracts.recordings import Edition
from intempo.data_contracts.sources import Rejection, Source
from intempo.tasks.inputs.corrections import CORRECTED, CORRECTIONS_NAME, LEFT_OUT, Correction, by_source
from intempo.tasks.recordings.audio_fingerprint import matching_pairs
from intempo.tasks.recordings.recognising import recognise

_WORDS = {"bpm": "tempo", "meter": "metre", "key": "key", "caption": "caption", "leave_out": "left out"}


class Corrected(NamedTuple):
    inputs: list[Source | Rejection]
    earlier: list[Edition]  # without the sources that are left out, so that those do not count as lost
    notes: list[str]


def correct_sources(
    corrections: list[Correction], sources: list[Source], earlier: list[Edition], takes_labels: bool
) -> Corrected:
    signatures = {source.id: source.signature for source in sources}
    found = by_source(corrections, signatures, _recordings(corrections, sources, earlier))
    used = set(found.values())
    notes = [
        f"The correction of {each.source_id} was not used: no source has that name and sound, or a later one has."
        for each in corrections
        if each not in used
    ]
    notes += [
        f"The correction of {each.source_id} went to {name}, which has its recording now."
        for name, each in found.items()
        if name != each.source_id
    ]
    if not takes_labels:
        notes += [
            f"The corrected labels of {name} were not used: the paper's recipe states only what it hears."
            for name, each in found.items()
            if each.labels
        ]
        found = {name: replace(each, bpm=None, meter=None, key=None) for name, each in found.items()}

    leaving = {(each.source_id, each.signature) for each in corrections if each.leave_out}
    leaving |= {(name, signatures[name]) for name, each in found.items() if each.leave_out}
    staying = []
    for edition in earlier:
        gone = [name for name in edition.sources if not leaving.isdisjoint([(name, edition.signature), (name, "")])]
        staying.append(replace(edition, sources=[name for name in edition.sources if name not in gone]))
        if gone and edition.split != "train":
            notes.append(f"{', '.join(gone)} has left the {edition.split} split, so earlier scores do not compare.")
    inputs = [_corrected(source, found[source.id]) if source.id in found else source for source in sources]
    return Corrected(inputs, staying, [*notes, _summary(found, len(corrections) - len(used))])


def _recordings(corrections: list[Correction], sources: list[Source], earlier: list[Edition]) -> dict[str, str]:
    """Return the recording of each signature. Fingerprints are compared only if a corrected file has changed."""
    known = {each.signature: replace(each) for each in earlier}
    if {each.signature for each in corrections} - {"", *(source.signature for source in sources)}:
        recognise(sources, known, matching_pairs)
    return {signature: each.recording for signature, each in known.items()}


def _corrected(source: Source, correction: Correction) -> Source | Rejection:
    if correction.leave_out:
        return source.rejected(LEFT_OUT, f"{CORRECTIONS_NAME} leaves it out")
    features = replace(source.labels.features, **correction.labels)
    labels = replace(source.labels, features=features, origins=dict.fromkeys(correction.labels, CORRECTED))
    return replace(source, caption=correction.caption or source.caption, replaced_caption=source.caption, labels=labels)


def _summary(found: dict[str, Correction], unused: int) -> str:
    changes = [["leave_out"] if each.leave_out else each.to_record() for each in found.values() if not each.is_empty]
    counts = Counter(name for names in changes for name in names)
    listed = ", ".join(f"{word} {counts[name]:,}" for name, word in _WORDS.items() if counts[name])
    return (
        f"{CORRECTIONS_NAME} corrected {len(changes):,} of the sources"
        + f" ({listed})" * bool(listed)
        + f"; {unused:,} of its lines matched none" * bool(unused)
        + "."
    )

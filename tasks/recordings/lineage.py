"""What a model and its ancestors were trained on, and which of a dataset's sources that rules out."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.recordings import Edition
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.sources import Split
from intempo.model.hub import model_folder
from intempo.model.layout import TRAINED_ON_NAME
from intempo.tasks.recordings.ledger import read_editions, write_editions
from intempo.tasks.recordings.recognising import FROM_SHARDS, Matcher
from intempo.tasks.recordings.splitter import families

_UNRECORDED = Edition("unrecorded", b"", "unrecorded", "train", [], [], 0)  # stands for an ancestor with no record
_VALIDATING_ONE_IN = 20
_MOST_VALIDATING = 200


def trained_on(model: str | Path) -> list[Edition]:
    """Return the editions that a model, in a folder or on the hub, and its ancestors were trained on."""
    return read_editions(model_folder(model, [TRAINED_ON_NAME]) / TRAINED_ON_NAME) or [_UNRECORDED]


def inherited_editions(start: str | None) -> list[Edition]:
    return trained_on(start) if start else []


def leave_out_trained_on(
    dataset: list[Edition], split: Split, models: Mapping[str, str | Path], matcher: Matcher
) -> tuple[set[str], list[str]]:
    """Return the sources of a split that any of the models was trained on, and notes that say so."""
    records = {name: trained_on(folder) for name, folder in models.items()}
    seen = trained_sources(dataset, split, [each for record in records.values() for each in record], matcher)
    if seen and seen >= {name for each in dataset if each.split == split for name in each.sources}:
        raise InputError(
            f"every {split} source is music that {' or '.join(models)} was trained on; use another dataset"
        )
    notes = [
        f"{name} or an ancestor does not record what it was trained on, so it may have heard some of these clips."
        for name, record in records.items()
        if _UNRECORDED in record
    ]
    if seen:
        notes.append(f"{len(seen):,} sources were left out for every system, as a model was trained on their music.")
    return seen, notes


def record_training(model: Path, inherited: list[Edition], dataset: list[Edition]) -> None:
    """Add a dataset's training recordings, and those of the starting model, to a model's record."""
    own = [each for each in dataset if each.split == "train" and each.sources]
    editions = [*(read_editions(model / TRAINED_ON_NAME) or ()), *inherited, *own]
    # A model may be shared where its dataset is not, so it keeps no names.
    unique = {_identity(each): replace(each, sources=[], captions=[], group="") for each in editions}
    named = [replace(each, signature=name, recording=name) for name, each in sorted(unique.items())]
    write_editions(model / TRAINED_ON_NAME, named)


def trained_sources(dataset: list[Edition], split: Split, trained: Sequence[Edition], matcher: Matcher) -> set[str]:
    """Return the sources of a split whose recordings are among those that were trained on."""
    asked = _by_family([each for each in dataset if each.split == split])
    signatures = {each.signature for each in trained}
    seen = {each.recording for each in asked if _identity(each) in signatures}
    for pair in matcher([each.fingerprint for each in (*trained, *asked)], len(trained)) if trained else ():
        if min(pair) < len(trained):
            seen.add(asked[max(pair) - len(trained)].recording)
    return {name for each in asked if each.recording in seen for name in each.sources}


def validating_sources(dataset: list[Edition], inherited: Sequence[Edition], matcher: Matcher) -> Collection[str]:
    """Return the sources that a run validates on: the validation split's, or else a twentieth of the recordings.

    Those that the starting model was trained on are passed over, while there are others.
    """
    for split in ("validation", "train"):
        recordings: dict[str, list[str]] = defaultdict(list)
        for edition in _by_family(dataset):
            if edition.split == split and edition.sources:
                recordings[edition.recording] += edition.sources
        if recordings:
            break
    seen = trained_sources(dataset, split, inherited, matcher)
    chosen = [names for names in recordings.values() if seen.isdisjoint(names)] or [*recordings.values()]
    if split == "train":
        if len(recordings) < 2:
            raise InputError("training needs at least two recordings, as one is held out for validation")
        count = min(max(1, len(recordings) // _VALIDATING_ONE_IN), _MOST_VALIDATING)
        chosen = sorted(chosen, key=lambda names: min(map(digest, names)))[:count]
    return {name for names in chosen for name in names}


def _by_family(editions: list[Edition]) -> list[Edition]:
    """Return the editions with one `recording` for all those that a group joins."""
    names = {name: min(family) for family in families((e.recording, e.group) for e in editions) for name in family}
    return [replace(each, recording=names[each.recording]) for each in editions]


def _identity(edition: Edition) -> str:
    """Return a name for an edition's content that means the same in every dataset."""
    is_named_by_id = edition.signature.startswith(FROM_SHARDS)
    return digest(edition.signature, edition.fingerprint.hex()) if is_named_by_id else edition.signature

"""A built dataset's corrections: whose each is, whether the rows have it yet, and saving a new one."""

import threading
from dataclasses import replace
from typing import Any, NamedTuple

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.recordings import RECORDINGS_NAME
from intempo.tasks.inputs.corrections import (
    CORRECTABLE,
    CORRECTED,
    CORRECTIONS_NAME,
    Correction,
    by_source,
    read_corrections,
    write_corrections,
)
from intempo.tasks.musicbench.row_index import RowIndex, records
from intempo.tasks.recordings.ledger import read_editions

_WRITING = threading.Lock()


class Standing(NamedTuple):
    correction: Correction
    row_id: str | None  # the first row of its source, if the dataset has that
    is_built: bool


class Curation:
    def __init__(self, row_index: RowIndex) -> None:
        self._row_index, self.dataset, manifest = row_index, row_index.dataset, row_index.manifest
        self.path = self.dataset / CORRECTIONS_NAME
        self.can_be_rebuilt = manifest.origin == "build"
        self.knows_inputs = bool(manifest.inputs)
        self.takes_labels = manifest.settings.get("recipe") != "paper"
        editions = read_editions(self.dataset / RECORDINGS_NAME) or []  # format 1 has none, so its ids must do
        self.signatures = dict.fromkeys(row_index.rows.source_id.unique(), "")
        self.signatures |= {name: each.signature for each in editions for name in each.sources}
        self._recordings = {each.signature: each.recording for each in editions}

    def corrections(self) -> list[Correction]:
        return read_corrections(self.dataset)

    def by_source(self, corrections: list[Correction]) -> dict[str, Correction]:
        # A build still sees the sources that are left out, so their corrections pass to no other.
        left_out = {each.source_id: each.signature for each in corrections if each.leave_out}
        found = by_source(corrections, left_out | self.signatures, self._recordings)
        return {name: each for name, each in found.items() if name in self.signatures}

    def standings(self, corrections: list[Correction]) -> list[Standing]:
        """Return whether the dataset's rows have each correction yet, the newest first."""
        sources = {each: name for name, each in self.by_source(corrections).items()}
        rows = self._row_index.rows
        first_rows = records(rows[rows.source_id.isin([*sources.values()])].drop_duplicates("source_id"))
        first = {row["source_id"]: row for row in first_rows}
        return [_standing(each, first.get(sources.get(each))) for each in reversed(corrections)]

    def save(self, correction: Correction) -> None:
        """Put a correction in place of any other for its source. An empty one only removes."""
        name = correction.source_id
        if not self.can_be_rebuilt:
            raise InputError(f"{self.dataset} was imported, so no build would read a correction")
        if self.signatures.get(name) != correction.signature:
            raise InputError(f"the dataset has been rebuilt, and {name} is not the same track; reload the page")
        if correction.labels and not self.takes_labels:
            raise InputError("the paper's recipe states only the labels that it hears, so they cannot be corrected")
        recording = self._recordings.get(correction.signature)
        alike = (each for each in self.signatures.items() if recording and self._recordings.get(each[1]) == recording)
        with _WRITING:
            kept = self.corrections()
            while earlier := self.by_source(kept).get(name):
                kept.remove(earlier)
            others = tuple(each for each in alike if each[0] != name)
            write_corrections(self.dataset, [*kept, replace(correction, others=others)])

    def withdraw(self, source_id: str, signature: str) -> None:
        with _WRITING:
            kept = [each for each in self.corrections() if (each.source_id, each.signature) != (source_id, signature)]
            write_corrections(self.dataset, kept)


def is_built(correction: Correction, row: dict[str, Any]) -> bool:
    """Return whether a row of the index, which is not a variant, was built with this correction."""
    built = {label: row[label] for label in CORRECTABLE if row[f"label_sources.{label}"] == CORRECTED}
    wanted = {label: value for label, value in correction.to_record().items() if label in CORRECTABLE}
    return built == wanted and correction.caption in ("", row["original_caption"]) and not correction.leave_out


def _standing(correction: Correction, row: dict[str, Any] | None) -> Standing:
    return Standing(correction, row["id"] if row else None, is_built(correction, row) if row else correction.leave_out)

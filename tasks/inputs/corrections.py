"""A dataset's corrections file, which the studio writes and every later build reads."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.keys import Key
from intempo.data_contracts.sources import MAX_CAPTION_CHARACTERS
from intempo.tasks.inputs.captions_table import plain_text
from intempo.tasks.inputs.label_values import READERS
from intempo.tasks.inputs.table import read_records
from intempo.tasks.storage.files import write_atomically

CORRECTIONS_NAME = "corrections.jsonl"
CORRECTED = "correction"  # as a label's origin
LEFT_OUT = "left_out"  # as a rejection's reason
CORRECTABLE = ("bpm", "meter", "key")


@dataclass(frozen=True)
class Correction:
    """What a curator says of one source, in place of what its table, its tags or its sound say."""

    source_id: str
    bpm: float | None = None
    meter: int | None = None
    key: Key | None = None
    caption: str = ""
    leave_out: bool = False
    signature: str = ""  # of the sound that was corrected, as ids can be dealt out again
    others: tuple[tuple[str, str], ...] = ()  # the id and signature of each other source of its recording

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Read a correction whose labels are written as in a captions table."""
        names = [field.name for field in fields(cls)]
        if unknown := [name for name in record if name not in names]:
            raise InputError(f"{unknown[0]!r} is not one of {', '.join(names)}")
        given = {name: value for name, value in record.items() if value not in (None, "")}
        if "source_id" not in given:
            raise InputError("a correction needs a source_id")
        if not isinstance(given.get("leave_out", False), bool) or not isinstance(given.get("others", {}), dict):
            raise InputError("leave_out must be true or false, and others an object")
        if len(caption := plain_text(str(given.get("caption", "")))) > MAX_CAPTION_CHARACTERS:
            raise InputError(f"a caption may have at most {MAX_CAPTION_CHARACTERS:,} characters")
        labels = {name: READERS[name](str(given[name]).strip()) for name in CORRECTABLE if name in given}
        if "bpm" in labels and not labels["bpm"]:
            raise InputError("0 is not a tempo; write it like 120 or 92.5")
        return cls(
            str(given["source_id"]),
            caption=caption,
            leave_out=given.get("leave_out", False),
            signature=str(given.get("signature", "")),
            others=tuple((name, str(signature)) for name, signature in given.get("others", {}).items()),
            **labels,
        )

    def to_record(self) -> dict[str, Any]:
        record = vars(self) | {"key": self.key and str(self.key), "others": dict(self.others)}
        return {name: value for name, value in record.items() if value}

    @property
    def labels(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in CORRECTABLE if getattr(self, name)}

    @property
    def is_empty(self) -> bool:
        return not (self.labels or self.caption or self.leave_out)


def read_corrections(dataset: Path) -> list[Correction]:
    path, corrections = dataset / CORRECTIONS_NAME, []
    for number, record in read_records(path) if path.exists() else ():
        try:
            corrections.append(Correction.from_record(record))
        except InputError as error:
            raise InputError(f"{path}, row {number}: {error}") from None
    return corrections


def write_corrections(dataset: Path, corrections: Sequence[Correction]) -> None:
    lines = (json.dumps(each.to_record(), ensure_ascii=False) + "\n" for each in corrections if not each.is_empty)
    write_atomically(dataset / CORRECTIONS_NAME, "".join(lines))


def by_source(
    corrections: Sequence[Correction], signatures: Mapping[str, str], recordings: Mapping[str, str]
) -> dict[str, Correction]:
    """Return each source's correction, given the sources' signatures by id and the recording of each signature.

    A correction follows its recording to a new id if only one source can be meant. Of two for a source, the later wins.
    """
    having: dict[str, list[str]] = defaultdict(list)
    for name, signature in signatures.items():
        having[recordings.get(signature, signature)].append(name)
    named: dict[str, Correction] = {}
    followed: dict[str, Correction] = {}
    for each in corrections:
        alike = having[recordings.get(each.signature, each.signature)]
        exact = [
            name for name in alike if signatures[name] == each.signature and (name, each.signature) not in each.others
        ]
        taken = {trait for other in each.others for trait in other}
        meant = exact or [name for name in alike if taken.isdisjoint([name, signatures[name]])]
        if each.source_id in (meant if each.signature else signatures):
            named[each.source_id] = each
        elif each.signature and len(meant) == 1:
            followed[meant[0]] = each
    return followed | named

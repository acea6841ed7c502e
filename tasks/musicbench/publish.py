"""Stage 6: put the shards in place, with their manifest, rejections, card and report."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from intempo.tasks.storage.files import write_atomically
from intempo.data_contracts.manifest import MANIFEST_NAME, SUBSET_FILES, Manifest, ShardEntry
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.sources import Rejection, Split
from intempo.data_contracts.tempo import TEMPO_TERMS
from intempo.tasks.analysis.downloads import BEATNET_WEIGHTS, CHORDINO_PLUGIN
from intempo.tasks.storage.shard_store import DatasetFolder
from intempo.tasks.musicbench.statistics import example_rows, summed
from intempo.tasks.storage.shards import StoredFile
from intempo.tasks.reports.rendering import render
from intempo.tasks.storage.outputs import FolderOutputs

CARD_NAME = "README.md"
REPORT_NAME = "report.html"
REJECTED_NAME = "rejected.jsonl"
_LIBRARIES = ("intempo", "av", "essentia", "numpy", "pedalboard", "pyarrow", "soundfile", "soxr", "vamphost")


@dataclass(frozen=True)
class Publication:
    manifest: Manifest
    markdown: str
    unanswered: int  # rows for which the language model gave no reply
    notes: list[str]  # for the user: a card that was kept, and any backups


def check_publishable(dataset: Path, overwrite: bool = False) -> None:
    """Raise if publishing would lose an edit. An edited card is kept, so it stops nothing."""
    FolderOutputs(dataset, overwrite).check([REJECTED_NAME, REPORT_NAME])


def write_descriptions(dataset: Path, files: dict[str, str], overwrite: bool = False) -> list[str]:
    """Write a dataset's card, report and rejections, but keep an edited card. Return the notes for the user."""
    outputs = FolderOutputs(dataset, overwrite)
    notes: list[str] = []
    if not overwrite and outputs.edited([CARD_NAME]):
        files = {name: content for name, content in files.items() if name != CARD_NAME}
        notes.append(
            f"Kept your edited {dataset / CARD_NAME}, whose counts and splits may be out of date; "
            "--overwrite writes a new one."
        )
    outputs.write(files).report(notes.append)
    return notes


def publish(
    folder: DatasetFolder,
    shards: list[StoredFile],
    membership: dict[Split, list[str]],
    rejections: list[Rejection],
    facts: dict[str, Any],
    overwrite: bool = False,
) -> Publication:
    """Publish a dataset. `facts` holds the manifest's settings, and any inputs and notes."""
    check_publishable(folder.root, overwrite)
    shards = sorted(shards, key=lambda shard: shard.path.name)
    counts = summed(shard.counts for shard in shards)
    extractors = (download.requirement.split("==") for download in (BEATNET_WEIGHTS, CHORDINO_PLUGIN))
    manifest = Manifest(
        origin=folder.origin,
        dataset_version=digest([shard.sha256 for shard in shards])[:12],
        versions={name: version(name) for name in _LIBRARIES} | dict(extractors),
        sources=len(set().union(*membership.values())),
        rejected=len(rejections),
        rows={subset: counts["subset"][subset] for subset in SUBSET_FILES},
        shards=[ShardEntry(path=f"data/{s.path.name}", rows=s.rows, bytes=s.bytes, sha256=s.sha256) for s in shards],
        membership=membership,
        **facts,
    )
    rejections = sorted(rejections, key=lambda rejection: rejection.row)
    values = {
        "manifest": manifest,
        "hours": counts["length"]["milliseconds"] / 3_600_000,
        "counts": counts,
        "reasons": Counter(rejection.reason for rejection in rejections),
        "prefixes": list(dict.fromkeys(SUBSET_FILES[subset] for subset, rows in manifest.rows.items() if rows)),
    }
    examples = example_rows([shard.path for shard in shards])
    files = {
        REJECTED_NAME: "".join(json.dumps(asdict(rejection)) + "\n" for rejection in rejections),
        CARD_NAME: render("card.md", **values),
        REPORT_NAME: render("dataset.html", **values, terms=TEMPO_TERMS, rejections=rejections, examples=examples),
    }
    folder.swap_in(shards)
    notes = write_descriptions(folder.root, files, overwrite)
    write_atomically(folder.root / MANIFEST_NAME, manifest.model_dump_json(indent=1) + "\n")
    folder.empty_store()
    return Publication(manifest, render("summary.md", **values), counts["rephraser"]["unanswered"], notes)

"""The publish stage: put the shards in place, with their manifest, rejections, card and report."""

from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from intempo.data_contracts.manifest import SUBSET_FILES, Manifest
from intempo.data_contracts.sources import Rejection, Split
from intempo.data_contracts.tempo import TEMPO_TERMS
from intempo.tasks.analysis.downloads import BEATNET_WEIGHTS, CHORDINO_PLUGIN, MUSICNN_WEIGHTS
from intempo.tasks.musicbench.statistics import example_rows
from intempo.tasks.reports.rendering import render
from intempo.tasks.storage.shard_store import CARD_NAME, REPORT_NAME, ShardStore
from intempo.tasks.storage.shards import StoredFile, summed

_LIBRARIES = (
    "intempo",
    "av",
    "essentia",
    "numpy",
    "pyarrow",
    "pylibrb",
    "python-stretch",
    "soundfile",
    "soxr",
)


@dataclass(frozen=True)
class Publication:
    manifest: Manifest
    markdown: str
    notes: list[str]  # for the user: a card that was kept, and any backups


def publish(
    store: ShardStore,
    shards: list[StoredFile],
    membership: dict[Split, list[str]],
    rejections: list[Rejection],
    facts: dict[str, Any],
) -> Publication:
    """Publish a dataset. `facts` holds the manifest's settings, and any inputs and notes."""
    counts = summed(shard.counts for shard in shards)
    extractors = (download.requirement.split("==") for download in (BEATNET_WEIGHTS, CHORDINO_PLUGIN, MUSICNN_WEIGHTS))
    versions = {name: version(name) for name in _LIBRARIES} | dict(extractors)
    facts = facts | store.manifest_fields(shards, SUBSET_FILES, membership, len(rejections))
    manifest = Manifest.model_validate(facts | {"origin": store.origin, "versions": versions})
    values = {
        "manifest": manifest,
        "hours": counts["length"]["milliseconds"] / 3_600_000,
        "counts": counts,
        "rejections": sorted(rejections, key=lambda rejection: rejection.row),
        "reasons": Counter(rejection.reason for rejection in rejections),
        "prefixes": list(dict.fromkeys(SUBSET_FILES[subset] for subset, rows in manifest.rows.items() if rows)),
    }
    examples = example_rows(sorted((shard.path for shard in shards), key=lambda path: path.name))
    report = render("dataset.html", **values, terms=TEMPO_TERMS, examples=examples)
    notes = store.publish(manifest, shards, rejections, {CARD_NAME: render("card.md", **values), REPORT_NAME: report})
    if unanswered := counts["rephraser"]["unanswered"]:
        notes.append(f"The language model left {unanswered} rows unanswered; run again to retry them.")
    return Publication(manifest, render("summary.md", **values), notes)

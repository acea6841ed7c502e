"""Check a dataset against its manifest and contracts."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from intempo.data_contracts.manifest import Manifest, MidiManifest, dataset_version
from intempo.data_contracts.recordings import RECORDINGS_NAME
from intempo.data_contracts.settings.sharing import VerifyParameters
from intempo.data_contracts.sources import SPLITS
from intempo.tasks.analysis.extract import fetch_extractors
from intempo.tasks.evaluation.results import Estimate, summarise
from intempo.tasks.midi.shards import window_editions
from intempo.tasks.musicbench.split import SPLIT_SUBSETS
from intempo.tasks.recordings import audio_fingerprint, midi_fingerprint
from intempo.tasks.recordings.ledger import read_editions
from intempo.tasks.recordings.stored import shard_editions
from intempo.tasks.runtime.runner import Job, Runner
from intempo.tasks.storage.any_manifest import load_any_manifest
from intempo.tasks.storage.datasets import read_pieces
from intempo.tasks.storage.locations import location
from intempo.tasks.verification.leaks import find_leaks
from intempo.tasks.verification.relisten import relisten
from intempo.tasks.verification.rows import check_shard

_SPLIT_OF = {"augmented": "train"} | {name: split for split, names in SPLIT_SUBSETS.items() for name in names}
_CONTRADICTED = "rows have a caption that contradicts their labels"
_CAPTION_ADVICE = "Correct the captions or the labels where they came from, and build or import again."
_CONTRADICTIONS_SHOWN = 5


@dataclass(frozen=True)
class Verdict:
    ok: bool
    shards: int
    rows: int
    faults: list[str]
    labels_followed: dict[str, Estimate]
    contradicted_rows: int  # those whose caption says what their labels deny
    contradictions: list[str]  # a few of them from each shard

    def __str__(self) -> str:
        examples = [f"  {each}" for each in self.contradictions[:_CONTRADICTIONS_SHOWN]]
        if not self.ok:
            advice = "Building again into the folder replaces missing or damaged shards, and removes leaked copies."
            is_about_captions = all(fault.endswith(_CONTRADICTED) for fault in self.faults)
            return "\n".join([*self.faults, *examples, _CAPTION_ADVICE if is_about_captions else advice])
        lines = [f"{self.rows:,} rows in {self.shards:,} shards match the manifest and the data contract."]
        if examples:
            lines += [f"{self.contradicted_rows:,} {_CONTRADICTED}, which its recipe or format allows:", *examples]
        heard = [f"  {name:<7}{s.value:4.0f}% of {s.clips}" for name, s in self.labels_followed.items() if s.clips]
        return "\n".join([*lines, "Analysed again, variants sound as their labels say:", *heard] if heard else lines)


def verify_dataset(runner: Runner, parameters: VerifyParameters) -> Verdict:
    dataset, variants = location(parameters.dataset), parameters.variants
    manifest = runner.run("read manifest", dataset, load_any_manifest, dataset)
    origin: str = getattr(manifest, "origin", "midi")
    splits: dict[str, set[str]] = {split: set(manifest.membership.get(split, ())) for split in SPLITS}
    for piece in read_pieces(dataset) if origin == "midi" else ():
        splits[piece["subset"]].add(piece["id"])
    jobs = (
        Job("check shard", each.path, partial(check_shard, dataset, each, origin, manifest.format_version))
        for each in manifest.shards
    )
    contradicted_rows, contradictions = 0, []
    faults, rows = [], Counter[str]()
    clips: set[tuple[str, int]] = set()
    for check in runner.map("check shard", jobs, len(manifest.shards), "shard"):
        strays = [name for name, subset in check.members if name not in splits.get(_SPLIT_OF.get(subset, subset), ())]
        check.faults += [f"{name} is not in the split that the manifest gives it" for name in strays[:1]]
        check.faults += [f"clip {clip} of {name} is in another shard too" for name, clip in clips & check.clips][:1]
        faults += [f"{check.path}: {fault}" for fault in check.faults]
        rows += check.rows
        clips |= check.clips
        contradicted_rows += check.contradicted_rows
        contradictions += check.contradictions
    if not faults and rows != Counter(manifest.rows):
        faults.append(f"the shards hold {dict(rows)}, but the manifest counts {manifest.rows}")
    if manifest.dataset_version != dataset_version(shard.sha256 for shard in manifest.shards):
        faults.append("the manifest's dataset_version is not that of its shards")
    faults += [
        f"{name} is in training and held out" for name in splits["train"] & (splits["test"] | splits["validation"])
    ]
    faults += _leaks(runner, dataset, manifest)
    unlisted = {f"data/{path.name}" for path in (dataset / "data").glob("*.parquet")}
    unlisted -= {shard.path for shard in manifest.shards}
    faults += [f"{name}: it is not in the manifest, but loaders will read it" for name in unlisted]

    followed = {}
    if isinstance(manifest, Manifest) and manifest.rows["augmented"] and variants > 0 and not faults:
        followed = _labels_followed(runner, dataset, manifest, variants)
    faults.sort()
    # The paper's recipe and format 1 keep a caption whatever the labels say.
    if contradicted_rows and manifest.format_version > 1 and manifest.settings.get("recipe") != "paper":
        faults.append(f"{contradicted_rows:,} {_CONTRADICTED}")
    shards = len(manifest.shards)
    return Verdict(not faults, shards, rows.total(), faults, followed, contradicted_rows, sorted(contradictions))


def _leaks(runner: Runner, dataset: Path, manifest: Manifest | MidiManifest) -> list[str]:
    listed = runner.run("read recordings", dataset, read_editions, dataset / RECORDINGS_NAME) or []
    if isinstance(manifest, Manifest):
        return find_leaks(shard_editions(runner, dataset, manifest), listed, audio_fingerprint.matching_pairs)
    # Tokens are coarser than the notes that they came from, so the files' own fingerprints are used where known.
    stored = window_editions(dataset, {each.signature: each.fingerprint for each in listed})
    return find_leaks(stored, listed, midi_fingerprint.matching_pairs)


def _labels_followed(runner: Runner, dataset: Path, manifest: Manifest, variants: int) -> dict[str, Estimate]:
    fetch_extractors()
    shards, recipe = manifest.shard_paths(dataset, "train")[:variants], manifest.settings.get("recipe", "paper")
    counts = [len(range(index, variants, len(shards))) for index in range(len(shards))]
    jobs = (
        Job("listen", shard.stem, partial(relisten, shard, count, recipe), count)
        for shard, count in zip(shards, counts, strict=True)
    )
    return summarise([each for scores in runner.map("listen", jobs, variants, "variant") for each in scores])

"""Fingerprint the sources of a dataset from its own shards."""

from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.manifest import Manifest
from intempo.data_contracts.recordings import RECORDINGS_NAME, Edition
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.sources import Split
from intempo.tasks.audio.decoding import decode
from intempo.tasks.recordings.audio_fingerprint import Fingerprinter, matching_pairs
from intempo.tasks.recordings.ledger import read_editions, write_editions
from intempo.tasks.recordings.recognising import FROM_SHARDS, grouped
from intempo.tasks.recordings.splitter import caption_digest
from intempo.tasks.runtime.runner import Job, Runner, batches
from intempo.tasks.storage.cache import cache_folder
from intempo.tasks.storage.files import file_identity, open_parquet

_SPLITS_BY_PREFIX: dict[str, Split] = {"train": "train", "validation": "validation", "test_a": "test", "test_b": "test"}
_CLIPS_IN_A_BATCH = 200


class _StoredSource(NamedTuple):
    id: str
    split: Split
    caption: str
    clips: dict[int, tuple[Path, int, int]]  # the shard, row group and row of each


def dataset_editions(runner: Runner, dataset: Path, manifest: Manifest | None) -> list[Edition]:
    """Return what a dataset knows of its recordings. One that lists none is fingerprinted from its shards."""
    if (listed := read_editions(dataset / RECORDINGS_NAME)) is not None or not manifest:
        return listed or []
    shards = [file_identity(path) for path in manifest.shard_paths(dataset) if path.exists()]
    cached = cache_folder() / "recordings" / f"{digest(shards)}.parquet"
    if (editions := read_editions(cached)) is None:
        write_editions(cached, editions := shard_editions(runner, dataset, manifest))
    # Format 1 has digests of its held-out sources, also of those that have left it.
    stored = {each.sources[0]: each for each in editions if each.split != "train"}
    for split in ("validation", "test"):
        for name in manifest.held_out_audio.keys() & set(manifest.membership[split]):
            signature = manifest.held_out_audio[name].partition(":")[0]
            if name not in stored:
                editions.append(Edition(signature, b"", signature, split, [], [], 1))
            else:
                stored[name].signature = signature
    merged: dict[str, Edition] = {}
    for edition in editions:
        if (first := merged.setdefault(edition.signature, edition)) is not edition:
            first.sources += edition.sources
            first.captions += edition.captions
            first.places += edition.places
    return list(merged.values())


def shard_editions(runner: Runner, dataset: Path, manifest: Manifest) -> list[Edition]:
    """Return an edition for each source of each split, grouped into recordings by how their rows sound."""
    sources = _stored_sources(dataset, manifest)
    groups = batches(sources, lambda source: len(source.clips), runner.workers, _CLIPS_IN_A_BATCH, least=20)
    jobs = (Job("fingerprint", each[0].id, partial(_editions, each), len(each)) for each in groups)
    editions = [each for batch in runner.map("fingerprint", jobs, len(sources), "source") for each in batch]
    editions.sort(key=lambda each: each.signature)
    return runner.run("group recordings", dataset.name, grouped, editions, matching_pairs)


def _stored_sources(dataset: Path, manifest: Manifest) -> list[_StoredSource]:
    clips: dict[tuple[str, Split], dict[int, tuple[Path, int, int]]] = defaultdict(dict)
    captions = {}
    for prefix, split in _SPLITS_BY_PREFIX.items():
        for shard in manifest.shard_paths(dataset, prefix):
            # The build that is to mend a damaged shard must not stop at it.
            with suppress(InputError), open_parquet(shard) as file:
                for group in range(file.num_row_groups):
                    rows = file.read_row_group(group, ["source_id", "clip", "variant", "original_caption"]).to_pylist()
                    number, row = min(enumerate(rows), key=lambda pair: pair[1]["variant"])
                    clips[row["source_id"], split].setdefault(row["clip"], (shard, group, number))
                    captions[row["source_id"]] = row["original_caption"] or ""
    return [_StoredSource(name, split, captions[name], places) for (name, split), places in clips.items()]


def _editions(sources: list[_StoredSource]) -> list[Edition]:
    editions = []
    for name, split, caption, clips in sources:
        fingerprinter = Fingerprinter()
        for _, (shard, group, row) in sorted(clips.items()):
            with suppress(InputError, RuntimeError), open_parquet(shard) as file:
                fingerprinter.add(decode(file.read_row_group(group, ["audio"])["audio"][row]["bytes"].as_py()))
        fingerprint, captions = fingerprinter.finish(), [caption_digest(caption)]
        signature = FROM_SHARDS + (name if split == "train" else f"{split}/{name}")
        editions.append(Edition(signature, fingerprint, "", split, [name], captions, int(split != "train")))
    return editions

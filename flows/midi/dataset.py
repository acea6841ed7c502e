"""From a folder of MIDI files and their texts to shards of token windows."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from intempo.data_contracts.settings.base import load_settings
from intempo.data_contracts.errors import InputError
from intempo.tasks.storage.files import file_identity, write_atomically
from intempo.data_contracts.manifest import MANIFEST_NAME, ShardEntry
from intempo.data_contracts.midi.dataset import MIDI_SPLITS, PIECES_NAME, MidiManifest, read_pieces
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.settings.midi import MidiBuildSettings
from intempo.data_contracts.recordings import RECORDINGS_NAME
from intempo.data_contracts.seeding import digest, rng_for
from intempo.data_contracts.sources import Rejection, Source
from intempo.tasks.storage.cache import Memo
from intempo.tasks.storage.buckets import hash_buckets
from intempo.tasks.storage.rebuilding import described_inputs, kept_inputs
from intempo.tasks.storage.locks import claimed
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.midi.pieces import own_caption, study_pieces
from intempo.tasks.midi.shards import Piece, encode_windows, midi_editions, split_pieces
from intempo.tasks.midi.texts import Listing, read_listings
from intempo.tasks.midi.wikipedia import Wikipedia
from intempo.tasks.recordings.ledger import write_editions
from intempo.tasks.recordings.splitter import check_losses
from intempo.tasks.runtime.runner import Job, Runner, batches
from intempo.tasks.storage.outputs import FolderOutputs
from intempo.tasks.runtime.workers import Loss

_REVISION = 2  # raise when the same file would be studied or tokenised otherwise
_PIECES_IN_A_SHARD = 256


@dataclass(frozen=True)
class MidiBuildSummary:
    sources: int
    rejected: int
    rows: dict[str, int]
    rejected_by_reason: dict[str, int]
    texts: dict[str, int]  # by where they came from
    out: str

    def __str__(self) -> str:
        reasons, texts, rows = (
            ", ".join(f"{count:,} {name}" for name, count in counts.items())
            for counts in (self.rejected_by_reason, self.texts, self.rows)
        )
        rejected = f"{self.rejected:,} rejected{reasons and ': '}{reasons}"
        return f"{self.sources:,} pieces; {rejected}\nTexts:   {texts}\nWindows: {rows}\nDataset: {self.out}"


def build_midi_dataset(
    runner: Runner,
    midi: Path,
    texts: Path | None,
    out: Path,
    config: Path | None,
    overrides: dict[str, Any],
    prune: bool = False,
    overwrite: bool = False,
) -> MidiBuildSummary:
    previous = MidiManifest.load(out) if (out / PIECES_NAME).exists() and (out / MANIFEST_NAME).exists() else None
    settings = load_settings(MidiBuildSettings, config, overrides, previous.settings if previous else None)
    published = {piece["md5"]: piece for piece in read_pieces(out)} if previous else {}
    if (
        previous
        and previous.inputs is None
        and not texts
        and any(p["text_from"] == "table" for p in published.values())
    ):
        raise InputError(f"{out} was built from a table of texts; name it with --texts, this once")
    (texts,) = kept_inputs({"texts": texts}, (previous and previous.inputs) or {}, out).values()
    folder = AudioFolder(midi, MIDI_SUFFIXES)
    if not folder.tracks:
        raise InputError(f"{midi} holds no MIDI files")
    FolderOutputs(out, overwrite).check(["rejected.jsonl"])
    with claimed(out, ".intempo-midi", "MIDI dataset") as (local, work), Memo(work / "memo.sqlite") as memo:
        studies = _study(runner, folder, memo)
        rejections = [Rejection(name, 0, **study) for name, study in studies.items() if "reason" in study]
        usable = {name: study for name, study in studies.items() if "reason" not in study}
        if not usable:
            raise InputError(f"no file in {midi} is usable: {rejections[0].detail}")
        listings: dict[str, Listing] = {}
        if texts:
            by_md5 = {study["md5"]: name for name, study in usable.items()}
            listings, unmatched = runner.run("read texts", partial(read_listings, texts, midi, by_md5))
            rejections += unmatched
        found = runner.run("wikipedia", partial(_look_up, runner, listings, settings)) if settings.wikipedia else {}

        fingerprints = {study["tune"]: bytes.fromhex(study.pop("fingerprint")) for study in usable.values()}
        sources = [
            Source(name, 0, name, "", signature=study["tune"], fingerprint=fingerprints[study["tune"]])
            for name, study in usable.items()
        ]
        earlier = midi_editions(local, fingerprints) if previous else []
        assignment = runner.run("split", partial(split_pieces, sources, earlier, settings.seed))
        rejections += assignment.rejections
        check_losses([] if prune else earlier, replace(assignment, rejections=rejections))
        pieces = []
        for name, split in sorted(assignment.splits.items()):
            study, listed = usable[name], listings.get(name, Listing()).text
            before = published.get(study["md5"], {})
            text, origin = found.get(name) or (listed, "table")
            if not text and before.get("text_from", "").startswith("wikipedia"):  # it is asked only when named
                text, origin = before["text"], before["text_from"]
            if not text:
                text, origin = own_caption(study, rng_for(settings.seed, name, "caption")), "notes"
            pieces.append({"id": name, "subset": split, "text": text, "text_from": origin, **study})
        shards = _tokenise(runner, folder.root, pieces, settings, local, memo)
        write_editions(local / RECORDINGS_NAME, assignment.editions)
        inputs = described_inputs({"texts": texts}, out)
        lines = "".join(json.dumps(asdict(rejection)) + "\n" for rejection in rejections)
        FolderOutputs(local, overwrite).write({"rejected.jsonl": lines}).report(runner.note)
        manifest = runner.run("publish", partial(_publish, local, shards, pieces, rejections, settings, inputs))
    summary = MidiBuildSummary(
        manifest.sources,
        manifest.rejected,
        manifest.rows,
        dict(Counter(rejection.reason for rejection in rejections)),
        dict(Counter(piece["text_from"] for piece in pieces)),
        str(out.absolute()),
    )
    runner.artifact("midi-dataset", str(summary).replace("\n", "\n\n"))
    return summary


def _study(runner: Runner, folder: AudioFolder, memo: Memo) -> dict[str, dict[str, Any]]:
    keys = {name: digest(_REVISION, folder.identity(folder.root / name)) for name in folder.tracks}
    studies = {name: memo.get(key) for name, key in keys.items()}
    new = [name for name, study in studies.items() if study is None]

    def reject(name: str, loss: Loss) -> dict[str, dict[str, Any]]:
        return {name: {"reason": loss.reason, "detail": loss.detail(name)}}

    groups = batches(new, lambda _: 1, runner.workers, _PIECES_IN_A_SHARD, least=32)
    for studied in runner.map_files("read MIDI", partial(study_pieces, folder.root), groups, reject):
        studies |= studied
        for name, study in studied.items():
            memo.put_unless_passing(keys[name], study)
    return studies


def _look_up(runner: Runner, listings: dict[str, Listing], settings: MidiBuildSettings) -> dict[str, tuple[str, str]]:
    """A text in the table comes first."""
    assert settings.wikipedia
    wanted = {name: listing.recordings for name, listing in listings.items() if listing.recordings and not listing.text}
    found = {}
    with Wikipedia(settings.wikipedia) as wikipedia, runner.progress("wikipedia", len(wanted), "piece") as advance:
        for name, recordings in wanted.items():
            if article := wikipedia.text_about(recordings):
                found[name] = Listing([article[0]]).text, f"wikipedia {article[1]}"
            advance(1)
    return found


def _tokenise(
    runner: Runner, midi: Path, pieces: list[Piece], settings: MidiBuildSettings, out: Path, memo: Memo
) -> list[ShardEntry]:
    """A shard is named for all that decides its rows, so one that is there and unchanged is kept."""
    planned = {}
    for split in MIDI_SPLITS:
        named = {piece["id"]: piece for piece in pieces if piece["subset"] == split}
        for bucket in hash_buckets(named, _PIECES_IN_A_SHARD):
            inputs = digest(_REVISION, settings.recipe, settings.seed, bucket)
            planned[out / "data" / f"{split}-{inputs[:16]}.parquet"] = bucket
    known = {path: path.exists() and memo.get(digest(file_identity(path))) for path in planned}
    shards = [ShardEntry(**entry) for entry in known.values() if entry]
    stale = {path: bucket for path, bucket in planned.items() if not known[path]}
    jobs = (
        Job(f"tokenise {path.stem}", partial(encode_windows, midi, bucket, settings, path.name), len(bucket))
        for path, bucket in stale.items()
    )
    for shard, content in runner.map("tokenise", jobs, sum(map(len, stale.values())), "piece"):
        write_atomically(out / shard.path, content)
        memo.put(digest(file_identity(out / shard.path)), shard.model_dump())
        shards.append(shard)
    return sorted(shards, key=lambda shard: shard.path)


def _publish(
    out: Path,
    shards: list[ShardEntry],
    pieces: list[Piece],
    rejections: list[Rejection],
    settings: MidiBuildSettings,
    inputs: dict[str, str],
) -> MidiManifest:
    manifest = MidiManifest(
        dataset_version=digest([shard.sha256 for shard in shards])[:12],
        settings=settings.model_dump(mode="json", exclude={"wikipedia"}),
        sources=len(pieces),
        rejected=len(rejections),
        rows={
            split: sum(each.rows for each in shards if each.path.startswith(f"data/{split}")) for split in MIDI_SPLITS
        },
        shards=shards,
        inputs=inputs,
    )
    write_atomically(out / PIECES_NAME, "".join(json.dumps(piece) + "\n" for piece in pieces))
    write_atomically(out / MANIFEST_NAME, manifest.model_dump_json(indent=1) + "\n")
    current = {out / shard.path for shard in shards}
    for split in MIDI_SPLITS:
        for path in set(out.glob(f"data/{split}-{'[0-9a-f]' * 16}.parquet")) - current:
            path.unlink()
    return manifest

"""From a folder of MIDI files and their texts to shards of token windows."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.manifest import MidiManifest
from intempo.data_contracts.midi.dataset import PIECES_NAME
from intempo.data_contracts.midi.score import MIDI_SUFFIXES
from intempo.data_contracts.recordings import RECORDINGS_NAME
from intempo.data_contracts.seeding import digest, rng_for
from intempo.data_contracts.settings.midi import MidiBuildSettings
from intempo.data_contracts.settings.midi_parameters import MidiBuildParameters
from intempo.data_contracts.sources import SPLITS, Rejection, Source
from intempo.flows.starter import make_starter
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.midi.pieces import own_caption, study_piece
from intempo.tasks.midi.shards import Piece, midi_editions, split_pieces, tokenise
from intempo.tasks.midi.texts import Listing, piece_text, read_listings
from intempo.tasks.midi.wikipedia import Wikipedia
from intempo.tasks.recordings.ledger import write_editions
from intempo.tasks.recordings.splitter import check_losses
from intempo.tasks.reports.rendering import render
from intempo.tasks.runtime.runner import Job, Runner
from intempo.tasks.storage.cache import cache_folder
from intempo.tasks.storage.datasets import read_pieces
from intempo.tasks.storage.dealing import hash_buckets
from intempo.tasks.storage.files import json_lines, write_atomically
from intempo.tasks.storage.locations import location, optional_location
from intempo.tasks.storage.rebuilding import described_inputs, kept_inputs
from intempo.tasks.storage.remembering import remembered
from intempo.tasks.storage.shard_store import ShardStore, previous_manifest
from intempo.tasks.storage.shards import StoredFile

_REVISION = 3  # raise when the same file would be studied or tokenised otherwise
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


def build_midi(runner: Runner, parameters: MidiBuildParameters) -> MidiBuildSummary:
    out = location(parameters.out)
    previous = previous_manifest(out, "midi build")
    settings = parameters.settings_of(MidiBuildSettings, previous and previous.settings)
    published = {piece["md5"]: piece for piece in read_pieces(out)} if previous else {}
    inputs = {"texts": optional_location(parameters.texts), "midi": optional_location(parameters.midi)}
    if previous:
        if previous.inputs is None and not parameters.texts and "table" in {p["text_from"] for p in published.values()}:
            raise InputError(f"{out} was built from a table of texts; name it with --texts, this once")
        inputs = kept_inputs(inputs, previous.inputs or {}, out)
    texts, midi = inputs.values()
    if not midi and parameters.starter_size:
        texts, midi = make_starter(runner, cache_folder() / "midi-starter", parameters.starter_size, 0, "midi")
    if not midi or not (folder := runner.run("list sources", midi, AudioFolder, midi, MIDI_SUFFIXES)).tracks:
        raise InputError(f"{midi} holds no MIDI files" if midi else "a MIDI build needs a folder of MIDI files")

    with ShardStore(out, "midi build", parameters.overwrite) as store:
        paths = {name: folder.root / name for name in folder.tracks}
        files = {name: (digest(_REVISION, folder.identity(path)), path) for name, path in paths.items()}
        studies = remembered(runner, store.memo, "features", files, study_piece, _PIECES_IN_A_SHARD)
        rejections = [Rejection(name, 0, **study) for name, study in studies.items() if "reason" in study]
        if not (usable := {name: study for name, study in studies.items() if "reason" not in study}):
            raise InputError(f"no file in {midi} is usable: {rejections[0].detail}")
        listings: dict[str, Listing] = {}
        if texts:
            by_md5 = {study["md5"]: name for name, study in usable.items()}
            listings, unmatched = runner.run("read texts", texts, read_listings, texts, midi, by_md5)
            rejections += unmatched
        found = runner.run("wikipedia", texts, _look_up, runner, listings, settings) if settings.wikipedia else {}

        prints = {study["tune"]: bytes.fromhex(study.pop("fingerprint")) for study in usable.values()}
        sources = [Source(n, 0, n, "", signature=s["tune"], fingerprint=prints[s["tune"]]) for n, s in usable.items()]
        earlier = midi_editions(out, prints) if previous or (out / RECORDINGS_NAME).exists() else []
        assignment = runner.run("split", f"{len(sources):,} pieces", split_pieces, sources, earlier, settings.seed)
        assignment = replace(assignment, rejections=rejections + assignment.rejections)
        check_losses([] if parameters.prune else earlier, assignment)

        pieces = []
        for name, split in sorted(assignment.splits.items()):
            study, listed = usable[name], listings.get(name, Listing()).text
            own = partial(own_caption, study, rng_for(settings.seed, name, "caption"))
            text = piece_text(listed, found.get(name), published.get(study["md5"], {}), own)
            pieces.append({"id": name, "subset": split, **text, **study})
        shards = _tokenise(runner, folder.root, pieces, settings, store)

        write_editions(store.root / RECORDINGS_NAME, assignment.editions)
        write_atomically(store.root / PIECES_NAME, json_lines(pieces))
        manifest = MidiManifest(
            settings=settings.model_dump(mode="json", exclude={"wikipedia"}),
            inputs=described_inputs(inputs, out),
            **store.manifest_fields(shards, SPLITS, assignment.membership, len(assignment.rejections)),
        )
        for note in runner.run("publish", out, store.publish, manifest, shards, assignment.rejections, {}):
            runner.note(note)
    reasons = dict(Counter(rejection.reason for rejection in assignment.rejections))
    origins = dict(Counter(piece["text_from"] for piece in pieces))
    summary = MidiBuildSummary(manifest.sources, manifest.rejected, manifest.rows, reasons, origins, str(store.root))
    runner.artifact("midi-dataset", str(summary).replace("\n", "\n\n"))
    if assignment.rejections:
        runner.artifact("rejected-files", render("rejections.md", rejections=assignment.rejections))
    return summary


def _look_up(runner: Runner, listings: dict[str, Listing], settings: MidiBuildSettings) -> dict[str, tuple[str, str]]:
    """Return Wikipedia's text, and its origin, for each piece that the table gives recordings but no text."""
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
    runner: Runner, midi: Path, pieces: list[Piece], settings: MidiBuildSettings, store: ShardStore
) -> list[StoredFile]:
    """Return every shard, after writing those that the store lacks."""
    planned = {
        digest(_REVISION, settings.recipe, settings.seed, bucket): bucket
        for split in SPLITS
        for bucket in hash_buckets({each["id"]: each for each in pieces if each["subset"] == split}, _PIECES_IN_A_SHARD)
    }
    stale = {inputs: bucket for inputs, bucket in planned.items() if not store.shard(inputs)}
    jobs = (
        Job("tokenise", bucket[0]["id"], partial(tokenise, midi, bucket, settings, store.store, inputs), len(bucket))
        for inputs, bucket in stale.items()
    )
    written = runner.map("tokenise", jobs, sum(map(len, stale.values())), "piece")
    return [*filter(None, map(store.shard, planned)), *written]

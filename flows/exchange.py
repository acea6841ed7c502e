"""Export a dataset in other projects' layouts, and import MusicBench's."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.manifest import Manifest
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.sharing import ExportFormat, ExportParameters, ImportParameters
from intempo.data_contracts.sources import Split
from intempo.tasks.exchange.ace_step_export import AceStepExporter
from intempo.tasks.exchange.audio_files import write_audio
from intempo.tasks.exchange.audiocraft_export import AudioCraftExporter
from intempo.tasks.exchange.audiofolder_export import AudioFolderExporter
from intempo.tasks.exchange.export_folder import claim_export
from intempo.tasks.exchange.exporter import Exporter
from intempo.tasks.exchange.musicbench_export import MusicBenchExporter
from intempo.tasks.exchange.musicbench_import import ClipsByPrefix, import_shard, read_foreign_rows
from intempo.tasks.exchange.screening import AudioFile, highest_rate, inspect_files, without_leaks
from intempo.tasks.musicbench.clips import FILE_PREFIXES, SHARD_CLIPS
from intempo.tasks.musicbench.publish import publish
from intempo.tasks.runtime.runner import Job, Runner, batches
from intempo.tasks.storage.datasets import load_manifest
from intempo.tasks.storage.locations import location
from intempo.tasks.storage.outputs import Written
from intempo.tasks.storage.shard_store import ShardStore, check_publishable

_EXPORTERS: dict[ExportFormat, Callable[[Path, Manifest, Path], Exporter]] = {
    "musicbench": MusicBenchExporter,
    "audiofolder": AudioFolderExporter,
    "ace-step": AceStepExporter,
    "audiocraft": AudioCraftExporter,
}
_FILES_IN_A_BATCH = 200


def export_dataset(runner: Runner, parameters: ExportParameters) -> int:
    """Write a dataset in another project's layout, and return how many rows that holds."""
    dataset, out = location(parameters.dataset), location(parameters.out)
    manifest = runner.run("read manifest", dataset, load_manifest, dataset)
    outputs = claim_export(out, manifest.dataset_version, parameters.format, parameters.overwrite)
    exporter, written = _EXPORTERS[parameters.format](dataset, manifest, out), Written()
    jobs = (
        Job("export", shard.stem, partial(write_audio, shard, names, outputs))
        for shard, names in exporter.audio_files()
    )
    for audio in runner.map("export", jobs, len(manifest.shards), "shard"):
        written.add(audio)
    written.add(runner.run("write labels", out, lambda: outputs.write_in_worker(exporter.text_files())))
    outputs.remember(written).report(runner.note)
    if not exporter.entries:
        raise InputError(" ".join([f"{dataset} has no row that {parameters.format} can use.", *exporter.notes]))
    for note in exporter.notes:
        runner.note(note)
    return exporter.entries


def import_dataset(runner: Runner, parameters: ImportParameters) -> Manifest:
    """Make a dataset of MusicBench's JSON lines. It has `sample_rate`, or else its earlier rate, or the audio's."""
    source, audio, out = map(location, (parameters.folder, parameters.audio or parameters.folder, parameters.out))
    origin = digest(str(source.resolve()))
    previous = check_publishable(out, "import", parameters.overwrite)
    if previous and previous.settings["imported_from"] != origin:
        raise InputError(f"{out} holds another import; choose another folder")
    by_prefix, rejections = runner.run("list sources", source, read_foreign_rows, source, audio)
    files = _inspect(runner, by_prefix)
    by_prefix, leaks = runner.run("split", f"{len(files):,} files", without_leaks, by_prefix, files)
    rates = Counter(file.rate for file in files.values())
    sample_rate = parameters.sample_rate or (previous.settings["sample_rate"] if previous else highest_rate(rates))
    rejections += leaks
    groups = {
        f"{prefix}-{start:08x}": clips[start : start + SHARD_CLIPS]
        for prefix, clips in by_prefix.items()
        for start in range(0, len(clips), SHARD_CLIPS)
    }
    settings = {"sample_rate": sample_rate, "imported_from": origin}
    with ShardStore(out, "import", parameters.overwrite) as folder:
        jobs = (
            Job("write shard", name, partial(import_shard, name, clips, sample_rate, folder.store))
            for name, clips in groups.items()
        )
        shards = []
        members: dict[Split, set[str]] = {split: set() for split in FILE_PREFIXES}
        for shard, sources, rejected in runner.map("import", jobs, len(groups), "shard"):
            rejections += rejected
            shards += [shard] if shard.rows else []
            for split, prefixes in FILE_PREFIXES.items():
                members[split] |= sources if shard.path.name.startswith(prefixes) else set()
        if not shards:
            raise InputError(f"no row is usable: {rejections[0].detail}" if rejections else f"{source} has no rows")
        membership = {split: sorted(names) for split, names in members.items()}
        publication = runner.run(
            "publish", out, publish, folder, shards, membership, rejections, {"settings": settings}
        )
    for note in publication.notes:
        runner.note(note)
    if others := [f"{n:,} at {rate:,} Hz" for rate, n in sorted(rates.items()) if rate != sample_rate]:
        runner.note(f"Resampled files to the dataset's {sample_rate:,} Hz: {', '.join(others)}. See --sample-rate.")
    if leaks:
        runner.note(f"Left out {len(leaks):,} rows whose source is held out elsewhere; rejected.jsonl lists them.")
    if previous and (moved := _changed_splits(previous, publication.manifest)):
        runner.note(
            f"{len(moved):,} sources, such as {moved[0]}, have changed split since the last import. "
            "A model trained on that one may have heard this one's held-out rows."
        )
    return publication.manifest


def _inspect(runner: Runner, by_prefix: ClipsByPrefix) -> dict[str, AudioFile]:
    every_row = (row for clips in by_prefix.values() for rows in clips for row in rows)
    rows = list({row.path: row for row in every_row}.values())
    jobs = (
        Job("decode", batch[0].source_id, partial(inspect_files, batch), len(batch))
        for batch in batches(rows, lambda _: 1, runner.workers, _FILES_IN_A_BATCH, least=8)
    )
    results = runner.map("check audio", jobs, len(rows), "file")
    return dict(sorted(chain.from_iterable(files.items() for files in results)))  # in no worker's order


def _changed_splits(before: Manifest, after: Manifest) -> list[str]:
    earlier = {name: split for split, names in before.membership.items() for name in names}
    return [name for split, names in after.membership.items() for name in names if earlier.get(name, split) != split]

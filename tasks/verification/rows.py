"""Check one shard against its manifest entry and the data contract."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import DamagedParquetError
from intempo.data_contracts.features import Features
from intempo.data_contracts.manifest import SUBSET_FILES, ShardEntry
from intempo.data_contracts.midi.dataset import WINDOW_SCHEMA
from intempo.data_contracts.midi.tokens import VOCABULARY, WINDOW_EVENTS
from intempo.data_contracts.prompts.contradictions import contradictions
from intempo.data_contracts.prompts.stated import read_controls
from intempo.data_contracts.schema import row_schema
from intempo.data_contracts.tempo import tempo_term
from intempo.tasks.audio.decoding import decode_channels
from intempo.tasks.storage.files import open_parquet, sha256_of

_MOST_FAULTS = 5
_SLACK_SECONDS = 0.05


@dataclass
class ShardCheck:
    path: str
    faults: list[str] = field(default_factory=list)
    rows: Counter[str] = field(default_factory=Counter)
    members: set[tuple[str, str]] = field(default_factory=set)  # a source or piece, and a subset that it is in
    clips: set[tuple[str, int]] = field(default_factory=set)
    contradicted_rows: int = 0
    contradictions: list[str] = field(default_factory=list)  # the first few


def check_shard(dataset: Path, entry: ShardEntry, origin: str, format_version: int) -> ShardCheck:
    """Check a shard of a dataset whose `origin` is build, import or midi."""
    check, path = ShardCheck(entry.path), dataset / entry.path
    if not path.is_file():
        check.faults.append("it is missing")
    elif sha256_of(path) != entry.sha256:
        check.faults.append("it is damaged: its checksum is not the manifest's")
    else:
        try:
            with open_parquet(path) as file:
                _check_content(file, entry, origin, format_version, check)
        except DamagedParquetError:
            check.faults.append("it is not a readable Parquet file")
    return check


def _check_content(file: Any, entry: ShardEntry, origin: str, format_version: int, check: ShardCheck) -> None:
    if not file.schema_arrow.equals(WINDOW_SCHEMA if origin == "midi" else row_schema(format_version)):
        check.faults.append("its columns are not those of the data contract")
        return
    if file.metadata.num_rows != entry.rows:
        check.faults.append(f"it has {file.metadata.num_rows} rows, not the manifest's {entry.rows}")
    ids: set[str] = set()
    for group in range(file.num_row_groups):
        for row in file.read_row_group(group, use_threads=False).to_pylist():
            name = row["piece" if origin == "midi" else "id"]
            faults = list(_window_faults(row) if origin == "midi" else _row_faults(row, origin, name in ids))
            if not entry.path.startswith(f"data/{SUBSET_FILES.get(row['subset'], row['subset'])}-"):
                faults.append(f"the subset {row['subset']} does not belong in this file")
            check.faults += [f"{name}: {fault}" for fault in faults][: _MOST_FAULTS - len(check.faults)]
            if origin != "midi" and not faults and (found := contradictions(row["caption"], Features.from_record(row))):
                check.contradicted_rows += 1
                check.contradictions = [*check.contradictions, f"{name}: the caption {found[0]}"][:_MOST_FAULTS]
            ids.add(name)
            check.rows[row["subset"]] += 1
            check.members.add((row.get("source_id", name), row["subset"]))
            if origin != "midi" and row["subset"] != "test_b":
                check.clips.add((row["source_id"], row["clip"]))


def _window_faults(row: dict[str, Any]) -> Iterator[str]:
    tokens = row["tokens"]
    if len(tokens) % 3 != 1 or len(tokens) > 1 + 3 * WINDOW_EVENTS or not 0 <= min(tokens) <= max(tokens) < VOCABULARY:
        yield "a window is not a flag and whole events"


def _row_faults(row: dict[str, Any], origin: str, is_repeated: bool) -> Iterator[str]:
    if is_repeated:
        yield "the id is used twice"
    try:
        features, audio = Features.from_record(row), decode_channels(row["audio"]["bytes"])
    except (ValueError, TypeError, RuntimeError) as error:
        yield f"the labels or the audio cannot be read ({error})"
        return
    if audio.rate != row["sample_rate"] or abs(audio.duration - row["duration"]) > 0.001:
        yield "the audio's length or rate is not the row's"
    if len(audio.samples) != row.get("channels", 1):
        yield "the audio's channels are not the row's"
    beats = [beat.time for beat in features.beats]
    edges = [edge for span in features.chords for edge in span[:2]]
    for name, times in (("beats", beats), ("chords", edges)):
        if times != sorted(times) or not all(0 <= time <= audio.duration + _SLACK_SECONDS for time in times):
            yield f"the {name} are out of order or outside the audio"
    if origin == "build":
        said = read_controls(" ".join(filter(None, row["control_sentences"].values())))
        bpm = features.bpm or 0
        true = (features.key, features.meter, features.progression)
        tempo_fits = said.bpm in (None, round(bpm)) and said.tempo_term in (None, tempo_term(bpm))
        if (said.key, said.meter, said.chords) != true or not tempo_fits:
            yield "the control sentences do not say what the labels do"

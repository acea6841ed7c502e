"""Write one shard as MusicBench rows and WAV files."""

import json
from pathlib import Path

from intempo.data_contracts.features import Features
from intempo.tasks.audio.decoding import decode, encode
from intempo.tasks.exchange.musicbench_fields import SENTENCE_FIELDS, to_fields
from intempo.tasks.musicbench.clips import audio_name
from intempo.tasks.storage.files import open_parquet
from intempo.tasks.storage.outputs import FolderOutputs, Written


def export_shard(shard: Path, outputs: FolderOutputs) -> tuple[str, str, Written]:
    """Write the shard's audio, and return its name, its JSON lines and what was written."""
    records = []
    audio: dict[str, bytes] = {}
    with open_parquet(shard) as file:
        for row in (row for group in range(file.num_row_groups) for row in file.read_row_group(group).to_pylist()):
            name = audio_name(row["source_id"], row["clip"], row["variant"])
            location = f"{'data_aug2' if row['variant'] else 'data'}/{name}.wav"
            audio.setdefault(location, row["audio"]["bytes"])
            records.append(
                {
                    "dataset": row["subset"],
                    "location": location,
                    "main_caption": row["caption"],
                    "alt_caption": row["enriched_caption"],
                    **{field: row["control_sentences"][topic] or "" for topic, field in SENTENCE_FIELDS.items()},
                    **to_fields(Features.from_record(row), row["duration"]),
                    "is_audioset_eval_mcaps": bool(row["is_audioset_eval"]),
                }
            )
    written = outputs.write_in_worker((name, encode(*decode(flac), "WAV")) for name, flac in audio.items())
    return shard.name, "".join(json.dumps(record) + "\n" for record in records), written

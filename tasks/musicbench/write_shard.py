"""Join captions to their audio and write one shard."""

from pathlib import Path

import pyarrow as pa

from intempo.data_contracts.schema import CLIP_SCHEMA, ROW_SCHEMA, TEXT_SCHEMA
from intempo.tasks.musicbench.clips import PlannedShard
from intempo.tasks.musicbench.control_sentences import CaptionedRow
from intempo.tasks.musicbench.statistics import count_rows
from intempo.tasks.storage.shards import ClipLocation, StoredFile, StoreWriter, read_clips


def write_shard(
    shard: PlannedShard, locations: list[ClipLocation], store: Path, captions: list[list[CaptionedRow]]
) -> StoredFile:
    with StoreWriter(store, ROW_SCHEMA) as writer:
        for clip, rows, variants in zip(shard.clips, captions, read_clips(locations, CLIP_SCHEMA.names), strict=True):
            text = pa.Table.from_pylist([row.to_record() for row in rows], TEXT_SCHEMA)
            audio = variants.take([row.variant for row in rows])
            writer.add(clip.key, table := pa.Table.from_arrays(text.columns + audio.columns, schema=ROW_SCHEMA))
            count_rows(table, writer.counts)
        # A shard that the language model left unanswered is not finished, so the next build asks again.
        finished = not any(row.rephraser == "unanswered" for rows in captions for row in rows)
        return writer.finish(shard.name, shard.inputs if finished else None)

"""The Parquet schema of a dataset. docs/data-contract.md explains each column."""

import pyarrow as pa

from intempo.data_contracts.manifest import FORMAT_VERSION
from intempo.data_contracts.sources import CREDITS, LABELS

_BEAT = pa.struct([("time", pa.float64()), ("position", pa.int32())])
_CHORD = pa.struct([("start", pa.float64()), ("end", pa.float64()), ("label", pa.string())])
_FEATURES = [
    ("bpm", pa.float64()),
    ("meter", pa.int32()),
    ("key", pa.string()),
    ("key_strength", pa.float64()),
    ("beats", pa.list_(_BEAT)),
    ("chords", pa.list_(_CHORD)),
]
SENTENCE_TOPICS = ("chords", "meter", "tempo", "key", "volume")

# What the audio stage produces. A shard repeats these columns, so it also serves as that stage's cache.
CLIP_SCHEMA = pa.schema(
    [
        ("source_id", pa.string()),
        ("clip", pa.int32()),
        ("variant", pa.int32()),
        ("offset", pa.float64()),
        ("duration", pa.float64()),
        ("sample_rate", pa.int32()),
        ("audio", pa.struct([("bytes", pa.binary()), ("path", pa.string())])),
        ("augmentation", pa.struct([("kind", pa.string()), ("amount", pa.float64())])),
        ("volume_ramp", pa.struct([("rising", pa.bool_()), ("start", pa.float64()), ("end", pa.float64())])),
        *_FEATURES,
        ("estimates", pa.struct(_FEATURES)),
        ("confidence", pa.struct([(name, pa.float64()) for name in LABELS])),
        ("label_sources", pa.struct([(name, pa.string()) for name in LABELS])),
        ("channels", pa.int32()),
        ("tags", pa.list_(pa.string())),
    ]
)

TEXT_SCHEMA = pa.schema(
    [
        ("id", pa.string()),
        ("subset", pa.string()),
        ("caption", pa.string()),
        ("original_caption", pa.string()),
        ("enriched_caption", pa.string()),
        ("rephraser", pa.string()),
        ("control_sentences", pa.struct([(topic, pa.string()) for topic in SENTENCE_TOPICS])),
        ("low_quality", pa.bool_()),
        ("is_audioset_eval", pa.bool_()),
        *((name, pa.string()) for name in (*CREDITS, "group")),
    ]
)

ROW_SCHEMA = pa.schema([*TEXT_SCHEMA, *CLIP_SCHEMA], metadata={"intempo.format_version": str(FORMAT_VERSION)})
_ADDED_IN_FORMAT_2 = {"label_sources", "channels", "tags", "group", *CREDITS}


def row_schema(format_version: int) -> pa.Schema:
    return pa.schema([each for each in ROW_SCHEMA if format_version > 1 or each.name not in _ADDED_IN_FORMAT_2])

"""A MIDI dataset's schema."""

import pyarrow as pa

PIECES_NAME = "pieces.jsonl"

WINDOW_SCHEMA = pa.schema(
    [
        ("piece", pa.string()),
        ("subset", pa.string()),
        ("anticipation", pa.string()),
        ("bar", pa.int32()),  # in steps; 1 where times are counted from the window's earliest
        ("tokens", pa.list_(pa.int32())),
        ("text", pa.string()),
    ],
    metadata={"intempo.format_version": "1"},
)

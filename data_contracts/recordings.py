"""What a dataset or a model keeps of each recording, to know it again under any name."""

from dataclasses import dataclass

import pyarrow as pa

from intempo.data_contracts.sources import Split

RECORDINGS_NAME = "recordings.parquet"
EDITION_SCHEMA = pa.schema(
    [
        ("signature", pa.string()),
        ("fingerprint", pa.binary()),
        ("recording", pa.string()),
        ("split", pa.string()),
        ("sources", pa.list_(pa.string())),
        ("captions", pa.list_(pa.string())),
        ("places", pa.int32()),
        ("group", pa.string()),
    ]
)


@dataclass(slots=True)
class Edition:
    """One form in which a recording has been seen: the original, a conversion, an excerpt."""

    signature: str  # a digest of its exact content
    fingerprint: bytes
    recording: str  # shared by all the editions of a recording
    split: Split
    sources: list[str]  # those that have it in the published dataset
    captions: list[str]  # a digest of each one's caption
    places: int  # how many places in a held-out split it was given
    group: str = ""  # as the table last had it

"""The files in which a dataset lists its recordings, and a model those that it was trained on."""

import io
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.recordings import EDITION_SCHEMA, Edition
from intempo.tasks.storage.files import write_atomically


def write_editions(path: Path, editions: list[Edition]) -> None:
    buffer = io.BytesIO()
    table = pa.table(
        {name: [getattr(each, name) for each in editions] for name in EDITION_SCHEMA.names}, EDITION_SCHEMA
    )
    pq.write_table(table, buffer, compression="zstd", write_page_checksum=True)
    write_atomically(path, buffer.getvalue())


def read_editions(path: Path) -> list[Edition] | None:
    """Return the editions that a file lists, or None if there is no such file."""
    if not path.is_file():
        return None
    try:
        table = pq.ParquetFile(io.BytesIO(path.read_bytes()), page_checksum_verification=True).read()
        return [Edition(**row) for row in table.to_pylist()]
    except (pa.ArrowException, OSError, TypeError):
        raise InputError(f"{path} is damaged; restore it, or delete it and lose what it knew of absent audio") from None

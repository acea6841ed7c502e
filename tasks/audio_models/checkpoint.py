"""Read a TensorFlow checkpoint without TensorFlow.

The index is a LevelDB table of protocol buffers, each of which places one tensor in the data file. Only what
musicnn's hash-pinned checkpoints use is understood: one data file, no compression, and float32.
"""

from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FOOTER_BYTES = 48
_VARINT, _SIZED = 0, 2  # wire types; the only other one here is four bytes long
_SHAPE, _OFFSET, _BYTES = 2, 4, 5  # fields of BundleEntryProto
_DIMENSION = 2  # of TensorShapeProto
_LENGTH = 1  # of its Dim


def read_checkpoint(folder: Path) -> dict[str, NDArray[np.float32]]:
    """Return every tensor by name."""
    data = (folder / ".data-00000-of-00001").read_bytes()
    tensors = {}
    for name, message in _table_entries((folder / ".index").read_bytes()):
        if name:  # the nameless entry is a header
            entry = _fields(message)
            shape = [_fields(dimension)[_LENGTH][0] for dimension in _fields(entry[_SHAPE][0])[_DIMENSION]]
            offset = sum(entry[_OFFSET])  # zero is not written
            tensors[name.decode()] = np.frombuffer(data, "<f4", entry[_BYTES][0] // 4, offset).reshape(shape)
    return tensors


def _table_entries(table: bytes) -> Iterator[tuple[bytes, bytes]]:
    footer = BytesIO(table[-_FOOTER_BYTES:])
    _block(table, footer)  # the metadata, which comes before the list of blocks
    for _, handle in _block_entries(_block(table, footer)):
        yield from _block_entries(_block(table, BytesIO(handle)))


def _block(table: bytes, handle: BytesIO) -> bytes:
    offset = _varint(handle)
    return table[offset : offset + _varint(handle)]


def _block_entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield keys and values. A key is stored as what it adds to the start of the one before."""
    seek_points = int.from_bytes(block[-4:], "little")
    stream, key = BytesIO(block), b""
    while stream.tell() < len(block) - 4 * (seek_points + 1):
        kept, added, value_bytes = _varint(stream), _varint(stream), _varint(stream)
        key = key[:kept] + stream.read(added)
        yield key, stream.read(value_bytes)


def _fields(message: bytes) -> dict[int, list[Any]]:
    """Return a protocol buffer's values by field number."""
    stream, fields = BytesIO(message), defaultdict(list)
    while stream.tell() < len(message):
        number, wire_type = divmod(_varint(stream), 8)
        fields[number].append(
            _varint(stream) if wire_type == _VARINT else stream.read(_varint(stream) if wire_type == _SIZED else 4)
        )
    return fields


def _varint(stream: BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + (_varint(stream) << 7)

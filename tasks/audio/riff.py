"""The chunks of a WAV file, and the `acid` one, from which a DAW takes a file's tempo."""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

# Sonic Foundry published no specification. This is the layout that libsndfile reads, and so Audacity.
_ACID = struct.Struct("<IHHfIHHf")
HAS_ROOT, STRETCHES, IS_LONG = 0x02, 0x04, 0x08  # a file that is not long is a loop
MIDDLE_C = 60


class Chunk(NamedTuple):
    name: bytes
    content: bytes | memoryview


class Acid(NamedTuple):
    flags: int
    root: int  # a MIDI note
    beats: int
    denominator: int
    numerator: int
    bpm: float

    @classmethod
    def parse(cls, content: bytes | memoryview) -> Self:
        flags, root, _, _, *rhythm = _ACID.unpack(bytes(content).ljust(_ACID.size, b"\0")[: _ACID.size])
        return cls(flags, root, *rhythm)

    def chunk(self) -> Chunk:
        return Chunk(b"acid", _ACID.pack(self.flags, self.root, 0x8000, 0, *self[2:]))


def chunks_of(wave: bytes) -> Iterator[Chunk]:
    """Yield a WAV file's whole chunks, and nothing for any other kind of file."""
    place = 12 if wave[:4] == b"RIFF" and wave[8:12] == b"WAVE" else len(wave)
    while place + 8 <= len(wave):
        name, size = struct.unpack_from("<4sI", wave, place)
        if place + 8 + size > len(wave) or not name.strip().isalnum():
            return
        yield Chunk(name, memoryview(wave)[place + 8 : place + 8 + size])
        place += 8 + size + size % 2


def wave_of(chunks: Iterable[Chunk]) -> bytes:
    parts = [
        part
        for name, content in chunks
        for part in (name, struct.pack("<I", len(content)), content, bytes(len(content) % 2))
    ]
    return b"".join([b"RIFF", struct.pack("<I", 4 + sum(map(len, parts))), b"WAVE", *parts])

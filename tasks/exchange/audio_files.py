"""Write a shard's audio as files, with its own channels and sample rate."""

import io
from collections.abc import Iterator
from pathlib import Path

import soundfile

from intempo.tasks.storage.files import open_parquet
from intempo.tasks.storage.outputs import FolderOutputs, Written


def write_audio(shard: Path, names: dict[str, str], outputs: FolderOutputs) -> Written:
    """Write the audio of each row that `names` gives a file, by its id."""
    return outputs.write_in_worker(_files(shard, names)) if names else Written()


def _files(shard: Path, names: dict[str, str]) -> Iterator[tuple[str, bytes]]:
    with open_parquet(shard) as file:
        for group in range(file.num_row_groups):
            for row in file.read_row_group(group, ["id", "audio"]).to_pylist():
                if name := names.get(row["id"]):
                    flac = row["audio"]["bytes"]
                    yield name, _as_wav(flac) if name.endswith(".wav") else flac


def _as_wav(flac: bytes) -> bytes:
    soundfile.write(wav := io.BytesIO(), *soundfile.read(io.BytesIO(flac), dtype="int16"), format="WAV")
    return wav.getvalue()

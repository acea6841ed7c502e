"""Each shard's audio and captions, encoded once and read back a row at a time."""

import io
import json
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from random import Random
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import soundfile
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Samples
from intempo.model.codecs.base import Codec
from intempo.model.text_encoder import BaseTextEncoder, Lyrics, sentences_of
from intempo.model.training.dropout import shortened
from intempo.model.weights import save_tensors

REVISION = 1  # raise when a shard would be encoded otherwise
_PLAN_COLUMNS = ("caption", "duration", "bpm", "meter", "key", "beats", "chords", "volume_ramp", "augmentation")
_REMEMBERED_TEXTS = 20_000
_OPEN_FILES = 256
_GPU_BATCH_SECONDS = 90
_CORE_BATCH_SECONDS = 10  # more no longer fits a core's cache, and is slower
_READ_BYTES = 2**24  # of FLAC, whose clips are decoded together and sorted into batches


class Example(NamedTuple):
    plan: Plan
    frames: range  # in its shard's latents
    units: list[list[int]]  # token ranges of the caption's units
    short_units: list[list[int]] | None  # of a shortened caption, unless units are sentences
    is_sung: bool  # its units hold lyrics, which only the whole clip fits


class ShardEncoder:
    def __init__(self, codec: Codec, text_encoder: BaseTextEncoder, device: torch.device) -> None:
        self.codec, self.text_encoder, self.device = codec, text_encoder, device
        self.threads = torch.get_num_threads()
        seconds = min(_GPU_BATCH_SECONDS, _CORE_BATCH_SECONDS * self.threads)
        self.batch_samples = codec.sample_rate * (_GPU_BATCH_SECONDS if device.type == "cuda" else seconds)
        self._texts: dict[str, Tensor] = {}

    @torch.no_grad()
    def encode(self, shard: Any, target: Path, sung: Mapping[str, str] = MappingProxyType({})) -> None:
        """Write a shard's encoded file. `sung` has the lyrics of the rows that have singing, by id."""
        latents: dict[str, Tensor] = {}
        rows, clips = [], {}
        with shard as file, ThreadPoolExecutor(self.threads) as pool:
            for group in range(file.num_row_groups):
                for row in file.read_row_group(group, ["id", "source_id", "audio", *_PLAN_COLUMNS]).to_pylist():
                    audio = row.pop("audio")
                    if audio["path"] not in latents:
                        clips[audio["path"]] = audio["bytes"]
                    rows.append(row | {"audio": audio["path"]})
                if sum(map(len, clips.values())) >= _READ_BYTES or group == file.num_row_groups - 1:
                    latents |= self._latents(dict(zip(clips, pool.map(self._decoded, clips.values()), strict=True)))
                    clips.clear()
        for row in rows:
            plan, lyrics = Plan.from_row(row), Lyrics(sung[row["id"]]) if row["id"] in sung else None
            row["units"] = self.text_encoder.units(self.text_encoder.script(plan, lyrics))
            if not self.text_encoder.by_sentence:
                short = " ".join(shortened(sentences_of(plan.text), Random(row["id"])))
                row["short"] = [self.text_encoder.script(replace(plan, text=short), lyrics)]
        texts = self._embedded({unit: None for row in rows for unit in (*row["units"], *row.get("short", ()))})
        frames, tokens = _ranges(latents), _ranges(texts)
        records = [
            json.dumps(
                {name: row[name] for name in _PLAN_COLUMNS}
                | {"frames": frames[row["audio"]], "is_sung": bool(sung.get(row["id"]))}
                | {name: [tokens[unit] for unit in row[name]] for name in ("units", "short") if name in row}
            ).encode()
            for row in rows
        ]
        tensors = {
            "latents": torch.cat(list(latents.values())),
            "texts": torch.cat(list(texts.values())),
            "records": torch.frombuffer(bytearray(b"".join(records)), dtype=torch.uint8),
            "record_ends": torch.tensor([0, *accumulate(map(len, records))]),
            "sentences": torch.tensor([len(sentences_of(row["caption"])) for row in rows]),
        }
        save_tensors(tensors, target, {"sources": json.dumps([row["source_id"] for row in rows])})

    def _decoded(self, flac: bytes) -> Samples:
        """This runs on every core at once, so it uses no PyTorch, which would start as many threads again for each."""
        samples, rate = soundfile.read(io.BytesIO(flac), dtype="float32")
        return self.codec.converted(samples.T, rate)

    def _latents(self, clips: dict[str, Samples]) -> dict[str, Tensor]:
        """Encode clips by name. Only clips of one length share a batch, so none is padded."""
        waves = {name: self.codec.levelled(torch.from_numpy(clips.pop(name)))[0] for name in list(clips)}
        latents: dict[str, Tensor] = {}
        for length in {wave.shape[-1] for wave in waves.values()}:
            alike = [name for name, wave in waves.items() if wave.shape[-1] == length]
            size = max(1, self.batch_samples // length)
            for names in (alike[start : start + size] for start in range(0, len(alike), size)):
                batch = torch.stack([waves[name] for name in names]).to(self.device)
                latents.update(zip(names, self.codec.encode(batch).mT.half().cpu(), strict=True))
        return {name: latents[name] for name in waves}

    def _embedded(self, units: Iterable[str]) -> dict[str, Tensor]:
        """Embed texts. Single sentences recur from shard to shard, so they are remembered."""
        if len(self._texts) > _REMEMBERED_TEXTS or not self.text_encoder.by_sentence:
            self._texts.clear()
        new = [unit for unit in units if unit not in self._texts]
        self._texts.update(zip(new, (each.half() for each in self.text_encoder.embed_units(new)), strict=True))
        return {unit: self._texts[unit] for unit in units}


def _ranges(tensors: dict[str, Tensor]) -> dict[str, tuple[int, int]]:
    ends = accumulate(map(len, tensors.values()))
    return {name: (end - len(tensor), end) for (name, tensor), end in zip(tensors.items(), ends, strict=True)}


def is_encoded(path: Path) -> bool:
    try:
        safe_open(path, "pt")
    except (OSError, SafetensorError):
        return False
    return True


@lru_cache(maxsize=_OPEN_FILES)
def _opened(path: Path) -> Any:
    return safe_open(path, "pt")


@lru_cache(maxsize=_OPEN_FILES)
def _tensor(path: Path, name: str) -> Tensor:
    return _opened(path).get_tensor(name)


class EncodedShard(NamedTuple):
    """A shard's encoded file. It is memory-mapped, so memory use does not grow with the dataset."""

    path: Path

    def source_ids(self) -> list[str]:
        return json.loads(_opened(self.path).metadata()["sources"])

    def sentence_counts(self) -> np.ndarray:
        return _tensor(self.path, "sentences").numpy()

    def example(self, row: int) -> Example:
        start, end = self._slice("record_ends", row, row + 2).tolist()
        record = json.loads(self._slice("records", start, end).numpy().tobytes())
        plan, frames = Plan.from_row(record), range(*record["frames"])
        return Example(plan, frames, record["units"], record.get("short"), record.get("is_sung", False))

    def latents(self, frames: range) -> Tensor:
        return self._slice("latents", frames.start, frames.stop).T.float()

    def text(self, units: list[list[int]]) -> Tensor:
        return torch.cat([self._slice("texts", start, end) for start, end in units])

    def _slice(self, name: str, start: int, end: int) -> Tensor:
        return _tensor(self.path, name)[start:end]

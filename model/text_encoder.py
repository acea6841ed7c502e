"""The text encoder's interface, and the frozen FLAN-T5 encoder."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.plan import Plan
from intempo.model.hub import load_pretrained
from intempo.model.t5 import T5Encoder
from intempo.model.weights import load_into, load_tensors, save_tensors

_MAX_TOKENS = 512
_TOKENS_IN_A_BATCH = 4096
_SENTENCE_GAP = re.compile(r"(?<=[.!?])\s+")
_WEIGHTS_NAME = "model.safetensors"

Files = dict[str, bytes]  # a tokenizer's and a config's, by name


def sentences_of(text: str) -> list[str]:
    return _SENTENCE_GAP.split(text.strip())


class Lyrics(NamedTuple):
    text: str
    language: str | None = None


class BaseTextEncoder(nn.Module, ABC):
    """It embeds a script, which is the whole text that it reads for a plan, in units that can be cached."""

    by_sentence: bool
    width: int
    reads_lyrics = False

    def script(self, plan: Plan, lyrics: Lyrics | None = None, keeps_audio: bool = False) -> str:
        return plan.text

    def units(self, script: str) -> list[str]:
        return sentences_of(script) if self.by_sentence else [script]

    def embed(self, script: str) -> Tensor:
        return torch.cat(self.embed_units(self.units(script)))

    @abstractmethod
    def embed_units(self, units: Sequence[str]) -> list[Tensor]:
        """Embed each unit as (tokens, width), on the CPU."""


class TextEncoder(BaseTextEncoder):
    """Embeds captions whole, or a sentence at a time so that sentences can be cached and dropped."""

    def __init__(
        self, source: str | Path, by_sentence: bool, weights: Mapping[str, Tensor] | None = None, is_saved: bool = False
    ) -> None:
        """Load any T5, or only its tokenizer and config if `weights` are given. What `save` wrote loads quickly."""
        super().__init__()
        self.by_sentence = by_sentence
        self._files, weights = _read_saved(Path(source)) if is_saved else _read_pretrained(source, weights)
        try:
            self.tokenizer = Tokenizer.from_buffer(self._files["tokenizer.json"])
            self.encoder = T5Encoder(json.loads(self._files["config.json"]), weights, source).eval()
        except InputError:
            raise
        except (KeyError, TypeError, ValueError):
            raise InputError(f"the tokenizer or config of {source} is missing or damaged") from None
        self.tokenizer.enable_truncation(_MAX_TOKENS)
        self.tokenizer.no_padding()
        self.width = self.encoder.config["d_model"]

    def embed(self, script: str) -> Tensor:
        return super().embed(script)[:_MAX_TOKENS]

    @torch.no_grad()
    def embed_units(self, units: Sequence[str]) -> list[Tensor]:
        """Only texts of one length share a batch, so none is padded."""
        tokens = [self.tokenizer.encode(unit).ids for unit in units]
        embeddings: dict[int, Tensor] = {}
        for length in set(map(len, tokens)):
            alike = [index for index, ids in enumerate(tokens) if len(ids) == length]
            for batch in torch.tensor(alike).split(_TOKENS_IN_A_BATCH // length):
                ids = torch.tensor([tokens[index] for index in batch])
                embeddings.update(zip(batch.tolist(), self.encoder(ids).cpu(), strict=True))
        return [embeddings[index] for index in range(len(units))]

    def save(self, folder: Path) -> None:
        """Write a folder that transformers can load too."""
        save_tensors(self.encoder.named_weights(), folder / _WEIGHTS_NAME, {"format": "pt"})
        for name, content in self._files.items():
            (folder / name).write_bytes(content)


def _read_saved(folder: Path) -> tuple[Files, Mapping[str, Tensor]]:
    files = {path.name: path.read_bytes() for path in folder.glob("*.json")}
    return files, load_tensors(folder / _WEIGHTS_NAME)


def _read_pretrained(source: str | Path, weights: Mapping[str, Tensor] | None) -> tuple[Files, Mapping[str, Tensor]]:
    """Let transformers read a T5, as it knows every layout that they are published in."""
    from transformers import AutoConfig, AutoTokenizer, T5EncoderModel

    tokenizer = load_pretrained(AutoTokenizer, source)
    if weights:
        stock = T5EncoderModel(load_pretrained(AutoConfig, source))
        load_into(stock, weights, source)
    else:
        stock = load_pretrained(T5EncoderModel, source, dtype=torch.float32)
    stock.config.architectures = [T5EncoderModel.__name__]
    texts = {"config.json": stock.config.to_json_string(), "tokenizer.json": tokenizer.backend_tokenizer.to_str()}
    return {name: text.encode() for name, text in texts.items()}, stock.state_dict()

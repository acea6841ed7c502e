"""The text encoder's interface, and the frozen FLAN-T5 encoder."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoTokenizer, T5EncoderModel

from intempo.data_contracts.plan import Plan
from intempo.model.hub import load_pretrained
from intempo.model.weights import load_into

_MAX_TOKENS = 512
_TOKENS_IN_A_BATCH = 4096
_SENTENCE_GAP = re.compile(r"(?<=[.!?])\s+")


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

    def __init__(self, source: str | Path, by_sentence: bool, weights: Mapping[str, Tensor] | None = None) -> None:
        """Load `source`, or only its tokenizer and config if `weights` are given."""
        super().__init__()
        self.by_sentence = by_sentence
        self.tokenizer: Any = load_pretrained(AutoTokenizer, source)
        self.encoder: Any
        if weights:
            self.encoder = T5EncoderModel(load_pretrained(AutoConfig, source))
            load_into(self.encoder, weights, source)
        else:
            self.encoder = load_pretrained(T5EncoderModel, source, dtype=torch.float32)
        self.encoder.eval().requires_grad_(False)
        self.width = self.encoder.config.d_model

    def embed(self, script: str) -> Tensor:
        return super().embed(script)[:_MAX_TOKENS]

    @torch.no_grad()
    def embed_units(self, units: Sequence[str]) -> list[Tensor]:
        """Only texts of one length share a batch, so none is padded."""
        tokens = self.tokenizer(list(units), truncation=True, max_length=_MAX_TOKENS).input_ids if units else []
        embeddings: dict[int, Tensor] = {}
        for length in set(map(len, tokens)):
            alike = [index for index, ids in enumerate(tokens) if len(ids) == length]
            for batch in torch.tensor(alike).split(_TOKENS_IN_A_BATCH // length):
                ids = torch.tensor([tokens[index] for index in batch], device=self.encoder.device)
                embeddings.update(zip(batch.tolist(), self.encoder(ids).last_hidden_state.cpu(), strict=True))
        return [embeddings[index] for index in range(len(units))]

    def save(self, folder: Path) -> None:
        self.tokenizer.save_pretrained(folder)
        self.encoder.save_pretrained(folder)

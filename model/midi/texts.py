"""Texts as unit vectors: TF-IDF, Word2Vec, or the mean hidden state of a hub model."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from intempo.data_contracts.prompts.harmony import find_harmony
from intempo.data_contracts.prompts.rhythm import find_bpms
from intempo.data_contracts.prompts.stated import apply_edits
from intempo.model.hub import load_pretrained
from intempo.model.midi.word2vec import learn_word_vectors
from intempo.model.weights import load_tensors, save_tensors

_WORD = re.compile(r"\w\w+")
_MOST_WORDS = 2048
_MOST_TOKENS = 256
_TEXTS_IN_A_BATCH = 32


def subject_of(text: str) -> str:
    """Remove keys and tempi from a text. The sampler obeys those exactly, so clusters need not tell them apart."""
    return apply_edits(text, [(start, end, "") for start, end, _ in (*find_harmony(text).keys, *find_bpms(text))])


class WordEmbedder:
    """Embeds a text as the sum of its words' vectors."""

    def __init__(self, words: list[str], vectors: Tensor) -> None:
        self.rows, self.vectors = {word: row for row, word in enumerate(words)}, vectors

    def __call__(self, texts: Sequence[str]) -> Tensor:
        rows = ([self.rows[word] for word in _words(text) if word in self.rows] for text in texts)
        return functional.normalize(torch.stack([self.vectors[each].sum(dim=0) for each in rows]))

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        (folder / "words.json").write_text(json.dumps(list(self.rows)))
        save_tensors({"vectors": self.vectors}, folder / "words.safetensors")


class HubEmbedder:
    def __init__(self, source: str | Path) -> None:
        from transformers import AutoModel, AutoTokenizer

        self.tokenizer: Any = load_pretrained(AutoTokenizer, source)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.network: Any = load_pretrained(AutoModel, source, dtype=torch.float32).eval()

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> Tensor:
        encoder = self.network.encoder if self.network.config.is_encoder_decoder else self.network
        order, means = np.argsort([len(text) for text in texts], kind="stable"), []
        for start in range(0, len(texts), _TEXTS_IN_A_BATCH):
            batch = [subject_of(texts[index]) or "Music" for index in order[start : start + _TEXTS_IN_A_BATCH]]
            inputs = self.tokenizer(batch, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt")
            hidden = encoder(**inputs.to(encoder.device)).last_hidden_state
            means.append((hidden * inputs["attention_mask"][..., None]).sum(dim=1).cpu())
        return functional.normalize(torch.cat(means)[order.argsort()])

    def save(self, folder: Path) -> None:
        self.tokenizer.save_pretrained(folder)
        self.network.save_pretrained(folder)


Embedder = WordEmbedder | HubEmbedder


def make_embedder(name: str, texts: Sequence[str], seed: int) -> Embedder:
    """Return the named embedder. TF-IDF and Word2Vec are fitted on `texts`."""
    if name.lower() in ("tfidf", "tf-idf"):
        from sklearn.feature_extraction.text import TfidfVectorizer

        counted = TfidfVectorizer(analyzer=_words, max_features=_MOST_WORDS).fit(texts)
        return WordEmbedder(counted.get_feature_names_out().tolist(), torch.tensor(counted.idf_).float().diag())
    if name.lower() == "word2vec":
        return WordEmbedder(*learn_word_vectors([*map(_words, texts)], seed))
    return HubEmbedder(name)


def load_embedder(folder: Path) -> Embedder:
    if not (folder / "words.json").is_file():
        return HubEmbedder(folder)
    words = json.loads((folder / "words.json").read_bytes())
    return WordEmbedder(words, load_tensors(folder / "words.safetensors")["vectors"])


def _words(text: str) -> list[str]:
    return _WORD.findall(subject_of(text).lower()) or ["music"]

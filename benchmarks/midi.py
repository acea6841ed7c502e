"""MIDI: sampling and tokenising against their baselines, and which text embedding clusters best.

python -m benchmarks.midi sampling
python -m benchmarks.midi tokenising FOLDER...
python -m benchmarks.midi embeddings MUSICCAPS_CSV
"""

import csv
import sys
from functools import partial
from pathlib import Path

import mido
import numpy as np
import torch
from transformers import GPT2Config, GPT2LMHeadModel

from benchmarks.measure import seconds_of
from intempo.data_contracts.midi import tokens
from intempo.data_contracts.settings.midi import ClusterSettings
from intempo.model.midi.clusters import find_clusters, nearest
from intempo.model.midi.network import MidiNetwork
from intempo.model.midi.sampling import sample_events
from intempo.model.midi.texts import make_embedder
from intempo.tasks.scores.reading import read_midi

EVENTS = 700  # two windows' worth, so the cache is rebuilt several times
EMBEDDINGS = (
    "tfidf",
    "word2vec",
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    ClusterSettings().embedding,
)
_ALIKE = {"sad": "sorrowful", "happy": "joyful", "calm": "peaceful", "fast": "quick", "scary": "frightening"}
_ALIKE |= {"loud": "noisy", "slow": "unhurried", "romantic": "loving", "angry": "furious", "rap": "hip-hop"}
_ALIKE |= {"orchestral": "symphonic", "electronic": "synthesised"}
SYNONYMS = [(f"A {first} song", f"A {second} tune") for first, second in _ALIKE.items()]


class Dense:
    """Anything may be played, at about ten notes a second."""

    def __init__(self) -> None:
        self.now = 0

    def latest(self) -> float:
        return self.now + 20

    def allowed_times(self, times: np.ndarray) -> np.ndarray:
        return np.ones(len(times), bool)

    def note_bias(self, time: int, notes: np.ndarray) -> np.ndarray:
        return np.zeros(len(notes))

    def played(self, time: int, duration: int, note: int) -> None:
        self.now = time


@torch.no_grad()
def sampling() -> None:
    gpt = GPT2LMHeadModel(GPT2Config(vocab_size=tokens.VOCABULARY, scale_attn_by_inverse_layer_idx=True)).eval()
    network, none = MidiNetwork(gpt, torch.ones(tokens.CONTROL_OFFSET, dtype=torch.bool)), np.zeros((0, 4), np.int64)
    options = {"context": tokens.WINDOW_EVENTS, "origins": None, "top_p": 0.95, "generator": np.random.default_rng(0)}
    events = sample_events(network, torch.zeros(1), none, none, (0, 10**6), Dense(), **options)
    ours = seconds_of(lambda: [next(events) for _ in range(EVENTS)])
    # The original reads its whole window again for each token. That is timed at some lengths, and summed over all.
    lengths = [1, 128, 256, 512, 768, 1020]
    each = [
        min(seconds_of(partial(gpt, torch.zeros(1, n, dtype=torch.long), use_cache=False)) for _ in "ab")
        for n in lengths
    ]
    theirs = np.interp(np.arange(3 * EVENTS), lengths, each).sum()
    print(f"{EVENTS} events: {ours:.0f} s against {theirs:.0f} s, {theirs / ours:.1f} times as fast")


def tokenise(path: Path) -> np.ndarray:
    score = read_midi(path).score
    return tokens.to_tokens(tokens.Frame(score, steady=False).events(score.notes))


def tokenising(*folders: str) -> None:
    totals = np.zeros(2)
    for folder in folders:
        paths = sorted(Path(folder).glob("*.mid"))
        times = [
            sum(seconds_of(partial(read, path)) for path in paths)
            for read in (tokenise, partial(mido.MidiFile, clip=True))
        ]
        totals += times
        print(f"{Path(folder).name}, {len(paths)} files: {times[0]:.2f} s, {times[1] / times[0]:.1f} times")
    print(f"All: {totals[1] / totals[0]:.1f} times as fast as reading with mido")


def embeddings(table: str) -> None:
    """Pairs of prompts that mean the same should share a cluster, and different pairs should not."""
    texts = [row["caption"] for row in csv.DictReader(Path(table).read_text().splitlines())][::8]
    for name in EMBEDDINGS:
        embedder = make_embedder(name, texts, 0)
        centres, (trial,) = find_clusters(embedder(texts), ClusterSettings(clusters=32))
        first, second = (nearest(embedder(each), centres) for each in zip(*SYNONYMS, strict=True))
        same = (first[:, None] == second).float()
        others = (same.sum() - same.trace()) / (same.numel() - len(same))
        print(
            f"{name}: silhouette {trial.silhouette:.3f}, largest cluster {trial.largest_share:.0%}, "
            f"synonyms together {same.diag().mean():.0%}, unrelated prompts together {others:.0%}",
            flush=True,
        )


if __name__ == "__main__":
    {"sampling": sampling, "tokenising": tokenising, "embeddings": embeddings}[sys.argv[1]](*sys.argv[2:])

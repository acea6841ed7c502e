"""MIDI: an added bass's timing and roots, the speed of each part, and which text embedding clusters best.

python -m benchmarks.midi bass MODEL POP909_FOLDER [tuning]
python -m benchmarks.midi infilling MODEL
python -m benchmarks.midi evaluating MODEL DATASET
python -m benchmarks.midi sampling
python -m benchmarks.midi tokenising FOLDER...
python -m benchmarks.midi embeddings MUSICCAPS_CSV
"""

import csv
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import mido
import numpy as np
import torch
from transformers import GPT2Config, GPT2LMHeadModel

from benchmarks.measure import INTEMPO, measure, seconds_of
from intempo.data_contracts.midi import tokens
from intempo.data_contracts.midi.score import NOTE, Score
from intempo.data_contracts.notes import parse_note
from intempo.data_contracts.settings.midi import ClusterSettings
from intempo.model.midi.clusters import find_clusters, nearest
from intempo.model.midi.composer import Composer
from intempo.model.midi.network import MidiNetwork
from intempo.model.midi.planning import MidiRequest
from intempo.model.midi.sampling import sample_events
from intempo.model.midi.texts import make_embedder
from intempo.model.planning.options import Options
from intempo.tasks.midi.drafts import Draft
from intempo.tasks.scores.reading import MidiFile, parse_midi, read_midi
from intempo.tasks.scores.writing import edited

TOLERANCE = 0.04  # seconds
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


def file_of(notes: np.ndarray) -> bytes:
    """Return a file at 120 BPM, so 960 ticks a second, with these notes."""
    return edited(Draft.of(MidiRequest("", Options(bpm=120, meter=4))).file, notes, notes[:0])


def played_freely(score: Score, seed: int) -> tuple[MidiFile, Callable[[np.ndarray], np.ndarray]]:
    """Return a synthetic performance, with a wandering tempo and no tempo map, and where each written time went."""
    generator, written = np.random.default_rng(seed), np.arange(0, score.duration + 20, 0.25)
    waves = sum(np.sin(2 * np.pi * written / seconds + generator.uniform(0, 7)) for seconds in (7, 17, 53))
    moved = partial(np.interp, xp=written, fp=(0.25 * np.exp(0.06 * waves)).cumsum())
    notes, slips = score.notes.copy(), generator.normal(0, 0.012, len(score.notes))
    for edge in ("start", "end"):
        notes[edge] = 960 * (moved(score.seconds(notes[edge])) + slips)
    return parse_midi(file_of(notes[notes["end"] > notes["start"]])), moved


def bass_scores(composer: Composer, path: Path, is_free: bool) -> np.ndarray:
    """Return an added bass's notes on a labelled beat or half-beat, and in all; and on the root, and on a chord."""
    file, moved = played_freely(read_midi(path).score, int(path.stem)) if is_free else (read_midi(path), np.asarray)
    _, notes = Draft.of(MidiRequest("Add a bass", Options(), accompany=True), file).completed(partial(composer, seed=0))
    starts, beats = file.score.seconds(notes["start"]), np.loadtxt(path.with_suffix(".beats"))[:, 0]
    halves = moved(np.r_[beats, (beats[1:] + beats[:-1]) / 2])
    roots = np.full(len(notes), -1)
    for start, end, label in map(str.split, path.with_suffix(".chords").read_text().splitlines()):
        if label != "N":  # a note just before a change belongs to the new chord
            first, last = moved([float(start), float(end)]) - TOLERANCE
            roots[(starts >= first) & (starts < last)] = parse_note(label.split(":")[0])
    on_time = np.abs(starts[:, None] - halves).min(axis=1) <= TOLERANCE
    return np.array([on_time.sum(), len(notes), (roots == notes["pitch"] % 12).sum(), (roots >= 0).sum()])


def bass(model: str, folder: str, half: str = "held-out") -> None:
    """The beat finder and the steering were tuned on the first, third and so on. The others are held out."""
    composer, paths = Composer.from_pretrained(model), sorted(Path(folder).glob("*.mid"))[half != "tuning" :: 2]
    for name, is_free in (("As they are", False), ("Played freely", True)):
        each = np.array([bass_scores(composer, path, is_free) for path in paths])
        on_time, notes, roots, with_chords = each.sum(axis=0)
        print(
            f"{name}, {len(paths)} pieces, {notes:,} notes: {on_time / notes:.1%} on a beat or half-beat "
            f"(80% or more in {(each[:, 0] >= 0.8 * each[:, 1]).sum()} pieces), {roots / with_chords:.1%} the root",
            flush=True,
        )


def infilling(model: str) -> None:
    """Time a 2 s infill near the end of synthetic files, as they grow in beats and in notes."""
    with tempfile.TemporaryDirectory() as folder:
        for count, seconds in ((5_000, 600), (500_000, 600), (500_000, 7000)):
            notes, numbers = np.zeros(count, NOTE), np.arange(count)
            notes["start"] = numbers * seconds * 8 // count * 120
            notes["end"], notes["pitch"], notes["velocity"] = notes["start"] + 100, 10 + numbers * 7 % 109, 80
            (path := Path(folder, "long.mid")).write_bytes(file_of(notes))
            files = "--midi", path, "--model", model, "--out", Path(folder, "new.mid"), "--overwrite"
            run = measure(INTEMPO, "midi", "generate", "", *files, "--infill", seconds - 9, seconds - 7, "--seed", 0)
            print(f"{count:,} notes in {seconds:,} s: {_against_importing(run.seconds)}", flush=True)


def evaluating(model: str, dataset: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        run = measure(INTEMPO, "midi", "evaluate", "--model", model, "--dataset", dataset, "--out", out, "--prompts", 1)
    print(f"One prompt: {_against_importing(run.seconds)}")


def _against_importing(seconds: float) -> str:
    return (
        f"{seconds:.1f} s, {seconds / measure(sys.executable, '-c', 'import torch').seconds:.1f} times `import torch`"
    )


class Dense:
    """Anything may be played, at about ten notes a second."""

    def __init__(self) -> None:
        self.now = 0

    def latest(self) -> float:
        return self.now + 20

    def time_bias(self, times: np.ndarray) -> np.ndarray:
        return np.zeros(len(times))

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
    benchmarks = (bass, infilling, evaluating, sampling, tokenising, embeddings)
    {each.__name__: each for each in benchmarks}[sys.argv[1]](*sys.argv[2:])

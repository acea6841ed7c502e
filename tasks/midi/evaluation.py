"""Score a MIDI model: its perplexity with and without text, and its answers to prompts."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.midi.instruments import find_instruments
from intempo.data_contracts.midi.score import Score
from intempo.data_contracts.prompts.sentences import full_stop
from intempo.data_contracts.prompts.stated import read_controls
from intempo.data_contracts.seeding import digest, rng_for
from intempo.model.midi.composer import Composer
from intempo.model.midi.planning import MidiRequest
from intempo.model.midi.stored import MidiModel
from intempo.model.midi.training import held_out_batches, perplexities, piece_losses, unseen_percent
from intempo.model.midi.windows import Windows
from intempo.model.planning.options import FASTEST_BPM, SLOWEST_BPM, Options
from intempo.tasks.evaluation.control import Scores, control_scores
from intempo.tasks.evaluation.distances import mean_estimate
from intempo.tasks.midi.drafts import Draft
from intempo.tasks.midi.judging import heard_features, is_playing
from intempo.tasks.midi.pieces import own_caption, stated_controls
from intempo.tasks.midi.shards import Piece
from intempo.tasks.runtime.progress import Progress, no_progress
from intempo.tasks.scores.reading import parse_midi

_SECONDS = 20
_MOST_PIECES = 500
_LONGEST_DESCRIPTION = 600


@dataclass(frozen=True)
class Answer:
    piece: str
    prompt: str
    midi: bytes
    scores: Scores
    own_scores: Scores  # of another answer, which the network gave with no steering

    @property
    def file_name(self) -> str:
        return f"{digest(self.piece)[:12]}.mid"

    @property
    def score(self) -> Score:
        return parse_midi(self.midi).score


def text_perplexities(model: MidiModel, windows: Windows, left_out: Collection[str] = ()) -> dict[str, Any]:
    """Return the test pieces' perplexity with their own text, another's and none, and what their own text gains."""
    if model.config.steady != windows.manifest.steady and model.config.provenance:
        return {"missing": "the model was trained under the other recipe, so its tokens do not compare"}
    numbers = [number for number, piece in enumerate(windows.pieces) if piece["subset"] == "test"]
    numbers = [number for number in numbers if windows.pieces[number]["id"] not in left_out]
    numbers = sorted(numbers, key=lambda number: digest(windows.pieces[number]["id"]))[:_MOST_PIECES]
    texts = model.embed([windows.pieces[number]["text"] for number in numbers])
    variants = {"own text": texts, "shuffled text": texts.roll(1, dims=0), "no text": torch.zeros_like(texts)}
    batches = held_out_batches(windows, numbers, model.config.context_events).values()
    by_piece = map(partial(piece_losses, model.network), batches, torch.stack([*variants.values()], dim=1))
    losses = dict(zip(variants, np.stack([*by_piece], axis=1), strict=True))
    gains = (losses["shuffled text"] - losses["own text"])[:, 0].sum(axis=1)
    gain = mean_estimate(gains.tolist(), "nats a piece")
    return {
        "by_text": {name: perplexities(each) for name, each in losses.items()},
        "gain_over_shuffled": vars(gain),
        "unseen_percent": unseen_percent(model.network, chain(*batches)),
    }


def answer_prompts(model: str, pieces: list[Piece], seed: int) -> list[Answer]:
    """Answer each piece's prompt in a CPU worker, which loads the model once."""
    return answer_here(_cpu_composer(model), pieces, seed, no_progress)


def answer_here(composer: Composer, pieces: list[Piece], seed: int, progress: Progress) -> list[Answer]:
    """Compose from each piece's prompt with a model that is already loaded, and score the result."""
    answers = []
    with progress("generate", len(pieces), "prompt") as advance:
        for piece in pieces:
            draft = Draft.of(MidiRequest(prompt := _prompt(piece), Options(), duration=_SECONDS))
            compose = partial(composer, seed=rng_for(seed, piece["id"], "evaluate").getrandbits(31))
            midi, unsteered = (draft.completed(partial(compose, steered=each))[0] for each in (True, False))
            answers.append(Answer(piece["id"], prompt, midi, _judged(prompt, midi), _judged(prompt, unsteered)))
            advance(1)
    return answers


def _judged(prompt: str, midi: bytes) -> Scores:
    score = parse_midi(midi).score
    playing = [program for program in score.instruments if is_playing(score, program)]
    return _scores(prompt, heard_features(score), score.instruments, playing)


def real_scores(piece: Piece) -> Scores:
    """Score a held-out piece against its own prompt, but not on its key, which was read from the same notes."""
    heard = Features(bpm=piece["heard_bpm"], key=Key.parse(piece["key"]) if piece["key"] else None)
    return _scores(_prompt(piece), heard, piece["instruments"], piece["playing"]) | {"CK": None, "CKD": None}


def _prompt(piece: Piece) -> str:
    """Return a piece's text with its key and tempo, or a caption of its notes if that cannot be planned."""
    bpm = piece["bpm"] and float(np.clip(piece["bpm"], SLOWEST_BPM, FASTEST_BPM))
    playable, rng = piece | {"bpm": bpm, "meter": None}, rng_for(0, piece["id"], "prompt")
    prompt = piece["text"]
    if piece["text_from"] != "notes":
        prompt = " ".join([full_stop(prompt[:_LONGEST_DESCRIPTION]), *stated_controls(playable, rng)])
    try:
        Draft.of(MidiRequest(prompt, Options(), duration=_SECONDS))
    except InputError:
        return own_caption(playable, rng)
    return prompt


def _scores(prompt: str, heard: Features, present: list[int], playing: list[int]) -> Scores:
    stated, wanted = read_controls(prompt), set(find_instruments(prompt).wanted)
    controls = control_scores(Features(bpm=stated.tempo, key=stated.key), heard)
    return {
        "only_those": 100.0 * (set(present) <= wanted) if wanted else None,
        "all_playing": 100.0 * (set(playing) >= wanted) if wanted else None,
        **{name: controls[name] for name in ("CK", "CKD", "TB", "TBT")},
    }


@lru_cache(maxsize=1)
def _cpu_composer(model: str) -> Composer:
    return Composer.from_pretrained(model, "cpu")

"""Train the transformer, and measure its perplexity."""

import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from transformers import GPT2Config, GPT2LMHeadModel

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.midi import tokens
from intempo.data_contracts.settings.midi import MidiModelConfig, MidiTrainSettings
from intempo.model.denoisers.base import zeroed
from intempo.model.devices import fast_dtype
from intempo.model.midi.clusters import find_clusters
from intempo.model.midi.network import MidiNetwork, SharedParts
from intempo.model.midi.stored import MidiModel, load_midi_model, save_midi_model
from intempo.model.midi.texts import make_embedder
from intempo.model.midi.windows import Windows
from intempo.model.training.loop import Callbacks, Log, fit, kept_loss
from intempo.model.training.objective import Batch, Objective

_TEXT_DROPOUT = 0.15
_FROM_THE_START = 0.25  # of crops, so that a short context also learns how a piece opens
_WINDOWS_IN_A_BATCH = 8


def _excerpt(record: np.void, first: int, count: int) -> np.ndarray:
    """Cut `count` events from a window, counting their times from the first one's bar."""
    body = record["tokens"][1 + 3 * first :][: 3 * count]
    events = tokens.from_tokens(body[body != tokens.SEPARATOR])
    bar = int(record["bar"])
    window = np.r_[record["tokens"][0], tokens.to_tokens(events, int(events[:, 0].min()) // bar * bar)]
    return np.pad(window.astype(np.int64), (0, 1 + 3 * count - len(window)), constant_values=tokens.SEPARATOR)


def _length(record: np.void) -> int:
    return int((record["tokens"][1::3] != tokens.SEPARATOR).sum())


class MidiObjective(Objective):
    network: MidiNetwork

    def __init__(self, network: MidiNetwork, windows: Windows, texts: Tensor, context: int) -> None:
        # Whole pieces count four times: most requests have nothing to anticipate.
        rows = np.concatenate([windows.rows("train"), *[windows.rows("train", only_whole=True)] * 3])
        super().__init__(network, rows, windows.rows("validation"))
        self.windows, self.texts, self.context = windows, texts, context

    def batch(self, rows: Iterable[tuple[int, int]], rng: Random, training: bool) -> Batch:
        excerpts, texts = [], []
        for shard, row in rows:
            record = self.windows.records(shard)[row]
            first = 0 if rng.random() < _FROM_THE_START else rng.randint(0, max(0, _length(record) - self.context))
            excerpts.append(_excerpt(record, first, self.context))
            texts.append(self.texts[int(record["piece"])] * (not training or rng.random() >= _TEXT_DROPOUT))
        return {"windows": torch.from_numpy(np.stack(excerpts)), "texts": torch.stack(texts)}

    def forward(self, batch: Batch) -> Tensor:
        losses, counts = self.network(batch["windows"], batch["texts"]).sum(dim=1)
        return losses / counts.clamp(min=1)


def train_midi(
    windows: Windows, settings: MidiTrainSettings, out: Path, work: Path, callbacks: Callbacks
) -> Log | None:
    if not len(windows.rows("validation")):
        raise InputError("training needs at least three different pieces, as two are held out")
    model, texts = _starting_model(windows, settings)
    log = fit(MidiObjective(model.network, windows, texts, settings.context_events), settings, work, callbacks)
    if log is not None:
        origin = {"dataset_version": windows.manifest.dataset_version, "validation_loss": kept_loss(log, settings)}
        model.config = model.config.model_copy(update={"provenance": origin | {"settings": settings.model_dump()}})
        save_midi_model(model, out)
    return log


def _starting_model(windows: Windows, settings: MidiTrainSettings) -> tuple[MidiModel, Tensor]:
    """Return the model to train and each piece's embedded text. A fine-tuned model keeps any clusters that it has."""
    torch.manual_seed(settings.seed)
    steady = windows.manifest.steady
    model = load_midi_model(settings.init_from) if settings.init_from else _new_model(settings)
    if model.config.steady and not steady:
        raise InputError(f"{settings.init_from} was trained under the default recipe; build the dataset with that")
    network, texts = model.network, [piece["text"] for piece in windows.pieces]
    in_training = torch.tensor([piece["subset"] == "train" for piece in windows.pieces])
    adds_text = not model.embedder and settings.conditioning != "none"
    if adds_text:
        taught = [text for text, is_so in zip(texts, in_training, strict=True) if is_so]
        model.embedder = make_embedder(settings.embedding, taught, settings.seed)
    vectors = model.embed(texts)
    if adds_text and settings.conditioning == "prefix":
        network.prefix = zeroed(nn.Linear(vectors.shape[1], network.gpt.config.n_embd))
    elif adds_text:
        network.centres, _ = find_clusters(vectors[in_training], settings)
        _add_cluster_tokens(network, len(network.centres))
    conditioning = settings.conditioning if adds_text else model.config.conditioning
    model.config = MidiModelConfig(steady=steady, context_events=settings.context_events, conditioning=conditioning)
    for shard in np.unique(windows.rows("train")[:, 0]).tolist():
        used = np.flatnonzero(np.bincount(windows.records(shard)["tokens"].ravel())[: tokens.CONTROL_OFFSET])
        network.seen[used] = True
    network.seen[: tokens.TIMES] = torch.arange(tokens.TIMES) % (tokens.STEADY_GRAIN if steady else 1) == 0
    return model, vectors


def _new_model(settings: MidiTrainSettings) -> MidiModel:
    if settings.width % settings.heads:
        raise InputError(f"a width of {settings.width} cannot be shared among {settings.heads} heads")
    sizes = {"vocab_size": tokens.VOCABULARY, "n_embd": settings.width, "n_layer": settings.layers}
    dropouts = {"resid_pdrop": settings.dropout, "embd_pdrop": settings.dropout, "attn_pdrop": 0.0}
    others = {"activation_function": "gelu", "bos_token_id": tokens.SEPARATOR, "eos_token_id": tokens.SEPARATOR}
    gpt = GPT2LMHeadModel(GPT2Config.from_dict({"n_head": settings.heads} | sizes | dropouts | others))
    network = MidiNetwork(gpt, torch.zeros(tokens.CONTROL_OFFSET, dtype=torch.bool))
    network.shared_parts = SharedParts(settings.width)
    return MidiModel(MidiModelConfig(), network, None)


@torch.no_grad()
def _add_cluster_tokens(network: MidiNetwork, clusters: int) -> None:
    """Add a copy of both flag tokens for each cluster, so that the model's output is unchanged at first."""
    network.gpt.resize_token_embeddings(tokens.VOCABULARY + 2 * clusters, mean_resizing=False)
    table = network.gpt.transformer.wte.weight
    table[tokens.VOCABULARY :] = table[tokens.AUTOREGRESS : tokens.VOCABULARY].repeat(clusters, 1)


def held_out_batches(windows: Windows, pieces: Iterable[int], context: int) -> dict[int, list[Tensor]]:
    """Cut each of these test pieces into batches of excerpts. A batch's are of one length, so none is padded."""
    excerpts: dict[int, dict[int, list[np.ndarray]]] = {piece: defaultdict(list) for piece in pieces}
    for shard, row in windows.rows("test", only_whole=True).tolist():
        record = windows.records(shard)[row]
        if (piece := int(record["piece"])) in excerpts:
            for first in range(0, length := _length(record), context):
                excerpts[piece][count := min(context, length - first)].append(_excerpt(record, first, count))
    return {
        piece: [batch for alike in each.values() for batch in torch.tensor(np.stack(alike)).split(_WINDOWS_IN_A_BATCH)]
        for piece, each in excerpts.items()
    }


@torch.inference_mode()
def piece_losses(network: MidiNetwork, batches: list[Tensor], texts: Tensor) -> np.ndarray:
    """Return a piece's summed losses and counts of times, durations and notes under each text, as (texts, 2, 3)."""
    dtype, texts = fast_dtype(device := network.seen.device), texts.to(device)
    totals = np.zeros((len(texts), 2, 3))
    with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
        # Texts that the network cannot tell apart, such as two in one cluster, share a pass.
        openings = network.opening(torch.full((len(texts),), tokens.AUTOREGRESS, device=device), texts)
        for number, text in enumerate(texts):
            twin = next((each for each in range(number) if openings[each].equal(openings[number])), None)
            if twin is not None:
                totals[number] = totals[twin]
                continue
            for batch in batches:
                totals[number] += network(batch.to(device), text.expand(len(batch), -1)).cpu().numpy()
    return totals


def unseen_percent(network: MidiNetwork, batches: Iterable[Tensor]) -> dict[str, float]:
    """Return the percentage of these excerpts' durations, and of their notes, that training never showed."""
    triples = torch.cat([torch.empty(0, 3, dtype=torch.long), *(batch[:, 1:].reshape(-1, 3) for batch in batches)])
    _, durations, notes = (100 * (~network.seen.cpu()[triples]).sum(dim=0) / max(len(triples), 1)).tolist()
    return {"duration": durations, "note": notes}


def perplexities(losses: np.ndarray) -> dict[str, float]:
    """Return the perplexity of onsets, durations and notes, and of whole events, which is their product."""
    onset, duration, note = losses[:, 0].sum(axis=0) / np.maximum(losses[:, 1].sum(axis=0), 1)
    means = {"event": onset + duration + note, "onset": onset, "duration": duration, "note": note}
    return {name: math.exp(mean) for name, mean in means.items()}

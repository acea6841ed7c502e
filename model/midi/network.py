"""GPT-2 over anticipatory tokens. Each place in a triple chooses only among the tokens that can stand there."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from intempo.data_contracts.midi import tokens
from intempo.data_contracts.midi.tokens import CONTROL_OFFSET, SEPARATOR, SLOT_OFFSETS, VOCABULARY
from intempo.model.midi.clusters import nearest

_UNSEEN_LOGIT = -15.0
_SLOT_EDGES = [*SLOT_OFFSETS.tolist(), CONTROL_OFFSET]


class SharedParts(nn.Module):
    """Embeddings of what tokens have in common, such as a pitch or a place in the bar, added to their own.

    Most of the 55,000 tokens are too rare to be learned one by one from a small corpus.
    """

    parts: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        time, length, note = (np.arange(count) for count in (tokens.TIMES, tokens.DURATIONS, tokens.REST + 1))
        beat, is_drum = tokens.STEADY_QUARTER, note >= 128 * 128
        slots: list[list[np.ndarray]] = [
            [time % beat, time % (3 * beat), time % (4 * beat), time // beat],
            [np.log1p(length) // 0.25, length // beat, length % beat // 4, 0 * length],
            [note // 128, note // 1024, note % 128 + 128 * is_drum, np.where(is_drum, 12, note % 128 % 12)],
        ]
        count, numbered = 3, []  # 0 is nothing, 1 marks an event and 2 a control
        for columns in slots:
            sizes = np.cumsum([count, *(int(column.max()) + 1 for column in columns)])
            numbered.append(np.column_stack(columns).astype(np.int64) + sizes[:-1])
            count = int(sizes[-1])
        events = np.pad(np.concatenate(numbered), ((0, 0), (0, 1)), constant_values=1)
        parts = np.concatenate([events, events[:-1] + np.array([0, 0, 0, 0, 1]), np.zeros((1, 5), np.int64)])
        self.register_buffer("parts", torch.from_numpy(parts), persistent=False)
        self.table = nn.Parameter(0.02 * torch.randn(count, width) * (torch.arange(count) > 0)[:, None])

    def forward(self, ids: Tensor) -> Tensor:
        parts = self.parts[ids.clamp(max=SEPARATOR).flatten()]
        return functional.embedding_bag(parts, self.table, mode="sum", padding_idx=0).unflatten(0, ids.shape)


class MidiNetwork(nn.Module):
    """Text comes as a cluster token, given `centres`, or as one more position, given `prefix`."""

    seen: Tensor
    centres: Tensor | None

    def __init__(self, gpt: Any, seen: Tensor, centres: Tensor | None = None, prefix: nn.Linear | None = None) -> None:
        super().__init__()
        self.gpt, self.prefix = gpt, prefix
        self.shared_parts: SharedParts | None = None
        self.register_buffer("seen", seen)  # the event tokens that it was trained to predict
        self.register_buffer("centres", centres)

    def embed(self, ids: Tensor, output: bool = False) -> Tensor:
        rows = functional.embedding(ids, (self.gpt.lm_head if output else self.gpt.transformer.wte).weight)
        return rows + self.shared_parts(ids) if self.shared_parts else rows

    @torch.no_grad()
    def merge_shared_parts(self) -> None:
        """Fold the shared embeddings into the token table, leaving a stock GPT-2."""
        if self.shared_parts:
            table = self.gpt.transformer.wte.weight
            table += self.shared_parts(torch.arange(len(table), device=table.device))
            self.shared_parts = None

    def opening(self, flags: Tensor, texts: Tensor) -> Tensor:
        """Embed the flag and the text that precede the events. A vector of zeros means no text."""
        if self.centres is not None:
            clustered = VOCABULARY + 2 * nearest(texts, self.centres) + flags - tokens.AUTOREGRESS
            flags = torch.where(texts.any(dim=1), clustered, flags)
        opening = self.embed(flags[:, None])
        return torch.cat([self.prefix(texts)[:, None], opening], dim=1) if self.prefix else opening

    def candidates(self, slot: int, only_seen: bool) -> Tensor:
        ids = torch.arange(_SLOT_EDGES[slot], _SLOT_EDGES[slot + 1], device=self.seen.device)
        return ids[self.seen[ids]] if only_seen else ids

    def forward(self, windows: Tensor, texts: Tensor) -> Tensor:
        """Return the summed losses and the counts of times, durations and notes, as (2, 3).

        Windows are padded with separators. Controls are given, so they are not scored, nor is the first time.
        """
        embedded = torch.cat([self.opening(windows[:, 0], texts), self.embed(windows[:, 1:-1])], dim=1)
        hidden = self.gpt.transformer(inputs_embeds=embedded, use_cache=False).last_hidden_state
        hidden = hidden[:, 1 - windows.shape[1] :].unflatten(1, (-1, 3))
        triples = windows[:, 1:].unflatten(1, (-1, 3))
        is_event = triples[..., 0] < CONTROL_OFFSET
        latest = torch.where(is_event, triples[..., 0], -1).cummax(dim=1).values
        previous = functional.pad(latest[:, :-1], (1, 0), value=-1)
        totals = []
        for slot in range(3):
            scored = is_event & (previous >= 0) if slot == 0 else is_event
            ids = self.candidates(slot, only_seen=True)
            if not self.training:  # other unseen tokens have too little probability to be worth computing
                ids = torch.cat([ids, triples[..., slot][scored]]).unique()
            if slot == 0:
                ids = ids[ids <= latest.max().clamp(min=0) + tokens.LONGEST_GAP]
            logits = (hidden[:, :, slot][scored] @ self.embed(ids, output=True).T).float()
            if not self.training:
                logits += _UNSEEN_LOGIT * ~self.seen[ids]
            if slot == 0:  # time never runs back, and rests keep any gap to a second
                gaps = ids - previous[scored][:, None]
                logits.masked_fill_((gaps < 0) | (gaps > tokens.LONGEST_GAP), -torch.inf)
            targets = torch.searchsorted(ids, triples[..., slot][scored])
            totals.append(torch.stack([functional.cross_entropy(logits, targets, reduction="sum"), scored.sum()]))
        return torch.stack(totals, dim=1)

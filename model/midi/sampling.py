"""Nucleus sampling, an event at a time, with a key-value cache and a sliding window."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from intempo.data_contracts.midi import tokens
from intempo.data_contracts.midi.tokens import LONGEST_GAP, REST, SLOT_OFFSETS, Events
from intempo.model.midi.network import MidiNetwork

_LATEST_TIME = tokens.TIMES - 2 * tokens.LEAD
_MOST_PROPOSALS = 5


class _Proposal(NamedTuple):
    time: int
    duration: int
    note_logits: np.ndarray
    chance: float  # that the network would follow them with a note that the rules allow


class Rules(Protocol):
    """The limits on what may be played. Times are steps; a note is 128 * instrument + pitch."""

    def latest(self) -> float: ...
    def time_bias(self, times: Events) -> np.ndarray: ...

    def note_bias(self, time: int, notes: Events) -> np.ndarray: ...

    def played(self, time: int, duration: int, note: int) -> None: ...


class _Window:
    """The events that the network has read. When it is full, its later half is read again from the first position."""

    def __init__(self, network: MidiNetwork, opening: Tensor, size: int, origins: Events | None, start: int) -> None:
        self.network, self.opening, self.size, self.origins = network, opening, size, origins
        self.events: list[list[int]] = []
        self.unread: list[int] = []
        self.origin = start
        self.cache: DynamicCache | None = None

    def make_room(self, new: Events, now: int) -> None:
        """Add `new` to the window, sliding it if there would be no room for one more event."""
        self.events += new.tolist()
        if self.cache is None or len(self.events) >= self.size or now - self.origin > _LATEST_TIME:
            recent = [event for event in self.events[-(self.size // 2) :] if now - event[0] < _LATEST_TIME // 2]
            self.events, self.cache, self.unread = recent, None, []
            new = np.array(recent, np.int64).reshape(-1, 4)
            self.origin = tokens.origin(np.vstack([new, [now, 0, 0, 0]]), self.origins)
        self.unread += tokens.to_tokens(new, self.origin).tolist()

    def forget(self, count: int) -> None:
        assert self.cache
        self.cache.crop(-count)

    def hidden(self) -> Tensor:
        embedded = self.network.embed(torch.tensor([self.unread], dtype=torch.long, device=self.opening.device))
        if self.cache is None:
            self.cache, embedded = DynamicCache(), torch.cat([self.opening, embedded], dim=1)
        self.unread = []
        return self.network.gpt.transformer(None, self.cache, inputs_embeds=embedded).last_hidden_state[0, -1]


@torch.inference_mode()
def sample_events(
    network: MidiNetwork,
    text: Tensor,
    history: Events,
    controls: Events,
    span: tuple[int, int],
    rules: Rules,
    *,
    context: int,
    origins: Events | None,
    top_p: float,
    generator: np.random.Generator,
) -> Iterator[tuple[int, int, int]]:
    """Sample the time, duration and note of each event in `span`, after `history` and around `controls`."""
    start, end = span
    flag = torch.tensor([tokens.ANTICIPATE if len(controls) else tokens.AUTOREGRESS], device=text.device)
    window = _Window(network, network.opening(flag, text[None]), context, origins, start)
    ids = [network.candidates(slot, only_seen=True) for slot in range(3)]
    tables = [network.embed(each, output=True) for each in ids]
    times, durations, notes = (each.cpu().numpy() - offset for each, offset in zip(ids, SLOT_OFFSETS, strict=True))

    def logits(table: Tensor) -> np.ndarray:
        return (table @ window.hidden()).float().cpu().numpy()

    def propose(time: int) -> _Proposal:
        window.unread.append(time - window.origin)
        duration = int(durations[_nucleus(logits(tables[1]) + np.where(durations > 0, 0, -np.inf), top_p, generator)])
        window.unread.append(duration + int(SLOT_OFFSETS[1]))
        own, bias = logits(tables[2]), rules.note_bias(time, notes)
        odds = np.exp(own - own.max())
        return _Proposal(time, duration, own + bias, float(odds[bias > -np.inf].sum() / odds.sum()))

    history = tokens.with_rests(history, start)
    new, controls = tokens.anticipate(history, controls)
    now = int(history[-1, 0]) if len(history) else 0
    while True:
        due = int(np.searchsorted(controls[:, 0], now + tokens.LEAD, side="right"))
        window.make_room(np.concatenate([new, controls[:due]]), now)
        controls, rest = controls[due:], now + LONGEST_GAP
        first, last = np.searchsorted(times, (now - window.origin, rest - window.origin + 1))
        ahead = times[first:last] + window.origin
        bias = np.where(ahead == rest, 0, rules.time_bias(ahead))
        allowed = (ahead >= start) & (bias > -np.inf) | (ahead == rest)
        if (latest := rules.latest()) <= rest:
            allowed, bias[ahead == latest] = allowed & (ahead < latest) | (ahead == latest), 0
        elif not window.events:  # the first time of a window is never learned
            allowed[allowed.argmax() + 1 :] = False
        time_logits = logits(tables[0][first:last]) + np.where(allowed, bias, -np.inf)
        now = int(ahead[_nucleus(time_logits, top_p, generator)])
        if now >= end:
            return
        if now == rest != latest:
            new = np.array([[now, 0, REST, 0]])
            continue
        time_logits[(ahead >= end) | (ahead == rest) & (rest != latest)] = -np.inf
        # A time and a duration are chosen with some note in mind. Where the rules forbid it, they are chosen again.
        proposals = [propose(now)]
        while generator.random() > proposals[-1].chance:
            window.forget(2)
            if len(proposals) == _MOST_PROPOSALS:
                proposals.sort(key=lambda proposal: proposal.chance)
                window.unread += [proposals[-1].time - window.origin, proposals[-1].duration + int(SLOT_OFFSETS[1])]
                break
            proposals.append(propose(int(ahead[_nucleus(time_logits, top_p, generator)])))
        now, duration, note_logits, _ = proposals[-1]
        note = int(notes[_nucleus(note_logits, top_p, generator)])
        window.unread.append(note + int(SLOT_OFFSETS[2]))
        window.events.append([now, duration, note, 0])
        new = new[:0]
        rules.played(now, duration, note)
        yield now, duration, note


def _nucleus(logits: np.ndarray, top_p: float, generator: np.random.Generator) -> int:
    """Sample an index from the likeliest choices whose probabilities add up to `top_p`."""
    possible = np.flatnonzero(logits > logits.max() - 20)
    order = possible[np.argsort(-logits[possible], kind="stable")]
    mass = np.exp(logits[order] - logits[order[0]]).cumsum()
    return int(order[np.searchsorted(mass, generator.random() * mass[np.searchsorted(mass, top_p * mass[-1])])])

"""Decide the key and the chords of every bar."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from intempo.data_contracts.chords import Bar
from intempo.data_contracts.keys import Key
from intempo.data_contracts.modes import key_in
from intempo.data_contracts.plan import Marking
from intempo.data_contracts.prompts.asked import KeyChange, Request
from intempo.model.planning.defaults import own_mode
from intempo.model.planning.layout import Layout

# Gives a progression for a section that has none, from its name, key and mode.
Chooser = Callable[[str, Key, str | None], Sequence[Bar]]


class Tonality(NamedTuple):
    key: Key
    mode: str | None
    named: Key  # the last key that was given by name, in which chords are taken to be written


def tonalities(request: Request, layout: Layout, opening: Marking) -> list[Tonality]:
    """Return each bar's key. A section's own key and changes end with it."""
    changes, found = layout.timed(request.key_changes), []
    for part in layout.parts:
        section, own = part.section, layout.timed(part.section.key_changes, part)
        for bar in range(part.first, part.end):
            tonality = _changed(Tonality(opening.key, opening.mode, opening.key), changes, bar)
            if section.key or section.mode:
                key = section.key or key_in(tonality.key.tonic, section.mode or "major")
                tonality = Tonality(key, own_mode(section.mode), key)
            found.append(_changed(tonality, own, bar))
    return found[: layout.bars]


def _changed(tonality: Tonality, changes: list[tuple[int, KeyChange]], bar: int) -> Tonality:
    for start, change in changes:
        if start <= bar:
            key = change.after(tonality.key)
            if change.key or change.mode:
                key = key_in(key.tonic, change.mode) if change.mode else key
                tonality = Tonality(key, own_mode(change.mode), key)
            else:
                tonality = tonality._replace(key=key)
    return tonality


def harmonised(written: Sequence[Bar], layout: Layout, keys: list[Tonality], choose: Chooser) -> Iterator[Bar]:
    """Yield each bar's chords: its section's, or else the piece's `written` ones, or else chosen ones.

    Chords are first played as written. When they come round again in another key, they move with it.
    """
    first_keys: dict[tuple[Sequence[Bar], int, int], Key] = {}
    for part in layout.parts:
        bars, since = part.section.chords_by_bar or tuple(written), 0
        for index, (key, mode, named) in enumerate(keys[part.first : part.end]):
            if bars:
                place = index % len(bars)
                yield moved(bars[place], first_keys.setdefault((bars, part.origin, place), named), key)
                continue
            if index and keys[part.first + index - 1].named != named:
                since = index
            chosen = choose(part.section.name, named, mode)
            yield moved(chosen[(index - since) % len(chosen)], named, key)


def moved(bar: Bar, old: Key, new: Key) -> Bar:
    steps = semitones_between(old, new)
    return tuple(chord and chord.transposed(steps, new) for chord in bar) if steps else bar


def semitones_between(old: Key, new: Key) -> int:
    """Return how far music moves to take on another key's notes. It does not move to its relative key."""
    relative = 0 if new.mode == old.mode else 3 if new.mode == "minor" else -3
    return (new.tonic + relative - old.tonic) % 12

"""Decide which instruments play the new notes, and which of a file's parts are left alone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.midi.instruments import (
    DRUMS,
    MELODY,
    Ensemble,
    Mention,
    covered_by,
    find_mentions,
    instrument_name,
    kind_of,
    parse_instruments,
)
from intempo.data_contracts.midi.score import Notes, Score
from intempo.data_contracts.midi.stances import Stance, is_said_to_be_alone, is_said_to_join
from intempo.data_contracts.prompts.sentences import listed

Action = Literal["new", "continue", "infill", "accompany"]

_MOST_INSTRUMENTS = 24
_PIANO = 0
_DENIALS = (Stance.UNWANTED, Stance.SPARED)


@dataclass(frozen=True)
class Cast:
    ensemble: Ensemble  # if it wants no instrument, the model chooses among those that are not unwanted
    replaced: tuple[int, ...] = ()  # the instruments whose notes an infill removes


def cast_for(prompt: str, names: str | None, action: Action, score: Score, nearby: Notes) -> Cast:
    """Return the cast that a prompt asks for, or that `names` list. `nearby` are the notes that are replaced or end."""
    mentions = find_mentions(prompt)
    if action == "infill":
        mentions = _with_the_melody_named(mentions, nearby)
    mentions = [mention for mention in mentions if mention.program != MELODY]
    if names:
        programs, stance = parse_instruments(names), Stance.ADDED if action == "accompany" else Stance.REWRITTEN
        protected = [each for each in mentions if each.stance is Stance.KEPT and action == "infill"]
        mentions = [*(Mention(program, stance) for program in programs), *protected]
    playing = tuple(dict.fromkeys(nearby["instrument"].tolist()))
    if action == "accompany":
        cast = _accompanying(mentions, score.instruments)
    elif action == "infill":
        cast = _infilling(mentions, score.instruments, playing)
    else:
        cast = _going_on(mentions, score.instruments, playing)
    if len(cast.ensemble.wanted) > _MOST_INSTRUMENTS:
        raise InputError(f"{len(cast.ensemble.wanted)} instruments are too many; the most is {_MOST_INSTRUMENTS}")
    return cast


def section_ensemble(description: str, song: Ensemble, before: Ensemble) -> Ensemble:
    """Return a section's instruments: the song's, with the changes that its description asks for.

    If the song names none, a description that adds or leaves out some changes those of the section `before`.
    """
    mentions = [each for each in find_mentions(description) if each.program != MELODY]
    named = _meant(_programs(mentions, _DENIALS, invert=True), list(song.wanted))
    denied, base = _covered(_programs(mentions, _DENIALS)), song.wanted
    if named and is_said_to_be_alone(description):
        base = ()
    elif not base and named and is_said_to_join(description):
        base = before.wanted or (_PIANO,)
    elif not base and denied and not named:
        base = before.wanted
    wanted = dict.fromkeys([*(each for each in base if each not in denied), *named])
    return Ensemble(tuple(wanted), (*song.unwanted, *denied))


def _accompanying(mentions: list[Mention], own: list[int]) -> Cast:
    """An instrument that the file has is doubled only if it is asked for, or if no other is named."""
    asked = _programs(mentions, (Stance.ADDED, Stance.REWRITTEN))
    absent = [each for each in _programs(mentions, (Stance.NAMED,)) if not _in_file(each, own)]
    pointed_at = [each for each in _programs(mentions, (Stance.POINTED_AT,)) if not _in_file(each, own)]
    kept = _programs(mentions, (Stance.KEPT, Stance.POINTED_AT, *_DENIALS))
    named = [each for each in _programs(mentions, (Stance.NAMED,)) if each not in kept]
    wanted = [*asked, *absent] or pointed_at or named
    return Cast(Ensemble(tuple(dict.fromkeys(wanted)), _covered([*kept, *own])))


def _infilling(mentions: list[Mention], own: list[int], playing: tuple[int, ...]) -> Cast:
    for program in _programs(mentions, (Stance.KEPT,)):
        if not _in_file(program, own):
            has = listed([*map(instrument_name, own[:_MOST_INSTRUMENTS])])
            raise InputError(f"the file has no {instrument_name(program)} to keep; it has {has}")
    added, dropped = _programs(mentions, (Stance.ADDED,)), _covered(_programs(mentions, (Stance.UNWANTED,)))
    kept = _covered(_programs(mentions, (Stance.KEPT, Stance.SPARED)))
    rewritten = _meant(_programs(mentions, (Stance.REWRITTEN,)), own, kept)
    rewritten += [each for each in _meant(_programs(mentions, (Stance.NAMED,)), own) if each not in (*kept, *dropped)]
    if not rewritten and not added:  # "a solo for the flute", as against "a new bass for the flute"
        rewritten = [each for each in _meant(_programs(mentions, (Stance.POINTED_AT,)), own) if each not in kept]
    if not rewritten and not added:
        rewritten = [each for each in playing if each not in (*kept, *dropped)][:_MOST_INSTRUMENTS]
        if not rewritten:
            raise InputError("every instrument in that range is kept or ruled out; name one to write")
    replaced = (*rewritten, *(each for each in dropped if each not in kept))
    return Cast(Ensemble(tuple(dict.fromkeys([*rewritten, *added])), (*kept, *dropped)), replaced)


def _going_on(mentions: list[Mention], own: list[int], playing: tuple[int, ...]) -> Cast:
    """The instruments that were playing go on, unless the prompt lists others in their place."""
    denied = _covered(_programs(mentions, _DENIALS))
    wanted = _meant(_programs(mentions, _DENIALS, invert=True), own)
    if not _programs(mentions, (Stance.NAMED, Stance.REWRITTEN)):
        wanted += [each for each in playing if each not in (*denied, *wanted)][: _MOST_INSTRUMENTS - len(wanted)]
    return Cast(Ensemble(tuple(dict.fromkeys(wanted)), denied))


def _with_the_melody_named(mentions: list[Mention], notes: Notes) -> list[Mention]:
    """Take a melody that is kept or rewritten to be the highest part, if it has an instrument to itself."""
    pitched = [each for each in np.unique(notes["instrument"]).tolist() if each != DRUMS]
    highest = max(pitched, key=lambda each: np.median(notes["pitch"][notes["instrument"] == each]), default=MELODY)
    named = []
    for program, stance in mentions:
        is_kept = stance in (Stance.KEPT, Stance.SPARED)
        if program == MELODY and is_kept and len(pitched) == 1 and not _programs(mentions, (Stance.ADDED,)):
            raise InputError(f"cannot keep the melody apart from the rest, as {instrument_name(highest)} plays both")
        is_meant = program == MELODY and (is_kept or (stance is Stance.REWRITTEN and len(mentions) == 1))
        named.append(Mention(highest if is_meant else program, stance))
    return named


def _programs(mentions: list[Mention], stances: tuple[Stance, ...], invert: bool = False) -> list[int]:
    return [program for program, stance in mentions if (stance in stances) != invert]


def _covered(programs: list[int]) -> tuple[int, ...]:
    return tuple(each for program in programs for each in covered_by(program))


def _in_file(program: int, own: list[int]) -> bool:
    return any(each in own for each in covered_by(program))


def _meant(programs: list[int], own: list[int], kept: tuple[int, ...] = ()) -> list[int]:
    """Return the programs, with a plain word such as "the bass" standing for the one that the file has."""
    meant = []
    for program in programs:
        alike = [each for each in own if each in kind_of(program)]
        meant += [each for each in alike if each not in kept] or alike or [program]
    return meant

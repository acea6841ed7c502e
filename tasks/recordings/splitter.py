"""Give each recording a split, for good. Sources follow their recording, whatever they are called."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.recordings import Edition
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.sources import SPLITS, Rejection, Source, Split
from intempo.tasks.recordings.recognising import Matcher, recognise

Family = tuple[list[Source], ...]  # the copies of each recording that a group joins
_LARGEST_LOSS = 0.1
_NONE: list[str] = []  # shared by all new editions, as there may be millions


class Quota(NamedTuple):
    """How many sources a held-out split should have."""

    size: int
    is_asked: bool = False  # by the user, so that falling short is an error
    grows: bool = False  # else it is filled only while empty


@dataclass(frozen=True)
class Assignment:
    sources: list[Source]  # those that are in a split
    splits: dict[str, Split]  # by source id
    rejections: list[Rejection]
    known: list[Edition]  # every edition ever seen

    @property
    def membership(self) -> dict[Split, list[str]]:
        return {split: sorted(each.id for each in self.sources if self.splits[each.id] == split) for split in SPLITS}

    @property
    def editions(self) -> list[Edition]:
        """Return every edition ever seen, with the sources that have it now."""
        having: dict[str, list[Source]] = defaultdict(list)
        for source in sorted(self.sources, key=lambda source: source.id):
            having[source.signature].append(source)
        editions = [replace(each) for each in sorted(self.known, key=lambda each: each.signature)]
        for edition in editions:
            sources = having[edition.signature]
            edition.sources = [source.id for source in sources]
            edition.captions = [caption_digest(source.table_caption) for source in sources]
            edition.group = sources[-1].group if sources else edition.group
        return editions

    @property
    def summary(self) -> str:
        return "Sources: " + ", ".join(f"{len(names)} {split}" for split, names in self.membership.items())

    def without(self, rejections: list[Rejection]) -> "Assignment":
        """Leave these sources out. Their recordings keep their splits, for a later build that can read them."""
        names = {rejection.source_id for rejection in rejections}
        if not (sources := [source for source in self.sources if source.id not in names]):
            raise InputError(f"no row is usable: {rejections[0].detail}")
        return replace(self, sources=sources, rejections=self.rejections + rejections)


def caption_digest(caption: str) -> str:
    return digest(caption)[:8]


def assign_splits(
    sources: list[Source],
    earlier: list[Edition],
    matcher: Matcher,
    quotas: dict[Split, Quota],
    seed: int,
    may_move: bool = False,
) -> Assignment:
    """Put sources in the splits of the recordings that they are, and deal out the recordings that are new.

    A known recording changes sides only if the table asks for that, by its splits or its groups, and it `may_move`.
    """
    known = {each.signature: each for each in _on_one_side(earlier)}
    filled = {split: sum(each.places for each in known.values() if each.split == split) for split in quotas}
    new, rejections = recognise(sources, known, matcher)
    free = _follow_table(sources, new, known, may_move)
    del new  # so that each family's memory is freed once it is dealt
    _deal(free, known, {split: _room(split, quotas[split], filled[split], known, sources) for split in quotas}, seed)

    splits: dict[str, Split] = {}
    held_out: dict[str, list[Source]] = defaultdict(list)
    for source in sources:
        if edition := known.get(source.signature):
            if edition.split == "train":
                splits[source.id] = "train"
            else:
                held_out[edition.recording].append(source)
    places = _totals((each for each in known.values() if each.places), lambda each: each.places)
    for recording, copies in held_out.items():
        split = known[copies[0].signature].split
        if len(copies) > 1:
            copies.sort(key=lambda source: _claim(source, known[source.signature]))
        splits.update((source.id, split) for source in copies[: places[recording]])
        detail = f"the same recording as {copies[0].id}, which is in the {split} split"
        rejections += [source.rejected("held_out_duplicate", detail) for source in copies[places[recording] :]]
    return Assignment([each for each in sources if each.id in splits], splits, rejections, list(known.values()))


def check_losses(earlier: list[Edition], assignment: Assignment) -> None:
    """Stop a rebuild that would drop a held-out source, or more than a tenth of the sources."""
    if not earlier:
        return
    recordings = {each.signature: each.recording for each in assignment.known}
    before = [replace(each, recording=recordings[each.signature]) for each in _on_one_side(earlier)]
    had, has = (_totals(editions, lambda each: len(each.sources)) for editions in (before, assignment.editions))
    lost = had - has
    dropped = [each for each in before if each.sources and each.recording in lost]
    held_out = [each for each in dropped if each.split != "train"]
    if held_out or lost.total() > _LARGEST_LOSS * had.total():
        name = (held_out or dropped)[0].sources[0]
        cause = next((each.detail for each in assignment.rejections if each.source_id == name), "no row has it now")
        raise InputError(
            f"this would drop {lost.total()} of the dataset's {had.total()} sources, such as "
            f"{'the held-out ' if held_out else ''}{name} ({cause}); put them back, or give --prune to go ahead"
        )


def check_captions_kept(earlier: list[Edition], sources: list[Source], table: object) -> None:
    """Stop a rebuild whose table has lost all its captions, as it does when their column is renamed."""
    had_captions = any(caption != caption_digest("") for each in earlier for caption in each.captions)
    if had_captions and not any(source.caption for source in sources):
        raise InputError(
            f"{table} has no captions, and the dataset's would be replaced; check its header, or give --prune"
        )


def _totals(editions: Iterable[Edition], count: Callable[[Edition], int]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for edition in editions:
        totals[edition.recording] += count(edition)
    return totals


def _on_one_side(editions: list[Edition]) -> list[Edition]:
    """Return copies in which a recording that was in several splits is only in the most held-out of them."""
    sides = {each.recording: each.split for each in sorted(editions, key=lambda each: SPLITS.index(each.split))}
    return [
        replace(each)
        if each.split == sides[each.recording]
        else replace(each, split=sides[each.recording], sources=[], captions=[], places=0)
        for each in editions
    ]


def _claim(source: Source, edition: Edition) -> tuple[bool, bool, bool, int, str]:
    """Order the copies of a held-out recording: the one that had the place comes first, and then the longest."""
    changed = caption_digest(source.table_caption) not in edition.captions, source.id not in edition.sources
    return *changed, not edition.sources, -len(source.fingerprint), source.id


def _follow_table(
    sources: list[Source], new: list[list[Source]], known: dict[str, Edition], may_move: bool
) -> list[Family]:
    """Put each family in the split that the table asks for, or else in its most held-out member's. Return the rest."""
    by_recording = {copies[0].signature: copies for copies in new}
    for source in sources:
        if source.signature in known:
            by_recording.setdefault(known[source.signature].recording, []).append(source)
    # A group is remembered only for recordings that are absent, as the table may have renamed the others'.
    absent = {each.group: each.split for each in known.values() if each.group and each.recording not in by_recording}
    free, moves = [], {}
    for family in _by_family(by_recording):
        members = [*chain(*family)]
        present = [known[source.signature].split for source in members if source.signature in known]
        sides = present or [absent[source.group] for source in members if source.group in absent]
        if not (split := _asked_split(members) or (max(sides, key=SPLITS.index) if sides else None)):
            free.append(family)
            continue
        for copies in family:
            if not (edition := known.get((source := copies[0]).signature)):
                _place(copies, split, known)
            elif edition.split != split:
                if not may_move:
                    raise InputError(
                        f"row {source.row}: {source.id} is in {edition.split}, but its split or group puts it in "
                        f"{split}; scores from before and after would not compare, so give --prune to move it"
                    )
                moves[edition.recording] = split
    for edition in known.values():
        if edition.recording in moves:
            edition.split = moves[edition.recording]
            edition.places = len(edition.sources) * (edition.split != "train")
    # A source that the table itself holds out has a place there.
    asking = [source for source in sources if source.split not in (None, "train") and source.signature in known]
    for copies in map(by_recording.__getitem__, {known[source.signature].recording for source in asking}):
        own = [source for source in copies if source.split not in (None, "train")]
        places = sum(known[each].places for each in {source.signature for source in copies})
        known[own[0].signature].places += max(0, len(own) - places)
    return free


def _by_family(by_recording: dict[str, list[Source]]) -> Iterator[Family]:
    joined = families((name, each.group) for name, copies in by_recording.items() for each in copies if each.group)
    yield from (tuple(by_recording[name] for name in sorted(names)) for names in joined)
    grouped = set().union(*joined)
    yield from ((copies,) for name, copies in by_recording.items() if name not in grouped)


def families(members: Iterable[tuple[str, str]]) -> list[set[str]]:
    """Return the sets of recordings that groups join, given pairs of a recording and a group, which may be empty."""
    joined = DisjointSet()
    first_of: dict[str, str] = {}
    for recording, group in members:
        joined.add(recording)
        if group:
            joined.merge(recording, first_of.setdefault(group, recording))
    return joined.subsets()


def _asked_split(sources: list[Source]) -> Split | None:
    """Return the split that the table gives any of these sources, which must stay together."""
    asking = {source.split: source for source in sources if source.split}
    if len(asking) > 1:
        one, other, *_ = asking.values()
        raise InputError(
            f"rows {one.row} and {other.row} are one recording or one group, so they cannot be in both "
            f"{one.split} and {other.split}"
        )
    return next(iter(asking), None)


def _room(split: Split, quota: Quota, filled: int, known: dict[str, Edition], sources: list[Source]) -> Quota:
    """Return the part of a quota that is still to deal. Earlier builds had `filled` this many places."""
    has = sum(each.places for each in known.values() if each.split == split)
    is_shrinking = has - sum(source.split == split or bool(source.group) for source in sources) > quota.size
    if quota.is_asked and filled and (is_shrinking or (has < quota.size and not quota.grows)):
        raise InputError(
            f"this dataset's {split} split has {has} sources and never {'shrinks' if quota.grows else 'changes'}; "
            f"for {quota.size}, build into a new folder"
        )
    return quota._replace(size=quota.size - has if quota.grows or not filled else 0)


def _deal(new: list[Family], known: dict[str, Edition], rooms: dict[Split, Quota], seed: int) -> None:
    """Add new recordings to `known`: to the held-out splits while those have room, and the rest to training."""
    free = sorted(new, key=partial(_turn, seed))
    unassigned, used = _size(free), {each.split for each in known.values()}
    dealt: dict[Split, list[Family]] = {"train": [free.pop()] if free and "train" not in used else []}
    for split, (room, is_asked, _) in rooms.items():
        dealt[split] = []
        halves = [(room // 2, True), (room, False)] if split == "test" else []
        for count, low_quality in [*halves, (room, None)]:
            dealt[split] += _take(free, count - _size(dealt[split]), low_quality)
        if room > 0 and not (split in used or dealt[split] or is_asked):  # every family is larger than the room
            dealt[split] = [free.pop(0)] if free and 4 * _size(free[:1]) <= unassigned else []
        if is_asked and _size(dealt[split]) < room:
            raise InputError(
                f"cannot hold out {room} {split} sources: there are {unassigned} unassigned sources, "
                "duplicates stay together, and training needs some"
            )
    for split, chosen in dealt.items():
        for copies in chain(*chosen):
            _place(copies, split, known)
    del free
    while new:  # in the order of their making, memory is freed in whole pages
        for copies in new.pop():
            if copies[0].signature not in known:
                _place(copies, "train", known)


def _turn(seed: int, family: Family) -> int:
    """Return a random rank. Lone sources come first, so that a held-out set holds no recording twice."""
    names = [source.id for copies in family for source in copies]
    return int(f"{len(names)}{digest(seed, min(names), 'split')}", 16)


def _place(copies: list[Source], split: Split, known: dict[str, Edition]) -> None:
    for source in copies:
        edition = Edition(source.signature, source.fingerprint, copies[0].signature, split, _NONE, _NONE, 0)
        known.setdefault(source.signature, edition).places += split != "train"


def _size(some: list[Family]) -> int:
    return sum(map(len, chain.from_iterable(some)))


def _take(free: list[Family], count: int, low_quality: bool | None) -> list[Family]:
    """Remove whole families from the front of `free`, up to `count` sources."""
    taken, left = [], []
    for family in free:
        if (size := _size([family])) > count:  # as are all that follow
            break
        if all(low_quality in (None, each.low_quality) for each in chain(*family)):
            taken.append(family)
            count -= size
        else:
            left.append(family)
    free[: len(taken) + len(left)] = left
    return taken

"""Give each recording a split, for good. Sources follow their recording, whatever they are called."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.recordings import Edition
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.sources import SPLITS, Rejection, Source, Split

# Given fingerprints and the index of the first that is new, it yields the pairs that are one recording.
Matcher = Callable[[Sequence[bytes], int], Iterator[tuple[int, int]]]
FROM_SHARDS = "stored:"  # starts the signature of an edition whose original file was never seen
_LARGEST_LOSS = 0.1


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
        editions = {each.signature: replace(each, sources=[], captions=[]) for each in self.known}
        for source in sorted(self.sources, key=lambda source: source.id):
            editions[source.signature].group = source.group
            editions[source.signature].sources.append(source.id)
            editions[source.signature].captions.append(caption_digest(source.caption))
        return [editions[signature] for signature in sorted(editions)]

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
    groups, rejections = _recognise(sources, known, matcher)
    for group in groups:
        if split := _asked_split(group):
            _place(group, split, known)
    _follow_table(sources, known, may_move)
    _deal([group for group in groups if group[0].signature not in known], known, quotas, seed)

    by_recording: dict[str, list[Source]] = defaultdict(list)
    for source in sources:
        if source.signature in known:
            by_recording[known[source.signature].recording].append(source)
    places = _totals(known.values(), lambda each: each.places)
    splits: dict[str, Split] = {}
    for recording, copies in by_recording.items():
        split = known[copies[0].signature].split
        copies.sort(key=lambda source: _claim(source, known[source.signature]))
        count = len(copies) if split == "train" else places[recording]
        splits.update((source.id, split) for source in copies[:count])
        detail = f"the same recording as {copies[0].id}, which is in the {split} split"
        rejections += [source.rejected("held_out_duplicate", detail) for source in copies[count:]]
    return Assignment([each for each in sources if each.id in splits], splits, rejections, list(known.values()))


def check_losses(earlier: list[Edition], assignment: Assignment) -> None:
    """Stop a rebuild that would drop a held-out source, or more than a tenth of the sources."""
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


def grouped(editions: list[Edition], matcher: Matcher) -> list[Edition]:
    """Return the editions with one name for each recording, found by comparing them all."""
    joined = DisjointSet(range(len(editions)))
    for pair in matcher([each.fingerprint for each in editions], 0):
        joined.merge(*pair)
    return [replace(each, recording=editions[joined[index]].signature) for index, each in enumerate(editions)]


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
    changed = caption_digest(source.caption) not in edition.captions, source.id not in edition.sources
    return *changed, not edition.sources, -len(source.fingerprint), source.id


def _recognise(
    sources: list[Source], known: dict[str, Edition], matcher: Matcher
) -> tuple[list[list[Source]], list[Rejection]]:
    """Add new editions of known recordings to `known`. Return the other sources by recording, and any medleys."""
    new: dict[str, list[Source]] = defaultdict(list)
    for source in sources:
        if source.signature not in known:
            new[source.signature].append(source)
    links = list(_links(sources, known, new, matcher))
    likes: dict[str, set[str]] = {signature: set() for signature in new}  # the known editions that each is like
    for one, other in links:
        for ours, theirs in ((one, other), (other, one)):
            if ours in new and theirs in known:
                likes[ours].add(theirs)
    # Shards keep no digest of a training file, so one that has no usable fingerprint is known by its id.
    for signature, copies in new.items():
        stored = known.get(FROM_SHARDS + copies[0].id)
        if not likes[signature] and stored and stored.sources and stored.split == "train":
            likes[signature].add(stored.signature)

    def sides(signatures: set[str]) -> set[Split]:
        return {known[signature].split for signature in signatures}

    # A medley of recordings from two splits must not tie them together.
    joined = DisjointSet(signature for signature in new if len(sides(likes[signature])) < 2)
    for one, other in links:
        if one in joined and other in joined:
            joined.merge(one, other)
    groups = []
    for signatures in joined.subsets():
        if shared := set().union(*(likes[signature] for signature in signatures)):
            likes.update((signature, likes[signature] or shared) for signature in signatures)
        else:
            groups.append([source for signature in sorted(signatures) for source in new[signature]])

    rejections, recordings = [], DisjointSet(each.recording for each in known.values())
    for signature, alike in likes.items():
        if len(splits := sides(alike)) > 1:
            detail = f"it holds recordings of the {' and '.join(sorted(splits))} splits"
            rejections += [source.rejected("held_out_duplicate", detail) for source in new[signature]]
        elif alike:
            first, *others = (known[each] for each in sorted(alike))
            fingerprint = new[signature][0].fingerprint
            known[signature] = Edition(signature, fingerprint, first.recording, first.split, [], [], 0)
            for other_edition in others if first.split == "train" else ():
                recordings.merge(first.recording, other_edition.recording)
    for edition in known.values():
        edition.recording = recordings[edition.recording]
    return groups, rejections


def _links(
    sources: list[Source], known: dict[str, Edition], new: dict[str, list[Source]], matcher: Matcher
) -> Iterator[tuple[str, str]]:
    """Yield pairs of signatures that share a file, a group, ten seconds of samples or a fingerprint."""
    first_with: dict[object, str] = {}
    first_with |= {("group", each.group): each.signature for each in known.values() if each.group}
    for source in sorted(sources, key=lambda source: source.signature in new):
        group = [("group", source.group)] if source.group else []
        for trait in (source.path or source.file, *group, *(source.sound.digests if source.sound else ())):
            yield source.signature, first_with.setdefault(trait, source.signature)
    signatures = [*known, *sorted(new)]
    fingerprints = [(known[each] if each in known else new[each][0]).fingerprint for each in signatures]
    for one, other in matcher(fingerprints, len(known)):
        yield signatures[one], signatures[other]


def _deal(groups: list[list[Source]], known: dict[str, Edition], quotas: dict[Split, Quota], seed: int) -> None:
    """Add new recordings to `known`: to the held-out splits while those have room, and the rest to training."""
    # Lone sources are held out first, so that a held-out set holds no recording twice.
    groups.sort(key=lambda group: (len(group), digest(seed, min(source.id for source in group), "split")))
    unassigned = sum(map(len, groups))
    has_training = any(each.split == "train" for each in known.values())
    dealt: dict[Split, list[list[Source]]] = {"train": [groups.pop()] if groups and not has_training else []}
    for split, quota in quotas.items():
        has = sum(each.places for each in known.values() if each.split == split)
        if quota.is_asked and has and (has > quota.size or (has < quota.size and not quota.grows)):
            raise InputError(
                f"this dataset's {split} split has {has} sources and never {'shrinks' if quota.grows else 'changes'}; "
                f"for {quota.size}, build into a new folder"
            )
        room = quota.size - has if quota.grows or not has else 0
        dealt[split] = []
        halves = [(room // 2, True), (room, False)] if split == "test" else []
        for count, low_quality in [*halves, (room, None)]:
            dealt[split] += _take(groups, count - sum(map(len, dealt[split])), low_quality)
        if room > 0 and not (has or dealt[split] or quota.is_asked):  # every group is larger than the room
            dealt[split] = [groups.pop(0)] if groups and 4 * len(groups[0]) <= unassigned else []
        if quota.is_asked and sum(map(len, dealt[split])) < room:
            raise InputError(
                f"cannot hold out {quota.size} {split} sources: there are {unassigned} unassigned sources, "
                "duplicates stay together, and training needs some"
            )
    dealt["train"] += groups
    for split, chosen in dealt.items():
        for group in chosen:
            _place(group, split, known)


def _place(group: list[Source], split: Split, known: dict[str, Edition]) -> None:
    for source in group:
        edition = Edition(source.signature, source.fingerprint, group[0].signature, split, [], [], 0)
        known.setdefault(source.signature, edition).places += split != "train"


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


def _follow_table(sources: list[Source], known: dict[str, Edition], may_move: bool) -> None:
    """Bring known recordings to the split that the table asks for, or to the most held-out split of their group."""
    present = [source for source in sources if source.signature in known]
    joined = DisjointSet(each.recording for each in known.values())
    first_of: dict[str, str] = {}
    for source in filter(lambda source: source.group, present):
        joined.merge(recording := known[source.signature].recording, first_of.setdefault(source.group, recording))
    members: dict[str, list[Source]] = defaultdict(list)
    for source in present:
        members[joined[known[source.signature].recording]].append(source)
    moves = {}
    for together in members.values():
        asked = _asked_split(together)
        split = asked or max((known[source.signature].split for source in together), key=SPLITS.index)
        for source in together:
            if (edition := known[source.signature]).split != split:
                if not may_move:
                    raise InputError(
                        f"row {source.row}: {source.id} is in {edition.split}, but its split or group puts it "
                        f"in {split}; scores from before and after would not compare, so give --prune to move it"
                    )
                moves[edition.recording] = split
    for edition in known.values():
        if edition.recording in moves:
            edition.split = moves[edition.recording]
            edition.places = len(edition.sources) * (edition.split != "train")
    # A source that the table itself places in a held-out split has a place there.
    for signature, count in Counter(
        source.signature for source in present if source.split not in (None, "train")
    ).items():
        known[signature].places = max(known[signature].places, count)


def _take(groups: list[list[Source]], count: int, low_quality: bool | None) -> list[list[Source]]:
    """Remove whole groups from the front of `groups`, up to `count` sources."""
    taken, left = [], []
    for group in groups:
        if len(group) <= count and all(low_quality in (None, each.low_quality) for each in group):
            taken.append(group)
            count -= len(group)
        else:
            left.append(group)
    groups[:] = left
    return taken

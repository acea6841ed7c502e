"""Tell which sources are recordings that a dataset already knows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from scipy.cluster.hierarchy import DisjointSet

from intempo.data_contracts.recordings import Edition
from intempo.data_contracts.sources import Rejection, Source, Split

# Given fingerprints and the index of the first that is new, it yields the pairs that are one recording.
Matcher = Callable[[Sequence[bytes], int], Iterator[tuple[int, int]]]
FROM_SHARDS = "stored:"  # starts the signature of an edition whose original file was never seen


def grouped(editions: list[Edition], matcher: Matcher) -> list[Edition]:
    """Return the editions with one name for each recording, found by comparing them all."""
    joined = DisjointSet(range(len(editions)))
    for pair in matcher([each.fingerprint for each in editions], 0):
        joined.merge(*pair)
    return [replace(each, recording=editions[joined[index]].signature) for index, each in enumerate(editions)]


def recognise(
    sources: list[Source], known: dict[str, Edition], matcher: Matcher
) -> tuple[list[list[Source]], list[Rejection]]:
    """Add new editions of known recordings to `known`. Return the other sources by recording, and any medleys."""
    new: dict[str, list[Source]] = defaultdict(list)
    for source in sources:
        if source.signature not in known:
            new[source.signature].append(source)
    links = list(_links(sources, known, new, matcher))
    linked = {signature for link in links for signature in link}
    # The known editions that each is like. Most sources are like no other, and are left out of what follows.
    likes: dict[str, set[str]] = {signature: set() for signature in new if signature in linked}
    for one, other in links:
        for ours, theirs in ((one, other), (other, one)):
            if ours in new and theirs in known:
                likes[ours].add(theirs)
    # Shards keep no digest of a training file, so one that has no usable fingerprint is known by its id.
    for signature, copies in new.items():
        stored = known.get(FROM_SHARDS + copies[0].id)
        if stored and stored.sources and stored.split == "train" and not likes.get(signature):
            likes[signature] = {stored.signature}

    def sides(signatures: set[str]) -> set[Split]:
        return {known[signature].split for signature in signatures}

    # A medley of recordings from two splits must not tie them together.
    joined = DisjointSet(signature for signature in likes if len(sides(likes[signature])) < 2)
    for one, other in links:
        if one in joined and other in joined:
            joined.merge(one, other)
    groups = [copies for signature, copies in new.items() if signature not in likes]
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
    """Yield pairs of different signatures that share a file, ten seconds of samples or a fingerprint."""
    first_with: dict[object, str] = {}
    for source in sorted(sources, key=lambda source: source.signature in new):
        for trait in (source.path or source.file, *(source.sound.digests if source.sound else ())):
            if (first := first_with.setdefault(trait, source.signature)) != source.signature:
                yield source.signature, first
    signatures = [*known, *sorted(new)]
    fingerprints = [(known[each] if each in known else new[each][0]).fingerprint for each in signatures]
    for one, other in matcher(fingerprints, len(known)):
        yield signatures[one], signatures[other]

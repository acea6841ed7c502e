"""Find recordings that are on two sides of a split."""

from intempo.data_contracts.recordings import Edition
from intempo.data_contracts.sources import SPLITS
from intempo.tasks.recordings.recognising import Matcher


def find_leaks(stored: list[Edition], listed: list[Edition], matcher: Matcher) -> list[str]:
    """Name each source in the shards, `stored`, whose recording is or was in a split that is more held out."""
    held_out = [each for each in listed if each.split != "train"]
    editions = [*held_out, *stored]
    pairs = [
        (editions[one], editions[other]) for one, other in matcher([e.fingerprint for e in editions], len(held_out))
    ]
    most_held_out = {each.recording: each for each in sorted(stored, key=lambda each: SPLITS.index(each.split))}
    pairs += [(each, most_held_out[each.recording]) for each in stored]
    in_groups = sorted((each for each in listed if each.group and each.sources), key=lambda e: SPLITS.index(e.split))
    by_group = {each.group: each for each in in_groups}
    pairs += [(each, by_group[each.group]) for each in in_groups]
    leaks = {}
    for pair in pairs:
        copy, original = sorted(pair, key=lambda each: SPLITS.index(each.split))
        if copy.split != original.split and copy.sources:
            name = original.sources[0] if original.sources else "a source that has left"
            leaks[copy.sources[0]] = f"in {copy.split}, is the same recording as {name}, in {original.split}"
    return [f"{name}, {leak}" for name, leak in leaks.items()]

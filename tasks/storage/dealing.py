"""Deal items into shards by a hash of their names. That shuffles them, and a new item changes only one shard."""

from collections.abc import Mapping

from intempo.data_contracts.seeding import digest


def hash_buckets[T](named: Mapping[str, T], most: int) -> list[list[T]]:
    def halved(places: list[tuple[int, str]], bit: int) -> list[list[T]]:
        if len(places) <= most:
            return [[named[name] for _, name in places]] if places else []
        zeros = sum(not place >> bit & 1 for place, _ in places)
        return halved(places[:zeros], bit - 1) + halved(places[zeros:], bit - 1)

    return halved(sorted((int(digest(name), 16), name) for name in named), 127)

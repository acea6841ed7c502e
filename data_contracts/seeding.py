"""Stable digests, and random generators that depend only on a seed, an item's name and a stage."""

import hashlib
import json
from random import Random

_as_json = json.JSONEncoder(sort_keys=True).encode


def digest(*parts: object) -> str:
    return hashlib.sha256(_as_json(parts).encode()).hexdigest()[:32]


def rng_for(seed: int, name: str, stage: str) -> Random:
    return Random(digest(seed, name, stage))

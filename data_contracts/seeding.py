"""Stable digests, and random generators that depend only on a seed, an item's name and a stage."""

import hashlib
import json
from random import Random


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def rng_for(seed: int, name: str, stage: str) -> Random:
    return Random(digest(seed, name, stage))

"""The three dropouts of the paper's appendix B."""

from random import Random

from intempo.model.conditions import INPUTS

_DROP_EACH = 0.05
_TANGO_DROP_TEXT = 0.1


def dropped_inputs(
    rng: Random, only_text: bool, drop_all: float = 0.05, drop_chords: float = _DROP_EACH
) -> tuple[str, ...]:
    if only_text:
        return ("text",) if rng.random() < _TANGO_DROP_TEXT else ()
    if rng.random() < drop_all:
        return INPUTS
    return tuple(name for name in INPUTS if rng.random() < (drop_chords if name == "chords" else _DROP_EACH))


def should_shorten(sentences: int, mean_sentences: float, rng: Random) -> bool:
    return rng.random() < 0.1 * sentences / mean_sentences


def shortened[T](sentences: list[T], rng: Random) -> list[T]:
    """Drop 20 to 50% of the sentences, always keeping at least one."""
    count = min(round(len(sentences) * rng.randint(20, 50) / 100), len(sentences) - 1)
    dropped = set(rng.sample(range(len(sentences)), count))
    return [sentence for index, sentence in enumerate(sentences) if index not in dropped]

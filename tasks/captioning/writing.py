"""Tag a clip, and write its caption from the tags, by rules or with a language model."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from random import Random
from typing import Any, cast

import numpy as np

from intempo.data_contracts.features import Features
from intempo.data_contracts.prompts.sentences import listed
from intempo.data_contracts.prompts.stated import Stated, read_controls
from intempo.data_contracts.samples import Audio
from intempo.tasks.captioning.owner_tags import with_owner_tags
from intempo.tasks.captioning.prose import tag_words, write_caption
from intempo.tasks.captioning.tags import Description, describe_clip
from intempo.tasks.language.language_model import LanguageModel, UnansweredError, is_refusal

_FILE_TAGS = ("genre", "mood", "instrument")
_LISTS = {"genre": "genres", "instrument": "instruments", "mood": "moods", "trait": "traits"}
_MOST_TAGS = 8
_LEAST_SHARE_OF_TOP_TAG = 0.1
_LONGEST_CAPTION = 800
_PROMPT = """Write a caption of two or three sentences for a piece of music, using only its tags. State no tempo, \
key, time signature or chords. Reply with the caption alone.

Tags: rock; electric guitar; drum kit; a bright tone; sharp attacks
Caption: A bright rock song. An electric guitar leads, and the drums hit hard behind it.

Tags: sad; piano; cello; a mellow tone; smooth, sustained sounds
Caption: A sad piece for piano and cello. The sound is mellow, with long sustained notes.

Tags: hip hop; rapping; a strong bass
Caption: A hip hop track. Someone raps over a heavy bass.

Tags: {tags}
Caption:"""


def file_tags(tags: Mapping[str, str]) -> list[str]:
    """Return a file's own genre, mood and instrument tags, each after its kind."""
    return [f"{kind}: {' '.join(tags[kind].split())[:60].lower()}" for kind in _FILE_TAGS if kind in tags]


def clip_tags(audio: Audio, track_power: float | None, tags: Mapping[str, str], tagger: str | None) -> list[str]:
    """Return all that a caption may say of a clip, each tag after its kind, such as "genre: jazz"."""
    decibels = 10 * np.log10(max(float(audio.samples.var()), 1e-12) / track_power) if track_power else None
    description: Any = with_owner_tags(describe_clip(audio, decibels), file_tags(tags))
    found = [f"{kind}: {tag}" for kind, name in _LISTS.items() for tag in description[name]]
    found += [f"{kind}: {description[kind]}" for kind in ("voice", "level") if description[kind]]
    return found + [f"other: {tag}" for tag in (_classified(audio, tagger) if tagger else ())]


def plain_caption(tags: list[str], features: Features, rng: Random) -> str:
    others = _of_kind(tags, "other")
    return write_caption(
        _description(tags), features, [], rng
    ) + f" It can be described as {listed(others or [''])}." * bool(others)


def ask_for_captions(model: LanguageModel, clips: list[list[str]]) -> list[str | None]:
    """Return a language model's caption for each clip's tags, or None where it gave nothing usable.

    It is told no pace or mode, so that its caption holds for every variant of the clip.
    """

    def ask(words: str) -> str | None:
        try:
            return model.ask(_PROMPT.format(tags=words), _is_usable) if words else None
        except UnansweredError:
            return None

    asked = ["; ".join([*tag_words(_description(tags), Features(), []), *_of_kind(tags, "other")]) for tags in clips]
    with ThreadPoolExecutor(model.settings.concurrency) as pool:
        replies = dict(zip(distinct := list(dict.fromkeys(asked)), pool.map(ask, distinct), strict=True))
    return [replies[words] for words in asked]


def _of_kind(tags: list[str], kind: str) -> list[str]:
    return [tag.removeprefix(f"{kind}: ") for tag in tags if tag.startswith(f"{kind}: ")]


def _description(tags: list[str]) -> Description:
    singles = {kind: next(iter(_of_kind(tags, kind)), None) for kind in ("voice", "level")}
    return cast(Description, {name: _of_kind(tags, kind) for kind, name in _LISTS.items()} | singles)


def _classified(audio: Audio, tagger: str) -> list[str]:
    model = _classifier(tagger)
    logits = model.listen(audio.at_rate(model.rate)).mean(axis=0)
    likely = [i for i in np.argsort(-logits) if logits[i] - logits.max() > np.log(_LEAST_SHARE_OF_TOP_TAG)]
    return [model.labels[i].lower() for i in likely[:_MOST_TAGS] if model.labels[i] != "Music"]


@cache
def _classifier(name: str) -> Any:
    from intempo.tasks.audio_models.loading import load_audio_model  # PyTorch

    return load_audio_model(name, "logits", "cpu")  # each worker has its own


def _is_usable(reply: str) -> bool:
    """Return whether a reply is a caption. The model was told no controls, so any that it states are invented."""
    return (
        len(reply) <= _LONGEST_CAPTION
        and "Tags:" not in reply
        and not is_refusal(reply)
        and read_controls(reply) == Stated()
    )

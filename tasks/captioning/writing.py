"""From what is known of an excerpt to its caption."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from intempo.data_contracts.features import Features
from intempo.data_contracts.prompts.sentences import listed
from intempo.data_contracts.prompts.stated import Stated, read_controls
from intempo.data_contracts.settings.build import LanguageModelSettings
from intempo.data_contracts.tempo import pace_word
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.language.language_model import LanguageModel, UnansweredError, is_refusal

_MOST_TAGS = 8
_LEAST_SHARE_OF_TOP_TAG = 0.1
_LONGEST_CAPTION = 800
_PROMPT = """Write a caption of two or three sentences for a piece of music, using only its tags. State no tempo in \
numbers, key, time signature or chords. Reply with the caption alone.

Tags: fast; major; rock; electric guitar; drum kit; a bright tone; sharp attacks
Caption: A fast, bright rock song. An electric guitar leads, and the drums hit hard behind it.

Tags: slow; minor; piano; cello; a mellow tone; smooth, sustained sounds
Caption: A slow and sombre piece for piano and cello. The sound is mellow, with long sustained notes.

Tags: medium-tempo; minor; hip hop; rapping; a strong bass
Caption: A medium-tempo hip hop track with a dark feel. Someone raps over a heavy bass.

Tags: {tags}
Caption:"""


def load_tagger(name: str) -> Callable[[Path], list[str]]:
    from intempo.tasks.audio_models.loading import load_audio_model  # PyTorch

    model = load_audio_model(name, "logits", "auto")

    def tag(path: Path) -> list[str]:
        logits = model.listen(read_audio(path).at_rate(model.rate)).mean(axis=0)
        likely = [i for i in np.argsort(-logits) if logits[i] - logits.max() > np.log(_LEAST_SHARE_OF_TOP_TAG)]
        return [model.labels[i].lower() for i in likely[:_MOST_TAGS] if model.labels[i] != "Music"]

    return tag


def _character(study: dict[str, Any]) -> tuple[str | None, str | None, list[str]]:
    features = Features.from_record(study["features"])
    pace = features.bpm and pace_word(features.bpm)
    tags = list(dict.fromkeys([*study["file_tags"], *study.get("model_tags", ())]))
    return pace or None, features.key.mode if features.key else None, tags


def plain_caption(study: dict[str, Any]) -> str:
    pace, mode, tags = _character(study)
    sentences = [f"A {pace + ' ' if pace else ''}piece of music{f' in a {mode} key' if mode else ''}."]
    if study["traits"]:
        sentences.append(f"It has {listed(study['traits'])}.")
    if tags:
        sentences.append(f"It can be described as {listed(tags)}.")
    return " ".join(sentences)


def write_captions(studies: list[dict[str, Any]], llm: LanguageModelSettings | None) -> list[tuple[str, str]]:
    """Each caption with who wrote it: `llm`, or `rules` where there is none or it gave nothing usable."""
    if not llm:
        return [(plain_caption(study), "rules") for study in studies]

    def tags_of(study: dict[str, Any]) -> str:
        pace, mode, tags = _character(study)
        return "; ".join(filter(None, (pace, mode, *tags, *study["traits"])))

    def ask(tags: str) -> str | None:
        try:
            return model.ask(_PROMPT.format(tags=tags), _is_usable)
        except UnansweredError:
            return None

    questions = list(dict.fromkeys(map(tags_of, studies)))
    with LanguageModel(llm) as model, ThreadPoolExecutor(llm.concurrency) as pool:
        replies = dict(zip(questions, pool.map(ask, questions), strict=True))
    return [(reply, "llm") if (reply := replies[tags_of(each)]) else (plain_caption(each), "rules") for each in studies]


def _is_usable(reply: str) -> bool:
    """The model was told no controls, so any that it states are invented."""
    return (
        len(reply) <= _LONGEST_CAPTION
        and "Tags:" not in reply
        and not is_refusal(reply)
        and read_controls(reply) == Stated()
    )

"""The rephrase stage: reword captions, and keep only rewordings that state the same controls."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from intempo.data_contracts.prompts.stated import changed_controls
from intempo.data_contracts.seeding import rng_for
from intempo.data_contracts.settings.build import BuildSettings, Recipe
from intempo.tasks.language.language_model import LanguageModel, UnansweredError, is_refusal
from intempo.tasks.language.rewording import reword
from intempo.tasks.musicbench.control_sentences import CaptionedRow, Rephraser
from intempo.tasks.musicbench.split import Member, expected_clips

_PROMPTS: dict[Recipe, str] = {
    # Quoted from appendix H of the Mustango paper.
    "paper": (
        "I have a song for which the caption is the following: {caption} I have made some changes to the audio "
        "file which are optionally described towards the end of the caption. Can you rephrase the caption more "
        "naturally in a single paragraph using all the musical terms provided above? You should generate only the "
        "caption and nothing else. Do not use the word modification in your generation. The length of the new "
        "caption should be no more than eight sentences."
    ),
    "default": (
        "Rewrite the music description below as one natural paragraph of at most eight sentences. Keep every "
        "tempo, key, time signature, chord and volume change exactly as it is given, with the chords in order. "
        "Add no facts. Reply with the paragraph alone.\n\nDescription: {caption}"
    ),
}
_PROMPTS["hifi"] = _PROMPTS["default"]
_RULE_ATTEMPTS = 3
_LEAST_SHARED_WORDS = 0.25
_ABOUT_THE_TASK = re.compile(r"\b(?:paragraph|sentences?|caption|rewrit\w+|rephras\w+)\b", re.IGNORECASE)
_CHARACTERS_PER_TOKEN = 4  # OpenAI's rule of thumb for English
_SENTENCE_TOKENS = 12
_WRITTEN_CAPTION_CHARACTERS = 130


@dataclass(frozen=True)
class TokenEstimate:
    requests: int
    input_tokens: int
    output_tokens: int


def rephrase_shard(
    settings: BuildSettings, model: LanguageModel | None, clips: list[list[CaptionedRow]]
) -> list[list[CaptionedRow]]:
    wanted = [row for rows in clips for row in rows if row.wants_rephrasing]
    if model:
        captions = list(dict.fromkeys(row.enriched for row in wanted))  # equal captions are paid for once
        with ThreadPoolExecutor(model.settings.concurrency) as pool:
            replies = dict(zip(captions, pool.map(partial(_by_model, model, settings.recipe), captions), strict=True))
        outcomes = {row.id: replies[row.enriched] for row in wanted}
    else:
        outcomes = {row.id: _by_rules(row, settings.seed) for row in wanted}
    done = {row.id: replace(row, rephrased=outcomes[row.id][0], rephraser=outcomes[row.id][1]) for row in wanted}
    return [[done.get(row.id, row) for row in rows] for rows in clips]


def is_faithful(caption: str, reply: str) -> bool:
    """Return whether a reply keeps a caption's controls and its subject. A refusal could pass on controls alone."""
    words, reply_words = ({word[:5] for word in re.findall(r"\w{4,}", text.lower())} for text in (caption, reply))
    return (
        len(words & reply_words) >= _LEAST_SHARED_WORDS * len(words)
        and len(reply) <= 3 * len(caption) + 300
        and (not is_refusal(reply) or is_refusal(caption))
        and (not _ABOUT_THE_TASK.search(reply) or bool(_ABOUT_THE_TASK.search(caption)))
        and not changed_controls(caption, reply)
    )


def _by_rules(row: CaptionedRow, seed: int) -> tuple[str | None, Rephraser]:
    rng = rng_for(seed, row.id, "rephrase")
    for _ in range(_RULE_ATTEMPTS):
        reworded = reword(row.description, row.controls, row.topics, rng)
        if not changed_controls(row.enriched, reworded):
            return reworded, "rules"
    return None, "unfaithful"


def _by_model(model: LanguageModel, recipe: Recipe, caption: str) -> tuple[str | None, Rephraser]:
    try:
        reply = model.ask(_PROMPTS[recipe].format(caption=caption), partial(is_faithful, caption))
    except UnansweredError:
        return None, "unanswered"
    return (reply, "llm") if reply else (None, "unfaithful")


def estimate_tokens(members: Iterable[Member], settings: BuildSettings) -> TokenEstimate:
    """Estimate what a language model would be sent, with an empty cache and no retries."""
    weights = settings.sentence_weights
    mean_sentences = sum(count * weight for count, weight in enumerate(weights)) / sum(weights)
    requests = caption_tokens = 0.0
    for member in members:
        if member.split == "train":
            clips = expected_clips(member.source, settings)
            variants = settings.variants * settings.rephrased_share * member.augmented
            description = (len(member.source.caption) or _WRITTEN_CAPTION_CHARACTERS) / _CHARACTERS_PER_TOKEN
            requests += clips * (1 + variants)
            caption_tokens += clips * (
                description * (1 + variants) + _SENTENCE_TOKENS * (4 + variants * mean_sentences)
            )
    instruction_tokens = requests * len(_PROMPTS[settings.recipe]) / _CHARACTERS_PER_TOKEN
    return TokenEstimate(round(requests), round(caption_tokens + instruction_tokens), round(caption_tokens))

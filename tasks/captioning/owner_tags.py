"""Lay a file's own genre, mood and instrument tags over the tagger's description."""

import re
from collections import defaultdict

from intempo.data_contracts.prompts.stated import Stated, read_controls
from intempo.tasks.captioning.tags import Description

_KIND = re.compile(r"(genre|mood|instrument): ")
_SEPARATOR = re.compile(r"[;|\0]|,(?: (?:&|and) )?")
_PLACEHOLDER = re.compile(r"other|unknown(?: genre)?|none|misc|genre|music|\(?\d+\)?|\W*\w?\W*")
_PACE_OR_MODE = re.compile(
    r"\b(?:(?:very )?(?:slow|fast|quick)(?:[ -]paced)?|(?:up|mid|medium)[ -]?tempo|major|minor)\b-?"
)
_VOICE = re.compile(r"(?:(?:fe)?male |lead )?(?:vocal(?:ist)?s?|voices?)|choir|instrumental")
_SUNG = re.compile(r"vocal|voice|\bsing|\bsong|capp?ella|choir|choral|opera|\brap\b|chant|spoken|gospel")
_INSTRUMENT = re.compile(
    r"(?!drum.+bass)(?:.+[ /])?(?:guitar|piano|keyboard|organ|synth|synthesi[sz]er|bass|drum|percussion|string|violin"
    r"|viola|cello|fiddle|harp|harpsichord|banjo|mandolin|ukulele|sitar|flute|oboe|clarinet|bassoon|sax|saxophone"
    r"|woodwind|trumpet|trombone|horn|tuba|brass|accordion|harmonica|marimba|vibraphone|bell|orchestra)s?"
)
_MOOD = re.compile(
    r"happy|sad|dark|bright|calm|epic|tense|angry|mellow|gentle|dreamy|eerie|somb(?:re|er)|upbeat|intense|aggressive"
    r"|energetic|dramatic|nostalgic|melanchol(?:y|ic)|mysterious|ominous|relax(?:ed|ing)|uplifting|\w+ful"
)


def with_owner_tags(description: Description, file_tags: list[str]) -> Description:
    """Replace each kind of tag that the owner gave.

    A file tag such as "mood: brooding" names its kind. The kind of a bare one is told from its words.
    """
    given: dict[str, list[str]] = defaultdict(list)
    for named_kind, tag in _split(file_tags):
        if (words := _usable_words(tag)) and words not in given[kind := _kind_of(words, named_kind)]:
            given[kind].append(words)
    merged = description.copy()
    merged["genres"] = given["genre"] or merged["genres"]
    merged["moods"] = given["mood"] or merged["moods"]
    merged["instruments"] = given["instrument"] or merged["instruments"]
    if any(re.search("capp?ella", genre) for genre in given["genre"]):
        merged["instruments"] = given["instrument"]

    others = " ".join([*given["genre"], *given["mood"], *given["instrument"]])
    if voices := [voice for voice in given["voice"] if voice != "instrumental"]:
        merged["voice"] = re.sub(r"(?:vocal(?:ist)?|voice)s?", "vocals", voices[0] if len(voices) == 1 else "vocals")
    elif given["voice"] or "instrumental" in others:
        merged["voice"] = None if "instrumental" in others else "instrumental"
        merged["genres"] = given["genre"] or [genre for genre in merged["genres"] if not _SUNG.search(genre)]
    elif merged["voice"] == "instrumental" and _SUNG.search(others):
        merged["voice"] = None
    return merged


def unused_file_tags(file_tags: list[str]) -> list[str]:
    """Return the tags that no caption takes: placeholders, and those that only a row's own labels may state."""
    return [tag for _, tag in _split(file_tags) if not _usable_words(tag)]


def _split(file_tags: list[str]) -> list[tuple[str | None, str]]:
    tags = []
    for text in map(str.lower, file_tags):
        named = _KIND.match(text)
        parts = _SEPARATOR.split(text[named.end() :] if named else text)
        tags += [(named[1] if named else None, part.strip()) for part in parts if part.strip()]
    return tags


def _usable_words(tag: str) -> str | None:
    words = " ".join(_PACE_OR_MODE.sub(" ", tag).split()).strip(".!?/ ").replace("r&b", "R&B")
    states_a_control = any(read_controls(text) != Stated() for text in (tag, f"A medium-tempo {words} piece"))
    return None if states_a_control or _PLACEHOLDER.fullmatch(words) else words


def _kind_of(words: str, named_kind: str | None) -> str:
    if _VOICE.fullmatch(words):
        return "voice"
    return named_kind or (
        "instrument" if _INSTRUMENT.fullmatch(words) else "mood" if _MOOD.fullmatch(words) else "genre"
    )

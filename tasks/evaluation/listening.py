"""The listening tests of section 4.6 of the Mustango paper: their trials, ratings and statistics."""

import json
import os
import threading
import time
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import combinations
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.seeding import digest
from intempo.tasks.evaluation.blind_clips import BlindClip, blind_clips
from intempo.tasks.evaluation.cases import Systems

QUESTIONS = {
    "REL": "How well the music fits the prompt",
    "MCM": "How well its chords fit those of the prompt",
    "MTM": "How well its tempo fits that of the prompt",
    "OMQ": "Its quality as music",
    "AQ": "How clear and free of noise it sounds",
    "RC": "How steady its rhythm is",
    "HC": "How harmonious it sounds",
}
TESTS = {"general": [name for name in QUESTIONS if name not in ("MCM", "MTM")], "expert": list(QUESTIONS)}
SCALE = range(1, 8)
_LONGEST_NAME = 60
_LONGEST_BREAK_SECONDS = 3600


@dataclass(frozen=True)
class Listener:
    name: str
    test: str

    def __post_init__(self) -> None:
        if not 0 < len(self.name) <= _LONGEST_NAME or self.test not in TESTS:
            raise InputError(f"give a name or a code of at most {_LONGEST_NAME} characters, and choose a test")

    def ticket(self, clip: BlindClip) -> str:
        """Return what this listener's page calls a clip. It depends on the audio as played, and not on its system."""
        return digest(self.name, self.test, clip.digest, clip.copy, clip.seconds)[:16]


def plain_name(typed: str) -> str:
    return unicodedata.normalize("NFC", " ".join(typed.split()).casefold())


class _Rating(NamedTuple):
    listener: Listener
    clips: list[BlindClip]  # those of this test that it is a rating of
    question: str
    value: int
    seconds: float | None  # that were played; version 0.1.0 cut nothing, and does not say


class ListeningTest:
    """A test in which every listener rates every system on the same prompts, in an order of their own."""

    def __init__(self, systems: Systems, prompts: int, ratings: Path) -> None:
        self.systems, self.ratings, self.clips = list(systems), ratings, blind_clips(systems, prompts)
        self._by_digest: dict[str, list[BlindClip]] = defaultdict(list)
        for clip in self.clips:
            self._by_digest[clip.digest].append(clip)
        self._begun: dict[str, str] = {}  # by name, as a listener may leave before the first answer
        self._lock = threading.Lock()

    def begin(self, name: str, test: str) -> Listener:
        """Return a listener in `test`, or if that is empty, in the test that they were last in."""
        rated = [each.listener.test for each in self._read() if each and each.listener.name == name]
        listener = Listener(name, test or self._begun.get(name) or ["general", *rated][-1])
        self._begun[name] = listener.test
        return listener

    def order(self, listener: Listener) -> list[BlindClip]:
        return sorted(self.clips, key=lambda clip: digest(listener.name, listener.test, clip.digest, clip.copy))

    def unfinished(self, listener: Listener) -> list[BlindClip]:
        answers, wanted = self.answers(), len(TESTS[listener.test])
        return [clip for clip in self.order(listener) if len(answers[listener, clip]) < wanted]

    def was_interrupted(self) -> bool:
        """Return whether an answer was given within the hour, and someone has clips left to rate."""
        is_recent = self.ratings.exists() and time.time() - self.ratings.stat().st_mtime < _LONGEST_BREAK_SECONDS
        return is_recent and any(map(self.unfinished, {listener for listener, _ in self.answers()}))

    def save(self, listener: Listener, ticket: str, question: str, rating: int) -> None:
        if not (clip := next((each for each in self.clips if listener.ticket(each) == ticket), None)):
            raise InputError("the test has changed and no longer has this clip, so that was not saved; reload the page")
        if question not in TESTS[listener.test] or rating not in SCALE:
            raise InputError(f"{rating} for {question!r} is not an answer in this test")
        record = {"test": listener.test, "listener": listener.name, "system": clip.system, "id": clip.take.id}
        record |= {"clip": clip.digest, "time": datetime.now(UTC).isoformat(timespec="seconds")}
        line = json.dumps(record | {"seconds": clip.seconds, "question": question, "rating": rating})
        self.ratings.parent.mkdir(parents=True, exist_ok=True)
        with self._lock, self.ratings.open("ab+") as file:
            file.seek(max(0, file.tell() - 1))
            start = b"" if file.read(1) in (b"", b"\n") else b"\n"  # after a line that was cut off
            file.write(start + line.encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def answers(self) -> dict[tuple[Listener, BlindClip], dict[str, int]]:
        """Return the ratings by listener and clip. The last answer to a question counts."""
        answers: dict[tuple[Listener, BlindClip], dict[str, int]] = defaultdict(dict)
        for rating in filter(None, self._read()):
            for clip in rating.clips:
                answers[rating.listener, clip][rating.question] = rating.value
        return answers

    def oddities(self) -> Counter[str]:
        """Count the lines that are `damaged`, rate `other audio`, or rate a clip at `another length` than today's."""
        counts: Counter[str] = Counter()
        for each in self._read():
            if not each or not each.clips:
                counts["other audio" if each else "damaged"] += 1
            elif abs((each.seconds or each.clips[0].uncut_seconds) - each.clips[0].seconds) > 0.1:
                counts["another length"] += 1
        return counts

    def _read(self) -> Iterator[_Rating | None]:
        """Yield each line of the ratings, or None for one that is damaged."""
        for line in filter(bytes.strip, self.ratings.read_bytes().splitlines() if self.ratings.exists() else ()):
            try:
                each = json.loads(line)
                listener = Listener(plain_name(each["listener"]), each["test"])
                rating = _Rating(listener, self._meant(each), each["question"], each["rating"], each.get("seconds"))
                yield rating if rating.question in TESTS[listener.test] and rating.value in SCALE else None
            except (ValueError, LookupError, TypeError, AttributeError, InputError):
                yield None

    def _meant(self, record: dict[str, Any]) -> list[BlindClip]:
        """Return the clips with the audio that was rated. Names count only between systems that have the same file."""

        def likeness(clip: BlindClip) -> tuple[bool, ...]:
            ours, theirs = PurePath(clip.system), PurePath(record["system"])
            return clip.take.id == record["id"], ours == theirs, ours.name == theirs.name

        alike = self._by_digest.get(record["clip"], [])
        return [clip for clip in alike if len(alike) == 1 or likeness(clip) == max(map(likeness, alike))]

    def results(self, test: str) -> dict[str, Any]:
        """Return the means, and t-tests paired by listener and prompt, with Holm's correction over the whole table."""
        ratings: dict[tuple[str, str], dict[tuple[str, str], int]] = defaultdict(dict)
        for (listener, clip), answers in self.answers().items():
            for question, rating in answers.items() if listener.test == test else ():
                ratings[clip.system, question][listener.name, clip.take.id] = rating
        means = {place: (float(np.mean([*each.values()])), len(each)) for place, each in ratings.items()}
        listeners = {name for each in ratings.values() for name, _ in each}
        comparisons = {}
        for first, second in combinations(self.systems, 2):
            for question in TESTS[test]:
                ours, theirs = ratings[first, question], ratings[second, question]
                if len(gaps := [ours[pair] - theirs[pair] for pair in ours.keys() & theirs.keys()]) > 1:
                    comparisons[first, second, question] = {
                        "gap": np.mean(gaps),
                        "pairs": len(gaps),
                        "p": _p_value(gaps),
                    }
        corrected = 0.0
        for rank, each in enumerate(sorted(comparisons.values(), key=lambda each: each["p"])):
            each["p_holm"] = corrected = min(1.0, max(corrected, each["p"] * (len(comparisons) - rank)))
        return {"listeners": len(listeners), "means": means, "comparisons": comparisons}


def _p_value(gaps: list[int]) -> Any:
    if len(set(gaps)) == 1:  # with no spread there is no t, so this is the sign test's
        return 2.0 ** (1 - len(gaps)) if gaps[0] else 1.0
    return float(stats.ttest_1samp(gaps, 0).pvalue)

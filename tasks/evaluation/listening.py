"""The listening tests of section 4.6 of the Mustango paper: their trials, ratings and statistics."""

import json
import os
import threading
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.samples import below_ceiling
from intempo.data_contracts.seeding import digest, rng_for
from intempo.data_contracts.sources import Span
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.audio.encoding import encode
from intempo.tasks.evaluation.cases import Take
from intempo.tasks.storage.files import sha256_of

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
_RATE, _LEVEL, _LONGEST_SECONDS = 16_000, 0.07, 60
_LONGEST_NAME = 60


class ListeningTrial(NamedTuple):
    system: str
    take: Take

    def flac(self) -> bytes:
        """Return the clip as FLAC at a fixed rate and level, as either could give its system away."""
        assert self.take.path
        samples = read_audio(self.take.path, Span(0, _LONGEST_SECONDS)).at_rate(_RATE)
        return encode(below_ceiling(samples * np.float32(_LEVEL / max(float(samples.std()), 1e-3))), _RATE)


@dataclass(frozen=True)
class Listener:
    name: str
    test: str

    def __post_init__(self) -> None:
        if not 0 < len(self.name) <= _LONGEST_NAME or self.test not in TESTS:
            raise InputError(f"give a name or a code of at most {_LONGEST_NAME} characters, and choose a test")


class ListeningTest:
    """A test in which every listener rates every system on the same prompts, in an order of their own."""

    def __init__(self, systems: dict[str, list[Take]], prompts: int, ratings: Path) -> None:
        playable = {name: {take.id: take for take in takes if take.path} for name, takes in systems.items()}
        shared = sorted(set.intersection(*map(set, playable.values())), key=digest)[: max(0, prompts)]
        if not shared:
            raise InputError("there is no prompt that every system has answered")
        self.systems, self.ratings = list(systems), ratings
        self.trials = [ListeningTrial(name, takes[id_]) for name, takes in playable.items() for id_ in shared]
        # Ratings of other audio, such as an earlier model's under the same name, are never mixed in.
        self._clips = {(each.system, each.take.id): _clip_digest(each.take) for each in self.trials}
        self._lock = threading.Lock()

    def order(self, listener: Listener) -> list[ListeningTrial]:
        return rng_for(0, listener.name, listener.test).sample(self.trials, len(self.trials))

    def trial(self, listener: Listener, number: int) -> ListeningTrial:
        if not 0 <= number < len(self.trials):
            raise InputError(f"the test has no clip {number + 1}")
        return self.order(listener)[number]

    def save(self, listener: Listener, number: int, question: str, rating: int) -> None:
        system, take = self.trial(listener, number)
        if question not in TESTS[listener.test] or rating not in SCALE:
            raise InputError(f"{rating} for {question!r} is not an answer in this test")
        record = {"test": listener.test, "listener": listener.name, "system": system, "id": take.id}
        record |= {"clip": self._clips[system, take.id], "time": datetime.now(UTC).isoformat(timespec="seconds")}
        self.ratings.parent.mkdir(parents=True, exist_ok=True)
        with self._lock, self.ratings.open("ab+") as file:
            file.seek(max(0, file.tell() - 1))
            start = b"" if file.read(1) in (b"", b"\n") else b"\n"  # after a line that was cut off
            file.write(start + json.dumps(record | {"question": question, "rating": rating}).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def answers(self) -> dict[tuple[Listener, str, str], dict[str, int]]:
        """Return the ratings by listener, system and prompt. The last answer to a question counts."""
        answers: dict[tuple[Listener, str, str], dict[str, int]] = defaultdict(dict)
        for line in self.ratings.read_bytes().splitlines() if self.ratings.exists() else ():
            try:
                each = json.loads(line)
            except ValueError:
                continue
            if self._clips.get((each["system"], each["id"])) == each["clip"]:
                place = Listener(each["listener"], each["test"]), each["system"], each["id"]
                answers[place][each["question"]] = each["rating"]
        return answers

    def first_unfinished(self, listener: Listener) -> int | None:
        answers, wanted = self.answers(), len(TESTS[listener.test])
        counts = (len(answers[listener, system, take.id]) for system, take in self.order(listener))
        return next((number for number, count in enumerate(counts) if count < wanted), None)

    def results(self, test: str) -> dict[str, Any]:
        """Return the means, and t-tests paired by listener and prompt, with Holm's correction over the whole table."""
        ratings: dict[tuple[str, str], dict[tuple[str, str], int]] = defaultdict(dict)
        for (listener, system, id_), answers in self.answers().items():
            for question, rating in answers.items() if listener.test == test else ():
                ratings[system, question][listener.name, id_] = rating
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


def _clip_digest(take: Take) -> str:
    assert take.path
    return digest(take.prompt, sha256_of(take.path))[:16]

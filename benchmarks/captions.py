"""Written captions against known genres and against musicians' captions, and what tagging costs.

    python -m benchmarks.captions DATA [--read FOLDER]

DATA holds gtzan/ and musiccaps/. With --read, it prints thirty captions of a folder's Ogg tracks instead.
"""

import argparse
import csv
import re
import time
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from random import Random

import numpy as np

from benchmarks import labelled
from intempo.data_contracts.samples import Audio
from intempo.tasks.analysis.extract import analyse
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.audio_models import musicnn, tags
from intempo.tasks.captioning.prose import write_caption

THRESHOLDS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.4)
_SINGING = r"\bsing(?:s|ing|ers?)?\b|sung|vocal|voice|\brap(?:s|ping|per)|choir|\bchant"
# The words of a musician's caption that bear out a claim, where they are not just the claim's own.
EVIDENCE = {
    "strings": r"strings|string (?:section|ensemble|orchestra|quartet)|violin|viola|cello|fiddle|orchestra",
    "drums": r"drum|percussi|snare|kick|hi.?hat|cymbal",
    "piano": r"piano|keyboard",
    "vocals": _SINGING,
    "male vocals": rf"\b(?:male|man|men)\b[^.]*(?:{_SINGING})",
    "female vocals": rf"\b(?:female|woman|women)\b[^.]*(?:{_SINGING})",
    "choir": r"choir|choral|chorus",
    "hip hop": r"hip.?hop|\brap\b",
    "electronic": r"electro|techno|edm|house|trance|dubstep",
    "classical": r"classical|orchestra",
}


def gtzan_genre(window: labelled.Window) -> str:
    return window.piece.split(".")[0].replace("hiphop", "hip hop")


def print_genres(windows: list[labelled.Window]) -> None:
    named, kinds, counts = Counter[str](), Counter[str](), []
    for number, window in enumerate(windows):
        description = tags.describe_clip(window.audio)
        caption = write_caption(description, window.truth, [], Random(number))
        named[gtzan_genre(window)] += bool(re.search(rf"\b{gtzan_genre(window)}\b", caption, re.IGNORECASE))
        counts.append(len(description["genres"]))
        kinds.update(kind for kind, found in description.items() if found)
    print(f"GTZAN ({len(windows)} windows): the caption names the genre in {named.total() / len(windows):.0%}")
    print(f"  {np.mean(counts):.2f} genres a caption, none in {counts.count(0) / len(counts):.0%}; {dict(named)}")
    print(f"  clips with each kind of tag: {dict(kinds)}")


def print_cross_validation(windows: list[labelled.Window]) -> None:
    """Leave out each track in turn, and take the threshold with the best F-score on the others."""
    scores = [tags.genre_scores(*tags.tag_probabilities(tags.standard_excerpt(each.audio))) for each in windows]
    pieces = np.array([window.piece for window in windows])
    for title, left_out in (("all genres", None), ("without the rule for disco", "disco")):
        kept = [{genre: score for genre, score in each.items() if genre != left_out} for each in scores]
        named = [[tags.surest_genres(each, least) for each in kept] for least in THRESHOLDS]
        counts = np.array([list(map(len, row)) for row in named])
        hits = np.array([[gtzan_genre(w) in genres for w, genres in zip(windows, row, strict=True)] for row in named])
        best = [np.argmax(hits[:, pieces != p].sum(1) / (counts[:, pieces != p] + 1).sum(1)) for p in pieces]
        held_out = best, np.arange(len(windows))
        print(
            f"  threshold cross-validated by track, {title}: {hits[held_out].mean():.0%}, "
            f"{counts[held_out].mean():.2f} a caption; chosen {dict(Counter(THRESHOLDS[each] for each in best))}"
        )


def is_borne_out(claim: str, text: str) -> bool:
    if claim == "instrumental":
        return not re.search(_SINGING, re.sub(r"\b(?:no|without)(?: \w+)? (?:vocal|voice|sing)\w*", "", text))
    return bool(re.search(EVIDENCE.get(claim, claim.lower()), text))


def print_precision(folder: Path) -> None:
    """A claim counts as right only if the musician's caption or aspects mention it, so these are lower bounds."""
    with (folder / "musiccaps-public.csv").open(encoding="utf-8") as table:
        texts = {row["ytid"]: f"{row['caption']} {row['aspect_list']}".lower() for row in csv.DictReader(table)}
    clips = {path.stem: tags.describe_clip(read_audio(path)) for path in sorted(folder.glob("audio/*.wav"))}
    print(f"MusicCaps ({len(clips)} clips), claims that the musician's words bear out:")
    for kind in ("instruments", "voice", "genres"):
        made, right = Counter[str](), Counter[str]()
        claims = {name: [each[kind]] if kind == "voice" else each[kind] for name, each in clips.items()}
        for name in clips:
            for claim in filter(None, claims[name]):
                made[claim] += 1
                right[claim] += is_borne_out(claim, texts[name])
        details = ", ".join(f"{claim} {right[claim]}/{count}" for claim, count in made.most_common())
        print(f"  {kind}: {right.total()} of {made.total()}, in {sum(map(any, claims.values()))} clips ({details})")


def print_costs(audio: Audio) -> None:
    def milliseconds(call: Callable[[], object]) -> float:
        call()
        started = time.process_time()
        for _ in range(10):
            call()
        return 100 * (time.process_time() - started)

    patches = musicnn.mel_patches(tags.standard_excerpt(audio))
    for model in musicnn.TAGS:
        cost = milliseconds(lambda model=model: musicnn.predict(patches, model)) / len(patches)
        print(f"{model}: {cost:.0f} core-ms a patch")
    for seconds in (10, 30):
        clip = Audio(np.resize(audio.samples, seconds * audio.rate), audio.rate)
        print(f"Describing {seconds} s: {milliseconds(lambda clip=clip: tags.describe_clip(clip)):.0f} core-ms")


def print_samples(folder: Path) -> None:
    """Caption the first and the loudest 10 s of fifteen tracks, without their file tags."""
    paths = sorted(folder.rglob("*.ogg"))
    tracks = ((path, read_audio(path)) for path in Random(0).sample(paths, len(paths)))
    whole_tracks = ((path, audio) for path, audio in tracks if audio.duration > 60 and not audio.is_silent)
    for path, (samples, rate) in islice(whole_tracks, 15):
        length = labelled.SECONDS * rate
        starts = range(0, len(samples) - length, length)
        for start in (0, max(starts, key=lambda start: samples[start : start + length].std())):
            clip = Audio(samples[start : start + length], rate)
            description = tags.describe_clip(clip, 20 * np.log10(clip.samples.std() / samples.std()))
            features = analyse(clip, "default").stated
            caption = write_caption(description, features, [], Random(f"{path.name} {start}"))
            print(f"{path.stem} at {start // rate} s: {caption}", flush=True)


def main(data: Path) -> None:
    windows = list(labelled.gtzan(data / "gtzan"))
    print_genres(windows)
    print_cross_validation(windows)
    print_precision(data / "musiccaps")
    print_costs(windows[0].audio)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--read", type=Path)
    arguments = parser.parse_args()
    print_samples(arguments.read) if arguments.read else main(arguments.data)

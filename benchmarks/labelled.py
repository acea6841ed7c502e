"""Ten-second windows of music with known labels, and of things that are not music."""

import csv
import json
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import signal

from intempo.app import api
from intempo.data_contracts.features import Beat, Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.sources import Span
from intempo.tasks.analysis.midi import written_rhythm
from intempo.tasks.audio.decoding import read_audio, read_windows
from intempo.tasks.scores.reading import read_midi
from intempo.tasks.starter.corpus import read_labels

SECONDS = 10
SPOKEN = (
    "The committee met on Tuesday to discuss the budget for the coming year, and after a long argument about roads, "
    "it agreed to put off the decision. Nobody was pleased, but everybody went home. Will it be different next time?"
)


class Window(NamedTuple):
    piece: str
    audio: Audio
    truth: Features


def pieces(windows: Iterable[Window]) -> list[list[Window]]:
    """Group windows by piece. Each piece's windows follow one another without a gap."""
    return [list(group) for _, group in groupby(windows, lambda window: window.piece)]


def _windows(path: Path, whole: Features) -> Iterator[Window]:
    for number, audio in enumerate(read_windows(path, None, SECONDS)):
        if audio.duration > SECONDS - 1:
            start = number * SECONDS
            beats = tuple(Beat(time - start, place) for time, place in whole.beats if 0 <= time - start < SECONDS)
            yield Window(path.name, audio, replace(whole, beats=beats))


def gtzan(folder: Path) -> Iterator[Window]:
    for row in csv.DictReader((folder / "labels.csv").read_text().splitlines()):
        path = folder / row["file"]
        beats = tuple(Beat(time, int(place)) for time, place in np.loadtxt(path.with_suffix(".beats")))
        key = Key.parse(row["key"]) if row["key"] else None
        yield from _windows(path, Features(float(row["bpm"]), max(beat.position for beat in beats), key, beats=beats))


def guitarset(folder: Path) -> Iterator[Window]:
    """Yield each take's windows. The key is in its name, which has no mode; the take here is in the major."""
    for path in sorted(folder.glob("*.jams")):
        data = {each["namespace"]: each["data"] for each in json.loads(path.read_text())["annotations"]}
        beats = tuple(Beat(each["time"], each["value"]["position"]) for each in data["beat_position"])
        meter, key = (
            data["beat_position"][0]["value"]["num_beats"],
            Key.parse(path.stem.split("-")[2].partition("_")[0]),
        )
        yield from _windows(
            path.with_name(f"{path.stem}_mic.wav"), Features(data["tempo"][0]["value"], meter, key, beats=beats)
        )


def rendered(folder: Path) -> Iterator[Window]:
    """Yield three windows of each MIDI file, from its tenth second on. Keys come from any abc/ folder."""
    keys = {}
    for book in folder.glob("abc/*.abc"):
        for number, key in re.findall(r"^X: *(\d+).*?^K: *([A-G][#b]?m?)", book.read_text(), re.MULTILINE | re.DOTALL):
            keys[book.stem + number] = Key.parse(key)
    for path in sorted(folder.glob("*.mid")):
        score = read_midi(path).score
        if score.duration > 4 * SECONDS:
            samples, rate = read_audio(path, Span(0, 4 * SECONDS))
            for start in range(SECONDS, 4 * SECONDS, SECONDS):
                truth = replace(written_rhythm(score, start + SECONDS, start), key=keys.get(path.stem))
                yield Window(path.name, Audio(samples[start * rate :][: SECONDS * rate], rate), truth)


def starter(size: int, seed: int) -> Iterator[Window]:
    with tempfile.TemporaryDirectory() as folder:
        _, audio = api.starter(folder, size, seed=seed)
        for clip in read_labels(Path(folder)):
            yield Window(clip["file"], read_audio(audio / clip["file"]), Features.from_record(clip))


def noises(seed: int = 0, rate: int = 22_050) -> Iterator[Window]:
    """Yield synthetic hiss, rumble, gusts, and the patter of rain or applause."""
    rng, times = np.random.default_rng(seed), np.arange(SECONDS * rate) / rate
    for pole in (0, 0.9, 0.99, 0.999):
        hiss = signal.lfilter([1], [1, -pole], rng.standard_normal(len(times)))
        gusts = np.interp(times, np.linspace(0, SECONDS, 14), rng.random(14) ** 2)
        drops = (signal.lfilter([1], [1, -0.995], rng.random(len(times)) < count / rate) for count in (4, 40))
        for number, shape in enumerate((1, gusts, *drops)):
            samples = (hiss * shape).astype(np.float32)
            yield Window(f"noise {pole} {number}", Audio(0.5 * samples / np.abs(samples).max(), rate), Features())


def clocks(rate: int = 22_050) -> Iterator[Window]:
    """Yield synthetic clocks, each with two clicks that ring for a moment in turn."""
    ring = np.arange(rate // 10) / rate
    for period in (0.4, 1.0):
        samples = np.zeros((SECONDS + 1) * rate, np.float32)
        for number, time in enumerate(np.arange(0.1, SECONDS, period)):
            partials = np.array([[830, 1910, 3300]]).T * (1 + 0.13 * (number % 2))
            samples[round(time * rate) :][: len(ring)] += np.sin(2 * np.pi * partials * ring).mean(0) * np.exp(
                -90 * ring
            )
        yield Window(f"clock {period}", Audio(samples[: SECONDS * rate], rate), Features())


def chimes(seed: int = 0, rate: int = 22_050) -> Iterator[Window]:
    """Yield synthetic notes of one scale at random times: music with a key but no tempo."""
    rng, ring = np.random.default_rng(seed), np.arange(3 * rate) / rate
    for number, count in enumerate((5, 8, 12, 18, 25, 40) * 4):
        samples = np.zeros((SECONDS + 3) * rate, np.float32)
        envelope = np.exp(-rng.uniform(1.5, 6) * ring) * -np.expm1(-ring / rng.choice([0.002, 0.03]))
        for time, degree in zip(rng.uniform(0, SECONDS, count), rng.integers(0, 15, count), strict=True):
            hertz = 131 * 2 ** (degree // 5 + (0, 2, 4, 7, 9)[degree % 5] / 12)
            note = sum(np.sin(2 * np.pi * hertz * partial * ring) / partial for partial in (1, 2, 3))
            samples[round(time * rate) :][: len(ring)] += 0.1 * note * envelope
        yield Window(f"chimes {number}", Audio(samples[: SECONDS * rate], rate), Features())


def synthetic_speech() -> Iterator[Window]:
    with tempfile.TemporaryDirectory() as folder:
        for voice in ("en", "en-us+f3", "de", "es+f1", "fr+m3", "it+f4"):
            subprocess.run(["espeak-ng", "-v", voice, "-w", path := Path(folder, "a.wav"), SPOKEN], check=True)
            yield Window(voice, read_audio(path, Span(0, SECONDS)), Features())


def unlabelled(folder: Path) -> Iterator[Window]:
    """Yield up to three windows of each WAV file in or under a folder, leaving out short ones."""
    for path in sorted(folder.rglob("*.wav")):
        for audio in read_windows(path, Span(0, 3 * SECONDS), SECONDS):
            if audio.duration > SECONDS / 2:
                yield Window(str(path), audio, Features())

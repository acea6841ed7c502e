"""Whether songs and loops are heard with their chords at the right bars, and how well an edit fits its file.

    python -m benchmarks.songs MODEL [--seed N] [--music FOLDER] [--only songs|loops|edits]

The chords that are expected come from the charts below, not from the planner. `--music` is a folder of real stereo
songs, 8 of which are repainted.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
import torch

from intempo.app import api
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.samples import Audio, Samples
from intempo.data_contracts.sources import Span
from intempo.model.codecs.spectral import SpectralCodec
from intempo.model.excerpts import excerpt
from intempo.model.pipeline import MusicPipeline
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.audio.decoding import read_channels
from intempo.tasks.evaluation.control import beat_f_measure, chord_accuracy

# A style, its tempo and beats in a bar, and the chords and description of its verse and its chorus.
SONGS = [
    ("A pop song", 107, 4, ("C G Am F", "just piano"), ("F G Em Am", "electric guitar, bass and loud drums")),
    ("A folk waltz", 83, 3, ("Em D G Bm", "acoustic guitar, no drums"), ("C G D Em", "violin, bass and drums")),
]
LOOPS = [
    ("House", 124, 4, "Am F C G"),
    ("Hip hop", 87, 4, "Cm Ab Fm G"),
    ("Rock", 143, 4, "E A D A"),
    ("A waltz", 151, 3, "D Bm G A"),
    ("Funk", 103, 4, "Gm C"),
    ("A ballad with strings, no drums", 71, 4, "F Dm Bb C"),
]
SONG_SECONDS, SECTION_BARS, EDITS, REPAINTED = 180, 8, 8, Span(60, 68)


def heard_in(samples: Samples, rate: int) -> Features:
    return extract_features(Audio(np.atleast_2d(samples).mean(axis=0), rate), "default")


def by_bar(chords: list[str], bpm: float, meter: int, samples: Samples, rate: int) -> str:
    """Say in how many bars the written root and third are heard for most of the bar, and how well the beat is."""
    heard, bar = heard_in(samples, rate), meter * 60 / bpm
    spans = (ChordSpan(n * bar, (n + 1) * bar, Chord.parse(chord)) for n, chord in enumerate(chords))
    right = sum(chord_accuracy([span], heard.chords) > 0.5 for span in spans)
    beats = [Beat(n * 60 / bpm, n % meter + 1) for n in range(len(chords) * meter)]
    return f"{right} of {len(chords)} bars right, beat F {100 * beat_f_measure(beats, heard.beats):.0f}"


def likeness_of_returns(plan: Plan, audio: Audio) -> float:
    """Return the mean correlation of each returning section's spectrogram with its first, band means removed."""
    samples, pairs = np.atleast_2d(audio.at_rate(16_000)).mean(axis=0), []
    for section in plan.sections:
        if section.repeats is not None:
            length = int((section.end - section.start) * 25) * 640
            starts = (round(each.start * 16_000) for each in (section, plan.sections[section.repeats]))
            both = SpectralCodec().encode(torch.from_numpy(np.stack([samples[at : at + length] for at in starts])))
            pairs.append(np.corrcoef((both - both.mean(dim=2, keepdim=True)).flatten(1))[0, 1])
    return float(np.mean(pairs))


def songs(pipeline: MusicPipeline, seed: int) -> Iterator[str]:
    for style, bpm, meter, *parts in SONGS:
        turns = int(np.ceil(SONG_SECONDS / (2 * SECTION_BARS * meter * 60 / bpm)))
        named = zip(("Verse", "Chorus"), parts, strict=True)
        chart = [f"{name}: {chords}, {SECTION_BARS} bars, {words}." for name, (chords, words) in named]
        form = "Form: " + ", ".join(["Verse", "Chorus"] * turns)
        plan = api.plan("\n".join([f"{style} at {bpm} bpm in {meter}/4.", *chart, form]))
        written = [chord for chords, _ in parts for chord in chords.split() * (SECTION_BARS // 4)] * turns
        unlinked = replace(plan, sections=tuple(replace(each, repeats=None) for each in plan.sections))
        music = pipeline([plan, unlinked], seed=[seed] * 2)
        linked, apart = (likeness_of_returns(plan, Audio(each, music.sample_rate)) for each in music.audios)
        heard = by_bar(written, bpm, meter, music.audios[0], music.sample_rate)
        yield f"{style}, {plan.duration:.0f} s: {heard}; returns correlate {linked:.2f}, or {apart:.2f} made apart"


def loops(model: str, seed: int, folder: Path) -> Iterator[str]:
    """Play each loop four times. Its join is compared with the moment before each of its other bar lines."""
    for style, bpm, meter, chords in LOOPS:
        request = {"bars": len(chords.split()), "loop": True, "seed": seed, "overwrite": True}
        prompt, path = f"{style} at {bpm} bpm in {meter}/4. {chords}", folder / "loop.wav"
        for maker in ("generate", "sketch"):
            getattr(api, maker)(prompt, *[model] * (maker == "generate"), path, **request)
            loop, rate = read_channels(path)
            played, bar = np.tile(loop, 4), meter * 60 / bpm * rate
            lines = [round(n * bar) for n in range(1, len(chords.split()))] + [loop.shape[1]]
            steps = np.abs(np.diff(played, 2)).max(axis=0)
            click = steps[lines[-1] - 2 : lines[-1]].max() / np.quantile(steps, 0.999)
            *others, join = (20 * np.log10(played[:, line - rate // 10 : line].std()) for line in lines)
            yield (
                f"{style}, {maker}: {by_bar(chords.split() * 4, bpm, meter, played, rate)}; "
                f"{loop.shape[1] - len(lines) * bar:+.1f} samples; the join is {click:.2f} as rough as the roughest "
                f"thousandth, and {join - np.mean(others):+.1f} dB"
            )


def edits(model: str, seed: int, folder: Path, music: Path) -> Iterator[str]:
    paths = sorted(path for path in music.rglob("*") if path.suffix in (".wav", ".flac", ".ogg", ".mp3"))
    Random(seed).shuffle(paths)
    rows = []
    for path in paths:
        before, rate = read_channels(path)
        if len(before) != 2 or before.shape[1] < (REPAINTED.end + 10) * rate:
            continue
        out, (start, end) = folder / "edit.wav", (round(time * rate) for time in REPAINTED)
        record = api.generate("A band", model, out, audio=path, repaint=REPAINTED, seed=seed, overwrite=True)[0]
        after = read_channels(out).samples
        around = np.hstack([before[:, start - 4 * rate : start], before[:, end : end + 4 * rate]])
        planned, heard = excerpt(Plan.from_record(record), REPAINTED).features, heard_in(after[:, start:end], rate)
        rows.append(
            [
                np.array_equal(*(np.delete(each, slice(start, end), axis=1) for each in (before, after))),
                *np.abs(image(after[:, start:end]) - image(around)),
                *np.abs(image(before[:, start:end]) - image(around)),
                100 * beat_f_measure(planned.beats, heard.beats) if planned.beats else np.nan,
                100 * chord_accuracy(planned.chords, heard.chords) if planned.chords else np.nan,
            ]
        )
        if len(rows) == EDITS:
            break
    kept, *differences, beats, chords = np.nanmean(rows, axis=0)
    yield f"{len(rows)} repaints: {kept:.0%} keep every other sample; beat F {beats:.0f}, chords {chords:.0f}%"
    for name, (level, balance, width) in (("the new part", differences[:3]), ("what it replaced", differences[3:])):
        yield f"  {name}, against 4 s on each side: level {level:.1f} dB, balance {balance:.1f} dB, width {width:.2f}"


def image(stereo: Samples) -> np.ndarray:
    """Return the level and the balance in decibels, and the channels' correlation."""
    left, right = 20 * np.log10(stereo.std(axis=1))
    return np.array([20 * np.log10(stereo.std()), left - right, np.corrcoef(stereo)[0, 1]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--music", type=Path)
    parser.add_argument("--only", choices=["songs", "loops", "edits"])
    arguments = parser.parse_args()
    model, seed = arguments.model, arguments.seed
    with TemporaryDirectory() as scratch:
        parts = {
            "songs": songs(MusicPipeline.from_pretrained(model), seed),
            "loops": loops(model, seed, Path(scratch)),
            "edits": edits(model, seed, Path(scratch), arguments.music) if arguments.music else (),
        }
        for name, lines in parts.items():
            for line in lines if arguments.only in (None, name) else ():
                print(line, flush=True)


if __name__ == "__main__":
    main()

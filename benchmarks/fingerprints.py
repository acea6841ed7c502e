"""How many altered copies the fingerprints know, which different files they merge, and what they cost.

python -m benchmarks.fingerprints audio FOLDER...
python -m benchmarks.fingerprints midi FOLDER...
python -m benchmarks.fingerprints scale COUNT SECONDS
"""

import io
import sys
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from intempo.data_contracts.midi.instruments import DRUMS
from intempo.data_contracts.midi.score import Score
from intempo.data_contracts.samples import Audio, below_ceiling
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.recordings import audio_fingerprint, midi_fingerprint
from intempo.tasks.scores.reading import read_midi

Copies = dict[str, list[tuple[bytes, bytes]]]
CODECS = {"MP3": ("mp3", "libmp3lame", 44_100), "AAC": ("adts", "aac", 32_000), "Ogg": ("ogg", "libopus", 48_000)}


def fingerprint(audio: Audio) -> bytes:
    fingerprinter = audio_fingerprint.Fingerprinter()
    fingerprinter.add(audio)
    return fingerprinter.finish()


def converted(audio: Audio, name: str) -> Audio:
    """Return the audio after a lossy codec at 64 kbit/s."""
    container, codec, rate = CODECS[name]
    frame = av.AudioFrame.from_ndarray(below_ceiling(audio.at_rate(rate))[None], format="fltp", layout="mono")
    frame.sample_rate, buffer = rate, io.BytesIO()
    with av.open(buffer, "w", container) as file:
        stream = file.add_stream(codec, rate, layout="mono", bit_rate=64_000)
        file.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(io.BytesIO(buffer.getvalue())) as file:
        return Audio(np.concatenate([each.to_ndarray()[0] for each in file.decode(audio=0)]), rate)


def audio_copies(audio: Audio, rng: np.random.Generator) -> Iterator[tuple[str, Audio, Audio]]:
    """Yield the name of an alteration, and two clips that are one recording."""

    def cut(whole: Audio, seconds: float) -> Audio:
        length = round(seconds * whole.rate)
        return Audio(whole.samples[rng.integers(max(len(whole.samples) - length, 0) + 1) :][:length], whole.rate)

    def padded(clip: Audio) -> Audio:
        return Audio(np.pad(clip.samples, rng.integers(5 * clip.rate, size=2)), clip.rate)

    for name in CODECS:
        yield f"10 s as {name}", audio, converted(cut(audio, 10), name)
    yield (
        "10 s at 8 kHz, 16 bits, -26 dB",
        audio,
        Audio((cut(audio, 10).at_rate(8_000) * 1_638).round() / 32_768, 8_000),
    )
    yield "10 s, padded", audio, padded(cut(audio, 10))
    if audio.duration >= 20:
        samples, rate = cut(audio, 20)
        yield "overlap of 10 s", Audio(samples[: 15 * rate], rate), Audio(samples[5 * rate :], rate)
    for seconds in (2, 3, 5):
        clip = cut(audio, seconds)
        yield f"file of {seconds} s, padded, as MP3", clip, converted(padded(clip), "MP3")


def midi_copies(score: Score, rng: np.random.Generator) -> Iterator[tuple[str, Score]]:
    notes = score.notes
    pitched, edited = notes["instrument"] != DRUMS, rng.random(len(notes)) < 0.03

    def changed(**columns: np.ndarray) -> Score:
        copy = notes.copy()
        for name, values in columns.items():
            copy[name] = values
        return replace(score, notes=copy)

    yield "transposed", changed(pitch=notes["pitch"] + 2 * pitched)
    coarse = changed(start=np.round(notes["start"] * 96 / score.ticks_per_quarter))
    yield "96 ticks to a quarter", replace(coarse, ticks_per_quarter=96)
    yield "tempo written into the ticks", changed(start=np.round(notes["start"] * rng.uniform(0.7, 1.4)))
    yield "all on one piano", changed(instrument=np.where(pitched, 0, DRUMS))
    yield "3% of notes deleted", replace(score, notes=notes[~edited])
    yield "3% of notes changed", changed(pitch=notes["pitch"] + edited)
    if len(programs := np.unique(notes["instrument"][pitched])) > 1:
        yield "an instrument dropped", replace(score, notes=notes[notes["instrument"] != rng.choice(programs)])


def audio(*folders: str) -> None:
    paths, rng = files_in(folders, ".wav", ".flac", ".ogg"), np.random.default_rng(0)
    copies: Copies = defaultdict(list)
    wholes, seconds, spent = [], 0.0, 0.0
    for path in paths:
        whole = read_audio(path)
        fingerprint(Audio(whole.samples[:1], whole.rate))  # loads Essentia
        started = time.process_time()
        wholes.append(fingerprint(whole))
        seconds, spent = seconds + whole.duration, spent + time.process_time() - started
        for name, first, second in audio_copies(whole, rng):
            copies[name].append((wholes[-1] if first is whole else fingerprint(first), fingerprint(second)))
    print(f"{seconds / 60:.0f} minutes: {1e4 * spent / seconds:.1f} ms for each 10 s")
    report(paths, wholes, copies, audio_fingerprint.matching_pairs)


def midi(*folders: str) -> None:
    paths, rng = files_in(folders, ".mid"), np.random.default_rng(0)
    copies: Copies = defaultdict(list)
    wholes = []
    for path in paths:
        score = read_midi(path).score
        wholes.append(midi_fingerprint.fingerprint(score))
        for name, copy in midi_copies(score, rng):
            copies[name].append((wholes[-1], midi_fingerprint.fingerprint(copy)))
    report(paths, wholes, copies, midi_fingerprint.matching_pairs)


def files_in(folders: tuple[str, ...], *suffixes: str) -> list[Path]:
    return sorted(path for folder in folders for path in Path(folder).rglob("*") if path.suffix in suffixes)


def report(paths: list[Path], wholes: list[bytes], copies: Copies, match: Callable[..., Iterator[tuple]]) -> None:
    merged = [f"{paths[first].name} = {paths[second].name}" for first, second in match(wholes)]
    print(f"{len(paths)} files, {len(merged)} pairs merged", *merged, sep="\n  ")
    for name, pairs in copies.items():
        links = list(match([first for first, _ in pairs] + [second for _, second in pairs], len(pairs)))
        known = sum(second - first == len(pairs) for first, second in links)
        print(f"{name}: {known} of {len(pairs)} known, {len(links) - known} other links")


def scale(count: str, seconds: str) -> None:
    """Synthetic words with 24 random bits, so that chance collisions are common. One in 100 is a copy."""
    rng = np.random.default_rng(0)
    shape = int(count), 16 * int(seconds) - 20
    prints = [(rng.integers(1 << 24, size=shape[1]) * 2_654_435_761).astype("<u4").tobytes() for _ in range(shape[0])]
    prints += prints[::100]
    for first_new in (0, shape[0], len(prints)):
        tracemalloc.start()
        started = time.process_time()
        found = len(list(audio_fingerprint.matching_pairs(prints, first_new)))
        spent, peak = time.process_time() - started, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{len(prints) - first_new} new of {len(prints)}: {found} pairs, {spent:.1f} s, {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    {"audio": audio, "midi": midi, "scale": scale}[sys.argv[1]](*sys.argv[2:])

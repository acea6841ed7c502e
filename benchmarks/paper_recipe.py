"""The baseline: the audio work of the paper's recipe, set up as its authors do. Prints CPU seconds per source.

Each extractor loads the file itself, Chordino is set up for each clip, and pyrubberband runs at the source's
rate. Start-up is not counted, nor are captions and packing, and Chordino gets intempo's faster spectra, all of which
favours the baseline.
"""

import sys
import tempfile
from pathlib import Path
from random import Random

import essentia.standard
import librosa
import numpy as np
import pyrubberband
import soundfile

from benchmarks.measure import cpu_seconds
from intempo.data_contracts.augmentation import draw_variants
from intempo.tasks.analysis import chordino
from tests.stock_beatnet import stock_beatnet


def process(path: Path, out: Path) -> None:
    stock_beatnet()(path)
    chordino.load_plugin.cache_clear()
    chordino.extract_chords(librosa.load(path)[0])
    essentia.standard.KeyExtractor()(essentia.standard.MonoLoader(filename=str(path))())
    for number, variant in enumerate(draw_variants(10, Random(path.name))):
        samples, rate = soundfile.read(path)
        if variant.kind == "pitch":
            samples = pyrubberband.pitch_shift(samples, rate, variant.semitones)
        elif variant.kind == "tempo":
            samples = pyrubberband.time_stretch(samples, rate, variant.rate)
        else:
            samples = (samples.T * np.linspace(variant.amount, 1, len(samples))).T
        soundfile.write(out / f"{number}.wav", samples, rate)


def main(paths: list[Path]) -> None:
    essentia.log.warningActive = False
    with tempfile.TemporaryDirectory() as out:
        process(paths[0], Path(out))
        started = cpu_seconds()
        for path in paths:
            process(path, Path(out))
        print((cpu_seconds() - started) / len(paths))


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])

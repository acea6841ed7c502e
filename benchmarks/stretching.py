"""How well each way of stretching keeps the sound and the labels of real clips, and what it costs.

Every way renders the same pitch and tempo variants, and each variant is compared with its source. Under each way
after the first is its difference from the first, with a standard error over the clips.

python -m benchmarks.stretching FOLDER_OF_MUSIC [--clips N] [--sample-rate HZ --channels N] [--ways NAME...]
"""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
from scipy import fft, ndimage, signal

from benchmarks.excerpts import excerpts
from benchmarks.measure import cpu_seconds
from intempo.data_contracts.augmentation import Augmentation, draw_paired_variants
from intempo.data_contracts.features import Features
from intempo.data_contracts.samples import Audio, Samples, resampled
from intempo.data_contracts.settings.build import BuildSettings
from intempo.tasks.analysis.extract import analyse, extract_features
from intempo.tasks.audio.decoding import downmix
from intempo.tasks.audio.stretching import render_variants, rubber_band
from intempo.tasks.verification.relisten import label_scores

Rendered = Iterable[tuple[int, Samples]]
Way = Callable[[Audio, list[Augmentation], BuildSettings], Rendered]

ONSETS = 15  # the strongest of a clip
ONSET_REACH = 60  # ms either side of where the labels put an onset


def apart(source: Audio, variants: list[Augmentation], settings: BuildSettings) -> Rendered:
    return enumerate(
        samples for variant in variants for _, samples in render_variants(source, [variant], settings, rubber_band)
    )


def with_the_program(source: Audio, variants: list[Augmentation], settings: BuildSettings) -> Rendered:
    return render_variants(source, variants, settings.model_copy(update={"stretcher": "pyrubberband"}))


WAYS: dict[str, Way] = {
    "apart": apart,
    "shared": partial(render_variants, stretcher=rubber_band),
    "pyrubberband": with_the_program,
    "signalsmith": render_variants,
}


def spectra(channels: Samples, times: np.ndarray, rate: int, seconds: float) -> np.ndarray:
    """Return spectra by channel, time and bin, of windows centred on the times."""
    size = round(seconds * rate)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(channels, ((0, 0), (size // 2, size))), size, axis=1)
    return fft.rfft(frames[:, np.round(times * rate).astype(int)] * np.hanning(size).astype(np.float32))


def attacks(channels: Samples, rate: int) -> np.ndarray:
    """Return for each millisecond by how many dB the next ten are louder than the last ten, treble weighted."""
    power = np.square(np.diff(channels)).sum(axis=0)
    power = np.add.reduceat(power, np.arange(0, len(power), rate / 1000).astype(int))
    levels = 10 * np.log10(ndimage.uniform_filter1d(power, 10).clip(0) + 0.01 * power.mean())
    return np.pad(levels[10:] - levels[:-10], 5)


def sound_errors(source: Samples, heard: Samples, stretch: float, rate: int) -> dict[str, float]:
    """Compare channels with a source that has their pitch, and that they should be `stretch` times as long as."""
    times = np.arange(0.25, source.shape[1] / rate - 0.25, 0.032)
    before, after = spectra(source, times, rate, 0.064), spectra(heard, times * stretch, rate, 0.064)
    errors = {"spectrum dB": 20 * np.log10(np.linalg.norm(abs(after) - abs(before)) / np.linalg.norm(before))}
    errors["level dB"] = abs(20 * np.log10(heard.std() / source.std()))
    if len(source) == 2:  # the correlation of the channels in each bin, whose angle is the phase between them
        cross = [
            (each[0] * each[1].conj()).sum(axis=0) / np.square(abs(each)).sum(axis=(0, 1)) for each in (before, after)
        ]
        errors["stereo %"] = 200 * np.average(abs(cross[1] - cross[0]), weights=abs(before).sum(axis=(0, 1)))

    times = np.arange(0.5, source.shape[1] / rate - 0.5, 0.25)
    hertz = 110 * 2 ** (np.arange(4 * 1200) / 1200)
    partials = [
        abs(spectra(each, times * scale, rate, 0.5)).sum(axis=(0, 1)) for each, scale in ((source, 1), (heard, stretch))
    ]
    by_cent = [np.interp(hertz / 2, np.arange(len(each)), each) for each in partials]
    errors["tuning cents"] = abs(np.correlate(by_cent[1], by_cent[0][50:-50]).argmax() - 50)

    sharp, kept = attacks(source, rate), attacks(heard, rate)
    onsets = signal.find_peaks(sharp[200:-200], distance=150)[0] + 200
    onsets = onsets[np.argsort(sharp[onsets])[-ONSETS:]]
    near = kept[np.round(onsets * stretch).astype(int)[:, None] + np.arange(-ONSET_REACH, ONSET_REACH + 1)]
    errors["attack lost dB"] = np.mean(sharp[onsets] - near.max(axis=1))
    errors["timing ms"] = np.median(abs(near.argmax(axis=1) - ONSET_REACH))
    return errors


def scores(source: Audio, labels: Features, variant: Augmentation, samples: Samples, rate: int) -> dict:
    errors = sound_errors(resampled(source.samples, source.rate, rate / variant.pitch), samples, variant.stretch, rate)
    heard = extract_features(Audio(downmix(samples), rate), "default")
    return errors | label_scores(variant.relabel(labels), heard)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("music", type=Path)
    parser.add_argument("--clips", type=int, default=20)
    parser.add_argument("--scored", type=int, default=4, help="of each clip's ten stretched variants")
    parser.add_argument("--sample-rate", type=int, default=16_000)
    parser.add_argument("--channels", type=int, default=1)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=["apart", "shared", "signalsmith"])
    arguments = parser.parse_args()
    settings, rows = BuildSettings(sample_rate=arguments.sample_rate), []
    for clip, source in enumerate(excerpts(arguments.music, arguments.clips, 44_100, arguments.channels)):
        labels, rng = analyse(Audio(downmix(source.samples), source.rate), "default").stated, Random(clip)
        variants = [each for each in draw_paired_variants(source.duration, rng) if each.stretch != 1]
        scored = rng.sample(range(len(variants)), arguments.scored)
        for way in arguments.ways:
            started = cpu_seconds()
            rendered = dict(WAYS[way](source, variants, settings))
            known = {"way": way, "clip": clip, "CPU ms": 1000 * (cpu_seconds() - started)}
            rows += [known | scores(source, labels, variants[n], rendered[n], settings.sample_rate) for n in scored]

    by_clip, table = pd.DataFrame(rows).set_index(["way", "clip"]).astype(float).groupby(["way", "clip"]).mean(), {}
    for way in arguments.ways:
        table[way] = by_clip.loc[way].mean().map("{:.2f}".format)
        if (change := by_clip.loc[way] - by_clip.loc[arguments.ways[0]]).any(axis=None):
            table[f"({way})"] = change.mean().map("{:+.2f}".format) + change.sem().map(" ±{:.2f}".format)
    print(pd.DataFrame(table).to_string())
    print("Labels are the percentage that are heard again. In the other rows, lower is better.")


if __name__ == "__main__":
    main()

"""What the built-in codec loses on real music, beside a mel spectrogram with Griffin-Lim at the same frame rate.

python -m benchmarks.codec FOLDER_OF_MUSIC
"""

import sys
from pathlib import Path

import librosa
import numpy as np
import torch

from intempo.data_contracts.samples import Audio
from intempo.data_contracts.sources import Span
from intempo.model.codecs.base import at_training_level
from intempo.model.codecs.spectral import SpectralCodec
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.evaluation.control import control_scores
from intempo.tasks.inputs.audio_folder import AudioFolder

RATE = 16_000
KEPT = ("beat_F", "CK", "chord_accuracy")


def spectral_error(original: np.ndarray, restored: np.ndarray) -> float:
    """Spectral convergence in dB, averaged over three window lengths."""
    pairs = [[np.abs(librosa.stft(each, n_fft=size)) for each in (original, restored)] for size in (256, 1024, 4096)]
    return float(np.mean([20 * np.log10(np.linalg.norm(a - b) / np.linalg.norm(a)) for a, b in pairs]))


def through_mel(samples: np.ndarray) -> np.ndarray:
    filters = librosa.filters.mel(sr=RATE, n_fft=2048, n_mels=256)
    magnitudes = np.linalg.pinv(filters) @ filters @ np.abs(librosa.stft(samples, hop_length=640))
    return librosa.griffinlim(magnitudes.clip(0), hop_length=640, length=len(samples), random_state=0)


def main(folder: Path) -> None:
    codec = SpectralCodec()
    codecs = {
        "built-in": lambda x: codec.decode(codec.encode(torch.from_numpy(x)[None]))[0].numpy(),
        "mel": through_mel,
    }
    rows: dict[str, list[list[float | None]]] = {name: [] for name in codecs}
    for file in AudioFolder(folder).audio_files:
        samples = at_training_level(torch.from_numpy(read_audio(folder / file, Span(0, 10)).at_rate(RATE)))[0].numpy()
        before = extract_features(Audio(samples, RATE), "paper")
        for name, round_trip in codecs.items():
            restored = round_trip(samples)
            scores = control_scores(before, extract_features(Audio(restored, RATE), "paper"))
            rows[name].append([spectral_error(samples, restored), *(scores[metric] for metric in KEPT)])
    for name, values in rows.items():
        means = zip(("error in dB", *KEPT), np.nanmean(np.array(values, float), axis=0), strict=True)
        print(f"{name} ({len(values)} clips): " + ", ".join(f"{metric} {mean:.1f}" for metric, mean in means))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

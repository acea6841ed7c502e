"""What is worked out from a piece's file once, and kept: its waveform, a copy that browsers play, and what is heard."""

import json
from collections.abc import Callable, Iterator
from itertools import chain
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import soundfile

from intempo.app.studio.making.library import Library, Piece
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Analysis, Features
from intempo.data_contracts.samples import Audio
from intempo.tasks.audio.decoding import downmix, read_channel_windows, to_stereo
from intempo.tasks.storage.files import partial_file, settle, write_atomically

MOST_MINUTES = 30
_PEAKS_A_SECOND, _MOST_PEAKS = 100, 12_000
_WINDOW_SECONDS = 30


def measure_waveform(path: Path) -> dict[str, Any]:
    """Return a recording's length and format, its peaks in percent of full scale, and any word of damage."""
    peaks, seconds, shape, damage = [], 0.0, {}, list[str]()
    for window in read_channel_windows(path, None, _WINDOW_SECONDS, 0, damage.append):
        if (seconds := seconds + window.duration) > 60 * MOST_MINUTES:
            raise InputError(f"{path.name} is over {MOST_MINUTES} minutes long; cut out the part to work on")
        levels = np.abs(window.samples).max(axis=0)
        edges = np.linspace(0, len(levels), ceil(window.duration * _PEAKS_A_SECOND), endpoint=False).astype(int)
        peaks.append(np.maximum.reduceat(np.nan_to_num(levels), edges))
        shape = {"rate": window.rate, "channels": len(window.samples)}
    fine = np.concatenate(peaks)
    coarse = np.maximum.reduceat(fine, np.arange(0, len(fine), ceil(len(fine) / _MOST_PEAKS)))
    return shape | {"seconds": seconds, "peaks": (100 * coarse.clip(0, 1)).round(1).tolist(), "damage": damage}


def waveform(library: Library, piece: Piece) -> dict[str, Any]:
    if not (kept := library.derived(piece, ".waveform.json")).exists():
        keep_waveform(library, piece, measure_waveform(library.path(piece)))
    return json.loads(kept.read_bytes())


def keep_waveform(library: Library, piece: Piece, measured: dict[str, Any]) -> None:
    write_atomically(library.derived(piece, ".waveform.json"), json.dumps(measured))


def playable(library: Library, piece: Piece) -> Path:
    """Return the piece's own file if we wrote it as audio. Browsers play few formats, so any other becomes FLAC."""
    if piece.medium == "audio" and piece.action != "upload":
        return library.path(piece)
    if not (kept := library.derived(piece, ".flac")).exists():
        windows = read_channel_windows(library.path(piece), None, _WINDOW_SECONDS, 0, None)
        first = next(windows)
        channels = min(len(first.samples), 2)
        with partial_file(kept.parent) as partial:
            with soundfile.SoundFile(partial, "w", first.rate, channels, format="FLAC", compression_level=0) as file:
                for window in chain([first], windows):
                    file.write(to_stereo(window.samples)[:channels].clip(-1, 1).T)
            settle(partial, kept)
    return kept


def kept_hearing(library: Library, piece: Piece) -> Analysis | None:
    """Return what was heard in a recording, or None if it has not been listened to yet."""
    if not (kept := library.derived(piece, ".heard.json")).exists():
        return None
    record = json.loads(kept.read_bytes())
    return Analysis(Features.from_record(record), Features.from_record(record["estimates"]), record["confidence"])


def hear(library: Library, piece_id: str, reach: Callable[[float], object]) -> None:
    """Listen to a recording and keep the result. `reach` is told the share that has been heard."""
    from intempo.tasks.analysis.hearing import hear_track  # the extractors are slow to import

    piece = library[piece_id]
    seconds, kept = waveform(library, piece)["seconds"], library.derived(piece, ".heard.json")

    def windows(path: Path) -> Iterator[Audio]:
        for count, (channels, rate) in enumerate(read_channel_windows(path, None, _WINDOW_SECONDS, 0, None)):
            reach(count * _WINDOW_SECONDS / seconds)
            yield Audio(downmix(channels), rate)

    with TemporaryDirectory(prefix="intempo-studio-") as scratch:
        track = hear_track(windows(library.lend(piece_id, Path(scratch))))
    write_atomically(kept, json.dumps(track.clip(0, track.duration).to_record()))

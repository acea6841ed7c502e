"""The features stage: hear each source, cut it into clips, and give each its beats, tempo, metre, key and chords."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from intempo.data_contracts.errors import IntempoError, UnusableAudioError
from intempo.data_contracts.features import Analysis, Features
from intempo.data_contracts.prompts.contradictions import contradictions
from intempo.data_contracts.samples import SILENT_PEAK, Audio
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.sources import LABELS, Source
from intempo.tasks.analysis.aligning import aligned
from intempo.tasks.analysis.extract import analyse, true_rhythm
from intempo.tasks.analysis.hearing import hear_track
from intempo.tasks.analysis.known import Known
from intempo.tasks.analysis.track import Track
from intempo.tasks.audio.decoding import read_windows
from intempo.tasks.musicbench.clips import Clip, packed_labels
from intempo.tasks.musicbench.cutting import cuts

_RHYTHM = ("bpm", "beats", "meter")
_LEVELS_A_SECOND = 10


def hear_sources(settings: BuildSettings, sources: list[Source]) -> dict[str, list[Clip]]:
    """Return the audible clips of each source, by its id."""
    hear = _clip_by_clip if settings.recipe == "paper" else _as_a_whole
    clips = {}
    for source in sources:
        with unchanged(source):
            clips[source.id] = list(hear(source, settings))
    return clips


@contextmanager
def unchanged(source: Source) -> Iterator[None]:
    """Stop the build if a source fails to decode. It did a moment ago, so it is not the file's own fault."""
    try:
        yield
    except UnusableAudioError as error:
        cause = str(error) if error.reason == "inaccessible" else f"{source.path} changed during the build"
        raise IntempoError(f"{cause}; run the build again to go on") from None


def _clip_by_clip(source: Source, settings: BuildSettings) -> Iterator[Clip]:
    assert source.path
    start = 0
    for number, audio in enumerate(read_windows(source.path, source.span, settings.clip_seconds, settings.min_seconds)):
        if not audio.is_silent:
            rhythm = true_rhythm(
                source.path, (source.span.start if source.span else 0) + start / audio.rate, audio.duration
            )
            origins = dict.fromkeys(_RHYTHM, "score") if rhythm else {}
            yield Clip(number, start, len(audio.samples), _labels(analyse(audio, "paper", rhythm), origins))
        start += len(audio.samples)


def _as_a_whole(source: Source, settings: BuildSettings) -> Iterator[Clip]:
    assert source.sound
    rate, origins = source.sound.rate, dict(source.labels.origins)
    track, levels = _hear(source, origins)
    lines = [round(time * rate) for time in track.bar_lines] if settings.cut_on_bars else []
    size, least = round(settings.clip_seconds * rate), round(settings.min_seconds * rate)
    for number, (start, length) in enumerate(cuts(source.sound.length, size, least, lines)):
        first, last = (sample * _LEVELS_A_SECOND // rate for sample in (start, start + length))
        if max(levels[first : max(last, first + 1)], default=0) >= SILENT_PEAK:
            stated, estimates, confidence = track.clip(start / rate, length / rate)
            # A guess of ours gives way to the caption, such as a major key to its "in a minor key".
            for name in ("bpm", "meter", "key", "chords"):
                if name not in origins and contradictions(source.caption, Features(**{name: getattr(stated, name)})):
                    stated = replace(stated, **{name: getattr(Features(), name)})
            yield Clip(number, start, length, _labels(Analysis(stated, estimates, confidence), origins))


def _hear(source: Source, origins: dict[str, str]) -> tuple[Track, list[float]]:
    """Return a source's track, and its peak in each tenth of a second. `origins` gains any MIDI score's labels."""
    assert source.path and source.sound
    given, seconds = source.labels.features, source.sound.length / source.sound.rate
    if not any(origins.get(name) in ("correction", "table", "file") for name in _RHYTHM):
        written = true_rhythm(source.path, source.span.start if source.span else 0, seconds)
        if written and written.beats:
            given = replace(given, bpm=None, meter=None, beats=Known.of(written).beats)
            origins |= dict.fromkeys(_RHYTHM, "score")
    levels: list[float] = []

    def measured(audio: Audio) -> Audio:
        edges = np.arange(0, len(audio.samples), audio.rate / _LEVELS_A_SECOND).astype(int)
        levels.extend((np.maximum.reduceat(audio.samples, edges) - np.minimum.reduceat(audio.samples, edges)) / 2)
        return audio

    known = Known(given.bpm, given.meter, given.key, given.beats, given.chords, source.labels.pace)
    track = hear_track(map(measured, read_windows(source.path, source.span)), known)
    if source.labels.progression:
        chords = aligned(source.labels.progression, track.chords, track.beats, seconds)
        track = replace(track, chords=chords, given=(*track.given, "chords"))
    return track, levels


def _labels(analysis: Analysis, origins: dict[str, str]) -> str:
    sources: dict[str, Any] = {name: origins.get(name, "intempo") for name in LABELS if getattr(analysis.stated, name)}
    return packed_labels(analysis, sources)

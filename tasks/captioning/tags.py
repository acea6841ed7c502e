"""What can be said of a clip from its sound alone: musicnn's surest tags, and a few measured traits."""

from typing import Literal, TypedDict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from intempo.data_contracts.samples import Audio, Samples, resampled
from intempo.tasks.audio_models import musicnn

Probabilities = dict[str, float]

_MOST_PATCHES = 5
_LEAST_PATCH_LEVEL = 0.03  # of the loudest patch's; below it is a pause
_MOST_GENRES = 2
_MOST_INSTRUMENTS = 3
_MOST_MOODS = 2
# The taggers learnt from listeners' sparse tags, so even a plain case seldom scores over 0.5, and a mood far less.
LEAST_GENRE_SCORE = 0.2
_LEAST_INSTRUMENT = 0.3
_LEAST_GUITAR = 0.4  # it is tagged about twice as often as any other instrument
_LEAST_CHOIR = 0.4
_LEAST_VOICE = 0.2
_MOST_VOICE_IN_INSTRUMENTAL = 0.07
_LEAST_INSTRUMENTAL = 0.15
_LEAST_MOOD = 0.1
_QUIET_DECIBELS = -8
_LOUD_DECIBELS = 3
_CALM_MOODS = ("gentle", "relaxed", "dreamy")


class Description(TypedDict):
    """A clip's tags that are sure enough to state, the surest first."""

    genres: list[str]
    instruments: list[str]
    voice: str | None  # "instrumental", "vocals", "male vocals", "female vocals" or "choir"
    moods: list[str]
    traits: list[str]
    level: Literal["quiet", "loud"] | None  # beside the rest of its track


def describe_clip(audio: Audio, relative_decibels: float | None = None) -> Description:
    """Describe a clip, whatever its recording level. `relative_decibels` is its RMS level over its whole track's."""
    if audio.is_silent:
        return Description(genres=[], instruments=[], voice=None, moods=[], traits=[], level=None)
    excerpt = standard_excerpt(audio)
    msd, mtt = tag_probabilities(excerpt)
    level = _level(relative_decibels or 0)
    return Description(
        genres=surest_genres(genre_scores(msd, mtt)),
        instruments=_instruments(mtt),
        voice=_voice(msd, mtt),
        moods=_moods(msd, mtt, level),
        traits=_traits(excerpt),
        level=level,
    )


def standard_excerpt(audio: Audio) -> Samples:
    """Join a few patches' worth of sound from across a clip, at the taggers' rate and level."""
    samples = resampled(audio.samples - audio.samples.mean(), audio.rate, musicnn.SAMPLE_RATE)
    pieces = np.resize(samples, (max(1, len(samples) // musicnn.PATCH_SAMPLES), musicnn.PATCH_SAMPLES))
    levels = pieces.std(axis=1)
    audible = np.flatnonzero(levels >= _LEAST_PATCH_LEVEL * levels.max())
    chosen = [part[len(part) // 2] for part in np.array_split(audible, min(len(audible), _MOST_PATCHES))]
    return musicnn.at_standard_level(pieces[chosen].ravel())


def tag_probabilities(excerpt: Samples) -> tuple[Probabilities, Probabilities]:
    """Return the MSD and the MTT model's mean probability of each tag."""
    patches = musicnn.mel_patches(excerpt)
    msd, mtt = (
        dict(zip(tags, musicnn.predict(patches, model).probabilities.mean(axis=0).tolist(), strict=True))
        for model, tags in musicnn.TAGS.items()
    )
    return msd, mtt


def genre_scores(msd: Probabilities, mtt: Probabilities) -> dict[str, float]:
    return {
        **{genre: msd[genre] for genre in ("rock", "pop", "blues", "country", "folk", "soul", "funk", "punk")},
        "hip hop": msd["Hip-Hop"],
        "R&B": msd["rnb"],
        "metal": max(msd["metal"], msd["heavy metal"]),
        "dance": max(msd["dance"], msd["House"]),
        "disco": 2 * (msd["dance"] * max(msd["funk"], msd["70s"])) ** 0.5,  # neither model has the tag itself
        "classical": mtt["classical"],
        "opera": mtt["opera"],
        # MSD has no tag for classical music and takes it for these three, so MTT has a say in them.
        "jazz": msd["jazz"] * (1 - mtt["classical"]),
        "ambient": min(msd["ambient"], mtt["ambient"]),
        "electronic": min(msd["electronic"], max(mtt["electronic"], mtt["techno"])),
    }


def surest_genres(scores: dict[str, float], least: float = LEAST_GENRE_SCORE) -> list[str]:
    return _surest(scores, least)[:_MOST_GENRES]


def _surest(scores: dict[str, float], least: float) -> list[str]:
    return sorted((name for name in scores if scores[name] >= least), key=lambda name: -scores[name])


def _instruments(mtt: Probabilities) -> list[str]:
    scores = {name: mtt[name] for name in ("drums", "piano", "synth", "flute", "harpsichord", "harp", "sitar", "cello")}
    # "violin" fires for any bowed strings, so it is no sign of a soloist.
    scores["strings"] = max(mtt["strings"], mtt["violin"])
    if mtt["guitar"] >= _LEAST_GUITAR:
        scores["guitar"] = mtt["guitar"]
    return _surest(scores, _LEAST_INSTRUMENT)[:_MOST_INSTRUMENTS]


def _voice(msd: Probabilities, mtt: Probabilities) -> str | None:
    male = max(mtt["male"], mtt["man"], mtt["male vocal"])
    female = max(mtt["female"], mtt["woman"], mtt["female vocal"])
    anyone = max(male, mtt["vocal"], mtt["vocals"], mtt["singing"])
    if mtt["choir"] >= _LEAST_CHOIR:
        return "choir"
    if male >= max(_LEAST_VOICE, 2 * female):
        return "male vocals"
    # MTT alone takes a high lead instrument for a woman's voice.
    if min(female, msd["female vocalists"]) >= _LEAST_VOICE and female >= 2 * male:
        return "female vocals"
    if anyone >= _LEAST_VOICE:
        return "vocals"
    any_sign = max(anyone, female, mtt["choir"], mtt["opera"])
    if any_sign < _MOST_VOICE_IN_INSTRUMENTAL and msd["instrumental"] >= _LEAST_INSTRUMENTAL:
        return "instrumental"
    return None


def _level(relative_decibels: float) -> Literal["quiet", "loud"] | None:
    return "quiet" if relative_decibels <= _QUIET_DECIBELS else "loud" if relative_decibels >= _LOUD_DECIBELS else None


def _moods(msd: Probabilities, mtt: Probabilities, level: str | None) -> list[str]:
    scores = {
        "gentle": mtt["soft"],
        "relaxed": max(msd["chillout"], msd["chill"], msd["Mellow"]),
        "dreamy": mtt["new age"],
        "intense": max(mtt["loud"], mtt["metal"]),
        "danceable": min(msd["dance"], max(mtt["dance"], mtt["beat"])),
        "sad": msd["sad"],
        "happy": msd["happy"],
    }
    moods = [mood for mood in _surest(scores, _LEAST_MOOD) if (mood, level) != ("intense", "quiet")]
    if level == "loud" or "intense" in moods:
        moods = [mood for mood in moods if mood not in _CALM_MOODS]
    return moods[:_MOST_MOODS]


def _traits(excerpt: Samples) -> list[str]:
    magnitudes = np.abs(fft.rfft(sliding_window_view(excerpt, 1024)[::512] * np.hanning(1024)))
    if not magnitudes.any():
        return []
    hertz, power = fft.rfftfreq(1024, 1 / musicnn.SAMPLE_RATE), np.square(magnitudes).mean(axis=0)
    centroid = np.average(hertz, weights=magnitudes.mean(axis=0))
    bass_share = power[hertz < 150].sum() / power.sum()
    rises = np.maximum(np.diff(magnitudes, axis=0), 0).sum(axis=1) / magnitudes.sum(axis=1).mean()
    sharpness = np.percentile(rises, 95)
    found = {
        "a bright tone": centroid > 1900,
        "a mellow tone": centroid < 950,
        "a strong bass": bass_share > 0.5,
        "a light low end": bass_share < 0.03,
        "sharp attacks": sharpness > 0.8,
        "a sustained texture": sharpness < 0.35,
    }
    return [trait for trait, is_so in found.items() if is_so]

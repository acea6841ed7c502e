"""Where each part sits in the mix, and the mixing of their sounds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from intempo.data_contracts.samples import Samples
from intempo.tasks.arranging.arrangement import Part
from intempo.tasks.arranging.band import Role

LEVEL = 0.12  # the whole mix's RMS, about -18 dBFS
_KNEE, _CEILING = 0.55, 0.9
_FRAME = 4096


class Seat(NamedTuple):
    decibels: float
    pan: int  # from -63 on the left to 63
    reverb: float  # as a share of the style's


_SEATS: dict[Role, Seat] = {
    "melody": Seat(-1, 6, 1.2),
    "chords": Seat(-1, -30, 1),
    "held chords": Seat(-4, 34, 1.25),
    "bass": Seat(0, 0, 0.2),
    "second line": Seat(-7, -18, 1.2),
    "arpeggios": Seat(-6, 42, 1),
    "accents": Seat(-8, -12, 1.2),
    "drums": Seat(-2, 0, 0.6),
}


def seats_of(parts: Sequence[Part]) -> list[Seat]:
    """Return each part's seat. Parts of one role share its level, and sit on alternate sides."""
    roles = [part.role for part in parts]
    return [
        _SEATS[role]._replace(
            decibels=_SEATS[role].decibels - 10 * float(np.log10(roles.count(role))),
            pan=_SEATS[role].pan * (-1) ** roles[:index].count(role),
        )
        for index, role in enumerate(roles)
    ]


def mixed(stems: Iterable[Samples], seats: Sequence[Seat], frames: int) -> Samples:
    """Mix stems of shape (frames, 2). Each is measured, because SoundFonts disagree on how loud an instrument is."""
    mix = np.zeros((frames, 2), np.float32)
    for stem, seat in zip(stems, seats, strict=True):
        stem = stem[:frames]
        if level := _sounding_level(stem):
            mix[: len(stem)] += stem * np.float32(10 ** (seat.decibels / 20) / level)
    mix *= LEVEL / (_sounding_level(mix) or 1)
    peaks = np.abs(mix) > _KNEE
    room = _CEILING - _KNEE
    mix[peaks] = np.sign(mix[peaks]) * (_KNEE + room * np.tanh((np.abs(mix[peaks]) - _KNEE) / room))
    return mix


def _sounding_level(stereo: Samples) -> float:
    """Return the RMS of the frames that are within 30 dB of the loudest, so that rests do not count."""
    frames = stereo[: len(stereo) // _FRAME * _FRAME].reshape(-1, 2 * _FRAME)
    powers = np.einsum("ij,ij->i", frames, frames) / (2 * _FRAME)
    return float(np.sqrt(powers[powers >= powers.max() / 1000].mean())) if len(powers) else 0.0

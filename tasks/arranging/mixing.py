"""Where each part sits in the mix, and the mixing of their sounds."""

from collections.abc import Sequence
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
    """Return each part's seat. Parts that play one role together share its level, and sit on alternate sides."""
    seats = []
    for part in parts:
        seat = _SEATS[part.role]
        peers = [each for each in parts if each.role == part.role and not {*each.entries}.isdisjoint(part.entries)]
        together = max(sum(entry in each.entries for each in peers) for entry in part.entries)
        decibels = seat.decibels - 10 * float(np.log10(together))
        seats.append(seat._replace(decibels=decibels, pan=seat.pan * (-1) ** peers.index(part)))
    return seats


def add_stem(mix: Samples, stem: Samples, level: float) -> None:
    """Add a stem of shape (frames, 2). It is measured, because SoundFonts disagree on how loud an instrument is."""
    stem = stem[: len(mix)]
    if own := _sounding_level(stem):
        stem *= np.float32(level / own)
        mix[: len(stem)] += stem


def master(mix: Samples) -> None:
    """Bring a mix to the usual level and round off its peaks, in place."""
    mix *= LEVEL / (_sounding_level(mix) or 1)
    peaks = (mix > _KNEE) | (mix < -_KNEE)
    room = _CEILING - _KNEE
    mix[peaks] = np.sign(mix[peaks]) * (_KNEE + room * np.tanh((np.abs(mix[peaks]) - _KNEE) / room))


def _sounding_level(stereo: Samples) -> float:
    """Return the RMS of the frames that are within 30 dB of the loudest, so that rests do not count."""
    frames = stereo[: len(stereo) // _FRAME * _FRAME].reshape(-1, 2 * _FRAME)
    powers = np.einsum("ij,ij->i", frames, frames) / (2 * _FRAME)
    return float(np.sqrt(powers[powers >= powers.max() / 1000].mean())) if len(powers) else 0.0

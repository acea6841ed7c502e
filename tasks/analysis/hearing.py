"""The default recipe's labels, found over a whole track."""

from collections.abc import Iterable

import numpy as np

from intempo.data_contracts.features import ChordSpan
from intempo.data_contracts.keys import KEYS
from intempo.data_contracts.samples import Audio
from intempo.tasks.analysis.beatnet import FRAME_RATE
from intempo.tasks.analysis.confidence import THRESHOLDS, chances, log_odds
from intempo.tasks.analysis.evidence import CELL_FRAMES, Evidence, gather_evidence
from intempo.tasks.analysis.known import Known
from intempo.tasks.analysis.pitches import PITCH_RATE
from intempo.tasks.analysis.rhythm import Bars, Pulse, find_bars, find_pulse, has_bars
from intempo.tasks.analysis.tonality import HeardKey, find_keys
from intempo.tasks.analysis.track import Cell, Track
from intempo.tasks.analysis.viterbi import Scores

_NOTHING = Known()


def hear_track(windows: Iterable[Audio], known: Known = _NOTHING) -> Track:
    """Label a recording that arrives as consecutive mono windows, keeping whatever is known."""
    evidence = gather_evidence(windows)
    return label_track(evidence, find_pulse(evidence, known), known)


def label_track(evidence: Evidence, pulse: Pulse, known: Known) -> Track:
    chords = known.chords or _shifted(evidence.chords, evidence.origin)
    bars, sounding = find_bars(evidence, pulse, known), evidence.by_cell(evidence.sounding, FRAME_RATE)
    if known.key:
        keys = [HeardKey(KEYS.index(known.key), None, 1.0)] * len(sounding)
    else:
        keys = find_keys(evidence._replace(chords=_shifted(chords, -evidence.origin)))
    meters, meter_chances = meters_by_cell(pulse, bars)
    by_name = {
        "bpm": np.minimum(chances("bpm", pulse.beat_evidence[:, :1]), pulse.tempo_chances),
        "beats": chances("beats", pulse.beat_evidence),
        "meter": meter_chances if known.beats else chances("meter", meter_evidence(pulse, meter_chances)),
        "key": np.array([key.chance for key in keys]),
        "chords": chances("chords", chord_evidence(evidence)),
    }
    rows = np.column_stack([by_name[name] for name in THRESHOLDS]).round(3).tolist()
    cells = tuple(
        Cell(share, known.meter or meter or None, key.key, key.strength, row)
        for share, meter, key, row in zip(sounding.round(3).tolist(), meters, keys, rows, strict=True)
    )
    implied = {"bpm": known.beats, "meter": has_bars(known)}
    given = tuple(name for name in THRESHOLDS if getattr(known, name) or implied.get(name))
    duration = evidence.origin + evidence.seconds
    return Track(
        duration,
        evidence.origin,
        cells,
        bars.beats,
        tuple(sorted(chords, key=lambda span: span.start)),
        known.bpm,
        given,
    )


def meters_by_cell(pulse: Pulse, bars: Bars) -> tuple[list[int], Scores]:
    """Return the metre, or 0, and its chance at the first beat after the middle of each cell."""
    count = len(pulse.beat_evidence)
    if not bars.beats:
        return [0] * count, np.zeros(count)
    beats = np.searchsorted(pulse.frames, (np.arange(count) + 0.5) * CELL_FRAMES).clip(max=len(bars.beats) - 1)
    return bars.meters[beats].tolist(), bars.chances[beats]


def meter_evidence(pulse: Pulse, meter_chances: Scores) -> Scores:
    return log_odds(np.column_stack([meter_chances, chances("beats", pulse.beat_evidence), pulse.tempo_chances]))


def chord_evidence(evidence: Evidence) -> Scores:
    return np.log(evidence.by_cell(evidence.tonality, PITCH_RATE).clip(1e-4))[:, None]


def _shifted(chords: tuple[ChordSpan, ...], seconds: float) -> tuple[ChordSpan, ...]:
    return tuple(ChordSpan(round(start + seconds, 3), round(end + seconds, 3), chord) for start, end, chord in chords)

"""Turn a request, whose opening and length are settled, into timed beats, chords and sections."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from math import ceil

from intempo.data_contracts.augmentation import Ramp
from intempo.data_contracts.chords import Bar, Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.plan import DEFAULT_SECONDS, Marking, Plan, Section
from intempo.data_contracts.prompts.asked import Request
from intempo.model.planning.form import place_sections
from intempo.model.planning.harmony import Chooser, Tonality, harmonised, tonalities
from intempo.model.planning.layout import Layout, changes_pace, check_changes, lay_out
from intempo.model.planning.timeline import lay_bars, lay_chords

_PHRASE_BARS = 4


def listed_chords(request: Request) -> tuple[Chord, ...]:
    """Return the request's chords if they are a plain list, which neither bar lines nor sections place."""
    is_placed = request.chords_by_bar or any(section.chords_by_bar for section in request.sections)
    return () if is_placed else request.stated.chords


def written_bars(request: Request) -> tuple[Bar, ...]:
    """Return the chords that are the whole piece's, a plain list at a chord a bar."""
    return request.chords_by_bar or tuple((chord,) for chord in listed_chords(request))


def with_a_length(request: Request, opening: Marking) -> Request:
    """Return the request with one length, in bars for a loop. One that states none is as long as its music needs."""
    bar_seconds, written = opening.signature.beats * 60 / opening.bpm, len(written_bars(request))
    if request.bars or (request.seconds and not request.is_loop):
        return replace(request, seconds=None if request.bars else request.seconds)
    if request.seconds:
        bars = max(1, round(request.seconds / bar_seconds))
    elif request.sections:
        bars = place_sections(request.sections, opening)[-1].end
    elif request.form and written:
        bars = written
    else:
        whens = [change.when for changes in (request.tempo_changes, request.key_changes) for change in changes]
        needs = [abs(when.bars) + _PHRASE_BARS for when in whens if when.bars]
        needs += [
            len(request.chords_by_bar),
            len(request.key_changes) and (len(request.key_changes) + 1) * (written or _PHRASE_BARS),
        ]
        seconds = DEFAULT_SECONDS + max((abs(when.seconds or 0) for when in whens), default=0)
        bars = max(needs)
        if request.is_loop:
            bars = max(bars, written * ceil(_PHRASE_BARS / written) if 0 < written < 3 else written or _PHRASE_BARS)
        elif bars * bar_seconds <= seconds:
            if not (bars and changes_pace(request)):
                return replace(request, seconds=seconds)
            bars = ceil(seconds / bar_seconds)
    return replace(request, bars=bars, seconds=None)


def compose(request: Request, opening: Marking, choose: Chooser, given: Sequence[Beat] = ()) -> Plan:
    """Return the plan from the opening's time on, without its texts. It always has a first marking."""
    layout = lay_out(request, opening, given)
    warnings = _cut_short(request, opening, layout)
    check_changes(request, layout)
    keys, listed = tonalities(request, layout, opening), listed_chords(request)
    is_plain = not (request.sections or request.bars or request.key_changes)
    chords: tuple[ChordSpan, ...]
    if listed and (is_plain or len(listed) > layout.bars):
        chords = lay_chords(listed, (), layout.beats, layout.span)
    else:
        chords = lay_bars([*harmonised(written_bars(request), layout, keys, choose)], layout.beats, layout.span)
    beats = tuple(beat for beat in layout.beats if beat.time < layout.end - 1e-4)
    return Plan(
        "",
        layout.end,
        Features(opening.bpm, opening.signature.beats, opening.key, beats=beats, chords=chords),
        signature=opening.signature,
        mode=opening.mode,
        is_loop=request.is_loop,
        sections=_sections(layout) if request.sections else (),
        markings=_markings(layout, keys),
        warnings=warnings,
    )


def timed_ramp(ramp: Ramp | None, duration: float, what: str = "the music") -> Ramp | None:
    """Return the ramp with its start counted from the beginning."""
    if ramp and ramp.start >= duration:
        raise InputError(f"the prompt's volume change starts at {ramp.start:g} s, but {what} lasts {duration:g} s")
    return replace(ramp, start=max(0.0, duration + ramp.start)) if ramp and ramp.start < 0 else ramp


def _cut_short(request: Request, opening: Marking, layout: Layout) -> tuple[str, ...]:
    """Refuse a length that leaves out something that was written. A named form may be cut, with a warning."""
    needed = len(request.chords_by_bar)
    if request.sections:
        needed = place_sections(request.sections, opening, layout.bars)[-1].end
    if needed <= layout.bars:
        return ()
    if request.form:
        return (f"The {request.form} form is cut short, at {layout.bars} of its {needed} bars.",)
    what = f"the song's {needed} bars" if request.sections else f"{needed} bars of chords"
    room = f"{request.bars} bars" if request.bars else f"{layout.end - opening.time:.4g} s at this tempo"
    raise InputError(f"{what} do not fit in {room}; ask for a longer piece, or give no length")


def _sections(layout: Layout) -> tuple[Section, ...]:
    firsts: dict[int, int] = {}
    sections = []
    for index, part in enumerate(layout.parts):
        asked, first = part.section, firsts.setdefault(part.origin, index)
        start = round(layout.edges[part.first], 4)
        end = round(layout.edges[part.end], 4) if part.end < layout.bars else layout.end
        ramp = timed_ramp(asked.ramp, end - start, repr(asked.name))
        sections.append(Section(asked.name, start, end, "", None if first == index else first, asked.description, ramp))
    return tuple(sections)


def _markings(layout: Layout, keys: list[Tonality]) -> tuple[Marking, ...]:
    def marked(bar: int) -> tuple[object, ...]:
        pace = layout.paces[bar]
        tempo = pace.tempi[0] if pace.glide == (None, None) else pace.glide
        return pace.signature, tempo, keys[bar].key, keys[bar].mode

    markings = []
    for _, run in groupby(range(layout.bars), key=marked):
        bars = list(run)
        pace, (key, mode, _) = layout.paces[bars[0]], keys[bars[0]]
        bpm, last = round(pace.tempi[0], 6), round(layout.paces[bars[-1]].tempi[-1], 6)
        time = round(layout.edges[bars[0]], 4)
        markings.append(Marking(time, bpm, pace.signature, key, mode, None if last == bpm else last))
    return tuple(markings)

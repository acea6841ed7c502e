"""Times and lengths as musicians type them. Each error names the field by its label on the page."""

import re
from collections.abc import Sequence

from intempo.app.studio.making.bars import Bar
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.sources import Span

_NUMBER = r"\d{1,6}(?:[.,]\d*)?|[.,]\d+"
_CLOCK = re.compile(rf"(?:(\d{{1,2}}):)??(?:(\d{{1,3}}):)?({_NUMBER})")
_WORDS = re.compile(rf"(?:({_NUMBER}) ?m(?:in(?:ute)?s?)?)? ?(?:({_NUMBER}) ?(?:s(?:ec(?:ond)?s?)?)?)?")
_ROUNDING = 0.5  # how far past the end a time may be, as the page shows lengths to the second


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 1), 60)
    return f"{minutes:.0f}:{rest:04.1f}".removesuffix(".0")


def read_length(text: str, label: str) -> tuple[float | None, int | None]:
    """Return the seconds or the count of bars that a field gives. Both are None if it is empty."""
    if bars := re.fullmatch(r"([1-9]\d{0,3}) ?(?:bars?|measures?)", text.lower()):
        return None, int(bars[1])
    return _seconds(text, f"{label} must be a length such as 20, 1:30 or 8 bars") if text else None, None


def read_range(start: str, end: str, bars: Sequence[Bar], seconds: float) -> Span:
    """Return the range that the From and To fields give. It includes the bar that To names."""
    if not start or not end:
        raise InputError("choose a range first: drag across the timeline, or fill in From and To")
    span = Span(_moment(start, "From", bars).start, _moment(end, "To", bars).end)
    if span.end <= span.start:
        raise InputError(f"To ({end}) must come after From ({start})")
    if span.start >= seconds or span.end > seconds + _ROUNDING:
        label, text = ("From", start) if span.start >= seconds else ("To", end)
        raise InputError(f"{label} ({text}) is past the end of the piece, which lasts {clock(seconds)}")
    return Span(span.start, min(span.end, seconds))


def _moment(text: str, label: str, bars: Sequence[Bar]) -> Span:
    if not (named := re.fullmatch(r"(?:bar|measure) ?(\d{1,5})", text.lower())):
        time = _seconds(text, f"{label} must be a time such as 4.5, 0:04 or bar 3")
        return Span(time, time)
    for bar in bars:
        if bar.number == int(named[1]):
            return Span(bar.start, bar.end)
    has = f"ends with bar {bars[-1].number}" if bars else "has no bars that have been heard"
    raise InputError(f"{label} is {text}, but the piece {has}")


def _seconds(text: str, rule: str) -> float:
    found = _CLOCK.fullmatch(text) or _WORDS.fullmatch(text.lower())
    parts = [float((part or "0").replace(",", ".")) for part in found.groups()] if found else []
    if not parts or (":" in text and parts[-1] >= 60):
        raise InputError(f"{rule}, not {text!r}")
    return sum(part * 60**place for place, part in enumerate(reversed(parts)))

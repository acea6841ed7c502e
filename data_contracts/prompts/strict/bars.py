"""Lay a chart's chords and marks out as bars."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, pairwise
from math import gcd

from intempo.data_contracts.chords import Bar, Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.prompts.numbers import NUMBER, read_number
from intempo.data_contracts.prompts.strict.chord_tokens import Token

MOST_BARS = 4000  # more than ten minutes hold at any tempo
ENTRIES = ("chord", "numeral", "rest")


def lay_bars(runs: Iterable[list[Token]], chord_of: Callable[[Token], Chord | None], beats: int) -> list[Bar]:
    """Return the bars as they are played. Without bar lines or slashes, a chord lasts a bar."""
    chart = _Chart(chord_of, beats)
    for run in runs:
        chart.add(run)
    return chart.bars


def read_times(written: str) -> int:
    count = re.search(rf"\d+|{NUMBER}", written)
    times = int(read_number(count[0])) if count else 2
    if not 1 <= times <= MOST_BARS:
        raise InputError(f"{written.strip()!r} cannot be played; a repeat is from 1 to {MOST_BARS:,} times")
    return times


def check_bar_count(count: int) -> None:
    if count > MOST_BARS:
        raise InputError(f"the chart comes to over {MOST_BARS:,} bars, which is too long")


def in_bars(slots: Sequence[Chord | None], size: int) -> list[Bar]:
    """Return bars of `size` slots each. The last chord fills what is left of its bar."""
    check_bar_count(len(slots) // size)
    filled = [*slots, *[slots[-1]] * (-len(slots) % size)] if slots else []
    return [_simplest(filled[start : start + size]) for start in range(0, len(filled), size)]


def _simplest(slots: Sequence[Chord | None]) -> Bar:
    return tuple(slots[:: gcd(*(len(list(run)) for _, run in groupby(slots)))])


class _Chart:
    def __init__(self, chord_of: Callable[[Token], Chord | None], beats: int) -> None:
        self.chord_of, self.beats = chord_of, beats
        self.bars: list[Bar] = []
        self.cell: list[Token] = []  # since the last bar line or other mark
        self.has_bar_lines = False
        self.phrase = 0  # where the bars start that an x2 repeats
        self.opened = 0  # where those start that a :| repeats
        self.first_ending: int | None = None
        self.repeated: list[Bar] = []  # what the :| or ) just before went back to
        self.passes = 1  # how often that has been played
        self.due: Token | None = None  # a "4 bars of" that waits for its chords

    def add(self, run: list[Token]) -> None:
        self.has_bar_lines = any(token.kind == "bar" for token in run)
        if any(token.kind in (*ENTRIES, "again") for token in run):
            self.phrase, self.repeated = len(self.bars), []
        brackets = []
        for previous, token in zip([None, *run], run, strict=False):
            if token.kind in (*ENTRIES, "beat", "again"):
                self.cell.append(token)
                self.repeated = []
            elif token.kind == "bar":
                if previous and previous.text == token.text == "|" and token.start > previous.end:
                    self.cell.append(token._replace(kind="again", text="%"))  # an empty bar
                self._bar_line(token.text)
            elif token.kind == "ending":
                self.first_ending = len(self.bars) if token.text == "1" else None
            elif token.kind == "times":
                self._close_cell()
                self._repeat(self.repeated or self.bars[self.phrase :], read_times(token.text) - self.passes)
            elif token.kind == "hold":
                self._hold(token)
            elif token.kind == "open" and not (self.has_bar_lines and self.cell):
                self._close_cell()
                brackets.append(len(self.bars))
            elif token.kind == "close" and brackets and not (self.has_bar_lines and self.cell):
                self._close_cell()
                self.repeated, self.passes = self.bars[brackets.pop() :], 1
                brackets.clear()
            self.passes = self.passes if self.repeated else 1
        self._hold(None)

    def _bar_line(self, line: str) -> None:
        self._close_cell()
        if line.startswith(":"):
            again = self.bars[self.opened : self.first_ending]
            self._repeat(again, 1)
            self.repeated, self.passes, self.first_ending = again, 2, None
        if ":" in line:
            self.opened = len(self.bars)

    def _repeat(self, bars: list[Bar], times: int) -> None:
        check_bar_count(len(self.bars) + len(bars) * times)
        self.bars += bars * times
        if times < 0:  # ":| x1"
            del self.bars[-len(bars) :]
        self.phrase, self.repeated = len(self.bars), []
        self.opened = len(self.bars) if self.passes == 2 else self.opened

    def _hold(self, token: Token | None) -> None:
        """Stretch or loop the chords since the last mark to a length: "C for 4 bars", or "4 bars of C"."""
        leads = token is not None and token.text.endswith((" of", " on"))
        length, self.due = self.due if leads or not token else token, token if leads else None
        self._close_cell()
        if length and (phrase := self.bars[self.phrase :]):
            count = read_number(re.findall(NUMBER, length.text)[0]) / (self.beats if "beat" in length.text else 1)
            if count % 1 or not count or (count % len(phrase) and len(phrase) % count):
                raise InputError(f"{length.text.strip('()')!r} does not give its chords whole bars; write bar lines")
            check_bar_count(len(self.bars) + int(count))
            if count < len(phrase):
                self.bars[self.phrase :] = in_bars([each for bar in phrase for each in bar], len(phrase) // int(count))
            else:
                self.bars += phrase * (int(count) // len(phrase) - 1)
            self.phrase = len(self.bars)

    def _close_cell(self) -> None:
        cell, self.cell = self.cell, []
        marks = [token.kind == "beat" for token in cell]
        only_separate = any(marks) and not (marks[0] or marks[-1] or any(a and b for a, b in pairwise(marks)))
        if only_separate and not (self.has_bar_lines and len(cell) == self.beats):
            cell = [token for token in cell if token.kind != "beat"]
        if cell and all(token.kind == "again" for token in cell) and self.has_bar_lines:
            self._again(cell[0])
        elif cell and self.has_bar_lines:
            self.bars.append(_simplest(self._slots(cell)))
        elif any(token.kind == "beat" for token in cell):
            each, *others = (len(list(run)) for is_slash, run in groupby(marks) if is_slash)
            # In "C //// G ////" or "C // G //" the slashes cannot be the beats after each chord's first.
            is_bar_each = others and set(others) == {each} and self.beats % (each + 1) and (each + 1) % self.beats
            self.bars += in_bars(self._slots(cell), each + 1 if is_bar_each else self.beats)
        else:
            for token in cell:
                if token.kind == "again":
                    self._again(token)
                else:
                    self.bars.append((self.chord_of(token),))
        check_bar_count(len(self.bars))

    def _again(self, sign: Token) -> None:
        if len(self.bars) < len(sign.text):
            raise InputError(f"{sign.text!r} has no bar before it to repeat")
        self.bars += self.bars[-len(sign.text) :]

    def _slots(self, cell: list[Token]) -> list[Chord | None]:
        slots = [self.bars[-1][-1] if self.bars else None]
        for token in cell:
            slots.append(self.chord_of(token) if token.kind in ENTRIES else slots[-1])
        return slots[1:]

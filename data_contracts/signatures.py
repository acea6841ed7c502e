"""Time signatures."""

import re
from dataclasses import dataclass
from typing import Self

from intempo.data_contracts.errors import InputError

_UNITS = (1, 2, 4, 8, 16, 32)


@dataclass(frozen=True)
class Signature:
    count: int
    unit: int = 4
    grouping: tuple[int, ...] = ()  # as in 3+2+2/8, where it is written

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `6/8`, `3+2+2/8`, or a plain count of beats."""
        match = re.fullmatch(r"\(?(\d{1,3}(?:\+\d{1,2})*)\)?(?:/(\d{1,3}))?", "".join(text.split()))
        if not match or int(match[2] or 4) not in _UNITS:
            raise InputError(f"{text!r} is not a time signature; write it like 3/4, 6/8 or 7/8")
        groups, unit = tuple(map(int, match[1].split("+"))), int(match[2] or 4)
        is_implied = len(groups) == 1 or (unit >= 8 and set(groups) == {3})
        if not is_implied and 0 in groups:
            raise InputError(f"{text!r} has a group of no beats")
        return cls(sum(groups), unit, () if is_implied else groups)

    @property
    def is_compound(self) -> bool:
        return self.unit >= 8 and self.count > 3 and self.count % 3 == 0 and not self.grouping

    @property
    def beats(self) -> int:
        """The beats in a bar, which the tempo counts: 2 in 6/8, and 7 in 7/8."""
        return self.count // 3 if self.is_compound else self.count

    @property
    def parts(self) -> int:
        """The parts that a beat divides into: 3 in 6/8, and 2 in 3/4."""
        return 3 if self.is_compound else 2

    def __str__(self) -> str:
        return f"{'+'.join(map(str, self.grouping)) or self.count}/{self.unit}"

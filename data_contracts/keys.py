"""Major and minor keys."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.notes import NOTE_PATTERN, fifths_above_c, parse_note, spell_note

Mode = Literal["major", "minor"]

_KEY = re.compile(rf"({NOTE_PATTERN})[ :_-]?(M|m|(?i:maj(?:or)?|min(?:or)?))?")
_SCALES = {"major": (0, 2, 4, 5, 7, 9, 11), "minor": (0, 2, 3, 5, 7, 8, 10)}


@dataclass(frozen=True)
class Key:
    tonic: int
    mode: Mode

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `A minor`, `Am`, `Aminor`, `EM`, `C#major` or `B flat`. No mode means major."""
        match = _KEY.fullmatch(text.strip())
        if not match:
            raise InputError(f"{text!r} is not a key; write it like 'A minor' or 'F# major'")
        mode = match[2] or "M"
        is_minor = mode == "m" or mode.lower().startswith("min")
        return cls(parse_note(match[1]), "minor" if is_minor else "major")

    @property
    def tonic_name(self) -> str:
        """The tonic, spelled so that the key signature has the fewest accidentals."""
        return spell_note(self.tonic, around=0 if self.mode == "major" else 2)

    @property
    def fifths(self) -> int:
        return fifths_above_c(self.tonic_name)

    @property
    def scale(self) -> tuple[int, ...]:
        return tuple((self.tonic + step) % 12 for step in _SCALES[self.mode])

    def transposed(self, semitones: int) -> "Key":
        return Key((self.tonic + semitones) % 12, self.mode)

    def __str__(self) -> str:
        return f"{self.tonic_name} {self.mode}"


KEYS = [Key(tonic, mode) for mode in ("major", "minor") for tonic in range(12)]

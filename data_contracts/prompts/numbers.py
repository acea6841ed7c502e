"""Numbers, in digits or in words."""

import re

_UNITS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: n for n, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split(), 1)} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
_WORD = f"(?:{'|'.join(NUMBER_WORDS)}|hundred)"
SPELLED_NUMBER = rf"\b(?:a (?=hundred))?{_WORD}(?:(?:(?<=hundred) and |(?<=one)[ -]oh[ -]|[ -]){_WORD}){{0,3}}\b"
NUMBER = rf"(?:(?<![\w.:/#])\d{{1,9}}(?:\.\d{{1,9}})?|(?i:{SPELLED_NUMBER}))"


def read_number(words: str) -> float:
    if words[0].isdigit():
        return float(words.replace(",", "."))
    total = 0
    for word in re.findall(r"\w+", words.lower()):
        value = NUMBER_WORDS.get(word, 0)
        if word in ("hundred", "oh") or (value >= 10 and 0 < total < 10):  # "one twenty" too
            total = max(total, 1) * 100
        total += value
    return float(total)

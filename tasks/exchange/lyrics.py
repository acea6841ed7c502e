"""Find the words that one clip of a track holds."""

import re

_TIME = re.compile(r"\[(\d+):(\d\d(?:\.\d+)?)\]")  # as in an LRC file
_TAG = re.compile(r"\[[^\]]*\]")  # such as [Chorus] or [Instrumental]


def lyrics_of_clip(lyrics: str, start: float, end: float, is_only_clip: bool) -> str | None:
    """Return the lines that start within a clip, or None if that cannot be told. With no words it is empty."""
    timed = sorted(
        (60 * int(minutes) + float(seconds), _TIME.sub("", line).strip())
        for line in lyrics.splitlines()
        for minutes, seconds in _TIME.findall(line)
    )
    if timed:
        lyrics = "\n".join(line for time, line in timed if start <= time < end)
    if not _TAG.sub("", lyrics).strip():
        return ""
    return lyrics.strip() if timed or is_only_clip else None

"""Tell a file that lost some audio from one that only has tags or padding in odd places."""

import re
from dataclasses import dataclass
from pathlib import Path

import av
from av.audio.stream import AudioStream
from av.container import InputContainer

_TAG_STARTS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")
_MP3_FRAME_COUNT = re.compile(rb"(?:(?:Xing|Info)\0\0\0[\1\3\5\7\11\13\15\17]|VBRI.{10})(.{4})", re.DOTALL)
_MP3_FIRST_FRAME_BYTES = 64  # enough to reach its frame count
# For other formats FFmpeg estimates a length from the bit rate, or gives that of the video.
_STATE_A_LENGTH = {"aiff", "ape", "flac", "matroska", "mov", "ogg", "tta", "wv"}
_UNKNOWN_RIFF_BYTES = 0x7FFF0000  # programs that write to a pipe put this much or more
_SLACK_SECONDS = 0.25  # encoders add a few frames
_OPUS_PRE_SKIP_SECONDS = 1.4  # the most that its stated length can include


@dataclass
class Damage:
    """What went wrong while one file was decoded."""

    skipped: int = 0  # packets that have audio after them
    first_skipped_at: float = 0.0
    error: str = ""  # FFmpeg's latest
    stopped: bool = False  # FFmpeg could not read on to the end
    _pending: int = 0
    _in_tag: bool = False

    def packet_failed(self, content: bytes, error: av.FFmpegError) -> None:
        self.error = error.strerror or ""
        self._in_tag |= content.lstrip(b"\0").startswith(_TAG_STARTS)  # as between two MP3s that were joined
        self._pending += not self._in_tag

    def audio_resumed(self, seconds: float, is_wanted: bool) -> None:
        if self._pending and is_wanted:
            self.first_skipped_at = self.first_skipped_at if self.skipped else seconds
            self.skipped += self._pending
        self._pending, self._in_tag = 0, False

    def sentence(self, name: str, held: float, stated: float | None) -> str | None:
        """Describe the damage, if any, to a file that gave `held` seconds of audio."""
        faults = []
        if self.skipped:
            packets = "1 packet was" if self.skipped == 1 else f"{self.skipped:,} packets were"
            faults.append(f"is damaged: {packets} skipped, starting at {self.first_skipped_at:.1f} s")
        if stated and held < stated - _SLACK_SECONDS:
            amount = f"holds {held:.1f} s of the {stated:.1f} s that its header states"
            faults.append(amount if faults else f"is cut short: it {amount}")
        elif self.stopped:
            faults.append(f"cannot be read past {held:.1f} s ({self.error})")
        return f"{name} {', and it '.join(faults)}" if faults else None


def stated_seconds(path: Path, container: InputContainer, stream: AudioStream, held: float) -> float | None:
    """Return the length that a file's header states, or None if it states none."""
    kind = container.format.name.split(",")[0]
    if kind == "mp3":
        return _mp3_seconds(path, stream.codec_context.sample_rate)
    if kind in ("wav", "avi"):  # FFmpeg gives the length of what is left of these
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8)[4:], "little")
        return held * size / path.stat().st_size if size < _UNKNOWN_RIFF_BYTES else None
    if kind not in _STATE_A_LENGTH:
        return None
    if stream.duration and stream.time_base:
        seconds = float(stream.duration * stream.time_base)
    elif container.duration and len(container.streams) == 1:
        seconds = container.duration / av.time_base
    else:
        return None
    is_pre_skip = stream.codec_context.name == "opus" and seconds - held < _OPUS_PRE_SKIP_SECONDS
    return None if is_pre_skip else seconds


def _mp3_seconds(path: Path, rate: int) -> float | None:
    """Read the frame count in an MP3's first frame. FFmpeg does not say whether it read or estimated a length."""
    with path.open("rb") as file:
        head = file.read(10)
        tag_bytes = sum(byte << 7 * place for place, byte in enumerate(head[:5:-1]))
        file.seek(len(head) + tag_bytes if head.startswith(b"ID3") else 0)
        count = _MP3_FRAME_COUNT.search(file.read(_MP3_FIRST_FRAME_BYTES))
    return int.from_bytes(count[1]) * (1152 if rate >= 32_000 else 576) / rate if count else None

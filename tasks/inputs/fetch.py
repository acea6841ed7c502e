"""Download one MusicCaps clip with yt-dlp and cut it to its span."""

import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import yt_dlp

from intempo.data_contracts.errors import UnusableAudioError
from intempo.data_contracts.sources import Source
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.audio.encoding import encode
from intempo.tasks.storage.files import write_atomically

YOUTUBE = "https://www.youtube.com/watch?v={id}"
VIDEO_ID = re.compile(r"[\w-]{1,64}", re.ASCII)

_LONGEST_DOWNLOAD_SECONDS = 900
_TOO_SHORT = "too short for its span"

# "unavailable" is gone with no reason given, which is also how some blocks look. "blocked" holds for every video.
Status = Literal["downloaded", "gone", "unavailable", "blocked", "failed"]
GONE: tuple[Status, ...] = ("gone", "unavailable")

# The first match decides, as YouTube begins a block with the same words as a removed video.
_FAILURES: dict[Status, str] = {
    "blocked": (
        r"not a bot|captcha|rate-limited by YouTube|content isn['’]t available|not available on this app"
        r"|IP is likely being blocked"
    ),
    "gone": (
        r"private video|video is private|been removed|been terminated|no longer available|members.only"
        r"|channel['’]s members|copyright (?:claim|grounds)|in your country|geo restriction"
        rf"|^(?!\[youtube).*download webpage: HTTP Error (?:404|410)|^{_TOO_SHORT}"
    ),
    "unavailable": r"video (?:is )?(?:unavailable|not available)\.?$",
}


class Outcome(NamedTuple):
    name: str
    status: Status
    detail: str = ""


def failure_status(detail: str) -> Status:
    """Return what a download's error means. An unknown one is "failed", so the next run tries again."""
    return next((status for status, words in _FAILURES.items() if re.search(words, detail, re.IGNORECASE)), "failed")


class _Silent:
    def debug(self, message: str) -> None: ...
    def warning(self, message: str) -> None: ...
    def error(self, message: str) -> None: ...


def clip_name(source: Source, repeated: bool) -> str:
    """Return a file name under which `intempo build` finds the clip."""
    span = f"_{source.span.start:g}_{source.span.end:g}" if repeated and source.span else ""
    return f"{source.file}{span}.flac"


def fetch_clip(source: Source, path: Path, url_template: str, timeout: float, cookies: Path | None) -> Outcome:
    """Download the whole audio track and cut it here, so that no FFmpeg program is needed."""
    scratch = path.parent / ".downloads" / path.stem
    deadline = time.monotonic() + _LONGEST_DOWNLOAD_SECONDS

    def give_up_if_late(_progress: dict[str, Any]) -> None:
        if time.monotonic() > deadline:
            raise yt_dlp.utils.DownloadError(f"still downloading after {_LONGEST_DOWNLOAD_SECONDS} s")

    options = {
        "format": "bestaudio/worst[acodec!=none]/best",
        "paths": {"home": str(scratch)},
        "outtmpl": "track.%(ext)s",
        "noplaylist": True,
        "socket_timeout": timeout,
        "retries": 2,
        "fixup": "never",
        "logger": _Silent(),
        "noprogress": True,
        "progress_hooks": [give_up_if_late],
    }
    try:
        with yt_dlp.YoutubeDL(options) as downloader:
            if cookies:
                downloader.cookiejar.load(str(cookies))  # not the option, which has each worker rewrite the file
            info = downloader.extract_info(url_template.replace("{id}", source.file))
        audio = read_audio(Path(info["requested_downloads"][0]["filepath"]), source.span)
        write_atomically(path, encode(*audio))
        outcome = Outcome(path.name, "downloaded")
    except yt_dlp.utils.YoutubeDLError as error:
        detail = " ".join(re.sub(r"\x1b\[[\d;]*m|ERROR: |\(caused by .*", "", str(error)).split())
        outcome = Outcome(path.name, failure_status(detail), detail)
        if outcome.status not in GONE:
            return outcome  # its partial download stays, to be resumed
    except UnusableAudioError as error:
        detail = f"{_TOO_SHORT}: {error.detail}" if error.reason == "too_short" else error.detail
        outcome = Outcome(path.name, failure_status(detail), detail)
    with suppress(FileNotFoundError):
        shutil.rmtree(scratch)
    return outcome

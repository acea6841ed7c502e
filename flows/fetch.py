"""Download the audio that a MusicCaps table names. A rerun goes on where the last one stopped."""

import json
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic, sleep
from urllib.parse import urlsplit

from intempo.data_contracts.errors import InputError, IntempoError, UnusableAudioError
from intempo.data_contracts.settings.parameters import FetchParameters
from intempo.data_contracts.sources import Source
from intempo.tasks.inputs.audio_folder import AudioFolder
from intempo.tasks.inputs.captions_table import read_sources
from intempo.tasks.inputs.fetch import GONE, VIDEO_ID, YOUTUBE, Outcome, clip_name, failure_status, fetch_clip
from intempo.tasks.runtime.runner import Job, Runner
from intempo.tasks.storage.files import write_atomically
from intempo.tasks.storage.locations import is_remote, location, optional_location

GONE_NAME = "gone.json"
_MOST_FAILURES_IN_A_ROW, _MOST_BLOCKS = 25, 3
_YOUTUBE_HOSTS = (".youtube.com", ".youtu.be", ".youtube-nocookie.com")
# yt-dlp's wiki puts YouTube's limit at about 300 videos an hour, and advises 5 to 10 s between them.
_VIDEOS_AN_HOUR, _PAUSE_SECONDS = 300, (5, 10)


@dataclass(frozen=True)
class FetchSummary:
    downloaded: int
    already_there: int
    gone: int
    failed: dict[str, str]  # worth another try

    @property
    def ok(self) -> bool:
        return not self.failed

    def __str__(self) -> str:
        counts = f"{self.downloaded:,} downloaded, {self.already_there:,} already there, {self.gone:,} gone, "
        counts += f"{len(self.failed):,} failed" + " (run again to retry them)" * bool(self.failed)
        return "\n".join([counts, *(f"  {name}: {detail}" for name, detail in list(self.failed.items())[:5])])


def fetch_audio(runner: Runner, parameters: FetchParameters) -> FetchSummary:
    out, cookies = location(parameters.out), optional_location(parameters.cookies)
    url_template = parameters.url or YOUTUBE
    if "{id}" not in url_template or not url_template.startswith(("http://", "https://")):
        raise InputError(f"the address {url_template!r} must be http(s) and hold {{id}}")
    if is_remote(out):
        raise InputError("downloads go to a folder on this machine; copy it to the object store afterwards")
    if cookies and not cookies.is_file():
        raise InputError(f"the cookies file {cookies} does not exist")
    wanted = runner.run("list sources", parameters.captions, _wanted_clips, location(parameters.captions))
    out.mkdir(parents=True, exist_ok=True)
    folder, record = AudioFolder(out, named=[source.file for source in wanted.values()]), out / GONE_NAME
    absent = {name: source for name, source in wanted.items() if not _is_there(folder, source)}
    recorded = json.loads(record.read_bytes()) if record.exists() else {}
    gone = {name: detail for name, detail in recorded.items() if failure_status(detail) in GONE}
    jobs = [
        Job("download", name, partial(fetch_clip, source, out / name, url_template, parameters.timeout, cookies))
        for name, source in absent.items()
        if parameters.retry_gone or name not in gone
    ]
    random.shuffle(jobs)  # or else a rerun would start with every earlier failure, and stop at them
    is_youtube = f".{urlsplit(url_template).hostname}".endswith(_YOUTUBE_HOSTS)
    failed, downloaded = {}, 0
    setbacks: list[Outcome] = []  # since the last download
    for outcome in _paced(runner, jobs) if is_youtube else runner.map("download", jobs, len(jobs), "clip"):
        name, status, detail = outcome
        was_gone = gone.pop(name, None) is not None
        if status == "downloaded":
            downloaded, setbacks = downloaded + 1, []
        elif status in GONE:
            gone[name] = detail
        else:
            failed[name] = detail
        if status in ("failed", "blocked") or (status == "unavailable" and not was_gone):
            setbacks.append(outcome)
        if reason := _reason_to_stop(setbacks):
            for setback in setbacks:
                gone.pop(setback.name, None)
        if gone != recorded:
            write_atomically(record, json.dumps(recorded := dict(gone), indent=1))
        if reason:
            raise IntempoError(f"{reason}; the last error: {detail}")
    return FetchSummary(downloaded, len(wanted) - len(absent), len(absent.keys() & gone), failed)


def _paced(runner: Runner, jobs: list[Job]) -> Iterator[Outcome]:
    """Run the downloads one at a time, with the pauses that keep within YouTube's limit."""
    if jobs:
        runner.note(
            f"YouTube allows about {_VIDEOS_AN_HOUR} videos an hour, so they come one at a time, whatever the number "
            f"of workers. This takes at least {len(jobs) / _VIDEOS_AN_HOUR:.1f} hours."
        )
    pause = 0.0
    with runner.progress("download", len(jobs), "clip") as advance:
        for job in jobs:
            sleep(pause)
            started = monotonic()
            yield runner.run(job.stage, job.subject, job.call)
            advance(1)
            pause = max(random.uniform(*_PAUSE_SECONDS), started + 3600 / _VIDEOS_AN_HOUR - monotonic())


def _reason_to_stop(setbacks: list[Outcome]) -> str | None:
    if sum(setback.status == "blocked" for setback in setbacks) >= _MOST_BLOCKS:
        return "YouTube is blocking the downloads; wait an hour, upgrade yt-dlp or give --cookies, and run again"
    if len(setbacks) >= _MOST_FAILURES_IN_A_ROW:
        return f"{len(setbacks)} downloads failed in a row, so stopping"
    return None


def _wanted_clips(captions: Path) -> dict[str, Source]:
    sources, _ = read_sources(captions, takes_labels=False)
    for source in sources:
        if not VIDEO_ID.fullmatch(source.file):
            raise InputError(f"{captions}, row {source.row}: {source.file!r} is not a video id")
    spans = Counter(file for file, _ in {(source.file, source.span) for source in sources})
    return {clip_name(source, spans[source.file] > 1): source for source in sources}


def _is_there(folder: AudioFolder, source: Source) -> bool:
    try:
        return bool(folder.find(source.file, source.span))
    except UnusableAudioError as error:
        return error.reason != "missing"

import io
import json
import time
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
import soundfile

from intempo.app import api
from intempo.data_contracts.errors import InputError, IntempoError
from intempo.flows import fetch
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.inputs.fetch import failure_status
from tests.helpers import run, serving, write_table

HEADER = ("ytid", "start_s", "end_s", "caption")


def test_fetching_cuts_counts_and_resumes(corpus, tmp_path):
    music = [read_audio(corpus / f"audio/starter-0000{number}.flac").samples for number in range(3)]
    video = io.BytesIO()
    soundfile.write(video, np.concatenate(music), 44_100, format="WAV")
    requests, recovered = Counter(), False

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path[1:].removesuffix(".wav")
            requests[name] += 1
            if name == "removed" or (name == "busy" and not recovered):
                return self.send_error(404 if name == "removed" else 503)
            if name == "stalls" and not recovered:
                return time.sleep(3)
            self.send_response(200)
            self.send_header("Content-Type", "audio/wav")
            self.send_header("Content-Length", str(video.tell()))
            self.end_headers()
            self.wfile.write(video.getvalue())

        def log_message(self, *arguments):
            pass

    names = ("-a_1", "removed", "busy", "stalls")
    captions = write_table(tmp_path / "t.csv", [(name, 10, 20, "Music") for name in names], HEADER)
    out = tmp_path / "audio"
    with serving(Handler) as address:
        url = f"{address}/{{id}}.wav"
        result = run("fetch", "--captions", captions, "--out", out, "--url", url, "--timeout", 1, "--json")
        first = json.loads(result.stdout)
        recovered = True
        requests.clear()
        second = api.fetch(captions, out, url=url, workers=1)

    assert result.returncode == 1
    assert (first["downloaded"], first["gone"], sorted(first["failed"])) == (1, 1, ["busy.flac", "stalls.flac"])
    assert (second.downloaded, second.already_there, second.gone, second.failed) == (2, 1, 1, {})
    assert set(requests) == {"busy", "stalls"}
    np.testing.assert_allclose(read_audio(out / "-a_1.flac").samples, music[1], atol=1e-4)
    plan = api.build(captions, out, dry_run=True)
    assert (plan.sources, plan.rejected_by_reason) == (3, {"missing": 1})


def test_an_id_cannot_become_a_path(tmp_path):
    captions = write_table(tmp_path / "t.csv", [("../up", 0, 10, "Music")], HEADER)
    with pytest.raises(InputError, match="is not a video id"):
        api.fetch(captions, tmp_path / "audio", url="http://127.0.0.1/{id}")


CAPTCHA = "Video unavailable. YouTube is requiring a captcha challenge before playback"
NO_FORMAT = "Requested format is not available. Use --list-formats for a list of available formats"


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ("Private video. Sign in if you've been granted access to this video. Use --cookies", "gone"),
        ("Video unavailable. This video has been removed by the uploader", "gone"),
        ("Video unavailable. This video is no longer available due to a copyright claim by X", "gone"),
        ("The uploader has not made this video available in your country This video is available in Peru.", "gone"),
        ("Video unavailable", "unavailable"),
        ("Video unavailable. This video is not available", "unavailable"),
        (CAPTCHA, "blocked"),
        ("Sign in to confirm you’re not a bot. Use --cookies", "blocked"),
        ("Video unavailable. This content isn’t available.", "blocked"),
        ("Video unavailable. This content isn't available, try again later.", "blocked"),
        ("The following content is not available on this app.. Watch on the latest version of YouTube.", "blocked"),
        ("All player responses are invalid. Your IP is likely being blocked by Youtube", "blocked"),
        (NO_FORMAT, "failed"),
        ("Sign in to confirm your age. This video may be inappropriate for some users.", "failed"),
        ("Video unavailable. Playback on other websites has been disabled by the video owner", "failed"),
        ("Unable to download webpage: HTTP Error 404: Not Found", "failed"),
    ],
)
def test_what_youtubes_errors_mean(message, status):
    assert failure_status(f"[youtube] abc: {message}") == status


@contextmanager
def refusing(message):
    """Yields the address of a server whose every answer has yt-dlp report `message`, and the ids asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path[1:])
            self.send_error(400, message)

        def log_message(self, *arguments):
            pass

    with serving(Handler) as address:
        yield f"{address}/{{id}}", asked


def videos(folder, count):
    return write_table(folder / "t.csv", [(f"v{n}", 0, 10, "Music") for n in range(count)], HEADER)


@pytest.mark.parametrize(("message", "error"), [(CAPTCHA, "is blocking"), ("Video unavailable", "failed in a row")])
def test_a_block_stops_the_run_and_marks_nothing_gone(message, error, tmp_path, monkeypatch):
    monkeypatch.setattr(fetch, "_MOST_FAILURES_IN_A_ROW", 4)
    with refusing(message) as (url, asked), pytest.raises(IntempoError, match=error):
        api.fetch(videos(tmp_path, 20), tmp_path / "audio", url=url, workers=1)
    record = tmp_path / "audio/gone.json"
    assert len(asked) < 10
    assert not record.exists() or json.loads(record.read_text()) == {}


def test_clips_that_were_wrongly_recorded_as_gone_get_another_try(tmp_path):
    record = tmp_path / "gone.json"
    record.write_text(json.dumps({"v0.flac": CAPTCHA, "v1.flac": NO_FORMAT, "v2.flac": "Private video"}))
    with refusing(NO_FORMAT) as (url, asked):
        summary = api.fetch(videos(tmp_path, 3), tmp_path, url=url, workers=1)
    assert (sorted(asked), summary.gone, len(summary.failed)) == (["v0", "v1"], 1, 2)
    assert list(json.loads(record.read_text())) == ["v2.flac"]


def test_only_youtube_is_paced(tmp_path, monkeypatch):
    pauses = []  # each with the number of requests before it
    monkeypatch.setattr(fetch, "sleep", lambda seconds: pauses.append((len(asked), seconds)))
    monkeypatch.setattr(fetch, "monotonic", lambda: 0)
    with refusing("Private video") as (url, asked):
        assert api.fetch(videos(tmp_path, 1), tmp_path / "own", url=url, workers=1).gone == 1
        assert not pauses
        asked.clear()
        monkeypatch.setattr(fetch, "_YOUTUBE_HOSTS", (".127.0.0.1",))
        assert api.fetch(videos(tmp_path, 3), tmp_path / "paced", url=url, workers=4).gone == 3
    assert pauses == [(0, 0), (1, 12), (2, 12)]

import json
import threading
import time
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from intempo.app import api
from intempo.data_contracts.errors import IntempoError
from intempo.data_contracts.prompts.stated import Stated
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.sources import Source
from intempo.tasks.language import language_model
from intempo.tasks.language.language_model import LanguageModel
from intempo.tasks.musicbench.control_sentences import CaptionedRow
from intempo.tasks.musicbench.rephrase import rephrase_shard
from tests.helpers import rows_of, serving, write_table

CAPTION = "A gentle piano ballad. The bpm is 90. The key is A minor."
GOOD = "This gentle piano ballad is in A minor at 90 BPM."


@pytest.fixture(autouse=True)
def empty_reply_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(language_model, "cache_folder", lambda: tmp_path / "replies")


@contextmanager
def mock_server(answer):
    """`answer(prompt, number)` gives a reply, a (reply, finish reason), a status, a (status, error), or raw bytes."""
    seen = SimpleNamespace(prompts=[], keys=set(), limits=[])
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401 if "wrong" in self.headers["Authorization"] else 404)

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompt = request["messages"][0]["content"]
            with lock:
                seen.prompts.append(prompt)
                seen.keys.add(self.headers["Authorization"])
                seen.limits.append({name: value for name, value in request.items() if name.startswith("max_")})
                number = len(seen.prompts)
            body, status = answer(prompt, number), 200
            if isinstance(body, int):
                body, status = json.dumps({"error": {"message": self.headers["Authorization"]}}).encode(), body
            elif isinstance(body, tuple) and isinstance(body[0], int):
                body, status = json.dumps({"error": body[1]}).encode(), body[0]
            elif not isinstance(body, bytes):
                content, finish = body if isinstance(body, tuple) else (body, "stop")
                body = json.dumps({"choices": [{"message": {"content": content}, "finish_reason": finish}]}).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with serving(Handler) as seen.url:
        yield seen


def llm(server, **changes):
    return {"model": "mock", "base_url": server.url, "requests_per_minute": 1e6, "network_retries": 1} | changes


def rephrase(server, captions=(CAPTION,), **changes):
    settings = BuildSettings(llm=llm(server, **changes))
    rows = [
        CaptionedRow(str(n), Source("s", 1, "s", text), "train_c", 0, text, Stated(), {}, [], True)
        for n, text in enumerate(captions)
    ]
    with LanguageModel(settings.llm) as model:
        return [(row.to_record()["caption"], row.rephraser) for row in rephrase_shard(settings, model, [rows])[0]]


def test_nothing_is_paid_for_twice():
    with mock_server(lambda *_: GOOD) as server:
        assert rephrase(server, [CAPTION] * 2) == rephrase(server, [CAPTION] * 2) == [(GOOD, "llm")] * 2
    assert len(server.prompts) == 1


def test_a_preamble_and_quotation_marks_are_taken_off():
    with mock_server(lambda *_: f'Sure! Here is the rewritten description:\n\n"{GOOD}"') as server:
        assert rephrase(server) == [(GOOD, "llm")]


BAD_REPLIES = [
    f"{GOOD} That is one paragraph.",
    GOOD.replace("90", "120"),
    GOOD.replace("minor", "major"),
    (GOOD, "content_filter"),
    (None, "stop"),
    "",
]
FAILURES = [429, 500, b"", b"<html>", b"{}"]


@pytest.mark.parametrize("first", [*BAD_REPLIES, 429, 500])
def test_a_bad_first_answer_is_retried(first):
    with mock_server(lambda _, number: first if number == 1 else GOOD) as server:
        assert rephrase(server) == [(GOOD, "llm")]


@pytest.mark.parametrize("reply", BAD_REPLIES)
def test_after_three_bad_replies_the_original_stays_and_is_not_asked_for_again(reply):
    with mock_server(lambda *_: reply) as server:
        assert rephrase(server) == rephrase(server) == [(CAPTION, "unfaithful")]
    assert len(server.prompts) == 3


def test_a_rare_cut_off_reply_is_paid_for_once():
    captions = [f"{CAPTION} Take {word}." for word in "wxyz"]
    with mock_server(lambda prompt, _: (GOOD, "length" if "Take w" in prompt else "stop")) as server:
        for _ in range(2):
            assert rephrase(server, captions) == [(captions[0], "unanswered"), *[(GOOD, "llm")] * 3]
    assert len(server.prompts) == 4


def test_replies_that_are_all_cut_off_stop_the_run_and_a_rerun_pays_nothing():
    with mock_server(lambda *_: ("", "length")) as server:
        for _ in range(2):
            with pytest.raises(IntempoError, match=r"raise llm\.max_tokens"):
                rephrase(server, [f"Song {n}" for n in range(40)], concurrency=1)
    assert len(server.prompts) == 3


def test_the_limit_goes_by_ollamas_name_until_the_server_asks_for_the_other():
    message = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    with mock_server(lambda _, number: (400, {"message": message}) if number == 2 else GOOD) as server:
        results = rephrase(server, [f"{CAPTION} Take {word}." for word in "xyz"], concurrency=1, max_tokens=99)
    assert results == [(GOOD, "llm")] * 3
    assert server.limits == [{"max_tokens": 99}] * 2 + [{"max_completion_tokens": 99}] * 2


def test_a_refusal_never_becomes_a_caption():
    with mock_server(lambda *_: "I'm sorry, but I cannot describe this gentle piano ballad.") as server:
        assert rephrase(server, ["A gentle piano ballad."]) == [("A gentle piano ballad.", "unfaithful")]


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failing_server_leaves_the_original(failure):
    with mock_server(lambda *_: failure) as server:
        assert rephrase(server) == [(CAPTION, "unanswered")]


def test_a_server_that_never_answers_times_out():
    with mock_server(lambda *_: time.sleep(1) or GOOD) as server:
        assert rephrase(server, timeout_seconds=0.1, network_retries=0) == [(CAPTION, "unanswered")]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (401, "refused the API key"),
        (403, "denied access"),
        ((403, {"type": "request_forbidden", "code": "unsupported_country_region_territory"}), "country or region"),
        ((429, {"type": "insufficient_quota", "code": "credit_balance_exhausted"}), "no credit left"),
        ((429, {"code": "insufficient_quota"}), "no credit left"),
        (402, "no credit left"),
        (404, "no model"),
        (500, "keeps failing"),
    ],
)
def test_a_hopeless_server_stops_the_run_without_showing_the_key(status, message, monkeypatch):
    monkeypatch.setenv("INTEMPO_LLM_API_KEY", "sk-secret")
    with mock_server(lambda *_: status) as server, pytest.raises(IntempoError, match=message) as error:
        rephrase(server, [f"Song {n}" for n in range(200)])
    assert len(server.prompts) < 50
    assert "sk-secret" not in str(error.value)


def test_a_wrong_key_stops_a_build_before_any_audio_work_and_no_key_is_written(corpus, tmp_path, monkeypatch):
    captions = write_table(tmp_path / "t.csv", [("starter-00000", "A pop song.")])
    with mock_server(lambda *_: GOOD) as server:
        monkeypatch.setenv("INTEMPO_LLM_API_KEY", "sk-wrong")
        with pytest.raises(IntempoError, match="refused the API key"):
            api.build(captions, corpus / "audio", tmp_path / "out", llm=llm(server))
        assert not list(tmp_path.rglob("*.parquet"))
        monkeypatch.setenv("INTEMPO_LLM_API_KEY", "sk-secret")
        api.build(captions, corpus / "audio", tmp_path / "out", llm=llm(server), augment=False)
    assert server.keys == {"Bearer sk-secret"}
    assert not any(b"sk-secret" in path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file())


def test_openais_key_is_not_sent_to_another_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    with mock_server(lambda *_: GOOD) as server:
        rephrase(server)
    assert server.keys == {"Bearer none"}


def test_calls_are_concurrent():
    together = threading.Barrier(4, timeout=20)
    with mock_server(lambda *_: (together.wait(), GOOD)[1]) as server:
        results = rephrase(server, [f"{CAPTION} Take {word}." for word in "wxyz"], concurrency=4)
    assert results == [(GOOD, "llm")] * 4


def test_calls_are_paced():
    with mock_server(lambda *_: GOOD) as server:
        started = time.monotonic()
        rephrase(server, [f"{CAPTION} Take {word}." for word in "vwxyz"], requests_per_minute=240)
    assert time.monotonic() - started >= 1


def test_a_rerun_asks_only_for_what_went_unanswered(corpus, tmp_path):
    captions = write_table(tmp_path / "t.csv", [("starter-00000", "A pop song."), ("starter-00001", "A rock song.")])
    healthy = False

    def answer(prompt, _):
        return 500 if "rock" in prompt and not healthy else "Hear this. " + prompt.partition("Description: ")[2]

    with mock_server(answer) as server:
        for expected in ({"none": 4, "llm": 1, "unanswered": 1}, {"none": 4, "llm": 2}):
            server.prompts.clear()
            summary = api.build(captions, corpus / "audio", tmp_path / "out", augment=False, llm=llm(server))
            assert Counter(row["rephraser"] for row in rows_of(tmp_path / "out")) == expected
            healthy = True
    assert (summary.processed_clips, len(server.prompts)) == (0, 1)

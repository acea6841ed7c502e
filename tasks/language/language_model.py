"""A paced, retried and cached client for any server that speaks OpenAI's chat API."""

import os
import re
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from intempo.data_contracts.errors import InputError, IntempoError
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.build import LanguageModelSettings
from intempo.tasks.storage.cache import Memo, cache_folder

_MOST_FAILURES_IN_A_ROW = 12
_CUT_OFF = "\0"  # cached in place of a reply that reached the token limit
_FEWEST_CUT_OFF, _MOST_CUT_OFF_SHARE = 3, 0.1
_NO_REGION = "unsupported_country_region_territory"
_APOLOGY = re.compile(r"\b(?:I['’]m sorry|I am sorry|I can(?:not|['’]t)|I apologi[sz]e|as an AI)\b", re.IGNORECASE)
_PREAMBLE = re.compile(
    r"^[^:]{0,100}\b(?:caption|description|paragraph|version|rewrit\w+|rephras\w+)[^:.]{0,60}: ", re.IGNORECASE
)


class UnansweredError(Exception):
    """The server kept failing for this prompt, or cut its reply off."""


def api_key(settings: LanguageModelSettings) -> str:
    """Return the server's key. OpenAI's goes only where the `openai` client would send it by itself."""
    if settings.base_url:
        return os.environ.get("INTEMPO_LLM_API_KEY") or "none"
    key = os.environ.get("INTEMPO_LLM_API_KEY") or os.environ.get("OPENAI_API_KEY")
    if not key:
        raise InputError("rephrasing with OpenAI needs OPENAI_API_KEY; for another server, set llm.base_url")
    return key


def is_refusal(reply: str) -> bool:
    return _APOLOGY.search(reply) is not None


def _unwrapped(reply: str) -> str:
    """Strip a preamble such as "Here is the caption:", and quotation marks, from a reply."""
    reply = _PREAMBLE.sub("", reply)
    return reply[1:-1] if re.fullmatch(r'["“].*["”]', reply) else reply


class LanguageModel:
    """A chat client that threads can share. Replies are cached for the user, across datasets."""

    def __init__(self, settings: LanguageModelSettings) -> None:
        import openai

        self.settings = settings
        self._client = openai.OpenAI(
            api_key=api_key(settings),
            base_url=settings.base_url,
            max_retries=settings.network_retries,
            timeout=settings.timeout_seconds,
            # As a hook, the pacing covers the client's own retries too.
            http_client=openai.DefaultHttpxClient(event_hooks={"request": [self._wait_turn]}),
        )
        self._memo = Memo(cache_folder() / "replies.sqlite")
        self._lock = threading.Lock()
        self._next_turn = 0.0
        # OpenAI has deprecated `max_tokens`, but Ollama and llama-cpp-python ignore its successor.
        self._limit_name = "max_completion_tokens" if self._client.base_url.host == "api.openai.com" else "max_tokens"
        self._failures = self._replies = self._cut_off = 0
        self._fatal: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._client.close()
        self._memo.__exit__()

    def check_key(self) -> None:
        """Refuse a wrong key or region at once, by listing models, which is free. Other errors wait for a request."""
        import openai

        try:
            self._client.with_options(max_retries=0, timeout=10).models.with_raw_response.list()
        except openai.APIError as error:
            wrong_key = isinstance(error, openai.AuthenticationError) and "scope" not in str(error)
            if wrong_key or error.code == _NO_REGION:
                raise self._failure(error) from None

    def ask(self, prompt: str, accept: Callable[[str], bool]) -> str | None:
        """Return the first reply that is accepted, or None if all attempts fall short."""
        for attempt in range(self.settings.attempts):
            key = digest(str(self._client.base_url), self.settings.model, self.settings.max_tokens, prompt, attempt)
            if (reply := self._memo.get(key)) is None:
                self._memo.put(key, reply := self._request(prompt))
            self._check_complete(reply)
            if (reply := _unwrapped(reply)) and accept(reply):
                return reply
        return None

    def _check_complete(self, reply: str) -> None:
        """Give up a prompt whose reply was cut off, and stop the run when that is common.

        Cached replies count too, so that a rerun with the same limit stops without paying for more.
        """
        with self._lock:
            self._replies += 1
            if reply != _CUT_OFF:
                return
            self._cut_off += 1
            if self._cut_off >= max(_FEWEST_CUT_OFF, _MOST_CUT_OFF_SHARE * self._replies):
                self._fatal = (
                    f"{self._cut_off} of {self._replies} replies were cut off at {self.settings.max_tokens} tokens, "
                    "which include a model's reasoning; raise llm.max_tokens, or name a model that does not reason"
                )
        raise IntempoError(self._fatal) if self._fatal else UnansweredError("cut off")

    def _request(self, prompt: str) -> str:
        """Return the reply on one line, an empty string for a refusal, or `_CUT_OFF`."""
        import openai

        if self._fatal:
            raise IntempoError(self._fatal)
        limit: dict[str, Any] = {self._limit_name: self.settings.max_tokens}
        try:
            completion = self._client.chat.completions.create(
                model=self.settings.model,
                messages=[{"role": "user", "content": prompt}],
                **limit,
            )
            choice = completion.choices[0]
            reply = (choice.message.content or "") if choice.finish_reason in ("stop", None) else ""
        except (openai.APIError, ValueError, AttributeError, LookupError, TypeError) as error:
            if "max_tokens" in limit and "max_completion_tokens" in str(error):  # as OpenAI's models ask, via a proxy
                self._limit_name = "max_completion_tokens"
                return self._request(prompt)
            raise self._failure(error) from None  # the server's own message may quote the key
        self._failures = 0
        return _CUT_OFF if choice.finish_reason == "length" else " ".join(reply.split())

    def _failure(self, error: Exception) -> Exception:
        status = getattr(error, "status_code", None)
        cause = f"HTTP {status}" if status else type(error).__name__
        server = f"the language-model server at {self._client.base_url}"
        kinds = (getattr(error, "type", None), getattr(error, "code", None))
        variable = "INTEMPO_LLM_API_KEY" if self.settings.base_url else "OPENAI_API_KEY"
        with self._lock:
            self._failures += 1
            if status == 402 or "insufficient_quota" in kinds or "billing_not_active" in kinds:
                self._fatal = f"{server} says that the account has no credit left, or has reached its spending limit"
            elif _NO_REGION in kinds:
                self._fatal = f"{server} does not serve this country or region ({cause})"
            elif status == 401:
                self._fatal = f"{server} refused the API key ({cause}); check {variable}"
            elif status == 403:
                self._fatal = (
                    f"{server} denied access ({cause}); the key in {variable} may not be allowed "
                    f"{self.settings.model!r}, or this network or region may be barred"
                )
            elif status == 404:
                self._fatal = f"{server} has no model {self.settings.model!r}, or no chat API ({cause})"
            elif self._failures >= _MOST_FAILURES_IN_A_ROW:
                self._fatal = f"{server} keeps failing ({cause}); finished work is kept, so run again later"
        return IntempoError(self._fatal) if self._fatal else UnansweredError(cause)

    def _wait_turn(self, _request: object) -> None:
        with self._lock:
            turn = max(self._next_turn, time.monotonic())
            self._next_turn = turn + 60 / self.settings.requests_per_minute
        time.sleep(max(0.0, turn - time.monotonic()))

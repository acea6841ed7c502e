"""Find a recording's Wikipedia article through MusicBrainz: the song's, or else its artist's."""

import time
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any, Self
from urllib.parse import unquote

import httpx

from intempo.data_contracts.errors import IntempoError
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.midi import WikipediaSettings
from intempo.tasks.storage.cache import Memo, cache_folder

_ATTEMPTS = 5
_LONGEST_WAIT_SECONDS = 120
_MOST_RECORDINGS = 3  # MetaMIDI matches some files to dozens


class Wikipedia:
    """A client that makes one request at a time, paces each service, and caches every answer for the user."""

    def __init__(self, settings: WikipediaSettings) -> None:
        self._settings = settings
        agent = f"intempo/{version('intempo')} ( {settings.contact} )"
        self._client = httpx.Client(headers={"User-Agent": agent}, timeout=30, follow_redirects=True)
        self._memo = Memo(cache_folder() / "wikipedia.sqlite")
        self._asked_at: dict[str, float] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._client.close()
        self._memo.__exit__()

    def text_about(self, recordings: list[str]) -> tuple[str, str] | None:
        """Return an article's opening section, and whether it is about the `song` or the `artist`."""
        for subject, entity in self._entities(recordings[:_MOST_RECORDINGS]):
            for title in self._titles(entity):
                query = {"action": "query", "prop": "extracts", "exintro": 1, "explaintext": 1, "redirects": 1}
                answer = self._get(self._settings.wikipedia, "", query | {"titles": title, "formatversion": 2})
                for page in answer.get("query", {}).get("pages", ()):
                    if text := " ".join(page.get("extract", "").split()):
                        return text, subject
        return None

    def _entities(self, recordings: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
        artists = []
        for mbid in recordings:
            recording = self._look_up("recording", mbid, "artist-credits work-rels work-level-rels url-rels")
            yield from (("song", each["work"]) for each in recording.get("relations", ()) if "work" in each)
            artists += [credit["artist"]["id"] for credit in recording.get("artist-credit", ())[:1]]
        yield from (("artist", self._look_up("artist", mbid, "url-rels")) for mbid in dict.fromkeys(artists))

    def _titles(self, entity: dict[str, Any]) -> Iterator[str]:
        for relation in entity.get("relations", ()):
            site, _, name = relation.get("url", {}).get("resource", "").partition("/wiki/")
            if site.endswith("//en.wikipedia.org"):
                yield unquote(name)
            elif site.endswith("wikidata.org"):
                query = {"action": "wbgetentities", "ids": name, "props": "sitelinks", "sitefilter": "enwiki"}
                for item in self._get(self._settings.wikidata, "", query).get("entities", {}).values():
                    if link := (item.get("sitelinks") or {}).get("enwiki"):
                        yield link["title"]

    def _look_up(self, kind: str, mbid: str, includes: str) -> dict[str, Any]:
        return self._get(self._settings.musicbrainz, f"/{kind}/{mbid}", {"inc": includes, "fmt": "json"})

    def _get(self, service: str, path: str, query: dict[str, Any]) -> dict[str, Any]:
        key = digest(service, path, query)
        if (answer := self._memo.get(key)) is None:
            self._memo.put(key, answer := self._request(service, path, query if path else query | {"format": "json"}))
        return answer

    def _request(self, service: str, path: str, query: dict[str, Any]) -> dict[str, Any]:
        """Ask a service, with retries. urllib3's first retry is immediate, which would break the rate limit."""
        wait = interval = 1 / self._settings.requests_per_second
        for attempt in range(1, _ATTEMPTS + 1):
            time.sleep(max(0.0, self._asked_at.get(service, -wait) + wait - time.monotonic()))
            wait = interval * 2**attempt
            try:
                response = self._client.get(service + path, params=query)
                if response.status_code in (400, 404):
                    return {}
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    wait = max(wait, min(int(asked), _LONGEST_WAIT_SECONDS))
                answer = response.raise_for_status().json()
                if (error := answer.get("error")) is None or error.get("code") == "no-such-entity":
                    return answer
                cause = error.get("code")  # MediaWiki reports its own trouble under status 200
            except (httpx.HTTPError, ValueError, AttributeError) as failure:
                cause = str(failure).partition(" for url")[0] or type(failure).__name__
            finally:
                self._asked_at[service] = time.monotonic()
        raise IntempoError(f"{service} keeps failing ({cause}); its answers so far are kept, so run again later")

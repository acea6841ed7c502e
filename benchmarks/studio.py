"""How long each thing that a musician does in the studio takes, on a short piece and on a four-minute one.

    python -m benchmarks.studio MODEL [--midi-model MODEL] [--seconds 10 240]

The requests are those that the page sends, to a studio in this process. Times are the process's CPU time, with the
time on the clock in brackets. Each model is loaded before anything is timed, and the browser's drawing is not counted.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from tempfile import TemporaryDirectory
from typing import Any

from fastapi.testclient import TestClient

from intempo.app.studio.server import studio_app
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.settings.parameters import StudioParameters

PROMPT = "Pop with piano, bass and drums. 120 BPM, C | G | Am | F"
RANGE = {"start": "bar 1", "end": "bar 2"}


class Desk:
    """One view of the studio, used as its page uses it."""

    def __init__(self, client: TestClient, view: str) -> None:
        self.client, self.view = client, view

    def get(self, path: str, **query: str) -> Any:
        return self._checked(self.client.get(f"{self.view}/{path}", params=query))

    def post(self, path: str, files: Any = None, **fields: str) -> Any:
        return self._checked(self.client.post(f"{self.view}/{path}", data=fields, files=files)).json()

    def finish(self, path: str = "work", **fields: str) -> str:
        """Start some work, wait for it, and return its piece's id."""
        work = self.post(path, **fields)
        while work["state"] in ("waiting", "running"):
            time.sleep(0.1)
            work = next(each for each in self.get("work").json() if each["id"] == work["id"])
        if work["state"] != "done":
            raise SystemExit(work["error"])
        return work["piece"]

    def _checked(self, response: Any) -> Any:
        if response.is_error:
            raise SystemExit(response.text)
        return response


def time_actions(desk: Desk, seconds: float) -> Iterator[tuple[str, str]]:
    is_midi, form, times = desk.view == "/midi", {"prompt": PROMPT, "length": f"{seconds:g}", "seed": "1"}, {}

    def timed(name: str, action: Callable[[], Any]) -> Any:
        cpu, clock = time.process_time(), time.perf_counter()
        result = action()
        times[name] = f"{time.process_time() - cpu:.2f} ({time.perf_counter() - clock:.2f})"
        return result

    timed("Show the plan", lambda: desk.post("plan", **form))
    timed("Sketch", lambda: desk.finish(action="sketch", **form))
    piece = timed("Generate", lambda: desk.finish(action="new", **form))
    work = desk.get("work").json()[-1]["id"]
    timed("The sketch that plays meanwhile", lambda: desk.get(f"work/{work}/sketch"))
    timed("Open", lambda: desk.get(f"pieces/{piece}"))
    timed("First play", lambda: desk.get(f"pieces/{piece}/sound"))
    if not is_midi:
        timed("Hear its beats and chords", lambda: desk.finish(f"pieces/{piece}/hearing"))
    timed("Open again", lambda: desk.get(f"pieces/{piece}"))
    timed("Choose a range", lambda: desk.get(f"pieces/{piece}/range", **RANGE))
    anew = "infill" if is_midi else "repaint"
    timed(f"{anew.title()} two bars", lambda: desk.finish(action=anew, piece=piece, seed="1", **RANGE))
    timed("Continue for four bars", lambda: desk.finish(action="continue", piece=piece, seed="1"))
    file = ("song.mid" if is_midi else "song.wav", desk.get(f"pieces/{piece}/file").content)
    upload = timed("Upload", lambda: desk.post("pieces", {"upload": file}))["id"]
    timed("First play of an upload", lambda: desk.get(f"pieces/{upload}/sound"))
    timed("Rename", lambda: desk.post(f"pieces/{piece}/rename", name=f"Renamed {seconds:g}"))
    timed("List the library", lambda: desk.get("pieces"))
    yield from times.items()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--midi-model")
    parser.add_argument("--seconds", type=float, nargs="+", default=[10, 240])
    given = parser.parse_args()
    with TemporaryDirectory() as out:
        models = {"model": [given.model], "midi_model": [given.midi_model] if given.midi_model else []}
        client = TestClient(studio_app(Workspace(StudioParameters(out=out, **models))), "http://127.0.0.1")
        for view in ("/make", "/midi") if given.midi_model else ("/make",):
            desk = Desk(client, view)
            list(time_actions(desk, 8))  # to load the model and the extractors
            columns = [dict(time_actions(desk, seconds)) for seconds in given.seconds]
            print(f"\n| {view} | " + " | ".join(f"{seconds:g} s" for seconds in given.seconds) + " |")
            print("| --- " * (len(columns) + 1) + "|")
            for name in columns[0]:
                print(f"| {name} | " + " | ".join(column[name] for column in columns) + " |", flush=True)


if __name__ == "__main__":
    main()

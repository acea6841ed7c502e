"""A studio in the tests' own process, which starts at once, and checks of how a page looks."""

import threading
from contextlib import contextmanager

import uvicorn

from intempo.app.ports import listen_on
from intempo.app.studio.server import studio_app
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.settings.parameters import StudioParameters
from tests.services import wait_for

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 860}
_PLOT_TEXTS = """plot => [...plot.querySelectorAll('span, .x-title, .y-title')].filter(each => each.offsetParent)
  .map(each => ({text: each.textContent, size: parseFloat(getComputedStyle(each).fontSize),
                 ...each.getBoundingClientRect().toJSON()}))"""


@contextmanager
def studio_here(out, port=0, **given):
    """Yield the address."""
    app = studio_app(Workspace(StudioParameters(out=str(out), **given)))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))
    with listen_on(port) as socket:
        (thread := threading.Thread(target=server.run, args=([socket],), daemon=True)).start()
        wait_for(lambda: server.started)
        try:
            yield f"http://127.0.0.1:{socket.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def check_looks(page):
    """At a phone's width and a desktop's, the page fits, and each plot has labelled axes and text that can be read."""
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        for plot in page.locator(".plot").all():
            assert plot.locator(".x-title").inner_text() and plot.locator(".y-title").inner_text()
            assert min(plot.locator(f".{axis}-ticks span:visible").count() for axis in "xy") >= 2
            texts, frame = plot.evaluate(_PLOT_TEXTS), plot.bounding_box()
            right = frame["x"] + plot.evaluate("plot => plot.scrollWidth")
            for number, one in enumerate(texts):
                assert one["size"] >= 12
                assert frame["x"] - 1 <= one["left"] < one["right"] <= right + 1, one
                assert not [other["text"] for other in texts[:number] if _overlap(one, other)], one


def _overlap(one, other):
    return all(min(one[b], other[b]) - max(one[a], other[a]) > 1 for a, b in (("left", "right"), ("top", "bottom")))

"""A studio in this process, and the steps that a user takes at its desk."""

import threading
from base64 import b64encode
from contextlib import contextmanager

import uvicorn
from playwright.sync_api import expect

from intempo.app.ports import HOST, listen_on
from intempo.app.studio.making.desk import work_queue
from intempo.app.studio.server import studio_app
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.settings.parameters import StudioParameters


@contextmanager
def serving_studio(out, port=0, **models):
    """Yield the address of a studio that shares this process's imports, and so starts at once."""
    named = {name: [*map(str, paths)] for name, paths in models.items()}
    workspace = Workspace(StudioParameters(out=str(out), **named))
    server = uvicorn.Server(uvicorn.Config(studio_app(workspace), log_level="warning"))
    with listen_on(port) as socket:
        (thread := threading.Thread(target=server.run, args=([socket],))).start()
        try:
            yield f"http://{HOST}:{socket.getsockname()[1]}"
        finally:
            work_queue(workspace).stop()
            server.should_exit = True
            thread.join()


class Musician:
    def __init__(self, page):
        self.page, self.piece, self.alert = page, page.locator("#piece"), page.get_by_role("alert")
        self.name, self.shelf = self.piece.locator(".name"), page.locator("#pieces a")
        self.new, self.change = page.locator("#compose"), page.locator("#change")

    def field(self, form, label):
        return form.get_by_role("textbox", name=label, exact=True)

    def fill(self, form, **values):
        for label, value in values.items():
            self.field(form, label.replace("_", " ")).fill(value)

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def make(self, prompt, named, button="Generate", **values):
        self.fill(self.new, Prompt=prompt, **values)
        self.press(button)
        self.opens(named)

    def opens(self, name):
        expect(self.name).to_have_text(name)

    def upload(self, path):
        self.page.get_by_label("Upload", exact=True).set_input_files(path)

    def drop(self, name, content):
        files = self.page.evaluate_handle(
            """([name, encoded]) => {
                const files = new DataTransfer();
                files.items.add(new File([Uint8Array.from(atob(encoded), each => each.charCodeAt(0))], name));
                return files;
            }""",
            [name, b64encode(content).decode()],
        )
        self.page.dispatch_event("#bench", "drop", {"dataTransfer": files})

    def row(self, label):
        """Return the requested value, the one heard and the verdict, or for an upload the one heard."""
        cells = self.piece.locator(".verdicts tr", has=self.page.get_by_role("rowheader", name=label)).locator("td")
        expect(cells.get_by_text("…", exact=True)).to_have_count(0)
        return cells.all_inner_texts()

    def chords(self):
        return self.piece.locator(".chord")

    def edit_chord(self, index, symbol):
        self.chords().nth(index).click()
        self.page.keyboard.type(symbol)
        self.page.keyboard.press("Enter")

    def seconds(self, deck="#piece"):
        return self.page.locator(f"{deck} audio").evaluate(
            """async audio => {
                while (!audio.readyState && !audio.error) await new Promise(done => setTimeout(done, 20));
                return audio.duration;
            }"""
        )

    def player(self, deck, value):
        return self.page.locator(f"{deck} audio").evaluate(f"audio => audio.{value}")

    def download(self, folder, link="Download"):
        with self.page.expect_download() as download:
            self.piece.get_by_role("link", name=link, exact=True).click()
        download.value.save_as(path := folder / download.value.suggested_filename)
        return path

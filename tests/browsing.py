"""A running studio, and Chromium to use it with."""

import shutil
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.helpers import INTEMPO
from tests.services import started

expect.set_options(timeout=60_000)


@contextmanager
def running(folder, *arguments):
    with started(
        INTEMPO, "studio", "--port", 0, *arguments, cwd=folder, stdout=subprocess.PIPE, stderr=None, text=True
    ) as process:
        yield SimpleNamespace(address=process.stdout.readline().split()[1], folder=folder, pid=process.pid)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, request, tmp_path):
    """Fails on a script's error or a request that leaves loopback. Leaves a screenshot in the test's folder."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 860}), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on(
        "request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:", "blob:")) or faults.append(sent.url)
    )
    yield page
    page.screenshot(path=tmp_path / f"{request.node.name}.png", full_page=True)
    page.close()
    assert not faults


def seconds_of_audio(page):
    return page.locator("audio").evaluate(
        "async a => { while (!a.readyState && !a.error) await new Promise(r => setTimeout(r, 20)); return a.duration }"
    )


def press(page, name):
    with page.expect_navigation(timeout=120_000):
        page.get_by_role("button", name=name, exact=True).click()


def downloaded(page, name, path):
    with page.expect_download() as download:
        page.get_by_role("link", name=name, exact=True).click()
    download.value.save_as(path)
    return path

"""A pytest plug-in that fails a run in which any test was skipped: `pytest -p tests.no_skips`."""

import pytest


def pytest_sessionfinish(session):
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    if terminal and terminal.stats.get("skipped") and session.exitstatus == pytest.ExitCode.OK:
        terminal.write_line("\nThis run fails, because tests were skipped.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

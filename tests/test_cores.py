"""When PyTorch's threads stop spinning. benchmarks/busy.py measures what that gains."""

import os
import sys
import threading
import time

import pytest
import torch

from intempo.model import cores
from intempo.model.devices import pick_device

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how busy each core is")


@pytest.fixture
def two_threads(monkeypatch):
    """Give PyTorch two threads on two cores, and watch them anew."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(cores, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(cores, "_watcher", cores.cache(cores._watcher.__wrapped__))
    for name in cores._USERS_SETTINGS:
        monkeypatch.delenv(name, raising=False)
    yield
    cores._watcher().end()
    torch.set_num_threads(before)


def native_threads():
    return len(os.listdir("/proc/self/task")) - threading.active_count()  # noqa: PTH208


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_openmp_has_more_threads_than_cores_only_while_the_machine_is_busy(two_threads, monkeypatch):
    values = torch.randn(10**6)
    total, usual, load = values.sum(), native_threads(), [0]
    monkeypatch.setattr(cores, "_others_seconds", lambda _: time.monotonic() if load[0] else 0.0)
    pick_device("cpu")
    time.sleep(0.1)
    assert native_threads() <= usual
    load[0] = 1
    wait_until(lambda: native_threads() >= usual + 2)
    assert (torch.get_num_threads(), values.sum()) == (2, total)
    load[0] = 0
    wait_until(lambda: native_threads() <= usual)


@pytest.mark.parametrize("choice", ["OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "one thread"])
def test_a_users_own_choice_is_left_alone(two_threads, monkeypatch, choice):
    torch.set_num_threads(1) if choice == "one thread" else monkeypatch.setenv(choice, "0")
    pick_device("cpu")
    assert not cores._watcher.cache_info().currsize


def test_only_other_processes_on_our_own_cores_count(tmp_path, monkeypatch):
    rows = ["cpu  900 0 900 5 5", "cpu0 100 20 30 999 7", "cpu1 500 0 0 9 9", "cpu10 50 0 0 1 1", "intr 1", "ctxt 5"]
    (tmp_path / "stat").write_text("\n".join(rows))
    monkeypatch.setattr(cores, "_CORE_TIMES", tmp_path / "stat")
    monkeypatch.setattr(time, "process_time", lambda: 0.5)
    assert cores._others_seconds({0, 10}) == 200 / os.sysconf("SC_CLK_TCK") - 0.5

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from random import Random

import psutil
import pytest

from intempo.app import api
from intempo.tasks.storage.datasets import load_manifest
from tests.helpers import INTEMPO, json_lines, rows_of, run, write_table
from tests.services import started, wait_for

# Loaded by every worker. It makes the decoder or the analysis fail in native code on files with these names.
SABOTAGE = """
import ctypes, sys
def fail(event, arguments):
    if event == "open" and "loky" in " ".join(sys.orig_argv):
        name, callers = str(arguments[0]), set()
        if name.endswith(".flac"):
            frame = sys._getframe()
            while frame := frame.f_back:
                callers.add(frame.f_code.co_name)
        if name.endswith("crash.flac") or (name.endswith("late.flac") and "augment_clips" in callers):
            ctypes.string_at(0)
        if name.endswith("hang.flac"):
            ctypes.PyDLL(None).sleep(1000)
sys.addaudithook(fail)
"""


@pytest.fixture(scope="module")
def small(corpus, tmp_path_factory):
    """The arguments of a five-source build but for its folder, and that build's shards."""
    folder = tmp_path_factory.mktemp("small")
    table = write_table(folder / "t.csv", [(f"starter-0000{number}", "A song") for number in range(5)])
    api.build(table, corpus / "audio", folder / "out")
    return ["build", "--captions", table, "--audio", corpus / "audio", "--json", "--out"], folder / "out"


def assert_finishes(small, out):
    result = run(*small[0], out)
    assert result.returncode == 0, result.stderr
    assert load_manifest(out).shards == load_manifest(small[1]).shards
    assert not list(out.rglob("*.partial"))
    return json.loads(result.stdout)


def stored(out):
    return list(out.glob(".intempo/store/clips-*"))


def workers_of(process):
    return [each for each in psutil.Process(process.pid).children() if "LokyProcess" in " ".join(each.cmdline())]


def test_kills_at_random_moments_lose_nothing(small, tmp_path):
    rng = Random(0)
    for _ in range(4):
        with started(INTEMPO, *small[0], tmp_path) as process:
            try:
                process.wait(rng.uniform(0.8, 3.5))
            except subprocess.TimeoutExpired:
                process.kill()
    assert_finishes(small, tmp_path)


def test_a_killed_worker_costs_nothing_but_time(small, tmp_path):
    with started(INTEMPO, *small[0], tmp_path, "--workers", 1, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: stored(tmp_path))
        workers_of(process)[0].kill()
        assert "A worker crashed" in process.stderr.read()
        assert process.wait() == 0
    assert load_manifest(tmp_path).shards == load_manifest(small[1]).shards


def test_ctrl_c_stops_the_workers_quietly_and_keeps_their_work(small, tmp_path):
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with started(INTEMPO, *small[0], tmp_path, "--workers", 1, **options) as process:
        wait_for(lambda: stored(tmp_path))
        workers = workers_of(process)
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
        assert process.wait() == 130
        assert not psutil.wait_procs(workers, timeout=10)[1]
    assert assert_finishes(small, tmp_path)["processed_clips"] < 5


def test_a_file_that_crashes_or_hangs_native_code_is_rejected_alone_and_tried_again(corpus, tmp_path):
    names = ["crash", "hang", "late", "a", "b", "c"]
    (tmp_path / "audio").mkdir()
    for number, name in enumerate(names):
        shutil.copy(corpus / f"audio/starter-0000{number}.flac", tmp_path / f"audio/{name}.flac")
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    table = write_table(tmp_path / "t.csv", [(name, "Low quality music") for name in names])
    arguments = ["build", "--captions", table, "--audio", tmp_path / "audio", "--out", tmp_path / "out", "--json"]
    paths = os.pathsep.join([str(tmp_path), *sys.path[1:]])
    result = run(*arguments, env=os.environ | {"PYTHONPATH": paths, "INTEMPO_HANG_SECONDS": "6"})
    assert result.returncode == 0, result.stderr
    reasons = {each["source_id"]: each["reason"] for each in json_lines(tmp_path / "out/rejected.jsonl")}
    assert reasons == {"crash": "crashed", "hang": "hung", "late": "crashed"}
    assert {row["source_id"] for row in rows_of(tmp_path / "out")} == {"a", "b", "c"}
    assert json.loads(run(*arguments).stdout)["processed_clips"] == 3


def test_a_disk_that_takes_no_more_stops_the_build_and_spares_the_dataset(small, tmp_path):
    out = shutil.copytree(small[1], tmp_path / "out")
    (tmp_path / "c.yaml").write_text("rephrased_share: 0")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    result = run(*small[0], out, "--config", tmp_path / "c.yaml", preexec_fn=limit_files)
    assert result.returncode == 1
    assert "File too large" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert api.verify(out, variants=0).ok
    assert assert_finishes(small, out)["processed_clips"] == 0


def test_a_second_build_is_refused_while_the_first_goes_on(small, tmp_path):
    with started(INTEMPO, *small[0], tmp_path, "--workers", 1) as first:
        wait_for((tmp_path / ".intempo/memo.sqlite").exists)
        first.send_signal(signal.SIGSTOP)
        second = run(*small[0], tmp_path)
        first.send_signal(signal.SIGCONT)
        assert first.wait() == 0
    assert second.returncode == 2
    assert "another build is writing" in second.stderr
    assert load_manifest(tmp_path).shards == load_manifest(small[1]).shards


@pytest.mark.parametrize("damage", [lambda content: b"junk" * 999, lambda content: content.replace(b"clips", b"chips")])
def test_a_damaged_cache_is_forgotten(small, tmp_path, damage):
    memo = shutil.copytree(small[1], tmp_path / "out") / ".intempo/memo.sqlite"
    memo.write_bytes(damage(memo.read_bytes()))
    assert assert_finishes(small, tmp_path / "out")["processed_clips"] == 0

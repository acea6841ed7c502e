"""Seconds that each feature takes as a command, as a Python call and as a deployment, as rows of Markdown.

    python -m benchmarks.interfaces DATA MODEL MIDI_MODEL [--only ROW...] [--skip ROW...] [--through INTERFACE...]

DATA holds musiccaps/, gtzan/ and midi/. MIDI_MODEL has its dataset/ beside it, as the MIDI demo leaves it. A ROW is a
row's name, or a command for all of its rows. Commands get a small and a large input. Python and deployments run the
same flows, so they get only the small one, unless `--large` is given.
Python calls share one process, so they pay for an import only once. Each interface starts with an empty cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from functools import cached_property, partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any

import click
import httpx
from prefect import Flow
from prefect.client.base import PrefectHttpxSyncClient

from benchmarks.interface_rows import ROWS, Inputs, Row
from benchmarks.measure import INTEMPO, seconds_of
from intempo.app import api, midi_api
from intempo.app.cli import cli
from intempo.flows import deployed
from intempo.flows.midi import deployed as midi_deployed
from intempo.tasks.analysis.downloads import BEATNET_WEIGHTS, CHORDINO_PLUGIN, MUSICNN_WEIGHTS
from tests.helpers import free_port, serving
from tests.mock_hub import mock_hub

INTERFACES = ("command", "Python", "deployment")
SERVERS = ("studio", "serve")
COMMANDS = {name: each for name, each in cli.commands.items() if not isinstance(each, click.Group)}
COMMANDS |= {f"midi {name}": each for name, each in cli.commands["midi"].commands.items()}
# A call that needs its own process: a server, or a push, as the hub's client reads its address on import.
_CALL = (
    "import json, sys, time; from intempo.app import api; started = time.perf_counter();"
    "getattr(api, sys.argv[1])(**json.loads(sys.argv[2])); print(time.perf_counter() - started)"
)


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *arguments: Any) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):  # the downloader hangs up once it has seen what a file is
            super().handle()


def command_line(command: str, arguments: dict[str, Any]) -> list[str]:
    words = [INTEMPO, *command.split()]
    for name, value in arguments.items():
        words += [] if name in COMMANDS[command].kind.ARGUMENTS else [f"--{name.replace('_', '-')}"]
        words += map(str, value if isinstance(value, list) else [] if value is True else [value])
    return words


class Bench:
    def __init__(self, held: ExitStack, data: Path, model: Path, midi_model: Path) -> None:
        self.held, self.root = held, Path(held.enter_context(tempfile.TemporaryDirectory()))
        self.hub = held.enter_context(mock_hub(self.root / "hub"))
        self.log = held.enter_context((self.root / "log").open("w+"))
        address = held.enter_context(serving(partial(QuietFiles, directory=self.root)))
        self.inputs = {}
        for is_large, size in ((False, "small"), (True, "large")):
            (work := self.root / size).mkdir()
            made_by = partial(self._made_by, is_large)
            self.inputs[is_large] = Inputs(data, model, midi_model, work, is_large, address, made_by)
        for interface in INTERFACES:
            (self.root / interface).mkdir()
            for download in (BEATNET_WEIGHTS, CHORDINO_PLUGIN, MUSICNN_WEIGHTS):
                (self.root / interface / download.folder().name).symlink_to(download.folder())
        os.environ["INTEMPO_CACHE"] = str(self.root / "Python")

    def seconds(self, row: Row, interface: str, is_large: bool) -> float:
        arguments = json.loads(json.dumps(row.arguments(self.inputs[is_large]), default=str))
        if row.out is not None:
            arguments["out"] = str(self._out(row, interface, is_large))
        if "config" in arguments:
            (config := self.root / f"{row.name}.json").write_text(json.dumps(arguments["config"]))
            arguments["config"] = str(config)
        if row.command == "push":
            arguments["repo_id"] = f"me/{interface}-{is_large}"
        if row.command in SERVERS:
            arguments["port"] = free_port()
        if interface == "deployment":
            return seconds_of(partial(self._deploy, self._prefect, row.deployment, arguments))
        if interface == "Python" and row.command not in (*SERVERS, "push"):
            *group, verb = row.command.replace("-", "_").replace("import", "import_musicbench").split()
            with redirect_stderr(self.log):
                return seconds_of(partial(getattr(midi_api if group else api, verb), **arguments))
        words = command_line(row.command, arguments)
        if interface == "Python":
            words = [sys.executable, "-c", _CALL, row.command, json.dumps(arguments)]
        started = time.perf_counter()
        if row.command in SERVERS:
            with self._listening(words, interface):
                return time.perf_counter() - started
        environment = self._environment(interface, self.hub.environment if row.command == "push" else os.environ)
        result = subprocess.run(words, env=environment, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError((result.stderr or result.stdout).strip().rpartition("\n")[2])
        return float(result.stdout) if interface == "Python" else time.perf_counter() - started

    def _out(self, row: Row, interface: str, is_large: bool) -> Path:
        return self.inputs[is_large].work / f"{row.name}-{interface}{row.out}"

    def _made_by(self, is_large: bool, name: str) -> Path:
        row = next(each for each in ROWS if each.name == name)
        if not (out := self._out(row, "command", is_large)).exists():
            self.seconds(row, "command", is_large)
        return out

    def _environment(self, interface: str, base: Any) -> dict[str, str]:
        return {**base, "INTEMPO_CACHE": str(self.root / interface)}

    @contextmanager
    def _listening(self, words: list[str], interface: str) -> Iterator[str]:
        """Run a server, and yield the address that it prints."""
        environment = self._environment(interface, os.environ) | {
            "PREFECT_HOME": str(self.root / interface / "prefect")
        }
        with subprocess.Popen(
            words, stdout=subprocess.PIPE, stderr=self.log, text=True, cwd=self.root, env=environment
        ) as server:
            try:
                if not (line := server.stdout.readline()):
                    raise RuntimeError("the server did not start")
                yield line.split()[1]
            finally:
                server.terminate()

    @cached_property
    def _prefect(self) -> httpx.Client:
        address = self.held.enter_context(self._listening([INTEMPO, "serve", "--port", str(free_port())], "deployment"))
        # Prefect's own client tries again when the server's database is busy.
        return PrefectHttpxSyncClient(base_url=f"{address}/api", trust_env=False, timeout=60)

    @staticmethod
    def _deploy(client: httpx.Client, name: str, parameters: dict[str, Any]) -> None:
        deployment = client.get(f"/deployments/name/{name}/default").json()["id"]
        started = client.post(f"/deployments/{deployment}/create_flow_run", json={"parameters": parameters})
        run = started.raise_for_status().json()
        while run["state_type"] != "COMPLETED":
            if run["state_type"] in ("FAILED", "CRASHED"):
                raise RuntimeError(run["state"]["message"])
            time.sleep(0.25)
            run = client.get(f"/flow_runs/{run['id']}").json()


def cell(timers: list[Callable[[], float]], subject: str) -> str:
    """Return the times. A failure is reported, and does not cost the rest of the table."""
    try:
        return ", ".join(f"{timer():.1f}" for timer in timers)
    except Exception as error:
        print(f"{subject} failed: {error!r}", file=sys.stderr)
        return "failed"


def left_out() -> set[str]:
    flows = {
        each.name for module in (deployed, midi_deployed) for each in vars(module).values() if isinstance(each, Flow)
    }
    return (COMMANDS.keys() - {row.command for row in ROWS}) | (flows - {row.deployment for row in ROWS})


def main(
    data: Path, model: Path, midi_model: Path, only: list[str], skip: list[str], through: list[str], large: bool
) -> None:
    if unknown := {*only, *skip} - {name for row in ROWS for name in (row.name, row.command)}:
        raise SystemExit(f"there is no row {min(unknown)!r}")
    rows = [row for row in ROWS if not only or {row.name, row.command} & {*only}]
    rows = [row for row in rows if not {row.name, row.command} & {*skip}]
    print(f"`intempo --help` takes {seconds_of(partial(subprocess.check_output, [INTEMPO, '--help'])):.2f} s.\n")
    print(f"| | small, large | {' | '.join(through)} |\n| --- | --- |{' ---: |' * len(through)}", flush=True)
    with ExitStack() as held:
        bench = Bench(held, data.absolute(), model.absolute(), midi_model.absolute())
        for row in rows:
            cells = []
            for interface in through:
                exists = row.deployment if interface == "deployment" else row.command in COMMANDS
                sizes = [False, True] if row.has_large and (large or interface == "command") else [False]
                timers = [partial(bench.seconds, row, interface, size) for size in sizes if exists]
                cells.append(cell(timers, f"{row.name}, {interface},"))
            print(
                f"| `{row.command}`{row.name.removeprefix(row.command)} | {row.sizes} | {' | '.join(cells)} |",
                flush=True,
            )
    if missing := left_out():
        raise SystemExit(f"benchmarks/interface_rows.py has no row for {', '.join(sorted(missing))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for positional in ("data", "model", "midi_model"):
        parser.add_argument(positional, type=Path)
    parser.add_argument("--only", nargs="+", default=[])
    parser.add_argument("--skip", nargs="+", default=[])
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--large", action="store_true")
    main(**vars(parser.parse_args()))

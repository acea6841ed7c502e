"""`intempo serve`: a Prefect server, the deployments of prefect.yaml, and a worker for each pool."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path

import httpx
import yaml

from intempo.app.ports import HOST, listen_on
from intempo.data_contracts.errors import IntempoError
from intempo.tasks.storage.cache import cache_folder

_START_SECONDS = 180
_STOP_SECONDS = 15
_SCHEDULE_FIELDS = ("schedule", "active", "slug", "parameters")


class _Prefect:
    """Prefect's own commands, pointed at our server, with their output in one log."""

    def __init__(self, port: int) -> None:
        self.address = f"http://{HOST}:{port}"
        self.api = f"{self.address}/api"
        self.log = cache_folder() / f"serve-{port}.log"
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.write_text("")
        self._environment = {
            "PREFECT_WORKER_QUERY_SECONDS": "1",
            # Prefect's default lets any web page start runs on a local server.
            "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"{self.address},http://localhost:{port}",
            **os.environ,
            "PWD": str(Path.cwd()),
            "PREFECT_API_URL": self.api,
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "DO_NOT_TRACK": "1",
        }

    @contextmanager
    def running(self, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "prefect", "--no-prompt", *arguments],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # so that its children stop with it
            )
        try:
            yield process
        finally:
            for stop in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, stop)
                    process.wait(_STOP_SECONDS)

    def wait_until_healthy(self, server: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if httpx.get(f"{self.api}/health", trust_env=False).is_success:
                    return
            time.sleep(0.2)
        raise IntempoError(f"the Prefect server did not start; see {self.log}")

    def create_pool(self, name: str) -> None:
        from prefect.workers.process import ProcessWorker

        pool = {"name": name, "type": "process", "base_job_template": ProcessWorker.get_default_base_job_template()}
        with self._client() as client:
            if (created := client.post("/work_pools/", json=pool)).status_code != httpx.codes.CONFLICT:
                created.raise_for_status()

    def deploy(self, declaration: str) -> None:
        """Register the deployments, then put back the user's schedules and parameters, which that resets."""
        with self._client() as client:
            earlier = client.post("/deployments/filter").raise_for_status().json()
            with self.running("deploy", "--all", "--prefect-file", declaration) as deploying:
                if deploying.wait():
                    raise IntempoError(f"the deployments could not be registered; see {self.log}")
            for deployment in earlier:
                if (deployment["entrypoint"] or "").startswith("intempo."):
                    schedules = [{name: each[name] for name in _SCHEDULE_FIELDS} for each in deployment["schedules"]]
                    kept = {
                        "parameters": deployment["parameters"],
                        "paused": deployment["paused"],
                        "schedules": schedules,
                    }
                    client.patch(f"/deployments/{deployment['id']}", json=kept).raise_for_status()

    def _client(self) -> httpx.Client:
        """Return a client that tries again when the server's database is busy."""
        from prefect.client.base import PrefectHttpxSyncClient

        return PrefectHttpxSyncClient(base_url=self.api, trust_env=False, timeout=60, raise_on_all_errors=False)


def run_server(port: int) -> None:
    listen_on(port).close()
    declaration = files("intempo.flows") / "prefect.yaml"
    pools = sorted({each["work_pool"]["name"] for each in yaml.safe_load(declaration.read_text())["deployments"]})
    prefect = _Prefect(port)
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    print("Starting Prefect...", file=sys.stderr)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        server = stack.enter_context(prefect.running("server", "start", "--host", HOST, "--port", str(port)))
        prefect.wait_until_healthy(server)
        for pool in pools:
            prefect.create_pool(pool)
        workers = [stack.enter_context(prefect.running("worker", "start", "--pool", pool)) for pool in pools]
        prefect.deploy(str(declaration))
        print(
            f"Dashboard: {prefect.address}\n"
            "In another terminal (--watch needs the first line):\n"
            f"  export PREFECT_API_URL={prefect.api}\n"
            "  prefect deployment run build-musicbench/default\n"
            f"Relative paths start at {Path.cwd()}. The log is {prefect.log}. Ctrl-C stops everything.",
            flush=True,
        )
        while all(process.poll() is None for process in (server, *workers)):
            time.sleep(0.5)
        raise IntempoError(f"the Prefect server or a worker stopped; see {prefect.log}")

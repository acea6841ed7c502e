import json
import os
import re
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import psutil
import pytest

from intempo.model.layout import read_config
from intempo.tasks.storage.datasets import load_manifest, load_midi_manifest
from intempo.tasks.training.registry import Registry
from tests.helpers import INTEMPO, free_port, run
from tests.services import ray_cluster


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("serve"), free_port()
    api = f"http://127.0.0.1:{port}/api"
    environment = os.environ | {"PREFECT_HOME": str(folder / "prefect"), "PREFECT_API_URL": api, "DO_NOT_TRACK": "1"}
    environment["PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS"] = "2"
    command = [INTEMPO, "serve", "--port", str(port)]
    with (
        subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process,
        httpx.Client(base_url=api, timeout=60) as client,
    ):
        try:
            assert process.stdout.readline().strip() == f"Dashboard: http://127.0.0.1:{port}"
            children = psutil.Process(process.pid).children(recursive=True)
            yield SimpleNamespace(folder=folder, port=port, environment=environment, client=client)
        finally:
            process.terminate()
    assert not psutil.wait_procs(children, timeout=10)[1]


def run_deployment(server, name, *arguments, **parameters):
    options = [part for key, value in parameters.items() for part in ("-p", f"{key}={value}")]
    command = [sys.executable, "-m", "prefect", "deployment", "run", name, *arguments, *options]
    created = subprocess.run(command, env=server.environment, capture_output=True, text=True, check=True)
    return finished(server, re.search(r"UUID: (\S+)", created.stdout)[1])


def finished(server, run_id):
    for _ in range(1200):
        flow_run = server.client.get(f"/flow_runs/{run_id}").json()
        if flow_run["state_type"] in ("COMPLETED", "FAILED", "CRASHED"):
            break
        time.sleep(0.5)
    return flow_run


def listed(server, kind, flow_run):
    return server.client.post(f"/{kind}/filter", json={"flow_runs": {"id": {"any_": [flow_run["id"]]}}}).json()


def test_the_deployment_builds_the_starter_corpus_as_the_command_does(server, dataset):
    flow_run = run_deployment(server, "build-musicbench/default", starter_size=16)
    assert flow_run["state_type"] == "COMPLETED", flow_run["state"]["message"]
    assert load_manifest(server.folder / "intempo-out/dataset").shards == load_manifest(dataset).shards
    names = {task["name"].split()[0] for task in listed(server, "task_runs", flow_run)}
    assert names >= {"split", "audio", "captions", "rephrase", "write"}
    reports = [each for each in listed(server, "artifacts", flow_run) if each["key"] == "dataset-report"]
    assert "from 16 sources" in reports[0]["data"]


def test_the_same_deployment_runs_on_ray(server, corpus, dataset):
    with ray_cluster() as cluster:
        variable = f"env={json.dumps(cluster.variables)}"
        paths = {"captions": corpus / "captions.csv", "audio": corpus / "audio", "out": "on-ray"}
        flow_run = run_deployment(server, "build-musicbench/default", "--job-variable", variable, **paths)
        on_node = psutil.Process(cluster.second_node.pid).children(recursive=True)
        assert any("ray::" in process.name() for process in on_node)
    assert flow_run["state_type"] == "COMPLETED", flow_run["state"]["message"]
    assert load_manifest(server.folder / "on-ray").shards == load_manifest(dataset).shards
    assert any(task["name"].startswith("audio batch") for task in listed(server, "task_runs", flow_run))


def test_the_midi_deployment_builds(server, corpus):
    flow_run = run_deployment(server, "build-midi/default", midi=corpus / "midi")
    assert flow_run["state_type"] == "COMPLETED", flow_run["state"]["message"]
    assert load_midi_manifest(server.folder / "intempo-out/midi/dataset").sources == 16


def test_a_bad_table_fails_the_run_with_its_cause(server):
    flow_run = run_deployment(server, "build-musicbench/default", captions="absent.csv", audio=".", out="x")
    assert flow_run["state_type"] == "FAILED"
    assert "cannot read absent.csv" in flow_run["state"]["message"]


def test_the_server_is_private(server):
    assert server.client.get("/admin/settings").json()["server"]["analytics_enabled"] is False
    listening = [each.laddr.ip for each in psutil.net_connections() if each.laddr and each.laddr.port == server.port]
    assert set(listening) == {"127.0.0.1"}


def test_a_taken_port_is_named(server):
    result = run("serve", "--port", server.port)
    assert result.returncode == 2
    assert f"port {server.port} is in use" in result.stderr


def test_the_gpu_pool_trains_a_model(server, dataset, small_settings, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(small_settings))
    flow_run = run_deployment(server, "train-model/default", dataset=dataset, config=tmp_path / "config.json", steps=4)
    assert flow_run["state_type"] == "COMPLETED", flow_run["state"]["message"]
    assert flow_run["work_pool_name"] == "intempo-gpu"
    assert read_config(server.folder / "intempo-out/model").provenance["settings"]["steps"] == 4


def test_scheduled_retraining(server, corpus, small_settings):
    def prepare(sources, **fine_tune):
        lines = (corpus / "captions.csv").read_text().splitlines()
        (server.folder / "captions.csv").write_text("\n".join(lines[: 1 + sources]))
        config = {"audio": str(corpus / "audio"), "captions": "captions.csv", "out": "models"}
        config |= {"build": {"augment": False, "validation_size": 3, "test_size": 2}}
        config |= {"train": small_settings | {"steps": 20}, "fine_tune": {"warmup_steps": 0} | fine_tune}
        (server.folder / "retrain.yaml").write_text(json.dumps(config))

    registry = Registry(server.folder / "models")
    deployment = server.client.get("/deployments/name/retrain-model/default").json()
    (schedule,) = deployment["schedules"]
    assert not schedule["active"]

    prepare(10)
    first = run_deployment(server, "retrain-model/default")
    assert first["state_type"] == "COMPLETED", first["state"]["message"]
    children = server.client.post(
        "/flow_runs/filter", json={"flow_runs": {"parent_flow_run_id": {"any_": [first["id"]]}}}
    )
    flows = {server.client.get(f"/flows/{child['flow_id']}").json()["name"] for child in children.json()}
    assert flows == {"build-musicbench", "train-model", "evaluate-model"}
    held_out = load_manifest(registry.dataset).membership

    prepare(14, steps=80, learning_rate=2e-3)
    address = f"/deployments/{deployment['id']}/schedules/{schedule['id']}"
    soon = {"interval": 86_400, "anchor_date": (datetime.now(UTC) + timedelta(seconds=6)).isoformat()}
    server.client.patch(address, json={"active": True, "schedule": soon}).raise_for_status()
    scheduled = {"flow_runs": {"tags": {"all_": ["auto-scheduled"]}}, "sort": "EXPECTED_START_TIME_ASC"}
    for _ in range(240):
        if runs := server.client.post("/flow_runs/filter", json=scheduled).json():
            break
        time.sleep(0.5)
    assert runs[0]["expected_start_time"] < (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    assert finished(server, runs[0]["id"])["state_type"] == "COMPLETED"

    prepare(16, steps=4, learning_rate=0.5)
    for _ in ("worse", "nothing new"):
        assert run_deployment(server, "retrain-model/default")["state_type"] == "COMPLETED"

    records = registry.records()
    assert [record["promoted"] for record in records] == [True, True, False]
    assert registry.current == records[1]["name"]
    assert records[1]["scores"]["validation_loss"] < records[0]["scores"]["validation_loss"]
    membership = load_manifest(registry.dataset).membership
    assert [membership[split] == held_out[split] for split in ("train", "validation", "test")] == [False, True, True]
    assert read_config(registry.link).provenance["dataset_version"] == records[1]["dataset_version"]

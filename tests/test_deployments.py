"""The deployments, on the server and workers that `intempo serve` starts. Runs are slow, so tests share them."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from types import SimpleNamespace

import psutil
import pytest
from prefect.client.base import PrefectHttpxSyncClient

from intempo.app import api
from intempo.model.layout import read_config
from intempo.tasks.storage.datasets import load_manifest, load_midi_manifest
from intempo.tasks.training.registry import Registry
from tests.helpers import INTEMPO, free_port, run
from tests.services import ray_cluster, wait_for

BUILD_STAGES = ("list sources", "decode", "owner's labels", "filter", "split", "features", "augment", "plan shards")
BUILD_STAGES += ("control sentences", "rephrase", "write shard", "publish")
SMALL_BUILD = {"test_size": 1, "validation_size": 1}
RELEASED_PARAMETERS = {
    "build-musicbench": "captions audio out recipe config test_size seed workers dry_run starter_size",
    "train-model": "dataset out preset config steps init_from",
    "train-predictors": "dataset out preset config steps",
    "evaluate-model": "model dataset generated prompts reference out control_only settings",
    "caption-music": "audio out config",
    "retrain-model": "config",
    "build-midi": "midi texts out recipe config",
    "train-midi": "dataset out preset config steps init_from",
    "generate-midi": "prompt model out midi infill accompany duration seed",
    "evaluate-midi": "model dataset out prompts",
}
OWN_FLOW = """
from prefect import flow, runtime
from intempo.flows.deployed import build_and_train, verify_dataset

@flow
def mine():
    paths = build_and_train(config="pipeline.json", out="own", build={"augment": False})
    print(verify_dataset(paths["dataset"], variants=0)["rows"], runtime.flow_run.id)

mine()
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("serve"), free_port()
    api = f"http://127.0.0.1:{port}/api"
    environment = os.environ | {"PREFECT_HOME": str(folder / "prefect"), "PREFECT_API_URL": api, "DO_NOT_TRACK": "1"}
    environment["PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS"] = "2"
    command = [INTEMPO, "serve", "--port", str(port)]
    with (
        subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process,
        PrefectHttpxSyncClient(base_url=api, timeout=60) as client,
    ):
        try:
            assert process.stdout.readline().strip() == f"Dashboard: http://127.0.0.1:{port}"
            children = psutil.Process(process.pid).children(recursive=True)
            yield SimpleNamespace(folder=folder, port=port, environment=environment, client=client, pid=process.pid)
        finally:
            process.terminate()
    assert not psutil.wait_procs(children, timeout=10)[1]


def deployment(server, name):
    return server.client.get(f"/deployments/name/{name}/default").json()


def start(server, name, job_variables=None, **parameters):
    content = json.loads(json.dumps({"parameters": parameters, "job_variables": job_variables or {}}, default=str))
    address = f"/deployments/{deployment(server, name)['id']}/create_flow_run"
    return server.client.post(address, json=content).json()["id"]


def finished(server, run_id, state="COMPLETED"):
    for _ in range(1200):
        flow_run = server.client.get(f"/flow_runs/{run_id}").json()
        if flow_run["state_type"] in ("COMPLETED", "FAILED", "CRASHED"):
            break
        time.sleep(0.5)
    assert flow_run["state_type"] == state, flow_run["state"]["message"]
    return flow_run


def listed(server, kind, flow_run):
    return server.client.post(f"/{kind}/filter", json={"flow_runs": {"id": {"any_": [flow_run["id"]]}}}).json()


def artifacts(server, flow_run):
    return {each["key"]: each["data"] for each in listed(server, "artifacts", flow_run)}


def children(server, flow_run):
    """Return the runs that are linked to this one, by their flows' names."""
    runs = server.client.post(
        "/flow_runs/filter", json={"flow_runs": {"parent_flow_run_id": {"any_": [flow_run["id"]]}}}
    )
    return {server.client.get(f"/flows/{each['flow_id']}").json()["name"]: each for each in runs.json()}


def pools(server, flow_run):
    return {name: child["work_pool_name"] for name, child in children(server, flow_run).items()}


def assert_chain(server, flow_run, *stages):
    """Check that the dashboard's graph has these stages, and edges from each to the next and nowhere else."""

    def stage(node):
        return next((name for name in stages if f"{node['label']} ".startswith(f"{name} ")), node["label"])

    for _ in range(60):  # the server records tasks a moment after they have run
        nodes = dict(server.client.get(f"/flow_runs/{flow_run['id']}/graph-v2").json()["nodes"])
        edges = {(stage(nodes[parent["id"]]), stage(node)) for node in nodes.values() for parent in node["parents"]}
        if edges == set(pairwise(stages)):
            break
        time.sleep(0.5)
    assert edges == set(pairwise(stages))
    assert all(node["parents"] or node["encapsulating"] or stage(node) == stages[0] for node in nodes.values())


def kill_a_worker(server):
    for process in psutil.Process(server.pid).children(recursive=True):
        with suppress(psutil.Error):
            if any("popen_loky" in part for part in process.cmdline()):
                process.kill()
                return True
    return False


def first_captions(corpus, count):
    return "".join((corpus / "captions.csv").read_text().splitlines(keepends=True)[: 1 + count])


@pytest.fixture(scope="module")
def inputs(corpus, tmp_path_factory):
    """Name four clips, and one file that is absent."""
    table = tmp_path_factory.mktemp("table") / "captions.csv"
    table.write_text(first_captions(corpus, 4) + "absent.flac,A lost tune.\n")
    return {"captions": str(table), "audio": str(corpus / "audio")}


@pytest.fixture(scope="module")
def commands_shards(inputs, tmp_path_factory):
    api.build(out=(out := tmp_path_factory.mktemp("by-command")), **inputs, **SMALL_BUILD)
    return load_manifest(out).shards


@pytest.fixture(scope="module")
def pipeline(server, inputs, small_settings):
    """Run build-and-train as the docs do, and kill its first worker process."""
    config = inputs | {"out": "made", "workers": 1, "build": SMALL_BUILD, "train": small_settings | {"steps": 4}}
    config["evaluate"] = {"control_only": True, "settings": {"max_clips": 1, "seed": 7}}
    (server.folder / "pipeline.json").write_text(json.dumps(config))
    saved = {"parameters": {"generated": "meant-for-other-runs"}}
    server.client.patch(f"/deployments/{deployment(server, 'evaluate-model')['id']}", json=saved)
    command = [sys.executable, "-m", "prefect", "deployment", "run", "build-and-train/default"]
    created = subprocess.check_output([*command, "-p", "config=pipeline.json"], env=server.environment, text=True)
    wait_for(lambda: kill_a_worker(server))
    flow_run = finished(server, re.search(r"UUID: (\S+)", created)[1])
    return children(server, flow_run) | {"build-and-train": flow_run}


def test_a_build_is_a_graph_of_the_papers_stages(server, pipeline):
    assert_chain(server, pipeline["build-musicbench"], *BUILD_STAGES)


def test_a_killed_workers_task_is_retried_and_changes_no_row(server, pipeline, commands_shards):
    (retried,) = [task for task in listed(server, "task_runs", pipeline["build-musicbench"]) if task["run_count"] > 1]
    assert retried["state_type"] == "COMPLETED"
    assert load_manifest(server.folder / "made/dataset").shards == commands_shards


def test_build_and_train_hands_over_from_the_cpu_pool_to_the_gpu_pool(server, pipeline):
    parent = pipeline["build-and-train"]
    assert parent["work_pool_name"] == "intempo-cpu"
    assert pools(server, parent) == {
        "build-musicbench": None,
        "train-model": "intempo-gpu",
        "evaluate-model": "intempo-gpu",
    }
    assert_chain(server, parent, "build-musicbench", "hand over to train-model", "hand over to evaluate-model")
    assert read_config(server.folder / "made/model").provenance["settings"]["steps"] == 4
    assert json.loads((server.folder / "made/evaluation/results.json").read_text())["settings"]["seed"] == 7


def test_training_and_evaluation_are_graphs(server, pipeline):
    assert_chain(server, pipeline["train-model"], "hold out", "train")
    nodes = dict(server.client.get(f"/flow_runs/{pipeline['evaluate-model']['id']}/graph-v2").json()["nodes"])
    (last,) = [node for node in nodes.values() if not node["children"]]
    path = [last]
    while path[0]["parents"]:
        path.insert(0, nodes[path[0]["parents"][0]["id"]])
    assert re.match(r"leave out .*; generate .*; listen .*; report ", "; ".join(node["label"] for node in path))


def test_a_run_is_named_after_what_it_works_on(pipeline):
    names = sorted(flow_run["name"] for flow_run in pipeline.values())
    assert names == ["made", "made/dataset", "made/evaluation", "made/model"]


def test_artifacts_and_logs_say_what_happened(server, pipeline):
    built = artifacts(server, pipeline["build-musicbench"])
    assert "from 4 sources" in built["dataset-report"]
    assert "absent.flac" in built["rejected-files"]
    assert "validation loss" in artifacts(server, pipeline["train-model"])["denoiser-training"]
    logs = server.client.post(
        "/logs/filter", json={"logs": {"flow_run_id": {"any_": [pipeline["build-musicbench"]["id"]]}}}
    )
    assert any("4 sources, 1 rejected" in each["message"] for each in logs.json())


def test_a_users_own_flow_runs_ours_in_its_process(server, pipeline):
    printed = subprocess.check_output(
        [sys.executable, "-c", OWN_FLOW], cwd=server.folder, env=server.environment, text=True
    )
    rows, run_id = printed.split()
    assert int(rows) == sum(load_manifest(server.folder / "own/dataset").rows.values())
    ours = children(server, {"id": run_id})["build-and-train"]
    assert pools(server, ours) == dict.fromkeys(["build-musicbench", "train-model", "evaluate-model"])
    assert_chain(server, ours, "build-musicbench", "train-model", "evaluate-model")


def test_the_same_deployment_runs_on_ray(server, inputs, commands_shards):
    with ray_cluster() as cluster:
        run_id = start(server, "build-musicbench", {"env": cluster.variables}, out="on-ray", **inputs, **SMALL_BUILD)
        flow_run = finished(server, run_id)
        on_node = psutil.Process(cluster.second_node.pid).children(recursive=True)
        assert any("ray::" in process.name() for process in on_node)
        assert_chain(server, flow_run, *BUILD_STAGES)
    assert load_manifest(server.folder / "on-ray").shards == commands_shards


def test_with_no_inputs_the_starter_corpus_is_built(server):
    flow_run = finished(server, start(server, "build-midi", starter_size=3, workers=1))
    assert load_midi_manifest(server.folder / "intempo-out/midi/dataset").sources == 3
    stages = ("compose", "write tables", "list sources", "features", "read texts", "split", "tokenise", "publish")
    assert_chain(server, flow_run, *stages)


def test_a_bad_table_fails_the_run_with_its_cause(server):
    flow_run = finished(
        server, start(server, "build-musicbench", captions="absent.csv", audio=".", out="{x}"), "FAILED"
    )
    assert "cannot read absent.csv" in flow_run["state"]["message"]
    assert flow_run["name"] == "{x}"


def test_the_forms_have_every_released_parameter_and_every_setting(server):
    wanted = RELEASED_PARAMETERS.items(), {"train-model": "seed lora_rank", "retrain-model": "workers"}.items()
    for name, parameters in (*wanted[0], *wanted[1]):
        assert set(deployment(server, name)["parameter_openapi_schema"]["properties"]) >= set(parameters.split())


def test_the_server_is_private(server):
    assert server.client.get("/admin/settings").json()["server"]["analytics_enabled"] is False
    listening = [each.laddr.ip for each in psutil.net_connections() if each.laddr and each.laddr.port == server.port]
    assert set(listening) == {"127.0.0.1"}


def test_a_taken_port_is_named(server):
    result = run("serve", "--port", server.port)
    assert result.returncode == 2
    assert f"port {server.port} is in use" in result.stderr


def test_scheduled_retraining(server, corpus, small_settings, monkeypatch):
    def prepare(sources, **fine_tune):
        (server.folder / "captions.csv").write_text(first_captions(corpus, sources))
        config = {"audio": str(corpus / "audio"), "captions": "captions.csv", "out": "models", "evaluation_clips": 2}
        config |= {"build": SMALL_BUILD | {"augment": False, "validation_size": 2}, "workers": 1}
        config |= {"train": small_settings | {"steps": 4}, "fine_tune": {"warmup_steps": 0} | fine_tune}
        (server.folder / "retrain.yaml").write_text(json.dumps(config))

    monkeypatch.chdir(server.folder)
    registry, retraining = Registry(server.folder / "models"), deployment(server, "retrain-model")
    (schedule,) = retraining["schedules"]
    assert not schedule["active"]

    prepare(6)
    assert api.retrain(config="retrain.yaml").outcome == "promoted"
    held_out = load_manifest(registry.dataset).membership

    prepare(8, steps=30, learning_rate=2e-3, ema_decay=0)
    soon = {"interval": 86_400, "anchor_date": (datetime.now(UTC) + timedelta(seconds=6)).isoformat()}
    address = f"/deployments/{retraining['id']}/schedules/{schedule['id']}"
    server.client.patch(address, json={"active": True, "schedule": soon})
    scheduled = {"flow_runs": {"tags": {"all_": ["auto-scheduled"]}}, "sort": "EXPECTED_START_TIME_ASC"}
    runs = wait_for(lambda: server.client.post("/flow_runs/filter", json=scheduled).json())
    assert runs[0]["expected_start_time"] < (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    nightly = finished(server, runs[0]["id"])
    assert nightly["work_pool_name"] == "intempo-cpu"
    assert pools(server, nightly) == {
        "build-musicbench": None,
        "train-model": "intempo-gpu",
        "evaluate-model": "intempo-gpu",
    }
    assert_chain(
        server,
        nightly,
        "build-musicbench",
        "hand over to train-model",
        "hand over to evaluate-model",
        "gate",
        "promote",
    )

    prepare(8, steps=4, learning_rate=1e30)
    (server.folder / "retrain.yaml").rename(server.folder / "other.yaml")
    diverged = finished(server, start(server, "retrain-model", config="other.yaml"))
    assert_chain(server, diverged, "build-musicbench", "hand over to train-model", "refuse")

    prepare(8, steps=2, learning_rate=0.05, ema_decay=0)
    assert [api.retrain(config="retrain.yaml").outcome for _ in range(2)] == ["refused", "unchanged"]

    first, second, third, fourth = registry.records()
    assert registry.current == second["name"]
    assert f"{second['scores']['validation_loss']:.4f}" in artifacts(server, nightly)["retraining-gate"]
    assert second["scores"]["validation_loss"] < first["scores"]["validation_loss"]
    assert re.fullmatch(r"the .*loss became .*; lower learning_rate", third["reason"])
    assert fourth["reason"].startswith("its validation loss is")
    membership = load_manifest(registry.dataset).membership
    assert [membership[split] == held_out[split] for split in ("train", "test")] == [False, True]
    assert read_config(registry.link).provenance["dataset_version"] == second["dataset_version"]

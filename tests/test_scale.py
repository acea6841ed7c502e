import json
import os
import shutil

import psutil
import pyarrow.parquet as pq
import pytest

from intempo.app import api, midi_api
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.sources import Sound, Source
from intempo.tasks.musicbench.clips import Clip, plan_clips, plan_shards
from intempo.tasks.musicbench.split import Member
from intempo.tasks.storage.cache import cache_folder
from intempo.tasks.storage.datasets import load_manifest, load_midi_manifest
from intempo.tasks.storage.files import sha256_of
from intempo.tasks.storage.locations import location
from intempo.tasks.storage.locks import exclusive
from tests.helpers import INTEMPO, free_port, rows_of, run, write_table
from tests.services import kill_tree, ray_cluster, s3_server, started, wait_for


@pytest.fixture(scope="module")
def s3(tmp_path_factory, corpus):
    with s3_server(tmp_path_factory.mktemp("s3")) as variables, pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        location("s3://music").fs.put(str(corpus), "music/corpus", recursive=True)
        yield "s3://music"


@pytest.fixture(scope="module")
def s3_dataset(s3):
    result = run(
        "build", "--captions", f"{s3}/corpus/captions.csv", "--audio", f"{s3}/corpus/audio", "--out", f"{s3}/set [v1]"
    )
    assert result.returncode == 0, result.stderr
    return f"{s3}/set [v1]"


def test_a_build_on_s3_gives_the_same_shards_and_another_machine_adds_nothing(s3, s3_dataset, dataset, monkeypatch):
    assert load_manifest(location(s3_dataset)).shards == load_manifest(dataset).shards
    assert api.verify(s3_dataset, variants=0).ok
    monkeypatch.setenv("AWS_ENDPOINT_URL", os.environ["AWS_ENDPOINT_URL"] + "/")  # so nothing is remembered of it
    assert api.build(f"{s3}/corpus/captions.csv", f"{s3}/corpus/audio", s3_dataset).processed_clips == 0


def test_a_model_trains_into_s3_and_generates_from_there(s3, s3_dataset, small_settings, tmp_path):
    api.train(s3_dataset, f"{s3}/model", **small_settings | {"steps": 2})
    shutil.rmtree(cache_folder() / "remote")
    api.generate("Rock", f"{s3}/model", f"{s3}/rock.wav", duration=3)
    assert "error" not in api.analyze(f"{s3}/rock.wav")[0]
    results = api.evaluate(f"{s3}/model", s3_dataset, out=f"{s3}/scores", control_only=True).results
    assert json.loads(location(f"{s3}/scores/results.json").read_bytes())["clips"] == results["clips"] == 2


def test_midi_builds_on_s3(s3, corpus, tmp_path):
    midi_api.build(f"{s3}/corpus/midi", f"{s3}/midi-dataset")
    midi_api.build(corpus / "midi", tmp_path)
    assert load_midi_manifest(location(f"{s3}/midi-dataset")).shards == load_midi_manifest(tmp_path).shards


def test_a_remote_folder_that_another_machine_holds_is_refused(s3):
    folder = location(f"{s3}/held")
    (folder / "lease").write_text(json.dumps({"holder": "other", "until": 4e9}))
    with pytest.raises(InputError, match="busy, from another machine"), exclusive(folder, "busy"):
        pass


def test_a_wrong_s3_key_gets_one_line(s3):
    result = run("verify", f"{s3}/dataset", env=os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong-secret"})
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "wrong-secret" not in result.stderr


def test_a_build_on_ray_survives_losing_a_node_and_gives_the_same_shards(corpus, dataset, tmp_path):
    arguments = ["build", "--captions", corpus / "captions.csv", "--audio", corpus / "audio", "--out", "out"]
    with ray_cluster() as cluster:
        environment = os.environ | cluster.variables
        with started(INTEMPO, *arguments, env=environment, cwd=tmp_path) as build:
            wait_for(lambda: list(tmp_path.glob("out/.intempo/store/clips-*")))
            on_node = psutil.Process(cluster.second_node.pid).children(recursive=True)
            assert any("loky" in " ".join(process.cmdline()) for process in on_node)
            kill_tree(cluster.second_node.pid)
            assert build.wait(300) == 0
    assert load_manifest(tmp_path / "out").shards == load_manifest(dataset).shards


def test_a_cluster_that_is_not_there_is_named(dataset):
    result = run("verify", dataset, env=os.environ | {"INTEMPO_RAY": f"127.0.0.1:{free_port()}"})
    assert result.returncode == 2
    assert "no Ray cluster answers" in result.stderr


def test_one_percent_more_sources_rewrite_about_one_percent_of_the_shards():
    def shards(count, earlier):
        sound = Sound(8000, 80_000, 10, 1, (), "", {}, None)
        sources = (Source(str(n), n, str(n), "Music", sound=sound, signature=str(n)) for n in range(count))
        clips = [
            plan_clips(Member(source, "train", True), [Clip(0, 0, 80_000, "")], BuildSettings())[0]
            for source in sources
        ]
        return plan_shards(clips, [[clip.key for clip in shard.clips] for shard in earlier], BuildSettings())

    before = shards(3000, [])
    kept = {shard.inputs for shard in before}
    after = shards(3030, before)
    assert sum(len(shard.clips) for shard in after) == 3030
    assert 30 <= sum(len(shard.clips) for shard in after if shard.inputs not in kept) <= 60


def test_verify_passes_a_whole_dataset_and_hears_its_variants(dataset):
    result = run("verify", dataset, "--variants", 12, "--json")
    verdict = json.loads(result.stdout)
    assert (result.returncode, verdict["rows"]) == (0, len(rows_of(dataset)))
    assert verdict["labels_followed"]["chords"]["clips"] == 12
    assert verdict["labels_followed"]["chords"]["value"] > 70


def test_verify_names_what_is_damaged_missing_or_extra(dataset, tmp_path):
    data = shutil.copytree(dataset, tmp_path / "copy") / "data"
    test_a, test_b = sorted(data.glob("test_*"))
    test_a.write_bytes(test_a.read_bytes()[:-9])
    test_b.rename(data / "train-mine.parquet")
    result = run("verify", data.parent)
    assert result.returncode == 1
    for fault in (f"{test_a.name}: it is damaged", f"{test_b.name}: it is missing", "train-mine.parquet: it is not in"):
        assert fault in result.stdout


def test_verify_checks_rows_and_not_only_checksums(dataset, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    manifest = load_manifest(copy)
    shard = next(each for each in manifest.shards if "validation" in each.path)
    table = pq.read_table(copy / shard.path)
    pq.write_table(
        table.from_pylist([row | {"meter": 7} for row in table.to_pylist()], table.schema), copy / shard.path
    )
    shard.sha256 = sha256_of(copy / shard.path)
    manifest.membership["train"] += manifest.membership["test"][:1]
    (copy / "manifest.json").write_text(manifest.model_dump_json())
    faults = " ".join(api.verify(copy).faults)
    assert "control sentences do not say what the labels do" in faults
    assert "is in training and held out" in faults


def test_midi_is_a_source_with_its_true_beats(corpus, tmp_path):
    truth = json.loads((corpus / "labels.jsonl").read_text().splitlines()[0])
    table = write_table(tmp_path / "t.csv", [("starter-00000.mid", "A tune")])
    api.build(table, corpus / "midi", tmp_path / "out", augment=False)
    row = rows_of(tmp_path / "out")[0]
    assert (row["bpm"], row["meter"], row["confidence"]["bpm"]) == (truth["bpm"], truth["meter"], 1)
    assert [beat["time"] for beat in row["beats"][:3]] == pytest.approx(
        [n * 60 / truth["bpm"] for n in range(3)], abs=1e-3
    )

"""What training and generating do with several processes and with GPUs, as far as a CPU can show it."""

import ipaddress
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from safetensors.torch import load_file

from intempo.app import api, midi_api
from intempo.data_contracts.errors import DivergedError, IntempoError
from intempo.data_contracts.settings.training import TrainSettings
from intempo.flows.midi import evaluation as midi_evaluation
from intempo.model.midi import composer
from intempo.model.midi.stored import load_midi_model
from intempo.model.midi.texts import HubEmbedder
from intempo.model.pipeline import MusicPipeline
from intempo.model.predictors.chords import ChordObjective
from intempo.model.predictors.stored import StoredPredictors
from intempo.model.training import loop, run
from intempo.model.training.cache import ShardEncoder
from intempo.model.training.diffusion import DiffusionObjective
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.datasets import open_dataset
from intempo.tasks.training import gpus, processes, stages
from tests import rank_jobs

TWO = TrainSettings(processes=2, device="cpu")
META = torch.device("meta")


def devices_of(*modules):
    return [{each.device.type for each in (*module.parameters(), *module.buffers())} for module in modules]


def test_every_ranks_progress_and_any_ranks_error_reach_the_caller(capfd):
    shown, handler = set(), signal.getsignal(signal.SIGTERM)

    @contextmanager
    def progress(stage, total, unit):
        yield lambda amount: shown.add((stage, amount))

    with pytest.raises(DivergedError, match="the second one diverged"):
        processes.in_processes(rank_jobs.count_then_diverge, TWO, Runner(progress=progress))
    assert shown == {("count, process 1 of 2", 1), ("count, process 2 of 2", 2)}
    assert signal.getsignal(signal.SIGTERM) is handler
    assert capfd.readouterr() == ("", "")


def test_a_rank_that_is_killed_ends_the_others():
    before = set(psutil.Process().children())
    with pytest.raises(IntempoError, match="a training process crashed"):
        processes.in_processes(rank_jobs.crash, TWO, Runner())
    assert set(psutil.Process().children()) <= before


def test_the_ranks_of_an_unguarded_script_listen_on_loopback_and_die_with_it(tmp_path):
    (tmp_path / "script.py").write_text(
        f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})\n"
        "from intempo.data_contracts.settings.training import TrainSettings\n"
        "from intempo.tasks.runtime.runner import Runner\n"
        "from intempo.tasks.training.processes import in_processes\n"
        "from tests.rank_jobs import idle\n"
        "in_processes(idle, TrainSettings(processes=2, device='cpu'), Runner())\n"
    )
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE) as script:
        try:
            started = [psutil.Process(pid) for pid in (script.pid, *(int(script.stdout.readline()) for _ in "12"))]
            addresses = {each.laddr.ip for process in started for each in process.net_connections()}
        finally:
            script.kill()
        script.communicate(timeout=30)  # the ranks hold its output open while they live
    assert {ipaddress.ip_address(address).is_loopback for address in addresses} == {True}


@pytest.fixture
def visible_gpus(monkeypatch, tmp_path):
    """The UUIDs of the GPUs that CUDA shows, by index."""
    visible = ["a", "b"]
    monkeypatch.setattr(gpus, "LOCK_FOLDER", tmp_path)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: SimpleNamespace(uuid=visible[index]))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(visible))
    return visible


def test_a_training_takes_a_free_gpu_by_its_identity(visible_gpus, monkeypatch):
    monkeypatch.setattr(processes, "pick_device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(processes, "_launch", lambda train, device, indices, _: [visible_gpus[i] for i in indices])
    assert processes.in_processes(None, TrainSettings(), Runner()) == ["a", "b"]
    with gpus.reserved_gpus(1, [0], pytest.fail):
        assert processes.in_processes(None, TrainSettings(processes=1), Runner()) == ["b"]
        visible_gpus[:] = ["c", "a", "b"]
        assert processes.in_processes(None, TrainSettings(processes=2), Runner()) == ["c", "b"]


def test_a_training_waits_for_its_gpus_with_a_note_and_holds_none_meanwhile(visible_gpus):
    notes, other = [], ExitStack()
    other.enter_context(gpus.reserved_gpus(1, [1], pytest.fail))

    def note(message):
        notes.append(message)
        with gpus.reserved_gpus(1, [0], pytest.fail):
            other.close()

    with gpus.reserved_gpus(2, [0, 1], note) as taken:
        assert (taken, len(notes)) == ([0, 1], 1)


def test_ranks_share_out_the_encoding(dataset, small_settings, tmp_path, monkeypatch):
    diffusion, shares = run.DiffusionRun(open_dataset(dataset), TrainSettings(**small_settings), tmp_path), []
    for rank in (0, 1):
        monkeypatch.setattr(run, "rank_and_count", lambda rank=rank: (rank, 2))
        shares.append(diffusion.unencoded())
    assert all(shares)
    assert sorted(shares[0] + shares[1]) == sorted(diffusion.encoded)


def test_encoding_in_batches_gives_the_same_latents(dataset, small_settings, tmp_path):
    diffusion = run.DiffusionRun(open_dataset(dataset), TrainSettings(**small_settings), tmp_path)
    shard, sizes = next(iter(diffusion.encoded)), []
    encoder = ShardEncoder(codec := diffusion.model.codec, diffusion.model.text_encoder, torch.device("cpu"))
    encoder.threads, encoder.batch_samples = 1, 0
    encoder.encode(open_dataset(dataset).open_shard(shard), tmp_path / "single")
    encoder.threads, encoder.batch_samples = 3, 50 * 16_000
    codec.encode = lambda waves, encode=codec.encode: sizes.append(len(waves)) or encode(waves)
    encoder.encode(open_dataset(dataset).open_shard(shard), tmp_path / "batched")
    assert max(sizes) == 5
    torch.testing.assert_close(load_file(tmp_path / "batched"), load_file(tmp_path / "single"), atol=1e-3, rtol=1e-3)


def test_the_encoders_are_on_the_device_only_to_encode_and_to_make_samples(
    model, dataset, small_settings, tmp_path, monkeypatch
):
    places, seen = {}, set()

    def spy(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: seen.add((name, *places.values())) or original(*a, **k))

    def starting_model(settings, load=run.starting_model):
        model = load(settings)
        for name in ("text_encoder", "codec"):
            getattr(model, name).to = lambda device, name=name: places.update({name: str(device)})
        return model

    monkeypatch.setattr(run, "starting_model", starting_model)
    monkeypatch.setattr(run.DiffusionRun, "unencoded", lambda self: list(self.encoded)[-1:])
    for module in (run, stages):
        monkeypatch.setattr(module, "pick_device", lambda _: torch.device("cpu:1"))
    for owner, name in ((ShardEncoder, "encode"), (MusicPipeline, "__call__"), (DiffusionObjective, "forward")):
        spy(owner, name)
    api.train(dataset, tmp_path, **small_settings | {"steps": 2, "checkpoint_every": 1, "validation_rows": 1})
    assert seen == {("encode", "cpu:1", "cpu:1"), ("__call__", "cpu:1", "cpu:1"), ("forward", "cpu", "cpu")}


def test_every_part_of_a_pipeline_goes_to_its_device(released_mustango):
    pipeline = MusicPipeline.from_pretrained(released_mustango, "cpu")
    beats = pipeline.predictors.beats  # loaded before the move, and the chord predictor after it
    model = pipeline.to(META).model
    parts = (model.text_encoder, model.codec, model.denoiser, beats, pipeline.predictors.chords)
    assert devices_of(*parts, StoredPredictors(released_mustango, META).beats) == [{"meta"}] * 6


def test_every_part_of_a_midi_model_goes_to_its_device(midi_model, t5, monkeypatch):
    model = load_midi_model(midi_model)
    model.embedder = HubEmbedder(t5)
    monkeypatch.setattr(composer, "load_midi_model", lambda _: model)
    monkeypatch.setattr(composer, "pick_device", torch.device)
    monkeypatch.setattr(composer.Composer, "__init__", lambda *_: None)  # it reads values, which meta tensors lack
    composer.Composer.from_pretrained(midi_model, "meta")
    assert devices_of(model.network, model.embedder.network) == [{"meta"}] * 2


def test_a_midi_evaluation_on_a_gpu_loads_one_model(midi_model, midi_dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(midi_evaluation, "pick_device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(Runner, "map", lambda *_: pytest.fail("workers would load the model again"))
    results = midi_api.evaluate(midi_model, midi_dataset, out=tmp_path, prompts=1, device="cpu")
    assert results["prompts"] == 1


def test_a_card_without_bfloat16_trains_t5_in_float32(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    dtypes = [
        loop.training_dtype(TrainSettings(), torch.device("cuda"), each)
        for each in (DiffusionObjective, ChordObjective)
    ]
    assert dtypes == [torch.float16, torch.float32]


def test_the_float16_step_with_its_scaler_learns(dataset, small_settings, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "training_dtype", lambda *_: torch.float16)
    monkeypatch.setattr(MusicPipeline, "__call__", lambda *_, **__: SimpleNamespace(audios=[[0.0]], sample_rate=8000))
    monkeypatch.setattr(stages, "encode", lambda *_: b"")
    summary = api.train(dataset, tmp_path, **small_settings | {"steps": 12, "validation_rows": 4, "batch_size": 2})
    assert summary.validation_loss < summary.first_validation_loss

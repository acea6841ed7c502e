import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from base64 import b64decode
from collections import Counter
from random import Random

import pytest
import torch
from safetensors.torch import load_file

from intempo.app import api
from intempo.data_contracts.errors import InputError, IntempoError
from intempo.data_contracts.plan import Plan
from intempo.data_contracts.settings.training import TrainSettings
from intempo.model.conditions import INPUTS, Condition
from intempo.model.denoisers.munet import MuNet, min_snr_weight
from intempo.model.pipeline import MusicPipeline
from intempo.model.predictors.chords import answer, question, read_answer
from intempo.model.predictors.stored import StoredPredictors, save_predictor
from intempo.model.stored import load_model
from intempo.model.training import dropout, loop
from intempo.model.training.cache import ShardEncoder
from intempo.model.training.rows import split_rows
from intempo.model.training.start import starting_model
from intempo.tasks.storage.datasets import load_manifest
from tests import miniatures
from tests.disks import files_under, full_disk
from tests.helpers import INTEMPO, free_port, json_lines, run, write_table


def weights_of(model):
    return load_file(model / "denoiser.safetensors")


def validation_losses(model, part="denoiser"):
    log = json_lines(model / "training" / part / "log.jsonl")
    return [entry["validation_loss"] for entry in log if "validation_loss" in entry]


def test_training_lowers_the_validation_loss_and_says_where_it_came_from(model, dataset):
    losses = validation_losses(model)
    assert losses[-1] < 0.85 * losses[0]
    provenance = load_model(model).config.provenance
    assert provenance["dataset_version"] == load_manifest(dataset).dataset_version
    assert provenance["validation_loss"] == min(losses)
    assert len(list(model.glob("training/denoiser/samples/*.flac"))) == 6
    report = (model / "training/denoiser/report.html").read_text()
    embedded = [b64decode(each) for each in re.findall(r'src="data:audio/flac;base64,([^"]+)', report)]
    assert embedded == [path.read_bytes() for path in sorted(model.glob("training/denoiser/samples/*.flac"))[-2:]]


def test_a_killed_run_resumes_to_the_same_weights(model, dataset, small_settings, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(small_settings))
    out = tmp_path / "model"
    command = [INTEMPO, "train", dataset, "--out", out, "--config", tmp_path / "config.json"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (out / "training/denoiser/checkpoint.safetensors").exists():
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    with pytest.raises(InputError, match="training has not finished"):
        MusicPipeline.from_pretrained(out)
    api.train(dataset, out, **small_settings)
    torch.testing.assert_close(weights_of(out), weights_of(model), atol=0, rtol=0)


def test_two_processes_learn_what_one_does_with_accumulation(dataset, small_settings, tmp_path, model):
    settings = small_settings | {"steps": 6}
    api.train(dataset, tmp_path / "two", **settings, processes=2, loader_workers=1)
    api.train(dataset, tmp_path / "one", **settings, accumulation=2)
    api.train(dataset, tmp_path / "half", **settings)
    two, one, half = (weights_of(tmp_path / name)["to_latents.weight"] for name in ("two", "one", "half"))
    assert (two - one).abs().mean() < 0.01 * (half - one).abs().mean()


def test_the_command_ends_with_no_report_of_leaks(dataset, small_settings, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(small_settings | {"steps": 1}))
    result = run("train", dataset, "--out", tmp_path / "out", "--config", tmp_path / "config.json")
    assert (result.returncode, "leaked" in result.stderr) == (0, False)


def test_processes_from_a_launcher_train_one_model(dataset, small_settings, model, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(small_settings | {"steps": 4}))
    command = [INTEMPO, "train", dataset, "--out", tmp_path / "out", "--config", tmp_path / "config.json", "--json"]
    shared = {
        "WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(free_port()),
        "GLOO_SOCKET_IFNAME": "lo",
    }
    members = [
        subprocess.Popen(command, env=os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank}, stdout=subprocess.PIPE)
        for rank in "01"
    ]
    first, second = (json.loads(member.communicate(timeout=300)[0]) for member in members)
    assert first == second
    assert load_model(tmp_path / "out").config.provenance["validation_loss"] == first["validation_loss"]


def test_audio_and_text_are_encoded_once(model, dataset, small_settings, tmp_path, monkeypatch):
    monkeypatch.setattr(ShardEncoder, "encode", lambda *_: pytest.fail("encoded again"))
    assert api.train(dataset, tmp_path, **small_settings | {"steps": 1, "seed": 5, "precision": "bf16"}).steps == 1


def test_lora_changes_each_matrix_by_its_rank_and_nothing_else(model, dataset, tmp_path):
    api.train(dataset, tmp_path, init_from=model, lora_rank=2, steps=3, warmup_steps=0, learning_rate=1e-2)
    before, after = weights_of(model), weights_of(tmp_path)
    assert after.keys() == before.keys()
    assert torch.equal(after["to_latents.bias"], before["to_latents.bias"])
    assert torch.linalg.matrix_rank(after["to_latents.weight"] - before["to_latents.weight"], atol=1e-5) == 2


def test_another_runs_folder_is_refused(model, dataset, small_settings, tmp_path):
    before = weights_of(model)
    with pytest.raises(InputError, match="a run with another learning_rate"):
        api.train(dataset, model, **small_settings, learning_rate=1.0)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="is not an intempo model"):
        api.train(dataset, tmp_path, **small_settings)
    torch.testing.assert_close(weights_of(model), before, atol=0, rtol=0)


def test_keeping_the_last_checkpoint_ignores_validation(dataset, small_settings, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "learning_rate", lambda _, step: 0.3 if step else 1e-3)  # the second step does harm
    settings = small_settings | {"steps": 2, "checkpoint_every": 1, "validation_rows": 4}
    best, last = (api.train(dataset, tmp_path / keep, **settings, keep=keep) for keep in ("best", "last"))
    assert [best.validation_loss, last.validation_loss] == validation_losses(tmp_path / "last")[1:]
    assert best.validation_loss < last.validation_loss
    final = load_file(tmp_path / "last/training/denoiser/checkpoint.safetensors")["average/to_latents.weight"]
    assert [torch.equal(weights_of(tmp_path / keep)["to_latents.weight"], final) for keep in ("best", "last")] == [0, 1]


def test_fewer_steps_than_a_run_has_done_change_nothing(model, dataset, small_settings, tmp_path):
    out = shutil.copytree(model, tmp_path / "model")
    for lost in ("nothing", "intempo_model.json"):
        (out / lost).unlink(missing_ok=True)
        before = load_file(out / "training/denoiser/best.safetensors"), validation_losses(out), weights_of(out)
        with pytest.raises(InputError, match="already at step 120"):
            api.train(dataset, out, **small_settings | {"steps": 5})
        after = load_file(out / "training/denoiser/best.safetensors"), validation_losses(out), weights_of(out)
        torch.testing.assert_close(after, before, atol=0, rtol=0)
        assert lost != "nothing" or load_model(out).config.provenance["settings"]["steps"] == 120


def test_deleting_a_damaged_checkpoint_lets_the_run_start_again(dataset, small_settings, tmp_path):
    settings = small_settings | {"steps": 2, "validation_rows": 2}
    first, checkpoint = api.train(dataset, tmp_path, **settings), tmp_path / "training/denoiser/checkpoint.safetensors"
    os.truncate(checkpoint, 1000)
    with pytest.raises(InputError, match="is damaged; delete it"):
        api.train(dataset, tmp_path, **settings)
    checkpoint.unlink()
    with pytest.raises(InputError, match="already at step 2"):
        api.train(dataset, tmp_path, **settings | {"steps": 1})
    assert api.train(dataset, tmp_path, **settings) == first


@pytest.mark.parametrize(("steps", "room"), [(121, 50_000), (120, 1_000_000), (120, 3_000_000)])
def test_a_full_disk_leaves_the_last_model(model, dataset, small_settings, tmp_path, steps, room):
    """The limits stop the checkpoint, the tokenizer and the text encoder, which three libraries write."""
    out = shutil.copytree(model, tmp_path / "model")
    with full_disk(room), pytest.raises(IntempoError, match=r"^cannot save .*: File too large; [\w ]+$"):
        api.train(dataset, out, **small_settings | {"steps": steps})
    assert files_under(out, "training") == files_under(model, "training")
    assert validation_losses(out) == validation_losses(model)


def test_a_full_disk_leaves_the_last_predictor(released_mustango, tmp_path):
    save_predictor(beats := StoredPredictors(released_mustango).beats, tmp_path)
    before = files_under(tmp_path)
    with full_disk(50_000), pytest.raises(IntempoError, match="cannot save"):
        save_predictor(beats, tmp_path)
    assert files_under(tmp_path) == before


def test_sources_that_are_held_out_for_validation_are_never_trained_on(dataset):
    names = [f"s{n}" for n in range(40)]
    manifest = load_manifest(dataset).model_copy(update={"membership": {"train": names}})
    columns = [[f"s{n % 40}" for n in range(100)], names]
    rows = split_rows(columns, {"s1", "s2"}, manifest)
    training, validation = ({columns[shard][row] for shard, row in each} for each in rows)
    assert (training, validation) == (set(names) - {"s1", "s2"}, {"s1", "s2"})


def test_the_three_dropouts():
    rng = Random(0)
    drawn = Counter(dropout.dropped_inputs(rng, only_text=False) for _ in range(40_000))
    assert drawn[INPUTS] / 40_000 == pytest.approx(0.05, abs=0.004)
    assert sum(n for names, n in drawn.items() if "beats" in names) / 40_000 == pytest.approx(0.0975, abs=0.005)
    assert sum(dropout.should_shorten(8, 4, rng) for _ in range(10_000)) / 10_000 == pytest.approx(0.2, abs=0.015)
    assert {len(dropout.shortened(list(range(10)), rng)) for _ in range(200)} == {5, 6, 7, 8}
    assert dropout.shortened(["Only one."], rng) == ["Only one."]


def test_the_loss_weight_is_the_one_for_a_velocity_target():
    assert min_snr_weight(torch.tensor([0.0, 1, 9]), 5).tolist() == [0, 0.5, 0.5]


def denoise(denoiser, plan, width):
    generator = torch.Generator().manual_seed(0)
    inputs = denoiser.collate([Condition(plan, torch.randn(3, width, generator=generator))], 32)
    return denoiser(torch.randn(1, 128, 32, generator=generator), torch.tensor([300]), inputs)


def test_released_weights_gain_frame_controls_that_start_by_changing_nothing(released_mustango):
    extended = starting_model(TrainSettings(init_from=str(released_mustango)))
    assert extended.denoiser.from_controls
    assert not extended.text_encoder.encoder.training
    plan = api.plan("Am F at 100 bpm")
    torch.testing.assert_close(
        denoise(extended.denoiser, plan, 32), denoise(load_model(released_mustango).denoiser, plan, 32)
    )


def test_munet_starts_from_tangos_weights_as_tango(released_mustango, t5, tmp_path):
    weights = torch.load(released_mustango / "ldm/pytorch_model_ldm.bin")
    tango = {name: value for name, value in weights.items() if name.startswith("unet.")}
    tango = {name: value for name, value in tango.items() if "attentions2" not in name and "attentions3" not in name}
    torch.save(tango, tmp_path / "pytorch_model_main.bin")
    shutil.copy(released_mustango / "vae/pytorch_model_vae.bin", tmp_path)
    shutil.copy(released_mustango / "configs/vae_config.json", tmp_path)
    sizes = {"block_out_channels": (16, 16, 32, 32), "attention_head_dim": (2, 2, 4, 4), "norm_num_groups": 8}
    munet, baseline = (
        starting_model(
            TrainSettings(preset=name, init_from=str(tmp_path), text_encoder=str(t5), denoiser=sizes)
        ).denoiser
        for name in ("mustango", "tango")
    )
    assert torch.equal(baseline.unet.conv_in.weight, tango["unet.conv_in.weight"])
    torch.testing.assert_close(denoise(munet, api.plan("Am F"), 32), denoise(baseline, Plan("", 10), 32))


def test_the_released_layout_fine_tunes_and_keeps_its_predictors(released_mustango, corpus, tmp_path, monkeypatch):
    table = write_table(tmp_path / "t.csv", [(f"starter-0000{n}", "A song. It is nice. It has drums.") for n in (0, 1)])
    api.build(table, corpus / "audio", tmp_path / "data", augment=False)
    monkeypatch.setattr(MuNet, "sampling", MuNet.sampling._replace(steps=1))
    settings = {"steps": 1, "batch_size": 1, "validation_rows": 1, "lora_rank": 2, "warmup_steps": 0}
    api.train(tmp_path / "data", tmp_path / "model", init_from=released_mustango, **settings)
    assert weights_of(tmp_path / "model")["from_controls.0.weight"].any()
    assert api.plan("Some gentle music with a flute", tmp_path / "model").features.bpm == 150


def test_the_predictors_train_and_are_used(model, dataset, t5, tmp_path):
    out = shutil.copytree(model, tmp_path / "model")
    backbones = {"beat_backbone": str(miniatures.write_deberta(tmp_path / "deberta")), "chord_backbone": str(t5)}
    api.train_predictors(dataset, out, steps=30, learning_rate=1e-2, warmup_steps=0, validation_rows=4, **backbones)
    for name in ("beats", "chords"):
        losses = validation_losses(out, f"predictors/{name}")
        assert losses[-1] < 0.9 * losses[0]
    predictors = MusicPipeline.from_pretrained(out).predictors
    assert (
        api.plan("A pop song", out).features.bpm
        == predictors.rhythm("A pop song").bpm
        != api.plan("A pop song").features.bpm
    )


def test_the_chord_predictors_text_is_that_of_the_released_weights():
    features = api.plan("Am Bb7/D at 120 bpm in 3/4", duration=2).features
    assert question("Hi", features) == "Caption: Hi \\n Timestamps: 0.0 , 0.5 , 1.0 , 1.5 \\n Max Beat: 3"
    assert answer(features) == "Am at 0.00 n Bb7/D at 1.00"
    spans = read_answer("Am at 1.11 n what at 2 n E at 0.5 n C#maj7 at 7.18 n G at 12")
    assert [(span.start, str(span.chord)) for span in spans] == [(1.11, "Am"), (7.18, "C#maj7")]


def test_the_model_package_runs_without_prefect_or_analysis_libraries(model):
    blocked = "import sys; sys.modules.update(dict.fromkeys(['prefect', 'essentia', 'pylibrb', 'av']))"
    code = f"{blocked}\nfrom intempo.model.pipeline import MusicPipeline as P\nimport intempo.model.training.run\n"
    code += "print(len(P.from_pretrained(sys.argv[1])('Rock', duration=1).audios[0]))"
    assert subprocess.run([sys.executable, "-c", code, model], capture_output=True, text=True).stdout == "16000\n"

"""What intempo relies on from its libraries' versions, and from its own CI."""

import json
import os
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import sentencepiece
import torch
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from transformers import AutoTokenizer, DebertaV2Config, GPT2Config, GPT2Model

from intempo.model.hub import load_pretrained
from tests.helpers import run

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_a_deberta_v3_folder_with_only_a_sentencepiece_model_loads(tmp_path):
    special = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "user_defined_symbols": "[MASK]"}
    special |= {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    text = "a slow waltz with brushed drums"
    with (tmp_path / "spm.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([text]), model_writer=file, vocab_size=40, hard_vocab_limit=False, **special
        )
    DebertaV2Config().save_pretrained(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False, "vocab_type": "spm"}))
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "spm.model")).encode(text)
    assert load_pretrained(AutoTokenizer, tmp_path)(text).input_ids == [1, *pieces, 2]
    # Ray brings protobuf to the tests, so the above would pass even if a plain install lacked it.
    assert "protobuf" in {Requirement(each).name for each in PROJECT["dependencies"]}


def test_fast_attention_scales_by_layer_as_the_anticipatory_checkpoints_need():
    torch.manual_seed(0)
    sizes = {"vocab_size": 8, "n_embd": 8, "n_layer": 3, "n_head": 1, "initializer_range": 0.5}
    gpt = GPT2Model(GPT2Config(**sizes, scale_attn_by_inverse_layer_idx=True)).eval()
    outputs = []
    for attention in ("eager", "sdpa"):
        gpt.set_attn_implementation(attention)
        outputs.append(gpt(torch.arange(8)[None]).last_hidden_state)
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=0)


def test_ray_asks_for_a_token_by_default_and_a_missing_one_is_named(tmp_path):
    variables = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    with socket.create_server(("127.0.0.1", 0)) as head:
        variables |= {"HOME": str(tmp_path), "INTEMPO_RAY": f"127.0.0.1:{head.getsockname()[1]}"}
        result = run("verify", tmp_path, env=variables)
    assert (result.returncode, "RAY_AUTH_TOKEN" in result.stderr.splitlines()[-1]) == (2, True)


def test_every_dependency_has_a_floor_and_a_tested_version_in_its_range():
    lines = (line.partition("==") for line in (ROOT / "constraints.txt").read_text().splitlines())
    tested = {canonicalize_name(name): version for name, _, version in lines}
    extras = PROJECT["optional-dependencies"]
    for each in map(Requirement, PROJECT["dependencies"] + extras["ray"] + extras["s3"]):
        assert any(bound.operator == ">=" for bound in each.specifier), each
        assert each.name == "pip" or each.specifier.contains(tested[canonicalize_name(each.name)]), each


@pytest.mark.parametrize(
    ("source", "status"),
    [("", 0), ("def test_two(): pytest.skip()", 1), ("pytest.importorskip('absent_module')", 1)],
)
def test_a_skip_fails_ci(tmp_path, source, status):
    (tmp_path / "test_passing.py").write_text("def test_one(): pass")
    (tmp_path / "test_other.py").write_text(f"import pytest\n{source}")
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "tests.no_skips", tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, "1 passed" in result.stdout) == (status, True)

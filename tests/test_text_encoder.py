"""Our T5 encoder against transformers', and what generating imports."""

import shutil
import subprocess
import sys

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer, T5EncoderModel

from intempo.data_contracts.errors import InputError
from intempo.model.text_encoder import TextEncoder
from tests.miniatures import TOKENIZER


@pytest.fixture(scope="module")
def saved(t5, tmp_path_factory):
    TextEncoder(t5, by_sentence=False).save(folder := tmp_path_factory.mktemp("saved"))
    return folder


@pytest.fixture(scope="module")
def tokenizers(t5, saved):
    return TextEncoder(saved, False, is_saved=True).tokenizer, AutoTokenizer.from_pretrained(t5)


@pytest.mark.parametrize("is_real", [True, False], ids=["flan-t5, gated", "miniature, relu"])
def test_embeddings_are_those_of_transformers(t5, saved, is_real):
    source = TOKENIZER if is_real else saved
    ours = TextEncoder(source, by_sentence=False, is_saved=not is_real)
    tokenizer, stock = AutoTokenizer.from_pretrained(source), T5EncoderModel.from_pretrained(source)
    texts = ["", "Rock", "Jazz", "A slow waltz in F♯ minor. " * (14 if is_real else 80)]
    for text, embedding in zip(texts, ours.embed_units(texts), strict=True):
        with torch.no_grad():
            expected = stock(**tokenizer(text, truncation=True, max_length=512, return_tensors="pt"))
        torch.testing.assert_close(embedding, expected.last_hidden_state[0], atol=1e-5, rtol=1e-4)
    assert len(embedding) > stock.config.relative_attention_max_distance


@settings(max_examples=50)
@given(st.text())
@example("  Café  B♭m7/A\n 120\u00a0BPM </s> <extra_id_3> 音楽 ")
def test_tokens_are_those_of_transformers(tokenizers, text):
    ours, stock = tokenizers
    assert ours.encode(text).ids == stock(text).input_ids


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize("content", [None, b"{", b"{}"])
def test_a_damaged_file_is_named(saved, tmp_path, name, content):
    folder = shutil.copytree(saved, tmp_path / "copy")
    (folder / name).write_bytes(content) if content else (folder / name).unlink()
    with pytest.raises(InputError, match=r"copy.* is missing or damaged"):
        TextEncoder(folder, False, is_saved=True)


def test_weights_of_another_size_are_refused(saved, tmp_path):
    path = shutil.copytree(saved, tmp_path / "copy") / "model.safetensors"
    save_file(load_file(saved / path.name) | {"encoder.final_layer_norm.weight": torch.ones(3)}, path)
    with pytest.raises(InputError, match=r"final_layer_norm\.weight has no place"):
        TextEncoder(path.parent, False, is_saved=True)


def test_generating_with_a_light_model_imports_no_slow_library(model, tmp_path):
    script = (
        "import sys; from intempo.app import api; api.generate('Rock', *sys.argv[1:], duration=1); print(*sys.modules)"
    )
    imported = subprocess.check_output([sys.executable, "-c", script, model, tmp_path / "a.wav"], text=True).split()
    assert "torch" in imported
    assert not {"transformers", "diffusers", "torch._dynamo", "sympy", "prefect"} & set(imported)

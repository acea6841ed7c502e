"""A MIDI model's folder: a GPT-2 in the public checkpoints' layout, and what text needs beside it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from transformers import GPT2LMHeadModel
from transformers.utils.logging import disable_progress_bar

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.midi.tokens import CONTROL_OFFSET, VOCABULARY
from intempo.data_contracts.settings.midi import MIDI_MODEL_NAME, MidiModelConfig
from intempo.data_contracts.versioned import parse_versioned
from intempo.model.hub import load_pretrained, model_folder
from intempo.model.layout import TRAINED_ON_NAME
from intempo.model.midi.network import MidiNetwork
from intempo.model.midi.texts import Embedder, HubEmbedder, load_embedder
from intempo.model.saving import staged
from intempo.model.weights import load_tensors, save_tensors

_FILES = [MIDI_MODEL_NAME, TRAINED_ON_NAME, "config.json", "*.safetensors", "pytorch_model.bin", "text_embedder/*"]
_EXTRAS = "text_conditioning.safetensors"


@dataclass
class MidiModel:
    config: MidiModelConfig
    network: MidiNetwork
    embedder: Embedder | None

    def to(self, device: torch.device) -> Self:
        self.network.to(device)
        if isinstance(self.embedder, HubEmbedder):
            self.embedder.network.to(device)
        return self

    def embed(self, texts: list[str]) -> Tensor:
        """Return a vector for each text, which is all zeros for an empty one."""
        if not self.embedder:
            return torch.zeros(len(texts), 1)
        return self.embedder(texts) * torch.tensor([bool(text.strip()) for text in texts])[:, None]


def load_midi_model(name: str | Path) -> MidiModel:
    folder = model_folder(name, _FILES)
    is_ours = (path := folder / MIDI_MODEL_NAME).is_file()
    if not (folder / "config.json").is_file() or (not is_ours and (folder / "training").is_dir()):
        raise InputError(f"{name} is not a MIDI model, or its training has not finished")
    config = parse_versioned(MidiModelConfig, path, path.read_bytes) if is_ours else MidiModelConfig()
    gpt = load_pretrained(GPT2LMHeadModel, folder, dtype=torch.float32)
    if gpt.config.vocab_size < VOCABULARY:
        raise InputError(f"{name} is not an anticipatory model: it has {gpt.config.vocab_size:,} tokens")
    if not is_ours:
        return MidiModel(config, MidiNetwork(gpt, torch.ones(CONTROL_OFFSET, dtype=torch.bool)).eval(), None)
    extras, prefix = load_tensors(folder / _EXTRAS), None
    if "prefix.weight" in extras:
        prefix = nn.Linear(*extras["prefix.weight"].shape[::-1])
        prefix.load_state_dict({"weight": extras["prefix.weight"], "bias": extras["prefix.bias"]})
    embedder = None if config.conditioning == "none" else load_embedder(folder / "text_embedder")
    return MidiModel(config, MidiNetwork(gpt, extras["seen"], extras.get("centres"), prefix).eval(), embedder)


def save_midi_model(model: MidiModel, folder: Path) -> None:
    network = model.network
    network.merge_shared_parts()
    disable_progress_bar()
    with staged(folder, last=MIDI_MODEL_NAME) as staging:
        network.gpt.save_pretrained(staging)
        save_tensors({k: v for k, v in network.state_dict().items() if not k.startswith("gpt.")}, staging / _EXTRAS)
        if model.embedder:
            model.embedder.save(staging / "text_embedder")
        (staging / MIDI_MODEL_NAME).write_text(model.config.model_dump_json(indent=1) + "\n")

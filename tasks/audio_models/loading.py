"""Load an audio model by name: `musicnn`, `panns`, `vggish`, or one that transformers can load."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from transformers import AutoFeatureExtractor, AutoModel, AutoModelForAudioClassification, AutoTokenizer

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.samples import Samples
from intempo.model.devices import pick_device
from intempo.model.hub import load_pretrained, read_weights
from intempo.model.weights import load_into
from intempo.tasks.audio_models import musicnn, paper_networks
from intempo.tasks.audio_models.judge import JUDGE, impression
from intempo.tasks.storage.cache import cache_folder
from intempo.tasks.storage.files import sha256_of

Output = Literal["embeddings", "logits"]

WEIGHT_URLS = {
    "panns": "https://zenodo.org/record/3987831/files/Cnn14_16k_mAP%3D0.438.pth",
    "vggish": "https://github.com/harritaylor/torchvggish/releases/download/v0.1/vggish-10086976.pth",
}
PUBLISHED_SHA256 = {
    "panns": "e2ee543a27919542c2ea03eabaa70b24dcd4e6c8e05621de6b67a94e4c5058e6",
    "vggish": "10086976245803799d9194e9a73d9b6c1549c71d1b80106f5cade5608a561f4b",
}
# transformers' audio models take about 10 s. The margin keeps Mustango's 10.24 s clips in one piece.
_HUB_WINDOW_SECONDS = 10.5
# The paper's networks take any length, and its evaluator gives them whole clips. This only bounds their memory.
_PAPER_WINDOW_SECONDS = 120


@dataclass(frozen=True)
class AudioModel:
    rate: int
    network: Callable[[Samples], Tensor]
    window_seconds: float
    labels: tuple[str, ...] = ()
    embed_text: Callable[[str], np.ndarray] | None = None

    @torch.no_grad()
    def listen(self, samples: Samples) -> np.ndarray:
        """Return an array of (vectors, dimensions). Audio longer than the window is heard in equal parts."""
        samples = np.pad(samples, (0, max(0, self.rate - len(samples))))
        windows = np.array_split(samples, ceil(len(samples) / (self.rate * self.window_seconds)))
        return torch.cat([self.network(window) for window in windows]).float().cpu().numpy()


def load_audio_model(name: str, output: Output, device: str) -> AudioModel:
    if name == JUDGE:
        return _musicnn(output)
    where = pick_device(device)
    return _paper_model(name, output, where) if name in WEIGHT_URLS else _hub_model(name, output, where)


def _musicnn(output: Output) -> AudioModel:
    def hear(samples: Samples) -> Tensor:
        return torch.from_numpy(getattr(impression(samples), output))

    return AudioModel(musicnn.SAMPLE_RATE, hear, sys.maxsize, tuple(musicnn.TAGS["MSD"]))


def _paper_model(name: str, output: Output, device: torch.device) -> AudioModel:
    if name == "vggish" and output == "logits":
        raise InputError("vggish is not a classifier")
    path = cache_folder() / f"{name}.pth"
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(WEIGHT_URLS[name], str(path))
        except OSError as error:
            raise InputError(f"cannot download {WEIGHT_URLS[name]} ({error}); save it as {path}") from None
    network: Any = paper_networks.Cnn14() if name == "panns" else paper_networks.Vggish()
    # PyTorch reads their old format only by running the code in it, so only the publishers' own bytes are trusted.
    is_published = sha256_of(path) == PUBLISHED_SHA256[name]
    weights = torch.load(path, map_location="cpu", weights_only=False) if is_published else read_weights(path)
    load_into(
        network, {key: value for key, value in weights.get("model", weights).items() if "extractor." not in key}, path
    )
    network.to(device).eval()
    head = network.fc_audioset if output == "logits" else torch.nn.Identity()

    def hear(samples: Samples) -> Tensor:
        if name == "panns":  # as the paper's evaluator, audioldm_eval, prepares a clip
            samples = np.pad(samples - samples.mean(), (0, max(0, 2 * paper_networks.RATE - len(samples))))
        return head(network(torch.from_numpy(samples).to(device)))

    return AudioModel(paper_networks.RATE, hear, _PAPER_WINDOW_SECONDS)


def _hub_model(name: str, output: Output, device: torch.device) -> AudioModel:
    extractor = load_pretrained(AutoFeatureExtractor, name)
    kind = AutoModelForAudioClassification if output == "logits" else AutoModel
    model, loaded = load_pretrained(kind, name, dtype=torch.float32, output_loading_info=True)
    if output == "logits" and loaded["missing_keys"]:
        raise InputError(f"{name} is not a trained audio classifier")
    model.to(device).eval()
    rate, family = extractor.sampling_rate, model.config.model_type

    def network(samples: Samples) -> Tensor:
        if family == "clap":  # its extractor would crop at random
            samples = samples[: extractor.nb_max_samples]
        inputs = extractor(samples, sampling_rate=rate, return_tensors="pt").to(device)
        if output == "logits":
            return model(**inputs).logits
        if family == "clap":
            return model.get_audio_features(**inputs).pooler_output
        result = (model.encoder if family == "whisper" else model)(**inputs)
        if getattr(result, "pooler_output", None) is not None:
            return result.pooler_output
        frames = result.last_hidden_state[0]
        if family == "whisper":  # it pads to 30 s
            frames = frames[: len(frames) * len(samples) // extractor.n_samples]
        return torch.stack([second.mean(dim=0) for second in frames.tensor_split(len(samples) // rate)])

    embed_text = _clap_text(model, load_pretrained(AutoTokenizer, name)) if family == "clap" else None
    labels = tuple(label for _, label in sorted(model.config.id2label.items())) if output == "logits" else ()
    return AudioModel(rate, network, _HUB_WINDOW_SECONDS, labels, embed_text)


def _clap_text(model: Any, tokenizer: Any) -> Callable[[str], np.ndarray]:
    @torch.no_grad()
    def embed(text: str) -> np.ndarray:
        tokens = tokenizer(text, truncation=True, max_length=512, return_tensors="pt").to(model.device)
        return model.get_text_features(**tokens).pooler_output[0].cpu().numpy()

    return embed

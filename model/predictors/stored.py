"""The predictors in a model's folder. Each is loaded only when a prompt leaves it something to decide."""

import shutil
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from intempo.data_contracts.features import ChordSpan, Features
from intempo.model.hub import load_pretrained, read_weights
from intempo.model.saving import staged

if TYPE_CHECKING:
    import torch

    from intempo.model.predictors.beats import BeatPredictor
    from intempo.model.predictors.chords import ChordPredictor

FOLDER_NAME = "predictors"
WEIGHTS_NAME = "weights.safetensors"
# The released files, and the backbones whose config and tokenizer they need.
_RELEASED = {
    "beats": ("microsoft-deberta-v3-large.pt", "microsoft/deberta-v3-large"),
    "chords": ("flan-t5-large.bin", "google/flan-t5-large"),
}


class StoredPredictors:
    def __init__(self, model_folder: Path, device: "torch.device | str" = "cpu") -> None:
        self._folder, self._device = model_folder, device

    def to(self, device: "torch.device | str") -> None:
        """Move the predictors that are loaded, and load the others there when they are needed."""
        self._device = device
        for loaded in filter(None, map(vars(self).get, _RELEASED)):
            loaded.to(device)

    def rhythm(self, text: str) -> Features:
        return self.beats.predict(text) if self.beats else Features()

    def harmony(self, text: str, rhythm: Features) -> tuple[ChordSpan, ...]:
        return self.chords.predict(text, rhythm) if self.chords else ()

    @cached_property
    def beats(self) -> "BeatPredictor | None":
        if not (found := self._find("beats")):
            return None
        from transformers import AutoModel

        from intempo.model.predictors.beats import BeatPredictor
        from intempo.model.weights import load_into

        config, tokenizer, weights = found
        widths = len(weights["hidden1.bias"]), len(weights["hidden2.bias"])
        predictor = BeatPredictor(AutoModel.from_config(config).float(), tokenizer, widths)
        load_into(predictor, weights, self._folder)
        return self._placed(predictor)

    @cached_property
    def chords(self) -> "ChordPredictor | None":
        if not (found := self._find("chords")):
            return None
        from transformers import T5ForConditionalGeneration

        from intempo.model.predictors.chords import ChordPredictor

        config, tokenizer, weights = found
        # Loaded this way, transformers itself sorts out which embeddings are tied.
        t5 = load_pretrained(T5ForConditionalGeneration, None, config=config, state_dict=weights)
        return self._placed(ChordPredictor(t5, tokenizer))

    def _placed(self, predictor: Any) -> Any:
        from intempo.model.devices import pick_device

        return predictor.to(pick_device() if self._device == "auto" else self._device).eval()

    def _find(self, name: str) -> tuple[Any, Any, dict[str, Any]] | None:
        ours, theirs = self._folder / FOLDER_NAME / name, self._folder / name / _RELEASED[name][0]
        if not (ours / WEIGHTS_NAME).is_file() and not theirs.is_file():
            return None
        from transformers import AutoConfig, AutoTokenizer

        from intempo.model.weights import load_tensors

        backbone: str | Path
        if (ours / WEIGHTS_NAME).is_file():
            backbone, weights = ours, load_tensors(ours / WEIGHTS_NAME)
        else:
            backbone = theirs.parent if (theirs.parent / "config.json").is_file() else _RELEASED[name][1]
            weights = {key: value for key, value in read_weights(theirs).items() if not key.endswith("position_ids")}
        return load_pretrained(AutoConfig, backbone), load_pretrained(AutoTokenizer, backbone), weights


def save_predictor(predictor: "BeatPredictor | ChordPredictor", model_folder: Path) -> None:
    from intempo.model.predictors.beats import BeatPredictor
    from intempo.model.weights import save_tensors

    is_beats = isinstance(predictor, BeatPredictor)
    folder = model_folder / FOLDER_NAME / ("beats" if is_beats else "chords")
    backbone: Any = predictor.deberta if is_beats else predictor.t5
    weights = (predictor if is_beats else backbone).state_dict()
    with staged(folder, last=WEIGHTS_NAME) as staging:
        backbone.config.save_pretrained(staging)
        predictor.tokenizer.save_pretrained(staging)
        save_tensors({name: value.clone() for name, value in weights.items()}, staging / WEIGHTS_NAME)


def copy_predictors(source: Path, target: Path) -> None:
    """Copy from one model folder to another the predictors that the second lacks."""
    stored = StoredPredictors(source)
    for name in _RELEASED:
        if (target / FOLDER_NAME / name / WEIGHTS_NAME).is_file():
            continue
        if (source / FOLDER_NAME / name / WEIGHTS_NAME).is_file():
            with staged(target / FOLDER_NAME / name, last=WEIGHTS_NAME) as staging:
                for path in filter(Path.is_file, (source / FOLDER_NAME / name).iterdir()):
                    shutil.copyfile(path, staging / path.name)
        elif predictor := getattr(stored, name):
            save_predictor(predictor, target)

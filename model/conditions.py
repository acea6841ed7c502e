"""The text and controls that a denoiser is conditioned on."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from intempo.data_contracts.plan import Plan
from intempo.model.frame_controls import Stress

INPUTS = ("text", "beats", "chords", "key", "loudness", "texture")


class Condition(NamedTuple):
    plan: Plan
    text: Tensor  # (tokens, width)
    first_frame: int = 0  # where in the plan the latent window starts
    section_texts: tuple[Tensor, ...] = ()  # one for each of the plan's sections, to read there in place of `text`
    textures: tuple[Tensor, ...] = ()  # one for each of those texts, or else for `text`; none if unknown
    stress: Stress | None = None

    def without(self, inputs: Collection[str], empty_text: Tensor) -> "Condition":
        """Return a copy with the named inputs blanked, for dropout in training and for guidance."""
        features = self.plan.features
        features = replace(
            features,
            beats=() if "beats" in inputs else features.beats,
            chords=() if "chords" in inputs else features.chords,
            key=None if "key" in inputs else features.key,
        )
        plan = replace(self.plan, features=features)
        if "loudness" in inputs:
            plan = replace(plan, ramp=None, sections=tuple(replace(each, ramp=None) for each in plan.sections))
        textures = () if "texture" in inputs else self.textures
        return Condition(plan, empty_text if "text" in inputs else self.text, self.first_frame, textures=textures)

    def in_window(self, first_frame: int, section: int) -> "Condition":
        if not self.section_texts:
            return self._replace(first_frame=first_frame)
        text, textures = self.section_texts[section], self.textures[section : section + 1]
        return self._replace(text=text, first_frame=first_frame, section_texts=(), textures=textures)


def text_batch(conditions: Sequence[Condition]) -> dict[str, Tensor]:
    texts = [condition.text.float() for condition in conditions]
    masks = [text.new_ones(len(text)).bool() for text in texts]
    return {"text": pad_sequence(texts, batch_first=True), "text_mask": pad_sequence(masks, batch_first=True)}

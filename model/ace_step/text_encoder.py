"""ACE-Step's frozen encoders of the caption, the lyrics and the timbre."""

import json
from collections.abc import Sequence
from typing import Any

import torch
from diffusers import AceStepPipeline
from diffusers.pipelines.ace_step.pipeline_ace_step import TASK_INSTRUCTIONS
from torch import Tensor

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.model_configs import FRAME_RATE
from intempo.data_contracts.plan import Plan
from intempo.model.devices import fast_dtype
from intempo.model.text_encoder import BaseTextEncoder, Lyrics

_INSTRUMENTAL = Lyrics("[Instrumental]")
_MOST_LYRIC_TOKENS = 2048
_UNCUT = 2**15  # tokens; stock's cut at 256 would take the tempo and key, which follow the caption
_TIMBRE_FRAMES = 30 * FRAME_RATE


class AceStepTextEncoder(BaseTextEncoder):
    """A script holds the stock `encode_prompt`'s arguments, as JSON. An empty one is the learnt null condition."""

    by_sentence = False
    reads_lyrics = True

    def __init__(self, tokenizer: Any, encoder: Any, condition_encoder: Any) -> None:
        super().__init__()
        self.encoder, self.condition_encoder = encoder, condition_encoder
        self.width = condition_encoder.config.hidden_size
        self.eval().requires_grad_(False)
        absent = dict.fromkeys(["vae", "transformer", "condition_encoder", "scheduler"])
        self._stock: Any = AceStepPipeline(text_encoder=encoder, tokenizer=tokenizer, **absent)
        self._timbre: Tensor | None = None

    def script(self, plan: Plan, lyrics: Lyrics | None = None, keeps_audio: bool = False) -> str:
        features, lyrics = plan.features, lyrics or _INSTRUMENTAL
        arguments = {
            "prompt": plan.text,
            "lyrics": lyrics.text,
            "vocal_language": lyrics.language or "unknown",
            "audio_duration": int(plan.duration),
            "instruction": TASK_INSTRUCTIONS["repaint" if keeps_audio else "text2music"],
            "bpm": features.bpm and round(features.bpm),
            "keyscale": features.key and str(features.key),
            "timesignature": features.meter and str(features.meter),
        }
        return json.dumps(arguments)

    @torch.no_grad()
    def embed_units(self, units: Sequence[str]) -> list[Tensor]:
        if (device := self.encoder.device).type == "cpu" and fast_dtype(device) == torch.float32:
            self.float()  # this CPU would emulate bfloat16, slowly
        null = self.condition_encoder.null_condition_emb[0]
        return [(self._embedded(json.loads(unit)) if unit else null).detach().cpu() for unit in units]

    def _embedded(self, arguments: dict[str, Any]) -> Tensor:
        """Return the lyrics', timbre's and caption's tokens, in the stock encoder's order, with no padding."""
        parts, device = self.condition_encoder, self.encoder.device
        text, _, lyrics, lyric_mask = self._stock.encode_prompt(
            **arguments, device=device, max_text_length=_UNCUT, max_lyric_length=_UNCUT
        )
        if (count := lyrics.shape[1]) > _MOST_LYRIC_TOKENS:
            raise InputError(f"the lyrics are {count:,} tokens long, and ACE-Step takes {_MOST_LYRIC_TOKENS:,}")
        if self._timbre is None:  # it is that of silence for every prompt, and is most of the cost
            silence = parts.silence_latent[:, :_TIMBRE_FRAMES]
            self._timbre = parts.timbre_encoder(silence, torch.zeros(1, dtype=torch.long, device=device))[0].cpu()
        sung, caption = (
            parts.lyric_encoder(lyrics.to(parts.dtype), lyric_mask),
            parts.text_projector(text.to(parts.dtype)),
        )
        return torch.cat([sung, self._timbre.to(sung), caption], dim=1)[0]

"""A miniature of ACE-Step, with random weights, saved by the stock pipeline."""

from math import prod

import torch
from diffusers import (
    AceStepConditionEncoder,
    AceStepPipeline,
    AceStepTransformer1DModel,
    AutoencoderOobleck,
    FlowMatchEulerDiscreteScheduler,
)
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3Model

SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16}


def byte_tokenizer():
    letters = ["<|endoftext|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({letter: number for number, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=letters[0])


def write_ace_step(folder, tokenizer=None, ratios=(30, 8, 8), channels=2, **transformer):
    torch.manual_seed(0)
    tokenizer = tokenizer or byte_tokenizer()
    layers = {"num_lyric_encoder_hidden_layers": 1, "num_timbre_encoder_hidden_layers": 1}
    conditions = AceStepConditionEncoder(**SIZES, **layers, text_hidden_dim=32, timbre_hidden_dim=channels)
    conditions.silence_latent.normal_(std=0.1)
    sizes = SIZES | {"num_hidden_layers": 2, "sliding_window": 8, "encoder_hidden_size": 32} | transformer
    AceStepPipeline(
        vae=AutoencoderOobleck(2 * channels, list(ratios), [1] * len(ratios), 2, channels, 2, 25 * prod(ratios)),
        text_encoder=Qwen3Model(Qwen3Config(**SIZES, num_hidden_layers=1, vocab_size=len(tokenizer))),
        tokenizer=tokenizer,
        transformer=AceStepTransformer1DModel(**sizes, in_channels=3 * channels, audio_acoustic_hidden_dim=channels),
        condition_encoder=conditions,
        scheduler=FlowMatchEulerDiscreteScheduler(num_train_timesteps=1, shift=1.0),
    ).save_pretrained(folder)
    return folder

"""What MuNet's default sampling costs. benchmarks/munet.py measures how well it follows chords."""

import pytest

from intempo.data_contracts.model_configs import ModelConfig, MuNetConfig, SpectralConfig
from intempo.model.parts import make_codec, make_denoiser
from intempo.model.pipeline import MusicPipeline
from intempo.model.stored import Model
from intempo.model.text_encoder import TextEncoder

SIZES = {"block_out_channels": (8,) * 4, "attention_head_dim": (1,) * 4, "norm_num_groups": 4, "layers_per_block": 1}
PAPERS_PASSES = 2 * 200


@pytest.mark.parametrize(("frame_controls", "strength"), [(False, 0), (True, 0.3)])
def test_the_default_takes_under_a_twentieth_of_the_papers_passes(t5, frame_controls, strength):
    sizes = MuNetConfig(**SIZES, first_attention_level=2, window_frames=32, frame_controls=frame_controls)
    config = ModelConfig(denoiser=sizes, codec=SpectralConfig(), text_encoder=str(t5), by_sentence=False)
    text, codec, passes = TextEncoder(t5, by_sentence=False), make_codec(config.codec), []
    denoiser = make_denoiser(sizes, codec.channels, text.width).eval()
    denoiser.register_forward_pre_hook(lambda _, inputs: passes.append(len(inputs[0])))
    music = MusicPipeline(Model(config, text, denoiser, codec))("Rock. Am", duration=1)
    assert music.sketch_strengths == [strength]
    assert 0 < sum(passes) < PAPERS_PASSES / 20

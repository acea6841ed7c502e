"""The paper's two audio networks: PANNs' CNN14 at 16 kHz (Kong et al. 2020) and VGGish (Hershey et al. 2017).

The libraries that wrap them need NumPy 1, so the networks are declared here, under their weights' own names.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.audio_utils import mel_filter_bank

RATE = 16_000


class _TwoConvolutions(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)

    def forward(self, image: Tensor) -> Tensor:
        return self.bn2(self.conv2(self.bn1(self.conv1(image)).relu())).relu()


class Cnn14(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bn0 = nn.BatchNorm2d(64)
        for number, widths in enumerate(pairwise((1, 64, 128, 256, 512, 1024, 2048)), 1):
            self.add_module(f"conv_block{number}", _TwoConvolutions(*widths))
        self.fc1, self.fc_audioset = nn.Linear(2048, 2048), nn.Linear(2048, 527)
        self._filters = torch.from_numpy(mel_filter_bank(257, 64, 50, 8000, RATE, "slaney", "slaney")).float()

    def forward(self, wave: Tensor) -> Tensor:
        """Return one embedding for the clip. `fc_audioset` turns it into logits."""
        power = torch.stft(wave, 512, 160, window=torch.hann_window(512).to(wave), return_complex=True).abs().square()
        decibels = 10 * (self._filters.to(wave).T @ power).clamp(min=1e-10).log10()
        image = self.bn0(decibels[None, :, :, None]).transpose(1, 3)
        for number in range(1, 7):
            image = functional.avg_pool2d(self.get_submodule(f"conv_block{number}")(image), 2 if number < 6 else 1)
        over_time = image.mean(dim=3)
        return self.fc1(over_time.amax(dim=2) + over_time.mean(dim=2)).relu()


class Vggish(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for index, widths in enumerate(pairwise((1, 64, 128, 256, 256, 512, 512))):
            layers += [
                nn.Conv2d(*widths, kernel_size=3, padding=1),
                nn.ReLU(),
                *[nn.MaxPool2d(2)] * (index not in (2, 4)),
            ]
        self.features = nn.Sequential(*layers)
        # As in FAD, with no last activation and no PCA.
        self.embeddings = nn.Sequential(
            nn.Linear(512 * 4 * 6, 4096), nn.ReLU(), nn.Linear(4096, 4096), nn.ReLU(), nn.Linear(4096, 128)
        )
        filters = mel_filter_bank(257, 64, 125, 7500, RATE, mel_scale="kaldi", triangularize_in_mel_space=True)
        self._filters = torch.from_numpy(np.asarray(filters)).float()

    def forward(self, wave: Tensor) -> Tensor:
        """Return one embedding for each 0.96 s."""
        magnitudes = torch.fft.rfft(wave.unfold(0, 400, 160) * torch.hann_window(400).to(wave), 512).abs()
        patches = (magnitudes @ self._filters.to(wave) + 0.01).log().unfold(0, 96, 96).mT[:, None]
        return self.embeddings(self.features(patches).permute(0, 2, 3, 1).flatten(1))

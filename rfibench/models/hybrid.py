"""The hybrid: Self-ONN features of the waveform and Vision Mamba features of the spectrogram, fused."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from rfibench.models.front_ends import SpectrogramSettings
from rfibench.models.self_onn import SelfOnnEncoder, SelfOnnSettings
from rfibench.models.vision_mamba import MambaSettings, VisionMambaEncoder
from rfibench.suites.task import Task


class Hybrid(nn.Module):
    """Classifies from two branches' features, by dense layers on [w_1 f_waveform, w_2 f_spectrogram].

    The paper only concatenates the features, so both weights are 1. With a gate, the weights are set for each record,
    to 2 softmax(gate(f)).
    """

    def __init__(
        self, waveform: SelfOnnEncoder, image: VisionMambaEncoder, hidden: int, classes: int, gated: bool
    ) -> None:
        super().__init__()
        self.waveform, self.image = waveform, image
        features = waveform.features + image.features
        self.head = nn.Sequential(nn.Linear(features, hidden), nn.GELU(), nn.Linear(hidden, classes))
        self.gate = (
            nn.Sequential(nn.Linear(features, hidden // 4), nn.GELU(), nn.Linear(hidden // 4, 2)) if gated else None
        )

    def forward(self, iq: Tensor) -> Tensor:
        branches = [self.waveform(iq), self.image(iq)]
        if self.gate is not None:
            weights = 2 * self.gate(torch.cat(branches, dim=1)).softmax(dim=1)
            branches = [features * weights[:, k : k + 1] for k, features in enumerate(branches)]
        return self.head(torch.cat(branches, dim=1))


def build(
    task: Task,
    self_onn: SelfOnnSettings,
    spectrogram: SpectrogramSettings,
    mamba: MambaSettings,
    hidden: PositiveInt,
    fusion: Literal["concatenate", "gate"] = "concatenate",
) -> nn.Module:
    branches = SelfOnnEncoder(task, self_onn), VisionMambaEncoder(task, spectrogram, mamba)
    return Hybrid(*branches, hidden, len(task.classes), gated=fusion == "gate")

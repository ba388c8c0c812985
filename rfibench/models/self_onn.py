"""The Self-ONN: convolutions whose taps are learnt polynomials, on the raw waveform."""

from typing import Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from rfibench.files import Frozen
from rfibench.models.front_ends import Waveform
from rfibench.models.layers import BatchNorm1d, Conv1d, MeanAndPeak
from rfibench.suites.task import Task


class SelfOnn1d(Conv1d):
    """y = b + Σ_{q=1..Q} conv(w_q, x^q) for x in [-1, 1]: one convolution over the stacked powers."""

    def __init__(
        self, channels_in: int, channels_out: int, kernel: int, order: int, stride: int = 1, padding: int = 0
    ) -> None:
        super().__init__(channels_in * order, channels_out, kernel, stride, padding)
        self.order = order

    def forward(self, x: Tensor) -> Tensor:
        powers = [x.unsqueeze(2)]
        for _ in range(self.order - 1):
            powers.append(powers[-1] * powers[0])
        return super().forward(torch.cat(powers, dim=1).squeeze(2))


class SelfOnnSettings(Frozen):
    """One value per layer in each list."""

    channels: tuple[PositiveInt, ...] = Field(min_length=1)
    kernels: tuple[PositiveInt, ...]
    strides: tuple[PositiveInt, ...]
    order: PositiveInt = 3

    @model_validator(mode="after")
    def _one_value_per_layer(self) -> Self:
        if not len(self.channels) == len(self.kernels) == len(self.strides):
            raise ValueError("channels, kernels and strides need the same length")
        return self


class SelfOnnEncoder(nn.Module):
    """Strided Self-ONN layers, each with batch norm and tanh; the features are each channel's mean and peak."""

    def __init__(self, task: Task, settings: SelfOnnSettings) -> None:
        super().__init__()
        self.front_end = Waveform(task.record_length)
        self.layers = nn.Sequential()
        width = 2
        for channels, kernel, stride in zip(settings.channels, settings.kernels, settings.strides, strict=True):
            layer = SelfOnn1d(width, channels, kernel, settings.order, stride, kernel // 2)
            self.layers.extend([layer, BatchNorm1d(channels), nn.Tanh()])
            width = channels
        self.layers.append(MeanAndPeak())
        self.features = 2 * width

    def forward(self, iq: Tensor) -> Tensor:
        return self.layers(self.front_end(iq))


def build(task: Task, self_onn: SelfOnnSettings) -> nn.Module:
    encoder = SelfOnnEncoder(task, self_onn)
    return nn.Sequential(encoder, nn.Linear(encoder.features, len(task.classes)))

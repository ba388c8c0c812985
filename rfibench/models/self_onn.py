"""The Self-ONN: convolutions whose taps are learnt polynomials, on the raw waveform."""

from typing import Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from rfibench.files import Frozen
from rfibench.models.front_ends import Waveform
from rfibench.models.layers import BatchNorm1d, Conv1d, MaxPool1d, MeanAndPeak
from rfibench.suites.task import Task

FILTER_BANK_GAIN = 3.0  # Batch norm undoes it, so it only slows the first layer's learning against the others'.


class SelfOnn1d(Conv1d):
    """A Self-ONN layer: y = b + Σ_{q=1..Q} conv(w_q, x^q) for x in [-1, 1], as one convolution over the powers."""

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


def _start_as_filter_bank(layer: SelfOnn1d) -> None:
    """Give the linear taps on I and Q a tapered tone each, evenly spread over the band.

    From a random start, the first layer spends the ten epochs memorising noise.
    """
    channels, _, taps = layer.weight.shape
    turns = ((torch.arange(channels) + 0.5) / channels - 0.5)[:, None] * torch.arange(taps)
    tones = torch.stack([torch.cos(2 * torch.pi * turns), torch.sin(2 * torch.pi * turns)], dim=1)
    with torch.no_grad():
        layer.weight[:, :2] = FILTER_BANK_GAIN * tones * torch.hamming_window(taps, periodic=False)


class SelfOnnSettings(Frozen):
    """The sizes of a Self-ONN. Each list has one value for each layer."""

    channels: tuple[PositiveInt, ...] = Field(min_length=1)
    kernels: tuple[PositiveInt, ...]
    strides: tuple[PositiveInt, ...]
    pools: tuple[PositiveInt, ...]
    order: PositiveInt = 3

    @model_validator(mode="after")
    def _one_value_per_layer(self) -> Self:
        if not len(self.channels) == len(self.kernels) == len(self.strides) == len(self.pools):
            raise ValueError("channels, kernels, strides and pools need the same length")
        return self


class SelfOnnEncoder(nn.Module):
    """Self-ONN layers, each with max pooling, batch norm and tanh; the features are each channel's mean and peak."""

    def __init__(self, task: Task, settings: SelfOnnSettings) -> None:
        super().__init__()
        self.front_end = Waveform(task.record_length)
        self.layers = nn.Sequential()
        width = 2
        sizes = zip(settings.channels, settings.kernels, settings.strides, settings.pools, strict=True)
        for channels, kernel, stride, pool in sizes:
            layer = SelfOnn1d(width, channels, kernel, settings.order, stride, kernel // 2)
            self.layers.extend(
                [layer, MaxPool1d(pool) if pool > 1 else nn.Identity(), BatchNorm1d(channels), nn.Tanh()]
            )
            width = channels
        _start_as_filter_bank(next(each for each in self.layers if isinstance(each, SelfOnn1d)))
        self.layers.append(MeanAndPeak())
        self.features = 2 * width

    def forward(self, iq: Tensor) -> Tensor:
        return self.layers(self.front_end(iq))


def build(task: Task, self_onn: SelfOnnSettings) -> nn.Module:
    encoder = SelfOnnEncoder(task, self_onn)
    return nn.Sequential(encoder, nn.Linear(encoder.features, len(task.classes)))

"""1-D layers that keep channels last in memory.

They compute what torch's do, on the same shapes. Torch's fast CPU paths take that layout only in 2-D, and otherwise
copy every activation to it and back.
"""

from collections.abc import Sequence
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import conv2d

Depth = Annotated[int, Field(gt=0, le=1000)]  # in blocks, capped since it may come from a stranger's file


class Conv1d(nn.Conv1d):
    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.weight.data = self.weight.data.mT.contiguous().mT

    def forward(self, x: Tensor) -> Tensor:
        image = x.unsqueeze(2).contiguous(memory_format=torch.channels_last)
        stride, padding, dilation = (1, self.stride[0]), (0, int(self.padding[0])), (1, self.dilation[0])
        return conv2d(image, self.weight.unsqueeze(2), self.bias, stride, padding, dilation, self.groups).squeeze(2)


class BatchNorm1d(nn.BatchNorm2d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.unsqueeze(2)).squeeze(2)


class MeanAndPeak(nn.Module):
    """Pools (batch, channels, length) into each channel's mean and largest value, of shape (batch, 2 channels)."""

    def forward(self, x: Tensor) -> Tensor:
        steps = x.transpose(1, 2)  # so that the gradient comes back with channels last too
        return torch.cat([steps.mean(dim=1), steps.amax(dim=1)], dim=1)


class MaxPool1d(nn.MaxPool2d):
    def __init__(self, size: int) -> None:
        super().__init__((1, size))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.unsqueeze(2)).squeeze(2)


def conv_stack(inputs: int, channels: Sequence[int], kernels: Sequence[int], strides: Sequence[int]) -> list[nn.Module]:
    """Make a strided convolution, a batch norm and a ReLU for each value in the lists."""
    layers: list[nn.Module] = []
    for before, after, kernel, stride in zip((inputs, *channels[:-1]), channels, kernels, strides, strict=True):
        layers += [
            Conv1d(before, after, kernel, stride, (kernel - 1) // 2, bias=False),
            BatchNorm1d(after),
            nn.ReLU(inplace=True),
        ]
    return layers

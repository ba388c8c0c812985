"""The monitor: a small network on a few cheap views of a record, for real receivers and records of any length."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from rfibench.kernels.views import AXIS, POINTS, SHORTEST_RECORD
from rfibench.models.layers import MeanAndPeak, conv_stack
from rfibench.models.monitor_views import Contrasts, Views
from rfibench.suites.task import CLEAN, Task

CALIBRATED_LENGTHS = (1024, 2048, POINTS)
CROPPED_SHARE = 0.15
RUNNER_UP_MARGIN = 0.4  # the log-odds by which a pair must beat a single kind, chosen on `validation`


def _length_shares(samples: Any) -> list[Any]:
    """The weight of each calibrated length, by linear interpolation. It takes a number, or for exports a tensor."""
    steps = ((samples - low) / (high - low) for low, high in pairwise(CALIBRATED_LENGTHS))
    passed = [1.0, *((abs(step) - abs(step - 1) + 1) / 2 for step in steps), 0.0]  # each step, held within 0 and 1
    return [before - after for before, after in pairwise(passed)]


class _Spectrum(nn.Module):
    """A branch for the frequency view that also sees where things lie, which tells a wide emitter from a passband."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.layers, self.anywhere = nn.Sequential(*_leaky(_stack(10, channels))), MeanAndPeak()
        self.whole = nn.Linear(AXIS // 32 * channels[-1], channels[-1])

    def forward(self, view: Tensor) -> Tensor:
        found = self.layers(view)
        return torch.cat([self.anywhere(found), self.whole(found.mT.flatten(1)).relu()], dim=1)


def _stack(inputs: int, channels: Sequence[int]) -> list[nn.Module]:
    return conv_stack(inputs, channels, (8, 5, 5, 3), (4, 2, 2, 2))


def _image_stack(channels: Sequence[int], kernels: Sequence[int], strides: Sequence[int]) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for (before, after), kernel, stride in zip(pairwise(channels), kernels, strides, strict=True):
        layers += [
            nn.Conv2d(before, after, kernel, stride, 1, bias=False),
            nn.BatchNorm2d(after),
            nn.ReLU(inplace=True),
        ]
    return [*layers, nn.Flatten(2), MeanAndPeak()]


def _leaky(layers: list[nn.Module]) -> list[nn.Module]:
    """On a CPU in bfloat16, torch finds this activation's gradient five times faster than ReLU's, unless in place."""
    return [nn.LeakyReLU(0.05) if isinstance(layer, nn.ReLU) else layer for layer in layers]


def _branches(width: int, mixtures: bool) -> nn.ModuleList:
    channels = (width, 3 * width // 2, 2 * width, (3 if mixtures else 2) * width)
    if mixtures:
        rows = [_Spectrum(channels), *(nn.Sequential(*_leaky(_stack(n, channels)), MeanAndPeak()) for n in (9, 8))]
        image = _leaky(_image_stack((2, width, 2 * width, 3 * width), (6, 3, 3), (4, 2, 2)))
    else:
        rows = [nn.Sequential(*_stack(inputs, channels), MeanAndPeak()) for inputs in (4, 5, 3)]
        image = _image_stack((1, width // 2, width, 2 * width, 2 * width), (4, 3, 3, 3), (2, 2, 2, 2))
    return nn.ModuleList([*rows, nn.Sequential(*image).to(memory_format=torch.channels_last)])


def _with_runner_up_weighed(logits: Tensor) -> Tensor:
    """Give the second strongest kind the log-odds of the two strongest together, against the strongest alone.

    A kind's own log-odds would often leave it out where a second emitter is sure and its kind merely likely. Only
    differences from the clean logit count in a set, so training is free to put the correction in that logit's value.
    """
    clean, kinds = logits[:, :1], logits[:, 1:]
    strongest, runner_up = kinds.topk(2).values.split(1, dim=1)
    weighed = torch.minimum(runner_up + clean - RUNNER_UP_MARGIN, strongest - 0.01)
    return torch.cat([clean, torch.where(kinds == runner_up, weighed, kinds)], dim=1)


class Monitor(nn.Module):
    """A small CNN on each view. A bias on the clean class, set on `validation`, fixes the false-alarm rate.

    With `mixtures`, it has the contrasts and branches that find two emitters at once, and a wide one over a passband.
    """

    shortest_record = SHORTEST_RECORD
    clean_bias: Tensor

    def __init__(self, task: Task, width: int, hidden: int, false_alarm_rate: float, mixtures: bool) -> None:
        super().__init__()
        classes, self.bias_fades = task.classes, task.multi_label
        self.views, self.false_alarm_rate = Views(), false_alarm_rate
        self.contrasts = Contrasts() if mixtures else nn.Identity()
        self.weighs_runner_up = mixtures and task.multi_label and len(classes) > 2
        self.clean = classes.index(CLEAN) if CLEAN in classes else None
        self.branches = _branches(width, mixtures)
        features = (27 if mixtures else 16) * width + 1
        self.mix = nn.Sequential(nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU())
        self.head = nn.Linear(hidden, len(classes))
        self.register_buffer("clean_bias", torch.zeros(len(CALIBRATED_LENGTHS), len(classes)))

    def forward(self, iq: Tensor) -> Tensor:
        parts = [iq]
        if self.training and (cropped := int(CROPPED_SHARE * len(iq))):  # so that it also learns short snapshots
            parts = [iq[:cropped, :, : int(torch.randint(SHORTEST_RECORD, POINTS, ()))], iq[cropped:]]
        seen = [self.views(part) for part in parts]
        views = seen[0] if len(seen) == 1 else [torch.cat(each) for each in zip(*seen, strict=True)]
        return self.judge(views, iq.shape[2])

    def scored_logits(self, iq: Tensor) -> Tensor:
        """What the harness scores. For sets it puts its own threshold in place of the bias, as for every model."""
        return self.judge(self.views(iq), None) if self.bias_fades else self(iq)

    def judge(self, views: Sequence[Tensor], samples: int | Tensor | None) -> Tensor:
        """The logits from the views, with the bias for records of this many samples, if that is given."""
        *pictures, shortness = views
        features = [branch(view) for branch, view in zip(self.branches, self.contrasts(pictures), strict=True)]
        logits = self.head(self.mix(torch.cat([*features, shortness], dim=1)))
        if self.training:
            return logits
        if self.weighs_runner_up:
            logits = _with_runner_up_weighed(logits)
        if samples is None:
            return logits
        bias: Any = sum(share * row for share, row in zip(_length_shares(samples), self.clean_bias, strict=True))
        if self.bias_fades:
            # In a set, the clean logit is also the bar for a second kind. The bias is there to keep clean records
            # quiet, so it fades as the strongest kind passes it, and is gone at twice its size.
            strongest = logits[:, 1:].amax(dim=1, keepdim=True) - logits[:, :1]
            bias = torch.minimum(bias, (2 * bias - strongest).relu())
        return logits + bias

    def calibrate(self, validation: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Raise the clean logit, for each length, until only the wanted share of clean records raise an alarm."""
        if self.clean is None:
            return
        self.clean_bias.zero_()
        margins = []
        for iq, labels in validation:
            if len(clean := iq[labels == self.clean]):
                logits = torch.stack([self(clean[:, :, :length]) for length in CALIBRATED_LENGTHS])
                margins.append(logits.amax(dim=2) - logits[..., self.clean])
        if margins:
            self.clean_bias[:, self.clean] = torch.cat(margins, dim=1).quantile(1 - self.false_alarm_rate, dim=1)


def build(
    task: Task,
    width: PositiveInt = 16,
    hidden: PositiveInt = 128,
    false_alarm_rate: float = 0.0003,
    mixtures: bool = False,
) -> nn.Module:
    if not SHORTEST_RECORD <= task.record_length <= POINTS:
        raise ValueError(f"it reads records of {SHORTEST_RECORD} to {POINTS} samples")
    return Monitor(task, width, hidden, false_alarm_rate, mixtures)

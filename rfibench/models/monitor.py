"""The monitor: a small network on a few cheap views of a record, for real receivers and records of any length."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import pad

from rfibench.models.front_ends import TINY, FrontEnd, as_complex, peak_normalised, power
from rfibench.models.layers import MeanAndPeak, conv_stack
from rfibench.suites.task import CLEAN, Task

POINTS = 4096  # of every long transform; a shorter record is zero-padded after its taper
FRAME = 64
AXIS = 512
SHORTEST_RECORD = 960
CALIBRATED_LENGTHS = (1024, 2048, POINTS)
CROPPED_SHARE = 0.15
DELAY = 8


def _pooled(x: Tensor, size: int) -> Tensor:
    return x.unflatten(-1, (-1, size))


class Views(FrontEnd):
    """What tells jammers apart, whatever the record's scale, DC offset and length.

    - Frequency: the spectrum's mean and peaks, and the peaks in the spectra of x² (a BPSK carrier) and of a delay product (a sweep).
    - Lag: the autocorrelation and the spectrum of |x|², which show periods and chip rates, both up close and whole.
    - Time: the envelope and the instantaneous frequency.
    - A small spectrogram.
    """

    frame_taper: Tensor
    taper: Tensor
    ramp: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("frame_taper", torch.hamming_window(FRAME), persistent=False)
        self.register_buffer("taper", torch.hann_window(POINTS), persistent=False)
        self.register_buffer("ramp", torch.arange(1.0, AXIS + 1).log() / 3 - 1, persistent=False)

    def transform(self, iq: Tensor) -> tuple[Tensor, ...]:
        length = iq.shape[2]
        iq = peak_normalised(iq, length)
        iq = iq - iq.mean(dim=2, keepdim=True)
        envelope = iq[:, 0].square().addcmul_(iq[:, 1], iq[:, 1])
        scale = envelope.mean(dim=1, keepdim=True).clamp_min(TINY).reciprocal()
        envelope, iq = envelope * scale, iq * scale.sqrt()[:, None]
        x, mirrored = as_complex(iq), torch.complex(iq[:, 0], -iq[:, 1])
        taper = (self.taper if length == POINTS else torch.hann_window(length, device=iq.device)) * math.sqrt(
            8 / (3 * length)
        )

        def spectrum(signal: Tensor) -> Tensor:
            return power(torch.fft.fft(signal, POINTS))

        tapered = x * torch.complex(taper, torch.zeros_like(taper))
        bins = spectrum(tapered)
        rough = [
            _pooled(bins, 8).mean(2),
            *(
                _pooled(each, 8).amax(2)
                for each in (bins, spectrum(tapered * x), spectrum(tapered[:, DELAY:] * mirrored[:, :-DELAY]))
            ),
        ]
        frequency = torch.stack(rough, dim=2).roll(AXIS // 2, dims=1)

        correlation = power(torch.fft.rfft(bins))[:, 1:] / POINTS
        beats = power(torch.fft.rfft((envelope - 1) * taper, POINTS))[:, 1:]
        lag = torch.stack(
            [view for each in (correlation, beats) for view in (each[:, :AXIS], _pooled(each, 4).amax(2))], dim=2
        )

        level = _pooled(envelope, 8).mean(2)
        turning = torch.view_as_real(x[:, 1:] * mirrored[:, :-1])
        turning = pad(turning, (0, 0, 0, 1)).flatten(1).unflatten(1, (-1, 16))
        turning = torch.stack([turning[..., 0::2].sum(2), turning[..., 1::2].sum(2)], dim=2) / (
            8 * level[..., None] + 2
        )
        time = torch.cat([(level[..., None] + 1e-3).log() / 2, 2 * turning], dim=2)

        frames = _pooled(x, FRAME) * torch.complex(self.frame_taper, torch.zeros_like(self.frame_taper))
        image = power(torch.fft.fft(frames)).roll(FRAME // 2, dims=2).mul_(2.5 / FRAME).add_(0.03).log_()
        lag = torch.cat([lag.add_(0.01).log_().div_(3), self.ramp[:, None].expand(lag.shape[0], -1, -1)], dim=2)
        return (
            frequency.add_(1e-4).log_().div_(3).transpose(1, 2),
            lag.transpose(1, 2),
            time.transpose(1, 2),
            image[:, None],
        )


class Monitor(nn.Module):
    """A small CNN on each view. A bias on the clean class, set on `validation`, fixes the false-alarm rate."""

    shortest_record = SHORTEST_RECORD
    clean_bias: Tensor

    def __init__(self, classes: tuple[str, ...], width: int, hidden: int, false_alarm_rate: float) -> None:
        super().__init__()
        self.views, self.false_alarm_rate = Views(), false_alarm_rate
        self.clean = classes.index(CLEAN) if CLEAN in classes else None
        channels = (width, 3 * width // 2, 2 * width, 2 * width)
        self.branches = nn.ModuleList(
            nn.Sequential(*conv_stack(inputs, channels, (8, 5, 5, 3), (4, 2, 2, 2)), MeanAndPeak())
            for inputs in (4, 5, 3)
        )
        image: list[nn.Module] = []
        for before, after in zip(
            (1, width // 2, width, 2 * width), (width // 2, width, 2 * width, 2 * width), strict=True
        ):
            image += [
                nn.Conv2d(before, after, 4 if before == 1 else 3, 2, 1, bias=False),
                nn.BatchNorm2d(after),
                nn.ReLU(inplace=True),
            ]
        self.branches.append(nn.Sequential(*image, nn.Flatten(2), MeanAndPeak()).to(memory_format=torch.channels_last))  # type: ignore[call-overload]
        self.mix = nn.Sequential(nn.Linear(16 * width + 1, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU())
        self.head = nn.Linear(hidden, len(classes))
        self.register_buffer("clean_bias", torch.zeros(len(CALIBRATED_LENGTHS), len(classes)))

    def forward(self, iq: Tensor) -> Tensor:
        if self.training and torch.rand(()) < CROPPED_SHARE:  # so that it also learns a receiver's short snapshots
            iq = iq[:, :, : int(torch.randint(SHORTEST_RECORD, 3 * POINTS // 4, ()))]
        length = iq.shape[2] // FRAME * FRAME
        features = [branch(view) for branch, view in zip(self.branches, self.views(iq[:, :, :length]), strict=True)]
        logits = self.head(self.mix(pad(torch.cat(features, dim=1), (0, 1), value=math.log2(length / POINTS))))
        if self.training:
            return logits
        shares = [float(np.interp(length, CALIBRATED_LENGTHS, row)) for row in np.eye(len(CALIBRATED_LENGTHS))]
        return logits + sum(share * bias for share, bias in zip(shares, self.clean_bias, strict=True))

    def calibrate(self, validation: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Raise the clean logit, for each length, until no more than the wanted share of clean records raise an alarm."""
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


def build(task: Task, width: PositiveInt = 16, hidden: PositiveInt = 128, false_alarm_rate: float = 0.001) -> nn.Module:
    if task.record_length != POINTS:
        raise ValueError(f"it reads records of {POINTS} samples")
    return Monitor(task.classes, width, hidden, false_alarm_rate)

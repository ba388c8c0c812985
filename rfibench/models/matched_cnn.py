"""A small CNN after pulse compression, for a receiver that knows its own chirp."""

import math

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool1d, softplus

from rfibench.models.front_ends import FrontEnd, as_complex, power, unit_power
from rfibench.models.layers import MeanAndPeak, conv_stack
from rfibench.suites.task import Chirp, Task

NOISE_KNEE = 4.0  # times the mean power; noise alone passes it at 2% of delays
WEAK_RECORD_SNR_DB = (-18.0, -10.0)  # averaged over the record, which is about 7 dB below the label's SNR


class Weaken(nn.Module):
    """In training only, add noise to a share of the strong records until they are weak.

    Nearly all errors are at the lowest SNRs, where a tenth of the training rows lie. The noise already in a record is
    estimated from its quietest sixteenth, so no label or parameter is used.
    """

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, iq: Tensor) -> Tensor:
        if not (self.training and self.share):
            return iq
        powers = adaptive_avg_pool1d(iq.square().sum(dim=1), 16)
        noise = 1.1 * powers.amin(dim=1)  # The least of 16 estimates is a tenth too low.
        signal = powers.mean(dim=1) - noise
        wanted_snr = 10 ** (torch.empty_like(noise).uniform_(*WEAK_RECORD_SNR_DB) / 10)
        chosen = (torch.rand_like(noise) < self.share) & (signal > noise / 4)
        extra = (signal / wanted_snr - noise).clamp_min(0) * chosen
        return iq + torch.randn_like(iq) * (extra / 2).sqrt()[:, None, None]


class MatchedFilters(FrontEnd):
    """The record's correlation with the chirp and with equal parts of it, around the strongest peak.

    The whole chirp gathers its T fs samples coherently, a gain of 28 dB for 625. Its parts resolve less in delay, and
    keep more of a copy that is shifted in frequency or cut into slices. The output is (batch, filters, span).
    """

    filters: Tensor
    offsets: Tensor

    def __init__(self, chirp: Chirp, sample_rate_hz: float, length: int, parts: tuple[int, ...], span: int) -> None:
        super().__init__()
        u = torch.arange(math.ceil(round(chirp.duration_s * sample_rate_hz, 6)), dtype=torch.float64) / sample_rate_hz
        pulse = torch.exp(1j * math.pi * chirp.bandwidth_hz * (u * u / chirp.duration_s - u))
        masks = torch.stack(
            [(u * count / chirp.duration_s).floor() == k for count in (1, *parts) for k in range(count)]
        )
        spectra = (
            torch.fft.fft(masks * pulse / masks.sum(1, keepdim=True).clamp_min(1).sqrt(), length).conj().resolve_conj()
        )
        self.register_buffer("filters", torch.view_as_real(spectra).float(), persistent=False)
        self.register_buffer("offsets", torch.arange(span) - span // 2 + length, persistent=False)

    def transform(self, iq: Tensor) -> Tensor:
        length = iq.shape[2]
        iq = unit_power(iq)
        compressed = power(
            torch.fft.ifft(torch.fft.fft(as_complex(iq[:, :, None])) * torch.view_as_complex(self.filters))
        )
        # With the strongest peak in the middle, the network need not learn every start time.
        places = (compressed[:, 0].argmax(dim=1, keepdim=True) + self.offsets) % length
        around_peak = compressed.gather(2, places[:, None].expand(-1, compressed.shape[1], -1))
        # Flat over the noise, so that there is little of it to memorise, and logarithmic over the peaks.
        return softplus(around_peak.sub_(NOISE_KNEE)).div_(NOISE_KNEE).log1p_()


def build(
    task: Task,
    parts: tuple[PositiveInt, ...],
    span: PositiveInt,
    channels: tuple[PositiveInt, ...],
    kernels: tuple[PositiveInt, ...],
    strides: tuple[PositiveInt, ...],
    weakened_share: float,
) -> nn.Module:
    if task.waveform is None:
        raise ValueError(f"it needs a known waveform, and {task.suite} has none")
    front_end = MatchedFilters(
        task.waveform, task.sample_rates_hz[0], task.record_length, parts, min(span, task.record_length)
    )
    layers = conv_stack(1 + sum(parts), channels, kernels, strides)
    return nn.Sequential(
        Weaken(weakened_share), front_end, *layers, MeanAndPeak(), nn.Linear(2 * channels[-1], len(task.classes))
    )

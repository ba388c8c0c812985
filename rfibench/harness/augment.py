"""Random changes to training records that keep their labels true.

Records have the shape (batch, 2, samples). Every draw comes from torch's generator, which each step seeds anew, so an
interrupted run resumes to the same weights.
"""

import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from rfibench.runs.recipe import Augmentation

LONGEST_DELAY = 1 / 8  # of a record
LARGEST_OFFSET = 0.01  # of the sample rate
MOST_NOISE = 1 / 4  # of a record's power
MIXUP_ALPHA = 0.2


def _uniform(iq: Tensor, low: float, high: float) -> Tensor:
    """One number for each record, of shape (batch, 1, 1)."""
    return iq.new_empty(len(iq), 1, 1).uniform_(low, high)


def _turned(iq: Tensor, angle_rad: Tensor) -> Tensor:
    """The records times exp(j angle)."""
    turned, sine = iq * angle_rad.cos(), angle_rad.sin()
    turned[:, :1].addcmul_(iq[:, 1:], sine, value=-1)
    turned[:, 1:].addcmul_(iq[:, :1], sine)
    return turned


def _power(iq: Tensor) -> Tensor:
    """Each record's mean of |x|², of shape (batch, 1, 1)."""
    return torch.linalg.vector_norm(iq, dim=(1, 2), keepdim=True).square() / iq.shape[2]


def phase(iq: Tensor) -> Tensor:
    """Turn each record by any angle."""
    return _turned(iq, _uniform(iq, -math.pi, math.pi))


def time_shift(iq: Tensor) -> Tensor:
    """Delay each record, and move the samples that leave its end to its start.

    The classes of `lfm` differ in the delays between pulses, which a wrap among the pulses would change. Its pulses may
    start at the first sample and never reach the last eighth, so a record is only ever delayed, and by no more.
    """
    delays = torch.randint(int(iq.shape[2] * LONGEST_DELAY) + 1, (len(iq),)).tolist()
    return torch.stack([record.roll(delay, 1) for record, delay in zip(iq, delays, strict=True)])


def frequency_offset(iq: Tensor) -> Tensor:
    """Shift each record in frequency, by so little that a filter for a known chirp still matches it.

    The DC offset stays at 0 Hz. Anywhere else it would be a tone, and a clean record would no longer be clean.
    """
    dc = iq.mean(dim=2, keepdim=True)
    step_rad = math.tau * _uniform(iq, -LARGEST_OFFSET, LARGEST_OFFSET)
    return _turned(iq - dc, step_rad * torch.arange(iq.shape[2], device=iq.device)).add_(dc)


def noise(iq: Tensor) -> Tensor:
    """Add white noise. A weak record loses at most 1 dB, and an emitter 15 dB below a strong one stays above -10 dB."""
    deviation = (_power(iq) * _uniform(iq, 0, MOST_NOISE) / 2).sqrt()
    return iq.addcmul(torch.randn_like(iq), deviation)


def mixup(iq: Tensor) -> tuple[Tensor, float]:
    """Give a share of each record's power, at most half, to the record before it in the batch. Returns that share.

    The caller gives the same share of the loss to that record's label. Powers are matched first, since records differ
    by tens of dB, and a strong one would drown the other at any share.
    """
    drawn = float(torch.distributions.Beta(MIXUP_ALPHA, MIXUP_ALPHA).sample())
    share, power = min(drawn, 1 - drawn), _power(iq)
    gain = (share * power / power.roll(1, 0).clamp_min(1e-20)).sqrt()
    return (iq * math.sqrt(1 - share)).addcmul_(iq.roll(1, 0), gain), share


_OF_ONE_RECORD: dict[str, Callable[[Tensor], Tensor]] = {
    change.__name__: change for change in (phase, time_shift, frequency_offset, noise)
}


def augmented(iq: Tensor, names: Iterable[Augmentation]) -> tuple[Tensor, float]:
    """The records after each named change, and the share that `mixup` gave to their neighbours."""
    share = 0.0
    for name in names:
        if name == "mixup":
            iq, share = mixup(iq)
        else:
            iq = _OF_ONE_RECORD[name](iq)
    return iq, share

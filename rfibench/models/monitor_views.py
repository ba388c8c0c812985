"""What the monitor reads: a few cheap views of a record, and the contrasts that bring a weak emitter out of them."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool1d, pad

from rfibench.kernels.buffers import applies
from rfibench.kernels.views import AXIS, FRAME, POINTS, cpu
from rfibench.models.front_ends import FrontEnd, as_complex, power, tapered_by, unit_power

IMAGE_FLOOR = 0.03  # of the mean power, added to each cell of the spectrogram before its logarithm
DEEP_FLOOR = 0.002  # takes its place in the contrasts, and lies below a weak second emitter


def _means(x: Tensor) -> Tensor:
    """Average each run of eight. A matrix product does that faster than a reduction."""
    return x.unflatten(1, (-1, 8)) @ x.new_full((8,), 1 / 8)


def _peaks(x: Tensor, size: int) -> Tensor:
    return max_pool1d(x, size)


def _taper(length: int, device: torch.device | None = None) -> Tensor:
    """A Hann window of unit energy."""
    return torch.hann_window(length, device=device) * math.sqrt(8 / (3 * length))


class Views(FrontEnd):
    """What tells jammers apart, whatever the record's scale, DC offset and length.

    - Frequency: the means and peaks of the spectra of x, and of x², which shows a BPSK carrier.
    - Lag: the autocorrelation and the spectrum of |x|², which show periods and chip rates, both up close and whole.
    - Time: the envelope and the instantaneous frequency.
    - A small spectrogram.

    The last two are repeated to fill their axis if the record is short, and a fifth output says how short it is.
    """

    frame_taper: Tensor
    taper: Tensor
    ramp: Tensor

    def __init__(self) -> None:
        super().__init__()
        centring = (-1) ** torch.arange(FRAME)  # moves zero frequency to the middle of a frame's spectrum
        self.register_buffer(
            "frame_taper", torch.hamming_window(FRAME) * math.sqrt(2.5 / FRAME) * centring, persistent=False
        )
        self.register_buffer("taper", _taper(POINTS), persistent=False)
        self.register_buffer("ramp", torch.arange(1.0, AXIS + 1)[:, None].log() / 3 - 1, persistent=False)

    def transform(self, iq: Tensor) -> tuple[Tensor, ...]:
        if applies(iq) and not iq.requires_grad and iq.shape[1] == 2 and iq.shape[2] >= FRAME:
            return tuple(map(torch.from_numpy, cpu.views(iq.numpy())))
        return self.definition(iq)

    def definition(self, iq: Tensor) -> tuple[Tensor, ...]:
        """The views in torch's own ops, which a GPU runs and the FLOP counter sees."""
        length = min(iq.shape[2], POINTS) // FRAME * FRAME
        iq = unit_power(iq[:, :, :length] - iq[:, :, :length].mean(dim=2, keepdim=True))
        i, q = iq[:, 0], iq[:, 1]
        x, envelope = as_complex(iq), (i * i).addcmul_(q, q)
        taper = self.taper if length == POINTS else _taper(length, iq.device)

        def padded(signal: Tensor) -> Tensor:
            return signal if length == POINTS else pad(signal, (0, POINTS - length))

        tapered = tapered_by(x, taper)
        bins, squared = (power(torch.fft.fft(padded(signal))) for signal in (tapered, tapered * x))
        frequency = torch.stack([_means(bins), _peaks(bins, 8), _means(squared), _peaks(squared, 8)], dim=2).roll(
            AXIS // 2, dims=1
        )

        correlation = power(torch.fft.rfft(bins))[:, 1:].div_(POINTS)
        beats = power(torch.fft.rfft(padded((envelope - 1).mul_(taper))))[:, 1:]
        lag = torch.stack([correlation[:, :AXIS], _peaks(correlation, 4), beats[:, :AXIS], _peaks(beats, 4)], dim=2)
        lag = torch.cat([lag.add_(0.01).log_().div_(3), self.ramp.expand(iq.shape[0], -1, -1)], dim=2)

        # x[n + 1] conj(x[n]), whose angle is the instantaneous frequency
        now, after = slice(0, length - 8), slice(1, length - 7)
        along = _means((i[:, after] * i[:, now]).addcmul_(q[:, after], q[:, now]))
        across = _means((q[:, after] * i[:, now]).addcmul_(i[:, after], q[:, now], value=-1))
        level = _means(envelope)[:, :-1]
        weight = 2 / (level + 0.25)
        time = torch.stack([(level + 1e-3).log_().div_(2), along * weight, across * weight], dim=2)

        frames = tapered_by(x.unflatten(1, (-1, FRAME)), self.frame_taper)
        image = power(torch.fft.fft(frames)).add_(IMAGE_FLOOR).log_()
        if length < POINTS:
            copies = POINTS // length + 2
            time, image = time.repeat(1, copies, 1)[:, : AXIS - 1], image.repeat(1, copies, 1)[:, : POINTS // FRAME]
        shortness = torch.full_like(level[:, :1], math.log2(POINTS / length))
        return frequency.add_(1e-4).log_().div_(3).mT, lag.mT, time.mT, image[:, None], shortness


def _centred(rows: Tensor) -> Tensor:
    return rows - rows.mean(dim=2, keepdim=True)


def _above_neighbours(rows: Tensor, run: int) -> Tensor:
    """Take from each value the mean of its run."""
    return _centred(rows.reshape(-1, rows.shape[1] * AXIS // run, run)).reshape(-1, *rows.shape[1:])


def _at_half_frequency(rows: Tensor) -> Tensor:
    """Move each line of x² to both of the frequencies of x from which it may come."""
    halved = max_pool1d(rows, 2)
    return torch.cat([halved[:, :, AXIS // 4 :], halved, halved[:, :, : AXIS // 4]], dim=2)


class Contrasts(nn.Module):
    """Adds rows to the views, in which a weak emitter stands out and lines up with the other rows.

    A network could work most of them out, but it learns several times faster when they are given. The views are
    logarithms, so a difference is a ratio. The gains and offsets bring each row to about unit size, and put the bend
    of each ReLU just above the noise.
    """

    distance: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("distance", torch.linspace(-1, 1, AXIS).abs(), persistent=False)

    def forward(self, views: Sequence[Tensor]) -> list[Tensor]:
        frequency, lag, time, image = views
        cells = (image.exp() - (IMAGE_FLOOR - DEEP_FLOOR)).log() / 2 + 0.5
        # A mean of logarithms hardly notices a few strong cells, so it shows what lies beneath a sweep or a tone.
        steady = cells.mean(dim=2)
        changes = cells - steady[:, :, None]
        beneath, bursts = 2 * _centred(cells.mean(dim=3)), (12 * changes - 6).relu().mean(dim=3) - 1
        outlines = torch.cat([steady, 4 * changes.abs().mean(dim=2) - 2, beneath, bursts], dim=1)
        by_bin, by_frame = outlines.repeat_interleave(AXIS // FRAME, dim=2).split(2, dim=1)
        return [
            torch.cat([*self._frequency(frequency), by_bin], dim=1),
            torch.cat(self._lag(lag), dim=1),
            torch.cat([*self._time(time), by_frame[:, :, :-1]], dim=1),
            torch.cat([cells, changes], dim=1),
        ]

    def _frequency(self, view: Tensor) -> list[Tensor]:
        """The mirror image shows the lines that a receiver makes of a strong emitter, and the distance its passband."""
        means, peaks, squared_means, _ = view.split(1, dim=1)
        lines, squared_lines = (3 * _above_neighbours(view[:, 1::2], 16) - 0.5).relu().split(1, dim=1)
        squared = _at_half_frequency(torch.cat([_centred(squared_means), 2 * squared_lines], dim=1))
        peakiness, bands = 3 * (peaks - means) - 1, 4 * _above_neighbours(means, 32)
        return [means, peakiness, lines, bands, squared, means.flip(2), self.distance.expand(view.shape[0], 1, -1)]

    def _lag(self, view: Tensor) -> list[Tensor]:
        rows, ramp = view.split(4, dim=1)
        return [1.5 * _centred(rows), (4.5 * _above_neighbours(rows, 16) - 1.4).relu(), ramp]

    def _time(self, view: Tensor) -> list[Tensor]:
        level, coherence = _centred(view[:, :1]), view[:, 1:].square().sum(dim=1, keepdim=True) - 1
        return [view, (2 * level).tanh(), (6 * level - 2).relu(), coherence]

"""From raw records of shape (batch, 2, samples) to what the networks read. Front ends run in float32."""

from collections.abc import Iterable
from typing import Any, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from rfibench.files import Frozen

TINY = 1e-30


class FrontEnd(nn.Module):
    """Preprocessing inside a model. Its FLOPs are reported apart from the layers'."""

    def forward(self, iq: Tensor) -> Any:
        if not torch.is_autocast_enabled(iq.device.type):
            return self.transform(iq.float())
        with torch.autocast(iq.device.type, enabled=False):
            return self.transform(iq.float())

    def transform(self, iq: Tensor) -> Any:
        raise NotImplementedError

    def fit(self, batches: Iterable[Tensor]) -> None:
        """Take any statistics from training records, before the first step."""


def peak_normalised(iq: Tensor, length: int) -> Tensor:
    """Cut or zero-pad records to a length, and divide each by its largest absolute value."""
    if iq.shape[2] != length:
        iq = pad(iq, (0, length - iq.shape[2]))
    return iq / iq.abs().amax(dim=(1, 2), keepdim=True).clamp_min(TINY)


def unit_power(iq: Tensor) -> Tensor:
    """Scale each record so that its mean of |x|² is 1."""
    return iq * (iq.shape[2] ** 0.5 / torch.linalg.vector_norm(iq, dim=(1, 2), keepdim=True).clamp_min(TINY))


def as_complex(iq: Tensor) -> Tensor:
    return torch.complex(iq[:, 0], iq[:, 1])


def tapered_by(x: Tensor, taper: Tensor) -> Tensor:
    """Multiply a complex tensor by a real window. The window is made complex first, which is faster in torch."""
    return x * torch.complex(taper, torch.zeros_like(taper))


def power(x: Tensor) -> Tensor:
    """Return |x|² of a complex tensor."""
    real, imaginary = torch.view_as_real(x).unbind(-1)
    return (real * real).addcmul_(imaginary, imaginary)


class Waveform(FrontEnd):
    """A front end that gives I and Q as two channels, cut or padded to `length` and scaled into [-1, 1]."""

    def __init__(self, length: int) -> None:
        super().__init__()
        self.length = length

    def transform(self, iq: Tensor) -> Tensor:
        return peak_normalised(iq, self.length)


class SpectrogramSettings(Frozen):
    window: int = Field(256, ge=16)
    overlap: float = Field(0.5, ge=0, le=0.95)
    scale: Literal["linear", "db"] = "linear"
    range_db: float = Field(40, gt=0, description="how far below the record's peak the `db` scale reaches")
    size: tuple[PositiveInt, PositiveInt] = Field((224, 224), description="the image's frames and bins")

    def count_patches(self, patch: tuple[int, int]) -> int:
        """Count the patches that tile the image, and refuse a size that would leave part of it unread."""
        if self.size[0] % patch[0] or self.size[1] % patch[1]:
            raise ValueError(f"patches of {list(patch)} do not tile an image of {list(self.size)}")
        return self.size[0] // patch[0] * (self.size[1] // patch[1])


class Spectrogram(FrontEnd):
    """A front end that gives the spectrogram in jet colours, normalised, of shape (batch, 3, frames, bins)."""

    window: Tensor
    jet_centres: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, length: int, settings: SpectrogramSettings) -> None:
        super().__init__()
        if settings.window > length:
            raise ValueError(f"the STFT's window of {settings.window} is longer than a record of {length}")
        self.length, self.settings = length, settings
        self.hop = max(1, round(settings.window * (1 - settings.overlap)))
        self.register_buffer("window", torch.hamming_window(settings.window), persistent=False)
        self.register_buffer("jet_centres", torch.tensor([3.0, 2.0, 1.0]).view(3, 1, 1), persistent=False)
        self.register_buffer("mean", torch.zeros(3, 1, 1))
        self.register_buffer("deviation", torch.ones(3, 1, 1))

    def levels(self, iq: Tensor) -> Tensor:
        """Return the STFT's magnitudes, scaled into [0, 1] for each record, of shape (batch, frames, bins).

        Zero frequency is in the middle bin.
        """
        frames = peak_normalised(iq, self.length).unfold(2, self.settings.window, self.hop) * self.window
        spectra = power(torch.fft.fft(as_complex(frames))).roll(self.settings.window // 2, dims=2)
        relative = spectra / spectra.amax(dim=(1, 2), keepdim=True).clamp_min(TINY)
        if self.settings.scale == "linear":
            return relative.sqrt()
        return (1 + relative.clamp_min(TINY).log10() * (10 / self.settings.range_db)).clamp_min(0)

    def image(self, iq: Tensor) -> Tensor:
        levels = self.levels(iq)[:, None]
        frames, bins = self.settings.size
        if frames == levels.shape[2] + 1:  # One frame short of the size is padded, which blurs nothing.
            levels = pad(levels, (0, 0, 0, 1))
        jet = (4 * levels - self.jet_centres).abs_().neg_().add_(1.5).clamp_(0, 1)
        if jet.shape[2:] == (frames, bins):
            return jet
        # Plain bilinear sampling would skip rows or columns when it shrinks by more than a half.
        shrinks = jet.shape[2] > 2 * frames or jet.shape[3] > 2 * bins
        return interpolate(jet, (frames, bins), mode="bilinear", antialias=shrinks)

    def transform(self, iq: Tensor) -> Tensor:
        return self.image(iq).sub_(self.mean).div_(self.deviation)

    def fit(self, batches: Iterable[Tensor]) -> None:
        moments, records = torch.zeros(2, 3, dtype=torch.float64, device=self.mean.device), 0
        for iq in batches:
            image = self.image(iq)
            moments += torch.stack([image.mean(dim=(2, 3)), image.square_().mean(dim=(2, 3))]).sum(1)
            records += len(iq)
        mean, square = moments.view(2, 3, 1, 1) / records
        self.mean.copy_(mean)
        self.deviation.copy_((square - mean**2).clamp_min(1e-6).sqrt())

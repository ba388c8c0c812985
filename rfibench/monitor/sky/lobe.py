"""Cutting the main lobe of GPS L1 C/A out of raw samples, with tones and narrow bands turned down."""

import functools
from typing import NamedTuple

import numpy as np

from rfibench.dsp.ca_code import CHIP_RATE_HZ
from rfibench.monitor.series import quantile, squared, transform
from rfibench.recordings.recording import Capture, Recording

L1_HZ = 1575.42e6
PERIOD_S = 1e-3  # of a code
POINTS = 2048  # The main lobe is resampled to this many samples a period, which is two a chip.
BINS_HZ = np.fft.fftfreq(POINTS, PERIOD_S / POINTS)
GLANCE_PERIODS, FEWEST_PERIODS = 20, 5  # in one glance at the sky
TAPER_S = 1e-4  # at each end of the samples, so that a strong tone does not leak over the whole lobe
FOLDS = 4  # of the code's spectrum on each side, past which its sidelobes hold under 1% of its power
LOUDEST_BIN = 2.5  # times the usual bin. Noise and satellites stay under this, and what passes it is turned down.
SCALE_STRIDE = 97  # The scale only has to keep squares within float32, so a few samples set it.
LOUD_SHARE = 0.03  # of the lobe's power


def code_density(offset_hz: np.ndarray) -> np.ndarray:
    """Return the power density of a C/A signal at this distance from its carrier, as a share of its peak."""
    return np.sinc(offset_hz / CHIP_RATE_HZ) ** 2


class Tuning(NamedTuple):
    """Where L1 lies in a capture's samples.

    The band's centre lies at `if_hz` in the samples, and L1 lies `l1_hz` from that centre. A receiver whose clock is
    off moves every satellite by `clock_hz`, and makes a code's period longer by the share `stretch`.
    """

    rate_hz: float
    is_real: bool
    if_hz: float
    l1_hz: float
    clock_hz: float = 0.0
    stretch: float = 0.0

    @classmethod
    def of(cls, recording: Recording, capture: Capture) -> "Tuning | None":
        """Return None if L1 is outside the band. If the centre frequency is unknown, L1 is taken to be the centre."""
        l1_hz = L1_HZ - capture.centre_frequency_hz if capture.centre_frequency_hz else 0.0
        tuning = cls(recording.sample_rate_hz, recording.is_real, recording.if_frequency_hz or 0.0, l1_hz)
        return tuning if tuning.holds(np.array(l1_hz)) else tuning.other_reading()

    def other_reading(self) -> "Tuning | None":
        """Some files give the oscillator's frequency as the centre. If centre and IF add up to L1, it may be at IF."""
        return self._replace(l1_hz=0.0) if self.l1_hz and abs(self.l1_hz - self.if_hz) < 1 else None

    def holds(self, offset_hz: np.ndarray) -> np.ndarray:
        """Say which of these frequencies, counted from the band's centre, the samples hold."""
        half_hz = self.rate_hz / 2
        if self.is_real:
            return (self.if_hz + offset_hz) // half_hz == self.if_hz // half_hz
        return np.abs(offset_hz) < half_hz

    def pickup(self, from_l1_hz: np.ndarray) -> np.ndarray:
        """Return how much of what lies at this distance from L1 a plain correlator picks up, against 1 at L1 itself.

        That is the code's density with its sidelobes folded in, since the correlator's replica is sampled too.
        """
        return code_density(from_l1_hz + self.rate_hz * np.arange(-FOLDS, FOLDS + 1)[:, None]).sum(axis=0)

    def samples_in(self, periods: int) -> int:
        return round(periods * PERIOD_S * self.rate_hz * (1 + self.stretch))

    def periods_in(self, samples: int) -> int:
        """Say how many milliseconds a glance at this many samples takes in. A stretch may leave the last one short."""
        return min(int(samples / (PERIOD_S * self.rate_hz) + 0.01), GLANCE_PERIODS)


class Lobe(NamedTuple):
    """The main lobe at baseband, as `blocks` of shape (periods, `POINTS`), whose zero frequency is `centre_hz` from L1.

    Each bin of a block's spectrum has been multiplied by its entry in `gains`, which took `removed` off its power.
    `loud` holds what was so removed, as blocks of its own, if that is enough to matter.
    `pickup` is each bin's weight in a correlator's noise. `beyond` is the power outside the lobe and `reach` the number
    of bins there, both weighted in the same way.
    The samples were divided by `scale`.
    """

    blocks: np.ndarray
    centre_hz: float
    gains: np.ndarray
    removed: np.ndarray
    loud: np.ndarray | None
    pickup: np.ndarray
    beyond: float
    reach: float
    scale: float

    @classmethod
    def of(cls, samples: np.ndarray, tuning: Tuning, periods: int) -> "Lobe":
        """Take the first `periods` milliseconds of float32 samples, which have one column if real and two if not."""
        length = tuning.samples_in(periods)
        x = np.ascontiguousarray(samples[:length])
        x = (x if tuning.is_real else x.view(np.complex64))[:, 0]
        x = x - x.mean()
        scale = float(np.abs(x[::SCALE_STRIDE]).max()) or 1.0
        x.view(np.float32)[:] *= np.float32(1 / scale)
        taper = np.hanning(2 * round(TAPER_S * tuning.rate_hz)).astype(np.float32).reshape(2, -1)
        x[: taper.shape[1]] *= taper[0]
        x[-taper.shape[1] :] *= taper[1]
        spectrum, step_hz = transform(x, length), tuning.rate_hz / length

        # Each bin of a block stands for `periods` bins of this longer spectrum.
        middle = round((tuning.if_hz + tuning.l1_hz + tuning.clock_hz) / step_hz)
        first = (middle - periods * POINTS // 2 - periods // 2) % length
        bins = np.fft.ifftshift(spectrum.take(first + np.arange(periods * POINTS), mode="wrap").reshape(POINTS, -1), 0)
        held = tuning.holds(tuning.l1_hz + tuning.clock_hz + BINS_HZ)
        power = squared(bins).sum(axis=1) * held + np.float32(1e-30)
        usual = quantile(power[held & (np.abs(BINS_HZ) < 0.6 * CHIP_RATE_HZ)], 0.5)
        gains = np.sqrt(np.minimum(1, LOUDEST_BIN * usual / power)) * held
        removed = power * (1 - gains**2)
        matters = removed.sum() > LOUD_SHARE * power.sum()
        blocks, loud = _blocks(bins, gains), _blocks(bins, np.sqrt(1 - gains**2) * held) if matters else None

        centre_hz = middle * step_hz - tuning.if_hz - tuning.l1_hz
        within, outside = _pickups(tuning, length, periods)
        groups = spectrum[: len(outside) * periods].reshape(-1, periods)
        beyond, reach = float(np.vecdot(groups, groups).real @ outside), float(outside.sum())
        return cls(blocks, centre_hz, gains, removed, loud, within * held, beyond, reach, scale)

    def noise_density(self, left: np.ndarray) -> float:
        """Return the white noise, in power a hertz, that would harm a plain correlator as much as these samples do.

        `left` is the power that each bin still has once the satellites are taken out. What was turned down counts
        again here. Power beyond the lobe can only add to the result, since a passband that takes noise away there
        takes the satellites' power too.
        """
        within, bins = float((left + self.removed) @ self.pickup), float(self.pickup.sum())
        return max(within / bins, (within + self.beyond) / (bins + self.reach)) * PERIOD_S


def _blocks(bins: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Go from the long spectrum, which has a row for each bin of a block, to a row of samples for each period."""
    periods = bins.shape[1]
    samples = np.fft.ifft(np.roll(bins * gains[:, None], -(periods // 2)).ravel()) * np.float32(bins.size)
    return samples.reshape(periods, POINTS)


@functools.lru_cache(8)
def _pickups(tuning: Tuning, length: int, periods: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight of each bin of the lobe, and of each kilohertz of the whole spectrum that lies outside it."""
    in_samples_hz = (np.arange(length // periods) + 0.5) * periods * tuning.rate_hz / length
    offset_hz = (in_samples_hz - tuning.if_hz + tuning.rate_hz / 2) % tuning.rate_hz - tuning.rate_hz / 2
    from_l1_hz = offset_hz - tuning.l1_hz - tuning.clock_hz
    is_outside = tuning.holds(offset_hz) & (np.abs(from_l1_hz) > BINS_HZ.max())
    return tuning.pickup(BINS_HZ), tuning.pickup(from_l1_hz) * is_outside

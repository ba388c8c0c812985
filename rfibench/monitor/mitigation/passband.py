"""Where the wanted signal lies in a capture's complex samples, and how much of it the front end passes."""

from dataclasses import replace

import numpy as np

from rfibench.dsp.ca_code import CHIP_RATE_HZ
from rfibench.monitor.mitigation.lobe import CORE, Lobe
from rfibench.monitor.series import quantile
from rfibench.monitor.sky.lobe import Tuning
from rfibench.monitor.windows import Axes
from rfibench.recordings.recording import Capture, Recording

OTHER_CHIP_RATE_HZ = 10 * CHIP_RATE_HZ  # of the code that a band without L1 is taken to hold at its centre, as L5 does
FEWEST_CLEAN_WINDOWS = 8  # from which the passband is learnt
PASSED_SHARE = 0.35  # of the density at the carrier, which the satellites' own hump lifts by a few decibels
FLAT, STEP = 1.6, 4.0  # ratios of power: within a shelf, and from a shelf to what lies over and under it
NARROWEST_SHELF = 0.2  # of the band
STOPBAND_SHARE = 0.03  # of the band, in which the spectrum is lowest


class Passband:
    """Learns a capture's passband from the monitor's spectra. `clean` is that of a baseline, if there is one."""

    def __init__(self, recording: Recording, capture: Capture, clean: np.ndarray | None) -> None:
        axes, tuning, self._is_real = Axes.of(recording, 1), Tuning.of(recording, capture), recording.is_real
        # The monitor puts a quarter of the rate of real samples at 0 Hz, and the filters put it at half of theirs.
        carrier = axes.offset + (tuning.l1_hz / axes.rate_hz if tuning else 0.0) + 0.5 * recording.is_real
        chip_rate = (CHIP_RATE_HZ if tuning else OTHER_CHIP_RATE_HZ) / recording.complex_rate_hz
        self._lobe = Lobe(carrier, min(chip_rate, 0.5))
        self._clean = None if clean is None else self._reordered(clean)
        self._jammed: np.ndarray | None = None

    def learn(self, clean: np.ndarray, jammed: np.ndarray) -> None:
        """Take in the spectra of a look's clean windows, and of those with an emitter."""
        if self._clean is None and len(clean) >= FEWEST_CLEAN_WINDOWS:
            self._clean = self._reordered(np.median(clean, axis=0))
        if len(jammed):
            self._jammed = self._reordered(jammed.mean(axis=0))

    def noise_in(self, spectra: np.ndarray) -> np.ndarray:
        """Give each window's power as a correlator feels it, in the units of `Lobe.noise`."""
        return self._lobe.felt(self._reordered(spectra)) * int(spectra.shape[1])

    def lobe(self) -> Lobe:
        """Give the wanted signal's lobe, with the front end's reach if the spectra so far show that."""
        spectrum = self._clean
        if spectrum is None and self._jammed is not None:
            spectrum = _under_the_jammer(self._jammed, self._at_the_carrier(self._jammed))
        if spectrum is None:
            return self._lobe
        apart = self._chips_apart(len(spectrum))
        edge = apart[spectrum < PASSED_SHARE * self._at_the_carrier(spectrum)].min(initial=apart.max())
        last_passed = edge - 1 / (len(spectrum) * self._lobe.chip_rate)
        # Rounded down to half a chip rate, it stays the same from one look to the next.
        return replace(self._lobe, reach=int(2 * last_passed) / 2)

    def _reordered(self, spectra: np.ndarray) -> np.ndarray:
        """Put the monitor's bins in the order of a DFT of the samples that the filters take."""
        return spectra if self._is_real else np.fft.ifftshift(spectra, axes=-1)

    def _chips_apart(self, bins: int) -> np.ndarray:
        return np.abs(self._lobe.in_chips(np.fft.fftfreq(bins)))

    def _at_the_carrier(self, spectrum: np.ndarray) -> float:
        apart = self._chips_apart(len(spectrum))
        return float(np.median(spectrum[apart <= max(CORE, 2 * apart.min())]))


def _under_the_jammer(spectrum: np.ndarray, jammer: float) -> np.ndarray | None:
    """Recover the passband, if it shows as a flat shelf beside a jammer of this density and falls away beyond that.

    A shelf that does not fall may be the floor of a stopband, which holds no signal.
    """
    levels = np.sort(spectrum[(spectrum < jammer / STEP) & (spectrum > quantile(spectrum, STOPBAND_SHARE) * STEP)])
    counts = np.searchsorted(levels, levels * FLAT) - np.arange(len(levels))
    if counts.max(initial=0) < NARROWEST_SHELF * len(spectrum):
        return None
    return np.minimum(spectrum, levels[counts.argmax()] * FLAT)

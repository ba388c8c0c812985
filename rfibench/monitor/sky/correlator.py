"""Finding and measuring satellites in the main lobe. Each one that is found is subtracted before the next is tried.

The subtraction keeps a strong satellite's cross-correlations from passing for others, and keeps the satellites' own
power out of the noise against which they are measured.
"""

import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rfibench.dsp.ca_code import CHIP_RATE_HZ, CHIPS, ca_codes
from rfibench.monitor.series import decibels, squared, transform
from rfibench.monitor.sky.lobe import BINS_HZ, PERIOD_S, POINTS, Lobe, code_density
from rfibench.parallel import parallel_map

SEARCH_HZ = 10e3  # A satellite's Doppler shift takes up half of this range, and a good clock the other half.
CODES_AT_ONCE = 4  # few enough to stay in a core's cache
# A peak must be as rare in noise as a normal value that lies this many deviations out.
WORTH_TRYING = 4.3  # A search has 2.7 million cells, of which noise lifts about twenty this high,
NEW = 6.4  # and once in 3,000 searches one this high.
KNOWN = 5.4  # A known satellite has only 2,048 cells.
APART_CHIPS = 1.7  # Nearer peaks of one code run into each other, as a satellite's and its reflections' do.
MOST_PEAKS = 2  # of one code
SETTLED_HZ = 30.0  # A Doppler shift that is this far off costs 0.01 dB.
FRACTIONS = np.linspace(-0.5, 0.5, 9)  # of a sample, at which a peak's top is sought
LAG_CHIPS = np.arange(POINTS) * CHIPS / POINTS


class Effort(NamedTuple):
    """How many milliseconds a search adds up, and how finely it steps through the Doppler shifts."""

    periods: int
    step_hz: float


# These find nearly every satellite from about 38, 40 and 42 dB-Hz.
THOROUGH, QUICK, ROUGH = Effort(10, 500.0), Effort(5, 500.0), Effort(5, 800.0)


class Candidate(NamedTuple):
    """Where a satellite may be. `doppler_hz` counts from L1, so it includes the error of the receiver's clock."""

    prn: int
    doppler_hz: float


class Peak(NamedTuple):
    """One signal with a C/A code. It is `steady` if it is there in both halves of the samples.

    A code's spectrum is a comb of uneven lines, so a tone harms one code more than another. `own_noise` is the noise
    density by which this one is worse off than the average code, and is negative if it is better off.
    """

    prn: int
    doppler_hz: float
    delay_chips: float
    power: float
    steady: bool
    own_noise: float


class Correlator:
    """Holds the peaks that have been found in a lobe, and what is left of the lobe without them."""

    def __init__(self, lobe: Lobe) -> None:
        self.lobe, self.left = lobe, lobe.blocks.copy()
        self.peaks: list[Peak] = []

    def noise_density(self) -> float:
        return self.lobe.noise_density(squared(transform(self.left)).mean(axis=0))

    def confirm(self, candidates: Iterable[Candidate], deviations: float) -> None:
        """Measure each candidate, strongest first, and keep those whose peak stands out by this many deviations."""
        for candidate in candidates:
            # A spoofer may share the satellite's Doppler shift, so one candidate can give a second peak.
            needed = deviations
            while self._take(candidate, needed):
                needed = NEW

    def search(self, effort: Effort = THOROUGH) -> None:
        """Look for every code at every delay and Doppler shift, and confirm the highest peaks."""
        dopplers_hz = self.lobe.centre_hz + np.arange(-SEARCH_HZ, SEARCH_HZ + 1, effort.step_hz)
        blocks = self.left[: effort.periods]
        spectra = [self._spectra(blocks, doppler_hz) * self._gains(doppler_hz) for doppler_hz in dopplers_hz]

        def search_codes(first: int) -> list[tuple[float, Candidate]]:
            codes = _code_spectra()[first : first + CODES_AT_ONCE, None].conj()
            grids = np.stack([_profile(codes * each) for each in spectra], axis=1)
            return [
                (height, Candidate(first + number + 1, float(dopplers_hz[row])))
                for number, grid in enumerate(grids)
                for height, row in _highest_cells(grid, len(blocks))
            ]

        parts = parallel_map(search_codes, range(0, len(ca_codes()), CODES_AT_ONCE))
        found = [each for part in parts for each in part]
        self.confirm([candidate for _, candidate in sorted(found, reverse=True)], NEW)

    def _carrier(self, doppler_hz: float) -> np.ndarray:
        return _turning((doppler_hz - self.lobe.centre_hz) * PERIOD_S / POINTS * np.arange(POINTS))

    def _spectra(self, blocks: np.ndarray, doppler_hz: float) -> np.ndarray:
        return transform(blocks * self._carrier(doppler_hz).conj())

    def _gains(self, doppler_hz: float) -> np.ndarray:
        return np.roll(self.lobe.gains, -round((doppler_hz - self.lobe.centre_hz) * PERIOD_S))

    def _own_noise(self, prn: int, doppler_hz: float) -> float:
        if self.lobe.loud is None:
            return 0.0
        own, usual = squared(_code_spectra()[prn - 1]), code_density(BINS_HZ)
        loud = squared(self._spectra(self.lobe.loud, doppler_hz)).mean(axis=0)
        return float(loud @ (own - usual / (CHIP_RATE_HZ * PERIOD_S))) * PERIOD_S

    def _take(self, candidate: Candidate, deviations: float, may_retune: bool = True) -> bool:
        """Subtract and keep the candidate's highest new peak, if it has one. Say whether it seems to have another."""
        prn, doppler_hz = candidate
        taken = [peak.delay_chips for peak in self.peaks if peak.prn == prn]
        if len(taken) >= MOST_PEAKS:
            return False
        code = _code_spectra()[prn - 1] * self._gains(doppler_hz)
        products = self._spectra(self.left, doppler_hz) * code.conj()
        profile = _profile(products) * np.float32(POINTS**2)
        tops = np.where((profile >= np.roll(profile, 1)) & (profile >= np.roll(profile, -1)), profile, 0)
        for delay_chips in taken:
            tops[_are_near(LAG_CHIPS, delay_chips)] = 0
        lag = int(tops.argmax())
        floor, bar = _floor_and_bar(profile[~_are_near(LAG_CHIPS, LAG_CHIPS[lag])], len(products), deviations)
        if tops[lag] < floor + (bar - floor) / 2:  # Between samples and Doppler steps, a peak loses half at most.
            return False

        delay, prompts = _top_of(products, lag)
        # The carrier turns from one period to the next. A data bit flips one turn in twenty at most.
        turn = np.vdot(prompts[:-1], prompts[1:]) * np.exp(-2j * np.pi * (doppler_hz - self.lobe.centre_hz) * PERIOD_S)
        error_hz = float(np.angle(turn)) / (2 * np.pi * PERIOD_S)
        if may_retune and abs(error_hz) > SETTLED_HZ:
            return self._take(Candidate(prn, doppler_hz + error_hz), deviations, may_retune=False)
        powers, delay_chips = squared(prompts), delay * CHIPS / POINTS
        if powers.mean() < bar or _are_near(np.array(taken), delay_chips).any():
            return False

        energy = float(squared(code).sum())
        replica = np.fft.ifft(code * _delaying(delay)) * POINTS * self._carrier(doppler_hz + error_hz)
        self.left -= (prompts / energy)[:, None] * replica
        halves = [half.mean() - floor for half in np.array_split(powers, 2)]
        power = (float(powers.mean()) - floor) / energy**2
        steady, doppler_hz = bool(min(halves) > max(halves) / 4), doppler_hz + error_hz
        self.peaks.append(Peak(prn, doppler_hz, delay_chips, power, steady, self._own_noise(prn, doppler_hz)))
        return bool(tops[~_are_near(LAG_CHIPS, delay_chips)].max() > bar)


def weakest_dbhz(periods: int) -> float:
    """Return the C/N0 under which a known satellite is lost, in this many milliseconds of white noise."""
    share_in_lobe = float(code_density(BINS_HZ).sum()) / (CHIP_RATE_HZ * PERIOD_S)
    return decibels((_gamma_quantile(periods, KNOWN) - 1) / (PERIOD_S * share_in_lobe))


def chips_after(delay_chips: np.ndarray | float, other_chips: float) -> np.ndarray:
    """Return how far a delay lies after another, going the shorter way round the code."""
    apart = np.subtract(delay_chips, other_chips)
    return np.asarray(apart - CHIPS * np.rint(apart / CHIPS))


def _are_near(delays_chips: np.ndarray, other_chips: float) -> np.ndarray:
    return np.abs(chips_after(delays_chips, other_chips)) < APART_CHIPS


@functools.cache
def _code_spectra() -> np.ndarray:
    """Return the Fourier series of each code's rectangular chips, for a power of 1, as far as the lobe holds it."""
    harmonics = np.rint(BINS_HZ * PERIOD_S).astype(int)
    series = transform(1.0 - 2 * ca_codes()).take(harmonics, axis=1, mode="wrap") * np.sinc(harmonics / CHIPS)
    return series.astype(np.complex64)


def _delaying(samples: np.ndarray | float) -> np.ndarray:
    """Return the factors by which a delay multiplies the bins of a spectrum."""
    return _turning(np.multiply.outer(samples, -PERIOD_S / POINTS * BINS_HZ))


def _turning(turns: np.ndarray) -> np.ndarray:
    """Return exp(2 pi j turns). The sine and cosine of float32 are several times faster than the complex function."""
    angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1).view(np.complex64)[..., 0]


@functools.cache
def _fractional_advances() -> np.ndarray:
    return _delaying(-FRACTIONS).T.copy()


def _profile(products: np.ndarray) -> np.ndarray:
    """From the cross-spectra of some periods, return the mean power of their correlations at each lag."""
    parts = np.fft.ifft(products).view(np.float32)
    sums = np.einsum("...pn,...pn->...n", parts, parts)
    return (sums[..., ::2] + sums[..., 1::2]) / np.float32(products.shape[-2])


def _top_of(products: np.ndarray, lag: int) -> tuple[float, np.ndarray]:
    """Return the delay, in samples, at which a peak is highest, and each period's correlation there."""
    prompts = (products * _delaying(-lag)) @ _fractional_advances()
    best = int(squared(prompts).sum(axis=0).argmax())
    return lag + float(FRACTIONS[best]), prompts[:, best].copy()


def _highest_cells(grid: np.ndarray, periods: int) -> list[tuple[float, int]]:
    """Return the height and the row of the highest cells at distinct delays, in one code's grid of Doppler and lag."""
    heights, mean, found = grid.max(axis=0), float(grid.mean()), []
    for _ in range(MOST_PEAKS):
        lag = int(heights.argmax())
        if heights[lag] > mean * _gamma_quantile(periods, WORTH_TRYING):
            found.append((float(heights[lag]), int(grid[:, lag].argmax())))
        heights[_are_near(LAG_CHIPS, LAG_CHIPS[lag])] = 0
    return found


def _floor_and_bar(profile: np.ndarray, periods: int, deviations: float) -> tuple[float, float]:
    """Return the mean of a profile, and the height that a peak must pass.

    Noise averages out over the periods, and periodic interference does not. So the bar follows the spread that the
    profile really has, leaving out its few highest lags, where a second peak may lie.
    """
    rest = np.partition(profile, -8)[:-8].astype(np.float64)
    floor = float(rest.mean()) + 1e-30
    shape = min(max(floor**2 / (float(rest.var()) + 1e-60), 0.5), periods)
    return floor, floor * _gamma_quantile(shape, deviations)


def _gamma_quantile(shape: float, deviations: float) -> float:
    """Return a quantile of the gamma distribution with a mean of 1, by the approximation of Wilson and Hilferty."""
    return (1 - 1 / (9 * shape) + deviations / math.sqrt(9 * shape)) ** 3

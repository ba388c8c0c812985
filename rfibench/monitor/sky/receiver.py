"""A small GPS receiver that takes glances at the sky, and remembers the satellites and its clock between them."""

import math
import statistics
import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rfibench.monitor.series import decibels
from rfibench.monitor.sky.correlator import KNOWN, QUICK, ROUGH, SEARCH_HZ, THOROUGH, Candidate, Correlator, Peak
from rfibench.monitor.sky.lobe import FEWEST_PERIODS, GLANCE_PERIODS, L1_HZ, Lobe, Tuning
from rfibench.monitor.sky.readings import Satellite

RANKS = 5  # The strongest satellites are compared by rank, since within hours their PRNs change but not their levels.
READING_GLANCES = 5  # The mean of this many has a deviation of 0.25 dB at 38 dB-Hz.
CLOCK_PERIODS = 8  # In this many, a clock that is 100 ppm off moves the code by less than a chip.
EDGE_HZ = 5e3  # Doppler shifts stay within this, so a sky whose middle lies further out shows the clock's error.
CROWDING = 1.5  # Satellites that raise the noise by this factor hide weaker ones behind their cross-correlations.
PEEKED, CHANGED_POWER_DB = 3, 1.5
CHANGED_NOISE_DB = 0.3  # A few spoofed satellites add this much to the noise.
MEMORY_S = 60.0  # for which a satellite that is not seen is still tried


class Glance(NamedTuple):
    """The peaks in `periods` milliseconds of samples, strongest first, and the noise density in full scales a hertz."""

    periods: int
    peaks: tuple[Peak, ...]
    noise: float

    def cn0_dbhz(self, peak: Peak) -> float:
        """Return the C/N0 that a peak would have with the average code."""
        return decibels(peak.power / self.noise)

    def noise_of(self, peak: Peak) -> float:
        """Return the noise density that a peak's own code picks up. The floor allows for errors in the two terms."""
        return max(self.noise + peak.own_noise, self.noise / 100)

    @property
    def strongest(self) -> list[Peak]:
        """The strongest peak of each PRN, strongest first."""
        by_prn = {peak.prn: peak for peak in reversed(self.peaks)}
        return [peak for peak in self.peaks if by_prn[peak.prn] is peak]

    @property
    def levels_dbhz(self) -> list[float]:
        """The C/N0 of each PRN, strongest first."""
        return [self.cn0_dbhz(peak) for peak in self.strongest]

    def distance_db(self, other: "Glance") -> float:
        """Say how far the strongest satellites of two glances differ, which is infinite if only one has any."""
        mine, theirs = self.levels_dbhz[:RANKS], other.levels_dbhz[:RANKS]
        if not (mine and theirs):
            return math.inf if mine or theirs else 0.0
        return abs(statistics.median(one - another for one, another in zip(mine, theirs, strict=False)))


class SkyReceiver:
    """`glance` measures the known satellites in some samples, and `search` then looks for others in the same ones."""

    def __init__(self, tuning: Tuning) -> None:
        self.tuning, self.has_seen = tuning, False
        self.known: dict[tuple[int, bool], tuple[float, Peak]] = {}  # by PRN and by whether the peak is its second

    def glance(self, samples: np.ndarray, time_s: float) -> Glance:
        self._samples, self._time_s = samples, time_s
        self._correlator = Correlator(Lobe.of(samples, self.tuning, self.tuning.periods_in(len(samples))))
        self.known = {key: each for key, each in self.known.items() if time_s - each[0] < MEMORY_S}
        self._all_noise = self._correlator.noise_density() * self._correlator.lobe.scale**2
        self._correlator.confirm(self._candidates(), KNOWN)
        return self._result()

    def has_changed(self, samples: np.ndarray) -> bool:
        """Peek briefly at a few satellites, and say whether they or the noise are unlike those of the last glance.

        This costs a fifth of a glance.
        """
        correlator = Correlator(lobe := Lobe.of(samples, self.tuning, FEWEST_PERIODS))
        if abs(decibels(correlator.noise_density() * lobe.scale**2 / self._all_noise)) > CHANGED_NOISE_DB:
            return True
        correlator.confirm(self._candidates()[:PEEKED], KNOWN)
        now = sum(peak.power for peak in correlator.peaks[:PEEKED]) * lobe.scale**2
        before = sum(peak.power for peak in self._last.peaks[:PEEKED])
        return abs(decibels(now) - decibels(before)) > CHANGED_POWER_DB

    def search(self) -> Glance:
        """Search the samples of the last glance, and once more if what is found shows that satellites may be hidden."""
        noise = self._correlator.noise_density()
        self._correlator.search(QUICK if len(self._correlator.peaks) >= RANKS else THOROUGH)
        found = self._result()
        if not found.peaks:
            other = None if self.has_seen else self.tuning.other_reading()
            if other and _strong_peaks(self._samples, other):
                return self.retune(other)
            return found
        if (
            abs((middle_hz := statistics.fmean(peak.doppler_hz for peak in found.peaks)) - self.tuning.clock_hz)
            > EDGE_HZ
        ):
            self.tuning = self.tuning._replace(clock_hz=middle_hz)
            self.glance(self._samples, self._time_s)
        elif noise < CROWDING * self._correlator.noise_density():
            return found
        self._correlator.search()
        return self._result()

    def retune(self, tuning: Tuning) -> Glance:
        """Take up a tuning at which satellites have shown, and search the samples of the last glance with it."""
        self.tuning, self.has_seen = tuning, True
        self.glance(self._samples, self._time_s)
        return self.search()

    def _candidates(self) -> list[Candidate]:
        known = sorted((peak for _, peak in self.known.values()), key=lambda peak: -peak.power)
        return [Candidate(peak.prn, peak.doppler_hz) for peak in known]

    def _result(self) -> Glance:
        lobe = self._correlator.lobe
        unit = lobe.scale**2
        peaks = [p._replace(power=p.power * unit, own_noise=p.own_noise * unit) for p in self._correlator.peaks]
        peaks.sort(key=lambda peak: -peak.power)
        glance = Glance(len(lobe.blocks), tuple(peaks), self._correlator.noise_density() * unit)
        strongest, self.has_seen = glance.strongest, self.has_seen or bool(peaks)
        self.known |= {(peak.prn, peak not in strongest): (self._time_s, peak) for peak in peaks}
        self._last = glance
        return glance


def _strong_peaks(samples: np.ndarray, tuning: Tuning) -> list[Peak]:
    """Search just hard enough to tell whether the satellites are at this tuning."""
    correlator = Correlator(Lobe.of(samples, tuning, min(tuning.periods_in(len(samples)), CLOCK_PERIODS)))
    correlator.search(ROUGH)
    return correlator.peaks


def find_clock(samples: np.ndarray, tuning: Tuning, most_ppm: float, stop: threading.Event) -> Tuning | None:
    """Search ever further from L1 until a satellite shows, and return the tuning at which it does."""
    steps = int((most_ppm * 1e-6 * L1_HZ + SEARCH_HZ) / (2 * SEARCH_HZ))
    for step in (sign * size for size in range(1, steps + 1) for sign in (1, -1)):
        if stop.is_set():
            break
        if peaks := _strong_peaks(samples, tuning._replace(clock_hz=2 * SEARCH_HZ * step)):
            return _with_stretch(samples, tuning._replace(clock_hz=peaks[0].doppler_hz), peaks[0].prn)
    return None


def _with_stretch(samples: np.ndarray, tuning: Tuning, prn: int) -> Tuning:
    """Find how the clock moves the code, by trying the three ways on one satellite.

    One crystal moves the carrier and the code alike, or in opposite ways if the spectrum is inverted. An error of the
    tuner alone leaves the code as it is.
    """

    def power_at(tuning: Tuning) -> float:
        correlator = Correlator(Lobe.of(samples, tuning, tuning.periods_in(len(samples))))
        correlator.confirm([Candidate(prn, tuning.clock_hz)], KNOWN)
        return max((peak.power for peak in correlator.peaks), default=0.0)

    return max((tuning._replace(stretch=sign * tuning.clock_hz / L1_HZ) for sign in (-1, 0, 1)), key=power_at)


def mean_satellites(glances: Sequence[Glance]) -> tuple[Satellite, ...]:
    """Average each satellite's C/N0 over the glances in which it was seen. Seen in just one of many, it is left out."""
    seen: defaultdict[int, list[tuple[float, int, float]]] = defaultdict(list)
    for glance in glances:
        for peak in glance.strongest:
            seen[peak.prn].append((peak.power / glance.noise_of(peak), glance.periods, peak.doppler_hz))
    satellites = []
    for prn, rows in sorted(seen.items()):
        if len(rows) < min(2, len(glances)):
            continue
        ratios, periods, dopplers_hz = zip(*rows, strict=True)
        cn0_dbhz, doppler_hz = decibels(statistics.fmean(ratios, periods)), statistics.median_low(dopplers_hz)
        satellites.append(Satellite(prn=prn, cn0_dbhz=round(cn0_dbhz, 1), doppler_hz=round(doppler_hz)))
    return tuple(satellites)


def satellites_in(samples: np.ndarray, receiver: SkyReceiver, clock_ppm: float = 0.0) -> tuple[Satellite, ...]:
    """Find and measure the satellites in the first 100 ms of some samples. Under 5 ms are too few to show any.

    The receiver keeps what it found, so that a second call can measure the same satellites in other samples.
    """
    glances: list[Glance] = []
    while len(glances) < READING_GLANCES and receiver.tuning.periods_in(len(samples)) >= FEWEST_PERIODS:
        glance = receiver.glance(samples, 0.0)
        if not glances:
            glance = receiver.search()
            if not receiver.has_seen and (tuning := find_clock(samples, receiver.tuning, clock_ppm, threading.Event())):
                glance = receiver.retune(tuning)
        glances.append(glance)
        samples = samples[receiver.tuning.samples_in(GLANCE_PERIODS) :]
    return mean_satellites(glances)

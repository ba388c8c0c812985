"""Predicting what filters do to C/N0, with no satellite in view.

A filter runs twice on an excerpt: as it is, and with a faint probe added that has the wanted signal's spectrum. The
difference shows how much of a satellite would pass, also where the filter reacts to the samples, and the first run
shows how much noise and interference are left.
"""

import functools
from typing import NamedTuple, Protocol

import numpy as np

from rfibench.monitor.mitigation.analytic import as_complex, as_read
from rfibench.monitor.mitigation.converter import COARSE_LEVELS, coarse_pair, levels_in, with_probe
from rfibench.monitor.mitigation.frames import TINY
from rfibench.monitor.mitigation.lobe import Lobe
from rfibench.monitor.series import decibels

PROBE = 0.03  # The probe's density at the carrier, against that of the noise which the filters leave.
MARGIN = 16  # One part in this many, at each end of an excerpt, does not count.


class Filter(Protocol):
    """Takes complex samples, and gives as many, with no delay. `cost_ns` is about what a sample takes on one core."""

    @property
    def name(self) -> str: ...

    @property
    def cost_ns(self) -> float: ...

    def __call__(self, x: np.ndarray) -> np.ndarray: ...


Chain = tuple[Filter, ...]


class Score(NamedTuple):
    """Filters in turn, the `noise` that they leave, and the share of a satellite's amplitude that they pass.

    `passed` counts only the signal's core. `passed_wide` counts all of its side lobes, which a front end may lack.
    """

    chain: Chain
    noise: float
    passed: float = 1.0
    passed_wide: float = 1.0

    @property
    def sinr_db(self) -> float:
        """A satellite's power over the noise, which differs from its C/N0 by a constant."""
        return decibels(max(self.passed, 0) ** 2 / self.noise)

    @property
    def wide_sinr_db(self) -> float:
        return decibels(max(self.passed_wide, 0) ** 2 / self.noise)


def filtered(x: np.ndarray, chain: Chain) -> np.ndarray:
    for stage in chain:
        x = stage(x)
    return x


class _Outputs(dict[Chain, np.ndarray]):
    """What each chain makes of some samples. Chains that begin alike share that work."""

    def __init__(self, samples: np.ndarray) -> None:
        super().__init__({(): as_complex(samples)})

    def __missing__(self, chain: Chain) -> np.ndarray:
        self[chain] = chain[-1](self[chain[:-1]])
        return self[chain]


class Trial:
    """An excerpt of samples as they were read. Unless it is `whole`, its ends are no real edges and do not count.

    The probe goes through the receiver's converter, as a satellite does. Otherwise a filter that merely predicts
    clipped or coarse values would seem to leave a signal and no noise.
    """

    def __init__(self, samples: np.ndarray, lobe: Lobe, whole: bool) -> None:
        self.samples, self.lobe, self._plain = samples, lobe, _Outputs(samples)
        self.length = len(self._plain[()])
        margin = 0 if whole else self.length // MARGIN
        self._counted = slice(margin, self.length - margin)
        self._core, self._wide = _probe(lobe, self.length)
        self._probed: dict[int, _Outputs] = {}  # by the octave of the probe's amplitude
        self.levels = levels_in(samples)
        self.is_coarse = 1 < self.levels <= COARSE_LEVELS
        if self.is_coarse:
            self._plain, self._probed[0] = map(_Outputs, coarse_pair(samples, as_read(self._wide, samples)))
        self.untouched = Score((), self.noise_after(()))

    def noise_after(self, chain: Chain) -> float:
        """Measure the noise that a chain leaves, which takes half as long as its whole score."""
        return float(self.lobe.noise(self._plain[chain][self._counted]).mean(dtype=np.float64) + TINY)

    def score(self, chain: Chain) -> Score:
        """Measure the noise that a chain leaves, and the share of the probe that it passes."""
        if not chain:
            return self.untouched
        noise = self.noise_after(chain)
        # Chains that leave much the same noise share a probe.
        if (octave := 0 if self.is_coarse else round(np.log2(PROBE * noise) / 2)) not in self._probed:
            probe = as_read(self._wide * np.float32(2.0**octave), self.samples)
            self._probed[octave] = _Outputs(with_probe(self.samples, probe))
        given, passed = (self._heard(self._plain[each], self._probed[octave][each]) for each in ((), chain))
        return Score(chain, noise, *np.divide(passed, given, out=np.zeros(2), where=given > 0).tolist())

    def _heard(self, plain: np.ndarray, probed: np.ndarray) -> np.ndarray:
        """Correlate the difference that the probe makes with the probe's core, and with all of the probe."""
        plain, probed = plain[self._counted], probed[self._counted]
        # The probe may tip a filter's estimate of the noise, which scales all of its output. That is no gain.
        scale = float(np.linalg.norm(probed)) / float(np.linalg.norm(plain) + TINY)
        change = (probed - plain * np.float32(scale)) / np.float32(max(scale / (1 + PROBE), 1))
        return np.array([np.vdot(each[self._counted], change).real for each in (self._core, self._wide)])


@functools.lru_cache(16)
def _probe(lobe: Lobe, length: int) -> list[np.ndarray]:
    """Make noise with the wanted signal's spectrum and a density of 1 at the carrier. Give its core, and all of it."""
    spectrum = np.exp(2j * np.pi * np.random.default_rng(0).random(length))
    parts = (spectrum * np.sqrt(lobe.density(length, core)) for core in (True, False))
    return [np.fft.ifft(each, norm="ortho").astype(np.complex64) for each in parts]

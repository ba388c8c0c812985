"""Filters for jammers that take up only one of a complex sample's two dimensions.

A code on a carrier moves along one line, and a jammer of constant envelope along a circle. What lies across that line
or circle is free of the jammer however strong it is, and holds half of each satellite's power.
"""

from dataclasses import dataclass

import numpy as np

from rfibench.monitor.mitigation.frames import TINY, analysed, power_of, synthesised
from rfibench.monitor.series import smoothed, vertex

SEARCHED = 2**15  # samples in which the carrier is sought
STEP = 64  # samples for which a carrier's phase or an envelope is taken to hold
SIZE = 64  # of the frames. Each bin is treated apart, since the front end makes the two sides of the carrier differ.
LEAST_MAGNITUDE = 0.25  # of the mean envelope. A sample with less is not magnified any further.


@dataclass(frozen=True)
class Quadrature:
    """Keep what is in quadrature with a code's carrier, whose phase is averaged over this many `steps`."""

    steps: int
    name, cost_ns = "quadrature", 45.0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        # Mirrored about its carrier, the jammer is itself again, and the satellites are not.
        cells, mirrored = analysed(x, SIZE), analysed(x.conj() * self._doubled_carrier(x), SIZE)
        own, other = (power_of(each).sum(axis=1, dtype=np.float64) + 1e-300 for each in (cells, mirrored))
        shared = np.vecdot(mirrored, cells)
        cells -= (shared / other).astype(np.complex64)[:, None] * mirrored
        # Where a bin has lost half of the satellites' power, and its noise has doubled, it gets half the weight.
        cells *= (1 / (1 + np.abs(shared / other) * np.abs(shared / own))).astype(np.float32)[:, None]
        return synthesised(cells, len(x))

    def _doubled_carrier(self, x: np.ndarray) -> np.ndarray:
        """Give a phasor with twice the carrier's frequency and phase, from the line that squaring leaves of a code."""
        squares = np.square(_in_steps(x))
        line = np.abs(np.fft.fft(squares.ravel()[:SEARCHED], 2 * SEARCHED, norm="forward"))
        turn = 2j * np.pi * vertex(line, int(line.argmax())) / len(line)
        within = np.exp(turn * np.arange(STEP)).astype(np.complex64)
        between = np.exp(turn * STEP * np.arange(len(squares)))
        phases = np.angle(smoothed(squares @ within.conj() / between, self.steps))
        return np.outer((between * np.exp(1j * phases)).astype(np.complex64), within).ravel()[: len(x)]


@dataclass(frozen=True)
class Envelope:
    """Take the mean envelope off each sample's magnitude. The mean is over this many `steps`."""

    steps: int
    name, cost_ns = "envelope", 3.0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        magnitudes = np.abs(x)
        sums, counts = _in_steps(magnitudes).sum(axis=1), np.minimum(len(x) - np.arange(0, len(x), STEP), STEP)
        mean = np.repeat((smoothed(sums, self.steps) / smoothed(counts, self.steps)).astype(np.float32), STEP)
        mean = mean[: len(x)]
        return x * (1 - mean / np.maximum(magnitudes, LEAST_MAGNITUDE * mean + TINY))


def _in_steps(values: np.ndarray) -> np.ndarray:
    return np.pad(values, (0, -len(values) % STEP)).reshape(-1, STEP)

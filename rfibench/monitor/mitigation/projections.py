"""Filters for jammers that take up only one of a complex sample's two dimensions.

A code on a carrier moves along one line, and a jammer of constant envelope along a circle. What lies across that line
or circle is free of the jammer however strong it is, and holds half of each satellite's power.
"""

from dataclasses import dataclass

import numpy as np

from rfibench.monitor.mitigation.frames import analysed, power_of, synthesised
from rfibench.monitor.series import smoothed, vertex

SEARCHED = 2**15  # samples in which the carrier is sought
STEP = 64  # samples for which a carrier's phase or an envelope is taken to hold
SIZE = 64


@dataclass(frozen=True)
class Quadrature:
    """Keep what is in quadrature with a code's carrier, whose phase is averaged over this many `steps`."""

    steps: int
    name = "quadrature"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        # Mirrored about its carrier, the jammer is itself again, and the satellites are not.
        cells, mirrored = analysed(x, SIZE), analysed(x.conj() * self._doubled_carrier(x), SIZE)
        own, other = (power_of(each).sum(axis=1, dtype=np.float64) + 1e-300 for each in (cells, mirrored))
        shared = np.vecdot(mirrored, cells)
        cells -= (shared / other).astype(np.complex64)[:, None] * mirrored
        cells *= (1 / (1 + np.abs(shared / other) * np.abs(shared / own))).astype(np.float32)[:, None]
        return synthesised(cells, len(x))

    def _doubled_carrier(self, x: np.ndarray) -> np.ndarray:
        """Squaring takes the code off, and leaves a line at twice the carrier's frequency and phase."""
        squares = np.square(_in_steps(x))
        line = np.abs(np.fft.fft(squares.ravel()[:SEARCHED], 2 * SEARCHED, norm="forward"))
        turn = 2j * np.pi * vertex(line, int(line.argmax())) / len(line)
        within, between = (
            np.exp(turn * np.arange(STEP)).astype(np.complex64),
            np.exp(turn * STEP * np.arange(len(squares))),
        )
        phases = np.angle(smoothed(squares @ within.conj() / between, self.steps))
        return np.outer((between * np.exp(1j * phases)).astype(np.complex64), within).ravel()[: len(x)]


@dataclass(frozen=True)
class Envelope:
    """Take the mean envelope off each sample's magnitude. The mean is over this many `steps`."""

    steps: int
    name = "envelope"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        magnitudes = np.abs(x)
        sums, counts = _in_steps(magnitudes).sum(axis=1), np.minimum(len(x) - np.arange(0, len(x), STEP), STEP)
        mean = np.repeat((smoothed(sums, self.steps) / smoothed(counts, self.steps)).astype(np.float32), STEP)
        return x * (1 - mean[: len(x)] / np.maximum(magnitudes, mean[: len(x)] / 4 + np.float32(1e-36)))


def _in_steps(values: np.ndarray) -> np.ndarray:
    return np.pad(values, (0, -len(values) % STEP)).reshape(-1, STEP)

"""What a receiver's converter would have made of a faint probe at the antenna, judging by the samples that it gave."""

import numpy as np

from rfibench.monitor.mitigation.analytic import as_complex, as_read
from rfibench.monitor.mitigation.frames import TINY, analysed, power_of, synthesised
from rfibench.monitor.series import quantile, smoothed

COARSE_LEVELS, LIMITING_LEVELS = 16, 4  # at most, in a coarse converter and in one that a jammer can capture
SAMPLED = 1024  # samples in which the levels are counted
COARSE_PROBE = 0.02  # The probe's mean size, in steps of a coarse converter.
SATURATED_SHARE, SATURATED_SAMPLES = 0.75, 9  # A converter is saturated while so many values are at its ends.
FRAME, STANDS_OUT = 32, 10  # A jammer's cells have this many times the power of their frame's median.


def levels_in(samples: np.ndarray) -> int:
    """Count the different values among some of the samples."""
    return len(np.unique(samples[:: len(samples) // SAMPLED + 1]))


def with_probe(samples: np.ndarray, probe: np.ndarray) -> np.ndarray:
    """Add a probe as a fine converter would, which passes all of the probe except where it clips."""
    return np.where(_at_ends(samples), samples, samples + probe)


def coarse_pair(samples: np.ndarray, probe: np.ndarray) -> list[np.ndarray]:
    """Quantise the samples again with the probe taken off and with it added, so that both gain the same noise."""
    levels = np.unique(samples)
    step, bounds = np.diff(levels).min(), (levels[1:] + levels[:-1]) / 2
    if len(levels) <= LIMITING_LEVELS:
        probe = probe * _undecided(samples)
    if len(levels) >= LIMITING_LEVELS:  # Noise alone often reaches the ends, and with fewer levels it always does.
        saturated = smoothed((at_ends := _at_ends(samples)).mean(axis=1), SATURATED_SAMPLES) > SATURATED_SHARE
        probe = np.where(at_ends & saturated[:, None], 0, probe)
    probe = probe * (COARSE_PROBE * step / (np.abs(probe).mean() or 1.0))
    # A value may have lain anywhere within its step.
    unrounded = samples + step * np.random.default_rng(1).uniform(-0.499, 0.499, samples.shape)
    return [levels[np.searchsorted(bounds, unrounded + sign * probe)] for sign in (-1, 1)]


def _at_ends(samples: np.ndarray) -> np.ndarray:
    return np.asarray((samples == samples.max()) | (samples == samples.min()))


def _undecided(samples: np.ndarray) -> np.ndarray:
    """Say how easily a faint signal tips each value. Once a jammer captures a limiter, only its zero crossings move."""
    cells = analysed(x := as_complex(samples), FRAME)
    floors = quantile(power := power_of(cells), 0.5, axis=0) + TINY
    jammer = as_read(synthesised(cells * (power > STANDS_OUT * floors), len(x)), samples)
    noise = np.repeat(smoothed(floors, 3), FRAME // samples.shape[1])[FRAME // 4 :][: len(samples), None]
    return np.asarray(np.exp(-np.square(jammer) / (2 * noise)))

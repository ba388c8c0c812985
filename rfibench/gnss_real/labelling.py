"""The measurement that labels a recording's windows.

Its results are pinned in the suite's file, and building never calls it, so no label depends on a machine's rounding.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from rfibench.suites.task import CLEAN

FRAME = 64  # samples
FLOOR_BINS = 129  # over which the median stands for the noise under a line
LINE_BINS = 5  # that hold all of a tone under a Hann window
LOUD = 10.0  # a frame's power over the quietest frame's
WEAKEST_EMITTER_DB = -10.0  # as in gnss-mix
STRONGEST_SPUR_DB = -15.0
STRONGEST_QUIET_CELL_DB = 14.0
HIGHEST_QUIET_RISE_DB = 6.0


class Measures(NamedTuple):
    """What one window shows. Levels are against its noise power."""

    line_db: float  # the strongest spectral line, with the loud frames blanked
    cell_db: float  # the strongest cell of the spectrogram, over the mean noise at that frequency
    burst_db: float  # the energy of the loud frames, spread over the whole window
    loud_share: float
    width: float  # the share of the sample rate that holds 90% of the power
    rise_db: float  # the median frame, over the quietest frame of the whole recording


def label_windows(windows: np.ndarray) -> list[str | None]:
    """Name what each of a recording's complex windows holds, with None where that is in doubt."""
    frames = (windows - windows.mean(axis=1, keepdims=True)).reshape(len(windows), -1, FRAME)
    quietest = frames.var(axis=2).min()
    measures = [_measure(each, quietest) for each in frames]
    # A line is steady, and one window measures it only to a decibel or two. Judging each window alone would keep just
    # those in which a spur happens to look weak.
    steady_line_db = float(np.median([each.line_db for each in measures]))
    return [_label(each, steady_line_db) for each in measures]


def _label(measures: Measures, steady_line_db: float) -> str | None:
    """Name one window from its measures, by the rules that docs/gnss-real.md lists."""
    if measures.loud_share > 0.5:
        return "wideband" if measures.width > 0.25 else None
    if measures.rise_db > HIGHEST_QUIET_RISE_DB:
        return None
    tone = min(measures.line_db, steady_line_db) >= WEAKEST_EMITTER_DB
    if not tone and (steady_line_db > STRONGEST_SPUR_DB or measures.line_db >= WEAKEST_EMITTER_DB):
        return None
    pulses = measures.burst_db >= WEAKEST_EMITTER_DB and measures.loud_share < 0.25
    if not pulses and measures.cell_db > STRONGEST_QUIET_CELL_DB:
        return None
    return "+".join(["cw"] * tone + ["pulsed"] * pulses) or CLEAN


def _measure(frames: np.ndarray, quietest: float) -> Measures:
    power = (np.abs(frames) ** 2).mean(axis=1)
    loud, noise = power > LOUD * power.min(), np.median(power)
    cells = _periodogram(frames)
    strongest_first = np.cumsum(np.sort(cells.sum(axis=0))[::-1])
    return Measures(
        line_db=_line_db((frames * ~loud[:, None]).ravel()),
        cell_db=_db((cells / _mean_of_noise(np.median(cells, axis=0))).max()),
        burst_db=_db((power[loud] - noise).sum() / len(power) / noise),
        loud_share=float(loud.mean()),
        width=float((strongest_first < 0.9 * strongest_first[-1]).mean()),
        rise_db=_db(noise / quietest),
    )


def _line_db(samples: np.ndarray) -> float:
    spectrum = _periodogram(samples)
    floor = _mean_of_noise(median_filter(spectrum, FLOOR_BINS, mode="wrap"))
    return _db(LINE_BINS * uniform_filter1d(spectrum - floor, LINE_BINS, mode="wrap").max() / floor.sum())


def _periodogram(samples: np.ndarray) -> np.ndarray:
    return np.abs(np.fft.fft(samples * np.hanning(samples.shape[-1]))) ** 2


def _mean_of_noise(median: np.ndarray) -> np.ndarray:
    """Estimate the mean noise power from its median. The power in a bin is exponential, so the ratio is ln 2."""
    return median / np.log(2)


def _db(ratio: float) -> float:
    return float(10 * np.log10(max(ratio, 1e-10)))

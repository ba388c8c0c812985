"""A carrier that drifts, as a cheap oscillator does: each window shows a line, but in another place than the last."""

import numpy as np

from rfibench.monitor.series import POINTS, fine_spectra, quantile, vertex
from rfibench.monitor.tones import CORE, PEER, SHORTEST_RUN, SKIRT, Tone, without_tones

LEAST_DRIFT = 1.5  # fine bins over a scene. A line that moves less is measured as a steady tone.
MOST_DRIFT = 2.5  # fine bins from one window to the next. What moves faster is a sweep.
CLEAR_LINE = 50  # times the bins beside it, from which one window shows where a line is
MOST_FADING = 3  # times, by which its power may vary. That of narrow noise varies more.
TIP_BINS, TIP_SHARE = 3, 0.7  # So many bins on each side of its peak hold this share of all the power nearby.
SHORT_BLOCK = 64  # samples over which its amplitude is taken as steady


def drifting_tone(spectra: np.ndarray, numbers: np.ndarray, windows: np.ndarray) -> tuple[Tone | None, np.ndarray]:
    """Find whether the strongest line drifts, and give the fine spectra without it if it does.

    `numbers` says of which windows the spectra are, and `windows` is all those of their scene.
    """
    peaks = spectra.argmax(axis=1)
    if len(peaks) < SHORTEST_RUN or (np.abs(np.diff(peaks)) > 1 + MOST_DRIFT * np.diff(numbers)).any():
        return None, spectra
    places = np.array([vertex(np.sqrt(spectrum), peak) for spectrum, peak in zip(spectra, peaks, strict=True)])
    if not LEAST_DRIFT < np.ptp(places) < MOST_DRIFT * np.ptp(numbers):
        return None, spectra
    rows = np.arange(len(peaks))[:, None]
    nearby = spectra.take(np.arange(peaks.min() - SKIRT, peaks.max() + SKIRT + 1), axis=1, mode="wrap")
    beside = quantile(nearby, 0.5)[:, None] / np.log(2)
    powers = (spectra[rows, _around(peaks, TIP_BINS)] - beside).sum(axis=1)
    is_clear = (powers > CLEAR_LINE * beside[:, 0]).all() and powers.max() < MOST_FADING * powers.min()
    if not (is_clear and powers.sum() > TIP_SHARE * (nearby - beside).sum()):
        return None, spectra
    rest = spectra.copy()
    rest[rows, _around(peaks, CORE + TIP_BINS)] = beside
    if rest.max(axis=1).mean() > PEER * spectra.max(axis=1).mean():
        return None, spectra  # The lines of a sweep wander too if its period does.
    low, middle, high = (float(place) / POINTS - 0.5 for place in (places.min(), places.mean(), places.max()))
    return Tone(middle, float((spectra - rest).sum(axis=1).mean()), windows, (low, high)), rest


def _around(peaks: np.ndarray, reach: int) -> np.ndarray:
    return (peaks[:, None] + np.arange(-reach, reach + 1)) % POINTS


def without_drifting(x: np.ndarray) -> np.ndarray:
    """Subtract from each window its own strongest line."""
    frequencies = fine_spectra(x).argmax(axis=1) / POINTS - 0.5
    pairs = zip(x, frequencies.tolist(), strict=True)
    return np.concatenate([without_tones(window[None], [frequency], SHORT_BLOCK) for window, frequency in pairs])
